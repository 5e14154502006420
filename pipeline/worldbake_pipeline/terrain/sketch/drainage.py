"""Drawn rivers and lakes as one tree on the global grid, which leads to the sea or off the map.

A node is a cell of a river, or a whole lake. The lakes come first. Heights are in cells.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import accumulate, border, downstream_order, find_outlets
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
    """A drawn lake's footprint on the grid."""

    label: str
    level: float | None
    cells: tuple[slice, slice]  # its part of the grid, which the next two cover
    shore: Array  # the signed distance from its shore, in cells: negative inside
    zone: Array  # bool: the lake and its rim, in which all water has its level
    radius: float
    rim: float  # cells from the shore to where the rim starts


class DrawnDrainage:
    """Call `add_path` for each river, after the one that it joins; then `connect_to_outlets`; and then `levels`."""

    def __init__(self, grid: SketchGrid, sea: Array, lakes: Sequence[DrawnLake]) -> None:
        self.grid, self.sea, self.lakes = grid, sea, lakes
        self.nodes = np.full(sea.shape, NONE, np.int32)  # the node that each cell belongs to
        self.channel = np.zeros(sea.shape, np.bool_)  # the rivers' cells, in the lakes' zones too
        for number, lake in enumerate(lakes):
            self.nodes[lake.cells][lake.zone & ~sea[lake.cells]] = number
        self.receivers, self.cells = list(range(len(lakes))), [NONE] * len(lakes)
        self._outlets: dict[int, str] = {}  # by lake: the river that leaves it

    def add_path(self, cells: Array, label: str, last: int = NONE) -> int:
        """Add a path of flat cells, as far as the sea or another river. Returns the last cell that it uses."""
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
            if node < len(self.lakes):
                leaving = int(np.flatnonzero(nodes[cells] == node)[-1])
                self.channel.flat[cells[index : leaving + 1][nodes[cells[index : leaving + 1]] == node]] = True
                if leaving + 4 >= cells.size and index:
                    return cell
                if node in self._outlets:
                    raise InputError(f"features: {label} and {self._outlets[node]} both leave {self.lakes[node].label}")
                self._outlets |= {node: label} if leaving + 1 < cells.size else {}
                index = leaving
            elif self.sea.flat[cell] or not is_new:
                return cell
            index += 1
        return int(cells[-1])

    def _downstream_levels(self, receivers: Array) -> Array:
        """For each node, the highest level specified for a lake at or downstream of it."""
        levels, below = np.zeros(receivers.size), receivers
        levels[: len(self.lakes)] = [lake.level or 0 for lake in self.lakes]
        for _ in range(receivers.size.bit_length() + 1):
            levels, below = np.maximum(levels, levels[below]), below[below]
        return levels

    def connect_to_outlets(self, costs: Array) -> None:
        """Extend each loose end by its least-cost path to the sea, to other water, or off a map with no sea."""
        exits = self.sea if self.sea.any() else border(self.sea.shape)
        for end in [node for node, receiver in enumerate(self.receivers) if node == receiver]:
            if self.receivers[end] != end or (end >= len(self.lakes) and exits.flat[self.cells[end]]):
                continue
            receivers = np.array(self.receivers)
            roots = find_outlets(receivers)
            given, inside = self._downstream_levels(receivers), self.nodes != NONE
            upstream = [lake.level for lake, root in zip(self.lakes, roots, strict=False) if lake.level and root == end]
            barred = inside & ((roots == end) | (given >= min(upstream, default=np.inf)))[self.nodes]
            starts = self.nodes == end
            if end < len(self.lakes):
                barred &= ~starts
                starts[self.lakes[end].cells] &= self.lakes[end].shore < 0
            weights = np.where(barred, np.inf, costs + 40 * scipy.ndimage.maximum_filter(barred, 7))
            path = least_cost_path(weights, starts, (exits & ~barred) | (inside & ~barred & (self.nodes != end)))
            if not path.size:
                x, z = self.grid.places(np.flatnonzero(self.nodes == end)[:1])[0]
                raise InputError(f"features: the water at [{x:.0f}, {z:.0f}] is shut in by rivers and higher lakes")
            self.add_path(path if end < len(self.lakes) else path[1:], "a river", end)

    def areas(self) -> Array:
        """An estimate of how many cells drain through each node."""
        receivers = np.array(self.receivers, np.int32)
        own = np.full(len(receivers), PER_CELL * self.grid.step, float)
        own[: len(self.lakes)] = [12 * lake.radius**2 for lake in self.lakes]
        return HEAD + accumulate(receivers, downstream_order(receivers), own)

    def levels(self, uplift: Array, highest: float, cell_size: float) -> Array:
        """Each node's height, which falls as a river's does and passes through the levels that lakes are given."""
        receivers, cells = np.array(self.receivers, np.int32), np.array(self.cells)
        order, lake_count = downstream_order(receivers)[::-1].tolist(), len(self.lakes)
        rises = np.clip(GAIN * uplift.ravel()[cells] / np.sqrt(self.areas()), MIN_SLOPE, STEEPEST) * self.grid.step
        rises[:lake_count] = 0.01

        def climbed() -> Array:
            heights, steps = [MOUTH] * receivers.size, rises.tolist()
            for node in order:
                heights[node] = heights[self.receivers[node]] + steps[node]
            return np.array(heights)

        rises *= min(1, highest / climbed().max())
        fixed = {node: MOUTH for node, receiver in enumerate(self.receivers) if node == receiver and node >= lake_count}
        for level, node in sorted((lake.level, node) for node, lake in enumerate(self.lakes) if lake.level):
            chain = [node]
            while (below := self.receivers[chain[-1]]) not in fixed and below != chain[-1]:
                if below < lake_count and self.lakes[below].level:
                    labels = self.lakes[node].label, self.lakes[below].label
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
