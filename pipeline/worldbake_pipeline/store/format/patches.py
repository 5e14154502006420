"""Sparse patches: new values for some cells of a layer, which readers apply over the region files.

A *piece* is a chunk of voxels or a tile of a map. Cells are numbered so that those of one piece are consecutive.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window, enclosing
from worldbake_pipeline.store.format.layers import CHUNK, TILE, VOXEL_LAYERS

PIECE = 1 << 16  # cell numbers in each piece


def piece_side(layer: str) -> int:
    """The cells across a piece of a layer."""
    return CHUNK if layer in VOXEL_LAYERS else TILE


def piece_start(x: Any, y: Any, z: Any) -> Any:
    """The number of a piece's first cell, from its position in pieces. A tile's y is 0."""
    return z << 40 | x << 24 | y << 16


def piece_position(cell: int) -> tuple[int, int, int]:
    """The x, y and z, in pieces, of the piece that holds a cell."""
    return cell >> 24 & 0xFFFF, cell >> 16 & 0xFF, cell >> 40


def voxel_cells(x: Array, y: Array, z: Array) -> Array:
    return piece_start(x >> 5, y >> 5, z >> 5) | (y & 31) << 10 | (z & 31) << 5 | x & 31


def map_cells(x: Array, z: Array) -> Array:
    return piece_start(x >> 8, 0, z >> 8) | (z & 255) << 8 | x & 255


def window_cells(window: Window) -> Array:
    """The numbers of a window's map cells, row by row."""
    return map_cells(np.arange(window.x, window.east), np.arange(window.z, window.south)[:, None]).ravel()


def map_positions(cells: Array) -> tuple[Array, Array]:
    """The inverse of `map_cells`."""
    return (cells >> 24 & 0xFFFF) << 8 | cells & 255, cells >> 40 << 8 | cells >> 8 & 255


def runs(sorted_values: Array) -> Iterator[slice]:
    """The slice of each run of equal values."""
    ends = [*(np.flatnonzero(sorted_values[1:] != sorted_values[:-1]) + 1).tolist(), len(sorted_values)]
    return map(slice, [0, *ends], ends if len(sorted_values) else ())


class Patch(NamedTuple):
    """Immutable, so revisions and threads can share it."""

    cells: Array  # int64, ascending
    values: Array  # a row for each

    @classmethod
    def latest(cls, patches: Sequence["Patch"]) -> "Patch":
        """Merge patches whose cells may be in any order. A cell's last value wins."""
        cells, values = (np.concatenate(parts) for parts in zip(*patches, strict=True))
        order = np.argsort(cells, kind="stable")
        cells, last = cells[order], np.ones(len(cells), np.bool_)
        last[:-1] = cells[1:] != cells[:-1]
        return cls(cells[last], values.take(order[last], axis=0))

    def then(self, later: "Patch") -> "Patch":
        """As `latest` for two sorted patches, at the cost of one copy."""
        at = self.cells.searchsorted(later.cells)
        fresh = self.cells.take(at, mode="clip") != later.cells
        if not fresh.any():
            cells, values = self.cells, self.values.copy()
        else:
            cells = np.insert(self.cells, at[fresh], later.cells[fresh])
            values = np.insert(_rows(self.values), at[fresh], _rows(later.values)[fresh])
            values = values.view(self.values.dtype).reshape(-1, *self.values.shape[1:])
        values[cells.searchsorted(later.cells)] = later.values
        return Patch(cells, values)

    def piece(self, x: int, y: int, z: int) -> "Patch | None":
        """The part in one piece, if there is any."""
        start = piece_start(x, y, z)
        first, last = self.cells.searchsorted(start), self.cells.searchsorted(start + PIECE)
        return Patch(self.cells[first:last], self.values[first:last]) if last > first else None

    def pieces(self) -> Iterator[tuple[tuple[int, int, int], "Patch"]]:
        for run in runs(self.cells >> 16):
            yield piece_position(int(self.cells[run.start])), Patch(self.cells[run], self.values[run])

    def correct(self, cells: Array, values: Array) -> None:
        """Overwrite `values` for those `cells` that the patch has."""
        at = self.cells.searchsorted(cells)
        patched = self.cells.take(at, mode="clip") == cells
        values[patched] = self.values[at[patched]]


def _rows(values: Array) -> Array:
    """Each row as one item, which numpy moves many times faster."""
    return np.ascontiguousarray(values).reshape(len(values), -1).view(f"V{values[0].nbytes}")[:, 0]


Overlay = Mapping[str, Patch]  # by layer; no patch is empty


def extent(overlay: Overlay) -> Window:
    """The window around every piece that an overlay touches."""
    pieces = ((piece_side(name), place) for name, patch in overlay.items() for place, _ in patch.pieces())
    return enclosing(Window(x * side, z * side, side, side) for side, (x, _, z) in pieces)
