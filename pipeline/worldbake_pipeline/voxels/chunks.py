"""Chunks of 32³ voxels from columns. Only those that cross a surface are generated one by one."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.resample import blocks as in_blocks
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.layers import CHUNK, ChunkIndex
from worldbake_pipeline.voxels.columns import Columns
from worldbake_pipeline.voxels.levels import SOURCE

AREA = CHUNK * CHUNK
# Deepslate reaches this share of the way from bedrock to the sea's level.
DEEPSLATE = 1 / 3
AIR, MIXED = -2, -1
# Chunks made in one call, which still fit the second-level cache.
BATCH = 6


@kernel
def _lay(blocks: Array, filled: Array, y: np.uint8, material: Array) -> None:
    """In one level of a chunk, set `blocks` to `material` in the columns that are `filled` above `y`."""
    for place in range(AREA):
        old, new = blocks[place], material[place]
        blocks[place] = new if y < filled[place] else old


@kernel
def _fill(maps: tuple[Array, Array, Array, Array, Array], x0: int, y0: int, z0: int, rock: Array, out: Array) -> None:
    """Fill `out` with the chunk whose corner is (x0, z0) in the maps, at the height y0. Columns off the maps are air.

    `maps` are [z, x]: the top y of the ground, the water and the rock, and then the top block and the soil's. `rock`
    holds the blocks of bedrock, deepslate, stone and water, and then the top y of deepslate.

    For speed, heights become bytes counted from the chunk's floor, so a level is a few selects on 32-byte vectors. Each
    loop has one select: with more, numba widens the bytes and nothing is vectorised.
    """
    (ground, water, rock_tops, cover, soil), (bedrock, deepslate, stone, fluid, deepslate_top) = maps, rock
    columns = np.zeros((5, AREA), np.uint8)  # the first three count the levels that are filled
    grounds, rocks, waters, covers, fillings = columns[0], columns[1], columns[2], columns[3], columns[4]
    first, last = max(-x0, 0), min(CHUNK, ground.shape[1] - x0)
    for z in range(max(-z0, 0), min(CHUNK, ground.shape[0] - z0)):
        for part, tops in enumerate((ground, rock_tops, water)):
            line, into = tops[z0 + z, x0 + first :], columns[part, z * CHUNK + first :]
            for x in range(last - first):
                into[x] = min(max(line[x] - y0 + 1, 0), CHUNK + 1)
        for part, kinds in enumerate((cover, soil)):
            line_of_blocks, into = kinds[z0 + z, x0 + first :], columns[3 + part, z * CHUNK + first :]
            for x in range(last - first):
                into[x] = line_of_blocks[x]
    flat, none, wet, source = out.reshape(2, CHUNK, AREA), np.uint8(0), np.uint8(fluid), np.uint8(SOURCE)
    all_rock, any_filled = np.uint8(CHUNK), none
    for place in range(AREA):
        all_rock = min(all_rock, rocks[place])
    for place in range(AREA):
        any_filled = max(any_filled, max(grounds[place], waters[place]))
    for level in range(CHUNK):
        y, above, blocks, meta = np.uint8(level), np.uint8(level + 1), flat[0, level], flat[1, level]
        deep = np.uint8(bedrock if y0 + level == 0 else deepslate if y0 + level <= deepslate_top else stone)
        if not all_rock <= y < any_filled:
            blocks.fill(deep if y < all_rock else none)
            meta.fill(none)
            continue
        for place in range(AREA):
            meta[place] = source if (grounds[place] <= y) & (y < waters[place]) else none
        for place in range(AREA):
            blocks[place] = wet if meta[place] else none
        _lay(blocks, grounds, y, covers)
        _lay(blocks, grounds, above, fillings)
        solid = grounds if y0 + level == 0 else rocks
        for place in range(AREA):
            block = blocks[place]
            blocks[place] = deep if y < solid[place] else block


@kernel
def _fill_many(maps: tuple[Array, Array, Array, Array, Array], corners: Array, rock: Array, out: Array) -> None:
    """`_fill` for each row (y, z, x) of `corners`, into the chunks of `out`."""
    for index in range(len(corners)):
        _fill(maps, corners[index, 2], corners[index, 0], corners[index, 1], rock, out[index])


class ChunkMaker:
    def __init__(self, columns: Columns, palette: Sequence[str], sea_level: int, soil_depths: Array) -> None:
        """`soil_depths` is a map like the columns' own: the blocks of soil under each top block."""
        names = ("bedrock", "deepslate", "stone", "water")
        self._rock = np.array([*map(palette.index, names), int(sea_level * DEEPSLATE)])
        self._window, ground, water, cover, soil = columns
        self._maps = ground, water, (ground - 1 - soil_depths).astype(np.int16), cover, soil

    def fill(self, index: ChunkIndex, out: Array) -> None:
        """The chunk at (y, z, x) into `out`, which is [2, y, z, x]: blocks, then water_meta."""
        y, z, x = CHUNK * index[0], CHUNK * index[1] - self._window.z, CHUNK * index[2] - self._window.x
        _fill(self._maps, x, y, z, self._rock, out)

    def _kinds(self, window: Window) -> Array:
        """For each chunk [y, z, x] up to the highest surface: `AIR`, `MIXED`, or a number that equal chunks share."""
        ground, water, rock = (in_blocks(tops[window.within(self._window)], CHUNK) for tops in self._maps[:3])
        highest_ground, highest_water = (tops.max(axis=1).max(axis=2) for tops in (ground, water))
        lowest_rock, lowest_water = (tops.min(axis=1).min(axis=2) for tops in (rock, water))
        highest = np.maximum(highest_ground, highest_water)
        floors = np.arange(0, highest.max() + 1, CHUNK)[:, None, None]
        open_water = (floors > highest_ground) & (lowest_water == highest_water)
        kinds = np.where(open_water, floors << 16 | highest_water.astype(np.int64), MIXED)
        kinds = np.where(floors + CHUNK - 1 <= lowest_rock, floors << 16, kinds)
        kinds[:, window.depth // CHUNK :] = kinds[:, :, window.width // CHUNK :] = MIXED  # cut by the world's edge
        return np.where(floors > highest, AIR, kinds)

    def chunks(self, window: Window, settled: Mapping[ChunkIndex, Array]) -> Iterator[tuple[list[ChunkIndex], Array]]:
        """Each distinct chunk of a window that is not all air, after a list of the places where it occurs.

        A chunk's array is overwritten as the iteration goes on, so copy it to keep it. The chunks in `settled` are
        given in place of the generated ones.
        """
        kinds, inside = self._kinds(window), window.reduced(CHUNK)
        for (y, z, x), pair in settled.items():
            if inside.x <= x < inside.east and inside.z <= z < inside.south:
                kinds[y : y + 1, z - inside.z, x - inside.x] = AIR
                yield [(y, z, x)], pair
        batch, corner = np.empty((BATCH, 2, CHUNK, CHUNK, CHUNK), np.uint8), (0, inside.z, inside.x)
        for kind in np.unique(kinds[kinds >= 0]):
            places = list(map(tuple, (np.argwhere(kinds == kind) + corner).tolist()))
            self.fill(places[0], batch[0])
            yield places, batch[0]
        mixed = np.ascontiguousarray(np.argwhere(kinds == MIXED) + corner)
        corners = mixed * CHUNK - (0, self._window.z, self._window.x)
        for first in range(0, len(mixed), BATCH):
            _fill_many(self._maps, corners[first : first + BATCH], self._rock, batch)
            for (y, z, x), pair in zip(mixed[first : first + BATCH].tolist(), batch, strict=False):
                yield [(y, z, x)], pair
