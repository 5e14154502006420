"""Applying one local landform: form the ground, erode it, lead on the rivers that it cuts off, trace streams."""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.recipe.features import Lake, Landform, River
from worldbake_pipeline.terrain.hydrology.graph import reachable
from worldbake_pipeline.terrain.hydrology.joined_network import Table, concatenate_tables, place_keys, with_edges
from worldbake_pipeline.terrain.hydrology.stream_burning import SegmentIndex
from worldbake_pipeline.terrain.reshaping import ageing, new_channels
from worldbake_pipeline.terrain.reshaping.basins import RIM, Basin, dig_basin
from worldbake_pipeline.terrain.reshaping.courses import DrawnCourse, plan_course
from worldbake_pipeline.terrain.reshaping.extent import MARGIN, RIVER_VALLEY, foot_of
from worldbake_pipeline.terrain.reshaping.forms import FORMS, Form, smoothed
from worldbake_pipeline.terrain.reshaping.local_land import LocalLand, NeedsRoom, as_line, place_of, refusal
from worldbake_pipeline.terrain.reshaping.local_rivers import LARGE
from worldbake_pipeline.terrain.reshaping.patches import LandPatch, lake_row, with_lake
from worldbake_pipeline.terrain.reshaping.rerouting import CLEARANCE, Blocked, NewChannels, Rerouter
from worldbake_pipeline.terrain.sketch.geometry import shape_of

DISTURBED = 1.0  # grains by which the ground under a stream must move before it is traced anew; twice that for a river
STEEPEST = 1.1  # the most by which the change grows with each cell from water that stays
EDGE = 14  # cells at the margin's outer edge, over which all change fades and which no channel enters
OUTFLOW_ROOM = 40  # cells beside an outflow that may change


class Reshaped(NamedTuple):
    patch: LandPatch
    heights: Array  # on the land's grid
    survey: dict[str, object]  # what is published of it
    warnings: list[str]


class _Reshaping:
    """The state of one landform's work. `room` is the cells from each cell out to where nothing may change."""

    def __init__(self, feature: Landform, land: LocalLand) -> None:
        self.feature, self.land, self.warnings = feature, land, list[str]()
        self.foot = foot_of(feature, land.recipe.cell_size)
        self.room = self.foot + MARGIN - land.outside(shape_of(feature))
        self.basin: Basin | None = dig_basin(feature, land) if isinstance(feature, Lake) else None
        self.course: DrawnCourse | None = None
        if isinstance(feature, River):
            self.course = plan_course(feature, land, self.warnings)
            old_bed = land.nearest(land.rivers.points[self.course.replaced])[0]
            self.room = np.maximum(self.room, RIVER_VALLEY + MARGIN - old_bed)
            # The old bed silts up, level with its banks.
            self.form = Form(
                land.ground + (smoothed(land.ground, 5) - land.ground).clip(0) * smoothstep(16, 4, old_bed)
            )
        else:
            self.form = Form(self.basin.heights, 0.6) if self.basin else FORMS[feature.kind](feature, land)
        self.bodies, self.is_wet = land.bodies, land.is_wet
        if self.basin:
            self.bodies = with_lake(land.bodies, land.window, self.basin.zone, self.basin.level)
            self.is_wet = land.is_wet | self.basin.is_wet

    def cut_off(self) -> tuple[Array, Array]:
        """Bool [nodes]: those of the land's rivers that are disturbed, and those among them that cannot stay."""
        land, rivers = self.land, self.land.rivers
        moved = np.abs(
            land.at(self.bounded(self.form.heights, rivers.mask(np.empty(0, int))) - land.ground, rivers.points)
        )
        disturbed = moved > DISTURBED * land.grain * (1 + (rivers.radius >= LARGE))
        displaced = np.zeros(moved.size, np.bool_)
        if self.basin:
            displaced = land.at(self.basin.ashore, rivers.points) < rivers.radius + RIM
            disturbed |= land.at(self.basin.ashore, rivers.points) < self.foot
        if course := self.course:
            apart = land.at(land.nearest(course.points)[0], rivers.points) - rivers.radius
            radius = np.nanmax(np.append(course.widths / 2, rivers.radius[course.source] if course.source >= 0 else 2))
            ends = rivers.mask([node for node in (course.source, course.mouth) if node >= 0])
            # The rivers that it leaves and joins stay, but for the reach that it replaces.
            stays = rivers.below(ends) | rivers.above(ends) & (
                rivers.drained > 0.5 * rivers.drained[ends].min(initial=np.inf)
            )
            stays &= ~(rivers.above(course.replaced) & ~rivers.above(rivers.mask(course.source)))
            stays |= (rivers.radius >= LARGE) & (not course.replaced.any())
            displaced = course.replaced | (apart < radius + 1) & ~stays
            disturbed = course.replaced | (disturbed | (apart < radius + 3 * CLEARANCE)) & ~stays
        is_end = rivers.receivers == np.arange(moved.size)
        is_free = ~is_end & (land.at(self.room, rivers.points) > EDGE) & ~land.is_wet[land.cells(rivers.points)]
        return disturbed & is_free, displaced & is_free

    def bounded(self, heights: Array, kept: Array) -> Array:
        """The heights, eased back to the land's at the margin's edge, and beside the lakes and the `kept` rivers."""
        land, rivers = self.land, self.land.rivers
        distance, owners = land.nearest(rivers.points[kept])
        gap = np.minimum(distance - np.append(rivers.radius[kept], 0)[owners], land.distance_to(land.is_wet))
        gap = blur((gap - 3).clip(0, 4096).astype(np.float32), 2) * (gap > 2)
        limit = (
            STEEPEST * land.recipe.cell_size * gap * gap / (gap + 6) * (1 + 0.25 * land.noise("scarps", 30).clip(-1, 1))
        )
        change = (heights - land.ground).astype(np.float64)
        change *= limit / (limit**4 + change**4 + 1e-12) ** 0.25
        heights = (land.ground + change * land.freedom * smoothstep(2, EDGE, self.room)).astype(np.float32)
        return self.basin.hold(land, heights) if self.basin else heights

    def outlets(self, points: Array) -> Array:
        outlets = self.is_wet | (self.room <= 0)
        outlets[self.land.cells(points)] = True
        return outlets

    def eroded(self, kept: Array) -> Array:
        land, heights = self.land, self.bounded(self.form.heights, kept)
        moved = (heights - land.ground) * self.form.softness
        heights = ageing.erode(land, heights, moved, self.outlets(land.rivers.points[kept]), self.foot)
        return self.bounded(self.form.restore(heights), kept)

    def divert(self, heights: Array, removed: Array) -> Rerouter:
        rivers = self.land.rivers
        rerouting, inlets = (
            Rerouter(self.land, heights, self.room > EDGE, removed, self.basin),
            rivers.inlets(removed),
        )
        if self.course:
            rerouting.add_drawn(self.course)
            inlets = inlets[inlets != self.course.source]
        if self.basin:
            rerouting.add_outflow(inlets)
        for node in inlets.tolist():
            rerouting.add_inlet(node)
        return rerouting

    def lead_rivers(self) -> tuple[Array, Array, Rerouter]:
        """The eroded ground, the nodes that go, and the new channels. A river with no other way keeps its course."""
        rivers, (removed, displaced) = self.land.rivers, self.cut_off()
        heights, eroded_with = self.eroded(~removed), removed
        while True:
            try:
                rerouting = self.divert(heights, removed)
            except Blocked as blocked:
                node = blocked.args[0]
                spared = reachable(rivers.edges[removed[rivers.edges[:, 1]]], rivers.mask(node)) & removed
                if (spared & displaced).any():
                    cause = f"leaves the river at {place_of(rivers.points[node])}, at {rivers.surface[node]:.1f} m,"
                    raise refusal(self.feature, f"{cause} no way on. Move it, or lower its water.") from None
                removed = removed & ~spared
                continue
            return heights if removed is eroded_with else self.eroded(~removed), removed, rerouting

    def run_dry(self, removed: Array, channels: NewChannels) -> Array:
        """The removed nodes, and those that no water reaches any more, unless they run on beyond the margin."""
        land, rivers = self.land, self.land.rivers
        edges, is_inside = rivers.edges[~removed[rivers.edges].any(axis=1)], land.at(self.room, rivers.points) > EDGE
        fed = ~rivers.mask(rivers.edges[:, 1]) | np.isin(rivers.points, channels.points[np.isfinite(channels.given)])
        is_dry = ~reachable(edges, fed & ~removed) & ~removed
        is_head = is_dry & ~is_inside
        is_dry &= ~reachable(edges, reachable(np.ascontiguousarray(edges[::-1, ::-1]), is_head))
        return removed | is_dry


def reshape(feature: Landform, land: LocalLand) -> Reshaped:
    """Raises `NeedsRoom` if the land's window is too small."""
    work, rivers, size = _Reshaping(feature, land), land.rivers, land.recipe.cell_size
    heights, removed, rerouting = work.lead_rivers()
    channels, outflow = rerouting.channels, rerouting.outflow
    work.room = np.maximum(work.room, OUTFLOW_ROOM - land.nearest(outflow)[0])
    inland = np.ones(heights.shape, np.bool_)
    inland[
        land.window.z > 0 : -1 if land.window.south < land.recipe.size[1] else None,
        land.window.x > 0 : -1 if land.window.east < land.recipe.size[0] else None,
    ] = False
    if (work.room[inland] > -8).any():
        raise NeedsRoom
    removed = work.run_dry(removed, channels)
    kept, tables = ~removed, list[Table]()
    if channels.points.size:
        before = heights
        surface = new_channels.long_profile(land, channels, heights, work.bodies)
        heights = work.bounded(new_channels.open_valleys(land, channels, surface, heights), kept)
        others = np.minimum(land.nearest(rivers.points[kept])[0], land.distance_to(work.is_wet))
        channels = new_channels.meander(land, channels, heights, np.minimum(others, work.room - EDGE))
        surface = new_channels.long_profile(land, channels, before, work.bodies)
        heights = new_channels.open_valleys(land, channels, surface, before)
        outlets = work.outlets(np.append(rivers.points[kept], channels.points))
        heights = ageing.erode(land, heights, 0.6 * (heights - before), outlets, 40)
    heights = ageing.silt(land, heights, work.outlets(np.append(rivers.points[kept], channels.points)))
    heights = work.bounded(heights, kept)
    if channels.points.size:
        tables.append(new_channels.level_channels(land, channels, surface, heights, work.bodies))

    stays = with_edges(rivers.table, kept[rivers.edges].all(axis=1))
    given = np.vstack([SegmentIndex(dict(table), size).near(land.window) for table in (stays, *tables)])
    is_new = scipy.ndimage.binary_dilation(np.abs(heights - land.ground) > DISTURBED * land.grain, iterations=2)
    is_open = work.room > EDGE
    tables.append(new_channels.trace_small_streams(land, heights, work.bodies, given, work.is_wet, is_new, is_open))

    lake = lake_row(land, work.basin.zone, work.basin.level, heights) if work.basin else {}
    change, weight = heights - land.ground, smoothstep(2, 2 * EDGE, work.room).astype(np.float32)
    near = with_edges(stays, (land.at(work.room, stays["x"] + 1j * stays["z"]) > 0)[stays["edges"][:, 0]])
    patch = LandPatch(
        land.window,
        np.where(work.room > 2, change, 0).astype(np.float32),
        weight,
        np.unique(place_keys(rivers.table)[removed]),
        concatenate_tables(tables),
        place_keys(near)[near["edges"]],
        (work.basin.zone if work.basin else np.zeros(heights.shape)).astype(np.uint8),
        lake,
    )
    survey: dict[str, object] = {"level": round(work.basin.level, 3)} if work.basin else {}
    lines = {"outflow": outflow, "replaced": rivers.points[work.course.replaced] if work.course else outflow[:0]}
    survey |= {
        name: as_line(np.append(line[::4], line[-1])).round(1).tolist() for name, line in lines.items() if line.size
    }
    if shortfall := work.form.shortfall(heights):
        work.warnings.append(f"{feature.label} {shortfall}")
    return Reshaped(patch, heights, survey, work.warnings)
