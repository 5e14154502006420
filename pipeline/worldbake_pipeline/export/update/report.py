"""What an update found and did. Positions are the game's own (x, y, z)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.update.changes import cells_of
from worldbake_pipeline.export.update.rule import Merged
from worldbake_pipeline.grids.window import Window

SQUARE = 16  # cells; changes in squares that touch are one build
Position = tuple[int, int, int]


class Build(BaseModel):
    """Players' changes that lie together, from the corner `low` to `high`."""

    low: Position
    high: Position
    built: int  # blocks
    dug: int
    conflicts: int  # blocks of the new land that gave way to it


class Skipped(BaseModel):
    """A chunk that was left alone."""

    at: Position
    reason: str


class UpdateReport(BaseModel):
    """`builds` and `unreadable` are those in the land that was merged: what changed, or with a reset all of it."""

    previous: int  # the revision that the game had
    revision: int
    dry_run: bool = False
    unit: str  # what the next three count: mapblocks or chunks
    changed: int = 0
    added: int = 0
    removed: int = 0
    builds: list[Build] = []
    unreadable: list[Skipped] = []
    left_to_game: int = 0  # cells where the game's own generator had been first
    backup: str | None = None  # in the export's folder


class Square(NamedTuple):
    corners: list[Position]
    built: int
    dug: int
    conflicts: int


@dataclass
class Findings:
    squares: dict[tuple[int, int], Square] = field(default_factory=dict)
    unreadable: list[Skipped] = field(default_factory=list)
    left_to_game: int = 0

    def add(self, other: "Findings") -> None:
        self.squares |= other.squares
        self.unreadable += other.unreadable
        self.left_to_game += other.left_to_game

    def count(
        self, result: Merged, area: Window, column: Window, bottom: int, place: Callable[[int, int, int], Position]
    ) -> None:
        """Add what a merge over `area`, from the game's y `bottom`, kept in one column."""

        def inside(box: Array, window: Window) -> Array:
            return box[:, *window.within(area)]

        if not (inside(result.kept, column).any() or inside(result.conflicts, column).any()):
            return
        for square in column.tiles(SQUARE):
            built, dug, conflicts = (inside(box, square) for box in (result.built, result.dug, result.conflicts))
            cells = cells_of(built | dug) + np.array([bottom, square.z, square.x])
            ends = [cells.min(axis=0).tolist(), cells.max(axis=0).tolist()] if len(cells) else []
            if any(counts := [int(np.count_nonzero(box)) for box in (built, dug, conflicts)]):
                corners = [place(x, y, z) for y, z, x in ends]
                self.squares[square.x // SQUARE, square.z // SQUARE] = Square(corners, *counts)

    def _groups(self) -> Iterator[list[Square]]:
        left = dict(self.squares)
        while left:
            group = [left.popitem()]
            for (x, z), _ in group:
                near = ((x + east, z + south) for east in (-1, 0, 1) for south in (-1, 0, 1))
                group += [(place, left.pop(place)) for place in near if place in left]
            yield [square for _, square in group]

    def builds(self) -> list[Build]:
        """Those with the most conflicts first, and then the largest."""
        builds = []
        for group in self._groups():
            if corners := [corner for square in group for corner in square.corners]:
                built, dug, conflicts = np.sum([square[1:] for square in group], axis=0).tolist()
                low, high = np.min(corners, axis=0).tolist(), np.max(corners, axis=0).tolist()
                builds.append(Build(low=low, high=high, built=built, dug=dug, conflicts=conflicts))
        return sorted(builds, key=lambda build: (-build.conflicts, -build.built - build.dug, build.low))
