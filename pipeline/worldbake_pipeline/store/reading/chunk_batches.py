"""Reading many chunks at once. One at a time, threads would spend longer waiting for the GIL than inflating."""

from contextlib import suppress

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.store.format.deflate import SIZE
from worldbake_pipeline.store.format.inflate import ROW, inflate_chunks
from worldbake_pipeline.store.reading.chunks import EMPTY, ChunkReader
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE

MAX_GAP = 1 << 16  # bytes between two streams that are still read together


@kernel
def first_occurrences(values: Array) -> tuple[Array, Array]:
    """Where each distinct one of a few int64 values first occurs; and for each value, its number among those."""
    firsts, numbers, count = np.empty(len(values), np.int64), np.empty(len(values), np.int64), 0
    for place in range(len(values)):
        number, firsts[count] = 0, place
        while values[firsts[number]] != values[place]:
            number += 1
        numbers[place], count = number, max(count, number + 1)
    return firsts[:count], numbers


@kernel
def _plan_reads(entries: Array, owners: Array, firsts: Array) -> tuple[Array, Array]:
    """Group the stored ones of the chunks `firsts` into reads. `entries` has a hash, an offset and a length for each.

    Returns their streams, as `inflate_chunks` takes them; and for each read its owner, offset and length, and the first
    and the end of its streams.
    """
    order, count = np.empty(len(firsts), np.int64), 0
    for row in range(len(firsts)):  # an insertion sort, since they come nearly in order
        if entries[firsts[row], 2]:
            at, count, place = count, count + 1, (owners[firsts[row]], entries[firsts[row], 1])
            while at and (owners[firsts[order[at - 1]]], entries[firsts[order[at - 1]], 1]) > place:
                order[at], at = order[at - 1], at - 1
            order[at] = row
    streams, reads, last = np.empty((count, 3), np.int64), np.empty((count, 5), np.int64), -1
    for at in range(count):
        owner, offset, length = owners[firsts[order[at]]], entries[firsts[order[at]], 1], entries[firsts[order[at]], 2]
        if last < 0 or owner != reads[last, 0] or offset > reads[last, 1] + reads[last, 2] + MAX_GAP:
            last += 1
            reads[last, 0], reads[last, 1], reads[last, 3] = owner, offset, at
        start = offset - reads[last, 1]
        streams[at, 0], streams[at, 1], streams[at, 2] = start, start + length, order[at]
        reads[last, 2], reads[last, 4] = start + length, at + 1
    return streams, reads[: last + 1]


class ChunkColumns:
    """One layer's chunks in some columns, which are given as a row of cx and cz for each.

    `hashes` is uint64 [cy, column], and `tall` counts the levels up to the highest chunk that is not all zeros.
    """

    def __init__(self, reader: ChunkReader, layer: str, columns: Array) -> None:
        self._reader, self._layer, self._columns = reader, layer, columns
        firsts, self._owners = first_occurrences(reader.region_numbers(*columns.T))
        self._indexes = [reader.index(cx, cz) for cx, cz in columns[firsts].tolist()]
        self._entries = np.empty((reader.levels, len(columns), 3), np.uint64)
        for number, index in enumerate(self._indexes):
            own = self._owners == number
            self._entries[:, own] = index.entries(layer, *columns[own].T)
        self.hashes = self._entries[..., 0]
        if reader.has_edits(layer):
            self.hashes.T[...] = np.array([reader.keys(layer, cx, cz) for cx, cz in columns.tolist()], np.uint64)
        self.tall = int(np.flatnonzero((self.hashes != EMPTY).any(axis=1)).max(initial=-1)) + 1

    def level(self, cy: int) -> tuple[Array, Array]:
        """The distinct chunks of a level, each flat at the start of a uint8 row; and each column's row."""
        if cy >= self.tall:
            return np.zeros((1, ROW), BLOCK_TYPE), np.zeros(len(self._columns), np.int64)
        entries = self._entries[cy].view(np.int64)
        firsts, rows = first_occurrences(entries[:, 0].copy())
        streams, reads = _plan_reads(entries, self._owners, firsts)
        keys, out = self.hashes[cy, firsts], np.empty((len(firsts), ROW), BLOCK_TYPE)
        digests = np.zeros(len(firsts), np.uint64)
        for owner, offset, length, first, end in reads.tolist():
            with suppress(OSError, ValueError):
                digests |= inflate_chunks(self._indexes[owner].read_bytes(offset, length), streams[first:end], out)
        for row in (digests != keys).nonzero()[0].tolist():
            if keys[row] == EMPTY:
                out[row] = 0
            else:  # it is edited or damaged, or another compressor wrote it
                cx, cz = self._columns[firsts[row]].tolist()
                out[row, :SIZE] = self._reader.chunk(self._layer, cx, cy, cz).reshape(-1)
        return out, rows
