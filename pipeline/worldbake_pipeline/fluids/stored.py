"""A stored world's fluids: their catalogue, and the voxels as a `Volume`."""

from collections.abc import Iterator

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.catalogue import Catalogue
from worldbake_pipeline.fluids.rule import AIR, SOLID, Rules, distinct, pack_keys, restless_candidates, unpack_keys
from worldbake_pipeline.fluids.volume import Volume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.fluid_definitions import Fluid
from worldbake_pipeline.store.format.layers import CHUNK, CHUNK_SHAPE, VOXEL_LAYERS, VOXELS, ChunkIndex
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.legacy import default_fluids
from worldbake_pipeline.store.reading.chunks import ChunkReader
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import Regions, World, regions_of
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE, level_of, state_of, with_variant
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import Scale, world_scale


def world_catalogue(manifest: Manifest) -> Catalogue:
    """The fluids that a world was baked with."""
    if manifest.fluids is None:
        return Catalogue(default_fluids(), manifest.palette, {})
    fluids = {name: Fluid.model_validate(keys) for name, keys in manifest.fluids.definitions.items()}
    blocks = block_table(manifest).blocks
    return Catalogue(fluids, manifest.palette, blocks, plants_may_dam=not manifest.fluids.washes_plants)


def is_active(manifest: Manifest) -> bool:
    return manifest.fluids is None or manifest.fluids.active


def keys_within(keys: Array, window: Window) -> Array:
    x, _, z = unpack_keys(keys)
    return keys[(window.x <= x) & (x < window.east) & (window.z <= z) & (z < window.south)]


def restless_cells(volume: Volume, rules: Rules, voxels: ChunkReader, tile: Window) -> Array:
    """The cells of a baked tile that the rule would change. `voxels` reads what the volume holds.

    Two kinds are at rest until an edit wakes them: flow beside unbaked land, which a bake feeds from there, and fluid
    that an earlier release left dammed or held up by a plant.
    """
    around = tile.grown(1).clipped(volume.window)
    blocks, meta = (voxels.read(name, around, skip_unbaked=True) for name in VOXELS)
    keys = keys_within(distinct(restless_candidates(blocks, meta, rules.kinds, around.x, around.z)), tile)
    moves = volume.propose(rules, keys)[0]
    if volume.coverage:
        x, _, z = unpack_keys(moves.keys)
        moves = moves.where((level_of(moves.old) == 0) | ~volume.coverage.at_edge(x, z))
    keys = distinct(moves.keys)
    if rules.plants_may_dam:
        kinds = np.where(rules.kinds == AIR, SOLID, rules.kinds)
        kinds[0] = AIR
        keys = distinct(volume.propose(rules._replace(kinds=kinds), keys)[0].keys)
    return keys


class StoredVolume(Volume):
    """All of a world's baked voxels, read from `regions`, which the caller must close."""

    def __init__(self, regions: Regions, scale: Scale) -> None:
        self.regions, self.scale = regions, scale
        super().__init__(regions.whole, scale.voxel_height, self._read_stored, regions.coverage)

    @classmethod
    def of(cls, world: World) -> "StoredVolume":
        return cls(regions_of(world), world_scale(world.manifest))

    def rebase(self, regions: Regions) -> None:
        """Switch to a revision that already contains this volume's changes."""
        self.regions = regions
        self._dirty[:] = False
        self._evicted.clear()

    def _read_stored(self, index: ChunkIndex, out: Array) -> None:
        for part, name in enumerate(VOXEL_LAYERS):
            out[part] = self.regions.voxels.chunk(name, index[2], index[0], index[1])

    def chunks_downward(self, cx: int, cz: int) -> Iterator[tuple[int, Array]]:
        """The cy and the voxels of each chunk in a column of chunks, from the top, skipping those known to be air."""
        slots = self._table.reshape(-1)
        for cy, stored in reversed(list(enumerate(self.regions.voxels.occupied(cx, cz)))):
            place = self._place(cy, cz, cx)
            if (stored or slots[place] or place in self._evicted) and (pair := self.chunk((cy, cz, cx))) is not None:
                yield cy, pair

    def ground(self, window: Window) -> Array:
        """The y of each column's top solid block, as baked."""
        height, surface = self.regions.read_map("height", window), self.regions.read_map("water_surface", window)
        return column_tops(self.scale, height, surface)[0]

    def difference(self, index: ChunkIndex) -> Array:
        """Int64 [3, cell]: the key, stored state and current state of each cell that differs in a changed chunk."""
        stored, current = np.empty(CHUNK_SHAPE, BLOCK_TYPE), self.copy_chunk(index)
        self._read_stored(index, stored)
        y, z, x = np.unravel_index(np.flatnonzero((current != stored).any(axis=0)), CHUNK_SHAPE[1:])
        keys = pack_keys(x + CHUNK * index[2], y + CHUNK * index[0], z + CHUNK * index[1])
        blocks, levels, variants = np.stack([stored[:, y, z, x], current[:, y, z, x]], axis=1).astype(np.int64)
        return np.stack([keys, *with_variant(state_of(blocks, levels), variants)])
