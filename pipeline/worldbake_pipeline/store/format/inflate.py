"""Inflates many streams of `deflate.py` in one call. Their Huffman code is fixed, so its tables are built once.

Any other stream, or a damaged one, gives harmless garbage, which callers detect by the chunk's hash.
"""

import numpy as np

from worldbake_pipeline.base.intrinsics import STEP, copy_or_fill, word_at
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.store.format import deflate
from worldbake_pipeline.store.format.deflate import LONGEST, SHORTEST, SIZE
from worldbake_pipeline.store.format.digests import xxh3

START = sum(int(piece) & 255 for piece in deflate.HEADER)  # the bit after the header
SYMBOL_MASK, WAY_MASK = (1 << 12) - 1, 3  # as many bits as the longest symbol has, and the longest distance's
ROW = SIZE + 320  # room for a chunk, and for the longest repeat past its end
SPARE = 8  # bytes that may be read past the last stream


def _tables() -> tuple[Array, int]:
    """The decoding tables of symbols and of distances. An entry's lowest four bits count the bits that it consumes.

    Above them a symbol has the count of its extra bits, from bit 8 its byte, and from bit 16 its least length, which is
    1 for a byte. A distance has itself; those four entries are 16 bits each of one number.
    """
    meanings, ways = np.zeros(SYMBOL_MASK + 1, np.int32), np.zeros(WAY_MASK + 1, "<u2")
    repeats = {}
    for length in range(LONGEST, SHORTEST - 1, -1):
        symbol, (_, extra) = deflate.length_symbol(length)
        repeats[symbol] = length << 16 | extra << 4
    for symbol, (code, bits) in deflate.SYMBOL_CODES.items():
        meanings[code :: 1 << bits] = repeats.get(symbol, 1 << 16 | (symbol & 255) << 8) | bits
    for apart, (symbol, _, extra) in zip(deflate.OFFSETS, deflate.DISTANCES, strict=True):
        code, bits = deflate.DISTANCE_CODES[symbol]
        ways[code :: 1 << bits] = apart << 4 | bits + extra
    return meanings, int.from_bytes(ways.tobytes(), "little")


MEANINGS, WAYS = _tables()


@kernel
def _inflate(data: Array, streams: Array, meanings: Array, out: Array, digests: Array) -> None:
    """Branchless on a token's kind, like `_deflate`."""
    for index in range(len(streams)):
        chunk, bit, end, done = out[streams[index, 2]], 8 * streams[index, 0] + START, 8 * streams[index, 1], 0
        if streams[index, 0] < 0 or streams[index, 1] > len(data) - SPARE:
            continue
        last = 0
        while done < SIZE and bit < end:
            bits = np.int64(word_at(data, bit >> 3)) >> (bit & 7)
            meaning = np.int64(meanings[np.uint64(bits & SYMBOL_MASK)])
            taken, extra = meaning & 15, meaning >> 4 & 15
            length = (meaning >> 16) + (bits >> taken & (1 << extra) - 1)
            is_repeat = (1 - length) >> 63  # all ones, or none
            way = WAYS >> 16 * (bits >> taken + extra & WAY_MASK) & 0xFFFF & is_repeat
            bit, copied = bit + taken + extra + (way & 15), (1 - (way >> 4)) >> 63  # or else one byte fills the length
            source, byte = max(done - (way >> 4), 0) & copied, meaning >> 8 & 255 | last & is_repeat
            first = 0
            while first < length:  # unrolled: two steps cover most matches, so the loop is predictable
                for _ in range(2):
                    copy_or_fill(chunk, done + first, source + (first & copied), copied != 0, byte)
                    first += STEP
            last = int(np.int64(chunk[np.uint64(done + length - 1)]))
            done += length
        digests[streams[index, 2]] = xxh3(chunk[:SIZE])


def inflate_chunks(data: bytes, streams: Array, out: Array) -> Array:
    """`streams` is int64 [n, 3]: where each starts and ends in `data`, and its row of `out`, a uint8 [m, ROW].

    Returns uint64 [m]: the `digest` of each chunk that it wrote, and 0 for the other rows.
    """
    padded, digests = np.frombuffer(data + bytes(SPARE), np.uint8), np.zeros(len(out), np.uint64)
    _inflate(padded, np.ascontiguousarray(streams), MEANINGS, out, digests)
    return digests
