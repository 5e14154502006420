"""Drawn rivers and lakes as one tree on the global grid, which leads to the sea or off the map.

A node is a cell of a river, or a whole lake. The lakes come first. Heights are in cells.
"""

from collections.abc import Iterator, Sequence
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
DESCENT = 0.4  # the slope at which a river starts to lose a drawn height that it would not have had
# The heights of a mouth's last cell of land, and of the first of sea.
MOUTH, BAR = 0.25, -0.6


class DrawnLake(NamedTuple):
    """A drawn lake's footprint on the grid."""

    label: str
    level: float | None  # in cells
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
        # By node, a label and a height: the levels that are drawn, and the waterfalls below their lips.
        self.given = {node: (lake.label, lake.level) for node, lake in enumerate(lakes) if lake.level}
        self.falls = dict[int, tuple[str, float]]()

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

    def below(self, node: int) -> Iterator[int]:
        """The nodes downstream of one, in order."""
        while node != self.receivers[node]:
            yield (node := self.receivers[node])

    def _given_levels(self) -> Array:
        levels = np.zeros(len(self.receivers))
        levels[list(self.given)] = [level for _, level in self.given.values()]
        return levels

    def _downstream_levels(self, receivers: Array) -> Array:
        """For each node, the highest level that is given at or downstream of it."""
        levels, below = self._given_levels(), receivers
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
            upstream = [level for node, (_, level) in self.given.items() if roots[node] == end]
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

    def _grade_to(self, node: int, fixed: dict[int, float], rises: Array, drops: Array) -> None:
        """In place, fit the reach below a given level to it, and add its nodes to those whose heights are `fixed`."""
        (label, level), chain, floor = self.given[node], [node], MOUTH
        for below in self.below(node):
            if below in self.given and (below not in fixed or fixed[below] > level):
                raise InputError(f"features: {label} drains into {self.given[below][0]}, which lies no lower")
            if below in fixed:
                floor = fixed[below]
                break
            chain.append(below)
        if (fall := level - floor - drops[chain].sum()) < 0 and drops[chain].any():
            waterfall = self.falls[chain[int(drops[chain].argmax())]][0]
            raise InputError(f"features: {waterfall} is higher than the whole fall of the river below {label}")
        if (extra := fall - rises[chain].sum()) > 0:  # lost in the uplands, or the river would run along an embankment
            along = np.arange(len(chain)) * self.grid.step / 1.2
            shares = (0.1 + smoothstep(0, 30, along)) * np.exp(-along * DESCENT / max(extra, 1))
            rises[chain] += extra * shares / shares.sum()
        rises[chain] *= max(fall, 1e-3) / rises[chain].sum()
        fixed |= dict(zip(chain, floor + np.cumsum((rises + drops)[chain][::-1])[::-1], strict=True))

    def at_nodes(self, field: Array) -> Array:
        """A map's value at each node, which for a lake is the least."""
        lakes = [field[lake.cells][lake.zone].min() for lake in self.lakes]
        return np.append(lakes, field.ravel()[self.cells[len(lakes) :]])

    def levels(self, uplift: Array, highest: float, floors: Array) -> Array:
        """Each node's height, which falls as a river's does, over the waterfalls and through the given levels.

        Water that rises on high ground keeps above the nodes' `floors` until it has left that ground.
        """
        receivers, cells = np.array(self.receivers, np.int32), np.array(self.cells)
        order, lake_count = downstream_order(receivers)[::-1].tolist(), len(self.lakes)
        rises = np.clip(GAIN * uplift.ravel()[cells] / np.sqrt(self.areas()), MIN_SLOPE, STEEPEST) * self.grid.step
        rises[:lake_count], drops = 0.01, np.zeros(receivers.size)

        least = floors.tolist()
        for node in reversed(order):
            least[self.receivers[node]] = min(least[self.receivers[node]], least[node])

        def climbed(fixed: dict[int, float], least: list[float]) -> Array:
            heights, steps = [MOUTH] * receivers.size, (rises + drops).tolist()
            for node in order:
                heights[node] = fixed.get(node, max(heights[self.receivers[node]] + steps[node], least[node]))
            return np.array(heights)

        rises *= min(1, highest / climbed({}, [0.0] * receivers.size).max())
        drops[list(self.falls)] = [height for _, height in self.falls.values()]
        fixed = {node: MOUTH for node, receiver in enumerate(self.receivers) if node == receiver and node >= lake_count}
        in_sea, rank = (cells != NONE) & self.sea.ravel()[cells], np.argsort(order)
        for node in sorted(self.given, key=lambda node: (self.given[node][1], rank[node])):
            if node in fixed and self.receivers[node] == node:
                fixed[node] = MOUTH if in_sea[node] else self.given[node][1]
            else:
                self._grade_to(node, fixed, rises, drops)
        return np.where(in_sea, BAR, climbed(fixed, least))
