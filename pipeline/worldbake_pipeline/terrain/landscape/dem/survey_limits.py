"""What a survey could have missed, which is the most that a river may cut from it.

- Any ground may be out by the survey's vertical error, over a short length.
- A notch too narrow for the samples to show may be deeper than it looks, over a long one.
- A bridge, an embankment or a closed narrows may hide a channel of any depth, if it is thin.

Lengths are in the survey's own samples, or the world's cells where those are larger.
"""

import math

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.terrain.landscape.global_grid import Landscape

# A notch is up to twice NOTCH_RADIUS samples wide, and may be as deep again as it shows, up to DEEPEST_GORGE metres.
NOTCH_RADIUS, DEEPEST_GORGE = 3, 300.0
# A barrier is thin up to this many samples, but always up to a motorway's embankment, and never beyond a great dam.
THIN_SAMPLES, THIN_METRES = 4, (100.0, 400.0)
# The longest cut, in samples: through open ground, and along a notch.
LONGEST_OPEN, LONGEST_NOTCH = 16, 200


def survey_error(landscape: Landscape) -> float:
    """The height, in metres, of the false dams that the survey's errors put in valleys."""
    return float(np.clip(0.3 * landscape.sample_size, min(landscape.sample_size, 2.0), 20))


def roughness(landscape: Landscape) -> float:
    """The metres by which a river may lie under the surveyed ground, over any length."""
    return max(survey_error(landscape) / 4, min(landscape.sample_size, 2.0))


def sample_cells(landscape: Landscape, spacing: float) -> float:
    """Grid cells across a sample, and at least 1. `spacing` is the metres across a grid cell."""
    return max(landscape.sample_size / spacing, 1.0)


def thin_cells(landscape: Landscape, spacing: float) -> int:
    """Grid cells across the thickest barrier that may be cut to any depth."""
    return round(float(np.clip(THIN_SAMPLES * landscape.sample_size, *THIN_METRES)) / spacing)


def notch_depth(landscape: Landscape, spacing: float) -> Array:
    """Float32 [z, x]: the metres of a gorge that each grid cell may hide. It is the black top-hat."""
    side = 2 * math.ceil(NOTCH_RADIUS * sample_cells(landscape, spacing) - 0.25) + 1
    return np.asarray(scipy.ndimage.black_tophat(landscape.heights, side, mode="nearest").clip(0, DEEPEST_GORGE))


def hidden_depth(landscape: Landscape, spacing: float) -> Array:
    """Float32 [z, x]: the metres by which a river may cut each grid cell, except in a thin barrier."""
    return notch_depth(landscape, spacing) + np.float32(survey_error(landscape))
