"""Split NBT one level at a time, and join it again. What is not looked into keeps its bytes.

nbtlib would decode every string, and so damage the Java UTF-8 of an emoji on a sign. It is also far slower.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import Unreadable
from worldbake_pipeline.base.jit import Array, inlined, kernel

END, BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, BYTE_ARRAY, STRING, LIST, COMPOUND, INT_ARRAY, LONG_ARRAY = range(13)
SIZES = (0, 1, 2, 4, 8, 4, 8, 1, 1, 0, 0, 4, 8)  # by kind: of a number, or of an array's items
NUMBERS = {BYTE: ">b", SHORT: ">h", INT: ">i", LONG: ">q", FLOAT: ">f", DOUBLE: ">d"}
MAX_DEPTH = 512  # the game's own limit
UNLIMITED, MAX_ROWS = 1 << 31, 1 << 22
DAMAGED = "its NBT is damaged"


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
def _split(data: Array, is_list: bool, most: int) -> list[int]:
    """For each part of a list or a compound: where it starts, and where its payload does. Then the end, or -1.

    It stops after one part more than `most`. Bytes after a compound are ignored, as the game does: PrismarineJS
    leaves some.
    """
    stack, places = np.empty((MAX_DEPTH, 2), np.int64), [0][:0]
    at, left = (5, _unsigned(data, 1, 4)) if is_list else (0, len(data))
    while left and 0 <= at < len(data) and (is_list or data[at]) and len(places) <= 2 * most:
        start = at if is_list else at + 3 + _unsigned(data, at + 1, 2)
        places.extend((at, start))
        at, left = _skip(data, start, int(data[0 if is_list else at]), stack), left - 1
    is_whole = (at == len(data) and not left) if is_list else 0 <= at < len(data) and not data[at]
    places.append(at if is_whole else -1)
    return places


@kernel
def _find_in_items(data: Array, name: Array, out: Array) -> bool:
    """Whether a list of compounds is whole. A row of `out` gets the kind, start and end of an item's named field."""
    stack, at = np.empty((MAX_DEPTH, 2), np.int64), 5
    for item in range(len(out)):
        while 0 <= at < len(data) and data[at]:
            start = at + 3 + _unsigned(data, at + 1, 2)
            end = _skip(data, start, int(data[at]), stack)
            matches = end >= 0 and start - at - 3 == len(name)
            for place in range(len(name) if matches else 0):
                matches &= data[at + 3 + place] == name[place]
            if matches:
                out[item, 0], out[item, 1], out[item, 2] = data[at], start, end
            at = end
        if not 0 <= at < len(data):
            return False
        at += 1
    return True


class Tag(NamedTuple):
    kind: int
    payload: bytes

    def _require(self, *kinds: int) -> None:
        if self.kind not in kinds:
            raise Unreadable("a tag is missing, or of the wrong type")

    def _places(self, kind: int, most: int) -> list[int]:
        self._require(kind)
        places = _split(np.frombuffer(self.payload, np.uint8), kind == LIST, most)
        if len(places) > 2 * most + 1:
            raise Unreadable(f"a tag has more than the limit of {most:,} parts")
        if places[-1] < 0:
            raise Unreadable(DAMAGED)
        return places

    def fields(self, most: int = UNLIMITED) -> "Fields":
        data, at = self.payload, self._places(COMPOUND, most)
        parts = zip(at[::2], at[1::2], at[2::2], strict=False)
        return Fields(
            {data[head + 3 : start].decode("latin-1"): Tag(data[head], data[start:end]) for head, start, end in parts}
        )

    def length(self) -> int:
        """The number of items that a list declares, or 0 if it is missing."""
        self._require(LIST, END)
        return int.from_bytes(self.payload[1:5])

    def items(self, most: int = UNLIMITED) -> list["Tag"]:
        """A missing list is empty."""
        at = self._places(LIST, most) if self.kind else []
        return [Tag(self.payload[0], self.payload[start:end]) for start, end in zip(at[1::2], at[2::2], strict=True)]

    def _find(self, name: str) -> Array:
        if self.length() and (self.payload[0] != COMPOUND or self.length() > min(len(self.payload) // 16, MAX_ROWS)):
            raise Unreadable(DAMAGED)
        found = np.zeros((self.length(), 3), np.int64)
        if not _find_in_items(np.frombuffer(self.payload, np.uint8), np.frombuffer(name.encode(), np.uint8), found):
            raise Unreadable(DAMAGED)
        return found

    def column(self, name: str, count: int) -> Array:
        """[item, count]: a field of each compound in a long list. It is an int, or a list or an array of them."""
        kinds, starts, ends = self._find(name).T
        heads = np.select([kinds == INT, kinds == INT_ARRAY, kinds == LIST], [0, 4, 5], -1)
        if ((heads < 0) | (ends - starts != heads + 4 * count)).any():
            raise Unreadable(f"a tag {name} is missing, or of the wrong type")
        words = np.ndarray(max(len(self.payload) - 3, 0), ">i4", self.payload, strides=(1,))  # one at every byte
        return words[ends[:, None] + 4 * np.arange(-count, 0)].astype(np.int64)

    def sparse_column(self, name: str, most: int) -> dict[int, "Tag"]:
        """A field that few compounds in a long list have, by their places."""
        if len(rows := np.flatnonzero((found := self._find(name))[:, 0])) > most:
            raise Unreadable(f"it has more than the limit of {most:,} tags {name}")
        return {int(row): Tag(int(found[row, 0]), self.payload[found[row, 1] : found[row, 2]]) for row in rows}

    def integer(self) -> int:
        self._require(BYTE, SHORT, INT)
        return int(self.number())

    def integers(self) -> Array:
        """Of an array of ints, or of a list of them."""
        self._require(INT_ARRAY, *[LIST] * (self.payload[:1] == bytes([INT])))
        return np.frombuffer(self.payload, ">i4", offset=4 + (self.kind == LIST))

    def octets(self) -> Array:
        self._require(BYTE_ARRAY)
        return np.frombuffer(self.payload, np.uint8, offset=4)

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


def read_root(data: bytes, most: int = UNLIMITED) -> Fields:
    return Tag(data[0] if data else END, data[3 + int.from_bytes(data[1:3]) :]).fields(most)


def root_bytes(fields: Mapping[str, Tag]) -> bytes:
    return bytes([COMPOUND, 0, 0]) + compound(fields).payload
