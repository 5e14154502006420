"""Resampling an elevation file onto a world's cells, over the same extent."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.raster import Elevation
from worldbake_pipeline.elevation.void_filling import FilledDem
from worldbake_pipeline.grids.focal import focal_any, focal_max, focal_min
from worldbake_pipeline.grids.window import Window

# The most source cells along a side that are read at once.
READ_SIDE = 2048


def _catmull_rom(t: Array) -> Array:
    return np.where(t < 1, (1.5 * t - 2.5) * t * t + 1, np.where(t < 2, ((2.5 - 0.5 * t) * t - 4) * t + 2, 0))


def _linear(t: Array) -> Array:
    return np.maximum(1 - t, 0)


def _weights(first: int, count: int, cells: int, samples: int, kernel: Callable[[Array], Array]) -> tuple[int, Any]:
    """A kernel's weights along one axis, for `count` cells from `first`, where `cells` span the file's `samples`.

    Returns the first sample used, and a sparse [count, samples used] matrix. Where a cell spans several samples, the
    filter is widened to average them.
    """
    ratio = samples / cells
    spread = max(ratio, 1.0)
    centres = (np.arange(first, first + count) + 0.5) * ratio - 0.5
    support = int(np.ceil(2 * spread))
    taps = np.floor(centres).astype(np.int64)[:, None] + np.arange(1 - support, support + 1)
    weights = kernel(np.abs(taps - centres[:, None]) / spread)
    weights /= weights.sum(axis=1, keepdims=True)
    taps = taps.clip(0, samples - 1)
    rows = np.repeat(np.arange(count), taps.shape[1])
    return int(taps.min()), scipy.sparse.csr_array((weights.ravel(), (rows, (taps - taps.min()).ravel())))


def _interpolator(
    part: Window, world: Window, grid: Window, kernel: Callable[[Array], Array]
) -> tuple[Window, Callable[[Array], Array]]:
    """The samples of a file's `grid` that a part of the world needs, and the function from those to its cells."""
    x, across = _weights(part.x, part.width, world.width, grid.width, kernel)
    z, down = _weights(part.z, part.depth, world.depth, grid.depth, kernel)
    return Window(x, z, across.shape[1], down.shape[1]), lambda samples: (across @ (down @ samples).T).T


def _level_water(samples: Array) -> Array:
    """Bool [z, x]: the samples at 0 m, and those in a level patch of 3 × 3."""
    return focal_any(focal_min(samples, 1) == focal_max(samples, 1), 1) | (samples == 0)


def _keep_coast(heights: Array, sea_share: Array, is_enlarged: bool) -> Array:
    """Put the shore where half of the samples are sea.

    Interpolated heights alone would put it on the first samples of sea, in right angles, and close a fjord.
    """
    if is_enlarged:  # the land comes down to the water, and not to a step at the shore
        share = sea_share.clip(0, 0.5)
        return np.minimum(heights, heights * (1 - 2 * share) / (1 - share), where=heights > 0, out=heights)
    return np.where(sea_share >= 0.5, np.minimum(heights, 0), heights)


def resampler(source: Elevation | FilledDem, world: Window) -> Callable[[Window], Array]:
    """A function from a window of `world` to its heights, as float32 [z, x] in metres.

    Voids are filled first, so that none is smeared. Pass a `FilledDem` to treat those at the edge as sea or outside.
    """
    filled = source if isinstance(source, FilledDem) else FilledDem(source, edge_voids=False)
    if (file := filled.file).grid == world:
        return filled.read
    reduction = max(file.grid.width / world.width, file.grid.depth / world.depth, 1)

    def read_cells(window: Window) -> Array:
        heights = np.empty(window.shape, np.float32)
        for part in window.tiles(max(1, int(READ_SIDE / reduction))):
            needed, cubic = _interpolator(part, world, file.grid, _catmull_rom)
            around = needed.grown(2).clipped(file.grid)
            (samples, sea), inner = filled.read_with_sea(around), needed.within(around)
            cells = cubic(samples[inner])
            if filled is source and reduction == 1 and (water := _level_water(samples)[inner]).any():
                # A cubic ripples beside a shore, which would raise bars offshore. So it fades to linear over water.
                linear = _interpolator(part, world, file.grid, _linear)[1]
                cells += linear(water) * (linear(samples[inner]) - cells)
                sea = sea | (samples == 0)
            if sea[inner].any():
                cells = _keep_coast(cells, cubic(sea[inner]), reduction == 1)
            heights[part.within(window)] = cells
        return heights

    return read_cells
