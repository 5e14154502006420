"""A voxel volume that keeps only the chunks in use in memory."""

from collections.abc import Callable

import numpy as np
from isal import isal_zlib

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.fluids.rule import (
    AIR,
    UP,
    Rules,
    chunk_place,
    distinct,
    first_occurrences,
    propose,
    unpack_keys,
)
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK, CHUNK_SHAPE, TILE, ChunkIndex
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE, block_of, level_of, state_of, variant_of, with_variant

NO_KEYS = np.empty(0, np.int64)
PAGE = TILE // CHUNK  # chunks across a page of the table

# Cells are processed in batches. Between batches, the pool is emptied if it has more than MAX_CHUNKS (64 MB).
MAX_CHUNKS, BATCH = 1024, 2048


class Moves:
    """The rows of `rule.propose`, with each column as an int64 array.

    A cell has a row for each fluid that would change it, in name order.
    """

    def __init__(self, rows: Array) -> None:
        self._rows = rows
        self.keys, self.fluids, self.old, self.new = rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3]

    def where(self, chosen: Array | slice) -> "Moves":
        return Moves(self._rows[chosen])

    def followed_by(self, rows: Array) -> "Moves":
        return Moves(np.concatenate([self._rows, rows]))

    def winners(self, due: Array | bool = True) -> "Moves":
        """For each cell, the first row that changes it and is due. `due` has a bool for each row."""
        rows = self._rows.compress(due & (self.old != self.new), axis=0)
        return Moves(rows.compress(first_occurrences(rows[:, 0]), axis=0))


@kernel
def _exchange(
    table: Array, pages: Array, pool: Array, box: Array, dirty: Array, keys: Array, states: Array
) -> tuple[int, int]:
    """Set cells inside the volume to their states; where a state is negative, read the cell's into it instead.

    Stops at a chunk that is not in the pool. Returns how many cells are done, and that chunk's place.
    `dirty` gets true for each slot that is written. The `rule` module describes the first four arrays.
    """
    for index in range(len(keys)):
        x, y, z = (keys[index] >> 16) & 0xFFFFF, keys[index] & 0xFFFF, keys[index] >> 36
        page = pages[(z >> 8) - (box[1] >> 8), (x >> 8) - (box[0] >> 8)] - 1
        slot = table[page, z >> 5 & 7, x >> 5 & 7, y >> 5] - 1
        if slot < 0:
            return index, chunk_place(page, x, y, z, table.shape[3])
        y, z, x = y & 31, z & 31, x & 31
        if states[index] < 0:
            state = state_of(np.int64(pool[slot, 0, y, z, x]), pool[slot, 1, y, z, x])
            states[index] = with_variant(state, np.int64(pool[slot, 2, y, z, x]))
        else:
            pool[slot, 0, y, z, x], pool[slot, 1, y, z, x] = block_of(states[index]), level_of(states[index])
            pool[slot, 2, y, z, x], dirty[slot] = variant_of(states[index]), True
    return len(keys), 0


def _decompress(stream: bytes) -> Array:
    return np.frombuffer(isal_zlib.decompress(stream), BLOCK_TYPE).reshape(CHUNK_SHAPE)


class Volume:
    """The voxels over a window, with nothing known beyond it, nor outside `coverage` if that is given.

    `load` fills a [3, y, z, x] array with a chunk. It is called only for chunks that are `available`.
    Changed chunks are kept compressed when they are evicted from the pool, so memory grows slowly.
    """

    def __init__(
        self,
        window: Window,
        voxel_height: int,
        load: Callable[[ChunkIndex, Array], None],
        coverage: Coverage | None = None,
    ) -> None:
        self.window, self.voxel_height, self.coverage, self._load = window, voxel_height, coverage, load
        self.available: Callable[[ChunkIndex], bool] = lambda _: True
        box = self._known = window.clipped(coverage.bounds) if coverage else window
        self._box, self._tiles = np.array([box.x, box.z, box.east, box.south, voxel_height]), box.reduced(TILE)
        baked = np.ones(self._tiles.shape, np.bool_)
        if coverage and not coverage.complete:
            baked = coverage.tile_mask[self._tiles.within(coverage.bounds.reduced(TILE))]
        self._tile_of_page, self._pages = np.flatnonzero(baked), np.zeros(baked.shape, np.int32)
        self._pages.reshape(-1)[self._tile_of_page] = 1 + np.arange(len(self._tile_of_page))
        # Zeros cost no memory until they are touched.
        self._table = np.zeros((len(self._tile_of_page), PAGE, PAGE, -(-voxel_height // CHUNK)), np.int32)
        self._pool: Array = np.empty((16, *CHUNK_SHAPE), BLOCK_TYPE)
        self._places: list[int] = []  # of each slot's chunk in the flattened table
        self._dirty = np.zeros(len(self._pool), np.bool_)
        self._evicted: dict[int, bytes] = {}

    def _index(self, place: int) -> ChunkIndex:
        rest, y = divmod(place, self._table.shape[3])
        page, column = divmod(rest, PAGE * PAGE)
        z, x = divmod(self._tile_of_page.item(page), self._tiles.width)
        return y, (self._tiles.z + z) * PAGE + column // PAGE, (self._tiles.x + x) * PAGE + column % PAGE

    def _place(self, y: int, z: int, x: int) -> int:
        page: int = self._pages.item(z // PAGE - self._tiles.z, x // PAGE - self._tiles.x) - 1
        return ((page * PAGE + z % PAGE) * PAGE + x % PAGE) * self._table.shape[3] + y

    def _fetch(self, places: list[int]) -> bool:
        """Bring chunks into the pool. Returns whether any was both absent and available."""
        slots = self._table.reshape(-1)
        places = [place for place in places if not slots[place] and self.available(self._index(place))]
        if (needed := len(self._places) + len(places)) > len(self._pool):
            pool = np.empty((2 * needed, *CHUNK_SHAPE), BLOCK_TYPE)
            pool[: len(self._places)], self._pool = self._pool[: len(self._places)], pool
            self._dirty = np.pad(self._dirty, (0, len(pool) - len(self._dirty)))
        for place in places:
            out = self._pool[len(self._places)]
            self._dirty[len(self._places)] = place in self._evicted
            if place in self._evicted:
                out[...] = _decompress(self._evicted.pop(place))
            else:
                self._load(self._index(place), out)
            self._places.append(place)
            slots[place] = len(self._places)
        return bool(places)

    def release(self, beyond: int = 0) -> None:
        """Empty the pool if it holds more than `beyond` chunks. No change is lost."""
        if len(self._places) > beyond:
            for slot, place in enumerate(self._places):
                if self._dirty[slot]:
                    self._evicted[place] = isal_zlib.compress(self._pool[slot].data, 1)
            self._table.reshape(-1)[self._places] = 0
            self._places = []

    def propose(self, rules: Rules, keys: Array) -> tuple[Moves, Array]:
        """What the rule would do to some distinct cells, and the keys of those that wait for an unavailable chunk."""
        decided, waiting = [np.empty((0, 4), np.int64)], [NO_KEYS]
        for start in range(0, len(keys), BATCH):
            self.release(MAX_CHUNKS)
            batch = np.ascontiguousarray(keys[start : start + BATCH])
            while True:
                rows = propose(self._table, self._pages, self._pool, self._box, *rules[:4], batch)
                if not np.count_nonzero(waits := rows[:, 1] < 0):
                    decided.append(rows)
                    break
                decided.append(rows[~waits])
                batch = rows[waits, 0]
                if not self._fetch(distinct(rows[waits, 2]).tolist()):
                    waiting.append(batch)
                    break
        return Moves(np.concatenate(decided)), np.concatenate(waiting)

    def _access(self, keys: Array, states: Array) -> Array:
        keys, done = np.ascontiguousarray(keys), 0
        while done < len(keys):
            count, place = _exchange(
                self._table, self._pages, self._pool, self._box, self._dirty, keys[done:], states[done:]
            )
            if (done := done + count) < len(keys):
                self.release(MAX_CHUNKS)
                if not self._fetch([place]):
                    raise LookupError(f"the chunk {self._index(place)} is not available")
        return states

    def get(self, keys: Array) -> Array:
        """The states of cells, which must lie in available chunks."""
        return self._access(keys, np.full(len(keys), -1))

    def put(self, keys: Array, states: Array) -> None:
        """Set the states of cells, which must lie in available chunks."""
        self._access(keys, np.ascontiguousarray(states))

    def apply(self, rules: Rules, moves: Moves) -> Moves:
        """Make some moves, one to a cell. Returns them, followed by the removal of the plants that they undercut."""
        self.put(moves.keys, moves.new)
        if not (washed := (rules.kinds[block_of(moves.old)] == AIR) & (moves.old != 0)).any():
            return moves
        keys, old = self.uproot(moves.keys[washed], np.flatnonzero(rules.kinds == AIR)[1:])
        return moves.followed_by(np.stack([keys, np.full_like(keys, AIR), old, np.zeros_like(keys)], axis=1))

    def uproot(self, keys: Array, plant_ids: Array) -> tuple[Array, Array]:
        """Turn to air the plants that stand on these cells, all the way up. Returns their keys and old states."""
        removed, states = [NO_KEYS], [NO_KEYS]
        while len(keys := keys[self.contains(keys + UP)] + UP):
            chunks = zip(*((axis // CHUNK).tolist() for axis in unpack_keys(keys)), strict=True)
            keys = keys[[self.available((y, z, x)) for x, y, z in chunks]]
            is_plant = np.isin(block_of(old := self.get(keys)), plant_ids)
            removed.append(keys := keys[is_plant])
            states.append(old[is_plant])
            self.put(keys, np.zeros_like(keys))
        return np.concatenate(removed), np.concatenate(states)

    def contains(self, keys: Array) -> Array:
        (x, y, z), box = unpack_keys(keys), self._known
        inside = (box.x <= x) & (x < box.east) & (box.z <= z) & (z < box.south) & (y < self.voxel_height)
        return inside & self.coverage.contains(x, z) if self.coverage and not self.coverage.complete else inside

    def chunk(self, index: ChunkIndex) -> Array | None:
        """A chunk as [3, y, z, x], valid until the volume is next used; None if it is not available."""
        if self.coverage and not self.coverage.has(index[2] * CHUNK, index[1] * CHUNK):
            return None
        place, slots = self._place(*index), self._table.reshape(-1)
        if not slots[place]:
            self.release(MAX_CHUNKS)
            self._fetch([place])
        return self._pool[slots[place] - 1] if slots[place] else None

    def changed(self) -> list[ChunkIndex]:
        """The chunks where a cell has been set."""
        dirty = (place for slot, place in enumerate(self._places) if self._dirty[slot])
        return sorted(map(self._index, (*dirty, *self._evicted)))

    def copy_chunk(self, index: ChunkIndex) -> Array:
        """A copy of a changed chunk, even if it is no longer available."""
        slot = self._table.reshape(-1)[place := self._place(*index)]
        return self._pool[slot - 1].copy() if slot else _decompress(self._evicted[place])
