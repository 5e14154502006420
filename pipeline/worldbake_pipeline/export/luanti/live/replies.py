"""The service's answers to the mod's two requests. Each is a packet whose first part is the layout."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.luanti.live import packets
from worldbake_pipeline.export.luanti.live.columns import Column, ColumnKey, column_cells
from worldbake_pipeline.export.luanti.live.layout import LiveLayout
from worldbake_pipeline.export.luanti.live.merging import HALO, MergeHeader, merge_column
from worldbake_pipeline.export.luanti.terrain import MARGIN, LuantiTerrain
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World

Reply = bytes | Window  # a packet, or the cells that must be baked first


class ColumnRequest(packets.Header):
    column: ColumnKey
    stamp: Annotated[str, Field(max_length=64)] = ""


def _terrain(world: World, parts: list[bytes]) -> LuantiTerrain:
    if not parts:
        raise InputError("body: lacks the layout")
    return packets.parse(parts[0], LiveLayout, "layout").terrain(world)


def _unbaked(terrain: LuantiTerrain, cells: Window, least: int) -> Window | None:
    """The area that a box needs, if part of it is not baked. Streams that run into the box may widen it."""
    world = terrain.world
    for margin in () if world.complete else (lambda _: least, terrain.margin):
        area = cells.grown(margin(cells)).clipped(terrain.layout.window).clipped(world.manifest.window)
        if min(area.shape) and not world.is_baked(*area):
            return area
    return None


def _column(world: World, body: bytes) -> Reply:
    """It is empty if the game has this land already. It waits for all that a merge needs, so the edge is final."""
    request, parts = packets.unpack(body, ColumnRequest, "body")
    terrain = _terrain(world, parts)
    if area := _unbaked(terrain, column_cells(terrain.layout, request.column), HALO + MARGIN):
        return area
    column = Column.of(terrain, request.column)
    return b"" if column.stamp == request.stamp else column.packet()


def _merge(world: World, body: bytes) -> Reply:
    request, parts = packets.unpack(body, MergeHeader, "body")
    terrain = _terrain(world, parts)
    area = _unbaked(terrain, column_cells(terrain.layout, request.column).grown(HALO), MARGIN)
    return area or merge_column(terrain, request, parts[1:])


REPLIES: dict[str, Callable[[World, bytes], Reply]] = {"column": _column, "merge": _merge}
