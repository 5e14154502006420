"""Telling a blockout from eroded ground: it is made of terraces, cones or soft blobs, and has no valleys."""

import math

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.raster import SCAN_SIDE, Elevation
from worldbake_pipeline.elevation.void_filling import FilledDem
from worldbake_pipeline.grids.flow_routing import joined_to_border
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.recipe.landscape import LandscapeSettings

OVERVIEW_SIDE, SMALLEST_SIDE = 512, 24  # samples
LARGEST = 8192**2  # samples of a file that is looked at unasked
STEEPEST = 0.25  # the most relief for the map's side, where cells have no size
LEVEL = 2e-5  # of the relief: what level ground may vary by between neighbours
LEAST_TERRACE, MOST_VOIDS = 0.002, 0.5  # shares of the map
LEAST_LEVEL = 0.2  # the share of the land that a blockout's terraces cover
WALL = 0.08  # of the relief
# The least `_coherence` of a blockout, and of one that is painted with a soft brush alone. Surveys reach 0.9.
COHERENCE, AIRBRUSHED, COHERENCE_SIDE = 0.93, 0.98, 256


def overview(file: Elevation | FilledDem) -> Array:
    """Float32 [z, x] metres: evenly spaced samples of a file. They are not averaged, so its terraces stay level."""
    grid = (file if isinstance(file, Elevation) else file.file).grid
    stride = 1 << ((max(grid.shape) - 1) // OVERVIEW_SIDE).bit_length()
    samples = np.empty((whole := grid.reduced(stride)).shape, np.float32)
    for tile in grid.tiles(SCAN_SIDE):
        samples[tile.reduced(stride).within(whole)] = file.read(tile)[::stride, ::stride]
    return samples


def resized(heights: Array, shape: tuple[int, ...]) -> Array:
    """A float32 [z, x] field over the same extent, interpolated linearly."""
    return np.asarray(scipy.ndimage.zoom(heights, np.divide(shape, heights.shape), None, 1, "nearest", grid_mode=True))


def level_ground(heights: Array) -> Array:
    """Bool [z, x]: the samples that are level with their eight neighbours."""
    return np.asarray(scipy.ndimage.morphological_gradient(heights, 3) <= LEVEL * np.ptp(heights))


def _coherence(heights: Array, sloping: Array) -> float:
    """The length of the mean direction downhill around a typical sloping sample. Valleys turn it this way and that."""
    shape = tuple(max(round(side * COHERENCE_SIDE / max(heights.shape)), 2) for side in heights.shape)
    down, across = np.gradient(blur(resized(heights, shape), 1))
    length = np.hypot(blur(down, 18), blur(across, 18)) / (blur(np.hypot(down, across), 18) + 1e-12)
    return float(np.median(resized(length, heights.shape)[sloping]))


def _is_ruled(heights: Array, sloping: Array) -> bool:
    """Whether most slopes are those of cones, pyramids and ramps, which are equally steep from top to foot."""
    slope = np.hypot(*np.gradient(blur(heights, 4)))
    return bool((scipy.ndimage.morphological_gradient(slope, 5) < 0.1 * slope)[sloping].mean() > 0.5)


def _is_walled(heights: Array) -> bool:
    """Whether most steps between samples are high walls. In ground that is only rounded, most are the least."""
    steps = np.abs(np.concatenate([np.diff(heights, axis=axis).ravel() for axis in (0, 1)]))
    steps = steps[steps > LEVEL * np.ptp(heights)]
    return bool(steps.size and np.median(steps) > max(2.5 * steps.min(), WALL * np.ptp(heights)))


def is_blockout(heights: Array, is_painted: bool = False) -> bool:
    """`heights` is an `overview`, with NaN for voids. `is_painted` says that it is an 8-bit picture."""
    if min(heights.shape) < SMALLEST_SIDE or np.isnan(heights).mean() > MOST_VOIDS:
        return False
    heights = np.nan_to_num(heights, nan=min(float(np.nanmin(heights)), 0))
    level, land = level_ground(heights), ~joined_to_border(heights <= 0)
    if level.all():
        return False
    terraces = np.count_nonzero(np.unique(heights[level], return_counts=True)[1] >= LEAST_TERRACE * level.size)
    is_terraced = terraces > 1 and level[land if land.any() else ~land].mean() >= LEAST_LEVEL
    if is_terraced and _is_walled(heights):
        return True
    if is_terraced or (terraces and _is_ruled(heights, ~level)):
        return _coherence(heights, ~level) >= COHERENCE
    is_painted = is_painted and min(heights.shape) >= COHERENCE_SIDE / 2  # fewer samples of any ground look smooth
    return is_painted and _coherence(heights, ~level) >= AIRBRUSHED and not _is_ruled(heights, ~level)


def looks_like_blockout(file: Elevation, settings: LandscapeSettings) -> bool:
    """Never if the file or the recipe says that it is a real place, or the recipe turns its erosion off."""
    is_real = file.georeference or settings.encoding or settings.water or settings.sea_height is not None
    if is_real or settings.base or settings.stream_power.strength == 0 or math.prod(file.grid.shape) > LARGEST:
        return False
    return is_blockout(overview(file), file.terraced)


def plausible_cell_size(file: Elevation, settings: LandscapeSettings, side: int) -> float:
    """The least power of two, in metres, at which a blockout that is `side` cells across is not absurdly steep."""
    heights = np.nan_to_num(overview(file)).clip(0)
    relief = float(np.ptp(heights)) * (settings.relief or 1 if file.white and not settings.height_range else 1)
    return 2.0 ** math.ceil(math.log2(max(relief / (STEEPEST * side), 1)))
