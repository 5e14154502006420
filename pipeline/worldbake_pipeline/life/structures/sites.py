"""Finding a site of each kind in a window, from what is known before any region: the coarse land, rivers and caves.

Each finder returns its best place, or None. It reads only the window and a little around it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import Environment
from worldbake_pipeline.life.structures.survey import LandSurvey
from worldbake_pipeline.recipe.structures import StructureRule
from worldbake_pipeline.store.format.towns import TownSite
from worldbake_pipeline.voxels.scale import Scale

STEP = 4  # cells between samples of the coarse land
RING = 7  # samples from a summit or a pass to the ground that it is compared with
PROMINENCE, SADDLE = 5, 2.0  # blocks that a summit stands over that ring, and that a pass rises and falls
LEAST_FALL, HIGH_FALL = 1.5, 4.0  # blocks. A still higher one is no better.
CROSS = np.array([(0, 1, -1, 0, 0), (0, 0, 0, 1, -1)])[..., None]  # the x and z of a place and of its four sides
BESIDE_ORE = 7  # cells east of a body's middle, so that a shaft leaves the richest part in its wall
SHAFT_TRIES = 24
WIDEST_JUNCTION = 8  # a passage from the middle of a wider cave would not reach the rock


class Spot(NamedTuple):
    x: int
    z: int
    y: int | None = None  # of a cave's floor, of ore, or of the water below a fall
    turns: tuple[int, ...] = (0, 90, 180, 270)  # that suit the site


class Landmarks(NamedTuple):
    """The source `landmarks`."""

    spawn: tuple[int, int]
    towns: Sequence[TownSite]
    heights: Callable[[Array, Array], Array]  # metres on the global grid, at any cells
    key: str  # covers all that siting reads, so regions with the same key can share its results


class SiteInputs(NamedTuple):
    """The values that finders read."""

    survey: LandSurvey
    environment: Environment
    network: Any
    underground: Any
    landmarks: Landmarks


def in_blocks(scale: Scale, metres: Array) -> Array:
    """Blocks above the sea's level."""
    return (metres - scale.datum) / scale.block_height


def _coarse(land: SiteInputs, window: Window, margin: int) -> tuple[Array, Array, Array]:
    """The x, z and height in blocks of samples over a window, and of `margin` more around it."""
    z, x = np.mgrid[
        window.z - STEP * margin : window.south + STEP * margin : STEP,
        window.x - STEP * margin : window.east + STEP * margin : STEP,
    ]
    return x, z, in_blocks(land.survey.scale, land.environment.at(land.environment.smooth, x, z))


def _best(x: Array, z: Array, score: Array) -> Spot | None:
    """The sample with the highest score, if that is above 0."""
    at = score.argmax()
    return Spot(int(x.flat[at]), int(z.flat[at])) if score.flat[at] > 0 else None


def _ring(heights: Array) -> Array:
    """[8, z, x]: how far the ground rises from each inner sample to those around it, clockwise from north."""
    (depth, width), near = np.array(heights.shape) - 2 * RING, round(RING * 0.7)
    steps = (-RING, 0), (-near, near), (0, RING), (near, near), (RING, 0), (near, -near), (0, -RING), (-near, -near)
    around = [heights[RING + south :, RING + east :][:depth, :width] for south, east in steps]
    return np.stack(around) - heights[RING:-RING, RING:-RING]


def _allowed(rule: StructureRule, heights: Array) -> Array:
    return (rule.height[0] <= heights) & (heights <= rule.height[1])


def _land(land: SiteInputs, window: Window, rule: StructureRule) -> Spot | None:
    return Spot(window.x + window.width // 2, window.z + window.depth // 2)


def _has_dry_shaft(land: SiteInputs, spot: Spot, bottom: int, top: int) -> bool:
    """A cave's stream or pool would stay, and block the way down."""
    return bool(land.underground.is_dry(Window(spot.x, spot.z, 1, 1).grown(2), bottom, top))


def gentle_ground(land: SiteInputs, window: Window, rule: StructureRule) -> Spot | None:
    """The flattest place that is well away from water, and if possible has none in the way of a shaft."""
    x, z, heights = _coarse(land, window, 2)
    relief = scipy.ndimage.maximum_filter(heights, 5) - scipy.ndimage.minimum_filter(heights, 5)
    score = land.environment.at(land.environment.ashore, x, z).clip(0, 24) / (3 + relief)
    x, z, score, ground = (values[2:-2, 2:-2].ravel() for values in (x, z, score, heights))
    for at in np.argsort(-score, kind="stable")[:SHAFT_TRIES] if rule.depth[1] else ():
        top, spot = land.survey.scale.sea_level + int(ground[at]), Spot(int(x[at]), int(z[at]))
        if score[at] > 0 and _has_dry_shaft(land, spot, top - rule.depth[1] - 2 * RING, top):
            return spot
    return _best(x, z, score)


def _summit(land: SiteInputs, window: Window, rule: StructureRule) -> Spot | None:
    x, z, heights = _coarse(land, window, RING)
    is_top = (scipy.ndimage.maximum_filter(heights, 2 * RING + 1) == heights) & _allowed(rule, heights)
    x, z, score = (values[RING:-RING, RING:-RING] for values in (x, z, is_top * heights))
    return _best(x, z, score * (_ring(heights).mean(axis=0) < -PROMINENCE))


def _pass(land: SiteInputs, window: Window, rule: StructureRule) -> Spot | None:
    """A saddle. The structure's north and south lie along the way over it."""
    x, z, heights = _coarse(land, window, RING)
    ring = _ring(heights)
    rises, falls = np.minimum(ring[:4], ring[4:]), -np.maximum(ring[:4], ring[4:])
    by_way = np.minimum(falls, np.roll(rises, 2, axis=0))
    x, z, allowed = (values[RING:-RING, RING:-RING] for values in (x, z, _allowed(rule, heights)))
    spot = _best(x, z, score := (by_way.max(axis=0) - SADDLE) * allowed)
    runs_north = by_way[0].flat[score.argmax()] >= by_way[2].flat[score.argmax()]
    return spot and spot._replace(turns=(0, 180) if runs_north else (90, 270))


def _fall(land: SiteInputs, window: Window, rule: StructureRule) -> Spot | None:
    """The foot of the fall that is widest and highest."""
    segments, scale = land.network.segments.near(window), land.survey.scale
    x, z, surface, radius = segments[:, 5:9].T
    drop = (segments[:, 2] - surface) / scale.block_height
    is_fall = (drop >= LEAST_FALL) & (drop >= 0.3 * np.hypot(x - segments[:, 0], z - segments[:, 1]))
    found = is_fall & window.holds(x, z) & _allowed(rule, in_blocks(scale, surface))
    if not found.any():
        return None
    at = (found * radius * drop.clip(max=HIGH_FALL)).argmax()
    return Spot(int(x[at]), int(z[at]), scale.sea_level + math.ceil(in_blocks(scale, surface)[at]))


def _sea_floor(land: SiteInputs, window: Window, rule: StructureRule) -> Spot | None:
    """The most level place at a suitable depth, with a coast in sight."""
    x, z, heights = _coarse(land, window, RING)
    if heights.max() < 0 or heights.min() > 0:
        return None
    relief = scipy.ndimage.maximum_filter(heights, 5) - scipy.ndimage.minimum_filter(heights, 5)
    score = (_allowed(rule, heights + 1) & _allowed(rule, heights - 1) & (heights < -1)) / (1 + relief)
    return _best(*(values[RING:-RING, RING:-RING] for values in (x, z, score)))


def _cave(land: SiteInputs, window: Window, rule: StructureRule) -> Spot | None:
    """The highest junction, which is the soonest found from above."""
    low, high = (land.survey.scale.sea_level + blocks for blocks in rule.height)
    junctions = [one for one in land.underground.junctions(window) if one.radius <= WIDEST_JUNCTION]
    y, x, z = max(((one.y, one.x, one.z) for one in junctions if max(low, 8) <= one.y <= high), default=(0, 0, 0))
    return Spot(int(x), int(z), int(y)) if y else None


def _ore(land: SiteInputs, window: Window, rule: StructureRule) -> Spot | None:
    """The body of ore that a shaft reaches most easily, from level and dry ground."""
    found = land.underground.lodes(window._replace(x=window.x - BESIDE_ORE))
    if not (lodes := [(lode.x + BESIDE_ORE, lode.z, lode.y) for lode in found if lode.y > 4]):
        return None
    (x, z, y), environment, scale = np.array(sorted(lodes)).T, land.environment, land.survey.scale
    around = x + 2 * STEP * CROSS[0], z + 2 * STEP * CROSS[1]
    ground = in_blocks(scale, environment.at(environment.smooth, *around))
    depth = scale.sea_level + ground[0] - y
    suits = (environment.at(environment.ashore, x, z) > 3 * STEP) & _allowed(rule, ground[0]) & (depth < rule.depth[1])
    score = suits / (8 + np.ptp(ground, axis=0) + depth / 16)
    for at in np.argsort(-score, kind="stable")[: np.count_nonzero(score)]:
        spot = Spot(int(x[at]), int(z[at]), int(y[at]))
        if _has_dry_shaft(land, spot, int(y[at]), int(y[at] + depth[at])):
            return spot
    return None


# Each site's finder, and the cells that it searches to each side of a square's own point.
FINDERS: dict[str, tuple[Callable[[SiteInputs, Window, StructureRule], Spot | None], int]] = {
    "land": (_land, 0),
    "summit": (_summit, 112),
    "pass": (_pass, 112),
    "fall": (_fall, 112),
    "sea_floor": (_sea_floor, 64),
    "cave": (_cave, 28),
    "ore": (_ore, 96),
}


def near_spawn(land: SiteInputs, rule: StructureRule, random: np.random.Generator, clear: int) -> Spot:
    """A broad rise, which is neither sea nor lake, within the rule's distances if the land has one there."""
    assert rule.near_spawn
    (least, most), whole, (x, z) = rule.near_spawn, land.survey.whole, land.landmarks.spawn
    apart, angle = max(most, 1) * np.sqrt(random.random(512)), 2 * np.pi * random.random(512)
    x = (x + apart * np.cos(angle)).clip(min(clear, whole.width // 2), max(whole.width - clear, whole.width // 2))
    z = (z + apart * np.sin(angle)).clip(min(clear, whole.depth // 2), max(whole.depth - clear, whole.depth // 2))
    offsets = RING * STEP * CROSS
    xs, zs = (x + offsets[0]).clip(0, whole.width - 1), (z + offsets[1]).clip(0, whole.depth - 1)
    metres = land.landmarks.heights(xs.astype(np.int64).ravel(), zs.astype(np.int64).ravel())
    heights = in_blocks(land.survey.scale, metres.reshape(xs.shape))
    is_free = np.ones(len(x), np.bool_)
    for town in land.landmarks.towns:
        is_free &= np.hypot(x - town.x, z - town.z) > town.radius + clear + 64
    is_land, is_rise = heights.min(axis=0) > 2, heights[0] > heights[1:].mean(axis=0)
    score = 8000 * is_land + 4000 * is_free + 2000 * is_rise + 1000 * (apart >= least)
    best = (score + heights.min(axis=0).clip(-500, 12) - np.ptp(heights, axis=0)).argmax()
    return Spot(int(x[best]), int(z[best]))
