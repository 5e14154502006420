"""Reading a backdrop at any scale. Nothing that it gives is baked land."""

from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format import overviews
from worldbake_pipeline.store.format.backdrop import REDUCTIONS, Backdrop
from worldbake_pipeline.store.format.layers import LAYERS
from worldbake_pipeline.store.reading.mosaic import Mosaic

HALO = 2  # cells that cubic interpolation reads
WET_SHARE = 0.42  # under a half, so that a river of one cell stays joined where it runs diagonally


def _bilinear(values: Array, factor: int, window: Window) -> Array:
    """Float32 [z, x, ...] over a window of cells that are `factor` times finer than those of `values`."""
    for axis, start, length in (1, window.x, window.width), (0, window.z, window.depth):
        at = ((np.arange(start, start + length) + 0.5) / factor - 0.5).clip(0, values.shape[axis] - 1)
        near, far = (values.take(index(at).astype(np.intp), axis).astype(np.float32) for index in (np.floor, np.ceil))
        values = near + (far - near) * (at % 1).astype(np.float32).reshape(-1, *[1] * (values.ndim - axis - 1))
    return values


def _nearest(values: Array, factor: int, window: Window) -> Array:
    return values[np.arange(window.z, window.south)[:, None] // factor, np.arange(window.x, window.east) // factor]


def _magnify_water(values: Array, wet: Array, dry: float, factor: int, window: Window) -> Array:
    """Round the shores. A dry cell that gains water takes a wet neighbour's value."""
    spread = values.copy()
    for rows in np.arange(len(wet)) + np.array([[-1], [0], [1]]):
        for columns in np.arange(wet.shape[1]) + np.array([[-1], [0], [1]]):
            beside = np.ix_(rows.clip(0, len(wet) - 1), columns.clip(0, wet.shape[1] - 1))
            np.copyto(spread, values[beside], where=wet[beside] & ~wet)
    is_wet = upsample(wet.astype(np.float32), factor, window) > WET_SHARE
    return np.where(is_wet, _nearest(spread, factor, window), values.dtype.type(dry))


def _magnify(name: str, values: Array, factor: int, window: Window) -> Array:
    reduction = LAYERS[name].reduction
    if reduction == "sample":
        return _nearest(values, factor, window)
    if reduction == "level":
        return _magnify_water(values, np.isfinite(values), np.nan, factor, window)
    if reduction == "kind":
        return _magnify_water(values, values > 0, 0, factor, window)
    if reduction == "shares":  # rounding the running totals keeps their sum
        return np.diff(np.rint(_bilinear(values.cumsum(axis=2), factor, window)), prepend=0).astype(np.uint8)
    if values.dtype == np.float32:
        return upsample(values, factor, window)
    return np.rint(_bilinear(values, factor, window)).astype(np.uint8)


class BackdropReader:
    """Thread-safe."""

    def __init__(self, folder: Path, backdrop: Backdrop, whole: Window) -> None:
        self.layers, self._step, self._grid = backdrop.layers, backdrop.step, whole.reduced(backdrop.step)
        side = max(self._grid.snapped(REDUCTIONS[-1]).shape)
        self._maps = Mosaic(folder, {(0, 0): backdrop}, side, self._grid)

    def _stored(self, name: str, cells: Window, reduction: int) -> Array:
        window = cells.reduced(reduction)
        out = np.empty((*window.shape, *LAYERS[name].channel_shape), LAYERS[name].dtype)
        return self._maps.read(f"{reduction}/{name}", window, out, reduction)

    def read(self, name: str, window: Window, step: int) -> Array:
        """As `World.read`, for one of `layers`."""
        if coarser := step // self._step:
            reduction = max(one for one in REDUCTIONS if one <= coarser)
            cells = window.reduced(step).scaled(coarser).clipped(self._grid)
            return overviews.reduce(LAYERS[name], self._stored(name, cells, reduction), coarser // reduction)
        near, factor = window.reduced(self._step).grown(HALO).clipped(self._grid), self._step // step
        x, z, width, depth = window.reduced(step)
        pixels = Window(x - factor * near.x, z - factor * near.z, width, depth)
        return _magnify(name, self._stored(name, near, 1), factor, pixels)

    def close(self) -> None:
        self._maps.close()
