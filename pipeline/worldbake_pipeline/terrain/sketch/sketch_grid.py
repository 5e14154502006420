"""Drawn shapes on the global grid."""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, halve, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.sketch.geometry import Shape, bounding_box, covered

FAR = 1e6  # cells
SMOOTHINGS = 12


class SketchGrid(NamedTuple):
    """The global grid, or a coarser one. Arrays on it are [z, x], and distances are in world cells."""

    window: Window
    step: int
    seed: int

    def noise(self, name: str, wavelength: float, octaves: int = 4) -> Array:
        """From −1 to 1."""
        return fractal(subkey(self.seed, name), self.window, max(wavelength / self.step, 2), octaves, 0.55).clip(-1, 1)

    def reduced(self, field: Array) -> Array:
        """The means of a finer grid's float32 field on this one."""
        while field.shape != self.window.shape:
            field = halve(field)
        return field

    def cells(self, line: Array) -> tuple[Array, Array]:
        """The row and the column of each of a line's points."""
        columns, rows = ((line[:, :2] + 0.5) // self.step).astype(np.intp).T
        return rows.clip(0, self.window.depth - 1), columns.clip(0, self.window.width - 1)

    def places(self, cells: Array) -> Array:
        """The centres of some flat cells, as a line."""
        return (np.column_stack(np.divmod(cells, self.window.width)[::-1]) + 0.5) * self.step - 0.5

    def rasterize(self, shape: Shape) -> Array:
        """Bool [z, x]: the cells in a polygon. At least one is true."""
        mask = np.zeros(self.window.shape, np.bool_)
        box = bounding_box(shape, 0).reduced(self.step).clipped(self.window)
        mask[box.within(self.window)] = covered(shape, box, self.step)
        mask[self.cells(np.array(shape.representative_point().coords))] = True
        return mask

    def distance_to(self, mask: Array) -> Array:
        """The distance to the nearest true cell."""
        if not mask.any():
            return np.full(mask.shape, FAR, np.float32)
        return (scipy.ndimage.distance_transform_edt(~mask) * self.step).astype(np.float32)

    def nearest(self, mask: Array) -> tuple[Array, tuple[Array, ...]]:
        """The distance to the nearest true cell, of which there must be one, and its index."""
        apart, index = scipy.ndimage.distance_transform_edt(~mask, return_indices=True)
        return (apart * self.step).astype(np.float32), tuple(index)


def laplace_fill(values: Array, fixed: Array) -> Array:
    """A smooth surface through the `values` of the `fixed` cells: Laplace's equation, solved from coarse to fine."""
    values = np.where(fixed, values, 0).astype(np.float32)
    if max(fixed.shape) <= 2:
        surface = np.full(fixed.shape, values.sum() / max(fixed.sum(), 1), np.float32)
    else:
        share = halve(fixed.astype(np.float32))
        coarse = laplace_fill(halve(values) / np.maximum(share, 0.25), share > 0)
        surface = upsample(coarse, 2, Window.from_shape(fixed.shape))
    for _ in range(SMOOTHINGS):
        np.copyto(surface, values, where=fixed)
        surface = blur(surface, 1)
    return np.where(fixed, values, surface)
