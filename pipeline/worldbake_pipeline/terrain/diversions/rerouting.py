"""Finding new courses around some sites, by least-cost paths that keep to low ground and clear of other water.

The lowest stream goes first, so that each of the others can join it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.flow_routing import find_outlets
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.diversions.reaches import ROOM, WIDEST, StreamGraph
from worldbake_pipeline.terrain.hydrology.channels.channel_forms import PLAIN
from worldbake_pipeline.terrain.hydrology.river_table import FREEBOARD
from worldbake_pipeline.terrain.hydrology.stream_burning import VALLEY_WIDTH
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, SEA
from worldbake_pipeline.terrain.sketch.geometry import Shape, chainage, covered, smooth_line
from worldbake_pipeline.terrain.sketch.pathfinding import least_cost_path
from worldbake_pipeline.terrain.sketch.surveying import BANKS

WATER_MAPS = ("height", "water_surface", "water_kind")
CONTACT = 2.0  # cells between two waters, within which they join
# The costs of a cell, in steps on open ground: for each grain that it lies over the stream or under it, at a site's
# edge, from which that fades over SHY cells, and at most for chance, which gives a course its bends.
CUT, PERCHED, CROWDING, SHY, CHANCE = 0.35, 2.0, 12.0, 8.0, 2.5
SILL = 2.0  # cells beyond its own radius for which a course keeps the level of the water above it
BANK, VALLEY = 0.45, 9.0  # the slope of a new course's banks, and the cells within which they are cut


class Bypass(NamedTuple):
    nodes: Array  # [nodes, 5], as at a segment's end
    in_lake: Array  # uint8 [nodes]
    head: Array  # the x, z and surface of the node whose water it carries
    is_shaped: bool  # whether the stream has cross-sections


class Rerouting:
    """The streams around one group of sites. `maps` has `WATER_MAPS`, without the `removed` segments."""

    def __init__(
        self, graph: StreamGraph, removed: Array, sites: Shape, window: Window, maps: Mapping[str, Array], unit: float
    ) -> None:
        self._graph, self._removed, self._window, self._unit = graph, removed, window, unit
        self._ground, self._kind = np.fmax(maps["height"], maps["water_surface"]), maps["water_kind"]
        self._standing = np.where(np.isin(self._kind, (SEA, LAKE)), maps["water_surface"], np.nan)
        self._apart = distance_to(covered(sites, window, 1))
        self._room = np.nonzero((self._apart > 0) & (self._apart < ROOM))
        self._places = np.column_stack(self._room[::-1]) + window[:2]
        self._chance = CHANCE * (0.5 + fractal(subkey(0, "diversions"), window, 14, 2)).clip(0, 1)
        (leaving, arriving), (had, was_fed) = graph.degrees(~removed), graph.degrees()
        self._is_outlet = (was_fed == 0) & (self._kind[self._cells(graph.nodes)] == LAKE)
        self._is_wet, self._is_fed = leaving + arriving > 0, arriving > 0
        self._cut_off = (leaving == 0) & (self._is_fed | self._is_outlet) & (had > 0)
        self._ends = find_outlets(graph.receivers(~removed))
        self._courses = list[Bypass]()

    def _cells(self, points: Array) -> tuple[Array, Array]:
        z, x = (np.rint(points[:, 1::-1]).astype(int) - self._window[1::-1]).clip(0, np.subtract(self._kind.shape, 1)).T
        return z, x

    def run(self, whole: Window) -> list[Bypass] | None:
        """A course for every stream that was cut off, or None if one has no way."""
        nodes, receivers, starts = self._graph.nodes, self._graph.receivers(), np.flatnonzero(self._cut_off)
        for start in starts[np.argsort(nodes[starts, 2], kind="stable")].tolist():
            reach = [start, receivers[start]]
            while not self._is_wet[reach[-1]] and receivers[reach[-1]] != reach[-1]:
                reach.append(receivers[reach[-1]])
            if not (course := self._course(reach, whole)):
                return None
            self._courses.append(course)
            self._cut_off[start] = False
        return self._courses

    def _waters(self, start: int, radius: float) -> tuple[Array, Array, Array]:
        """All nodes so far; their numbers in the graph, or −1; and for each cell, the one it would join, or −1."""
        wet = np.flatnonzero(self._is_wet)
        waters = np.vstack([self._graph.nodes[wet], *(course.nodes[1:] for course in self._courses)])
        numbers, touched = np.pad(wet, (0, len(waters) - len(wet)), constant_values=-1), np.full(self._kind.shape, -1)
        if len(waters):
            gaps, nearest = scipy.spatial.KDTree(waters[:, :2]).query(self._places)
            touches = (gaps < waters[nearest, 3] + radius + CONTACT) & (numbers[nearest] != start)
            touched[self._room] = np.where(touches, nearest, -1)
        return waters, numbers, touched

    def _course(self, reach: list[int], whole: Window) -> Bypass | None:
        """Back to the end of the nodes that it replaces if it can, or else to any lower water."""
        start, end = self._graph.nodes[[reach[0], reach[-1]]]
        radius = min(float(np.median(self._graph.nodes[reach[:-1], 3])), WIDEST / 2)
        waters, numbers, touched = self._waters(reach[0], radius)
        is_lower = (waters[:, 2] <= start[2]) & ~((numbers >= 0) & self._cut_off[self._ends[numbers]])
        costs = 1 + self._chance + CROWDING * (1 - (self._apart - radius - BANKS) / SHY).clip(0) ** 2
        costs += (CUT * (self._ground - end[2]).clip(0) + PERCHED * (end[2] - self._ground).clip(0)) / self._unit
        is_barred = (touched >= 0) | focal_any(self._standing > start[2], int(radius) + 2)
        is_barred |= (self._apart < radius + BANKS + 1) | (self._apart >= ROOM)
        if self._is_outlet[reach[0]]:  # a lake may spill anywhere
            starts, mouths = (self._standing == start[2]) & ~is_barred, self._standing < start[2]
        else:
            starts, mouths = np.zeros(self._kind.shape, np.bool_), self._standing <= start[2]
            starts[self._cells(start[None])] = True
        if not (inland := whole.grown(-1)).holds(*np.rint(end[:2])):  # it left the map, and may again
            mouths[self._room] |= ~inland.holds(*self._places.T)
        is_own = is_lower & (numbers == reach[-1]) & ~self._is_fed[reach[-1]]
        for to_own in (True, False) if is_own.any() else (False,):
            goals = np.append(is_own if to_own else is_lower, False)[touched] | (mouths & (touched < 0) & (not to_own))
            goals &= self._apart > radius + BANKS
            weights = np.where((is_barred | focal_any(mouths, 2 * to_own)) & ~goals, np.inf, costs)
            weights[np.isinf(weights) & focal_any(starts, 2) & (self._apart > radius + 1) & (touched < 0)] = CROWDING
            if (path := least_cost_path(weights, starts, goals)).size:
                self._is_fed[reach[-1]] |= to_own
                points = np.column_stack(np.unravel_index(path, starts.shape)[::-1]) + self._window[:2]
                joined = touched.flat[path[-1]]
                return self._along(points, reach, radius, waters[joined] if joined >= 0 else None)
        return None

    def _along(self, points: Array, reach: list[int], radius: float, joined: Array | None) -> Bypass:
        """The course through some cells. Its water falls evenly, but lies under any ground that it can."""
        head, is_outlet = self._graph.nodes[reach[0]], self._is_outlet[reach[0]]
        ends = points[0] if is_outlet else head[:2], points[-1] if joined is None else joined[:2]
        line = smooth_line(np.vstack([ends[0], points[1:-1], ends[1]]), 1 + radius, 2.0)
        if (wet := np.flatnonzero(self._standing[self._cells(line[1:-1])] < head[2])).size:  # smoothing led it in
            line, joined = np.vstack([line[: wet[0] + 1], np.rint(line[wet[0] + 1])]), None
        cells, along = self._cells(line), chainage(line)
        ground, level = self._ground[cells] - FREEBOARD * self._unit, self._standing[cells][-1]
        level = joined[2] if joined is not None else min(ground[-1], head[2]) if np.isnan(level) else level
        levels = np.minimum.accumulate(np.minimum(np.interp(along, along[[0, -1]], (head[2], level)), ground))
        levels[along <= radius + SILL], levels[-1] = head[2], level
        depth = np.median(self._graph.nodes[reach[:-1], 4])
        radii = np.interp(along, (0, 4 * radius), (head[3], radius))
        radii[-1] = radius if joined is None else joined[3]
        nodes = np.column_stack([line, levels.clip(level), radii, np.full(len(line), depth)]).astype(np.float32)
        in_lake = np.zeros(len(line), np.uint8)
        in_lake[[0, -1]] = is_outlet, joined is None and self._kind[cells][-1] == LAKE
        nodes[0, :2], nodes[-1, :2] = ends[0], line[-1] if joined is None else ends[1]
        return Bypass(nodes, in_lake, head[:3], bool(self._graph.segments[self._removed, VALLEY_WIDTH].any()))


def course_table(courses: Sequence[Bypass], cell_size: float) -> dict[str, Array]:
    """`Diversions.courses`."""
    if not courses:
        return {}
    lasts = np.cumsum(counts := np.array([len(course.nodes) for course in courses])) - 1
    x, z, surface, radius, depth = np.vstack([course.nodes for course in courses]).T.copy()
    table = {"x": x, "z": z, "surface": surface, "width": radius * np.float32(2 * cell_size), "depth": depth}
    table |= {name: np.full(x.size, plain) for name, plain in PLAIN.items()}
    is_shaped, upper = np.repeat([course.is_shaped for course in courses], counts), np.delete(np.arange(x.size), lasts)
    table["bank"][is_shaped] = table["shelf"][is_shaped] = BANK
    table["valley"][is_shaped] = VALLEY * cell_size
    return table | {
        "head": np.repeat([course.head for course in courses], counts, axis=0).astype(np.float32),
        "in_lake": np.concatenate([course.in_lake for course in courses]),
        "edges": np.column_stack([upper, upper + 1]).astype(np.int32),
    }
