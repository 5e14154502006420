"""Point queries, which bounded and unbounded maps answer alike."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.toolkit.arguments import MAX_HEIGHT, MIN_SPACING, cell_positions, check_number


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class Terrain(ABC):
    def __init__(self, scale: float) -> None:
        self._scale = check_number("scale", scale, MIN_SPACING, MAX_HEIGHT)

    @property
    def scale(self) -> float:
        """The distance between samples. Sample [j, i] lies at x = i·scale, z = j·scale."""
        return self._scale

    @abstractmethod
    def _interpolate(self, xs: Array, zs: Array, steps: tuple[tuple[int, int], ...]) -> list[Array]:
        """Heights near positions in cells (`xs` and `zs`, float64 [n]): a float32 [n] array for each of `steps`.

        A step is an offset (east, south) of -1, 0 or 1 cells that is added to every position.
        """

    def height_at(self, x: ArrayLike, z: ArrayLike) -> Any:
        """The bilinear height: a float for two numbers, or an array for arrays that broadcast."""
        xs, zs, shape = cell_positions(x, z, self._scale)
        (heights,) = self._interpolate(xs, zs, ((0, 0),))
        return heights.reshape(shape) if shape else float(heights[0])

    def normal_at(self, x: ArrayLike, z: ArrayLike) -> Array:
        """The unit normal (x, y, z) with y up, as float32 [..., 3], by differences one sample to each side."""
        xs, zs, shape = cell_positions(x, z, self._scale)
        west, east, north, south = self._interpolate(xs, zs, ((-1, 0), (1, 0), (0, -1), (0, 1)))
        normals = np.empty((xs.size, 3), np.float32)
        normals[:, 0], normals[:, 1], normals[:, 2] = west - east, 2 * self._scale, north - south
        normals /= np.sqrt((normals * normals).sum(axis=1, keepdims=True))
        return normals.reshape(*shape, 3)
