"""Voxel chunks as zlib streams (RFC 1950 and 1951), which any zlib reads.

A general compressor searches for matches, and fits a Huffman code to each input. But a voxel nearly always repeats
the one to its west, to its north or under it, and every chunk has much the same statistics. So this tries only those
three distances, 64 voxels at a time, and always uses one code.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from worldbake_pipeline.base.intrinsics import put_word, unequal_bits, word_at
from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.store.format.layers import CHUNK

SIZE, LEVEL = CHUNK**3, CHUNK**2
STRIDE = SIZE // 8 + 48  # bytes for one bit a voxel, and for reading past the last
WORD_MATCH = 56  # the bits of a word that are left after a shift within its first byte
SHORTEST, LONGEST = 3, 258  # deflate's match lengths
OFFSETS = (LEVEL, 1, CHUNK)  # match distances; a tie takes the last, which inflates fastest
DISTANCES = ((19, 255, 8), (0, 0, 0), (9, 7, 3))  # for each: its symbol, and the value and count of its extra bits
# The bits of each symbol, as (how many symbols, bits). The first 256 are bytes, of which a palette uses the low ones.
# Then come the end of the stream and the match lengths.
SYMBOL_BITS = ((48, 7), (7, 11), (202, 12), (16, 5), (9, 8), (3, 9), (1, 5))
DISTANCE_BITS = ((1, 2), (8, 0), (1, 1), (9, 0), (1, 2))
END = 256
# The header's code-length code (RFC 1951, 3.2.7), in which 16 repeats the last length 3 to 6 times.
LENGTH_CODE_BITS = {16: 1, 0: 4, 2: 4, 5: 4, 7: 4, 8: 4, 9: 4, 12: 4, 1: 5, 11: 5}
LENGTH_CODE_ORDER = (16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15)
MAX_STREAM = SIZE * 12 // 8 + 128  # for one stream, at worst
STACK = 16  # levels, whose running sums of bytes add up to less than 2¹⁶

Bits = tuple[int, int]  # a value, whose lowest bit is written first, and the count of its bits


def _joined(*parts: Bits) -> Bits:
    value = count = 0
    for more, length in parts:
        value, count = value | more << count, count + length
    return value, count


def _huffman(lengths: Sequence[int]) -> dict[int, Bits]:
    """Each symbol's canonical code, reversed as deflate writes it."""
    codes, code, last = {}, -1, 0
    for length, symbol in sorted((length, symbol) for symbol, length in enumerate(lengths) if length):
        code, last = (code + 1) << (length - last), length
        codes[symbol] = int(f"{code:0{length}b}"[::-1], 2), length
    return codes


def _header(symbols: list[int], distances: list[int]) -> Bits:
    """zlib's header, and that of a final block with a dynamic Huffman code."""
    sizes = [LENGTH_CODE_BITS.get(size, 0) for size in range(len(LENGTH_CODE_ORDER))]
    parts = [(0x0178, 16), (0b101, 3), (len(symbols) - 257, 5), (len(distances) - 1, 5), (len(sizes) - 4, 4)]
    parts += [(sizes[size], 3) for size in LENGTH_CODE_ORDER]
    codes = _huffman(sizes)
    for size, run in itertools.groupby(symbols + distances):
        sixes, rest = divmod(len(list(run)) - 1, 6)
        parts += [codes[size], *[codes[16], (3, 2)] * sixes]
        parts += [codes[16], (rest - 3, 2)] if rest >= 3 else [codes[size]] * rest
    return _joined(*parts)


def length_symbol(length: int) -> tuple[int, Bits]:
    """The symbol of a match length, and its extra bits."""
    if length == LONGEST:
        return 285, (0, 0)
    extra = max((length - SHORTEST).bit_length() - 3, 0)
    high, low = divmod(length - SHORTEST, 1 << extra)
    return 257 + 4 * extra + high, (low, extra)


CODE_LENGTHS = [[bits for count, bits in runs for _ in range(count)] for runs in (SYMBOL_BITS, DISTANCE_BITS)]
SYMBOL_CODES, DISTANCE_CODES = map(_huffman, CODE_LENGTHS)


def _tokens() -> tuple[Array, Array]:
    """Uint64, each its bits and then a byte with their count: the header's pieces, and the table of all tokens.

    The table has each byte, each length at each of the distances, and the end.
    """
    symbols, distances, (header, size) = SYMBOL_CODES, DISTANCE_CODES, _header(*CODE_LENGTHS)
    spans = [_joined(symbols[symbol], extra) for symbol, extra in map(length_symbol, range(SHORTEST, LONGEST + 1))]
    repeats = [_joined(span, distances[symbol], (value, count)) for symbol, value, count in DISTANCES for span in spans]
    pieces = [(header >> first & 0xFFFF, min(size - first, 16)) for first in range(0, size, 16)]
    table = [*(symbols[byte] for byte in range(256)), *repeats, symbols[END]]
    start, tokens = (np.array([value << 8 | count for value, count in part], np.uint64) for part in (pieces, table))
    return start, tokens


HEADER, TOKENS = _tokens()


@inlined
def _write(out: Array, written: int, waiting: np.uint64, token: np.uint64) -> tuple[int, np.uint64]:
    """Add a token to the `written` bits, of which those of the last, unfinished byte are `waiting`."""
    begun, count = np.uint64(written & 7), token & np.uint64(255)
    waiting |= token >> np.uint64(8) << begun
    put_word(out, written >> 3, waiting)
    return written + int(np.int64(count)), waiting >> (begun + count & np.uint64(56))


@inlined
def _repeated(changes: Array, way: int, place: int) -> int:
    """The length of the match at `place` for the distance numbered `way`, up to `WORD_MATCH`."""
    bits = word_at(changes, way * STRIDE + (place >> 3)) >> np.uint64(place & 7)
    return int(np.int64(trailing_zeros(bits | np.uint64(1 << WORD_MATCH))))


@kernel
def _adler32(chunk: Array) -> int:
    """It sums columns of `STACK` levels, in the 16 bits that these need, so that a vector holds many."""
    sums, total, weighted = np.empty((2, LEVEL), np.uint16), 1, SIZE
    for first in range(0, SIZE, STACK * LEVEL):
        stack = chunk[first:]
        for place in range(LEVEL):
            once = often = np.uint16(0)
            for y in range(STACK):
                once = np.uint16(once + stack[np.uint64(y * LEVEL + place)])
                often = np.uint16(often + once)
            sums[0, place], sums[1, place] = once, often
        plain = by_level = by_place = np.uint32(0)
        for place in range(LEVEL):
            plain, by_level = np.uint32(plain + sums[0, place]), np.uint32(by_level + sums[1, place])
            by_place = np.uint32(by_place + np.uint32(place) * sums[0, place])
        total += int(plain)
        weighted += (SIZE - first - STACK * LEVEL) * int(plain) + LEVEL * int(by_level) - int(by_place)
    return (weighted % 65521) << 16 | total % 65521


@kernel
def _deflate(chunks: Array, rows: Array, header: Array, tokens: Array, out: Array, ends: Array) -> None:
    """Write the stream of some `rows` of `chunks`, [n, SIZE], into `out`, and where it ends into `ends`.

    `changes` has a bit for each distance and voxel, which is set where they differ or either is outside the chunk.
    Tokens are chosen without branches, which the processor could not predict.
    """
    changes, end = np.full(3 * STRIDE, 255, np.uint8), 0
    for number in range(len(rows)):
        chunk = chunks[rows[number]]
        for way in range(3):
            for first in range(max(OFFSETS[way], 64), SIZE, 64):
                put_word(changes, way * STRIDE + first // 8, unequal_bits(chunk, first, first - OFFSETS[way]))
        put_word(changes, STRIDE, unequal_bits(chunk, 1, 0) << np.uint64(1) | np.uint64(1))  # the first 64, westward
        written, waiting, done = 8 * end, np.uint64(0), 0
        for index in range(len(header)):
            written, waiting = _write(out, written, waiting, header[index])
        while done < SIZE:
            under, west, north = _repeated(changes, 0, done), _repeated(changes, 1, done), _repeated(changes, 2, done)
            best = max(4 * under, 4 * west + 1, 4 * north + 2)
            length = best >> 2
            if length == WORD_MATCH:  # these reads do not wait for each other, and none needs a branch
                for first in range(WORD_MATCH, LONGEST, WORD_MATCH):
                    length += _repeated(changes, best & 3, done + first) * (length == first)
                length = min(length, LONGEST)
            single = (length - SHORTEST) >> 63  # all ones for a literal
            index = chunk[np.uint64(done)] & single | (256 * (best & 3) + 256 + length - SHORTEST) & ~single
            written, waiting = _write(out, written, waiting, tokens[np.uint64(index)])
            done += (length - 1 & ~single) + 1
        end = _write(out, written, waiting, tokens[-1])[0] + 7 >> 3
        check = _adler32(chunk)
        for byte in range(4):
            out[end + byte] = check >> 8 * (3 - byte)
        ends[number] = end = end + 4


def deflate_rows(chunks: Array, rows: Array) -> list[bytes]:
    """The streams of some `rows` of uint8 [n, SIZE]."""
    out, ends = np.empty(len(rows) * MAX_STREAM, np.uint8), np.zeros(len(rows) + 1, np.int64)
    _deflate(chunks, rows, HEADER, TOKENS, out, ends[1:])
    streams = out[: ends[-1]].tobytes()
    return [streams[start:end] for start, end in itertools.pairwise(ends.tolist())]
