"""Wave erosion of exposed coasts: a cliff, a wave-cut platform, and stacks where the rock is hard.

Retreat grows with the fetch and with the softness of the rock. Sheltered shores stay as
they are, and get their beaches later. Heights are in cells, and the sea is at 0.
"""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import ahead
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.focal import focal_max
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.rock_model import rock_model

RETREAT = 30.0  # cells, on the most exposed coast
# The slopes of the cliff and of the platform, which is 2°.
FACE, PLATFORM = 4.0, 0.035
PLATFORM_DEPTH = 0.25  # the platform's depth at the cliff's foot
STACK_SPACING = 17.0  # cells
STRIDE = 4  # cells between the samples of a coast's retreat
FETCH = 90.0  # cells of sea that tell how exposed a shore is


def exposure(sea: Array, wind: float, cells: float) -> Array:
    """Float32 [z, x]: the share of sea within about `cells` grid cells, and upwind. A straight shore has 0.5."""
    angle, side = np.radians(wind), int(cells) + 1
    around = scipy.ndimage.uniform_filter(scipy.ndimage.uniform_filter(sea.astype(np.float32), side), side)
    upwind = scipy.ndimage.shift(around, (cells * np.cos(angle), -cells * np.sin(angle)), order=0, mode="nearest")
    return 0.75 * around + 0.25 * upwind


def cut_cliffs(recipe: SizedRecipe, heights: Array, sea: Array, step: int, waves: float, scale: float) -> Array:
    """New heights, nowhere higher. `waves` multiplies the retreat, and `scale`, up to 1, shrinks it."""
    if not waves or not sea.any() or sea.all():
        return heights
    grid, stride = Window.from_shape(heights.shape), max(STRIDE // step, 1)
    coarse, pitch = grid.reduced(stride), step * stride

    def noise(name: str, over: Window, wavelength: float, octaves: int) -> Array:
        return fractal(subkey(recipe.seed, name), over, max(wavelength * scale, 2), octaves, 0.6).clip(-1.5, 1.5)

    # Waves only wash over a low shore, so it takes some height behind it to make a cliff.
    water = sea[::stride, ::stride]
    exposed = ahead(lambda: exposure(water, recipe.climate.wind, FETCH * scale / pitch))
    behind = focal_max(heights[::stride, ::stride], int(RETREAT * scale / pitch))
    (offshore, shore), model = nearest_true(water), rock_model(recipe)
    hardness = blur(model.hardness_at(model.structure(coarse, pitch), np.full(coarse.shape, 2, np.float32)), 2)
    force = smoothstep(0.36, 0.56, exposed()) * smoothstep(3, 9, behind / scale)
    retreat = blur(force.take(shore), 2) * np.float32(waves * RETREAT * scale)
    retreat *= 1.25 - 0.6 * hardness + 0.3 * noise("headlands", coarse, 70 / pitch, 5)
    # Measured on the coarser grid, the distance is smooth, so the cliff has bays of its own and not the old shore's.
    past = blur(offshore.astype(np.float32) * pitch, 1) - retreat
    past, retreat = upsample(past, stride, grid), upsample(retreat, stride, grid)
    cut = heights - np.where(past > 0, np.float32(FACE), np.float32(PLATFORM)) * past + np.float32(PLATFORM_DEPTH)
    cells = np.nonzero((cut > 0) & (retreat > 1))
    hard = noise("stacks", grid, STACK_SPACING / step, 2)[cells] + 0.3 * noise("groups", grid, 110 / step, 1)[cells]
    out, stack = heights.copy(), smoothstep(0.95, 1.1, hard) * smoothstep(1, 2.5, heights[cells] / scale)
    out[cells] -= cut[cells] * smoothstep(1, 5, retreat[cells]) * (1 - stack)
    return out
