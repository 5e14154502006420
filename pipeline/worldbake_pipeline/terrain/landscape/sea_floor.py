"""The shore and the sea floor of a generated island. Heights are in cells."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep, upsample
from worldbake_pipeline.grids.window import Window

# With the default sea level of 46, this leaves room for stone and bedrock under the deepest sea.
DEEPEST = 34.0
# How far the sea has risen over the eroded land, which floods valley mouths into bays; and on a drawn coast.
DROWNING, DRAWN_DROWNING = 1.7, 0.25
# Distances from the shore are measured on a grid this many times coarser.
STRIDE = 4


def flood(seed: int, heights: Array, land: Array, step: int, scale: float, drowning: float) -> Array:
    """Lower land that drains to 0 by `drowning`, and lay a shelf and a slope around it.

    Returns new heights. `land` is bool [z, x], and `scale`, up to 1, makes the sea shallower.
    """
    grid = Window.from_shape(heights.shape)
    span = min(min(heights.shape), 2048 / step)
    near = land[::STRIDE, ::STRIDE]
    offshore = distance_to(near) * STRIDE if near.any() else np.full(near.shape, span)
    offshore = np.maximum(upsample(blur(offshore.astype(np.float32), 2), STRIDE, grid), 0) / np.float32(span)
    banks = fractal(subkey(seed, "sea floor"), grid, span * 0.13, 6, 0.55)
    offshore *= 1 + 0.5 * np.clip(banks, -1.6, 1.6)
    depth = 0.2 * offshore / (offshore + 0.018) + 0.8 * smoothstep(0.012, 0.13, offshore)
    depth *= 0.9 + 0.06 * np.clip(banks, -1.6, 1.6)
    water = blur((~land).astype(np.float32), 4)
    ground = heights - np.float32(drowning) - np.float32(scale * DEEPEST - drowning) * depth * water

    # Waves plane the ground near their own level, which also rounds off the grid's corners.
    planed = blur(ground, int(np.clip(24 / step**2, 2, 8)))
    return planed + (ground - planed) * smoothstep(0.5 * scale, 5 * scale, planed)
