"""Which regions of a world are baked. Nothing here costs more in a larger world."""

import functools
from collections.abc import Iterable

import numpy as np

from worldbake_pipeline.base.errors import NotBakedError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.store.format.manifest import Manifest


def as_option(window: Window) -> str:
    """A window as `--area` and `--window` take it."""
    return ",".join(map(str, window))


def not_baked(missing: Window, wanted: Window) -> NotBakedError:
    return NotBakedError(
        f"the land at x={missing.x}, z={missing.z} is not baked yet. "
        f"Bake it with `worldbake grow WORLD --area {as_option(wanted)}`."
    )


class Coverage:
    """A set of regions of `side`² cells, given by their first cells, in a world whose cells are `whole`."""

    def __init__(self, corners: Iterable[tuple[int, int]], side: int, whole: Window) -> None:
        self.corners, self.side, self.whole = frozenset(corners), side, whole
        self._lattice = whole.reduced(side)
        self.complete = len(self.corners) == self._lattice.width * self._lattice.depth

    @classmethod
    def of(cls, manifest: Manifest) -> "Coverage":
        return cls(((region.x, region.z) for region in manifest.regions), manifest.region_size, manifest.window)

    @functools.cached_property
    def windows(self) -> tuple[Window, ...]:
        """The cells of each baked region, in row order."""
        in_rows = sorted((z, x) for x, z in self.corners)
        return tuple(Window(x, z, self.side, self.side).clipped(self.whole) for z, x in in_rows)

    @property
    def bounds(self) -> Window:
        """The smallest window around all that is baked."""
        return enclosing(self.windows)

    @property
    def cells(self) -> int:
        return sum(window.width * window.depth for window in self.windows)

    def has(self, x: int, z: int) -> bool:
        """Whether a cell of the world is baked."""
        return (x - x % self.side, z - z % self.side) in self.corners

    @functools.cached_property
    def _numbers(self) -> Array:
        return np.array([z // self.side * self._lattice.width + x // self.side for x, z in self.corners], np.int64)

    def contains(self, x: Array, z: Array) -> Array:
        """For each of some cells, whether it is inside the world and baked."""
        inside = (x >= 0) & (x < self.whole.width) & (z >= 0) & (z < self.whole.depth)
        if self.complete:
            return inside
        return inside & np.isin(z // self.side * self._lattice.width + x // self.side, self._numbers)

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
        for part in () if self.complete else window.tiles(self.side):
            if not self.has(part.x, part.z):
                raise not_baked(part, window)
