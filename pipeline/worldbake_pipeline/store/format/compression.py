"""Compressing and inflating HDF5 chunks outside h5py, which holds one global lock and uses the slower zlib."""

import itertools
import math
import struct
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xxhash
from isal import isal_zlib

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import REPAIR
from worldbake_pipeline.store.format.layers import CHUNK, TILE

# Ordinary deflate, which any HDF5 reads, written some ten times as fast as zlib does. Equal input does
# not always give equal output, so compare contents by `digest`, and never by a file's hash.
LEVEL = 1
ZLIB_HEADER, STORED_BLOCK = b"\x78\x01", 1 << 15
# A byte plane is noise if less than this share of its bytes equal the next one. Every 62nd byte is sampled.
NOISY, NOISE_SAMPLING = 0.015, 62


class DamagedChunk(StoreError):
    """A stream that does not inflate."""


@dataclass
class Packed:
    """A dataset as compressed chunks, by their offsets. A chunk that is left out reads as zeros."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunk_shape: tuple[int, ...]
    chunks: dict[tuple[int, ...], bytes] = field(default_factory=dict)


def compress(raw: Array) -> bytes:
    return isal_zlib.compress(raw.data, LEVEL)


def _is_noise(plane: Array) -> bool:
    repeats = plane[:-1:NOISE_SAMPLING] == plane[1::NOISE_SAMPLING]
    return bool(np.count_nonzero(repeats) < NOISY * repeats.size)


def _compress_planes(planes: Array) -> bytes:
    """As `compress`, for [plane, byte]. The low bytes of floats are mostly noise, so they go in stored blocks.

    Uncompressed noise is no larger, and is much faster to write and to read.
    """
    noisy = len(list(itertools.takewhile(_is_noise, planes)))
    header = struct.pack("<BHH", 0, STORED_BLOCK, 0xFFFF ^ STORED_BLOCK)
    stored = [part for block in planes[:noisy].reshape(-1, STORED_BLOCK) for part in (header, block.data)]
    rest = isal_zlib.compress(planes[noisy:].ravel().data, LEVEL, wbits=-isal_zlib.MAX_WBITS)
    return b"".join([ZLIB_HEADER, *stored, rest, struct.pack(">I", isal_zlib.adler32(planes.data))])


def inflate(stream: bytes, size: int = CHUNK**3) -> bytes:
    try:
        return isal_zlib.decompress(stream, bufsize=size)
    except isal_zlib.error:  # type: ignore[misc]
        raise DamagedChunk(f"a stored chunk is damaged. {REPAIR}") from None


def digest(raw: Array) -> int:
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(raw).data)


@kernel
def _shuffle(words: Array) -> Array:
    """HDF5's shuffle filter: all first bytes, then all second ones, which compress far better."""
    planes = np.empty((4, words.size), np.uint8)
    for byte in range(4):
        plane, shift = planes[byte], np.uint32(8 * byte)
        for index in range(words.size):
            plane[index] = words[index] >> shift
    return planes


@kernel
def _unshuffle(planes: Array) -> Array:
    words = np.zeros(planes.size // 4, np.uint32)
    for byte in range(4):
        plane, shift = planes[byte * words.size :], np.uint32(8 * byte)
        for index in range(words.size):
            words[index] |= np.uint32(plane[index]) << shift
    return words


def _shuffle_bytes(values: Array) -> Array:
    """The bytes of a contiguous array as HDF5's shuffle filter orders them for its type."""
    if values.itemsize == 4:
        return _shuffle(values.reshape(-1).view(np.uint32))
    return np.ascontiguousarray(values.reshape(-1, 1).view(np.uint8).T)


def pad_edges(values: Array, shape: tuple[int, int]) -> Array:
    """A [z, x] map grown to `shape` by repeating its last row and column."""
    if values.shape[:2] == shape:
        return values
    padding = [(0, shape[0] - values.shape[0]), (0, shape[1] - values.shape[1]), (0, 0)]
    return np.pad(values, padding[: values.ndim], mode="edge")


def pack_map(values: Array, stored: Array | None = None) -> tuple[Packed, Array]:
    """A map in compressed tiles, and uint64 [z, x] of their hashes. A tile whose hash is in `stored` is omitted."""
    packed = Packed(values.shape, values.dtype, (TILE, TILE, *values.shape[2:]))
    hashes = np.empty([-(-side // TILE) for side in values.shape[:2]], np.uint64)
    compressed: dict[int, bytes] = {}
    for window in (whole := Window.from_shape(values.shape)).tiles(TILE):
        tile = np.ascontiguousarray(pad_edges(values[window.within(whole)], (TILE, TILE)))
        position = window.z // TILE, window.x // TILE
        hashes[position] = key = digest(tile)
        if stored is not None and stored[position] == key:
            continue
        if key not in compressed:  # at sea, most layers repeat one tile
            compressed[key] = (_compress_planes if tile.dtype == np.float32 else compress)(_shuffle_bytes(tile))
        packed.chunks[(window.z, window.x, 0)[: tile.ndim]] = compressed[key]
    return packed, hashes


def flatten_map(values: Array) -> Array:
    """Any array in rows of one tile, so that `pack_map` has little to pad. `unflatten_map` undoes it."""
    return np.pad(values.ravel(), (0, -values.size % TILE)).reshape(-1, TILE)


def unflatten_map(rows: Array, shape: tuple[int, ...]) -> Array:
    return rows.ravel()[: math.prod(shape)].reshape(shape)


def unpack(packed: Packed, out: Array, corner: tuple[int, ...] = (0, 0, 0)) -> Array:
    """Fill `out` with the values from `corner` on. Every chunk must overlap it."""
    offsets_by_stream: dict[bytes, list[tuple[int, ...]]] = {}
    for offset, stream in packed.chunks.items():
        offsets_by_stream.setdefault(stream, []).append(offset)
    out[...] = 0
    for stream, offsets in offsets_by_stream.items():
        raw = np.frombuffer(inflate(stream, math.prod(packed.chunk_shape) * out.itemsize), np.uint8)
        raw = _unshuffle(raw) if out.itemsize == 4 else np.ascontiguousarray(raw.reshape(out.itemsize, -1).T)
        chunk = raw.view(packed.dtype).reshape(packed.chunk_shape)
        for offset in offsets:
            starts = [at - first for at, first in zip(offset, corner, strict=False)]
            source = chunk[tuple(slice(max(-at, 0), side - at) for at, side in zip(starts, out.shape, strict=True))]
            out[tuple(slice(max(at, 0), at + side) for at, side in zip(starts, chunk.shape, strict=True))] = source
    return out


class PackedMap:
    """A [z, x] map that stays compressed in memory, and is sliced like an array."""

    def __init__(self, packed: Packed) -> None:
        self._packed, self.shape = packed, packed.shape

    def __getitem__(self, part: tuple[slice, slice]) -> Array:
        rows, columns = (range(*along.indices(side)) for along, side in zip(part, self.shape, strict=True))
        window = Window(columns.start, rows.start, len(columns), len(rows))
        corners = [(tile.z - tile.z % TILE, tile.x - tile.x % TILE) for tile in window.tiles(TILE)]
        near = replace(self._packed, chunks={corner: self._packed.chunks[corner] for corner in corners})
        return unpack(near, np.empty(window.shape, near.dtype), (window.z, window.x))
