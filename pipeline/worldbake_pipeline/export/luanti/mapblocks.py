"""Mapblocks of 16³ nodes in serialisation version 29, and their keys in map.sqlite."""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
import zstandard

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.store.format.compression import digest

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
SKEW = 64  # bytes between gathered mapblocks, which would otherwise all fall on the same lines of the cache


@kernel
def _gather(boxes: tuple[Array, Array, Array], z0: int, x0: int, out: Array, repeats: Array) -> None:
    """Copy a slab of mapblocks into `out`, [y, x, word], each as [box, z, y, x] with z turned to run north.

    `repeats`, [y, x], gets whether each equals the one to its west, as most of rock, sea and sky do. Every array is
    viewed as uint64, so x and `x0` count words of 8 nodes.
    """
    (_, depth, width), (tall, across, stride), flat = boxes[0].shape, out.shape, out.reshape(-1)
    one, two, next_block = np.uint64(1), np.uint64(2), np.uint64(stride)
    for level in range(tall):
        for layer in range(BOXES):
            values = boxes[layer].reshape(-1)
            for y in range(SIDE):
                for z in range(SIDE):
                    source = np.uint64(((level * SIDE + y) * depth + z0 + z) * width + x0)
                    target = np.uint64(level * across * stride + ((layer * SIDE + SIDE - 1 - z) * SIDE + y) * 2)
                    for _ in range(across):
                        flat[target], flat[target + one] = values[source], values[source + one]
                        source, target = source + two, target + next_block
        for block in range(1, across):
            difference = np.uint64(0)
            for word in range(BLOCK_BYTES // 8):
                difference |= out[level, block, word] ^ out[level, block - 1, word]
            repeats[level, block] = difference == 0


@kernel
def _append(out: Array, end: int, part: Array) -> int:
    into = out[end:]
    for place in range(part.size):
        into[place] = part[place]
    return end + part.size


@kernel
def _serialise_blocks(blocks: Array, chosen: Array, texts: Array, starts: Array, out: Array) -> Array:
    """Serialise the `chosen` blocks into `out` back to back. Return uint64 [chosen, 2]: their starts and lengths.

    `texts` holds `HEAD`, each node's entry in the table of names, `WIDTHS` and `TAIL`, divided at `starts`.
    """
    places, used, names, end = np.empty((len(chosen), 2), np.uint64), np.empty(256, np.uint8), len(starts) - 4, 0
    for index in range(len(chosen)):
        block, start = blocks[chosen[index]], end
        used[:], words = 0, block.view(np.uint64)
        for word in range(VOLUME // 8):
            if word < 2 or words[word] != words[word - 2]:  # most rows repeat the one below
                for byte in range(8):
                    used[block[8 * word + byte]] = 1
        end = counter = _append(out, end, texts[: starts[1]])
        count = 0
        for node in range(names):
            if used[node]:
                end, count = _append(out, end, texts[starts[node + 1] : starts[node + 2]]), count + 1
        out[counter - 1], end = count, _append(out, end, texts[starts[-3] : starts[-2]])
        ids = out[end:]
        for place in range(VOLUME):  # big-endian 16 bits
            ids[2 * place], ids[2 * place + 1] = 0, block[place]
        end = _append(out, _append(out, end + 2 * VOLUME, block[VOLUME:BLOCK_BYTES]), texts[starts[-2] :])
        places[index, 0], places[index, 1] = start, end - start
    return places


class Serialiser:
    """Not thread-safe. Equal mapblocks are compressed once, and each vertical slab in one call without the GIL."""

    def __init__(self, names: Sequence[str]) -> None:
        entries = [struct.pack(">HH", index, len(name)) + name.encode() for index, name in enumerate(names)]
        parts = [HEAD, *entries, WIDTHS, TAIL]
        self._texts, self._starts = np.frombuffer(b"".join(parts), np.uint8), np.cumsum([0, *map(len, parts)])
        self._compressor, self._known = zstandard.ZstdCompressor(compression_params=COMPRESSION), dict[int, bytes]()

    def _serialised(self, blocks: Array, repeats: list[bool]) -> list[bytes]:
        keys: list[int] = []
        for block, repeated in zip(blocks[:, :BLOCK_BYTES], repeats, strict=True):
            keys.append(keys[-1] if repeated else digest(block))
        if new := {key: index for index, key in enumerate(keys) if key not in self._known}:
            out = np.empty(len(new) * (len(self._texts) + (BOXES + 1) * VOLUME), np.uint8)
            places = _serialise_blocks(blocks, np.array(list(new.values())), self._texts, self._starts, out)
            frames = self._compressor.multi_compress_to_buffer(zstandard.BufferWithSegments(out.data, places.tobytes()))
            self._known.update((key, VERSION + frames[index].tobytes()) for index, key in enumerate(new))
        return [self._known[key] for key in keys]

    def rows(self, boxes: Sequence[Array], margin: int, corner: tuple[int, int, int]) -> Iterator[tuple[int, bytes]]:
        """The database key and the data of each mapblock of a box, leaving out `margin` nodes at its sides.

        `boxes` are the nodes, their param1 and their param2. `corner` is the host's (x, y, z), in mapblocks, of the
        lowest north-west mapblock.
        """
        tall, depth, width = boxes[0].shape
        nodes, light, levels = (box.view(np.uint64) for box in boxes)
        slab, (west, bottom, north) = (tall // SIDE, (width - 2 * margin) // SIDE), corner
        blocks, repeats = np.empty((*slab, BLOCK_BYTES + SKEW), np.uint8), np.zeros(slab, np.bool_)
        y, x = np.indices(slab).reshape(2, -1)
        for z in range((depth - 2 * margin) // SIDE):
            _gather((nodes, light, levels), margin + z * SIDE, margin // 8, blocks.view(np.uint64), repeats)
            keys = (north - z) * 2**24 + (bottom + y) * 2**12 + west + x
            data = self._serialised(blocks.reshape(len(keys), -1), repeats.reshape(-1).tolist())
            yield from zip(keys.tolist(), data, strict=True)
