"""The voxels that the plants had before any edit. They tell a tree from a hut of the same logs."""

import cachetools
import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.surface_update import SURFACE_MAPS, baked_surface_maps, surface_tops
from worldbake_pipeline.fluids.rule import pack_keys, unpack_keys
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.foliage import FOLIAGE_REACH, plant_voxels
from worldbake_pipeline.store.format.layers import AS_BAKED, CHUNK, LIFE_AS_BAKED, PLANTED
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.patches import Patch, runs, window_cells
from worldbake_pipeline.store.reading.cell_cache import CellCache
from worldbake_pipeline.store.reading.life import block_table, world_species
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE
from worldbake_pipeline.voxels.runs import run_voxels
from worldbake_pipeline.voxels.scale import world_scale

CACHED_STACKS = 256  # columns of chunks: 16 MB of dense forest


def baked_plants(saved: Array, plants: Array) -> Array:
    """`plants` as it was before any edit. `saved` is the layer `life_as_baked`."""
    return np.where(plants > 0, plants, saved[..., PLANTED])


class BakedFoliage:
    """Grows the plants again from the baked maps, one column of chunks at a time."""

    def __init__(self, manifest: Manifest, maps: CellCache) -> None:
        self._manifest, self._maps, self._scale = manifest, maps, world_scale(manifest)
        self.species, self.block_ids = world_species(manifest), block_table(manifest).palette
        self._stacks = cachetools.LRUCache[int, Patch | None](CACHED_STACKS)

    def columns(self, cells: Array) -> tuple[Array, Array, Array]:
        """The plant, the ground's y and the water's y of some map cells, as baked."""
        *now, saved, plants, life = self._maps.read(cells, *SURFACE_MAPS, AS_BAKED, "plants", LIFE_AS_BAKED)
        return baked_plants(life, plants), *surface_tops(self._scale, *baked_surface_maps(saved, *now))

    def _grow(self, stack: Window) -> Patch | None:
        manifest = self._manifest
        around = stack.grown(FOLIAGE_REACH).clipped(manifest.window)
        plants, ground, water = (values.reshape(around.shape) for values in self.columns(window_cells(around)))
        maps = {"plants": plants, "ground_top": ground, "water_top": water}
        grown = plant_voxels(maps, around, manifest.recipe["seed"], self.species, self.block_ids, manifest.voxel_height)
        x, y, z, blocks = run_voxels(grown, stack)
        return Patch.latest([Patch(pack_keys(x, y, z), blocks.astype(BLOCK_TYPE))]) if len(x) else None

    def blocks(self, keys: Array) -> Array:
        """The block that a plant had at each voxel, or 0."""
        found = np.zeros(len(keys), BLOCK_TYPE)
        if not (self.species and len(keys)):
            return found
        x, _, z = unpack_keys(keys)
        order = np.argsort(stacks := z // CHUNK << 20 | x // CHUNK)
        for part in (order[run] for run in runs(stacks[order])):
            if (stack := int(stacks[part[0]])) not in self._stacks:
                cz, cx = divmod(stack, 1 << 20)
                self._stacks[stack] = self._grow(Window(cx * CHUNK, cz * CHUNK, CHUNK, CHUNK))
            if patch := self._stacks[stack]:
                patch.correct(keys[part], blocks := found[part])
                found[part] = blocks
        return found
