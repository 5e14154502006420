"""A world's maps at scattered positions. Positions are in cells, and a cell's centre is a whole number."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.reading.world import World, regions_of


class PointSampler:
    """Positions in a world's baked cells, grouped so that each tile is read once for a layer."""

    def __init__(self, world: World, x: Array, z: Array) -> None:
        self._world = world
        self._x, self._z = x.clip(0, world.size[0] - 1), z.clip(0, world.size[1] - 1)
        self._cells = [(axis // 1 + (axis % 1 >= 0.5)).astype(np.int64) for axis in (self._x, self._z)]
        self._coverage = regions_of(world).coverage
        for at in np.flatnonzero(~self._coverage.contains(*self._cells))[:1]:
            self._coverage.require(Window(int(self._cells[0][at]), int(self._cells[1][at]), 1, 1))
        tiles = (self._z // TILE * world.size[0] + self._x // TILE).astype(np.int64)
        self.groups = [np.flatnonzero(tiles == tile) for tile in np.unique(tiles)]

    def _corners(self, layer: str) -> Array:
        """[point, south, east]: the four cells around each point. The nearest stands in for any that is not baked."""
        found, pair = self._world.manifest.find_layer(layer), np.arange(2)
        out = np.empty((self._x.size, 2, 2, *found.channel_shape), found.dtype)
        for group in self.groups:
            x, z = (
                np.minimum(axis[group, None].astype(np.int64) + pair, side - 1)
                for axis, side in zip((self._x, self._z), self._world.size, strict=True)
            )
            box = Window(int(x.min()), int(z.min()), int(np.ptp(x)) + 1, int(np.ptp(z)) + 1)
            x, z = np.broadcast_arrays(x[:, None, :], z[:, :, None])
            if not self._coverage.covers(box):
                baked, own = self._coverage.contains(x, z), [cells[group, None, None] for cells in self._cells]
                x, z = np.where(baked, x, own[0]), np.where(baked, z, own[1])
            values = np.empty((*box.shape, *found.channel_shape), found.dtype)
            for part in self._coverage.parts(box):
                values[part.within(box)] = self._world.read(layer, *part)
            out[group] = values[z - box.z, x - box.x]
        return out

    def nearest(self, layer: str) -> Array:
        south, east = ((axis % 1 >= 0.5).astype(np.intp) for axis in (self._z, self._x))
        return self._corners(layer)[np.arange(south.size), south, east]

    def bilinear(self, layer: str) -> Array:
        down, across = (np.column_stack([1 - axis % 1, axis % 1]) for axis in (self._z, self._x))
        return np.einsum("ps,pe,pse...->p...", down, across, self._corners(layer))
