"""Finding a road's line on the finished ground, by A* over cells and headings (after Galin et al., 2010).

The heading is part of the search's state, so a road turns by degrees and can double back in a hairpin. Each state also
carries the road's own height, which follows the ground as fast as the grade allows. So a bump is cut through and a
gully bridged, while a long slope leaves the road ever further from the ground unless it climbs by switchbacks.
"""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.focal import focal_any, focal_max, focal_min
from worldbake_pipeline.grids.heap import pop, push
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.sketch.geometry import chainage, resample_line, smooth_line
from worldbake_pipeline.terrain.sketch.pathfinding import EIGHT
from worldbake_pipeline.terrain.sketch.surveying import BANKS, Surveyor

SIXTEEN = np.stack([EIGHT, EIGHT + np.roll(EIGHT, -1, axis=0)], axis=1).reshape(16, 2)
STATIONS_APART = 2.0  # cells
# Costs, in units of one step on flat ground. Of a step: along a hillside of 45°, in water, at the water's edge, at the
# limit of cut and fill, for each such limit further, and in water off the grid's axes, where a bridge would be jagged.
HILLSIDE, WET, BANK, EARTH, DEEPER, SKEW = 1.5, 6.0, 3.0, 24.0, 5.0, 3.0
TURN = 1.0  # and of a turn by one heading. It grows as the square.
# A road that has fallen behind the ground owes this many steps for each that it needs to catch up.
DEBT = 3.0
MEMORY = 48  # steps for which a path keeps off itself
GORGE = 3  # steps from the middle of the widest gorge that is bridged to its rims
GREED = 1.4  # the weight of the estimate. Above 1 the search is far quicker, and its path a little longer.
SLACK = 0.88  # the share of its grade at which a road is routed, since smoothing shortens the line
BENCHED_BUMPS = 0.4  # the share of a bump's height that benching leaves
LIMIT_METRES, LIMIT_CELLS = 4.0, (0.5, 4.0)  # of cut and fill


class Place(NamedTuple):
    x: float
    z: float
    height: float  # metres, or NaN for that of the ground
    heading: int = -1  # an index into `SIXTEEN`, or any


def earth_limit(cell_size: float) -> float:
    """The metres of cut and fill that a routed road tries to stay within."""
    return float(np.clip(LIMIT_METRES / cell_size, *LIMIT_CELLS)) * cell_size


@inlined
def _doubles_back(state: int, previous: Array, places: Array) -> bool:
    """Whether a state lies on or beside its own recent path. It would gain height there for nothing."""
    x, z, earlier = places[state >> 4, 0], places[state >> 4, 1], previous[state]
    for back in range(1, MEMORY):
        if earlier < 0:
            break
        apart = max(abs(places[earlier >> 4, 0] - x), abs(places[earlier >> 4, 1] - z))
        if (apart <= 1 and back > 3) or apart > MEMORY - back:
            return bool(apart <= 1)
        earlier = previous[earlier]
    return False


@kernel
def _search(
    ground: Array,
    costs: Array,
    wet: Array,
    places: Array,
    moves: Array,
    starts: Array,
    height: float,
    goal: int,
    limit: float,
) -> tuple[Array, float]:
    """The path's states from its goal back, and its last height. A state is 16 × a cell's flat index + a heading.

    Heights are in units of the most that the road should rise in one cell. `places` has each cell's x and z.
    """
    (depth, width), count, size = costs.shape, costs.size * 16, 0
    goal_z, goal_x = goal // width, goal % width
    ranks, done = np.full(count, np.inf, np.float32), np.zeros(count, np.bool_)
    spent, levels, previous = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.int32)
    heap, state = np.empty(5 * count + 18, np.int64), starts[0]
    for start in starts:
        ranks[start], spent[start], levels[start], previous[start] = 0, 0, height, -1
        size = push(heap, size, np.float32(0), start)
    while size and state >> 4 != goal:
        state, size = pop(heap, size)
        if done[state] or ranks[state] == np.inf:
            continue
        if state >> 4 != goal and _doubles_back(state, previous, places):
            ranks[state] = np.inf  # another path may yet use it
            continue
        done[state], x, z = True, places[state >> 4, 0], places[state >> 4, 1]
        for turn in range(-2, 3):
            heading = (state + turn) & 15
            east, south = x + moves[heading, 0], z + moves[heading, 1]
            onward = (south * width + east) * 16 + heading
            if not (0 <= east < width and 0 <= south < depth) or done[onward]:
                continue
            run = np.sqrt(moves[heading, 0] ** 2 + moves[heading, 1] ** 2)
            rise = min(max(ground[south, east] - levels[state], -run), run)
            fill = levels[state] + rise - ground[south, east]
            off = abs(fill) / limit
            cost = (
                costs[south, east] + EARTH * min(off, 1.0) ** 2 + DEEPER * max(off - 1, 0.0) + 0.3 * (rise / run) ** 2
            )
            total = spent[state] + run * cost + TURN * turn * turn
            if wet[south, east]:
                total += run * SKEW * (heading & 3 != 0) + 6 * TURN * abs(turn) * wet[z, x]
            away = np.sqrt((east - goal_x) ** 2 + (south - goal_z) ** 2)
            gap = abs(levels[state] + rise - ground[goal_z, goal_x])
            # A state keeps one path, so its rank must hold all that the path has yet to pay for leaving the ground.
            owed = DEBT * (1.3 * abs(fill) + max(gap - away, 0.0)) + EARTH * limit * max(off - 0.6, 0.0)
            rank = np.float32(total + owed + GREED * away)
            if rank < ranks[onward]:
                ranks[onward], spent[onward], levels[onward], previous[onward] = (
                    rank,
                    total,
                    levels[state] + rise,
                    state,
                )
                size = push(heap, size, rank, onward)
    path = [state]
    while previous[path[-1]] >= 0:
        path.append(np.int64(previous[path[-1]]))
    return np.array(path), np.float64(levels[state])


class RoutingGrid:
    """Every `pitch`th cell of a window, and what a step onto each costs. A caller may add to `costs`.

    A road that will be `benched` into the hillsides minds bumps less, and follows gullies that another would bridge.
    """

    def __init__(self, surveyor: Surveyor, window: Window, width: float, benched: bool = False) -> None:
        ground, surface = surveyor.sample(window)
        # A hairpin is three of these across, which leaves room for a slope between its legs.
        self.pitch = pitch = max(2, round(0.7 * width))
        self._window, self._cell_size, is_wet = window, surveyor.cell_size, np.isfinite(surface)
        water = focal_max(np.where(is_wet, surface, np.float32(-np.inf)), int(width / 2) + BANKS)[::pitch, ::pitch]
        smooth = blur(ground := np.fmax(ground, surface), 1)
        self._ground = np.maximum(smooth[::pitch, ::pitch], water + surveyor.block)
        rims = focal_min(focal_max(self._ground, GORGE), GORGE)  # a gorge is crossed from rim to rim
        limit = earth_limit(surveyor.cell_size)
        shallowest = 2 * (LIMIT_CELLS[1] * surveyor.block if benched else limit)
        np.copyto(self._ground, rims, where=rims - self._ground > shallowest)
        # The cut and fill that no choice of height avoids: on rough ground, over a gorge, and beside higher water.
        bumps = focal_max(np.abs(ground - smooth), 1)[::pitch, ::pitch] * (BENCHED_BUMPS if benched else 1)
        rough = (bumps + self._ground - smooth[::pitch, ::pitch]) / limit
        self._wet = np.ascontiguousarray(focal_any(is_wet, pitch)[::pitch, ::pitch])  # so that no step skips a brook
        padded = np.pad(self._ground, 1, "edge")
        slopes = np.hypot(*np.gradient(padded, pitch * surveyor.cell_size))[1:-1, 1:-1]
        banks = np.clip(1 - distance_to(self._wet) * pitch / (width / 2 + 6), 0, 1)
        self._places = np.argwhere(np.ones(self._wet.shape, np.bool_))[:, ::-1].astype(np.int16, "C")
        self.costs = 1 + HILLSIDE * slopes + EARTH * np.minimum(rough, 1) ** 2 + WET * self._wet + BANK * banks
        if benched:
            self.costs += DEEPER * np.maximum(rough - 1, 0)

    def cells(self, points: Array) -> tuple[Array, Array]:
        """The rows and columns that are nearest to some points."""
        x, z = np.rint((points[:, :2] - self._window[:2]) / self.pitch).astype(np.intp).T
        return z, x

    def height_at(self, place: Place) -> float:
        """Its own, or that which a road would best have there."""
        cell = np.ravel_multi_index(self.cells(np.array([place])), self.costs.shape, "clip")
        return float(self._ground.flat[cell[0]]) if np.isnan(place.height) else place.height

    def distances_to(self, points: Array) -> Array:
        """World cells from each of its cells to the nearest of some points."""
        marked, (z, x) = np.zeros(self.costs.shape, np.bool_), self.cells(points)
        inside = Window.from_shape(marked.shape).holds(x, z)
        marked[z[inside], x[inside]] = True
        return distance_to(marked) * self.pitch

    def distances(self, lines: list[Array]) -> Array:
        return self.distances_to(np.vstack([resample_line(line[:, :2], self.pitch) for line in lines]))

    def route(self, start: Place, end: Place, grade: float) -> tuple[Array, Place]:
        """The path's points, [points, 2], and its end with the height and the heading at which it arrives."""
        unit, shape = SLACK * grade * self.pitch * self._cell_size, self.costs.shape
        first, last = np.ravel_multi_index(self.cells(np.array([start, end])), shape, "clip").tolist()
        ground = (self._ground / unit).astype(np.float32)
        for cell, place in ((first, start), (last, end)):
            ground.flat[cell] = ground.flat[cell] if np.isnan(place.height) else place.height / unit
        grids, limit = (ground, self.costs.astype(np.float32), self._wet), earth_limit(self._cell_size) / unit
        starts = 16 * first + (np.arange(16) if start.heading < 0 else np.array([start.heading]))
        states, height = _search(*grids, self._places, SIXTEEN, starts, float(ground.flat[first]), last, limit)
        if states[0] >> 4 != last and start.heading >= 0:  # it faces the map's edge, with no room to turn
            return self.route(start._replace(heading=-1), end, grade)
        points = np.column_stack(np.unravel_index(states[::-1] >> 4, shape)[::-1]) * self.pitch + self._window[:2]
        arrival = Place(end.x, end.z, height * unit, int(states[0] & 15))
        return np.vstack([start[:2], points[1:-1], end[:2]]), arrival


def overlaps(line: Array, near: float) -> Array:
    """[pairs, 2]: the points of a line that lie near each other, though they are far apart along it."""
    pairs = scipy.spatial.KDTree(line).query_pairs(near, output_type="ndarray")
    return np.asarray(pairs[np.diff(chainage(line)[pairs])[:, 0] > max(2 * near, 6)])


def without_loops(path: Array, width: float) -> Array:
    """A path with a short cut wherever it comes back over itself, where it would lie at two heights."""
    kept = np.ones(len(path := resample_line(path, 1)), np.bool_)
    for first, last in sorted(overlaps(path, max(0.6 * width, 1.5)).tolist(), key=lambda pair: (pair[0], -pair[1])):
        if kept[first]:
            kept[first + 1 : last] = False
    return path[kept]


def stations_along(path: Array, bend: float, whole: Window) -> Array:
    """A path's stations, [stations, 2], with its corners rounded over `bend` cells."""
    return smooth_line(path, bend, STATIONS_APART).clip(0, (whole.width - 1, whole.depth - 1))
