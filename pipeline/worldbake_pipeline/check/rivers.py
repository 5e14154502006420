"""Checking the river graph, by itself and against the water maps."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.check.map_window import MapWindow
from worldbake_pipeline.check.violations import Violations
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, SEA


class RiverCheck:
    """Checks the table of rivers. Call `sample` for each tile, and then `finish`."""

    def __init__(self, rivers: Mapping[str, Array], whole: Window) -> None:
        self._rivers, self._whole = rivers, whole
        self._x, self._z = (np.rint(np.nan_to_num(rivers[axis], nan=-1)).astype(np.int64) for axis in "xz")
        tiles = self._tile(self._x, self._z)
        self._by_tile = np.argsort(tiles, kind="stable")
        self._tiles = tiles[self._by_tile]
        self._surface, self._kind = np.full(tiles.size, np.nan, np.float32), np.full(tiles.size, -1, np.int16)

    def _tile(self, x: Array, z: Array) -> Array:
        inside = (x >= 0) & (x < self._whole.width) & (z >= 0) & (z < self._whole.depth)
        return np.where(inside, z // TILE * self._whole.width + x // TILE, -1)

    def sample(self, tile: MapWindow) -> None:
        """Record the water's surface and kind at the nodes in a tile."""
        maps, around, number = tile.maps, tile.around, self._tile(np.array(tile.window.x), np.array(tile.window.z))
        nodes = self._by_tile[np.searchsorted(self._tiles, number) : np.searchsorted(self._tiles, number, "right")]
        cells = self._z[nodes] - around.z, self._x[nodes] - around.x
        self._surface[nodes], self._kind[nodes] = maps["water_surface"][cells], maps["water_kind"][cells]

    def finish(self, found: Violations) -> None:
        x, z, surface, edges = self._x, self._z, self._rivers["surface"], self._rivers["edges"]
        if edges.size and not 0 <= edges.min() <= edges.max() < x.size:
            found.add("a river's edge names a node that does not exist")
            return
        upper, lower = edges.T
        ends = np.setdiff1d(np.arange(x.size), upper)
        at_edge = (
            (x[ends] == 0) | (z[ends] == 0) | (x[ends] == self._whole.width - 1) | (z[ends] == self._whole.depth - 1)
        )
        for violation, nodes in (
            ("a river lies outside the world", self._by_tile[self._tiles < 0]),
            ("a river rises downstream", lower[~(surface[lower] <= surface[upper])]),
            ("a river's water_surface rises downstream", lower[self._surface[lower] > self._surface[upper]]),
            ("a river's water_surface is above its graph", np.flatnonzero(self._surface > surface)),
            ("a river runs through a dry cell", np.flatnonzero(self._kind == DRY)),
            ("a river ends nowhere", ends[~at_edge & ~np.isin(self._kind[ends], (-1, SEA, LAKE))]),
            ("a river runs in a circle", _nodes_in_cycles(upper, lower, x.size)),
        ):
            if nodes.size:
                found.add(violation, f"x={x[nodes[0]]:.0f}, z={z[nodes[0]]:.0f}", nodes.size)


def _nodes_in_cycles(upper: Array, lower: Array, count: int) -> Array:
    """The nodes that never reach an outlet, found by pointer doubling."""
    below = np.arange(count)
    below[upper] = lower
    for _ in range(count.bit_length()):
        below = below[below]
    return np.flatnonzero(np.isin(below, upper))
