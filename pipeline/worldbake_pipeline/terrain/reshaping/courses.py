"""A local river's drawn course: the water that it starts and ends on, and the reach that it replaces."""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.features.landforms import River
from worldbake_pipeline.terrain.reshaping.extent import MARGIN, RIVER_VALLEY
from worldbake_pipeline.terrain.reshaping.local_land import (
    LocalLand,
    NeedsRoom,
    as_line,
    as_points,
    distances_along,
    place_of,
    refusal,
    values_along,
)
from worldbake_pipeline.terrain.reshaping.local_rivers import LARGE, NO_NODES
from worldbake_pipeline.terrain.sketch.geometry import shape_of, smooth_line
from worldbake_pipeline.terrain.sketch.junctions import SNAP

USUAL_WIDTH = 3.0  # cells across a new river at its source
GATHERED = 60.0  # cells of water that it gains in each cell of its course
UPHILL = 2.0  # grains by which the water at its end may lie over the ground at its source
LEAST_GRADE = 0.002
LONGEST_SEARCH = 1024  # cells across the window in which the reach to replace is sought


class DrawnCourse(NamedTuple):
    """The arrays but the last are [points]."""

    points: Array
    heights: Array  # metres, where they are given, and else NaN
    widths: Array  # cells, likewise
    inflow: Array  # the water that joins it, in world cells
    source: int  # the node of the land's rivers that it leaves, or -1
    mouth: int  # and that it joins
    replaced: Array  # bool [nodes]: those between the two


def _near(land: LocalLand, point: complex) -> Array:
    """The nodes that an end may be meant to lie on: the largest river's first, and each river's nearest first."""
    rivers = land.rivers
    gaps = np.abs(rivers.points - point)
    nodes = np.flatnonzero(gaps < SNAP + rivers.radius)
    return nodes[np.argsort(gaps[nodes] / SNAP - np.log(rivers.drained[nodes] + 1), kind="stable")]


def _ends(feature: River, land: LocalLand) -> tuple[int, int, bool]:
    """Its source and its mouth, and whether the one's water runs to the other already."""
    rivers = land.rivers
    sources, mouths = (_near(land, complex(*feature.path[end])) for end in (0, -1))
    for source in sources.tolist():
        if (found := mouths[rivers.below(rivers.mask(source))[mouths] & ~np.isin(mouths, sources)]).size:
            return source, int(found[0]), True
    if sources.size and mouths.size:
        if rivers.below(rivers.mask(mouths[0]))[sources].any():
            raise refusal(feature, "runs against the river that it starts and ends on. Draw it from upstream down.")
        # The river may leave the window and come back to the mouth.
        inland = land.window.grown(-1)
        leaves = rivers.below(rivers.mask(sources[0])) & ~inland.holds(rivers.points.real, rivers.points.imag)
        enters = rivers.above(rivers.mask(mouths[0])) & ~inland.holds(rivers.points.real, rivers.points.imag)
        same = enters & (rivers.drained > 0.9 * rivers.drained[sources[0]])
        may_return = rivers.surface[same].min(initial=np.inf) <= rivers.surface[leaves].max(initial=-np.inf)
        if may_return and min(land.window.shape) < min(2 * shape_of(feature).length, LONGEST_SEARCH, *land.recipe.size):
            raise NeedsRoom
    return int(sources[0]) if sources.size else -1, int(mouths[0]) if mouths.size else -1, False


def _first_water(land: LocalLand, points: Array, clear: Array, others: Array, own: Array) -> tuple[int, int] | None:
    """The first of some points that lies in standing water or by one of the `others`, and that node or -1.

    `own` is the levels of the standing water that it may pass through.
    """
    rivers, nodes = land.rivers, np.flatnonzero(others)
    levels = land.water_levels[land.cells(points)]
    is_wet = np.isfinite(levels) & ~np.isin(levels, own)
    is_wet &= ~np.logical_and.accumulate(land.is_wet[land.cells(points)])  # it may start in a lake
    met = np.full(points.size, -1)
    if nodes.size:
        gaps, nearest = scipy.spatial.KDTree(as_line(rivers.points[nodes])).query(as_line(points))
        met = np.where(gaps < clear + rivers.radius[nodes[nearest]], nodes[nearest], -1)
    found = np.flatnonzero(is_wet | (met >= 0))
    return (int(found[0]), int(met[found[0]])) if found.size else None


def plan_course(feature: River, land: LocalLand, warnings: list[str]) -> DrawnCourse:
    """A river that meets a lake, the sea or a large river on its way ends there."""
    rivers, path = land.rivers, np.array(feature.path)
    source, mouth, replaces = _ends(feature, land)
    for end, node in ((0, source), (-1, mouth)):
        path[end] = (
            as_line(rivers.points[[node]])[0] if node >= 0 else path[end].clip(0, np.array(land.recipe.size) - 1)
        )
    points = as_points(smooth_line(path, 7, 2))
    points[[0, -1]] = as_points(path[[0, -1]])
    heights, widths = (values_along(values, path, points.size) for values in (feature.heights, feature.widths))
    if feature.delta:
        warnings.append(f"{feature.label} is local, and so builds no delta")
    replaced, inflow = rivers.mask(NO_NODES), np.full(points.size, 2 * GATHERED)
    inflow[0] = (1000 * np.append(widths[np.isfinite(widths)], USUAL_WIDTH)[0] / land.recipe.rivers.width) ** 2
    others, radius = rivers.radius >= LARGE, np.nan_to_num(widths, nan=USUAL_WIDTH) / 2
    if replaces:
        replaced = rivers.below(rivers.mask(source)) & rivers.above(rivers.mask(mouth)) & ~rivers.mask([source, mouth])
        room = land.window.grown(-MARGIN - RIVER_VALLEY)
        x, z = rivers.points[replaced].real, rivers.points[replaced].imag
        (width, depth), edge = land.recipe.size, MARGIN + RIVER_VALLEY + 1
        if not room.holds(x.clip(edge, width - edge), z.clip(edge, depth - edge)).all() and min(room.shape) > 0:
            raise NeedsRoom
        inflow[:], inflow[0] = 0, rivers.drained[source]
        others &= ~rivers.above(rivers.mask(mouth))  # its tributaries will join the new course
    for node, end in ((source, 0), (mouth, -1)):  # it leaves and meets its own rivers at a narrow angle, maybe
        if node >= 0:
            others &= np.abs(rivers.points - points[end]) > 3 * (rivers.radius + radius[end]) + 2 * SNAP
    if met := _first_water(land, points, radius + 2, others, rivers.surface[[source, mouth] if replaces else []]):
        last, mouth, left = max(met[0], 1), met[1], distances_along(points[met[0] :])[-1]
        if replaces or met[0] < 2:
            raise refusal(feature, f"runs into other water at {place_of(points[last])}. Draw it round that.")
        if left > 3 * SNAP and not land.is_wet[land.cells(points[last:])].all():
            warnings.append(f"{feature.label} ends in the water at {place_of(points[last])}, {left:.0f} cells early")
        points, heights, widths, inflow = (values[: last + 1] for values in (points, heights, widths, inflow))
        points[-1] = rivers.points[mouth] if mouth >= 0 else np.round(points[-1])
    course = DrawnCourse(points, heights, widths, inflow, source, mouth, replaced)
    _check_fall(feature, land, course)
    return course


def end_levels(land: LocalLand, course: DrawnCourse) -> tuple[float, float]:
    """Of the water that it leaves, or inf; and of the water that it enters, or −inf."""
    standing = land.water_levels[land.cells(course.points[[0, -1]])]
    top, bottom = (
        float(land.rivers.surface[node] if node >= 0 else level)
        for node, level in zip((course.source, course.mouth), standing, strict=True)
    )
    return top if np.isfinite(top) else np.inf, bottom


def _check_fall(feature: River, land: LocalLand, course: DrawnCourse) -> None:
    (top, bottom), given = end_levels(land, course), course.heights[np.isfinite(course.heights)]
    start = top if np.isfinite(top) else max(land.at(land.ground, course.points[:1])[0], *given[:1], -np.inf)
    if bottom > start + UPHILL * land.grain * np.isinf(top):
        raise refusal(
            feature, f"would run uphill, from {start:.1f} m to the water at {bottom:.1f} m. Draw it from its source."
        )
    if given.size and not bottom - land.grain <= given.min() <= given.max() <= top + land.grain:
        limits = [f"under {top:.1f} m"] * int(np.isfinite(top)) + [f"over {bottom:.1f} m"] * int(np.isfinite(bottom))
        raise refusal(feature, f"needs heights {' and '.join(limits)}, by the water at its ends")


def highest_surface(land: LocalLand, course: DrawnCourse) -> Array:
    """The most that its water may stand at each point, so that it spreads its fall along its course."""
    (top, bottom), along = end_levels(land, course), distances_along(course.points)
    start = top if np.isfinite(top) else float(land.at(land.ground, course.points[:1])[0])
    bottom = bottom if np.isfinite(bottom) else start - LEAST_GRADE * land.recipe.cell_size * along[-1]
    return np.where(np.isfinite(course.heights), course.heights, np.interp(along, along[[0, -1]], [start, bottom]))
