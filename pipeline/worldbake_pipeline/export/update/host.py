"""What an update needs of a game.

A chunk is what the game stores under one key: Luanti's mapblock, or Minecraft's chunk. A column is a square of them at
full height, and is the least that an update looks at.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from worldbake_pipeline.base.errors import Unreadable as Unreadable
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.update.blending import BLEND
from worldbake_pipeline.export.update.report import Findings, Position
from worldbake_pipeline.export.update.rule import MARGIN, REACH
from worldbake_pipeline.export.update.trees import CROWN
from worldbake_pipeline.grids.window import Window

SIDE = 16  # cells across a chunk
HALO = REACH + -REACH % SIDE  # cells that a merge reads around the columns that it writes
INFLUENCE = MARGIN + BLEND + CROWN + 1  # cells from a change of the land to the furthest that it alters, light included

Chunks = dict[int, bytes]  # as stored, by key
Rows = Iterable[tuple[int, bytes | None]]  # None deletes a chunk


@dataclass
class ChunkChanges:
    """The chunks to write in the map and in the base. None deletes one."""

    map: dict[int, bytes | None] = field(default_factory=dict)
    base: dict[int, bytes | None] = field(default_factory=dict)
    unfinished: set[Window] = field(default_factory=set)  # columns where the new land gave way, to try again next time
    findings: Findings = field(default_factory=Findings)


class SavedMap(ABC):
    """The map in a world's folder. Threads may share it."""

    noun: ClassVar[str]  # the game's word for a chunk

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @abstractmethod
    def files(self) -> list[Path]:
        """The files that hold it."""

    @abstractmethod
    def read(self, keys: list[int]) -> Chunks:
        """The chunks that exist. One that cannot be found in its file is empty."""

    @abstractmethod
    def copy_to_base(self, path: Path) -> None:
        """Make an SQLite file whose table `blocks` holds every chunk."""

    @abstractmethod
    def write(self, rows: Rows, pending: Path, mark: int) -> None:
        """Write chunks, which come in the order of their keys. A kill leaves each as it was or as it should be.

        `pending` is a folder, and `mark` a number, that belong to this write alone.
        """

    @abstractmethod
    def written(self, pending: Path, mark: int) -> Callable[[int], bool]:
        """After a `write` that may have been cut short, and any play since: whether it reached a key's place."""

    @abstractmethod
    def was_endless(self) -> bool:
        """For a world of the first release, whose sidecar does not say."""


class Host(ABC):
    """One revision in a game's terms, placed as the sidecar `earlier` says. Threads may share it.

    With `as_exported`, it gives the chunks that the release which wrote that sidecar did.
    """

    tile: ClassVar[int]  # cells a side of the columns that are merged together
    saved_map: ClassVar[type[SavedMap]]
    mapping_text: str

    def __init__(self, export: Export, saved: SavedMap, earlier: SidecarFields, as_exported: bool = False) -> None:
        self.export, self.saved, self.earlier = export, saved, earlier

    @abstractmethod
    def columns(self) -> list[Window]:
        """Those that an export writes."""

    def influence(self, column: Window) -> int:
        """How many cells away the land can still alter a column."""
        return INFLUENCE

    @abstractmethod
    def key(self, x: int, z: int) -> int:
        """The key of the lowest chunk at a cell."""

    @abstractmethod
    def keys(self, area: Window) -> Array:
        """Int64 [y, z, x]: the keys over an area of whole chunks, as high as any land reaches."""

    @abstractmethod
    def place(self, x: int, y: int, z: int) -> Position:
        """The game's position of a cell, at the game's own y."""

    @abstractmethod
    def fresh(self, columns: list[Window]) -> Chunks:
        """What an export writes for some columns of one tile. It may add others."""

    @abstractmethod
    def same(self, first: bytes, second: bytes) -> bool:
        """Whether two chunks hold the same blocks, and nothing else."""

    @abstractmethod
    def names(self, chunk: bytes) -> Array:
        """The name of each of a chunk's blocks. It may raise `Unreadable`."""

    @abstractmethod
    def occupants(self, area: Window) -> list[tuple[int, int]]:
        """The cells (x, z) of the players and creatures that are saved apart from the chunks."""

    def requested(self) -> list[Window]:
        """Columns to merge even if their land has not changed."""
        return []

    @abstractmethod
    def merge(self, columns: list[Window], played: Chunks, base: Chunks, reset: bool) -> ChunkChanges:
        """Merge some columns of one tile, given the chunks within `HALO` of them."""

    def tidy(self, ours: Callable[[], set[int]]) -> ChunkChanges:
        """Last changes outside the merged columns. `ours` gives the keys of the new base."""
        return ChunkChanges()

    @abstractmethod
    def write_files(self, changed: list[Window]) -> tuple[SidecarFields, list[str]]:
        """Write the other files to replace in `export.folder`. Return the sidecar's new fields, and files to delete."""
