"""Surveying a road that a recipe draws. It keeps its grade, or is refused."""

import itertools
from collections.abc import Callable, Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import Road
from worldbake_pipeline.terrain.roads.laying import graded_heights, long_section, meetings, with_bridges
from worldbake_pipeline.terrain.roads.network_plan import CoarseLand, coarse_path, land_costs
from worldbake_pipeline.terrain.roads.profiles import climbing_length
from worldbake_pipeline.terrain.roads.routing import Place, RoutingGrid, stations_along, without_loops
from worldbake_pipeline.terrain.roads.ways import Way
from worldbake_pipeline.terrain.sketch.geometry import box_around, centres, chainage, resample_line
from worldbake_pipeline.terrain.sketch.surveying import Surveyor, feature_error

# A leg may leave the bounding box of its ends by this many cells, or by half its length if that is more.
DETOUR = 96
LONGEST_LEG = 400  # cells. A longer one is first routed on a grid of at most so many cells across:
COARSE_SIDE = 256
OVERLAP = 40.0  # the cost of a step onto an earlier leg, in steps on flat ground
# Roads are laid at this share of their grade, since cells off the centreline see a steeper one.
GRADE_SHARE = 0.85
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


def _route(road: Road, surveyor: Surveyor, overview: Overview) -> Array:
    whole, grade, legs = surveyor.earthworks.whole, road.grade * GRADE_SHARE, list[Array]()
    place = Place(*road.path[0], np.nan)
    for ends in itertools.pairwise(road.path):
        for end in _waypoints(np.array(ends), grade, surveyor, overview):
            grid = RoutingGrid(surveyor, _room(np.array([place[:2], end]), whole), road.width)
            if legs:
                grid.costs += OVERLAP * (grid.distances(legs) < road.width + grid.pitch)
            path, place = grid.route(place, Place(end[0], end[1], np.nan), grade)
            legs.append(without_loops(path, road.width))
    return stations_along(resample_line(np.vstack(legs), 1), grid.pitch, whole)


def lay_drawn_road(road: Road, surveyor: Surveyor, overview: Overview, earlier: Mapping[Way, Road]) -> Array:
    """The stations of a road, which meets the sites and the `earlier` roads at their own heights."""
    whole, block = surveyor.earthworks.whole, surveyor.block
    line = _route(road, surveyor, overview) if road.routed else stations_along(np.array(road.path), 1, whole)
    section, box = long_section(surveyor, line, road.width / 2), box_around(line, road.width)
    fixed, met = meetings(surveyor, line, road.width / 2, [way for way in earlier if way.box.overlaps(box)])
    climb = climbing_length(line) * surveyor.cell_size * road.grade * GRADE_SHARE
    if road.path[0] == road.path[-1] and np.isnan(fixed[0]):  # a ring meets itself
        fixed[0] = fixed[-1] = graded_heights(section, fixed, climb, block)[[0, -1]].max()
    heights = graded_heights(section, fixed, climb, block)
    for other, on in met:
        if (gap := np.abs(heights - fixed) * on).max(where=on, initial=0) > STEP * block:
            (x, z), feature = line[np.nanargmax(gap)], earlier[other] if isinstance(other, Way) else other.feature
            cause = f"cannot meet {feature.label}, near [{x:.0f}, {z:.0f}], at a grade of {road.grade:g}"
            raise feature_error(road, f"{cause}. Raise its grade, or give it a longer way.")
    surveyor.check_range(road, heights)
    if (moved := np.abs(heights - section.ground)).max() > DEEP * block:
        (x, z), remedy = line[moved.argmax()], "Raise its grade" if road.routed else "Set routed = true"
        cause = f"lies {moved.max():.0f} m from the ground near [{x:.0f}, {z:.0f}]"
        surveyor.warnings.append(f"features: {road.label} {cause}. {remedy}, or give it a longer way.")
    return with_bridges(line, heights, section, block)
