"""Mapblocks of 16³ nodes in serialisation version 29, and their keys in map.sqlite."""

import functools
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import zstandard

from worldbake_pipeline.base.intrinsics import prefetch
from worldbake_pipeline.base.jit import Array, borrowing, kernel

SIDE = 16
VERSION = b"\x1d"
# Flags (day and night differ), light complete on every side, no timestamp, and the start of the table of names, whose
# last byte is their count.
HEAD = struct.pack(">BHIBH", 2, 0xFFFF, 0xFFFFFFFF, 0, 0)
WIDTHS = b"\x02\x02"
# No node metadata, objects or timers.
TAIL = bytes((0, 0, 0, 0, 10, 0, 0))
# Leaving out short matches is a third faster than level 1 itself, and no larger.
COMPRESSION = zstandard.ZstdCompressionParameters.from_level(1, source_size=1 << 14, hash_log=12, min_match=7)
VOLUME = SIDE**3
BOXES = 3  # the nodes, param1 and param2
BLOCK_BYTES = BOXES * VOLUME
LINE_WORDS = 8  # in a line of the cache
SKEW = 64  # bytes between gathered mapblocks, which would otherwise all fall on the same lines of the cache


class Mapblocks(NamedTuple):
    """Rows of map.sqlite, in arrays. Making an object of each would hold the GIL for longer than all else does."""

    keys: Array  # int64
    spans: Array  # int64 [rows, 2]: the start and the length of each in `data`, which equal ones may share
    data: bytes

    @classmethod
    def joined(cls, parts: Sequence["Mapblocks"]) -> "Mapblocks":
        starts = np.cumsum([0, *(len(part.data) for part in parts)])
        spans = np.concatenate([part.spans + np.array([start, 0]) for part, start in zip(parts, starts, strict=False)])
        return cls(np.concatenate([part.keys for part in parts]), spans, b"".join(part.data for part in parts))

    def only(self, chosen: Array) -> "Mapblocks":
        return Mapblocks(self.keys[chosen], self.spans[chosen], self.data)

    def by_key(self) -> dict[int, bytes]:
        rows = zip(self.keys.tolist(), self.spans.tolist(), strict=True)
        return {key: self.data[start : start + length] for key, (start, length) in rows}

    def replaced(self, new: Mapping[int, bytes]) -> "Mapblocks":
        """With other data for some keys. Those that it lacks are ignored."""
        spans, end = self.spans.copy(), len(self.data)
        for key, data in new.items():
            spans[self.keys == key], end = (end, len(data)), end + len(data)
        return Mapblocks(self.keys, spans, b"".join([self.data, *new.values()]))


@borrowing
def _gather(values: Array, first: int, depth: int, width: int, out: Array, layer: int) -> None:
    """Copy one box's part of a row of mapblocks into `out`, [x, word], each as [z, y, x] with z turned to run north.

    Both are viewed as uint64, so `width` and the index `first` count words of 8 nodes.
    """
    one, two = np.uint64(1), np.uint64(2)
    for y in range(SIDE):
        start = first + y * depth * width
        for word in range(0, SIDE * width if y < SIDE - 1 else 0, LINE_WORDS):
            prefetch(values, start + depth * width + word)
        for z in range(SIDE):
            source, target = np.uint64(start + z * width), np.uint64(((layer * SIDE + SIDE - 1 - z) * SIDE + y) * 2)
            for block in range(len(out)):
                out[block, target], out[block, target + one] = values[source], values[source + one]
                source += two


@borrowing
def _append(out: Array, end: int, part: Array) -> int:
    into = out[end:]
    for place in range(part.size):
        into[place] = part[place]
    return end + part.size


@borrowing
def _serialise(block: Array, words: Array, texts: Array, starts: Array, used: Array, out: Array, end: int) -> int:
    """Append a gathered block, given as bytes and as words, to `out`. Return the new end.

    `texts` holds `HEAD`, each node's entry in the table of names, `WIDTHS` and `TAIL`, divided at `starts`.
    """
    used[:] = 0
    for word in range(VOLUME // 8):
        if word < 2 or words[word] != words[word - 2]:  # most rows repeat the one below
            for byte in range(8):
                used[block[8 * word + byte]] = 1
    end = counter = _append(out, end, texts[: starts[1]])
    count = 0
    for node in range(len(starts) - 4):
        if used[node]:
            end, count = _append(out, end, texts[starts[node + 1] : starts[node + 2]]), count + 1
    out[counter - 1], end = count, _append(out, end, texts[starts[-3] : starts[-2]])
    ids = out[end:]
    for place in range(VOLUME):  # big-endian 16 bits
        ids[2 * place], ids[2 * place + 1] = 0, block[place]
    return _append(out, _append(out, end + 2 * VOLUME, block[VOLUME:BLOCK_BYTES]), texts[starts[-2] :])


@kernel
def _serialise_slab(
    boxes: tuple[Array, Array, Array], z0: int, x0: int, texts: Array, starts: Array, out: Array, which: Array
) -> Array:
    """Serialise a slab of mapblocks into `out` back to back. Return uint64 [blocks, 2]: their starts and lengths.

    One that equals the one to its west, as most of rock, sea and sky do, is left out. `which`, [y, x], gets the index
    of each among the others. The boxes are viewed as uint64, so `x0` counts words of 8 nodes.
    """
    (_, depth, width), (tall, across), count, end = boxes[0].shape, which.shape, 0, 0
    blocks, used = np.empty((across, BLOCK_BYTES + SKEW), np.uint8), np.empty(256, np.uint8)
    words, places = blocks.view(np.uint64), np.empty((which.size, 2), np.uint64)
    for level in range(tall):
        for layer in range(BOXES):
            _gather(boxes[layer].reshape(-1), (level * SIDE * depth + z0) * width + x0, depth, width, words, layer)
        for block in range(across):
            difference = np.uint64(block == 0)
            for word in range(BLOCK_BYTES // 8 if block else 0):
                difference |= words[block, word] ^ words[block - 1, word]
            if difference:
                start, end = end, _serialise(blocks[block], words[block], texts, starts, used, out, end)
                places[count, 0], places[count, 1] = start, end - start
                count += 1
            which[level, block] = count - 1
    return places[:count]


@functools.lru_cache(8)
def _texts(names: tuple[str, ...]) -> tuple[Array, Array]:
    entries = [struct.pack(">HH", index, len(name)) + name.encode() for index, name in enumerate(names)]
    parts = [HEAD, *entries, WIDTHS, TAIL]
    return np.frombuffer(b"".join(parts), np.uint8), np.cumsum([0, *map(len, parts)])


def serialise_box(names: Sequence[str], boxes: Sequence[Array], margin: int, corner: tuple[int, int, int]) -> Mapblocks:
    """The mapblocks of a box in the order [z, y, x], leaving out `margin` nodes at its sides.

    `boxes` are the nodes, which index `names`, their param1 and their param2. `corner` is the host's (x, y, z), in
    mapblocks, of the lowest north-west mapblock.
    """
    (tall, depth, width), (texts, starts), (west, bottom, north) = boxes[0].shape, _texts(tuple(names)), corner
    nodes, light, levels = (box.view(np.uint64) for box in boxes)
    which = np.empty(((depth - 2 * margin) // SIDE, tall // SIDE, (width - 2 * margin) // SIDE), np.int64)
    out = np.empty(which[0].size * (len(texts) + (BOXES + 1) * VOLUME), np.uint8)
    compressor, frames = zstandard.ZstdCompressor(compression_params=COMPRESSION), list[Any]()
    for row, slab in enumerate(which):
        places = _serialise_slab((nodes, light, levels), margin + row * SIDE, margin // 8, texts, starts, out, slab)
        slab += len(frames)
        frames += compressor.multi_compress_to_buffer(zstandard.BufferWithSegments(out.data, places.tobytes()))  # type: ignore[arg-type]
    lengths = np.fromiter(map(len, frames), np.int64) + len(VERSION)
    spans = np.column_stack([lengths.cumsum() - lengths, lengths])[which.reshape(-1)]
    z, y, x = np.indices(which.shape).reshape(3, -1)
    return Mapblocks((north - z) * 2**24 + (bottom + y) * 2**12 + west + x, spans, VERSION.join([b"", *frames]))
