"""The channels found so far in refinement, as trees of nodes. Each level pins their heights and adds more."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.resample import at_points
from worldbake_pipeline.grids.window import Window


class LevelGrid(NamedTuple):
    """A window of one level, whose cells are `spacing` world cells wide."""

    window: Window
    spacing: int

    def to_cells(self, x: Array, z: Array) -> tuple[Array, Array]:
        """World positions as fractional columns and rows of the window. Cell centres are whole numbers."""
        return (x + 0.5) / self.spacing - 0.5 - self.window.x, (z + 0.5) / self.spacing - 0.5 - self.window.z

    def centres(self, cells: Array) -> tuple[Array, Array]:
        """The world positions of flat cells."""
        rows, columns = np.divmod(cells, self.window.width)
        return (columns + self.window.x + 0.5) * self.spacing - 0.5, (rows + self.window.z + 0.5) * self.spacing - 0.5


@kernel
def _draw(xs: Array, zs: Array, heights: Array, radii: Array, receivers: Array, floor: Array, owners: Array) -> None:
    """Write each edge's height into `floor`, and its nearer node into `owners`, where it is the lowest so far.

    Positions and radii are in cells of those two [z, x] arrays. An edge covers the cells that it passes through, and
    those within its radius.
    """
    for node in range(xs.size):
        below = receivers[node]
        run_x, run_z, radius = xs[below] - xs[node], zs[below] - zs[node], radii[node]
        samples = int(1.5 * max(abs(run_x), abs(run_z))) + 1
        for sample in range(samples + 1):
            t = sample / samples
            x = xs[node] + t * run_x
            z = zs[node] + t * run_z
            height = heights[node] + t * (heights[below] - heights[node])
            north, west = int(np.floor(z - radius + 0.5)), int(np.floor(x - radius + 0.5))
            for row in range(max(north, 0), min(int(np.floor(z + radius + 1.5)), floor.shape[0])):
                for column in range(max(west, 0), min(int(np.floor(x + radius + 1.5)), floor.shape[1])):
                    near = (row - z) ** 2 + (column - x) ** 2 <= (radius + 0.71) ** 2
                    if near and np.float32(height) < floor[row, column]:
                        floor[row, column], owners[row, column] = height, node if t < 0.5 else below


@dataclass
class PinnedChannels:
    """Every array is [nodes]. A node where a channel meets standing water is its own receiver."""

    x: Array  # float64, in world cells
    z: Array
    heights: Array  # float64, in cells
    radii: Array  # float64, in cells: half the width of a given river, and 0 for a channel that was found
    is_lost: Array  # bool: whether no stream may run through it
    receivers: Array  # int32
    is_given: Array  # bool: whether it belongs to a given river, which never moves

    def _append(self, *columns: Array) -> None:
        for field, column in zip(fields(self), columns, strict=True):
            before = getattr(self, field.name)
            setattr(self, field.name, np.concatenate([before, column.astype(before.dtype)]))

    def crop(self, grid: LevelGrid) -> None:
        """Drop the nodes well outside a grid. A channel that leaves the grid then ends there."""
        across, down = grid.to_cells(self.x, self.z)
        kept = (across > -4) & (across < grid.window.width + 3) & (down > -4) & (down < grid.window.depth + 3)
        self.receivers = np.where(kept[self.receivers], self.receivers, np.arange(kept.size))
        self.receivers = (np.cumsum(kept) - 1).astype(np.int32)[self.receivers]
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name)[kept])

    def subdivide(self) -> None:
        """Put a node in the middle of each found edge, so that it can bend on a finer grid."""
        upper = np.flatnonzero(~self.is_given & (self.receivers != np.arange(self.x.size)))
        lower, self.receivers[upper] = self.receivers[upper], self.x.size + np.arange(upper.size)
        middles = ((values[upper] + values[lower]) / 2 for values in (self.x, self.z, self.heights))
        self._append(*middles, self.radii[upper], self.is_lost[upper], lower, self.is_given[upper])

    def fixed(self) -> Array:
        """Bool [nodes]: those of given rivers, and the mouths, which must stay in their water."""
        return self.is_given | (self.receivers == np.arange(self.x.size))

    def follow_warp(self, grid: LevelGrid, shift_x: Array, shift_z: Array) -> None:
        """Move the found nodes with ground that `warp` has bent by these shifts."""
        free, (across, down) = ~self.fixed(), grid.to_cells(self.x, self.z)
        across, down, moved_x, moved_z = across[free], down[free], np.zeros(1), np.zeros(1)
        for _ in range(3):  # `warp` maps backwards, so invert it by fixed-point iteration
            at = across - moved_x, down - moved_z
            moved_x, moved_z = at_points(shift_x, *at), at_points(shift_z, *at)
        self.x[free] -= moved_x * grid.spacing
        self.z[free] -= moved_z * grid.spacing

    def draw(self, grid: LevelGrid) -> tuple[Array, Array]:
        """Two [z, x] arrays: the height of the channel in each cell or inf, and the nearest of its nodes or -1."""
        floor, owners = np.full(grid.window.shape, np.inf, np.float32), np.full(grid.window.shape, -1, np.int32)
        _draw(*grid.to_cells(self.x, self.z), self.heights, self.radii / grid.spacing, self.receivers, floor, owners)
        return floor, owners

    def add(
        self, grid: LevelGrid, receivers: Array, found: Array, beds: Array, water: Array, owners: Array, lost: Array
    ) -> Array:
        """Add a node for each cell where `found` is true, and one where it runs into standing water.

        The arrays cover the grid. `owners` is from `draw`. No stream runs through a cell where `lost` is true. Returns
        each node's inflow from the cells that are not channels.
        """
        found, owners = found & (receivers != np.arange(found.size)), owners.ravel()
        ends, inflow = receivers[found], water.astype(np.float64)
        np.subtract.at(inflow, ends, water[found])
        found[ends[owners[ends] < 0]] = True
        cells, numbers = np.flatnonzero(found), owners.copy()
        numbers[cells], none = self.x.size + np.arange(cells.size), np.zeros(cells.size)
        below = numbers[receivers[cells]]
        self._append(*grid.centres(cells), beds.ravel()[cells], none, lost.ravel()[cells], below, none)
        return np.bincount(numbers[numbers >= 0], inflow[numbers >= 0].clip(0), self.x.size)

    def end_on_edge(self, whole: Window, spacing: int) -> None:
        """Move each found end that lies in one of the world's outermost cells of `spacing` onto its very edge."""
        ends = self.fixed() & ~self.is_given
        for along, side in ((self.x, whole.width), (self.z, whole.depth)):
            along[ends & (along < spacing)] = 0
            along[ends & (along >= (side - 1) // spacing * spacing)] = side - 1
