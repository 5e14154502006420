"""Filling a DEM's voids by multigrid interpolation from the ground around them."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import as_blocks, blur, upsample
from worldbake_pipeline.grids.window import Window

SMOOTHING = 6  # passes of blur over the voids, on each grid


def block_nanmean(heights: Array, step: int) -> Array:
    """The mean of each block's known cells, and NaN where it has none."""
    parts = as_blocks(heights, step)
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
    coarse = inpaint(block_nanmean(heights, 2), guess, levels - 1)
    filled = np.where(void, upsample(coarse, 2, Window.from_shape(heights.shape)), heights)
    for _ in range(SMOOTHING):
        filled = np.where(void, blur(filled, 1), heights)
    return filled
