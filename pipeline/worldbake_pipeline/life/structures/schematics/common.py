"""What the readers share: their result, their limits, and checked reading of bytes."""

import re
import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import Unreadable
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.life.structures.blueprint import Blueprint, Marker
from worldbake_pipeline.recipe.block_states import join_block, split_block

MAX_SIDE, MAX_VOXELS = 512, 1 << 24
MAX_BYTES = 64 << 20  # of a file, and of what it unpacks to
MAX_KINDS = 16_384  # entries in a file's palette
ALWAYS = 127  # a chance, as Luanti counts them
BLOCK_TEXT = re.compile(r"[\w.-]+:[\w./-]+(\[([a-z0-9_]+=[a-z0-9_]+(,[a-z0-9_]+=[a-z0-9_]+){0,15})?\])?", re.ASCII)
CUT_SHORT = "it is cut short"


class Schematic(NamedTuple):
    """Its palette holds the game's own names, such as `minecraft:stone`, or else colours, such as `#80a0ff`."""

    blueprint: Blueprint
    chances: Array | None = None  # [y, z, x] out of `ALWAYS`, if some blocks are placed only by chance
    layer_chances: Array | None = None  # [y]


class Cursor:
    """Reads bytes in order, and refuses to pass their end."""

    def __init__(self, data: bytes | memoryview) -> None:
        self.rest = memoryview(data)

    def take(self, count: int) -> memoryview:
        if not 0 <= count <= len(self.rest):
            raise Unreadable(CUT_SHORT)
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))


def inflate(data: bytes | memoryview, most: int = MAX_BYTES) -> bytes:
    """A gzip or zlib stream, which must be whole."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        unpacked = stream.decompress(data, most + 1)
    except zlib.error:
        raise Unreadable("its compressed data is damaged") from None
    if len(unpacked) > most:
        raise Unreadable(f"it unpacks to more than {most:,} bytes")
    if not stream.eof:
        raise Unreadable(CUT_SHORT)
    return unpacked


def checked_shape(width: int, height: int, depth: int) -> tuple[int, int, int]:
    """The shape [y, z, x] of a box within the limits."""
    size = f"it is {width:,} × {height:,} × {depth:,} blocks"
    if min(width, height, depth) < 1:
        raise Unreadable(f"{size}, which is empty")
    if max(width, height, depth) > MAX_SIDE or width * height * depth > MAX_VOXELS:
        raise Unreadable(f"{size}, over the limit of {MAX_SIDE} along a side and {MAX_VOXELS:,} in all")
    return height, depth, width


def checked_text(text: str) -> str:
    """A block's text, with its properties sorted. Its characters are safe in any file that an export writes."""
    if len(text) > 240 or not BLOCK_TEXT.fullmatch(text):
        raise Unreadable(f"{text[:60]!a} is not the name of a block")
    name, properties = split_block(text)
    return join_block(name, dict(sorted(properties.items())))


def indexed_blueprint(indices: Array, palette: Sequence[str], markers: Sequence[Marker] = ()) -> Blueprint:
    """A blueprint with only those of a file's blocks that it uses, and only the markers that lie inside it."""
    if indices.min() < 0 or indices.max() >= len(palette):
        raise Unreadable("it holds a block that is not in its palette")
    is_used = np.zeros(len(palette), np.bool_)
    is_used[indices] = True
    height, depth, width = indices.shape
    inside = [one for one in markers if 0 <= one.x < width and 0 <= one.y < height and 0 <= one.z < depth]
    return Blueprint.from_cells(
        indices, [text * bool(used) for text, used in zip(palette, is_used, strict=True)], inside
    )
