"""River centrelines: the D8 network extracted from the grid, then smoothed.

The nodes form trees. Each has one receiver, and the node at a river's end is its own receiver.
"""

from dataclasses import dataclass

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.base.sharing import spread
from worldbake_pipeline.grids.flow_routing import (
    Routing,
    accumulate,
    border,
    downstream_order,
    find_outlets,
    main_donors,
)
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.channels.stems import Stems
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.ground_samples import GroundSampler, heights_at
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, WaterBodies
from worldbake_pipeline.terrain.landscape.global_grid import Landscape

# World cells between nodes, where the global grid is coarser than that.
SPACING = 2
MAX_PARTS = 8
# A hollow lies this many cells under the ground that is HOLLOW_SIDES cells to each side.
HOLLOW, HOLLOW_SIDES = 0.35, 7.0
FLAT_CATCHMENT = 2.5  # times the usual: the water at which a stream starts even without a hollow
# A river wider than NARROW cells is smoothed over a length of EASING · (width − NARROW).
NARROW, EASING = 6.0, 0.7
MOST_EASED = 64.0  # cells of width; the work grows as its square


@dataclass
class Centrelines:
    """The rivers' lines. Every array is [nodes]."""

    x: Array  # float64, in world cells
    z: Array
    receivers: Array  # int32: the next node downstream
    inflow: Array  # float64: the water that first joins the rivers at each node, in world cells
    cells: Array  # the flat index of the grid cell that each node came from

    def drained(self) -> Array:
        """The water through each node, in world cells."""
        return accumulate(self.receivers, downstream_order(self.receivers), self.inflow)

    def donors(self) -> Array:
        return main_donors(self.receivers, self.drained())

    def graph(self, size: tuple[int, int]) -> RiverGraph:
        """As a graph. Positions are rounded to float32, as stored, so that regions later find the same cells."""
        x, z = (
            along.clip(0, side - 1).astype(np.float32).astype(np.float64)
            for along, side in zip((self.x, self.z), size, strict=True)
        )
        upper = np.flatnonzero(self.receivers != np.arange(x.size))
        return RiverGraph.of_trees(x, z, self.inflow, self.receivers, upper)

    def subset(self, kept: Array) -> "Centrelines":
        """Only the nodes where the bool `kept` is true, renumbered. Their receivers must be kept too.

        The water of a dropped stream becomes inflow at the kept node that it ran into.
        """
        inflow = self.inflow.copy()
        joining = ~kept & kept[self.receivers]
        np.add.at(inflow, self.receivers[joining], self.drained()[joining])
        index = (np.cumsum(kept) - 1).astype(np.int32)
        return Centrelines(self.x[kept], self.z[kept], index[self.receivers[kept]], inflow[kept], self.cells[kept])


@kernel
def _long_enough(receivers: Array, order: Array, donors: Array, needed: Array, min_nodes: int) -> Array:
    """Bool [nodes]: false on streams that join another, or end, within `min_nodes` nodes of their source.

    `donors` is from `main_donors`. The nodes where `needed` is true are always kept.
    """
    length = np.ones(receivers.size, np.int64)
    for node in order:
        length[receivers[node]] = max(length[receivers[node]], length[node] + 1)
    kept = (length >= min_nodes) | needed
    for node in order[::-1]:
        kept[node] |= kept[receivers[node]] and donors[receivers[node]] == node
    return kept


def prune_stubs(lines: Centrelines, catchment: float, spacing: int, needed: Array | None = None) -> Centrelines:
    """Remove very short streams, except where `needed` is true. `spacing` is the distance between nodes, in cells."""
    receivers, min_nodes = lines.receivers, max(3, int(0.3 * np.sqrt(catchment) / spacing))
    needed = np.zeros(receivers.size, np.bool_) if needed is None else needed
    return lines.subset(_long_enough(receivers, downstream_order(receivers), lines.donors(), needed, min_nodes))


def spring_cells(landscape: Landscape) -> Array:
    """The flat grid cells in which drawn rivers rise."""
    if landscape.springs is None:
        return np.empty(0, np.int64)
    columns, rows = (landscape.springs // landscape.step).astype(np.int64).T
    return rows * landscape.heights.shape[1] + columns


def extract_streams(
    landscape: Landscape, flow: Routing, bodies: WaterBodies, area: Array, catchment: float, size: tuple[int, int]
) -> Centrelines:
    """A node for each grid cell that drains `catchment` cells or carries a lake's overflow or a drawn spring.

    `area` is the water through each grid cell, flat, in world cells. `size` is the world's width and depth. Very short
    streams are left out.
    """
    step, shape = landscape.step, landscape.heights.shape
    grid, moving = bodies.grid.ravel(), flow.receivers != np.arange(area.size)
    spills = np.flatnonzero((grid >= FIRST_LAKE) & (grid[flow.receivers] != grid))
    spills = spills[np.lexsort((-area[spills], grid[spills]))]
    overflow = np.zeros(area.size, np.float32)
    heads, donors = spills[np.unique(grid[spills], return_index=True)[1]], main_donors(flow.receivers, area)
    for _ in range(6):  # start well out from the shore, which may lie inside the lake's last grid cells
        heads = np.where(grid[donors[heads]] == grid[heads], donors[heads], heads)
    overflow[heads] = 1
    overflow[spring_cells(landscape)] = 1
    overflow = accumulate(flow.receivers, flow.order, overflow)
    river = ((area >= catchment) | (overflow > 0)) & moving
    river[flow.receivers[river]] = True
    cells = np.flatnonzero(river)
    receivers = np.searchsorted(cells, flow.receivers[cells]).astype(np.int32)
    inflow, flowing = area[cells].astype(np.float64), moving[cells]
    np.subtract.at(inflow, receivers[flowing], area[cells[flowing]])

    rows, columns = np.divmod(cells, shape[1])
    x = columns * step + landscape.lowest[rows, columns, 0].astype(np.float64)
    z = rows * step + landscape.lowest[rows, columns, 1].astype(np.float64)
    leaves = border(shape).ravel()[cells] & ~landscape.sea.ravel()[cells]
    x[~flowing], z[~flowing] = np.rint(x[~flowing]), np.rint(z[~flowing])  # so that an end's cell has its surface
    x[leaves & (columns == 0)], x[leaves & (columns == shape[1] - 1)] = 0, size[0] - 1
    z[leaves & (rows == 0)], z[leaves & (rows == shape[0] - 1)] = 0, size[1] - 1
    lines = Centrelines(x.clip(0, size[0] - 1), z.clip(0, size[1] - 1), receivers, np.maximum(inflow, 0), cells)
    return prune_stubs(lines, catchment, step, overflow[cells] > 0)


def subdivide(lines: Centrelines, step: int) -> Centrelines:
    """Put more nodes along each edge of a coarse grid, so that a curve can bend within it."""
    count, moving = lines.x.size, np.flatnonzero(lines.receivers != np.arange(lines.x.size))
    extra = min(step // SPACING, MAX_PARTS) - 1
    if extra < 1:
        return lines
    below, t = lines.receivers[moving], np.arange(1, extra + 1) / (extra + 1)
    added = count + np.arange(moving.size * extra, dtype=np.int32).reshape(-1, extra)
    receivers = lines.receivers.copy()
    receivers[moving] = added[:, 0]
    x, z = (np.append(v, v[moving, None] + t * (v[below] - v[moving])[:, None]) for v in (lines.x, lines.z))
    return Centrelines(
        x,
        z,
        np.append(receivers, np.column_stack([added[:, 1:], below])),
        np.append(lines.inflow, np.zeros(added.size)),
        np.append(lines.cells, np.repeat(lines.cells[moving], extra)),
    )


@kernel
def _smooth_along(values: Array, receivers: Array, donors: Array, passes: int) -> Array:
    """Smooth float64 values along each stem. The ends of rivers stay."""
    values, smoothed = values.copy(), values.copy()
    for _ in range(passes):
        for node in range(values.size):
            below, above = np.uint32(receivers[node]), np.uint32(donors[node])
            if below != node:
                smoothed[node] = 0.5 * values[node] + 0.25 * (values[below] + values[above])
        values, smoothed = smoothed, values
    return values


def smooth(lines: Centrelines, step: int) -> None:
    """Round off the corners that the grid left in the lines, in place."""
    donors, parts = lines.donors(), int(np.clip(step // SPACING, 1, MAX_PARTS))
    lines.x, lines.z = (_smooth_along(v, lines.receivers, donors, 4 * parts * parts) for v in (lines.x, lines.z))


def begin_in_hollows(
    recipe: SizedRecipe, lines: Centrelines, ground: GroundSampler, catchment: float, needed: Array
) -> Centrelines:
    """Without the heads of streams on flats and open slopes, where water would seep unseen. The `needed` nodes stay."""
    if not (recipe.landscape.generated and lines.x.size):
        return lines
    drained = lines.drained()
    stems = Stems(lines.x + 1j * lines.z, lines.receivers, drained)
    across = HOLLOW_SIDES * stems.normals(6.0)
    left, middle, right = (heights_at(ground, stems.points + side * across, recipe.size) for side in (-1, 0, 1))
    starts = (np.minimum(left, right) - middle > HOLLOW * recipe.cell_size) | (drained > FLAT_CATCHMENT * catchment)
    kept = accumulate(stems.receivers, stems.order, (starts | needed).astype(np.float64)) > 0
    needed = accumulate(stems.receivers, stems.order, needed.astype(np.float64)) > 0
    return prune_stubs(lines.subset(kept), catchment, SPACING, needed[kept])


@kernel
def _shift_upstream(shift: Array, receivers: Array, order: Array, donors: Array) -> Array:
    """Propagate each junction's shift up its tributaries, decaying with distance."""
    carried = np.zeros(shift.size)
    for node in order[::-1]:
        below = receivers[node]
        carried[node] = 0.85 * (carried[below] + (0.0 if donors[below] == node else shift[below]))
    return shift + carried


@kernel
def _diffuse(values: Array, nodes: Array, below: Array, above: Array, rates: Array, passes: int) -> Array:
    """The change in float64 [nodes] values when some of them diffuse along their stems, each at its own rate."""
    eased, change = values.copy(), np.empty(nodes.size)
    for _ in range(passes):
        for index in range(nodes.size):
            change[index] = rates[index] * (eased[below[index]] + eased[above[index]] - 2 * eased[nodes[index]])
        for index in range(nodes.size):
            eased[nodes[index]] += change[index]
    for node in range(values.size):
        eased[node] -= values[node]
    return eased


def ease_wide(lines: Centrelines, widths: Array) -> None:
    """In place, smooth out bends that are too tight for a river's width, where its banks would bulge."""
    receivers, donors = lines.receivers, lines.donors()
    wide = np.flatnonzero((widths > NARROW) & (receivers != np.arange(receivers.size)))
    if not wide.size:
        return
    points, below, above = lines.x + 1j * lines.z, receivers[wide], donors[wide]
    passes = (
        2
        * (EASING * (np.minimum(widths[wide], MOST_EASED) - NARROW) / np.median(np.abs(points[below] - points[wide])))
        ** 2
    )
    rates, count = (0.25 * passes / np.ceil(passes.max())).astype(np.float64), int(np.ceil(passes.max()))
    order, is_narrow = downstream_order(receivers), widths <= NARROW

    def ease(along: Array) -> None:
        shift = _diffuse(along, wide, below, above, rates, count)
        # A narrow tributary follows its junction.
        along += np.where(is_narrow, _shift_upstream(shift, receivers, order, donors), shift)

    spread(ease, (lines.x, lines.z))


@kernel
def _largest_nearby(x: Array, z: Array, radius: Array, drained: Array, depth: int, width: int) -> Array:
    """For each node, the node of greatest discharge whose `radius` covers its grid cell, or -1.

    The arrays are [nodes]. Positions and `radius` are in grid cells, on a grid of `depth` by `width`.
    """
    owners = np.full((depth, width), -1, np.int32)
    for node in range(x.size):
        for row in range(max(int(z[node] - radius[node]), 0), min(int(z[node] + radius[node]) + 1, depth)):
            for column in range(max(int(x[node] - radius[node]), 0), min(int(x[node] + radius[node]) + 1, width)):
                near = (column + 0.5 - x[node]) ** 2 + (row + 0.5 - z[node]) ** 2 <= radius[node] ** 2
                if near and (owners[row, column] < 0 or drained[node] > drained[owners[row, column]]):
                    owners[row, column] = node
    return np.array(
        [owners[min(max(int(z[n]), 0), depth - 1), min(max(int(x[n]), 0), width - 1)] for n in range(x.size)]
    )


def merge_parallel(
    lines: Centrelines, widths: Array, landscape: Landscape, flow: Routing, bodies: WaterBodies, bank: float
) -> Centrelines:
    """Merge each stream into the first larger one that it nears. On flat floors, D8 leaves them parallel.

    `widths` is [nodes], in world cells. The larger stream must lie no higher, and less than `bank` metres lower.
    Changes `lines.receivers`, and returns the lines without the nodes that this leaves dry.
    """
    receivers, drained, step = lines.receivers, lines.drained(), landscape.step
    nodes = np.arange(drained.size)
    level = flow.filled.ravel()[lines.cells]
    on_land = bodies.grid.ravel()[lines.cells] == 0
    if not nodes.size:
        return lines
    stems = find_outlets(np.where(main_donors(receivers, drained)[receivers] == nodes, receivers, nodes))
    radius = (0.7 * widths + 3) / step + 0.75
    larger = _largest_nearby((lines.x + 0.5) / step, (lines.z + 0.5) / step, radius, drained, *bodies.grid.shape)
    joins = (larger >= 0) & (stems[larger] != stems) & (drained[larger] > drained) & (receivers != nodes)
    joins &= on_land & on_land[larger] & (level[larger] <= level) & (level[larger] > level - bank)
    fed = np.bincount(receivers[receivers != nodes], minlength=nodes.size) == 0
    lines.receivers = np.where(joins, larger, receivers).astype(np.int32)
    return lines.subset(accumulate(lines.receivers, downstream_order(lines.receivers), fed.astype(np.float64)) > 0)
