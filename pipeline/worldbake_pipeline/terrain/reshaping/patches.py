"""A patch: what one local landform changes. Patches are laid over the land in the order of the recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.joined_network import Table, place_keys, with_edges
from worldbake_pipeline.terrain.hydrology.lakes import WaterBodies
from worldbake_pipeline.terrain.hydrology.stream_burning import SegmentIndex
from worldbake_pipeline.terrain.reshaping.buried_lakes import without_lakes
from worldbake_pipeline.terrain.reshaping.local_land import PITCH, LocalLand


@dataclass(frozen=True)
class LandPatch:
    """Its maps are on the grid of `PITCH` over its window."""

    window: Window  # in world cells
    change: Array  # float32: the metres that it adds to the ground
    weight: Array  # float32: 1 wherever the land is new, fading to 0 around that
    removed: Array  # the sorted `place_keys` of the rivers' nodes that go
    rivers: Table  # the new ones, as a table of streams
    # [edges, 2]: the `place_keys` of the edges nearby that stay. A joined table may lack some: see `splicing`.
    links: Array
    buried: Array  # the numbers of the bodies of water that go
    zone: Array  # uint8: 1 in the cells that its lake may wet, if it has one
    lake: Table  # that lake's row, as in `lake_table`, or nothing
    environment: Table = field(default_factory=dict)  # some of the environment's fields, on their own grid

    def over(self, values: Array, window: Window) -> tuple[tuple[slice, slice], Array]:
        """The index of the part of a window that it covers, and one of its maps there."""
        part = self.window.clipped(window)
        inside = part._replace(x=part.x - self.window.x, z=part.z - self.window.z)
        return part.within(window), upsample(values, PITCH, inside) if min(part.shape) else np.zeros(
            part.shape, np.float32
        )

    def add_to(self, heights: Array, window: Window) -> None:
        """In place. Where it changes nothing, not even the sign of a zero does."""
        cells, change = self.over(self.change, window)
        np.add(heights[cells], change, out=heights[cells], where=change != 0)

    def touches(self, window: Window) -> bool:
        """Whether any of the land in a window is new."""
        grid = self.window.reduced(PITCH)
        return bool(self.weight[window.reduced(PITCH).clipped(grid).within(grid)].any())

    def is_new(self, x: Array, z: Array) -> Array:
        """Whether the land is new at each of some positions."""
        found = np.array(self.window.holds(x, z))
        rows, columns = ((at[found] - first) // PITCH for at, first in ((z, self.window.z), (x, self.window.x)))
        found[found] = self.weight[rows.astype(np.intp), columns.astype(np.intp)] > 0
        return found

    def is_removed(self, table: Table) -> Array:
        """Bool [nodes] of a table of rivers."""
        found, inside = np.zeros(table["x"].shape, np.bool_), self.window.holds(table["x"], table["z"])
        found[inside] = np.isin(place_keys({axis: table[axis][inside] for axis in "xz"}), self.removed)
        return found

    def cut(self, table: Table) -> Table:
        """A table of rivers without the nodes that go."""
        return with_edges(table, ~np.asarray(self.is_removed(table)[table["edges"]].any(axis=1)))

    def segments(self, before: Array, window: Window, cell_size: float) -> Array:
        """The segments near a window, from those that were there `before`."""
        ends = {"x": before[:, (0, 5)].astype(np.float32), "z": before[:, (1, 6)].astype(np.float32)}
        own = SegmentIndex(dict(self.rivers), cell_size).near(window)
        return np.concatenate([before[~self.is_removed(ends).any(axis=1)], own])


def with_lake(bodies: WaterBodies, window: Window, zone: Array, level: float) -> WaterBodies:
    """The bodies and one more, whose `zone` is on the grid of `PITCH` over a window."""
    local = (*bodies.local, (window.reduced(PITCH), zone))
    return bodies._replace(levels=np.append(bodies.levels, np.float32(level)), local=local)


def with_lakes(bodies: WaterBodies, patches: Sequence[LandPatch]) -> WaterBodies:
    for patch in patches:
        bodies = without_lakes(bodies, patch.buried)
        if patch.lake:
            bodies = with_lake(bodies, patch.window, patch.zone, patch.lake["level"][0])
    return bodies


def lake_row(land: LocalLand, zone: Array, level: float, heights: Array) -> Table:
    """A new lake's columns of `lake_table`, but for those of its rivers."""
    depths, cell_area = ((level - heights) * zone).clip(0), (PITCH * land.recipe.cell_size) ** 2
    deepest = land.points.flat[depths.argmax()]
    row = {"x": int(deepest.real), "z": int(deepest.imag), "level": np.float32(level), "depth": depths.max()}
    row |= {"area": np.count_nonzero(depths) * cell_area, "volume": depths.sum(dtype=np.float64) * cell_area}
    return {name: np.array([value]) for name, value in row.items()}
