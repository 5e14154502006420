"""Water that a survey shows only as its surface: finding it, and giving it a bed."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.routing import joined_to_border

# Resampling leaves level water this far from level, in metres.
LEVEL = 1e-3
LEAST_SEA = 0.002
# A plain rounded to whole metres is flat too, but falls away along much of its edge.
ENCLOSED = 0.75
SQUARE = np.ones((3, 3), np.bool_)


def find_sea(heights: Array, wanted: bool | None) -> Array:
    """Bool [z, x]: the cells at or below 0 m that are joined to the border.

    It is all false if `wanted` is false, or if `wanted` is None and the sea is under `LEAST_SEA` of the map.
    """
    sea = joined_to_border(heights <= LEVEL)
    return sea if wanted or (wanted is None and sea.mean() >= LEAST_SEA) else np.zeros_like(sea)


def find_flat_lakes(heights: Array, sea: Array, least_cells: float, tolerance: float) -> Array:
    """Float32 [z, x]: the level, in metres, of each flat area that higher ground encloses, and NaN elsewhere.

    `tolerance` is how far from that level, in metres, a shore cell may lie and still be water.
    """
    flat = scipy.ndimage.maximum_filter(heights, 3) - scipy.ndimage.minimum_filter(heights, 3) < LEVEL
    labels, _ = scipy.ndimage.label(flat & ~sea, SQUARE)
    sizes, levels = np.bincount(labels.ravel()), np.full(heights.shape, np.nan, np.float32)
    for label, (rows, columns) in enumerate(scipy.ndimage.find_objects(labels), 1):
        if sizes[label] < least_cells / 2:
            continue
        box = slice(max(rows.start - 6, 0), rows.stop + 6), slice(max(columns.start - 6, 0), columns.stop + 6)
        core, ground = labels[box] == label, heights[box]
        level = ground[core].max()
        water = scipy.ndimage.binary_dilation(core, SQUARE, 3, mask=(np.abs(ground - level) <= tolerance) & ~sea[box])
        shore = scipy.ndimage.binary_dilation(water, SQUARE, 2) & ~water
        if shore.any() and (ground[shore] > level + tolerance).mean() >= ENCLOSED:
            levels[box][water] = level
    return levels


def bed_depths(water: Array, spacing: float, deepest: float) -> Array:
    """Float32 [z, x]: metres from the surface to a bed that shelves at one in twelve, and levels out toward `deepest`.

    `water` is bool [z, x], and `spacing` is a cell's width in metres.
    """
    if not water.any():
        return np.zeros(water.shape, np.float32)
    distance = scipy.ndimage.distance_transform_edt(water) * spacing if not water.all() else np.full(water.shape, 1e9)
    fall = blur((distance / 12).astype(np.float32), 1) * water
    return fall * deepest / (fall + deepest)
