"""Which of a tile's cells the fluid rule would change."""

from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.check.bit_planes import TOP
from worldbake_pipeline.fluids.rule import EAST, FACES, SOUTH, Rules, distinct
from worldbake_pipeline.fluids.stored import keys_within, restless_cells
from worldbake_pipeline.fluids.volume import Volume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK, VOXELS, ChunkIndex
from worldbake_pipeline.store.reading.world import World, regions_of


@inlined
def _closed(planes: Array, cy: int, z: int, x: int) -> Any:
    """The voxels that are neither air nor a plant."""
    return np.int64(planes[1, cy, z, x] | planes[0, cy, z, x] ^ planes[2, cy, z, x])


@kernel
def _restless_candidates(planes: Array, x0: int, z0: int) -> Array:
    """The keys of the flowing cells, of water that has air or a plant beside or under it, and of every other fluid.

    Each of `fluids.rule.restless_candidates` is one of these, or touches one. `planes` starts at (x0, 0, z0).
    """
    (_, tall, depth, width), keys = planes.shape, [0][:0]
    for cy in range(tall):
        for z in range(depth):
            north, south = max(z - 1, 0), min(z + 1, depth - 1)
            for x in range(width):
                wet = np.int64(planes[3, cy, z, x] | planes[4, cy, z, x])
                if not wet:
                    continue
                water = np.int64(planes[0, cy, z, x] & ~planes[1, cy, z, x] & ~planes[2, cy, z, x])
                # The voxels that have no air or plant under them, and then none on any side.
                enclosed = _closed(planes, cy, z, x) << 1
                enclosed |= _closed(planes, cy - 1, z, x) >> TOP if cy else 1
                for row, column in ((z, max(x - 1, 0)), (z, min(x + 1, width - 1)), (north, x), (south, x)):
                    enclosed &= _closed(planes, cy, row, column)
                candidates = wet & (np.int64(planes[4, cy, z, x]) | ~water | ~enclosed)
                for bit in range(CHUNK if candidates else 0):
                    if candidates >> bit & 1:
                        keys.append((z0 + z) * SOUTH + (x0 + x) * EAST + CHUNK * cy + bit)
    return np.array(keys, np.int64)


def moving_cells(world: World, rules: Rules, tile: Window, around: Window, planes: Array) -> Array:
    """The same keys as `restless_cells`, but the tile is read again only if the bit planes show that it has any.

    `planes` covers `around`, whose halo is wider than the rule's reach except at the world's edge.
    """

    def load(index: ChunkIndex, out: Array) -> None:
        cy, cz, cx = index
        out[0], out[1] = (regions_of(world).voxels.chunk(layer, cx, cy, cz) for layer in VOXELS)

    volume = Volume(around, world.voxel_height, load, regions_of(world).coverage)
    near = keys_within(distinct(_restless_candidates(planes, around.x, around.z)[:, None] + [0, *FACES]), tile)
    if not len(moving := volume.propose(rules, near[volume.contains(near)])[0].keys):
        return moving
    return restless_cells(volume, rules, regions_of(world).voxels, tile)
