"""Fitting new ground to regions that another release baked, whose ground came out slightly different.

A region's *edge* is its ground and its plants in a band on both sides of its border. A neighbour takes that band as it
is, so both agree on every slope, bank and tree there. Beyond it, the difference between the two grounds fades away.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window

BAND = 12  # cells on each side of a border: past the widest crown, and the ground that it stands on
FADE = 128  # cells


class EdgeStrip(NamedTuple):
    """One side of a region's edge."""

    window: Window
    values: Array  # float32 [maps, z, x]
    outside: Window  # its outermost row or column


def edge_windows(region: Window, whole: Window) -> list[tuple[Window, Window]]:
    """`EdgeStrip.window` and `EdgeStrip.outside` for each side of a region that is not the world's edge."""
    (x, z, width, depth), across = region.grown(BAND).clipped(whole), 2 * BAND
    sides = (
        (region.z > 0, Window(x, z, width, across), Window(x, z, width, 1)),
        (region.x > 0, Window(x, z, across, depth), Window(x, z, 1, depth)),
        (region.south < whole.depth, Window(x, region.south - BAND, width, across), Window(x, z + depth - 1, width, 1)),
        (region.east < whole.width, Window(region.east - BAND, z, across, depth), Window(x + width - 1, z, 1, depth)),
    )
    return [(window.clipped(whole), outside) for is_inland, window, outside in sides if is_inland]


def _spread(line: Window, difference: Array, window: Window) -> tuple[Array, Array]:
    """A line's difference, [maps, cells], over a window, and each cell's distance from the line.

    A cell takes the mean of as much of the line as it is far from it, so that small bumps leave no long streaks.
    """
    z, x = np.ogrid[window.z : window.south, window.x : window.east]
    along, aside = (x - line.x, z - line.z) if line.depth == 1 else (z - line.z, x - line.x)
    count = difference.shape[1]
    nearest = along.clip(0, count - 1)
    distance = np.sqrt((along - nearest) ** 2 + aside**2)
    first, last = (nearest - distance.astype(int)).clip(0), (nearest + distance.astype(int) + 1).clip(0, count)
    sums = np.pad(np.cumsum(difference, axis=1, dtype=np.float64), ((0, 0), (1, 0)))
    return (sums[:, last] - sums[:, first]) / (last - first), distance


def paste_strips(maps: Array, window: Window, strips: Sequence[EdgeStrip]) -> Array:
    """Overwrite `maps`, [maps, z, x] over a window, with the strips' values, and return it."""
    for strip in strips:
        if window.overlaps(strip.window):
            shared = strip.window.clipped(window)
            maps[:, *shared.within(window)] = strip.values[:, *shared.within(strip.window)]
    return maps


def fit_to_strips(
    maps: Array, window: Window, strips: Sequence[EdgeStrip], difference: Callable[[EdgeStrip], Array]
) -> Array:
    """A copy of `maps`, float32 [maps, z, x] over a window, that meets the strips.

    `difference` gives, for a strip, its values less the new ground's along its `outside`: [maps, cells].
    """
    change, weights = np.zeros(maps.shape), np.zeros(window.shape)
    for strip in strips:
        if window.overlaps(near := strip.outside.grown(FADE)):
            part = (near := near.clipped(window)).within(window)
            spread, distance = _spread(strip.outside, difference(strip), near)
            fade = smoothstep(FADE, 0, distance)
            weight = fade / (distance**2 + 0.01)
            change[:, *part] += weight * fade * spread
            weights[part] += weight
    return paste_strips(maps + (change / np.maximum(weights, 1e-30)).astype(np.float32), window, strips)
