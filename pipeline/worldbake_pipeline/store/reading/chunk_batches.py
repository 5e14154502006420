"""Reading many chunks at once. One at a time, threads would spend longer waiting for the GIL than inflating."""

import itertools
from contextlib import suppress

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.format.deflate import SIZE
from worldbake_pipeline.store.format.inflate import ROW, inflate_chunks
from worldbake_pipeline.store.reading.chunks import EMPTY, ChunkReader, RegionIndex
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE

MAX_GAP = 1 << 16  # bytes between two streams that are still read together


def _inflate_spans(index: RegionIndex, streams: Array, out: Array, digests: Array) -> None:
    """`streams` is as `inflate_chunks` takes it, with places in the file."""
    streams = streams.take(streams[:, 0].argsort(), 0)
    (gaps,) = (streams[1:, 0] - streams[:-1, 1] > MAX_GAP).nonzero()
    for start, end in itertools.pairwise([0, *(gaps + 1).tolist(), len(streams)]):
        run, first = streams[start:end], int(streams[start, 0])
        run[:, :2] -= first
        with suppress(OSError, ValueError):
            digests |= inflate_chunks(index.read_bytes(first, int(run[-1, 1])), run, out)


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
        out, is_empty = np.empty((len(keys), ROW), BLOCK_TYPE), keys == EMPTY
        out[is_empty], digests = 0, keys * is_empty
        offsets, lengths = self._entries[cy, firsts, 1:].T.astype(np.int64)
        streams = np.array([offsets, offsets + lengths, np.arange(len(keys))]).T
        owners = np.where(is_empty | (lengths == 0), -1, self._owners[firsts])
        for number, index in enumerate(self._indexes):
            if len(own := streams[owners == number]):
                _inflate_spans(index, own, out, digests)
        for row in (digests != keys).nonzero()[0]:  # it is edited or damaged, or another compressor wrote it
            cx, cz = self._columns[firsts[row]].tolist()
            out[row, :SIZE] = self._reader.chunk(self._layer, cx, cy, cz).reshape(-1)
        return out, rows
