"""Reading many chunks at once. One at a time, threads would spend longer waiting for the GIL than inflating."""

from contextlib import suppress

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.format.compression import digest
from worldbake_pipeline.store.format.deflate import SIZE
from worldbake_pipeline.store.format.inflate import ROW, inflate_chunks
from worldbake_pipeline.store.reading.chunks import EMPTY, ChunkReader, RegionIndex
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE

MAX_GAP = 1 << 16  # bytes between two streams that are still read together


def _inflate_spans(index: RegionIndex, spans: Array, rows: Array, out: Array) -> None:
    """`spans` is [n, 2]: each stream's offset in the file, and its length."""
    streams = np.column_stack([spans[:, 0], spans.sum(axis=1), rows])[spans[:, 0].argsort()]
    for run in np.split(streams, np.flatnonzero(streams[1:, 0] - streams[:-1, 1] > MAX_GAP) + 1):
        first = int(run[0, 0])
        run[:, :2] -= first
        with suppress(OSError, ValueError):
            inflate_chunks(index.read_bytes(first, int(run[:, 1].max())), run, out)


class ChunkColumns:
    """One layer's chunks in some columns, which are given as a row of cx and cz for each.

    `hashes` is uint64 [cy, column], and `tall` counts the levels up to the highest chunk that is not all zeros.
    """

    def __init__(self, reader: ChunkReader, layer: str, columns: Array) -> None:
        self._reader, self._layer, self._columns = reader, layer, columns
        _, firsts, self._owners = np.unique(reader.region_numbers(*columns.T), True, True)
        self._indexes = [reader.index(cx, cz) for cx, cz in columns[firsts].tolist()]
        self._entries = np.empty((reader.levels, len(columns), 3), np.uint64)
        for number, index in enumerate(self._indexes):
            self._entries[:, self._owners == number] = index.entries(layer, *columns[self._owners == number].T)
        self.hashes = self._entries[..., 0]
        if reader.has_edits(layer):
            self.hashes.T[...] = np.array([reader.keys(layer, cx, cz) for cx, cz in columns.tolist()], np.uint64)
        self.tall = int(np.flatnonzero((self.hashes != EMPTY).any(axis=1)).max(initial=-1)) + 1

    def level(self, cy: int) -> tuple[Array, Array]:
        """The distinct chunks of a level, each flat at the start of a uint8 row; and each column's row."""
        if cy >= self.tall:
            return np.zeros((1, ROW), BLOCK_TYPE), np.zeros(len(self._columns), np.int64)
        keys, firsts, rows = np.unique(self.hashes[cy], True, True)
        out, spans = np.empty((len(keys), ROW), BLOCK_TYPE), self._entries[cy, firsts, 1:].astype(np.int64)
        out[keys == EMPTY] = 0
        for number, index in enumerate(self._indexes):
            if (own := np.flatnonzero((self._owners[firsts] == number) & (spans[:, 1] > 0) & (keys != EMPTY))).size:
                _inflate_spans(index, spans[own], own, out)
        for chunk, key, (cx, cz) in zip(out[:, :SIZE], keys.tolist(), self._columns[firsts].tolist(), strict=True):
            if digest(chunk) != key:  # it is edited or damaged, or another compressor wrote it
                chunk[:] = self._reader.chunk(self._layer, cx, cy, cz).reshape(-1)
        return out, rows
