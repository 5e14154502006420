"""Detecting the sea and lakes in a DEM, which shows them as flat surfaces, and giving them a bed."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import border, components_with
from worldbake_pipeline.grids.resample import blur

# Resampling leaves level water this far from level, in metres.
FLATNESS = 1e-3
# Water may be sea within this many metres of 0, which allows for tides and datums.
TIDE = 2.0
GEOID_SLOPE = 2e-4  # at its steepest
MIN_SEA = 0.002  # of the map
# The share of a lake's shore that must be higher. A plain rounded to whole metres is flat too, but not enclosed.
ENCLOSED = 0.75
DEEPEST_POLDER = 15.0  # metres under the sea, for land behind a dyke
GAPS = 0.25  # the most of a polder's outline that may be open to the sea
MIN_BASIN_LAKE = 0.03  # the share of a dry basin that its own lake must cover
MAX_BASIN_EDGE = 0.4  # low ground along more than this share of the map's border is open sea, and no basin
SQUARE = np.ones((3, 3), np.bool_)


def find_sea(heights: Array, wanted: bool | None, voids: Array) -> Array:
    """Bool [z, x]: the cells at or below 0 m that are joined to the border, or to the `voids` that are sea.

    It is all false if `wanted` is false, or if `wanted` is None and the sea is under `MIN_SEA` of the map.
    """
    sea = components_with(heights <= FLATNESS, border(heights.shape) | voids)
    return sea if wanted or (wanted is None and sea.mean() >= MIN_SEA) else np.zeros_like(sea)


def _flat(heights: Array) -> Array:
    return scipy.ndimage.maximum_filter(heights, 3) - scipy.ndimage.minimum_filter(heights, 3) < FLATNESS


def level_as_sea(heights: Array, spacing: float) -> Array:
    """Bool [z, x]: the cells that slope no more than the sea does in heights above an ellipsoid."""
    return np.asarray(scipy.ndimage.morphological_gradient(heights, 3) < FLATNESS + 2 * GEOID_SLOPE * spacing)


def _polders(heights: Array, low: Array) -> Array:
    """The shallow ground under 0 m that is ringed mostly by land, and meets the sea's surface only through gaps."""
    below = low & (heights < -FLATNESS)
    labels, count = scipy.ndimage.label(below)
    beside = np.where(below, 0, scipy.ndimage.maximum_filter(labels, 3))
    ring, wet, sizes, deep = (
        np.bincount(numbers, minlength=count + 1)
        for numbers in (beside.ravel(), beside[low], labels.ravel(), labels[heights < -DEEPEST_POLDER])
    )
    return below & ((wet < GAPS * ring) & (deep <= 0.01 * sizes) & (sizes >= MIN_SEA * low.size))[labels]


def dry_below_sea(heights: Array, low: Array) -> Array:
    """Bool [z, x]: the `low` cells, from `find_sea`, that are dry land below sea level.

    A DEM that shows the sea as a flat at 0 m has no bathymetry, so low ground apart from that flat is a polder or a dry
    basin. In any other DEM, a basin is recognized by the flat surface of its own lake.
    """
    flat = _flat(heights) & low
    surface = flat & (heights >= -FLATNESS)
    if surface.mean() >= MIN_SEA:
        rest = low & ~_polders(heights, low)
        open_water = scipy.ndimage.binary_erosion(rest & (heights >= -FLATNESS), border_value=1)
        return low & ~components_with(rest, open_water)
    labels, count = scipy.ndimage.label(low)
    edge, lake = border(low.shape), flat & (heights < -DEEPEST_POLDER)
    sizes, lakes, edges = (np.bincount(labels[cells], minlength=count + 1) for cells in (low, lake, edge))
    return low & ((lakes >= MIN_BASIN_LAKE * sizes) & (edges < MAX_BASIN_EDGE * edge.sum()))[labels]


def find_flat_lakes(heights: Array, sea: Array, min_cells: float, tolerance: float) -> Array:
    """Float32 [z, x]: the level, in metres, of each flat area that higher ground encloses, and NaN elsewhere.

    `tolerance` is how far from that level, in metres, a shore cell may lie and still be water.
    """
    labels, _ = scipy.ndimage.label(_flat(heights) & ~sea, SQUARE)
    sizes, levels = np.bincount(labels.ravel()), np.full(heights.shape, np.nan, np.float32)
    for label, (rows, columns) in enumerate(scipy.ndimage.find_objects(labels), 1):
        if sizes[label] < min_cells / 2:
            continue
        box = slice(max(rows.start - 6, 0), rows.stop + 6), slice(max(columns.start - 6, 0), columns.stop + 6)
        core, ground = labels[box] == label, heights[box]
        level = ground[core].max()
        water = scipy.ndimage.binary_dilation(core, SQUARE, 3, mask=(np.abs(ground - level) <= tolerance) & ~sea[box])
        shore = scipy.ndimage.binary_dilation(water, SQUARE, 2) & ~water
        if shore.any() and (ground[shore] > level + tolerance).mean() >= ENCLOSED:
            levels[box][water] = level
    return levels


def water_mask_levels(heights: Array, water: Array, tolerance: float) -> tuple[Array, int]:
    """Float32 [z, x]: the level of each connected piece of `water`, else NaN. Also the count of sloping pieces.

    A piece takes the height of its margin, whether the DEM shows its surface or its bed. It is sloping, and gets NaN,
    if much of it lies over `tolerance` metres higher, as a river does.
    """
    labels, _ = scipy.ndimage.label(water, SQUARE)
    margin = water & ~scipy.ndimage.binary_erosion(water, border_value=1)
    levels, sloping = np.full(heights.shape, np.nan, np.float32), 0
    for label, box in enumerate(scipy.ndimage.find_objects(labels), 1):
        piece, ground = labels[box] == label, heights[box]
        flat = piece & _flat(ground)
        # An outline may be drawn a little wide, up the banks.
        shown = flat if flat.sum() > piece.sum() / 4 else piece & margin[box] if margin.any() else piece
        level = np.quantile(ground[shown], 0.5, method="lower")
        if (ground[piece] <= level + tolerance).mean() >= 0.6:
            levels[box][piece] = level
        else:
            sloping += 1
    return levels, sloping


def bathymetry(water: Array, spacing: float, deepest: float) -> Array:
    """Float32 [z, x]: metres from the surface to a bed that shelves at one in twelve, and levels out toward `deepest`.

    `water` is bool [z, x], and `spacing` is a cell's width in metres.
    """
    if not water.any():
        return np.zeros(water.shape, np.float32)
    distance = scipy.ndimage.distance_transform_edt(water) * spacing if not water.all() else np.full(water.shape, 1e9)
    fall = blur((distance / 12).astype(np.float32), 1) * water
    return fall * deepest / (fall + deepest)
