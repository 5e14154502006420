"""Mounds, and the summits that are spared fine erosion."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.formats.gdal_formats import PICTURES
from worldbake_pipeline.elevation.masks import open_mask
from worldbake_pipeline.elevation.regrid import resampler
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Mound
from worldbake_pipeline.recipe.features.landforms import Peak
from worldbake_pipeline.terrain.sketch.earthworks import REACHES, Earthworks
from worldbake_pipeline.terrain.sketch.geometry import centres


def _stamp(mound: Mound, east: Array, south: Array) -> Array:
    """The mound's file, from 0 to 1, at positions from −1 to 1. It fades at the square's edge."""
    assert mound.file
    with open_mask(mound.file) as file:
        grid = Window(0, 0, *(min(side, int(2 * mound.radius) + 1) for side in file.grid.shape[::-1]))
        values = np.nan_to_num(resampler(file, grid)(grid))
    if mound.file.suffix.lower() not in PICTURES:
        values = (values - values.min()) / max(float(np.ptp(values)), 1e-9)
    places = np.broadcast_arrays((south + 1) / 2 * grid.depth - 0.5, (east + 1) / 2 * grid.width - 0.5)
    edge = smoothstep(1, 0.9, np.abs(east)) * smoothstep(1, 0.9, np.abs(south))
    return scipy.ndimage.map_coordinates(values.clip(0, 1), places, order=1, mode="nearest") * edge


def _mound(mound: Mound, window: Window, stride: int, seed: int) -> Array:
    """The metres that it adds: a dome with spurs and gullies on its flanks."""
    east, south = ((along - at) / mound.radius for along, at in zip(centres(window, stride), mound.at, strict=True))
    if mound.file:
        return mound.height * _stamp(mound, east, south)
    spurs = fractal(subkey(seed, "mounds"), window, max(0.7 * mound.radius / stride, 2), 4, 0.45, ridged=True)
    out = np.sqrt(east * east + south * south) * (1.14 - 0.2 * spurs.clip(-1.3, 0.7))
    return mound.height * np.square(np.maximum(1 - out * out, 0))


def spare_summits(heights: Array, base: Array, earthworks: Earthworks, window: Window, stride: int) -> Array:
    """The heights, with each peak's top as `base`, the landscape, has it."""
    near = list(earthworks.near(window, Peak, stride))
    heights = heights.copy() if near else heights
    for earthwork, part in near:
        (east, south), ((x, z),), cells = centres(part, stride), earthwork.feature.points, part.within(window)
        heights[cells] += (base[cells] - heights[cells]) * smoothstep(REACHES[Peak], 6, np.hypot(east - x, south - z))
    return heights


def heap_mounds(heights: Array, earthworks: Earthworks, window: Window, stride: int, seed: int) -> Array:
    near = list(earthworks.near(window, Mound, stride))
    heights = heights.copy() if near else heights
    for earthwork, part in near:
        assert isinstance(earthwork.feature, Mound)
        heights[part.within(window)] += _mound(earthwork.feature, part, stride, seed)
    return heights
