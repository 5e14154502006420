"""A road's vertical profile. All arrays are [stations].

`climb` is the most that a road can have risen from its first station to each.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.terrain.sketch.geometry import chainage


def climbing_length(line: Array) -> Array:
    """Cells along a line to each station, but fewer in a tight bend, whose inner side is shorter and so steeper."""
    along, index = chainage(line), np.arange(len(line) - 1)
    before, after = np.maximum(index - 1, 0), np.minimum(index + 2, len(line) - 1)
    straightness = np.linalg.norm(line[after] - line[before], axis=1) / np.maximum(along[after] - along[before], 1e-9)
    return np.append(0, np.cumsum(np.diff(along) * straightness**2))


def upper_envelope(heights: Array, climb: Array) -> Array:
    """The lowest profile that keeps its grade and is nowhere under `heights`."""
    onward = np.maximum.accumulate(heights + climb) - climb
    return np.maximum(onward, np.maximum.accumulate((heights - climb)[::-1])[::-1] + climb)


def lower_envelope(heights: Array, climb: Array) -> Array:
    """The highest profile that keeps its grade and is nowhere over `heights`."""
    return -upper_envelope(-heights, climb)


def can_meet(minimum: Array, fixed: Array, climb: Array) -> bool:
    """Whether a profile can equal `fixed` wherever that is not NaN, and never be under `minimum`."""
    return not (upper_envelope(np.fmax(minimum, fixed), climb) > fixed + 1e-6).any()


def profile(ground: Array, minimum: Array, fixed: Array, preferred: Array, climb: Array) -> Array:
    """Heights that keep the grade, and balance cut against fill.

    They are never under `minimum`. As far as the grade then allows, they equal `fixed` where that is not NaN, and after
    that they are at or above `preferred`.
    """
    floor = upper_envelope(np.fmax(minimum, fixed), climb)
    ceiling = np.maximum(lower_envelope(np.where(np.isnan(fixed), np.inf, fixed), climb), floor)
    floor = np.clip(upper_envelope(preferred, climb), floor, ceiling)
    return np.clip((upper_envelope(ground, climb) + lower_envelope(ground, climb)) / 2, floor, ceiling)
