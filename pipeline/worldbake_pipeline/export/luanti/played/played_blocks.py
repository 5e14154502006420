"""One mapblock as the game saves it. Its metadata and objects are carried over byte for byte."""

import re
import struct
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import zstandard

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.luanti.mapblocks import COMPRESSION, SIDE, VERSION, VOLUME, WIDTHS
from worldbake_pipeline.export.update.changes import look_up
from worldbake_pipeline.export.update.host import Unreadable

IGNORE = "ignore"  # the node of a place that has not been generated
DAY_AND_NIGHT_DIFFER, NOT_GENERATED = 2, 8
HEAD = struct.Struct(">BHI")  # the first three of `Extras`
MAX_BYTES, PIECE = 1 << 26, 1 << 15
OBJECT_SCALE = 10_000
TIMER_BYTES = 10
END_OF_INVENTORY = b"EndInventory\n"
STOCKED = "worldbake"

_threads = threading.local()


class NodeMetadata(NamedTuple):
    place: int  # its node's index
    data: bytes
    is_as_stocked: bool  # whether we wrote it, and no player has changed what it holds. See contents.py.


def stock_list(items: Iterable[str]) -> str:
    """The value of the field `STOCKED`, for an inventory's slots."""
    return ";".join(["stocked", *filter(None, items)])


class Extras(NamedTuple):
    """All but a mapblock's nodes. The defaults are those of one that was never played."""

    flags: int = DAY_AND_NIGHT_DIFFER
    lighting_complete: int = 0xFFFF
    timestamp: int = 0xFFFFFFFF
    object_list: bytes = bytes(3)
    metadata: tuple[NodeMetadata, ...] = ()
    objects: tuple[tuple[tuple[int, ...], bytes], ...] = ()  # each one's node in the map, and its data
    timers: tuple[bytes, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.metadata or self.objects or self.timers)


class Mapblock(NamedTuple):
    """Arrays are [y, z, x] with z running south. `nodes` index `names`."""

    names: Sequence[str]
    nodes: Array
    param1: Array
    param2: Array
    extras: Extras


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def number(self, layout: str) -> int:
        return self.numbers(layout)[0]

    def take(self, count: int) -> bytes:
        if (end := self.at + count) > len(self.data):
            raise Unreadable("it is cut short")
        part, self.at = self.data[self.at : end], end
        return part

    def expect(self, value: bytes, what: str) -> None:
        if self.take(len(value)) != value:
            raise Unreadable(f"{what} is in an unknown format")

    def box(self, dtype: str) -> Array:
        values = np.frombuffer(self.take(VOLUME * np.dtype(dtype).itemsize), dtype)
        return values.reshape((SIDE,) * 3)[::-1].swapaxes(0, 1)


def _metadata(reader: _Reader) -> tuple[NodeMetadata, ...]:
    if (version := reader.number(">B")) not in (0, 2):
        raise Unreadable("its metadata is in an unknown format")
    found = []
    for _ in range(reader.number(">H") if version else 0):
        place, start, fields = reader.number(">H"), reader.at, {}
        for _ in range(reader.number(">I")):
            name = reader.take(reader.number(">H"))
            fields[name] = reader.take(reader.number(">I") + 1)[:-1]  # the last byte says if it is private
        if not reader.data.startswith(END_OF_INVENTORY, inventory := reader.at):
            reader.at = reader.data.find(b"\n" + END_OF_INVENTORY, reader.at) + 1 or len(reader.data)
        reader.take(len(END_OF_INVENTORY))
        items = re.findall("\nItem ([^\n]*)", reader.data[inventory : reader.at].decode("latin-1"))
        is_ours = fields.get(STOCKED.encode()) == stock_list(items).encode("latin-1")
        found.append(NodeMetadata(place % VOLUME, reader.data[start : reader.at], is_ours))
    return tuple(found)


def _objects(reader: _Reader) -> tuple[tuple[tuple[int, ...], bytes], ...]:
    reader.expect(b"\0", "its list of objects")
    found = []
    for _ in range(reader.number(">H")):
        _, *position, size = reader.numbers(">BiiiH")
        found.append((tuple(round(value / OBJECT_SCALE) for value in position), reader.take(size)))
    return tuple(found)


def inflate(data: bytes) -> bytes:
    if data[:1] != VERSION:
        raise Unreadable(f"it is in version {data[0]} of the format" if data else "it is empty")
    if not hasattr(_threads, "decompressor"):  # making one takes longer than using it
        _threads.decompressor = zstandard.ZstdDecompressor()
    stream, raw = _threads.decompressor.stream_reader(data[1:]), bytearray()
    try:
        while len(raw) < MAX_BYTES and (piece := stream.read(PIECE)):
            raw += piece
    except zstandard.ZstdError:
        raise Unreadable("it does not decompress") from None
    return bytes(raw)


def parse(data: bytes) -> Mapblock:
    """Raises `Unreadable` unless every byte is understood."""
    return parse_inflated(inflate(data))


def with_head(extras: Extras, raw: bytes) -> Extras:
    """The extras with the `HEAD` of an inflated mapblock."""
    flags, lighting_complete, timestamp = HEAD.unpack_from(raw)
    return extras._replace(flags=flags, lighting_complete=lighting_complete, timestamp=timestamp)


def parse_inflated(raw: bytes) -> Mapblock:
    reader = _Reader(raw)
    reader.take(HEAD.size)
    reader.expect(b"\0", "its table of names")
    names = {}
    for _ in range(reader.number(">H")):
        number, size = reader.numbers(">HH")
        names[number] = reader.take(size).decode("latin-1")
    reader.expect(WIDTHS, "its list of nodes")
    ids, param1, param2 = reader.box(">u2"), reader.box("u1"), reader.box("u1")
    ids = ids.astype(np.uint16, order="C")
    slots = np.full(max(int(ids.max()), *names, 0) + 1, len(names), np.uint16)
    slots[list(names)] = range(len(names))
    if (nodes := look_up(slots, ids)).max() == len(names) or any(not name or " " in name for name in names.values()):
        raise Unreadable("a node has no name")
    metadata, start, objects = _metadata(reader), reader.at, _objects(reader)
    object_list = reader.data[start : reader.at]
    reader.expect(bytes([TIMER_BYTES]), "its list of timers")
    timers = tuple(reader.take(TIMER_BYTES) for _ in range(reader.number(">H")))
    if reader.at != len(reader.data):
        raise Unreadable("it has more data than its format explains")
    return Mapblock(
        list(names.values()),
        nodes,
        param1,
        param2,
        with_head(Extras(0, 0, 0, object_list, metadata, objects, timers), raw),
    )


def cell_of(index: int) -> tuple[int, int, int]:
    """The (y, z, x) in a `Mapblock`'s arrays of a node's index."""
    return index // SIDE % SIDE, SIDE - 1 - index // SIDE**2 % SIDE, index % SIDE


def without_replaced(extras: Extras, replaced: Array) -> Extras:
    """Drop the timers, and the metadata that is still ours, of the nodes where a bool box is true."""
    return extras._replace(
        timers=tuple(one for one in extras.timers if not replaced[cell_of(int.from_bytes(one[:2]))]),
        metadata=tuple(one for one in extras.metadata if not (one.is_as_stocked and replaced[cell_of(one.place)])),
    )


def serialise(block: Mapblock) -> bytes:
    used = np.flatnonzero(np.bincount(block.nodes.reshape(-1)))
    slots, extras = np.zeros(used[-1] + 1, ">u2"), block.extras
    slots[used] = range(len(used))
    names = [(block.names[number] or IGNORE).encode("latin-1") for number in used.tolist()]
    flags = extras.flags & ~NOT_GENERATED | DAY_AND_NIGHT_DIFFER
    parts = [
        struct.pack(">BHIBH", flags, extras.lighting_complete, extras.timestamp, 0, len(names)),
        *(struct.pack(">HH", slot, len(name)) + name for slot, name in enumerate(names)),
        WIDTHS,
        *(box.swapaxes(0, 1)[::-1].tobytes() for box in (slots[block.nodes], block.param1, block.param2)),
        struct.pack(">BH", 2, len(extras.metadata)) if extras.metadata else b"\0",
        *(struct.pack(">H", one.place) + one.data for one in extras.metadata),
        extras.object_list,
        struct.pack(">BH", TIMER_BYTES, len(extras.timers)),
        *extras.timers,
    ]
    return VERSION + zstandard.ZstdCompressor(compression_params=COMPRESSION).compress(b"".join(parts))
