"""Leading each river that a landform cuts off over the new ground, to water that lies no higher."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.flow_routing import border, drained_cells, flow_path, route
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
from worldbake_pipeline.terrain.reshaping.local_rivers import LARGE, NO_NODES
from worldbake_pipeline.terrain.sketch.geometry import smooth_line
from worldbake_pipeline.terrain.sketch.pathfinding import least_cost_path

CLEARANCE = 3.5  # cells between two waters that must not meet
LEAST_OUTFLOW = 2.0  # cells across a lake's outlet
GULLY = 12  # cells of the grid that must drain over the world's edge where a river leaves it
OLD_COURSE, BURIED = 0.15, 4.0  # what a cell of its old course costs a river, unless so many grains of ground cover it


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


class Seeker(NamedTuple):
    """A river that looks for its way on."""

    starts: Array  # bool, on the grid
    level: float  # of its water
    radius: float
    own: Array  # bool [nodes]: its old course from here on, which it prefers, and which a large river must regain
    barred: Array  # bool, on the grid
    must_feed: bool = False  # whether only the new lake will do
    is_outflow: bool = False  # whether it starts in that lake


def _eased(points: Array, radius: float) -> Array:
    """A way over the grid as a smooth line, with the same ends."""
    if (points == points[0]).all():
        return points[[0, -1]]
    eased = as_points(smooth_line(as_line(points), 2.5 + 0.9 * radius, 2))
    eased[[0, -1]] = points[[0, -1]]
    return eased


class Rerouter:
    """`heights` is the new ground. A diversion stays where `is_open`, and so only an outflow can widen the reach."""

    def __init__(self, land: LocalLand, heights: Array, is_open: Array, removed: Array, basin: Basin | None) -> None:
        self.land, self._is_open, self._removed, self._basin = land, is_open, removed, basin
        self.channels, self._kept = NewChannels(), np.flatnonzero(~removed & land.holds(land.rivers.points))
        self.outflow = np.empty(0, complex)  # the way that a lake or a drawn river found for itself
        # Where a mountain has taken some of a lake, a channel would flood again, so all of it is shore.
        is_wet, shores, self._levels, self._lake_goal = land.is_wet, land.water_levels, land.flooded(heights)[1], -1
        self._by_lake = np.zeros(heights.shape, np.bool_)
        if basin:
            shores, self._levels = (np.where(basin.ashore < -2, basin.level, one) for one in (shores, self._levels))
            is_wet = is_wet | basin.is_wet
            self._by_lake = basin.ashore < land.distance_to(land.is_wet)
        self._heights, self._ashore = np.maximum(heights, self._levels).astype(np.float32), land.distance_to(is_wet)
        # The level of the water whose shore each cell is near. A pond that covers no whole cell takes no stream.
        distance, nearest = nearest_true(is_deep := np.isfinite(shores))
        is_shore = is_deep.any() & (PITCH * distance < self._ashore + 6)
        self._shore_levels = np.where(is_shore, shores.take(nearest, mode="clip"), np.inf)
        # A way costs less in a hollow, and far less where water gathers by itself.
        flow = route(self._heights, np.isfinite(self._levels), JITTER, subkey(land.recipe.seed, "rerouting"))
        gathered = drained_cells(flow).reshape(heights.shape)
        self._exits = land.on_edge & (gathered >= GULLY)
        raised = (self._heights - scipy.ndimage.minimum_filter(self._heights, 9)) / land.recipe.cell_size
        self._costs = (1 + 0.4 * raised) * (0.3 + 3 / (4 + np.sqrt(gathered)))

    def _waters(self) -> tuple[Array, Array, Array, Array]:
        """The points, radii, bases and goals of the kept nodes, and then of the new ones."""
        rivers, kept, new = self.land.rivers, self._kept, self.channels
        old = rivers.points[kept], rivers.radius[kept], rivers.surface[kept], kept
        points, radius, base, goal = map(np.append, old, (new.points, new.radius, new.base, new.goal))
        return points, radius, base, goal

    def _costs_for(self, seeker: Seeker) -> Array:
        land, size = self.land, self.land.recipe.cell_size
        costs, old = self._costs + (self._heights - seeker.level).clip(0) / size, seeker.own & self._removed
        distance, owners = land.nearest(land.rivers.points[old])
        is_unburied = self._heights < np.append(land.rivers.surface[old], 0)[owners] + BURIED * land.grain
        return np.where((distance < PITCH) & is_unburied, np.minimum(costs, OLD_COURSE), costs)

    def _find_way(self, seeker: Seeker) -> tuple[Array, int] | None:
        """The points of the easiest way to water that may take it, and that water's index in `_waters`, or -1."""
        land, (points, radii, base, goal), level = self.land, self._waters(), seeker.level
        own, is_bound = np.append(seeker.own, False), seeker.radius >= LARGE and seeker.own.any()
        takes = (own[goal] & (base <= level) | (base < level) & (not is_bound)) & (not seeker.must_feed)
        may_feed = seeker.is_outflow or not is_bound or own[self._lake_goal]
        floats = (self._shore_levels <= level) & np.where(self._by_lake, may_feed, not (is_bound or seeker.must_feed))
        (distance, owners), clear = land.nearest(points), seeker.radius + CLEARANCE
        by_river, by_shore = distance < clear + np.append(radii, 0)[owners], self._ashore < clear
        joins, is_inside = by_river & np.append(takes, False)[owners], ~seeker.barred & ~border(distance.shape)
        goals = joins & is_inside | floats & np.isfinite(self._levels) & is_inside
        if seeker.is_outflow:
            goals &= joins | ~self._by_lake
        if not (is_bound or seeker.must_feed):
            goals |= self._exits & ~seeker.barred & ~by_river & (self._heights < level)
        # It may start too near other water, and must then get clear of it.
        is_wall = by_river & ~joins | by_shore & ~floats
        leeway = land.distance_to(seeker.starts) < clear + 2 * PITCH
        costs = np.where(is_wall, np.where(leeway, 50.0, np.inf), self._costs_for(seeker))
        costs[~is_inside & ~goals] = np.inf
        cells = least_cost_path(costs, seeker.starts, goals & ~is_wall, self._heights / land.recipe.cell_size)
        if not cells.size:
            return None
        way, last = land.points.flat[cells], cells[-1]
        if joins.flat[last]:
            return np.append(way[:-1] if way.size > 1 else way, points[owners.flat[last]]), int(owners.flat[last])
        end = np.round(way[-1]) if np.isfinite(self._levels.flat[last]) else land.onto_edge(way[-1])
        return np.append(way[:-1] if way.size > 1 else way, end), -1

    def _add(self, points: Array, inflow: Array, target: int, **known: Array) -> None:
        """Add a channel that ends on one of the `_waters`, or else at its last point. `known` are other columns."""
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

    def _way_out(self, seeker: Seeker) -> tuple[Array, int]:
        if not (found := self._find_way(seeker)):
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
        if np.isinf(bottom) and land.on_edge[land.cells(points[-1:])][0]:
            points = np.append(points[:-1], land.onto_edge(points[-1]))
        elif np.isinf(bottom):
            ground = np.where(np.isnan(course.heights), land.at(land.ground, points), course.heights)
            level, radius = min(float(ground.min()), top), float(np.nan_to_num(course.widths[-1], nan=3)) / 2
            clear = radius + CLEARANCE
            behind = land.nearest(points[: max(points.size - int(clear) - 2, 1)])[0] < clear  # it must not turn back
            seeker = Seeker(land.marked(points[-1:]), level, radius, land.rivers.mask(NO_NODES), behind)
            way, target = self._way_out(seeker)
            way = _eased(np.append(points[-1], way[1:]), radius)[1:]
            points, inflow = np.append(points, way), np.append(inflow, np.zeros(way.size))
            known = {name: np.append(column, np.full(way.size, np.nan)) for name, column in known.items()}
            known["widths"][-way.size :] = course.widths[-1]
        self._add(points, inflow, target, **known)

    def _feeds(self, inlets: Array) -> Array:
        """Those of some inlets whose old course crosses the new lake, and that lie high enough to enter it."""
        if not self._basin:
            return inlets[:0]
        rivers = self.land.rivers
        feeds = inlets[rivers.above(self.land.at(self._basin.ashore, rivers.points) < rivers.radius)[inlets]]
        return np.asarray(feeds[rivers.surface[feeds] >= self._basin.level])

    def add_outflow(self, inlets: Array) -> None:
        """Add the new lake's outlet. It leads to the lower course of the largest river that the lake lies on."""
        assert self._basin
        land, rivers, basin, feeds = self.land, self.land.rivers, self._basin, self._feeds(inlets)
        water = max(rivers.drained[feeds].sum(), (1000 * LEAST_OUTFLOW / land.recipe.rivers.width) ** 2)
        radius = float(radii(widths(land.recipe, np.array([water])), land.recipe.cell_size)[0])
        own = rivers.below(rivers.mask(feeds[:1])) & ~rivers.above(land.at(basin.ashore, rivers.points) < 0)
        starts = basin.ashore <= max(basin.ashore.min(), -4 - radius)
        seeker = Seeker(starts, basin.level, radius, self._next_reach(own), np.zeros_like(starts), is_outflow=True)
        way, target = self._way_out(seeker)
        way = _eased(np.append(np.round(way[0]), way[1:]), radius)
        self._add(way, np.append(water, np.zeros(way.size - 1)), target)
        self._lake_goal = int(self.channels.goal[-1])
        self.channels.base[land.at(basin.ashore, self.channels.points) < 2 * CLEARANCE] = basin.level

    def _next_reach(self, own: Array) -> Array:
        """A river's old course, as far as it is cut off again. If it joined only later, a reach would run dry."""
        rivers = self.land.rivers
        return np.asarray(own & ~rivers.below(rivers.below(own & ~self._removed) & self._removed))

    def add_inlet(self, node: int) -> None:
        """Lead one of the land's rivers on. It keeps its old course until it is clear of its own water."""
        rivers, radius = self.land.rivers, float(self.land.rivers.radius[node])
        old = np.array(flow_path(rivers.receivers, node, rivers.points.size))
        lead = int(np.searchsorted(distances_along(rivers.points[old]), 2 * radius + CLEARANCE + 1)) + 1
        lead = min(lead, 1 + int(np.append(self._removed[old[1:]], False).argmin()))
        level, own = float(rivers.surface[node]), rivers.below(rivers.mask(old[1]))
        seeker = Seeker(self.land.marked(rivers.points[old[lead - 1 : lead]]), level, radius, own, ~self._is_open)
        wishes = [seeker._replace(must_feed=True)] * self._feeds(np.array([node])).size
        wishes += [seeker._replace(own=self._next_reach(own)), seeker]
        if not (found := next(filter(None, map(self._find_way, wishes)), None)):
            raise Blocked(node)
        points = _eased(np.append(rivers.points[old[:lead]], found[0][1:]), radius)
        given, inflow = np.full(points.size, np.nan), np.zeros(points.size)
        given[0], inflow[0] = level, rivers.drained[node]
        self._add(points, inflow, found[1], given=given)
