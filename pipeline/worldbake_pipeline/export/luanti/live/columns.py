"""A column as a packet: its surface records, then the nodes, light and param2 of each mapchunk from the bottom up.

A plane has a byte for each node in Luanti's order, [z][y][x] with z north. It is deflated, or empty if it is all 0.
"""

import json
from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
import xxhash
from pydantic import Field

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.luanti.contents import NodeContents, node_contents
from worldbake_pipeline.export.luanti.layout import CHUNK_START, MAPCHUNK, Layout
from worldbake_pipeline.export.luanti.live import packets
from worldbake_pipeline.export.luanti.live.layout import TALLEST
from worldbake_pipeline.export.luanti.nodes import AIR, Nodes
from worldbake_pipeline.export.luanti.surface import surface_records
from worldbake_pipeline.export.luanti.terrain import Box, LuantiTerrain
from worldbake_pipeline.export.update.blending import BLEND
from worldbake_pipeline.export.update.rule import MARGIN
from worldbake_pipeline.grids.window import Window

VOLUME, PLANES, MAX_NAMES = MAPCHUNK**3, 3, 256
MAX_CHUNKS = TALLEST // MAPCHUNK + 4
SLOPE = MARGIN + BLEND  # cells from a build to where its ground meets the new land

ColumnKey = Annotated[str, Field(pattern=r"^-?[0-9]{1,3}_-?[0-9]{1,3}$")]  # the mapchunks' x and z, such as "-1_4"
NodeName = Annotated[str, Field(pattern=r"^\S{1,200}$")]


class ColumnHeader(packets.Header):
    column: ColumnKey
    names: Annotated[list[NodeName], Field(min_length=1, max_length=MAX_NAMES)]


def column_cells(layout: Layout, key: str) -> Window:
    x, z = (CHUNK_START + MAPCHUNK * int(part) for part in key.split("_"))
    return layout.cells((x, 0, z), (x + MAPCHUNK - 1, 0, z + MAPCHUNK - 1))


def to_host_order(values: Array) -> Array:
    """A view [mapchunk, z north, y, x] of a column's [y, z, x]."""
    return values.reshape(-1, MAPCHUNK, MAPCHUNK, MAPCHUNK)[:, :, ::-1].transpose(0, 2, 1, 3)


def in_one_byte(names: Sequence[str], nodes: Array, table: Nodes) -> tuple[list[str], Array]:
    """Renumber a column's nodes, with 0 for air as the mod expects.

    In one with more kinds than a packet can name, the rarest become the stand-ins that a box holds for them.
    """
    counts, stone = np.bincount(nodes.reshape(-1), minlength=len(names)), table.of("stone")
    present = np.flatnonzero(counts)
    written = {number: names[number] for number in present.tolist()}
    for number in present[counts[present].argsort(kind="stable")].tolist():
        if len({AIR, *written.values()}) <= MAX_NAMES:
            break
        written[number] = table.names[table.numbers.get(names[number], stone)]
    numbers = {name: number for number, name in enumerate(dict.fromkeys([AIR, *written.values()]))}
    renumbered = np.zeros(len(names), np.uint8)
    renumbered[present] = [numbers[name] for name in written.values()]
    return list(numbers), renumbered[nodes]


class Column(NamedTuple):
    """Equal stamps mean that no merge is needed. Land that a merge has shaped has none."""

    key: str
    names: list[str]
    box: Box
    surface: bytes
    stamp: str
    revision: int
    contents: Sequence[NodeContents] = ()

    @classmethod
    def of(cls, terrain: LuantiTerrain, key: str) -> Self:
        cells = column_cells(terrain.layout, key)
        box, surface = terrain.box(cells), surface_records(terrain, cells)
        names = terrain.nodes.narrow
        if len(box.wide):
            names, nodes = in_one_byte(terrain.names, box.wide_nodes(), terrain.nodes)
            box = Box(nodes, box.param1, box.param2, box.y)
        stamp = xxhash.xxh3_128(json.dumps(names).encode() + surface)
        heights = (terrain.world.read("height", *part) for part in terrain.layout.parts(cells.grown(SLOPE)))
        for values in (*box[:3], *heights):  # the slope around a neighbour's build may reach into this column
            stamp.update(np.ascontiguousarray(values).data)
        return cls(key, names, box, surface, stamp.hexdigest(), terrain.world.revision, node_contents(terrain, cells))

    def packet(self) -> bytes:
        chunks = zip(*map(to_host_order, self.box[:3]), strict=True)
        planes = [packets.deflate(plane.tobytes()) if plane.any() else b"" for chunk in chunks for plane in chunk]
        header = {"column": self.key, "stamp": self.stamp, "revision": self.revision, "names": self.names}
        stocked = {"contents": [one._asdict() for one in self.contents]} if self.contents else {}
        return packets.pack(header | stocked, [self.surface, *planes])


class StoredColumn(NamedTuple):
    """What a merge needs of a packet that the game has kept. The arrays are uint8 [y, z, x]."""

    key: str
    names: list[str]
    nodes: Array
    param2: Array

    @classmethod
    def read(cls, packet: bytes, origin: str) -> Self:
        header, parts = packets.unpack(packet, ColumnHeader, origin)
        count, extra = divmod(len(parts) - 1, PLANES)
        if extra or not 0 < count <= MAX_CHUNKS:
            raise InputError(f"{origin}: must have a surface, and three planes for each of 1 to {MAX_CHUNKS} mapchunks")
        nodes, param2 = np.zeros((2, count * MAPCHUNK, MAPCHUNK, MAPCHUNK), np.uint8)
        for values, planes in ((nodes, parts[1::PLANES]), (param2, parts[3::PLANES])):
            for chunk, part in zip(to_host_order(values), planes, strict=True):
                if len(plane := packets.inflate(part, VOLUME, origin) if part else bytes(VOLUME)) != VOLUME:
                    raise InputError(f"{origin}: a plane must have {VOLUME:,} bytes")
                chunk[:] = np.frombuffer(plane, np.uint8).reshape(chunk.shape)
        if nodes.max() >= len(header.names):
            raise InputError(f"{origin}: names: has no name for the node {nodes.max()}")
        return cls(header.column, header.names, nodes, param2)
