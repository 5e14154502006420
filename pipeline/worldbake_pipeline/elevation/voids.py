"""Filling the holes in an elevation file from the ground around them."""

from collections.abc import Callable

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.files import Elevation
from worldbake_pipeline.grids.resample import blocks, blur, upsample
from worldbake_pipeline.grids.window import Window

OVERVIEW_SIDE = 2048
TILE = 2048
SMOOTHING = 6


def _known_mean(heights: Array, step: int) -> Array:
    """The mean of each block's known cells, and NaN where it has none."""
    parts = blocks(heights, step)
    with np.errstate(invalid="ignore"):
        return (np.nansum(parts, axis=(1, 3)) / np.isfinite(parts).sum(axis=(1, 3))).astype(np.float32)


def inpaint(heights: Array, guess: Array | None = None, levels: int = 64) -> Array:
    """The [z, x] heights with their NaNs filled smoothly, from coarse to fine. The input is not changed.

    The grid is halved until it has no NaN, or `levels` times. In the second case `guess`, which has that coarsest
    grid's shape, fills the NaNs that are left.
    """
    void = np.isnan(heights)
    if not void.any():
        return heights
    if levels == 0 and guess is not None:
        return np.where(void, guess, heights)
    coarse = inpaint(_known_mean(heights, 2), guess, levels - 1)
    filled = np.where(void, upsample(coarse, 2, Window(0, 0, *heights.shape[::-1])), heights)
    for _ in range(SMOOTHING):
        filled = np.where(void, blur(filled, 1), heights)
    return filled


def without_voids(file: Elevation) -> Callable[[Window], Array]:
    """A reader of windows that fills their voids, in memory that does not grow with the file.

    Large voids are filled from a coarse overview of the whole file, and small ones from the cells around them.
    """
    levels = max(0, (max(file.grid.shape) - 1) // OVERVIEW_SIDE).bit_length()
    step, overview = 1 << levels, None

    def read(window: Window) -> Array:
        nonlocal overview
        heights = file.read(window)
        if not np.isnan(heights).any():
            return heights
        coarse = file.grid.reduced(step)
        if overview is None:
            overview = np.empty(coarse.shape, np.float32)
            for tile in file.grid.tiles(TILE):
                overview[tile.reduced(step).within(coarse)] = _known_mean(file.read(tile), step)
            if np.isnan(overview).all():
                raise InputError(f"{file.path}: every cell is nodata")
            overview = inpaint(overview)
        around = window.grown((SMOOTHING + 2) * step).snapped(step).clipped(file.grid)
        return inpaint(file.read(around), overview[around.reduced(step).within(coarse)], levels)[window.within(around)]

    return read
