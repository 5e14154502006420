"""Finding a line for a routed road that keeps to the ground.

It is routed in legs. The search sees the ground only roughly, so each line is laid and judged, and then its worst
stretches are routed again.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Road
from worldbake_pipeline.terrain.roads.alignment import GRADE_SHARE, MISSED, Alignment, align, benched
from worldbake_pipeline.terrain.roads.network_plan import CoarseLand, coarse_path, land_costs
from worldbake_pipeline.terrain.roads.routing import Place, RoutingGrid, stations_along, without_loops
from worldbake_pipeline.terrain.roads.ways import Way, stations_of_points
from worldbake_pipeline.terrain.sketch.geometry import box_around, centres, chainage, resample_line
from worldbake_pipeline.terrain.sketch.surveying import Surveyor

# A leg may leave the bounding box of its ends by this many cells, or by half its length if that is more.
DETOUR = 96
WIDE_DETOUR, POOR = 220, 0.04  # a leg with over this share of faults is tried with so many
LONGEST_LEG = 400  # cells. A longer one is first routed on a grid of at most so many cells across:
COARSE_SIDE = 256
# In steps on flat ground, the costs of a step onto the road's own line elsewhere, onto another road that it could not
# share, and where a try left the ground.
OVERLAP, BESIDE, FAULT = 40.0, 10.0, 12.0
STRAYING = 0.015  # the share of a line's stations that may be faults
CAUTIONS = 1.0, 0.8, 0.65  # the shares of its grade at which a poor leg is tried
BENCHINGS = 8
REPAIRS = 30, 60, 110, 45, 80, 140  # stations to each side of the worst place that are routed again, in turn
REPAIRS_A_LEG, MOST_REPAIRS = 3, 24  # each lays the whole line again

# For world positions x and z: the smooth ground in metres, and the cells to the nearest water.
Overview = Callable[[Array, Array], tuple[Array, Array]]


def _room(ends: Array, whole: Window, detour: int = DETOUR) -> Window:
    return box_around(ends, max(detour, float(np.ptp(ends, axis=0).max()) / 2)).clipped(whole)


def _waypoints(ends: Array, grade: float, surveyor: Surveyor, overview: Overview) -> Array:
    """The points that divide a leg into some that are short enough to route, with its end."""
    if chainage(ends)[-1] <= LONGEST_LEG:
        return ends[1:]
    box = _room(ends, surveyor.earthworks.whole)
    pitch = -(-max(box.shape) // COARSE_SIDE)
    ground, ashore = overview(*np.broadcast_arrays(*centres(grid := box.reduced(pitch), pitch)))
    costs = land_costs(ground, pitch * surveyor.cell_size) + 8 * (ashore < pitch)
    land = CoarseLand(ground / (grade * pitch * surveyor.cell_size), costs, pitch)
    cells = coarse_path(land, *((ends // pitch).astype(int) - grid[:2]))
    points = (cells + grid[:2] + 0.5) * pitch - 0.5
    along, found = chainage(points), []
    for wanted in np.arange(1, count := np.ceil(along[-1] / (0.75 * LONGEST_LEG))) * along[-1] / count:
        near = np.flatnonzero(np.abs(along - wanted) <= max(LONGEST_LEG / 8, pitch))
        found.append(points[near[np.argmin(costs[cells[near, 1], cells[near, 0]])]])
    return np.array([*found, ends[1]])


def _is_good(laid: Alignment) -> bool:
    return not laid.is_missed.any() and bool(laid.faults.mean() <= STRAYING)


class _Router:
    def __init__(self, road: Road, surveyor: Surveyor, earlier: Mapping[Way, Road]) -> None:
        self._road, self._surveyor, self._earlier, self._whole = road, surveyor, earlier, surveyor.earthworks.whole
        self._mended = list[Array]()

    def _grid(self, start: Place, end: Place, others: list[Array], detour: int = DETOUR) -> RoutingGrid:
        room = _room(np.array([start[:2], end[:2]]), self._whole, detour)
        grid = RoutingGrid(self._surveyor, room, self._road.widest, benched=True)
        if others := [line for line in others if len(line) > 1]:
            grid.costs += OVERLAP * (grid.distances(others) < self._road.widest + grid.pitch)
        return grid

    def _sharing(self, path: Array) -> Array:
        """A path that follows each earlier road from where it first meets that to where it last does."""
        for way, road in self._earlier.items():
            if road.grade <= self._road.grade and way.box.overlaps(box_around(path, 0)):
                gaps, nearest = scipy.spatial.KDTree(way.stations[:, :2]).query(path := resample_line(path, 1))
                met = np.flatnonzero(gaps[1:-1] < way.half_width + self._road.widest / 2 + 2) + 1
                if met.size and abs((stop := nearest[met[-1]]) - (start := nearest[met[0]])) > 3:
                    shared = way.stations[np.linspace(start, stop, abs(stop - start) + 1).round().astype(int), :2]
                    path = np.vstack([path[: met[0]], shared, path[met[-1] + 1 :]])
        return path

    def _benched(self, laid: Alignment, times: int, ends: Array | None = None) -> Alignment:
        tried = [laid]
        while len(tried) <= times and tried[-1].faults.any():
            line = benched(tried[-1], self._road.widest, self._surveyor)
            tried.append(align(self._road, line, self._surveyor, self._earlier, ends))
        return min(tried, key=lambda one: one.cost)

    def _tries(self, grid: RoutingGrid, start: Place, end: Place) -> Iterator[tuple[Alignment, int]]:
        """Lines, each with the heading at which it arrives. The search finds others when it starts from the end."""
        road, ends = self._road, np.array([start.height, grid.height_at(end)])
        for share in CAUTIONS:
            faults, grade = [], share * GRADE_SHARE * road.grade
            for is_backward in False, True:
                path, arrival = grid.route(*((end, start._replace(heading=-1)) if is_backward else (start, end)), grade)
                path = self._sharing(without_loops(path[::-1] if is_backward else path, road.widest))
                laid = align(road, stations_along(path, grid.pitch, self._whole), self._surveyor, self._earlier, ends)
                yield (laid := self._benched(laid, 2, ends)), -1 if is_backward else arrival.heading
                faults.append(laid.line[laid.faults])
            grid.costs += FAULT * (grid.distances_to(np.vstack(faults)) < 1.5 * grid.pitch)
            for way in (way for way in self._earlier if way.box.overlaps(box_around(laid.line, DETOUR))):
                grid.costs += BESIDE * (grid.distances([way.stations]) < way.half_width + road.widest / 2 + grid.pitch)

    def _leg(self, grid: RoutingGrid, start: Place, end: Place) -> tuple[Alignment, int]:
        tried = []
        for laid, heading in self._tries(grid, start, end):
            tried.append((laid, heading))
            if _is_good(laid):
                break
        return min(tried, key=lambda one: one[0].cost)

    def _joined(self, lines: list[Array]) -> Alignment:
        """Only the corners between them are rounded, since they are benched already."""
        line = np.vstack([lines[0], *(part[1:] for part in lines[1:])])
        joints = np.cumsum([len(part) - 1 for part in lines[:-1]], dtype=int)
        joints = joints[(joints > 0) & (joints < len(line) - 1)]
        line[joints] = (line[joints - 1] + 2 * line[joints] + line[joints + 1]) / 4
        return align(self._road, line, self._surveyor, self._earlier)

    def _repaired(self, laid: Alignment, reach: int) -> Alignment:
        """With its worst stretch routed again. A place counts for half as much each time that it has been tried."""
        line, passed = laid.line, stations_of_points(self._road, laid.line)
        badness = scipy.ndimage.gaussian_filter1d(laid.faults * (laid.off + MISSED * laid.is_missed), 12.0)
        for place in self._mended:
            badness[np.hypot(*(line - place).T) < 30] /= 2
        worst = int(badness[1:-1].argmax()) + 1 if len(line) > 2 else 1
        first = max(worst - reach, passed[passed < worst].max())
        last = min(worst + reach, passed[passed >= worst].min())
        self._mended.append(line[worst])
        # An end on open ground starts afresh from that, or the new stretch would inherit the old one's error.
        start, end = (Place(line[at, 0], line[at, 1], laid.fixed[at]) for at in (first, last))
        grid = self._grid(start, end, [line[: max(first - 2, 0)], line[last + 3 :]])
        start = start._replace(height=grid.height_at(start))
        return self._joined([line[: first + 1], self._leg(grid, start, end)[0].line, line[last:]])

    def run(self, overview: Overview) -> Alignment:
        road, legs = self._road, list[Array]()
        heights = np.array(road.heights or [None] * len(road.path), float)
        place = Place(*road.points[0], heights[0])
        for ends, height in zip(itertools.pairwise(road.points), heights[1:], strict=True):
            if ends[0] == ends[1]:
                continue
            stops = _waypoints(np.array(ends), road.grade * GRADE_SHARE, self._surveyor, overview)
            for number, (x, z) in enumerate(stops, 1):
                goal = Place(x, z, height if number == len(stops) else np.nan)
                tried = [self._leg(self._grid(place, goal, legs), place, goal)]
                if tried[0][0].faults.mean() > POOR:
                    tried.append(self._leg(self._grid(place, goal, legs, WIDE_DETOUR), place, goal))
                leg, heading = min(tried, key=lambda one: one[0].cost)
                place = Place(x, z, leg.heights[-1], heading)
                legs.append(leg.line)
        laid = self._joined(legs)
        for reach in itertools.islice(itertools.cycle(REPAIRS), min(REPAIRS_A_LEG * (len(legs) + 1), MOST_REPAIRS)):
            if _is_good(laid):
                break
            laid = min(laid, self._repaired(laid, reach), key=lambda one: one.cost)
        return laid if _is_good(laid) else self._benched(laid, BENCHINGS)


def route_road(road: Road, surveyor: Surveyor, overview: Overview, earlier: Mapping[Way, Road]) -> Alignment:
    return _Router(road, surveyor, earlier).run(overview)
