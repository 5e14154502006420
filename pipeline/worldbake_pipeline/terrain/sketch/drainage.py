"""Drawn rivers and lakes as one tree on the global grid, which leads to the sea or off the map.

A node is a cell of a river, or a whole lake. The lakes come first. Heights are in cells.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import accumulate, border, downstream_order
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.terrain.sketch.pathfinding import least_cost_path
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid

NONE = -1
HEAD = 2500  # cells that drain to a river's source
PER_CELL = 90  # and cells that drain to each cell of its channel
# A river's slope is this times the uplift over the root of its area. Erosion's own is about 13, so a drawn river
# lies lower than its neighbours, and takes their streams.
GAIN = 7.0
MIN_SLOPE, STEEPEST = 0.002, 0.2
# The heights of a mouth's last cell of land, and of the first of sea.
MOUTH, BAR = 0.25, -0.6


class DrawnLake(NamedTuple):
    """A lake, before it has a place in the tree."""

    label: str
    level: float | None
    cells: tuple[slice, slice]  # its part of the grid, which the next two cover
    shore: Array  # cells beyond its shore, and negative inside
    zone: Array  # bool: the lake and its rim, in which all water has its level
    radius: float
    rim: float  # cells from the shore to where the rim starts


class DrawnDrainage:
    """Call `lay` for each river, after the one that it joins; then `lead_on`; and then `levels`."""

    def __init__(self, grid: SketchGrid, sea: Array, basins: Sequence[DrawnLake]) -> None:
        self.grid, self.sea, self.basins = grid, sea, basins
        self.nodes = np.full(sea.shape, NONE, np.int32)  # the node that each cell belongs to
        self.channel = np.zeros(sea.shape, np.bool_)  # the rivers' cells, in the lakes' zones too
        for number, basin in enumerate(basins):
            self.nodes[basin.cells][basin.zone & ~sea[basin.cells]] = number
        self.receivers, self.cells = list(range(len(basins))), [NONE] * len(basins)
        self._outlets: dict[int, str] = {}  # by lake: the river that leaves it

    def lay(self, cells: Array, label: str, last: int = NONE) -> int:
        """Add a way of flat cells as far as the sea or a river. Returns its last cell of its own."""
        nodes, index, first_new = self.nodes.ravel(), 0, len(self.receivers)
        while index < cells.size:
            cell, node = int(cells[index]), int(nodes[cells[index]])
            if node >= first_new or (node == NONE and self.sea.flat[cell] and last == NONE):
                index += 1
                continue
            if is_new := node == NONE:
                nodes[cell] = node = len(self.receivers)
                self.receivers.append(node)
                self.cells.append(cell)
            if last not in (NONE, node):
                self.receivers[last] = node
            self.channel.flat[cell], last = True, node
            if node < len(self.basins):
                leaving = int(np.flatnonzero(nodes[cells] == node)[-1])
                self.channel.flat[cells[index : leaving + 1][nodes[cells[index : leaving + 1]] == node]] = True
                if leaving + 4 >= cells.size and index:
                    return cell
                if node in self._outlets:
                    raise InputError(
                        f"features: {label} and {self._outlets[node]} both leave {self.basins[node].label}"
                    )
                self._outlets |= {node: label} if leaving + 1 < cells.size else {}
                index = leaving
            elif self.sea.flat[cell] or not is_new:
                return cell
            index += 1
        return int(cells[-1])

    def _given(self, receivers: Array) -> Array:
        """For each node, the highest level that is given to a lake at it or below it."""
        levels, below = np.zeros(receivers.size), receivers
        levels[: len(self.basins)] = [basin.level or 0 for basin in self.basins]
        for _ in range(receivers.size.bit_length() + 1):
            levels, below = np.maximum(levels, levels[below]), below[below]
        return levels

    def lead_on(self, costs: Array) -> None:
        """Give each loose end its cheapest way to the sea, to other water, or off a map that has no sea."""
        exits, inside = self.sea if self.sea.any() else border(self.sea.shape), self.nodes != NONE
        for end in [node for node, receiver in enumerate(self.receivers) if node == receiver]:
            if self.receivers[end] != end or (end >= len(self.basins) and exits.flat[self.cells[end]]):
                continue
            roots = receivers = np.array(self.receivers)
            for _ in range(roots.size.bit_length()):
                roots = roots[roots]
            given, inside = self._given(receivers), self.nodes != NONE
            upstream = [
                lake.level for lake, root in zip(self.basins, roots, strict=False) if lake.level and root == end
            ]
            barred = inside & ((roots == end) | (given >= min(upstream, default=np.inf)))[self.nodes]
            starts = self.nodes == end
            if end < len(self.basins):
                barred &= ~starts
                starts[self.basins[end].cells] &= self.basins[end].shore < 0
            weights = np.where(barred, np.inf, costs + 40 * scipy.ndimage.maximum_filter(barred, 7))
            way = least_cost_path(weights, starts, (exits & ~barred) | (inside & ~barred & (self.nodes != end)))
            if not way.size:
                x, z = self.grid.places(np.flatnonzero(self.nodes == end)[:1])[0]
                raise InputError(f"features: the water at [{x:.0f}, {z:.0f}] is shut in by rivers and higher lakes")
            self.lay(way if end < len(self.basins) else way[1:], "a river", end)

    def areas(self) -> Array:
        """An estimate of how many cells drain through each node."""
        receivers = np.array(self.receivers, np.int32)
        own = np.full(len(receivers), PER_CELL * self.grid.step, float)
        own[: len(self.basins)] = [12 * basin.radius**2 for basin in self.basins]
        return HEAD + accumulate(receivers, downstream_order(receivers), own)

    def levels(self, uplift: Array, highest: float, cell_size: float) -> Array:
        """Each node's height, which falls as a river's does and passes through the levels that lakes are given."""
        receivers, cells = np.array(self.receivers, np.int32), np.array(self.cells)
        order, lakes = downstream_order(receivers)[::-1].tolist(), len(self.basins)
        rises = np.clip(GAIN * uplift.ravel()[cells] / np.sqrt(self.areas()), MIN_SLOPE, STEEPEST) * self.grid.step
        rises[:lakes] = 0.01

        def climbed() -> Array:
            heights, steps = [MOUTH] * receivers.size, rises.tolist()
            for node in order:
                heights[node] = heights[self.receivers[node]] + steps[node]
            return np.array(heights)

        rises *= min(1, highest / climbed().max())
        fixed = {node: MOUTH for node, receiver in enumerate(self.receivers) if node == receiver and node >= lakes}
        for level, lake in sorted((basin.level, lake) for lake, basin in enumerate(self.basins) if basin.level):
            chain = [lake]
            while (below := self.receivers[chain[-1]]) not in fixed and below != chain[-1]:
                if below < lakes and self.basins[below].level:
                    labels = self.basins[lake].label, self.basins[below].label
                    raise InputError("features: {} drains into {}, which lies no lower".format(*labels))
                chain.append(below)
            floor = fixed.get(below, MOUTH)
            # A high lake's river falls fastest some way below it, where the land can hold a gorge.
            rises[chain] *= 0.2 + smoothstep(0, 40, np.arange(len(chain)) * self.grid.step)
            rises[chain] *= max(level / cell_size - floor, 1e-3) / rises[chain].sum()
            fixed |= dict(zip(chain, floor + np.cumsum(rises[chain][::-1])[::-1], strict=True))
        heights = climbed()
        heights[list(fixed)] = list(fixed.values())
        return np.where((cells != NONE) & self.sea.ravel()[cells], BAR, heights)
