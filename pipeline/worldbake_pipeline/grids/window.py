"""Rectangles of cells."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


class Window(NamedTuple):
    """`width` cells east and `depth` cells south from the cell (x, z)."""

    x: int
    z: int
    width: int
    depth: int

    @classmethod
    def from_shape(cls, shape: tuple[int, ...]) -> "Window":
        """The window at (0, 0) that a [z, x] array of this shape covers."""
        return cls(0, 0, shape[1], shape[0])

    @property
    def east(self) -> int:
        """The first column past the window."""
        return self.x + self.width

    @property
    def south(self) -> int:
        """The first row past the window."""
        return self.z + self.depth

    @property
    def shape(self) -> tuple[int, int]:
        return self.depth, self.width

    def grown(self, cells: int) -> "Window":
        return Window(self.x - cells, self.z - cells, self.width + 2 * cells, self.depth + 2 * cells)

    def clipped(self, other: "Window") -> "Window":
        """The cells that both windows hold, which may be none."""
        (x, z, width, depth), (other_x, other_z, other_width, other_depth) = self, other
        east, south = min(x + width, other_x + other_width), min(z + depth, other_z + other_depth)
        x, z = max(x, other_x), max(z, other_z)
        return Window(x, z, max(east - x, 0), max(south - z, 0))

    def holds(self, x: Any, z: Any) -> Any:
        """Whether a position lies in the window, or each of an array of them."""
        return (x >= self.x) & (x < self.east) & (z >= self.z) & (z < self.south)

    def overlaps(self, other: "Window") -> bool:
        return min(self.clipped(other).shape) > 0

    def snapped(self, pitch: int, offset_x: int = 0, offset_z: int = 0) -> "Window":
        """The smallest window around this one whose sides lie on a lattice."""
        x = self.x - (self.x - offset_x) % pitch
        z = self.z - (self.z - offset_z) % pitch
        return Window(x, z, -((x - self.east) // pitch) * pitch, -((z - self.south) // pitch) * pitch)

    def reduced(self, step: int) -> "Window":
        """The blocks of `step`² cells that the window touches."""
        x, z = self.x // step, self.z // step
        return Window(x, z, -(-self.east // step) - x, -(-self.south // step) - z)

    def scaled(self, step: int) -> "Window":
        """The cells of a window that counts blocks of `step`² cells."""
        return Window(self.x * step, self.z * step, self.width * step, self.depth * step)

    def rows(self, rows: slice) -> "Window":
        """The band that a slice takes from this window's maps."""
        return Window(self.x, self.z + rows.start, self.width, rows.stop - rows.start)

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """The index of this window in a [z, x] array that covers `outer`."""
        x, z = self.x - outer.x, self.z - outer.z
        return slice(z, z + self.depth), slice(x, x + self.width)

    def tiles(self, side: int) -> Iterator["Window"]:
        """The window's parts in each square of a world-aligned lattice, in row order."""
        for z in range(self.z - self.z % side, self.south, side):
            for x in range(self.x - self.x % side, self.east, side):
                yield Window(x, z, side, side).clipped(self)


def enclosing(windows: Iterable[Window]) -> Window:
    """The smallest window around one or more others."""
    wests, norths, easts, souths = zip(*((part.x, part.z, part.east, part.south) for part in windows), strict=True)
    return Window(x := min(wests), z := min(norths), max(easts) - x, max(souths) - z)


def covering_tiles(windows: Iterable[Window], side: int, whole: Window, offset: int = 0) -> list[Window]:
    """The squares of a lattice that the windows touch, in rows. Its lines lie at `offset` past multiples of `side`."""
    corners = set[tuple[int, int]]()
    for window in windows:
        around = window.clipped(whole).snapped(side, offset, offset)
        corners.update((z, x) for z in range(around.z, around.south, side) for x in range(around.x, around.east, side))
    return [Window(x, z, side, side).clipped(whole) for z, x in sorted(corners)]
