"""Building chunks of 32³ voxels from columns. Those of air or open water are shared, and the rest built singly."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.resample import as_blocks
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK, CHUNK_SHAPE, ChunkIndex
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE, SOURCE
from worldbake_pipeline.voxels.columns import Columns
from worldbake_pipeline.voxels.rock import Rock, fill_rock
from worldbake_pipeline.voxels.runs import VoxelRuns, paint_pieces, split_by_chunk

AREA = CHUNK * CHUNK
AIR, MIXED = -2, -1
# Chunks built in one call: as many as fit the L2 cache.
BATCH = 6


@kernel
def _fill_level(blocks: Array, filled: Array, y: np.uint8, material: Array) -> None:
    """In one level of a chunk, set `blocks` to `material` in the columns that are `filled` above `y`."""
    for place in range(AREA):
        old, new = blocks[place], material[place]
        blocks[place] = new if y < filled[place] else old


@kernel
def _fill_chunk(
    maps: tuple[Any, ...], x0: int, y0: int, z0: int, rock: tuple[Any, ...], deeps: Array, out: Array
) -> None:
    """Fill `out` with the chunk whose corner is (x0, z0) in the maps, at the height y0. Columns off the maps are air.

    `maps` has, as [z, x], the top y of the ground, the water and the rock, and then the top block and the soil's; then
    water's block id, and the maps' x and z. `rock` is a `Rock`'s tables, and `deeps` is room for a chunk of it.

    For speed, heights become bytes counted from the chunk's floor, so a level is a few selects on 32-byte vectors. Each
    loop has one select: with more, numba widens the bytes and nothing is vectorised.
    """
    ground, water, rock_tops, cover, soil, fluid, west, north = maps
    columns = np.zeros((5, AREA), BLOCK_TYPE)  # the first three count the levels that are filled
    grounds, rocks, waters, covers, soils = columns[0], columns[1], columns[2], columns[3], columns[4]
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
    flat, none, wet, source = out.reshape(3, CHUNK, AREA), np.uint8(0), BLOCK_TYPE(fluid), np.uint8(SOURCE)
    all_rock, any_rock, any_filled = np.uint8(CHUNK), np.uint8(y0 == 0), none
    for place in range(AREA):
        all_rock, any_rock = min(all_rock, rocks[place]), max(any_rock, rocks[place])
    levels: Any = min(np.int64(any_rock), CHUNK)
    fill_rock(rock, west + x0, y0, north + z0, levels, deeps)
    for place in range(AREA):
        any_filled = max(any_filled, max(grounds[place], waters[place]))
    for level in range(CHUNK):
        y, above, blocks, meta = np.uint8(level), np.uint8(level + 1), flat[0, level], flat[1, level]
        deep = deeps[level]
        if not all_rock <= y < any_filled:
            blocks.fill(none)
            for place in range(AREA if y < all_rock else 0):
                blocks[place] = deep[place]
            meta.fill(none)
            continue
        for place in range(AREA):
            meta[place] = source if (grounds[place] <= y) & (y < waters[place]) else none
        for place in range(AREA):
            blocks[place] = wet if meta[place] else none
        _fill_level(blocks, grounds, y, covers)
        _fill_level(blocks, grounds, above, soils)
        _fill_level(blocks, grounds if y0 + level == 0 else rocks, y, deep)


@kernel
def _fill_chunks(maps: tuple[Any, ...], specs: Array, rock: tuple[Any, ...], pieces: Array, out: Array) -> None:
    """Fill a chunk of `out` for each row of `specs`: its corner's y, z and x, and its pieces' range."""
    deeps = np.empty((CHUNK + 1, AREA), BLOCK_TYPE)
    for index in range(len(specs)):
        y, z, x, first, end = specs[index]
        _fill_chunk(maps, x, y, z, rock, deeps, out[index])
        paint_pieces(pieces[first:end], out[index])


class ChunkMaker:
    """The voxels of the columns' window: strata over `rock`, with each of `runs` painted over them in turn."""

    def __init__(self, columns: Columns, rock: Rock, water: int, runs: Sequence[VoxelRuns] = ()) -> None:
        self._window, self._rock = columns.window, rock.tables
        rock_tops = (columns.ground - 1 - columns.depth).astype(np.int16)
        self._maps = columns.ground, columns.water, rock_tops, columns.cover, columns.soil, water, *self._window[:2]
        self._chunks = self._window.reduced(CHUNK)
        self._pieces, spans = split_by_chunk(list(runs), self._window, rock.voxel_height)
        y, z, x = np.mgrid[: len(spans), self._chunks.z : self._chunks.south, self._chunks.x : self._chunks.east]
        corners = [CHUNK * y, CHUNK * z - self._window.z, CHUNK * x - self._window.x]
        self._specs = np.concatenate([np.stack(corners, axis=-1), spans], axis=-1)  # [y, z, x, 5]

    def fill(self, index: ChunkIndex, out: Array) -> None:
        """Write the chunk at (y, z, x) into `out`, which is [3, y, z, x]: blocks, water_meta and block_state."""
        spec = self._specs[index[0], index[1] - self._chunks.z, index[2] - self._chunks.x]
        _fill_chunks(self._maps, spec[None], self._rock, self._pieces, out[None])

    def kinds(self, window: Window) -> Array:
        """For each chunk [y, z, x] of a window: `AIR`, `MIXED`, or a number that equal chunks share."""
        ground, water = (as_blocks(tops[window.within(self._window)], CHUNK) for tops in self._maps[:2])
        highest_ground, highest_water = (tops.max(axis=1).max(axis=2) for tops in (ground, water))
        lowest_water = water.min(axis=1).min(axis=2)
        specs = self._specs[:, *window.reduced(CHUNK).within(self._chunks)]
        floors, _, _, first, end = np.moveaxis(specs, -1, 0)
        open_water = (floors > highest_ground) & (lowest_water == highest_water)
        kinds = np.where(open_water, floors << 16 | highest_water, MIXED)
        kinds[:, window.depth // CHUNK :] = kinds[:, :, window.width // CHUNK :] = MIXED  # cut by the world's edge
        return np.where(end > first, MIXED, np.where(floors > np.maximum(highest_ground, highest_water), AIR, kinds))

    def crosses_surface(self, window: Window) -> Array:
        """For each chunk [y, z, x] of a window, whether it is `MIXED` and holds more than rock and runs."""
        lowest_rock = as_blocks(self._maps[2][window.within(self._window)], CHUNK).min(axis=1).min(axis=2)
        tops = CHUNK * np.arange(1, len(self._specs) + 1)[:, None, None] - 1
        is_buried = tops <= lowest_rock
        is_buried[:, window.depth // CHUNK :] = is_buried[:, :, window.width // CHUNK :] = False
        return np.asarray((self.kinds(window) == MIXED) & ~is_buried)

    def chunks(self, window: Window) -> Iterator[tuple[list[ChunkIndex], Array]]:
        """Yield (positions, chunk) for each distinct chunk of a window that is not all air.

        A chunk's array is overwritten as the iteration goes on, so copy it to keep it.
        """
        kinds, inside = self.kinds(window), window.reduced(CHUNK)
        batch, corner = np.empty((BATCH, *CHUNK_SHAPE), BLOCK_TYPE), (0, inside.z, inside.x)
        for kind in np.unique(kinds[kinds >= 0]):
            places = list(map(tuple, (np.argwhere(kinds == kind) + corner).tolist()))
            self.fill(places[0], batch[0])
            yield places, batch[0]
        mixed = (np.argwhere(kinds == MIXED) + corner).tolist()
        specs = self._specs[:, *inside.within(self._chunks)][kinds == MIXED]
        for first in range(0, len(mixed), BATCH):
            _fill_chunks(self._maps, specs[first : first + BATCH], self._rock, self._pieces, batch)
            for (y, z, x), chunk in zip(mixed[first : first + BATCH], batch, strict=False):
                yield [(y, z, x)], chunk
