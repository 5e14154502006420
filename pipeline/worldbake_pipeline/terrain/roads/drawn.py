"""Surveying a road that a recipe draws. It keeps its grade, or is refused."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import Road
from worldbake_pipeline.terrain.roads.laying import LongSection, graded_heights, long_section, meetings, with_bridges
from worldbake_pipeline.terrain.roads.network_plan import CoarseLand, coarse_path, land_costs
from worldbake_pipeline.terrain.roads.profiles import climbing_length
from worldbake_pipeline.terrain.roads.routing import (
    Place,
    RoutingGrid,
    earth_limit,
    overlaps,
    stations_along,
    without_loops,
)
from worldbake_pipeline.terrain.roads.ways import Way, stations_of_points
from worldbake_pipeline.terrain.sketch.earthworks import Earthwork
from worldbake_pipeline.terrain.sketch.geometry import box_around, centres, chainage, resample_line
from worldbake_pipeline.terrain.sketch.surveying import Surveyor, feature_error

# A leg may leave the bounding box of its ends by this many cells, or by half its length if that is more.
DETOUR = 96
LONGEST_LEG = 400  # cells. A longer one is first routed on a grid of at most so many cells across:
COARSE_SIDE = 256
OVERLAP = 40.0  # the cost of a step onto an earlier leg, in steps on flat ground
# Roads are laid at this share of their grade, since cells off the centreline see a steeper one.
GRADE_SHARE = 0.85
STRAYING, BENCHINGS = 0.02, 8  # while more than this share of a routed road is far from the ground, it is benched again
CAUTIONS = 1.0, 0.85  # the shares of its grade at which such a leg is tried
LENGTHENING = 0.03  # the cells far from the ground that are as bad as one more cell of road
STEP = 0.25  # blocks by which a road may miss the height of a site or a road that it meets
DEEP = 24  # a cutting or a viaduct of more blocks than this is worth a warning

# For world positions x and z: the smooth ground in metres, and the cells to the nearest water.
Overview = Callable[[Array, Array], tuple[Array, Array]]


def _room(ends: Array, whole: Window) -> Window:
    return box_around(ends, max(DETOUR, float(np.ptp(ends, axis=0).max()) / 2)).clipped(whole)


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


def _best_leg(grid: RoutingGrid, start: Place, end: Place, grade: float, width: float) -> tuple[Array, Place]:
    """The search may find no good way into its goal, so a poor leg is tried from each end."""
    tried = list[tuple[float, Array, Place]]()
    for share, is_backward in itertools.product(CAUTIONS, (False, True)):
        if is_backward:
            path, arrival = grid.route(end, start._replace(heading=-1), share * grade)[0][::-1], end
        else:
            path, arrival = grid.route(start, end, share * grade)
        straying, length = grid.straying(path := without_loops(path, width), grade), chainage(path)[-1]
        tried.append((straying + LENGTHENING * length, path, arrival))
        if straying <= STRAYING * length:
            break
    return min(tried, key=lambda one: one[0])[1:]


def _route(road: Road, surveyor: Surveyor, overview: Overview) -> Array:
    whole, grade, legs = surveyor.earthworks.whole, road.grade * GRADE_SHARE, list[Array]()
    heights = np.array(road.heights or [None] * len(road.path), float)
    place = Place(*road.points[0], heights[0])
    for ends, height in zip(itertools.pairwise(road.points), heights[1:], strict=True):
        for number, end in enumerate(stops := _waypoints(np.array(ends), grade, surveyor, overview), 1):
            grid = RoutingGrid(surveyor, _room(np.array([place[:2], end]), whole), road.widest)
            if legs:
                grid.costs += OVERLAP * (grid.distances(legs) < road.widest + grid.pitch)
            goal = Place(end[0], end[1], height if number == len(stops) else np.nan)
            path, place = _best_leg(grid, place, goal, grade, road.widest)
            legs.append(path)
    return stations_along(resample_line(np.vstack(legs), 1), grid.pitch, whole)


class _Alignment(NamedTuple):
    line: Array
    section: LongSection
    heights: Array
    fixed: Array  # and `met`, as from `meetings`
    met: list[tuple[Way | Earthwork, Array]]

    def share_beyond(self, metres: float) -> float:
        """Of its stations, those that lie further than this from the ground."""
        return float(np.mean(np.abs(self.heights - self.section.ground) > metres))


def _drawn_heights(road: Road, line: Array) -> Array:
    """At each station, or NaN. A road that is not routed keeps one grade between two points that both have one."""
    drawn, along = np.full(len(line), np.nan), climbing_length(line)
    if road.heights:
        stations, heights = stations_of_points(road, line), np.array(road.heights, float)
        drawn = drawn if road.routed else np.interp(along, along[stations], heights)
        drawn[stations] = heights
    return drawn


def _align(road: Road, line: Array, surveyor: Surveyor, earlier: Iterable[Way]) -> _Alignment:
    section, box = long_section(surveyor, line, road.widest / 2), box_around(line, road.widest)
    fixed, met = meetings(surveyor, line, road.widest / 2, [way for way in earlier if way.box.overlaps(box)])
    fixed = np.where(np.isnan(fixed), _drawn_heights(road, line), fixed)
    climb = climbing_length(line) * surveyor.cell_size * road.grade * GRADE_SHARE
    if road.path[0] == road.path[-1] and np.isnan(fixed[0]):  # a ring meets itself
        fixed[0] = fixed[-1] = graded_heights(section, fixed, climb, surveyor.block)[[0, -1]].max()
    return _Alignment(line, section, graded_heights(section, fixed, climb, surveyor.block), fixed, met)


def _benched(laid: _Alignment, width: float, surveyor: Surveyor) -> Array:
    """The line, moved up to a cell across each hillside toward where the ground has the road's own height."""
    whole, normals = surveyor.earthworks.whole, np.gradient(laid.line, axis=0)[:, ::-1] * (1, -1)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
    sides = ((laid.line + side * normals).clip(0, (whole.width - 1, whole.depth - 1)) for side in (1, -1))
    left, right = (long_section(surveyor, line, 0).ground for line in sides)
    slope, fill = (left - right) / (2 * surveyor.cell_size), (laid.heights - laid.section.ground) / surveyor.cell_size
    shifts = np.clip(fill * slope / (slope**2 + 0.1), -1, 1) * np.isinf(laid.section.water) * np.isnan(laid.fixed)
    shifts = scipy.ndimage.gaussian_filter1d(shifts, 1.0)
    shifts[[0, -1]] = shifts[overlaps(laid.line, width + 2.5).ravel()] = 0  # or a hairpin's legs would close up
    return stations_along(laid.line + shifts[:, None] * normals, 0.5, whole)


def _routed(road: Road, surveyor: Surveyor, overview: Overview, earlier: Iterable[Way]) -> _Alignment:
    limit = 0.8 * earth_limit(surveyor.cell_size)
    tried = [_align(road, _route(road, surveyor, overview), surveyor, earlier)]
    while len(tried) <= BENCHINGS and tried[-1].share_beyond(limit) > STRAYING:
        tried.append(_align(road, _benched(tried[-1], road.widest, surveyor), surveyor, earlier))
    return min(tried, key=lambda laid: laid.share_beyond(limit))


def lay_drawn_road(road: Road, surveyor: Surveyor, overview: Overview, earlier: Mapping[Way, Road]) -> Array:
    """The stations of a road, which meets the sites and the `earlier` roads at their own heights."""
    whole, block = surveyor.earthworks.whole, surveyor.block
    line, section, heights, fixed, met = (
        _routed(road, surveyor, overview, earlier)
        if road.routed
        else _align(road, stations_along(np.array(road.path), 1, whole), surveyor, earlier)
    )
    for other, on in met:
        if (gap := np.abs(heights - fixed) * on).max(where=on, initial=0) > STEP * block:
            (x, z), feature = line[np.nanargmax(gap)], earlier[other] if isinstance(other, Way) else other.feature
            cause = f"cannot meet {feature.label}, near [{x:.0f}, {z:.0f}], at a grade of {road.grade:g}"
            raise feature_error(road, f"{cause}. Raise its grade, or give it a longer way.")
    drawn = np.array(road.heights or [None] * len(road.path), float)
    for point in np.flatnonzero(np.abs((built := heights[stations_of_points(road, line)]) - drawn) > STEP * block):
        (x, z), cause = road.points[point], f"what it meets, water or its grade of {road.grade:g} holds it at"
        raise feature_error(road, f"cannot lie at {drawn[point]:g} m at [{x:g}, {z:g}]: {cause} {built[point]:.1f} m")
    surveyor.check_range(road, heights)
    if (moved := np.abs(heights - section.ground) * np.isnan(_drawn_heights(road, line))).max() > DEEP * block:
        (x, z), remedy = line[moved.argmax()], "Raise its grade" if road.routed else "Set routed = true"
        cause = f"lies {moved.max():.0f} m from the ground near [{x:.0f}, {z:.0f}]"
        surveyor.warnings.append(f"features: {road.label} {cause}. {remedy}, or give it a longer way.")
    return with_bridges(line, heights, section, block)
