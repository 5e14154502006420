"""A stored world's fluids: their catalogue, and the voxels as a `Volume`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.catalogue import Catalogue
from worldbake_pipeline.fluids.rule import Rules, distinct, pack_keys, restless_candidates, unpack_keys
from worldbake_pipeline.fluids.volume import CHUNK_SHAPE, Volume
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.recipe.fluid_definitions import Fluid
from worldbake_pipeline.recipe.fluid_library import load_definitions
from worldbake_pipeline.store.format.layers import CHUNK, LAYERS, VOXELS, ChunkIndex, Layer
from worldbake_pipeline.store.format.manifest import Manifest, RegionFile
from worldbake_pipeline.store.format.region_files import read_altered, rewrite_region
from worldbake_pipeline.store.reading.world import Regions, World, regions_of
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE, SOURCE, state_of
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import Scale, world_scale


class Saved(NamedTuple):
    regions: tuple[RegionFile, ...]  # all of the world's, rewritten or not
    chunks: list[tuple[int, int, int]]  # the (cx, cy, cz) of those that differ
    voxels: int
    spilled: int  # columns that were dry and are not


def world_catalogue(manifest: Manifest) -> Catalogue:
    """The fluids that a world was baked with: only water, if its manifest records none."""
    if manifest.fluids is None:
        return Catalogue({"water": load_definitions({})["water"]}, manifest.palette)
    stored = manifest.fluids.definitions
    return Catalogue({name: Fluid.model_validate(keys) for name, keys in stored.items()}, manifest.palette)


def is_active(manifest: Manifest) -> bool:
    return manifest.fluids is None or manifest.fluids.active


def keys_within(keys: Array, window: Window) -> Array:
    x, _, z = unpack_keys(keys)
    return keys[(window.x <= x) & (x < window.east) & (window.z <= z) & (z < window.south)]


def restless_cells(volume: Volume, rules: Rules, tile: Window, around: Window, blocks: Array, meta: Array) -> Array:
    """The cells of a tile that the rule would change, given the voxels of `around`: the tile and a halo of 1."""
    keys = keys_within(distinct(restless_candidates(blocks, meta, around.x, around.z)), tile)
    return distinct(volume.propose(rules, keys)[0].keys)


def _lasting(pair: Array) -> Array:
    """A chunk's blocks with 0 for flow, which the maps do not record."""
    return pair[0] * ((pair[1] == 0) | (pair[1] == SOURCE))


class StoredVolume(Volume):
    """A whole world's voxels, read from `regions`, which the caller must close."""

    def __init__(self, regions: Regions, scale: Scale) -> None:
        self.regions, self.scale = regions, scale
        super().__init__(regions.whole, scale.voxel_height, self._read_stored)

    @classmethod
    def of(cls, world: World) -> "StoredVolume":
        return cls(regions_of(world), world_scale(world.manifest))

    def rebase(self, regions: Regions) -> None:
        """Switch to a revision that already contains this volume's changes."""
        self.regions = regions
        self._dirty[:] = False
        self._evicted.clear()

    def _read_stored(self, index: ChunkIndex, out: Array) -> None:
        for part, name in enumerate(VOXELS):
            out[part] = self.regions.voxels.chunk(name, index[2], index[0], index[1])

    def chunks_downward(self, cx: int, cz: int) -> Iterator[tuple[int, Array]]:
        """The cy and the voxels of each chunk in a column of chunks, from the top, skipping those known to be air."""
        slots = self._table.reshape(-1)
        for cy, stored in reversed(list(enumerate(self.regions.voxels.occupied(cx, cz)))):
            place = self._place(cy, cz, cx)
            if (stored or slots[place] or place in self._evicted) and (pair := self.chunk((cy, cz, cx))) is not None:
                yield cy, pair

    def read_map(self, name: str, window: Window) -> Array:
        return self.regions.maps.read(name, window, np.empty(window.shape, LAYERS[name].dtype))

    def ground(self, window: Window) -> Array:
        """The y of each column's top solid block, as baked."""
        return column_tops(self.scale, self.read_map("height", window), self.read_map("water_surface", window))[0]

    def _fluid_tops(self, tile: Window, changed: dict[ChunkIndex, Array]) -> Array:
        """The y of the highest fluid in each column of a stack of chunks, or −1."""
        cz, cx = tile.z // CHUNK, tile.x // CHUNK
        meta = self.regions.voxels.read("water_meta", tile)
        for cy in range(self.voxel_height // CHUNK):
            if (pair := changed.get((cy, cz, cx))) is not None:
                meta[cy * CHUNK : (cy + 1) * CHUNK] = pair[1, :, : tile.depth, : tile.width]
        return ((meta > 0) * np.arange(1, self.voxel_height + 1, dtype=np.int16)[:, None, None]).max(axis=0) - 1

    def _follow(
        self, region: Window, tiles: set[Window], changed: dict[ChunkIndex, Array]
    ) -> tuple[dict[Layer, Array], int]:
        """The water maps, if they change: a column outside sea, lakes and rivers has kind 4 while it holds fluid."""
        kinds, tops = self.read_map("water_kind", region), {}
        for tile in tiles:
            kind = kinds[tile.within(region)]
            if (free := (kind == DRY) | (kind == OTHER)).any():
                top = self._fluid_tops(tile, changed)
                if (top >= 0).any():  # a pool in a cave is not on the surface
                    top[top <= self.scale.top_blocks(self.read_map("height", tile))] = -1
                if (free & ((top >= 0) | (kind == OTHER))).any():
                    tops[tile] = free, top
        if not tops:
            return {}, 0
        surfaces, spilled, scale = self.read_map("water_surface", region), 0, self.scale
        heights = self.read_map("height", span := enclosing(tops))
        for tile, (free, top) in tops.items():
            kind, surface = kinds[tile.within(region)], surfaces[tile.within(region)]
            metres = (scale.datum + (top - scale.sea_level) * scale.block_height).astype(np.float32)
            spilled += int(np.count_nonzero((kind == DRY) & (top >= 0)))
            kind[free] = np.where(top >= 0, OTHER, DRY)[free]
            surface[free] = np.where(top >= 0, np.maximum(metres, heights[tile.within(span)]), np.nan)[free]
        return {LAYERS["water_kind"]: kinds, LAYERS["water_surface"]: surfaces}, spilled

    def difference(self, index: ChunkIndex) -> Array:
        """Int64 [3, cell]: the key, stored state and current state of each cell that differs in a changed chunk."""
        stored, current = np.empty(CHUNK_SHAPE, BLOCK_TYPE), self.copy_chunk(index)
        self._read_stored(index, stored)
        y, z, x = np.unravel_index(np.flatnonzero((current != stored).any(axis=0)), CHUNK_SHAPE[1:])
        keys = pack_keys(x + CHUNK * index[2], y + CHUNK * index[0], z + CHUNK * index[1])
        return np.stack([keys, *(state_of(*pair[:, y, z, x].astype(np.int64)) for pair in (stored, current))])

    def _changed_by_region(self) -> dict[Window, list[ChunkIndex]]:
        side, found = self.regions.side, dict[Window, list[ChunkIndex]]()
        for index in self.changed():
            region = Window(index[2] * CHUNK, index[1] * CHUNK, 1, 1).snapped(side).clipped(self.window)
            found.setdefault(region, []).append(index)
        return found

    def save(self) -> Saved:
        """For a bake: write a new file for each region that differs from its stored one. `height` stays as it is."""
        regions = {(region.x, region.z): region for region in self.regions.files}
        chunks, voxels, spilled = list[ChunkIndex](), 0, 0
        before = np.empty(CHUNK_SHAPE, np.uint8)
        for region, indices in self._changed_by_region().items():
            stored, changed, tiles = regions[region.x, region.z], {}, set()
            marks = np.zeros(region.shape, np.uint8)
            for index, pair in ((index, self.copy_chunk(index)) for index in indices):
                self._read_stored(index, before)
                if count := int(np.count_nonzero((pair != before).any(axis=0))):
                    tile = Window(index[2] * CHUNK, index[1] * CHUNK, CHUNK, CHUNK).clipped(region)
                    lasting = (_lasting(pair) != _lasting(before)).any(axis=0)
                    marks[tile.within(region)] |= lasting[: tile.depth, : tile.width]
                    changed[index], voxels = pair, voxels + count
                    tiles.add(tile)
            if changed:
                maps, wetted = self._follow(region, tiles, changed)
                altered = marks | read_altered(self.regions.folder, stored, region) if marks.any() else None
                pairs = (([index], pair) for index, pair in changed.items())
                regions[region.x, region.z] = rewrite_region(self.regions.folder, stored, pairs, maps, altered)
                chunks, spilled = [*chunks, *changed], spilled + wetted
        return Saved(tuple(regions.values()), sorted((x, y, z) for y, z, x in chunks), voxels, spilled)
