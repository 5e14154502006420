"""Building chunks of 32³ voxels from columns. Those of air or open water are shared, and the rest built singly."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.resample import as_blocks
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK, CHUNK_SHAPE, ChunkBatch, ChunkIndex
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE, SOURCE
from worldbake_pipeline.voxels.columns import Columns
from worldbake_pipeline.voxels.rock import Rock, fill_rock
from worldbake_pipeline.voxels.runs import VoxelRuns, paint_pieces, split_by_chunk

AREA = CHUNK * CHUNK
AIR, MIXED = -2, -1
# Chunks built in one call. Fewer would stay in a faster cache, but wait for the GIL more often.
BATCH = 48


@kernel
def _fill_level(blocks: Array, filled: Array, y: np.uint8, material: Array) -> None:
    """In one level of a chunk, set `blocks` to `material` in the columns that are `filled` above `y`."""
    for place in range(AREA):
        old, new = blocks[place], material[place]
        blocks[place] = new if y < filled[place] else old


@inlined
def _count_levels(tops: Array, x0: int, y0: int, z0: int, counts: Array) -> None:
    """Set `counts`, [z·32 + x], to the levels that are filled in the chunk whose corner is (x0, z0) in `tops`."""
    first, last = np.uint64(max(-x0, 0)), np.uint64(min(CHUNK, tops.shape[1] - x0))
    for z in range(max(-z0, 0), min(CHUNK, tops.shape[0] - z0)):
        row, start = np.uint64(z0 + z), np.uint64(z * CHUNK)
        for x in range(first, last):
            count = np.int32(tops[row, np.uint64(x0) + x] - np.int32(y0 - 1))
            counts[start + x] = min(max(count, np.int32(0)), np.int32(CHUNK + 1))


@inlined
def _copy_columns(blocks: Array, x0: int, z0: int, out: Array) -> None:
    first, last = np.uint64(max(-x0, 0)), np.uint64(min(CHUNK, blocks.shape[1] - x0))
    for z in range(max(-z0, 0), min(CHUNK, blocks.shape[0] - z0)):
        row, start = np.uint64(z0 + z), np.uint64(z * CHUNK)
        for x in range(first, last):
            out[start + x] = blocks[row, np.uint64(x0) + x]


@kernel
def _fill_chunk(maps: tuple[Any, ...], x0: int, y0: int, z0: int, rock: tuple[Any, ...], out: Array) -> None:
    """Fill `out` with the chunk whose corner is (x0, z0) in the maps, at the height y0. Columns off the maps are air.

    `maps` has, as [z, x], the top y of the ground, the water and the rock, and then the top block and the soil's; then
    water's block id, and the maps' x and z. `rock` is a `Rock`'s tables.

    For speed, heights become bytes counted from the chunk's floor, so a level is a few selects on 32-byte vectors. Each
    loop has one select: with more, numba widens the bytes and nothing is vectorised.
    """
    ground, water, rock_tops, cover, soil, fluid, west, north = maps
    columns = np.zeros((6, AREA), BLOCK_TYPE)
    grounds, rocks, waters, covers, soils = columns[0], columns[1], columns[2], columns[3], columns[4]
    flat, loose = out.reshape(3 * CHUNK, AREA), columns[5]
    none, wet, source = np.uint8(0), BLOCK_TYPE(fluid), np.uint8(SOURCE)
    all_rock, any_rock, any_filled = np.uint8(CHUNK), np.uint8(y0 == 0), none
    _count_levels(rock_tops, x0, y0, z0, rocks)
    for place in range(AREA):
        all_rock, any_rock = min(all_rock, rocks[place]), max(any_rock, rocks[place])
    levels: Any = min(np.int64(any_rock), CHUNK)
    fill_rock(rock, west + x0, y0, north + z0, levels, flat)
    if all_rock < CHUNK:
        _count_levels(ground, x0, y0, z0, grounds)
        _count_levels(water, x0, y0, z0, waters)
        _copy_columns(cover, x0, z0, covers)
        _copy_columns(soil, x0, z0, soils)
    for place in range(AREA):
        any_filled = max(any_filled, max(grounds[place], waters[place]))
    end: Any = min(np.int64(max(any_filled, all_rock)), CHUNK)
    out.reshape(-1)[end * AREA : 2 * CHUNK * AREA].fill(none)
    for level in range(all_rock, end):
        y, above, blocks, meta = np.uint8(level), np.uint8(level + 1), flat[level], flat[CHUNK + level]
        for place in range(AREA):
            meta[place] = source if (grounds[place] <= y) & (y < waters[place]) else none
        for place in range(AREA):
            loose[place] = wet if meta[place] else none
        _fill_level(loose, grounds, y, covers)
        _fill_level(loose, grounds, above, soils)
        _fill_level(loose, grounds if y0 + level == 0 else rocks, y, blocks)
        for place in range(AREA):
            blocks[place] = loose[place]


@kernel
def _fill_chunks(maps: tuple[Any, ...], specs: Array, rock: tuple[Any, ...], pieces: Array, out: Array) -> None:
    """Fill a chunk of `out` for each row of `specs`: its corner's y, z and x, and its pieces' range."""
    for index in range(len(specs)):
        y, z, x, first, end = specs[index]
        _fill_chunk(maps, x, y, z, rock, out[index])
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

    def _build(self, specs: Array, places: Array, rows: Array) -> ChunkBatch:
        contents = np.empty((len(specs), *CHUNK_SHAPE), BLOCK_TYPE)
        _fill_chunks(self._maps, specs, self._rock, self._pieces, contents)
        return ChunkBatch(contents, places, rows)

    def batches(self, window: Window) -> list[Callable[[], ChunkBatch]]:
        """Functions, for any threads, that between them build every chunk of a window that is not all air."""
        kinds, inside = self.kinds(window), window.reduced(CHUNK)
        specs, corner = self._specs[:, *inside.within(self._chunks)], (0, inside.z, inside.x)
        _, firsts, rows = np.unique(kinds[is_shared := kinds >= 0], return_index=True, return_inverse=True)
        parts = [(specs[is_shared][firsts], np.argwhere(is_shared) + corner, rows)] if len(rows) else []
        specs, places, rows = specs[kinds == MIXED], np.argwhere(kinds == MIXED) + corner, np.arange(BATCH)
        for first in range(0, len(specs), BATCH):
            parts.append((specs[first : first + BATCH], places[first : first + BATCH], rows[: len(specs) - first]))
        return [functools.partial(self._build, *part) for part in parts]
