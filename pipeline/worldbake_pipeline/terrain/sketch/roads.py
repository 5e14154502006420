"""A road's horizontal alignment and its vertical profile."""

from collections.abc import Callable

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import Road
from worldbake_pipeline.terrain.sketch.geometry import centres, smooth_line
from worldbake_pipeline.terrain.sketch.pathfinding import graded_path

STATIONS_APART = 2.0  # cells
ROUTING_SIDE = 224  # the most cells across the grid that a leg is routed on
FINEST = 4  # that grid's smallest cell, in world cells
# A leg may leave the bounding box of its ends by this many cells, or by half its length if that is more.
DETOUR = 96
# Costs, in units of one step on flat ground: of a step in or beside water, and of one along a hillside of 45°.
WET, HILLSIDE = 8.0, 3.0
# Roads are laid at this share of their grade, since cells off the centreline see a steeper one.
GRADE_SHARE = 0.85

# For world positions x and z: the smooth ground in metres, and the cells to the nearest water.
Overview = Callable[[Array, Array], tuple[Array, Array]]


def _route(road: Road, whole: Window, overview: Overview, cell_size: float) -> tuple[Array, int]:
    """The line, and the largest cell that it was routed on."""
    points, heading, coarsest = [np.array(road.path[:1])], None, FINEST
    for start, end in zip(np.array(road.path), np.array(road.path[1:]), strict=False):
        corner, sides = np.minimum(start, end).astype(int).tolist(), np.abs(end - start).astype(int).tolist()
        box = Window(*corner, *sides).grown(max(DETOUR, max(sides) // 2)).clipped(whole)
        pitch = max(FINEST, round(road.width / 2), -(-max(box.shape) // ROUTING_SIDE))
        grid, coarsest = box.reduced(pitch), max(coarsest, pitch)
        x, z = np.broadcast_arrays(*centres(grid, pitch))
        ground, ashore = overview(x, z)
        first, last = (int(np.argmin((x - east) ** 2 + (z - south) ** 2)) for east, south in (start, end))
        hillside = np.hypot(*np.gradient(ground, pitch * cell_size)) if min(grid.shape) > 1 else 0
        costs = 1 + HILLSIDE * hillside + WET * np.clip(1.5 - ashore / (road.width / 2 + 6), 0, 1)
        rises = ground / (GRADE_SHARE * road.grade * pitch * cell_size)
        cells, heading = graded_path(rises, costs, first, heading, last)
        points += [np.column_stack([x.ravel()[cells], z.ravel()[cells]])[1:-1], end[None]]
    return np.concatenate(points), coarsest


def road_line(road: Road, whole: Window, overview: Overview, cell_size: float) -> Array:
    """The road's stations, [stations, 2]."""
    line, bend = _route(road, whole, overview, cell_size) if road.routed else (np.array(road.path), 1)
    return smooth_line(line, bend, STATIONS_APART).clip(0, (whole.width - 1, whole.depth - 1))


def upper_envelope(heights: Array, climb: Array) -> Array:
    """The lowest profile that keeps its grade and is nowhere under `heights`.

    `climb` is the most that a road can have risen from its first station to each.
    """
    onward = np.maximum.accumulate(heights + climb) - climb
    return np.maximum(onward, np.maximum.accumulate((heights - climb)[::-1])[::-1] + climb)


def lower_envelope(heights: Array, climb: Array) -> Array:
    """The highest profile that keeps its grade and is nowhere over `heights`."""
    return -upper_envelope(-heights, climb)


def profile(ground: Array, minimum: Array, fixed: Array, preferred: Array, climb: Array) -> Array:
    """Heights that keep the grade, and balance cut against fill. All are [stations].

    They are never under `minimum`. As far as the grade then allows, they equal `fixed` where that is not NaN, and after
    that they are at or above `preferred`.
    """
    floor = upper_envelope(np.fmax(minimum, fixed), climb)
    ceiling = np.maximum(lower_envelope(np.where(np.isnan(fixed), np.inf, fixed), climb), floor)
    floor = np.clip(upper_envelope(preferred, climb), floor, ceiling)
    return np.clip((upper_envelope(ground, climb) + lower_envelope(ground, climb)) / 2, floor, ceiling)
