"""The rivers in a window as one graph, whichever tables they come from."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import flow_path
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph, reachable
from worldbake_pipeline.terrain.hydrology.joined_network import Table, merge_tables, with_edges
from worldbake_pipeline.terrain.hydrology.river_table import SECONDS_A_YEAR
from worldbake_pipeline.terrain.hydrology.stream_burning import radii

NO_NODES = np.empty(0, np.intp)
LARGE = 1.5  # cells of radius from which a river keeps to its own lower course, and may not join another instead


@dataclass(frozen=True)
class LocalRivers:
    """The arrays are [nodes]."""

    recipe: SizedRecipe
    table: Table  # its edges are sorted, upstream first

    @classmethod
    def within(cls, recipe: SizedRecipe, tables: Sequence[Table], window: Window) -> "LocalRivers":
        table = merge_tables([with_edges(one, window.holds(one["x"], one["z"])[one["edges"]].any(1)) for one in tables])
        table = with_edges(table, np.ones(len(table["edges"]), np.bool_))
        none, edges = np.zeros(table["x"].size), table["edges"].astype(np.int64)
        graph = RiverGraph(table["x"], table["z"], none, edges, np.ones(len(edges)), none)
        graph.sort()
        return cls(recipe, table | {"edges": graph.edges})

    @property
    def edges(self) -> Array:
        return self.table["edges"]

    @property
    def surface(self) -> Array:
        return self.table["surface"]

    @functools.cached_property
    def points(self) -> Array:
        return self.table["x"].astype(np.float64) + 1j * self.table["z"].astype(np.float64)

    @functools.cached_property
    def radius(self) -> Array:
        return radii(self.table["width"], self.recipe.cell_size)

    @functools.cached_property
    def drained(self) -> Array:
        """The water through each node, in world cells."""
        return self.table["discharge"].astype(np.float64) * SECONDS_A_YEAR / self.recipe.cell_size**2

    @functools.cached_property
    def receivers(self) -> Array:
        """The next node by the larger branch, or the node itself at an end."""
        receivers = np.arange(self.points.size)
        upper, lower = self.edges[np.argsort(self.drained[self.edges[:, 1]], kind="stable")].T
        receivers[upper] = lower
        return receivers

    def mask(self, nodes: Array | list[int] | int) -> Array:
        marked = np.zeros(self.points.size, np.bool_)
        marked[nodes] = True
        return marked

    def below(self, marked: Array) -> Array:
        """The marked nodes, and all that they lead to."""
        return reachable(self.edges, marked)

    def above(self, marked: Array) -> Array:
        return reachable(np.ascontiguousarray(self.edges[::-1, ::-1]), marked)

    def in_order(self, marked: Array) -> Array:
        """The marked nodes along one course, from the highest."""
        nodes = self.edges[marked[self.edges[:, 0]], 0]
        course = np.array(flow_path(self.receivers, int(nodes[0]), marked.size) if nodes.size else nodes)
        return course[marked[course]]

    def inlets(self, removed: Array) -> Array:
        """The nodes whose water has nowhere to go without the `removed` ones, largest first."""
        upper, lower = self.edges.T
        found = np.flatnonzero(self.mask(upper[removed[lower]]) & ~self.mask(upper[~removed[lower]]) & ~removed)
        return found[np.argsort(-self.drained[found], kind="stable")]
