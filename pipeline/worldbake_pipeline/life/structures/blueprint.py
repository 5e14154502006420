"""A blueprint: a box of blocks that has no place in a world yet."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.life.structures.turning import turn_text
from worldbake_pipeline.recipe.block_states import split_block

LEAVE = 0  # in `Blueprint.cells`: the world stays as it is
Span = int | slice


class Marker(NamedTuple):
    """Something at a voxel that is not its block: a chest's `loot` table, a `spawner`'s mob, a `door`, a `villager`."""

    kind: str
    x: int
    y: int
    z: int
    value: str = ""

    def moved(self, x: int, y: int, z: int) -> "Marker":
        return self._replace(x=self.x + x, y=self.y + y, z=self.z + z)


class Blueprint:
    """`cells` is uint16 [y, z, x], and indexes `palette`. Subscripts are in the order x, y, z, and None is `LEAVE`."""

    def __init__(self, width: int, height: int, depth: int) -> None:
        self.cells: Array = np.zeros((height, depth, width), np.uint16)
        self.markers: list[Marker] = []
        self._numbers = {"": LEAVE}

    @classmethod
    def from_cells(cls, cells: Array, palette: Sequence[str], markers: Iterable[Marker] = ()) -> "Blueprint":
        """`cells` indexes `palette`, in which a block may occur twice, and an empty text is `LEAVE`."""
        made = cls(0, 0, 0)
        made.cells = np.ascontiguousarray(np.array([made.index(text) for text in palette], np.uint16)[cells])
        made.markers = list(markers)
        return made

    @property
    def palette(self) -> list[str]:
        """The text of each block. The first, for `LEAVE`, is empty."""
        return list(self._numbers)

    @property
    def size(self) -> tuple[int, int, int]:
        height, depth, width = self.cells.shape
        return width, height, depth

    def index(self, block: str | None) -> int:
        """A block's number in `cells`. A new one is added to the palette."""
        return self._numbers.setdefault(block or "", len(self._numbers))

    def __setitem__(self, where: tuple[Span, Span, Span], block: str | None) -> None:
        x, y, z = where
        self.cells[y, z, x] = self.index(block)

    def __getitem__(self, where: tuple[int, int, int]) -> str | None:
        x, y, z = where
        return self.palette[self.cells[y, z, x]] or None

    def mark(self, kind: str, x: int, y: int, z: int, value: str = "") -> None:
        self.markers.append(Marker(kind, int(x), int(y), int(z), value))

    def where(self, *names: str) -> Array:
        """Bool [y, z, x]: the cells that hold one of these blocks, in any state. The empty name is `LEAVE`."""
        return np.asarray(np.array([split_block(text)[0] in names for text in self._numbers])[self.cells])

    def turned(self, degrees: int) -> "Blueprint":
        """A copy, turned clockwise from above by a multiple of 90°."""
        quarters, (width, _, depth) = degrees // 90 % 4, self.size
        palette = [turn_text(text, quarters) for text in self._numbers]
        copy = Blueprint.from_cells(np.rot90(self.cells, -quarters, (1, 2)), palette, self.markers)
        for _ in range(quarters):
            copy.markers = [marker._replace(x=depth - 1 - marker.z, z=marker.x) for marker in copy.markers]
            width, depth = depth, width
        return copy

    def paste(self, other: "Blueprint", x: int, y: int, z: int) -> None:
        """Write another, which must fit, with its lowest north-west corner at (x, y, z)."""
        numbers, (width, height, depth) = np.array([self.index(text) for text in other.palette], np.uint16), other.size
        target = self.cells[y : y + height, z : z + depth, x : x + width]
        np.copyto(target, numbers[other.cells], where=other.cells != LEAVE)
        self.markers += [marker.moved(x, y, z) for marker in other.markers]
