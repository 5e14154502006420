"""Split NBT one level at a time, and join it again. What is not looked into keeps its bytes.

nbtlib would decode every string, and so damage the Java UTF-8 of an emoji on a sign. It is also far slower.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.export.update.host import Unreadable

END, BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, BYTE_ARRAY, STRING, LIST, COMPOUND, INT_ARRAY, LONG_ARRAY = range(13)
SIZES = (0, 1, 2, 4, 8, 4, 8, 1, 1, 0, 0, 4, 8)  # by kind: of a number, or of an array's items
NUMBERS = {BYTE: ">b", SHORT: ">h", INT: ">i", LONG: ">q", FLOAT: ">f", DOUBLE: ">d"}
MAX_DEPTH = 512  # the game's own limit


@inlined
def _unsigned(data: Array, at: int, size: int) -> int:
    value = 0
    for place in range(at, min(at + size, len(data))):
        value = value << 8 | int(data[place])
    return value


@kernel
def _skip(data: Array, at: int, kind: int, stack: Array) -> int:
    """The end of the payload at `at`, or -1. A row of the `stack` is a list's kind and items left, or -1 and 0."""
    depth = 0
    while True:
        if not END < kind <= LONG_ARRAY or depth == len(stack):
            return -1
        if kind == COMPOUND:
            stack[depth, 0], depth = -1, depth + 1
        elif kind == LIST:
            stack[depth, 0], stack[depth, 1] = _unsigned(data, at, 1), _unsigned(data, at + 1, 4)
            at, depth = at + 5, depth + 1
        elif kind <= DOUBLE:
            at += SIZES[kind]
        else:
            head = 2 if kind == STRING else 4
            at += head + SIZES[kind] * _unsigned(data, at, head)
        kind = END
        while kind == END:
            if at > len(data) or not depth:
                return -1 if at > len(data) else at
            if stack[depth - 1, 0] < 0:
                kind, at = _unsigned(data, at, 1), at + 1
                at += 2 + _unsigned(data, at, 2) if kind else 0
            elif stack[depth - 1, 1]:
                kind = stack[depth - 1, 0] or -1
                stack[depth - 1, 1] -= 1
            depth -= kind == END


@kernel
def _split(data: Array, is_list: bool) -> list[int]:
    """For each part of a list or a compound: where it starts, and where its payload does. Then the end, or -1.

    Bytes after a compound are ignored, as the game does. PrismarineJS leaves some.
    """
    stack, places = np.empty((MAX_DEPTH, 2), np.int64), [0][:0]
    at, left = (5, _unsigned(data, 1, 4)) if is_list else (0, len(data))
    while left and 0 <= at < len(data) and (is_list or data[at]):
        start = at if is_list else at + 3 + _unsigned(data, at + 1, 2)
        places.extend((at, start))
        at, left = _skip(data, start, int(data[0 if is_list else at]), stack), left - 1
    is_whole = (at == len(data) and not left) if is_list else 0 <= at < len(data) and not data[at]
    places.append(at if is_whole else -1)
    return places


class Tag(NamedTuple):
    kind: int
    payload: bytes

    def _require(self, *kinds: int) -> None:
        if self.kind not in kinds:
            raise Unreadable("a tag is missing, or of the wrong type")

    def _places(self, kind: int) -> list[int]:
        self._require(kind)
        if (places := _split(np.frombuffer(self.payload, np.uint8), kind == LIST))[-1] < 0:
            raise Unreadable("its NBT is damaged")
        return places

    def fields(self) -> "Fields":
        data, at = self.payload, self._places(COMPOUND)
        parts = zip(at[::2], at[1::2], at[2::2], strict=False)
        return Fields(
            {data[head + 3 : start].decode("latin-1"): Tag(data[head], data[start:end]) for head, start, end in parts}
        )

    def items(self) -> list["Tag"]:
        """A missing list is empty."""
        at = self._places(LIST) if self.kind else []
        return [Tag(self.payload[0], self.payload[start:end]) for start, end in zip(at[1::2], at[2::2], strict=True)]

    def number(self) -> float:
        self._require(*NUMBERS)
        return struct.unpack(NUMBERS[self.kind], self.payload)[0]

    def text(self) -> str:
        """A character for each byte."""
        self._require(STRING)
        return self.payload[2:].decode("latin-1")

    def longs(self) -> Array:
        self._require(LONG_ARRAY)
        return np.frombuffer(self.payload, ">u8", offset=4).astype(np.uint64)


MISSING = Tag(END, b"")


class Fields(dict[str, Tag]):
    def __missing__(self, name: str) -> Tag:
        return MISSING


def string(text: str) -> Tag:
    return Tag(STRING, struct.pack(">H", len(text)) + text.encode("latin-1"))


def compound(fields: Mapping[str, Tag]) -> Tag:
    parts = (bytes([tag.kind]) + string(name).payload + tag.payload for name, tag in fields.items() if tag.kind)
    return Tag(COMPOUND, b"".join(parts) + bytes([END]))


def compounds(items: Sequence[Tag]) -> Tag:
    return Tag(LIST, struct.pack(">Bi", COMPOUND, len(items)) + b"".join(item.payload for item in items))


def long_array(values: Array) -> Tag:
    return Tag(LONG_ARRAY, struct.pack(">i", len(values)) + values.astype(">u8").tobytes())


def read_root(data: bytes) -> Fields:
    return Tag(data[0] if data else END, data[3 + int.from_bytes(data[1:3]) :]).fields()


def root_bytes(fields: Mapping[str, Tag]) -> bytes:
    return bytes([COMPOUND, 0, 0]) + compound(fields).payload
