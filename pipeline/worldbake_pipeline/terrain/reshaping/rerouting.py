"""Leading each river that a landform cuts off over the new ground, to water that lies no higher."""

from dataclasses import dataclass, field, fields

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.flow_routing import border, flow_path, route
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import widths
from worldbake_pipeline.terrain.hydrology.stream_burning import radii
from worldbake_pipeline.terrain.landscape.stream_power import JITTER
from worldbake_pipeline.terrain.reshaping.basins import Basin
from worldbake_pipeline.terrain.reshaping.courses import DrawnCourse, end_levels, highest_surface
from worldbake_pipeline.terrain.reshaping.local_land import (
    PITCH,
    LocalLand,
    NeedsRoom,
    as_line,
    as_points,
    distances_along,
)
from worldbake_pipeline.terrain.reshaping.local_rivers import LARGE
from worldbake_pipeline.terrain.sketch.geometry import smooth_line

CLEARANCE = 3.5  # cells between two waters that must not meet
LEAST_OUTFLOW = 2.0  # cells across a lake's outlet


class Blocked(Exception):
    """An inlet has no way on. Its argument is that node."""


def _none() -> Array:
    return np.empty(0)


@dataclass
class NewChannels:
    """Trees of nodes. Every array is [nodes], and NaN where it does not apply."""

    points: Array = field(default_factory=lambda: np.empty(0, complex))
    receivers: Array = field(default_factory=lambda: np.empty(0, np.int32))
    inflow: Array = field(default_factory=_none)  # in world cells
    given: Array = field(default_factory=_none)  # metres: the surface of the land's node of which it is a copy
    heights: Array = field(default_factory=_none)  # metres: a surface that was drawn
    widths: Array = field(default_factory=_none)  # cells: a width that was drawn
    highest: Array = field(default_factory=_none)  # metres: the most that its surface may be
    radius: Array = field(default_factory=_none)  # cells, roughly
    base: Array = field(default_factory=_none)  # metres: the least, by the fixed levels downstream
    goal: Array = field(default_factory=lambda: np.empty(0, int))  # the land's node that it leads to, or -1

    def extend(self, other: "NewChannels") -> None:
        for column in fields(self):
            before = getattr(self, column.name)
            setattr(self, column.name, np.append(before, getattr(other, column.name)).astype(before.dtype))


class Rerouter:
    """`heights` is the new ground. A diversion stays where `is_open`, and so only an outflow can widen the reach."""

    def __init__(self, land: LocalLand, heights: Array, is_open: Array, removed: Array, basin: Basin | None) -> None:
        self.land, self._is_open, self._removed, self._basin = land, is_open, removed, basin
        self.channels, self._kept = (
            NewChannels(),
            np.flatnonzero(~removed & land.window.holds(*as_line(land.rivers.points).T)),
        )
        self.outflow = np.empty(0, complex)  # the way that a lake or a drawn river found for itself
        self._levels, is_wet, self._lake_goal = land.water_levels, land.is_wet, -1
        if basin:
            self._levels, is_wet = np.where(basin.ashore < -2, basin.level, self._levels), is_wet | basin.is_wet
        self._heights, self._ashore = np.maximum(heights, self._levels).astype(np.float32), land.distance_to(is_wet)
        # The level of the water whose shore each cell is near. A pond that covers no whole cell takes no stream.
        distance, nearest = nearest_true(is_deep := np.isfinite(self._levels))
        is_shore = is_deep.any() & (PITCH * distance < self._ashore + 6)
        self._shore_levels = np.where(is_shore, self._levels.take(nearest, mode="clip"), np.inf)

    def _waters(self) -> tuple[Array, Array, Array, Array]:
        """The points, radii, bases and goals of the kept nodes, and then of the new ones."""
        rivers, kept, new = self.land.rivers, self._kept, self.channels
        old = rivers.points[kept], rivers.radius[kept], rivers.surface[kept], kept
        points, radius, base, goal = map(np.append, old, (new.points, new.radius, new.base, new.goal))
        return points, radius, base, goal

    def _find_way(
        self, start: complex, level: float, radius: float, own: Array | None, is_free: bool
    ) -> tuple[Array, int] | None:
        """The points of the lowest way to water, and its index in `_waters` or -1.

        `own` marks the nodes that it used to run to, and a large river must reach those.
        """
        land, (points, radii, base, goal) = self.land, self._waters()
        distance, owners = land.nearest(points)
        is_own = np.append(own, False)[goal] if own is not None else np.zeros(goal.size, np.bool_)
        is_bound = own is not None and radius >= LARGE
        takes = is_own & (base <= level) | (base < level) & (not is_bound)
        clear = radius + CLEARANCE
        depth = clear - distance + np.append(radii, 0)[owners]  # how far a cell lies in the clearance of a river
        joins = (depth > 0) & np.append(takes, False)[owners]
        floats = (self._shore_levels <= level) & (not is_bound)
        if self._basin:
            is_allowed = not is_free and (not is_bound or (own is not None and np.append(own, False)[self._lake_goal]))
            floats = np.where(self._basin.ashore < 2 * clear, is_allowed and self._basin.level <= level, floats)
        outlets = joins | floats & np.isfinite(self._levels)
        if not is_bound:
            x, z, (width, side) = land.points.real, land.points.imag, land.recipe.size
            outlets |= ((x < 2) | (z < 2) | (x > width - 3) | (z > side - 3)) & (depth <= 0) & (self._heights < level)
        is_open = (self._is_open | is_free) & (~border(depth.shape) | outlets)
        shore = np.where(floats, 0, clear - self._ashore)
        if self._basin and is_free:
            shore[self._basin.ashore < 2 * clear] = 0
        wall = np.where(is_open, np.maximum(np.where(joins, 0, depth), shore).clip(0), 2 * clear + 64)
        outlets &= is_open & (wall <= 0)
        step = np.float32(np.ptp(self._heights) + 1)
        surface = np.where(wall > 0, self._heights + step * (1 + wall), self._heights).astype(np.float32)
        flow = route(surface, outlets, JITTER, subkey(land.recipe.seed, "rerouting"))
        first = np.ravel_multi_index(land.cells(np.array([start])), surface.shape)[0]
        cells = np.array(flow_path(flow.receivers, int(first), surface.size))
        is_walled = wall.flat[cells] > 0
        if not outlets.flat[cells[-1]] or (is_walled & ~np.logical_and.accumulate(is_walled)).any():
            return None
        way, target = land.points.flat[cells], int(owners.flat[cells[-1]]) if joins.flat[cells[-1]] else -1
        if target >= 0:
            return np.append(way[:-1], points[target]), target
        end = np.round(way[-1])
        if np.isinf(self._levels.flat[cells[-1]]):  # on the world's edge
            x, z = (
                0 if at < 3 else side - 1 if at > side - 4 else at
                for at, side in zip((end.real, end.imag), land.recipe.size, strict=True)
            )
            end = complex(x, z)
        return np.append(way[:-1], end), -1

    def _add(self, points: Array, inflow: Array, target: int, **known: Array) -> None:
        """Add a channel that ends on one of the `_waters`, or else at its last point. `known` are its other columns."""
        land, first, count = self.land, self.channels.points.size, points.size
        new = {name: np.full(count, np.nan) for name in ("given", "heights", "widths", "highest")} | known
        cell = land.cells(points[-1:])
        receivers, base, goal = first + np.arange(1, count + 1).clip(0, count - 1), self._levels[cell][0], -1
        if target >= 0:
            base, goal = (column[target] for column in self._waters()[2:])
            if target < self._kept.size:
                new["given"][-1] = base
            else:
                receivers[-2], count = target - self._kept.size, count - 1
        elif self._basin and self._basin.is_wet[cell][0]:
            goal = self._lake_goal
        natural = radii(widths(land.recipe, np.cumsum(inflow)), land.recipe.cell_size)
        new |= {"points": points, "receivers": receivers, "inflow": inflow, "goal": np.full(points.size, goal)}
        new["radius"] = np.where(np.isnan(new["widths"]), 1.2 * natural, new["widths"] / 2)
        new["base"] = np.fmax(np.fmax.accumulate(new["heights"][::-1])[::-1], base)
        self.channels.extend(NewChannels(**{name: column[:count] for name, column in new.items()}))

    @staticmethod
    def _eased(points: Array, radius: float) -> Array:
        eased = (
            as_points(smooth_line(as_line(points), 2.5 + 0.8 * radius, 2))
            if (points != points[0]).any()
            else points[[0, -1]]
        )
        eased[[0, -1]] = points[[0, -1]]
        return eased

    def _way_on(self, start: complex, level: float, radius: float, own: Array | None = None) -> tuple[Array, int]:
        if not (found := self._find_way(start, level, radius, own, is_free=True)):
            raise NeedsRoom
        self.outflow = found[0]
        return found

    def add_drawn(self, course: DrawnCourse) -> None:
        """Add a drawn river, and its way on if it ends on dry land."""
        land, (top, bottom), points = self.land, end_levels(self.land, course), course.points
        known = {"heights": course.heights.clip(bottom, top), "widths": course.widths}
        known |= {"highest": highest_surface(land, course), "given": np.full(points.size, np.nan)}
        known["given"][0] = top if course.source >= 0 else np.nan
        target, inflow = int(np.searchsorted(self._kept, course.mouth)) if course.mouth >= 0 else -1, course.inflow
        if np.isinf(bottom):
            ground = np.minimum(land.at(land.ground, points), known["highest"])
            level = min(np.where(np.isnan(course.heights), ground, course.heights)[-1], top) + land.grain
            level = min(level, top, *course.heights[np.isfinite(course.heights)])
            behind = land.nearest(points[: max(points.size - 6, 1)])[0] < CLEARANCE + 2  # it must not turn back
            heights, self._heights = self._heights, self._heights + behind * np.ptp(self._heights)
            radius = float(np.append(course.widths[np.isfinite(course.widths)], 3)[-2:][0]) / 2
            way, target = self._way_on(points[-1], level, radius)
            self._heights, way = heights, self._eased(np.append(points[-1], way[way.size > 1 :]), radius)[1:]
            points, inflow = np.append(points, way), np.append(inflow, np.zeros(way.size))
            known = {name: np.append(column, np.full(way.size, np.nan)) for name, column in known.items()}
            known["widths"][-way.size :] = course.widths[-1]
        self._add(points, inflow, target, **known)

    def add_outflow(self, inlets: Array) -> None:
        """Add the new lake's outlet. It leads to the lower course of the largest river that the lake lies on."""
        assert self._basin
        land, rivers, basin = self.land, self.land.rivers, self._basin
        feeds = inlets[rivers.above(land.at(basin.ashore, rivers.points) < rivers.radius)[inlets]]
        feeds = feeds[rivers.surface[feeds] >= basin.level]
        water = max(rivers.drained[feeds].sum(), (1000 * LEAST_OUTFLOW / land.recipe.rivers.width) ** 2)
        radius = float(radii(widths(land.recipe, np.array([water])), land.recipe.cell_size)[0])
        own = rivers.below(rivers.mask(feeds[0])) if feeds.size and rivers.radius[feeds[0]] >= LARGE else None
        heights = self._heights  # the rim is level, so it spills where the land was lowest
        self._heights = np.where(basin.is_wet, heights, np.minimum(heights, land.ground)).astype(np.float32)
        way, target = self._way_on(land.points.flat[basin.ashore.argmin()], basin.level, radius, own)
        self._heights, ashore = heights, land.at(basin.ashore, way)
        way = way[np.flatnonzero(ashore <= max(ashore.min(), -4 - radius))[-1] :]
        way = self._eased(np.append(np.round(way[0]), way[1:]), radius)
        self._add(way, np.append(water, np.zeros(way.size - 1)), target)
        self._lake_goal = int(self.channels.goal[-1])
        self.channels.base[land.at(basin.ashore, self.channels.points) < 2 * CLEARANCE] = basin.level

    def add_inlet(self, node: int) -> None:
        """Lead one of the land's rivers on. It keeps its old course until it is clear of its own water."""
        rivers = self.land.rivers
        old = np.array(flow_path(rivers.receivers, node, rivers.points.size))
        lead = int(np.searchsorted(distances_along(rivers.points[old]), 2 * rivers.radius[node] + CLEARANCE + 1)) + 1
        lead = min(lead, 1 + int(np.append(self._removed[old[1:]], False).argmin()))
        level, own = float(rivers.surface[node]), rivers.below(rivers.mask(old[1]))
        found = self._find_way(rivers.points[old[lead - 1]], level, rivers.radius[node], own, is_free=False)
        if not found:
            raise Blocked(node)
        way, target = found
        points = self._eased(np.append(rivers.points[old[:lead]], way[way.size > 1 :]), rivers.radius[node])
        given, inflow = np.full(points.size, np.nan), np.zeros(points.size)
        given[0], inflow[0] = level, rivers.drained[node]
        self._add(points, inflow, target, given=given)
