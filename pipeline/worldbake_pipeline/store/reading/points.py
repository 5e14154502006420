"""A world's maps at scattered positions. Positions are in cells, and a cell's centre is a whole number."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.reading.world import World


class PointSampler:
    """Positions inside a world, grouped so that each tile is read once for a layer."""

    def __init__(self, world: World, x: Array, z: Array) -> None:
        self._world = world
        self._x, self._z = x.clip(0, world.size[0] - 1), z.clip(0, world.size[1] - 1)
        tiles = (self._z // TILE * world.size[0] + self._x // TILE).astype(np.int64)
        self.groups = [np.flatnonzero(tiles == tile) for tile in np.unique(tiles)]

    def _corners(self, layer: str) -> Array:
        """[point, south, east]: the four cells around each point."""
        found, pair = self._world.manifest.find_layer(layer), np.arange(2)
        out = np.empty((self._x.size, 2, 2, *found.channel_shape), found.dtype)
        for group in self.groups:
            x, z = (
                np.minimum(axis[group, None].astype(np.int64) + pair, side - 1)
                for axis, side in zip((self._x, self._z), self._world.size, strict=True)
            )
            box = Window(int(x.min()), int(z.min()), int(np.ptp(x)) + 1, int(np.ptp(z)) + 1)
            out[group] = self._world.read(layer, *box)[z[:, :, None] - box.z, x[:, None, :] - box.x]
        return out

    def nearest(self, layer: str) -> Array:
        south, east = ((axis % 1 >= 0.5).astype(np.intp) for axis in (self._z, self._x))
        return self._corners(layer)[np.arange(south.size), south, east]

    def bilinear(self, layer: str) -> Array:
        down, across = (np.column_stack([1 - axis % 1, axis % 1]) for axis in (self._z, self._x))
        return np.einsum("ps,pe,pse...->p...", down, across, self._corners(layer))
