"""Which regions of a world are baked. Nothing here costs more in a larger world."""

import functools
from collections.abc import Iterable

import numpy as np

from worldbake_pipeline.base.errors import NotBakedError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.format.manifest import Manifest


def as_option(window: Window) -> str:
    """A window as `--area` and `--window` take it."""
    return ",".join(map(str, window))


class Coverage:
    """A set of regions of `side`² cells, given by their first cells, in a world whose cells are `whole`."""

    def __init__(self, corners: Iterable[tuple[int, int]], side: int, whole: Window) -> None:
        self.corners, self.side, self.whole = frozenset(corners), side, whole
        self._lattice = whole.reduced(side)
        self.complete = len(self.corners) == self._lattice.width * self._lattice.depth

    @classmethod
    def of(cls, manifest: Manifest) -> "Coverage":
        return cls(((region.x, region.z) for region in manifest.regions), manifest.region_size, manifest.window)

    def _windows(self, corners: Iterable[tuple[int, int]]) -> list[Window]:
        side, (_, _, width, depth) = self.side, self.whole
        return [Window(x, z, min(side, width - x), min(side, depth - z)) for z, x in sorted((z, x) for x, z in corners)]

    @functools.cached_property
    def windows(self) -> tuple[Window, ...]:
        """The cells of each baked region, in row order."""
        return tuple(self._windows(self.corners))

    @functools.cached_property
    def bounds(self) -> Window:
        """The smallest window around all that is baked."""
        return self.whole if self.complete else enclosing(self.windows)

    @property
    def cells(self) -> int:
        return sum(window.width * window.depth for window in self.windows)

    def has(self, x: int, z: int) -> bool:
        """Whether a cell of the world is baked."""
        return (x - x % self.side, z - z % self.side) in self.corners

    @functools.cached_property
    def tile_mask(self) -> Array:
        """Bool [z, x]: whether each tile within `bounds` is baked."""
        mask = np.zeros((tiles := self.bounds.reduced(TILE)).shape, np.bool_)
        for window in self.windows:
            mask[window.reduced(TILE).within(tiles)] = True
        return mask

    def contains(self, x: Array, z: Array) -> Array:
        """For each of some cells, whether it is inside the world and baked."""
        box = self.bounds
        inside = (box.x <= x) & (x < box.east) & (box.z <= z) & (z < box.south)
        if self.complete:
            return inside
        return inside & self.tile_mask[(z - box.z) // TILE * inside, (x - box.x) // TILE * inside]

    def at_edge(self, x: Array, z: Array) -> Array:
        """For each of some baked cells, whether it shares a side with a cell that is not baked yet."""
        edge, (_, _, width, depth) = np.zeros(np.broadcast_shapes(x.shape, z.shape), np.bool_), self.whole
        for east, south in () if self.complete else ((-1, 0), (1, 0), (0, -1), (0, 1)):
            edge |= ~self.contains((x + east).clip(0, width - 1), (z + south).clip(0, depth - 1))
        return edge

    def covers(self, window: Window) -> bool:
        """Whether all of a window is inside the world and baked."""
        if window.clipped(self.whole) != window:
            return False
        return self.complete or all(self.has(part.x, part.z) for part in window.tiles(self.side))

    def parts(self, window: Window) -> list[Window]:
        """The window's part in each baked region, in row order."""
        window = window.clipped(self.whole)
        if not (window.width and window.depth):
            return []
        lattice = window.reduced(self.side)
        if lattice.width * lattice.depth <= len(self.corners):
            return [part for part in window.tiles(self.side) if self.has(part.x, part.z)]
        return [part for region in self.windows if min((part := region.clipped(window)).shape)]

    def tiles(self, window: Window, side: int) -> list[Window]:
        """The baked parts of a window, region by region, cut along a world-aligned lattice."""
        return [tile for part in self.parts(window) for tile in part.tiles(side)]

    def mask(self, window: Window) -> Array:
        """Bool [z, x]: whether each cell of a window is inside the world and baked."""
        baked = np.zeros(window.shape, np.bool_)
        for part in self.parts(window):
            baked[part.within(window)] = True
        return baked

    def unbaked(self, window: Window) -> Array | None:
        """Bool [z, x]: the cells of a window inside the world that are not baked, or None if there are none."""
        return None if self.covers(window) else ~self.mask(window)

    def beyond(self, other: "Coverage") -> list[Window]:
        """The regions that another revision of the world lacks, in row order."""
        return self._windows(self.corners - other.corners)

    def largest_window(self) -> Window:
        """The largest window that is all baked."""
        best, side, above = Window(0, 0, 0, 0), self.side, dict[tuple[int, int], int]()
        for region in self.windows:  # as the south-east corner; `above` has the north edge of each column's baked run
            north = above[region.x, region.z] = above.get((region.x, region.z - side), region.z)
            west = region.x
            while (west, region.z) in above:
                north = max(north, above[west, region.z])
                if (region.east - west) * (region.south - north) > best.width * best.depth:
                    best = Window(west, north, region.east - west, region.south - north)
                west -= side
        return best

    def require(self, window: Window) -> None:
        """Raise `NotBakedError` unless all of a window that lies inside the world is baked."""
        for part in () if self.complete or not min(window.shape) else window.tiles(self.side):
            if not self.has(part.x, part.z):
                raise NotBakedError(part, window)
