"""The rough forms of local landforms, before erosion. Each takes heights on the grid, and returns new ones."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.recipe.features.landforms import Gorge, Pass, Peak, Plateau, Ridge, Trough, Valley
from worldbake_pipeline.terrain.reshaping.extent import SCARP, TROUGH_MOUTH, USUAL_PASS, foot_of
from worldbake_pipeline.terrain.reshaping.local_land import (
    PITCH,
    LocalLand,
    as_points,
    distances_along,
    refusal,
    values_along,
)
from worldbake_pipeline.terrain.sketch.geometry import shape_of, smooth_line

CONCAVITY = 1.45  # of a mountain's flanks
SPURS = 0.36  # the share of its radius by which its contours stray
SADDLES = 0.3  # the most by which a crest dips between its summits, as a share of its rise
FLOOR_GRADE, PASS_GRADE = 0.004, 0.12  # the gentlest fall of a valley's floor, and the usual one from a saddle
# The share of a trough's half-width that is floor, and how much of the usual erosion its walls get.
TROUGHS: dict[type[Trough], tuple[float, float]] = {Valley: (0.4, 0.8), Gorge: (0.4, 0.25)}


class Form(NamedTuple):
    heights: Array
    softness: Array | float = 1.0  # the share of the usual erosion in each cell
    # Brings eroded heights back to those that were asked for.
    restore: Callable[[Array], Array] = lambda heights: heights
    # Says how the final heights fall short of those, if they do.
    shortfall: Callable[[Array], str | None] = lambda _: None


def smoothed(field: Array, cells: float) -> Array:
    """By a Gaussian of about so many world cells, at a cost that does not grow with them."""
    for _ in range(3):
        field = scipy.ndimage.uniform_filter(field, 2 * round(cells / PITCH) + 1, mode="nearest")
    return field


def _along(values: Array, cells: float) -> Array:
    """Smooth the values at points that are a cell apart."""
    return np.asarray(scipy.ndimage.gaussian_filter1d(values.astype(np.float64), cells, mode="nearest"))


def _spread(values: Array, owners: Array, distance: Array, radius: float) -> Array:
    """A line's values over the grid. They blend away from it, where the nearest point would jump."""
    exact = values[owners].astype(np.float32)
    return exact + (smoothed(exact, radius / 5) - exact) * smoothstep(0, radius / 4, distance)


def _missed(wanted: float, reached: float, rise: float, land: LocalLand) -> str | None:
    if abs(reached - wanted) <= max(0.15 * abs(rise), 2 * land.grain):
        return None
    return f"is {reached:.0f} m high, and not {wanted:.0f} m, since a river, a delta or protected land is too near"


def _crest(feature: Peak | Ridge, land: LocalLand) -> tuple[Array, Array, Array]:
    """Its points, a cell apart; the cells from each to the foot; and each one's given height, or NaN."""
    foot = foot_of(feature, land.recipe.cell_size)
    if isinstance(feature, Peak):
        return np.array([complex(*feature.at)]), np.array([foot]), np.array([feature.height])
    path = np.array(feature.path)
    points = as_points(smooth_line(path, foot / 12, 1))
    usual = feature.width or 2 * foot
    widths = values_along([width or usual for width in feature.widths] or [usual] * len(path), path, points.size)
    return points, widths / 2, values_along(feature.heights, path, points.size)


def mountain(feature: Peak | Ridge, land: LocalLand) -> Form:
    """Raises the land under a summit or a crest, or lowers it by pressing its relief down toward its valleys."""
    points, radii, given = _crest(feature, land)
    (distance, owners), radius = land.nearest(points), float(radii.mean())
    out = distance / _spread(radii, owners, distance, radius)
    spurs = land.noise("spurs", 0.9 * radius, 4, ridged=True)
    spurs = ((spurs - spurs.mean()) / (2 * spurs.std() + 1e-6)).clip(-1, 1)
    near = (1 - out * (1 + SPURS * (1 - spurs))).clip(0)
    flanks, core = near**CONCAVITY, smoothstep(1, 0.3, out)

    def crest_of(heights: Array) -> Array:
        return land.at(scipy.ndimage.maximum_filter(heights, 2 * int(radius / 40) + 1), points)

    before = crest_of(land.ground)
    if (is_given := np.isfinite(given)).all():
        wanted = given
    elif is_given.any():  # beyond the given heights, it runs out into the land
        ends = np.flatnonzero(is_given | np.isin(np.arange(points.size), (0, points.size - 1)))
        wanted = before + np.interp(np.arange(points.size), ends, np.nan_to_num(given - before)[ends])
    elif before.max() > feature.height:
        wanted = np.minimum(before, feature.height - 0.15 * (before.max() - before))
    else:
        dips, along = land.at(land.noise("saddles", 1.3 * radius, 2), points), distances_along(points)
        share = 1 - SADDLES * (dips.max() - dips) / max(float(np.ptp(dips)), 0.5)
        share *= 0.6 + 0.4 * smoothstep(0, radius, np.minimum(along, along[-1] - along))
        wanted = before + (feature.height - before) * share / share.max()

    def bring(heights: Array) -> Array:
        rise = _along(wanted - crest_of(heights), radius / 16)
        heights = heights + flanks * _spread(rise.clip(0), owners, distance, radius)
        ceiling = _spread(wanted, owners, distance, radius)
        valleys = smoothed(scipy.ndimage.minimum_filter(heights, 2 * int(radius / 2 / PITCH) + 1), radius / 4)
        tops = smoothed(scipy.ndimage.maximum_filter(heights, 2 * int(radius / 8 / PITCH) + 1), radius / 10)
        valleys = np.minimum(valleys, ceiling - 0.25 * (tops - ceiling).clip(0))
        crest = np.maximum(_spread(crest_of(heights), owners, distance, radius), ceiling)
        pressed = ((crest - ceiling) / np.maximum(crest - valleys, 1e-3)).clip(0, 1)
        return (heights - core * pressed * (heights - valleys).clip(0)).astype(np.float32)

    # A high mountain buries the old relief, or its summit would lie on whichever old knoll was near.
    cover = flanks * _spread((wanted - before).clip(0), owners, distance, radius)
    buried = smoothstep(0, 0.4 * radius * land.recipe.cell_size, cover)
    ground = land.ground + buried * (smoothed(land.ground, radius / 6) - land.ground)

    def shortfall(heights: Array) -> str | None:
        return _missed(float(wanted.max()), float(crest_of(heights).max()), np.abs(wanted - before).max(), land)

    return Form(bring(ground), restore=bring, shortfall=shortfall)


def plateau(feature: Plateau, land: LocalLand) -> Form:
    """A cliff over a slope of scree, with bays and headlands. Higher ground is cut back from it."""
    outside, size = land.outside(shape_of(feature)), land.recipe.cell_size
    beyond = outside - 8 - 9 * land.noise("bays", 70, 4).clip(-1, 1)
    top = feature.height + land.grain * land.noise("swells", 60, 3)
    rise = top - land.ground
    run = smoothed(np.abs(rise) / size * 1.3 + 8, 12).clip(8, SCARP - 18)
    out = (beyond / run).clip(0, 1)
    raised = 0.45 * smoothstep(0.22, 0, out) + 0.55 * (1 - out) ** 1.7
    heights = land.ground + rise * np.where(rise > 0, raised, smoothstep(1, 0, (beyond / (SCARP - 18)).clip(0, 1)))

    def shortfall(heights: Array) -> str | None:
        inside = outside <= max(outside.min(), 0)
        return _missed(feature.height, float(np.median(heights[inside])), np.abs(rise[inside]).max(), land)

    return Form(heights.astype(np.float32), 0.04 + 0.6 * smoothstep(-8, 6, beyond), shortfall=shortfall)


def _cut(land: LocalLand, points: Array, floors: Array, half_width: float, floor_share: float) -> tuple[Array, Array]:
    """The ground with a trough cut down to `floors` along a line, and each cell's place on its wall, from 0 to 1."""
    distance, owners = land.nearest(points)
    out = distance / half_width * (1 + 0.25 * land.noise("walls", 1.6 * half_width).clip(-0.65, 1))
    wall = ((out - floor_share) / (1 - floor_share)).clip(0, 1)
    floor = _spread(floors, owners, distance, half_width) + 0.015 * land.recipe.cell_size * distance
    floor += 0.6 * land.grain * land.noise("floor", 50, 3) * smoothstep(0, 8, distance)
    return (land.ground - (land.ground - floor).clip(0) * smoothstep(1, 0, wall)).astype(np.float32), wall


def trough(feature: Trough, land: LocalLand) -> Form:
    """Its floor lies `depth` under its rims, but no lower than the ground at its mouth, over which it must drain."""
    half, path = feature.width / 2, np.array(feature.path)
    if np.subtract(*land.at(smoothed(land.ground, half / 2), as_points(path[[0, -1]]))) < 0:
        path = path[::-1]
    gap = np.abs(land.points - complex(*path[-1]))
    ground = np.maximum(land.ground, land.water_levels)
    mouth = np.where(gap < 0.1 * feature.width + TROUGH_MOUTH, ground + 1e-3 * gap * land.grain, np.inf).argmin()
    path = np.vstack([path, (land.points.flat[mouth].real, land.points.flat[mouth].imag)])
    points = as_points(smooth_line(path, min(half / 2, 16), 1))
    heading, along = np.gradient(points), distances_along(points)
    aside = 1j * half * heading / (np.abs(heading) + 1e-9)
    sides = [land.at(ground, points + side * aside) for side in (-1, 0, 1)]
    rims = _along(np.maximum((sides[0] + sides[2]) / 2, sides[1]), half / 2 + 4)
    # It deepens from its head, and then falls all the way.
    fall = FLOOR_GRADE * land.recipe.cell_size * (along[-1] - along)
    floors = rims - feature.depth * (0.3 + 0.7 * smoothstep(0, min(2 * half, along[-1] / 3), along))
    floors = np.maximum(_along(np.minimum.accumulate(floors - fall), 8), ground.flat[mouth]) + fall
    floor_share, softness = TROUGHS[type(feature)]
    heights, wall = _cut(land, points, floors, half, floor_share)

    def shortfall(heights: Array) -> str | None:
        if (depth := float((rims - land.at(heights, points)).max())) > 0.6 * feature.depth:
            return None
        return f"is only {depth:.0f} m deep, since it must drain. Draw it on to lower ground."

    return Form(heights, softness * (0.02 + smoothstep(0.1, 0.6, wall)), shortfall=shortfall)


def saddle(feature: Pass, land: LocalLand) -> Form:
    """A notch across the high ground, toward the lowest land on each side."""
    half, at = (feature.width or USUAL_PASS) / 2, np.array([complex(*feature.at)])
    if (ground := float(land.at(land.ground, at)[0])) < feature.height - land.grain:
        raise refusal(feature, f"is at {feature.height:g} m, over the ground at {ground:.0f} m. Raise a ridge first.")
    length, turns = 2.7 * half, np.exp(2j * np.pi * np.arange(36) / 36)
    steps = np.arange(1, int(length) + 1)
    rays = land.at(land.ground, (at + turns[:, None] * steps).ravel()).reshape(turns.size, -1)
    costs = rays.mean(axis=1) + rays[:, -1]
    first = int((costs + np.roll(costs, 18)).argmin())
    second = min((np.arange(-3, 4) + first + 18) % 36, key=costs.__getitem__)
    points = np.concatenate([at + turns[first] * steps[::-1], at, at + turns[second] * steps])

    def side(ray: Array) -> Array:
        """It falls toward the land at its end, or rises to it."""
        end = max(ray[-1], feature.height - 3 * PASS_GRADE * land.recipe.cell_size * length)
        return feature.height + (end - feature.height) * (steps / length) ** 1.5

    floors = np.concatenate([side(rays[first])[::-1], [feature.height], side(rays[second])])
    heights, wall = _cut(land, points, floors, half, 0.05)

    def shortfall(heights: Array) -> str | None:
        if (highest := float(land.at(heights, points).max())) <= feature.height + 3 * land.grain:
            return None
        return f"leads up to {highest:.0f} m, since the high ground is too broad for it. Give it more width."

    return Form(heights, 0.05 + 0.8 * smoothstep(0.1, 0.7, wall), shortfall=shortfall)


FORMS: dict[str, Callable[[Any, LocalLand], Form]] = {
    "peak": mountain,
    "ridge": mountain,
    "plateau": plateau,
    "valley": trough,
    "gorge": trough,
    "pass": saddle,
}
