"""The large forms that a blockout stands for. Heights and distances are in any one unit.

A wall marks the middle of a slope, so the ground is held there and stretched like a membrane over the terraces between.
Ramps and cones are held as they are. So are a mesa's top, a basin's floor, the sea, and the middle of any other top.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.resample import blur, halve, smoothstep, upsample
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.landscape.blockout.recognition import level_ground

APRON = 0.05  # of the map's side: how far from a wall a terrace is still tilted
# A summit stands this share of the relief above its saddle, and a basin lies this far below its rim.
PROMINENCE = 0.015
LEAST_BASIN = 12  # cells
FULLNESS = 0.6  # of a basin, by depth. Its rim then has room to be worn down.
RELAXING = 120  # steps on each grid


class Forms(NamedTuple):
    """Float32 [z, x]. The last three are NaN where there is no such thing."""

    heights: Array  # 0 in the sea
    summits: Array  # the height of each top that is no mesa, in its middle
    mesas: Array  # the height of each, over its top
    lakes: Array  # the level of the lake in each basin


def _pieces(mask: Array) -> Iterator[Array]:
    labels, count = scipy.ndimage.label(mask, np.ones((3, 3)))
    return (labels == label for label in range(1, count + 1))


def _tops(heights: Array, least: float) -> Iterator[Array]:
    """The highest cells of each summit whose prominence is at least `least`."""
    peaks, seen = heights == scipy.ndimage.maximum_filter(heights, 3), np.zeros(heights.shape, np.bool_)
    peaks &= heights > heights.min() + least
    while (left := peaks & ~seen).any():
        top = np.unravel_index(np.where(left, heights, -np.inf).argmax(), heights.shape)
        labels = scipy.ndimage.label(heights > heights[top] - least)[0]
        seen |= (around := labels == labels[top])
        if heights[around].max() <= heights[top]:
            yield around & (heights >= heights[top] - least / 3)


def _is_mesa(heights: Array, top: Array, inward: Array, sea: Array) -> bool:
    """A mesa's top is wider than its wall is high, and it stands alone on a wider terrace."""
    radius, away = float(inward.max()), distance_to(top)
    foot = (away > 0.5 * radius) & (away <= radius) & ~sea
    if foot.sum() < 0.3 * top.sum():
        return False
    low, usual = np.quantile(heights[foot], [0.25, 0.5])
    wall = float(heights[top].max() - usual)
    beyond = heights[(away > 1.5 * radius) & (away <= 2.5 * radius) & ~sea]
    alone = not beyond.size or min(low, np.quantile(beyond, 0.4)) > usual - 0.3 * wall
    return bool(alone and radius > max(1.1 * wall, 3))


def _stretch(heights: Array, weights: Array) -> Array:
    """A membrane that is drawn to the heights by springs of these weights, from coarse grids to fine."""
    if min(heights.shape) < 32:
        surface = heights
    else:
        coarse = halve(weights)
        surface = upsample(_stretch(halve(heights * weights) / coarse, 4 * coarse), 2, Window.from_shape(heights.shape))
    for _ in range(RELAXING):
        surface = (4 * blur(surface, 1) + weights * heights) / (4 + weights)
    return surface


def _lakes(heights: Array, sea: Array, least: float) -> Array:
    spill, lakes = fill(heights, sea), np.full(heights.shape, np.nan, np.float32)
    for basin in _pieces(scipy.ndimage.binary_opening(spill > heights + least / 4)):
        floor, rim = heights[basin].min(), spill[basin].min()
        if rim - floor >= least and basin.sum() >= LEAST_BASIN:
            level = floor + FULLNESS * (rim - floor)
            lakes[basin & (heights < level)] = level
    return lakes


def large_forms(blockout: Array, sea: Array) -> Forms:
    """`blockout` is float32 [z, x], in units of its cells' width, and `sea` is bool."""
    blockout = np.where(sea, np.float32(0), blockout)
    level, least = level_ground(blockout), max(PROMINENCE * float(np.ptp(blockout)), 1e-3)
    heights, lakes = blur(blockout, 2), _lakes(blockout, sea, least)
    unevenness = np.abs(heights - blur(heights, 6)) / (scipy.ndimage.morphological_gradient(heights, 3) + least / 50)
    weights = smoothstep(0.25, 0.1, unevenness) * ~level * (distance_to(sea) > 3)
    summits, mesas = np.full((2, *heights.shape), np.nan, np.float32)
    for top in _tops(blockout, least):
        inward = distance_to(~np.pad(top, 1))[1:-1, 1:-1]
        if level[top].mean() > 0.5 and _is_mesa(blockout, top, inward, sea):
            mesas[held := top] = blockout[top].max()
        else:
            summits[held := inward >= 0.85 * inward.max()] = blockout[top].max()
        weights[held], heights[held] = 8, blockout[held]
    held = sea | (np.isfinite(lakes) & (distance_to(np.isnan(lakes)) > 1))
    weights[held], heights[held] = 8, blockout[held]
    weights += np.float32((APRON * max(heights.shape)) ** -2)
    return Forms(_stretch(heights, weights.astype(np.float32)) * ~sea, summits, mesas, lakes)
