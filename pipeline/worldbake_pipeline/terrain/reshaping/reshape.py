"""Applying one local landform: form the ground, erode it, lead on the rivers that it cuts off, trace streams."""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import border
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.recipe.features.drawn import Landform
from worldbake_pipeline.recipe.features.landforms import Lake, Peak, Plateau, Ridge, River
from worldbake_pipeline.terrain.hydrology.graph import reachable
from worldbake_pipeline.terrain.hydrology.joined_network import concatenate_tables, place_keys, with_edges
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE
from worldbake_pipeline.terrain.hydrology.stream_burning import SegmentIndex
from worldbake_pipeline.terrain.reshaping import ageing, new_channels
from worldbake_pipeline.terrain.reshaping.basins import RIM, Basin, dig_basin
from worldbake_pipeline.terrain.reshaping.buried_lakes import bury_lakes
from worldbake_pipeline.terrain.reshaping.courses import DrawnCourse, plan_course
from worldbake_pipeline.terrain.reshaping.extent import MARGIN, RIVER_VALLEY, foot_of
from worldbake_pipeline.terrain.reshaping.forms import FORMS, Form, smoothed
from worldbake_pipeline.terrain.reshaping.local_land import LocalLand, NeedsRoom, as_line, place_of, refusal
from worldbake_pipeline.terrain.reshaping.local_rivers import LARGE, NO_NODES
from worldbake_pipeline.terrain.reshaping.patches import LandPatch, lake_row, with_lake
from worldbake_pipeline.terrain.reshaping.rerouting import CLEARANCE, Blocked, NewChannels, Rerouter
from worldbake_pipeline.terrain.sketch.geometry import shape_of

DISTURBED = 1.0  # grains by which the ground under a stream must move before it is traced anew
DISTURBED_RIVER = 3.0  # and under a large river
STEEPEST = 1.3  # the most by which the change grows with each cell from water that stays
EDGE = 14  # cells at the margin's outer edge, over which all change fades and which no channel enters
MOUTH = 16  # cells of a lake or the sea around a river's end, which stay open
OUTFLOW_ROOM = 40  # cells beside an outflow that may change


class Reshaped(NamedTuple):
    patch: LandPatch
    heights: Array  # on the land's grid
    survey: dict[str, object]  # what is published of it
    warnings: list[str]


class _Unburied(Exception):
    """The rivers of a buried lake find no other way."""


class _Work:
    """The state of one landform's work. `room` is the cells from each cell out to where nothing may change."""

    def __init__(self, feature: Landform, land: LocalLand, buries: bool) -> None:
        self.feature, self.warnings, self.foot = feature, list[str](), foot_of(feature, land.recipe.cell_size)
        self.room = self.foot + MARGIN - land.outside(shape_of(feature))
        self.basin: Basin | None = dig_basin(feature, land) if isinstance(feature, Lake) else None
        self.course: DrawnCourse | None = None
        if isinstance(feature, River):
            self.course = plan_course(feature, land, self.warnings)
            old_bed = land.nearest(land.rivers.points[self.course.replaced])[0]
            self.room = np.maximum(self.room, RIVER_VALLEY + MARGIN - old_bed)
            healed = (smoothed(land.ground, 5) - land.ground).clip(0) * smoothstep(16, 4, old_bed)
            self.form = Form(land.ground + healed)
        else:
            self.form = Form(self.basin.heights, 0.6) if self.basin else FORMS[feature.kind](feature, land)
        is_raised = isinstance(feature, Peak | Ridge | Plateau)
        self.burial = bury_lakes(land, self.form.heights, (self.room > 2 * EDGE) & (buries and is_raised))
        self.was_wet, land = land.is_wet, self.burial.land
        self.land, self.bodies = land, land.bodies
        # Cells from the water that ground may not be raised in. A mountain spares only what a river's mouth needs.
        mouths = land.rivers.points[land.is_wet[land.cells(land.rivers.points)]]
        self._ashore = land.distance_to(land.is_wet)
        self._spared = land.distance_to(land.is_wet & (land.nearest(mouths)[0] < MOUTH)) if is_raised else self._ashore
        if self.basin:
            self.bodies = with_lake(land.bodies, land.window, self.basin.zone, self.basin.level)
        self.removed, self._displaced = self._cut_off()

    def is_wet(self, heights: Array) -> Array:
        return self.land.flooded(heights)[0] | (self.basin.is_wet if self.basin else False)

    def _in_the_way(self, course: DrawnCourse) -> tuple[Array, Array]:
        """Bool [nodes]: those near a drawn river, and those under it. The rivers that it leaves and joins stay."""
        rivers, ends = self.land.rivers, [node for node in (course.source, course.mouth) if node >= 0]
        apart = self.land.at(self.land.nearest(course.points)[0], rivers.points) - rivers.radius
        apart -= np.nanmax(np.append(course.widths / 2, rivers.radius[course.source] if course.source >= 0 else 2))
        is_main = rivers.drained > 0.5 * rivers.drained[ends].min(initial=np.inf)
        stays = rivers.below(rivers.mask(ends)) | rivers.above(rivers.mask(ends)) & is_main
        if course.replaced.any():  # but its tributaries join the new course
            stays &= ~rivers.above(course.replaced) | rivers.above(rivers.mask(course.source))
        else:
            stays |= rivers.radius >= LARGE
        return course.replaced | (apart < 3 * CLEARANCE) & ~stays, course.replaced | (apart < 1) & ~stays

    def _cut_off(self) -> tuple[Array, Array]:
        """Bool [nodes]: those of the land's rivers that are disturbed, and those among them that cannot stay."""
        land, rivers = self.land, self.land.rivers
        is_free = (rivers.receivers != np.arange(rivers.points.size)) & ~land.is_wet[land.cells(rivers.points)]
        is_free &= land.holds(rivers.points) & (land.at(self.room, rivers.points) > EDGE)
        if self.course:
            disturbed, displaced = self._in_the_way(self.course)
            return disturbed & is_free, displaced & is_free
        moved = np.abs(land.at(self.bounded(self.form.heights, rivers.mask(NO_NODES)) - land.ground, rivers.points))
        disturbed = moved > land.grain * np.where(rivers.radius >= LARGE, DISTURBED_RIVER, DISTURBED)
        displaced = np.isfinite(self.burial.levels[land.cells(rivers.points)])
        displaced |= np.isin(rivers.table["lake"] + FIRST_LAKE, self.burial.bodies)
        if self.basin:
            ashore = land.at(self.basin.ashore, rivers.points)
            displaced = ashore < rivers.radius + RIM
            disturbed |= rivers.below(displaced) & (ashore < self.foot) | rivers.above(displaced) & (ashore < self.foot)
        disturbed = (disturbed | displaced) & is_free
        # Between two disturbed reaches, a third goes too.
        edges = rivers.edges[is_free[rivers.edges].all(axis=1)]
        return reachable(edges, disturbed) & reachable(edges[::-1, ::-1].copy(), disturbed), displaced & is_free

    def bounded(self, heights: Array, kept: Array, is_rough: bool = False) -> Array:
        """The heights, led back to the land's at the margin's edge, and beside the lakes and the `kept` rivers.

        A form that `is_rough` is eased toward these bounds. Later they only cut, so that they may be applied again.
        """
        land, rivers, size = self.land, self.land.rivers, self.land.recipe.cell_size
        distance, owners = land.nearest(rivers.points[kept])
        ashore = np.where(heights > land.ground, self._spared, self._ashore)
        gap = np.minimum.reduce([distance - np.append(rivers.radius[kept], 0)[owners], ashore, self.room + 2])
        gap = blur((gap - 3).clip(0, 4096).astype(np.float32), 2) * (gap > 2)
        limit = STEEPEST * size * gap * gap / (gap + 6) * (1 + 0.25 * land.noise("scarps", 30).clip(-1, 1))
        change = (heights - land.ground).astype(np.float64)
        if is_rough:
            change *= limit / (limit**4 + change**4 + 1e-12) ** 0.25
        limit *= land.freedom**2
        heights = (land.ground + change.clip(-limit, limit)).astype(np.float32)
        return self.basin.hold(land, heights) if self.basin else heights

    def outlets(self, heights: Array, points: Array) -> Array:
        return self.is_wet(heights) | (self.room <= 0) | self.land.marked(points)

    def _eroded(self, kept: Array) -> Array:
        land, heights = self.land, self.bounded(np.maximum(self.form.heights, self.burial.levels), kept, True)
        moved = (heights - land.ground) * self.form.softness
        heights = ageing.erode(land, heights, moved, self.outlets(heights, land.rivers.points[kept]), self.foot)
        return self.bounded(self.form.restore(heights), kept)

    def _reroute(self, heights: Array, removed: Array) -> Rerouter:
        rerouter = Rerouter(self.land, heights, self.room > EDGE, removed, self.basin)
        inlets = self.land.rivers.inlets(removed)
        if self.course:
            rerouter.add_drawn(self.course)
            inlets = inlets[inlets != self.course.source]
        if self.basin:
            rerouter.add_outflow(inlets)
        for node in inlets.tolist():
            rerouter.add_inlet(node)
        return rerouter

    def spare(self, node: int) -> None:
        """Let a river that finds no other way keep its course."""
        rivers = self.land.rivers
        spared = reachable(rivers.edges[self.removed[rivers.edges[:, 1]]], rivers.mask(node)) & self.removed
        if (spared & self._displaced).any() and self.burial.bodies.size:
            raise _Unburied
        if (spared & self._displaced).any() or not spared.any():
            cause = f"leaves the river at {place_of(rivers.points[node])}, at {rivers.surface[node]:.1f} m,"
            raise refusal(self.feature, f"{cause} no way on. Move it, or lower its water.")
        self.removed = self.removed & ~spared

    def lead_rivers(self) -> tuple[Array, Rerouter]:
        """The eroded ground, and the new channels over it."""
        heights, eroded_with = self._eroded(~self.removed), self.removed
        while True:
            try:
                rerouter = self._reroute(heights, self.removed)
            except Blocked as blocked:
                self.spare(blocked.args[0])
                continue
            return heights if self.removed is eroded_with else self._eroded(~self.removed), rerouter

    def run_dry(self, removed: Array, channels: NewChannels) -> Array:
        """The removed nodes, and those that no water reaches any more, unless they run on beyond the margin."""
        land, rivers = self.land, self.land.rivers
        edges, is_inside = rivers.edges[~removed[rivers.edges].any(axis=1)], land.at(self.room, rivers.points) > EDGE
        fed = ~rivers.mask(rivers.edges[:, 1]) | np.isin(rivers.points, channels.points[np.isfinite(channels.given)])
        is_dry = ~reachable(edges, fed & ~removed) & ~removed
        runs_on = reachable(edges[::-1, ::-1].copy(), is_dry & ~(is_inside & land.holds(rivers.points)))
        return removed | is_dry & ~reachable(edges, runs_on)

    def cut_valleys(self, channels: NewChannels, formed: Array, kept: Array) -> tuple[NewChannels, Array, Array]:
        """The channels with their bends, their surfaces, and the heights with their valleys."""
        land, others = self.land, self.land.rivers.points[kept]
        surface = new_channels.long_profile(land, channels, formed, self.bodies)
        heights = self.bounded(new_channels.open_valleys(land, channels, surface, formed), kept)
        room = np.minimum.reduce([land.nearest(others)[0], land.distance_to(self.is_wet(formed)), self.room - EDGE])
        channels = new_channels.meander(land, channels, heights, room)
        surface = new_channels.long_profile(land, channels, formed, self.bodies)
        heights = new_channels.open_valleys(land, channels, surface, formed)
        outlets = self.outlets(heights, np.append(others, channels.points))
        heights = ageing.erode(land, heights, 0.6 * (heights - formed), outlets, 40)
        heights += (self.form.restore(heights) - heights) * smoothstep(6, 30, land.nearest(channels.points)[0])
        return channels, surface, heights


def _reshape(work: _Work) -> Reshaped:
    land, rivers = work.land, work.land.rivers
    heights, rerouter = work.lead_rivers()
    channels, outflow = rerouter.channels, rerouter.outflow
    work.room = np.maximum(work.room, OUTFLOW_ROOM - land.nearest(outflow)[0])
    if (work.room[border(heights.shape) & ~land.on_edge] > -8).any():
        raise NeedsRoom
    kept, surface = ~work.run_dry(work.removed, channels), np.empty(0)
    if channels.points.size:
        channels, surface, heights = work.cut_valleys(channels, heights, kept)
    outlets = work.outlets(heights, np.append(rivers.points[kept], channels.points))
    heights = work.bounded(ageing.silt(land, heights, outlets, work.was_wet), kept)
    tables = [new_channels.level_channels(land, channels, surface, heights, work.bodies)] if surface.size else []
    # Levelling drops a channel that would have to rise.
    inlets, led_on = rivers.inlets(~kept), [place_keys(table)[table["edges"][:, 0]] for table in tables]
    for node in inlets[~np.isin(place_keys(rivers.table)[inlets], led_on)].tolist():
        raise Blocked(node)

    stays = with_edges(rivers.table, np.asarray(kept[rivers.edges].all(axis=1)))
    given = np.vstack([SegmentIndex(dict(one), land.recipe.cell_size).near(land.window) for one in (stays, *tables)])
    is_new = scipy.ndimage.binary_dilation(np.abs(heights - land.ground) > DISTURBED * land.grain, iterations=2)
    is_wet, is_open = work.is_wet(heights), work.room > EDGE
    tables.append(new_channels.trace_small_streams(land, heights, work.bodies, given, is_wet, is_new, is_open))

    basin, is_near = work.basin, land.at(work.room, stays["x"] + 1j * stays["z"]) > 0
    patch = LandPatch(
        window=land.window,
        change=np.where(work.room > 0, heights - land.ground, 0).astype(np.float32),
        weight=smoothstep(0, 2 * EDGE, work.room).astype(np.float32),
        removed=np.unique(place_keys(rivers.table)[~kept]),
        rivers=concatenate_tables(tables),
        links=place_keys(stays)[stays["edges"][is_near[stays["edges"][:, 0]]]],
        buried=work.burial.bodies,
        zone=(basin.zone if basin else np.zeros(heights.shape)).astype(np.uint8),
        lake=lake_row(land, basin.zone, basin.level, heights) if basin else {},
    )
    survey: dict[str, object] = {"level": round(basin.level, 3)} if basin else {}
    replaced = rivers.points[rivers.in_order(work.course.replaced)] if work.course else outflow[:0]
    for name, line in ("outflow", outflow), ("replaced", replaced):
        survey |= {name: as_line(np.append(line[::4], line[-1])).round(1).tolist()} if line.size else {}
    if shortfall := work.form.shortfall(heights):
        work.warnings.append(f"{work.feature.label} {shortfall}")
    return Reshaped(patch, heights, survey, work.warnings)


def reshape(feature: Landform, land: LocalLand) -> Reshaped:
    """Raises `NeedsRoom` if the land's window is too small."""
    work = _Work(feature, land, buries=True)
    while True:  # each turn spares more
        try:
            try:
                return _reshape(work)
            except Blocked as blocked:
                work.spare(blocked.args[0])
        except _Unburied:
            work = _Work(feature, land, buries=False)
