"""Measures of a height field's shape. Curvature and occlusion take heights in cells, with a halo that they drop."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.resample import blur

SMOOTHING = 3  # passes of blur. Without them, curvature would show little but single cells.
CURVATURE_REACH, OCCLUSION_REACH = SMOOTHING + 1, 128
# Cells east and south, in order around the compass. A ray of whole steps meets its cells exactly, even on a cliff.
HALF_TURN = np.array([(1, 0), (2, 1), (1, 1), (1, 2), (0, 1), (-1, 2), (-1, 1), (-2, 1)])
DIRECTIONS = np.concatenate([HALF_TURN, -HALF_TURN])
SAMPLES = 18  # along each, at distances that grow by a constant factor


def curvature(heights: Array) -> Array:
    """Float32 [z, x], in 1/cell: minus half the Laplacian, so a dome of radius r has 1/r at its top."""
    smooth = blur(heights, SMOOTHING)[SMOOTHING:-SMOOTHING, SMOOTHING:-SMOOTHING]
    own = smooth[1:-1, 1:-1]
    return (
        (own - smooth[:-2, 1:-1]) + (own - smooth[2:, 1:-1]) + (own - smooth[1:-1, :-2]) + (own - smooth[1:-1, 2:])
    ) / 2


def summit_surface(heights: Array, spread: float) -> Array:
    """Float32 [z, x]: a smooth sheet that rests on the crests, and sags into valleys much wider than `spread` cells."""
    sheet = heights
    for _ in range(round(spread**2)):
        sheet = np.maximum(blur(sheet, 2), heights)
    return sheet


@kernel
def _open_sky(heights: Array, offsets: Array, weights: Array, reach: int) -> Array:
    """`offsets` is [direction, sample, 2]: cells east and south. `weights` is each direction's share."""
    out = np.zeros((heights.shape[0] - 2 * reach, heights.shape[1] - 2 * reach), np.float32)
    horizon, one = np.empty(out.shape[1], np.float32), np.float32(1)
    for z in range(out.shape[0]):
        own, sky = heights[z + reach, reach:], out[z]
        for direction in range(len(offsets)):
            ray, weight = offsets[direction], weights[direction]
            horizon.fill(0)
            for sample in range(len(ray)):
                east, south = ray[sample, 0], ray[sample, 1]
                far, per_cell = heights[z + reach + south, reach + east :], np.float32(1 / np.hypot(east, south))
                for x in range(sky.size):
                    horizon[x] = max(horizon[x], (far[x] - own[x]) * per_cell)
            for x in range(sky.size):
                sky[x] += weight / (one + horizon[x] * horizon[x])
    return out


def occlusion(heights: Array) -> Array:
    """Float32 [z, x]: the share of an even sky's light that reaches a level patch at each cell.

    That is the mean of cos² of the horizon's angle.
    """
    turns, lengths = np.arctan2(*DIRECTIONS.T[::-1]), np.hypot(*DIRECTIONS.T)
    sectors = (np.roll(turns, -1) - np.roll(turns, 1)) % (2 * np.pi)
    steps = np.geomspace(1, OCCLUSION_REACH // lengths, SAMPLES, axis=1).round().astype(np.int64)
    weights, offsets = (sectors / sectors.sum()).astype(np.float32), DIRECTIONS[:, None] * steps[..., None]
    return _open_sky(np.ascontiguousarray(heights), np.ascontiguousarray(offsets), weights, OCCLUSION_REACH).clip(max=1)
