"""A chunk's record in a region file: a byte that names the compression, and the compressed NBT."""

import struct

import numpy as np
import xxhash
from isal import isal_zlib

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.export.minecraft.anvil import ZLIB
from worldbake_pipeline.export.update.host import Unreadable

GZIP, UNCOMPRESSED, LZ4, EXTERNAL = 1, 3, 4, 128
MAX_BYTES = 1 << 26
# lz4-java's block stream. Each block has the magic, its method, its length before and after, and a checksum.
LZ4_HEAD, LZ4_MAGIC, LZ4_STORED, LZ4_SEED = struct.Struct("<8sBIII"), b"LZ4Block", 0x10, 0x9747B28C
SHORTEST_MATCH = 4


@inlined
def _length(data: Array, at: int, length: int) -> tuple[int, int]:
    """A length of 15 goes on in the next bytes, up to one that is under 255."""
    more = length == 15
    while more and at < len(data):
        length, more, at = length + int(data[at]), data[at] == 255, at + 1
    return length, at


@kernel
def _inflate_lz4(data: Array, out: Array) -> bool:
    """Returns whether the block filled `out` exactly."""
    at, end = 0, 0
    while at < len(data):
        token = int(data[at])
        length, at = _length(data, at + 1, token >> 4)
        if at + length > len(data) or end + length > len(out):
            return False
        for place in range(length):
            out[end + place] = data[at + place]
        at, end = at + length, end + length
        if at + 2 > len(data):
            break
        back = int(data[at]) | int(data[at + 1]) << 8
        length, at = _length(data, at + 2, token & 15)
        if not 0 < back <= end or end + length + SHORTEST_MATCH > len(out):
            return False
        for _ in range(length + SHORTEST_MATCH):
            out[end], end = out[end - back], end + 1
    return end == len(out)


def _lz4_stream(data: bytes) -> bytes | None:
    whole, at = bytearray(), 0
    while at + LZ4_HEAD.size <= len(data):
        magic, method, stored, size, checksum = LZ4_HEAD.unpack_from(data, at)
        if magic != LZ4_MAGIC or len(whole) + size > MAX_BYTES:
            return None
        if not size:
            break
        at += LZ4_HEAD.size + stored
        block, out = np.frombuffer(data[at - stored : at], np.uint8), np.empty(size, np.uint8)
        if method & 0xF0 == LZ4_STORED:
            out = block
        elif not _inflate_lz4(block, out):
            return None
        if xxhash.xxh32_intdigest(out.data, LZ4_SEED) & 0xFFFFFFF != checksum:
            return None
        whole += out.data
    return bytes(whole)


def inflate(data: bytes, is_gzip: bool) -> bytes | None:
    stream = isal_zlib.decompressobj(isal_zlib.MAX_WBITS + 16 * is_gzip)
    try:
        raw = stream.decompress(data, MAX_BYTES)
    except isal_zlib.error:  # type: ignore[misc]
        return None
    return raw if stream.eof else None


def record_nbt(record: bytes) -> bytes:
    if not record:
        raise Unreadable("its region file is damaged")
    if (kind := record[0]) & EXTERNAL:
        raise Unreadable("it is so large that it has a file of its own")
    if kind not in (GZIP, ZLIB, UNCOMPRESSED, LZ4):
        raise Unreadable(f"its compression, {kind}, is unknown")
    data = record[1:]
    raw = data if kind == UNCOMPRESSED else _lz4_stream(data) if kind == LZ4 else inflate(data, kind == GZIP)
    if raw is None:
        raise Unreadable("it does not decompress")
    return raw


def zlib_record(nbt: bytes) -> bytes:
    """The game reads each compression, whichever it is set to write."""
    return bytes([ZLIB]) + isal_zlib.compress(nbt, 1)
