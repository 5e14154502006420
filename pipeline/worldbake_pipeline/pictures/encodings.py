"""Heights as the pixel values that engines and web maps read."""

import numpy as np

from worldbake_pipeline.base.jit import Array


def scale_to_uint16(values: Array, low: float, high: float) -> Array:
    """0 at `low` and 65535 at `high`. NaN is 0."""
    shares = (values.astype(np.float64) - low) / (high - low)
    return np.rint(65535 * np.nan_to_num(shares).clip(0, 1)).astype(np.uint16)


def _three_bytes(numbers: Array) -> Array:
    whole = np.rint(numbers).clip(0, 2**24 - 1).astype(np.uint32)
    return np.stack([whole >> 16, whole >> 8, whole], axis=-1).astype(np.uint8)


def terrarium(heights: Array) -> Array:
    """metres = 256·R + G + B/256 − 32768"""
    return _three_bytes(256 * (heights.astype(np.float64) + 32768))


def terrain_rgb(heights: Array) -> Array:
    """metres = 0.1·(65536·R + 256·G + B) − 10000"""
    return _three_bytes(10 * (heights.astype(np.float64) + 10000))


HEIGHT_COLOURS = {"terrarium": terrarium, "terrain-rgb": terrain_rgb}
