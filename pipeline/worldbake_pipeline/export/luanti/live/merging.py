"""Merge a revision into one played column, by the rule of `export --update`.

The request has the base and the players' changes for the column and for those around it. The reply has the next base,
and the nodes to set in each mapchunk. Changes are deflated `RECORD`s, whose index counts through a column's planes.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.luanti.layout import MAPCHUNK
from worldbake_pipeline.export.luanti.light import light_box
from worldbake_pipeline.export.luanti.live import packets
from worldbake_pipeline.export.luanti.live.columns import (
    MAX_CHUNKS,
    VOLUME,
    Column,
    ColumnKey,
    NodeName,
    StoredColumn,
    column_cells,
    in_one_byte,
    to_host_order,
)
from worldbake_pipeline.export.luanti.live.layout import Cell
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.played.finishing import finish_merge
from worldbake_pipeline.export.luanti.played.merging import Survey, node_palette, node_states, split_states
from worldbake_pipeline.export.luanti.terrain import Box, LuantiTerrain
from worldbake_pipeline.export.update.changes import look_up
from worldbake_pipeline.export.update.palette import StatePalette
from worldbake_pipeline.export.update.rule import REACH, merge
from worldbake_pipeline.grids.window import Window

HALO = -(-REACH // SIDE) * SIDE  # cells around a column that its merge reads
NEIGHBOURHOOD = 9
RECORD = np.dtype([("index", "<u4"), ("name", "<u2"), ("param2", "u1")])


class MergeHeader(packets.Header):
    """The parts are the layout, and then a base and its changes for each column that the game has."""

    column: ColumnKey
    names: Annotated[list[NodeName], packets.EmptyIfNull, Field(max_length=1 << 15)]
    anchors: Annotated[list[tuple[Cell, Cell, Cell]], packets.EmptyIfNull]  # the nodes that have metadata
    survey: Survey | None = None


class Played(NamedTuple):
    base: StoredColumn
    changes: Array  # of RECORD

    @property
    def height(self) -> int:
        return max(len(self.base.nodes), (int(self.changes["index"].max(initial=0)) // VOLUME + 1) * MAPCHUNK)


def _read_played(header: MergeHeader, parts: Sequence[bytes]) -> list[Played]:
    if len(parts) % 2 or len(parts) > 2 * NEIGHBOURHOOD:
        raise InputError(f"body: must have a base and its changes for each of at most {NEIGHBOURHOOD} columns")
    columns = []
    for packet, part in zip(parts[::2], parts[1::2], strict=True):
        base = StoredColumn.read(packet, "body: a column")
        origin = f"body: the changes in column {base.key}"
        if len(data := packets.inflate(part, MAX_CHUNKS * VOLUME * RECORD.itemsize, origin)) % RECORD.itemsize:
            raise InputError(f"{origin}: are not whole records of {RECORD.itemsize} bytes")
        changes = np.frombuffer(data, RECORD)
        if (changes["index"] >= MAX_CHUNKS * VOLUME).any() or (changes["name"] >= len(header.names)).any():
            raise InputError(f"{origin}: one is outside the column, or has no name")
        columns.append(Played(base, changes))
    if header.column not in (column.base.key for column in columns):
        raise InputError(f"body: lacks the base of column {header.column}")
    return columns


def _states(palette: StatePalette, names: Sequence[str], nodes: Array, param2: Array, height: int) -> Array:
    """The ids of a box, with air added up to `height`."""
    ids = np.full((height, *nodes.shape[1:]), palette.air, np.uint16)
    ids[: len(nodes)] = node_states(palette, names, nodes, param2)
    return ids


def _paste(box: Array, area: Window, values: Array, cells: Window) -> None:
    if min((shared := cells.clipped(area)).shape):
        box[:, *shared.within(area)] = values[:, *shared.within(cells)]


def _anchor_box(terrain: LuantiTerrain, area: Window, height: int, anchors: Sequence[tuple[int, int, int]]) -> Array:
    box = np.zeros((height, *area.shape), np.bool_)
    (west, _, north), (x, y, z) = terrain.layout.place(area.x, 0, area.z), np.array(anchors, np.int64).reshape(-1, 3).T
    cells = np.column_stack([y - terrain.layout.bottom, north - z, x - west])
    box[*cells[((cells >= 0) & (cells < box.shape)).all(axis=1)].T] = True
    return box


def _shaped_column(
    terrain: LuantiTerrain, palette: StatePalette, new: Column, land: Array, own: tuple[slice, slice]
) -> Column:
    """The next base, from a box of `land` that is no longer the revision's."""
    numbers, stone = terrain.nodes.numbers, terrain.nodes.of("stone")
    table = np.array([numbers.get(state.partition(" ")[0], stone) for state in palette.states], np.uint8)
    light = light_box(look_up(table, land), terrain.nodes)[:, *own]
    names, nodes, param2 = split_states(palette, land[:, *own])
    names, nodes = in_one_byte(names, nodes, terrain.nodes)
    return new._replace(names=names, box=Box(nodes, light, param2, new.box.y), stamp="")


def _changed_nodes(palette: StatePalette, played: Array, merged: Array) -> tuple[list[str], list[bytes]]:
    """The records for each mapchunk of a column, and their names."""
    names, nodes, param2 = split_states(palette, np.arange(len(palette.states)))
    parts = []
    for number, (before, after) in enumerate(zip(to_host_order(played), to_host_order(merged), strict=True)):
        states = after[differs := before != after]
        fields = [number * VOLUME + np.flatnonzero(differs), nodes[states], param2[states]]
        parts.append(packets.deflate(np.rec.fromarrays(fields, dtype=RECORD).tobytes()))
    return names, parts


def merge_column(terrain: LuantiTerrain, header: MergeHeader, parts: Sequence[bytes]) -> bytes:
    columns, cells = _read_played(header, parts), column_cells(terrain.layout, header.column)
    area, column = cells.grown(HALO), Column.of(terrain, header.column)
    around, own = terrain.box(area), cells.within(area)
    height = max(len(around.nodes), *(one.height for one in columns))
    palette = node_palette(terrain.mapping, terrain.nodes, terrain.world, header.survey)
    new = _states(palette, terrain.names, around.wide_nodes(), around.param2, height)
    new[:, *own] = _states(palette, column.names, column.box.nodes, column.box.param2, height)  # with its own wall
    base, played = new.copy(), new.copy()
    for (key, names, nodes, param2), changes in columns:
        ids, place = _states(palette, names, nodes, param2, height), column_cells(terrain.layout, key)
        _paste(base, area, ids, place)
        chunks = to_host_order(ids)
        states = node_states(palette, header.names or ["air"], changes["name"].copy(), changes["param2"].copy())
        chunks[np.unravel_index(changes["index"], chunks.shape)] = states
        _paste(played, area, ids, place)

    result = merge(base, played, new, palette, _anchor_box(terrain, area, height, header.anchors))
    if not np.array_equal(result.merged, new):
        finish_merge(terrain, palette, result, played, new, np.zeros(new.shape, np.uint8))  # the game lights it
    if not np.array_equal(result.base[:, *own], new[:, *own]):
        column = _shaped_column(terrain, palette, column, result.base, own)
    names, changed = _changed_nodes(palette, played[:, *own], result.merged[:, *own])
    conflicts = int(result.conflicts[:, *own].sum())
    return packets.pack({"names": names, "conflicts": conflicts}, [column.packet(), *changed])
