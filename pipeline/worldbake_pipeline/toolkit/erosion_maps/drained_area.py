"""The area that drains through each cell of finished land, without routing all of it at full size.

One coarse routing of the whole world says how much land each river gathers, and how much runs into a window from
outside it. The window is then routed cell by cell. Areas are in cells.
"""

from collections.abc import Mapping

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import accumulate, route
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, RIVER, SEA

ROUTING_REACH = 128  # cells in which water from outside a window finds the floor of its valley
# Blocks of the coarse grid that routing by cells may add to a river. It cannot fork, so beyond that it is wrong.
COARSE_ERROR = 16
JITTER = 1.0  # keeps streams on even slopes off the grid's eight directions


def _through_lakes(rivers: Mapping[str, Array]) -> Array:
    """Edges from where rivers end in each lake to the largest one that leaves it."""
    (upper, lower), lake = rivers["edges"].T, rivers["lake"]
    in_lakes = np.flatnonzero(lake >= 0)
    in_lakes = in_lakes[np.argsort(rivers["discharge"][in_lakes], kind="stable")]
    goes_on, outlets = np.isin(in_lakes, upper), np.full(lake.max(initial=0) + 1, -1)
    outlets[lake[in_lakes[goes_on]]] = in_lakes[goes_on]
    ends = in_lakes[~goes_on & (outlets[lake[in_lakes]] >= 0)]
    links = scipy.sparse.coo_array((np.ones(upper.size, np.bool_), (upper, lower)), (lake.size, lake.size))
    system = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    edges = np.column_stack([ends, outlets[lake[ends]]])
    return edges[system[edges[:, 0]] != system[edges[:, 1]]]  # a river that returns to its lake would make a cycle


def _along_rivers(rivers: Mapping[str, Array], inflow: Array) -> Array:
    """Float64 [nodes]: each node's inflow with all from upstream. A fork divides it as it does its water."""
    edges = np.concatenate([rivers["edges"], _through_lakes(rivers)]).astype(np.int64)
    shares = rivers["discharge"][edges[:, 1]].astype(np.float64) + 1e-30
    graph = RiverGraph(rivers["x"], rivers["z"], inflow, edges, shares, np.zeros(inflow.size))
    graph.sort()
    return graph.discharge()


class Catchments:
    """`surface` is the height of the ground or its water, and `kinds` the water's, at one value for `step`² cells."""

    def __init__(self, surface: Array, kinds: Array, step: int, rivers: Mapping[str, Array], whole: Window) -> None:
        self._step, self._whole, self._grid = step, whole, Window.from_shape(surface.shape)
        places = np.column_stack([rivers["z"], rivers["x"]])
        blocks = (np.rint(places).astype(np.intp) // step).clip(0, np.subtract(surface.shape, 1))
        by_size, nodes = np.argsort(rivers["discharge"], kind="stable"), np.full(surface.shape, -1)
        nodes[*blocks[by_size].T] = by_size
        flow = route(surface, (nodes >= 0) | (kinds == SEA), JITTER)
        self._receivers = flow.receivers.reshape(surface.shape)
        own = np.full(surface.size, step * step, np.float32)
        self._areas = accumulate(flow.receivers, flow.order, own).reshape(surface.shape)
        inflow = np.bincount(nodes[nodes >= 0], self._areas[nodes >= 0], len(places))
        self._rivers = _along_rivers(rivers, inflow) if inflow.size else inflow
        self._nodes = scipy.spatial.KDTree(places, balanced_tree=False)

    def _inflow(self, window: Window, surface: Array) -> Array:
        """Float32 [z, x]: 1 for each cell, and what runs in over land, at the lowest cell of its first block."""
        step, inflow = self._step, np.ones(window.shape, np.float32)
        # Routing drains a window's outermost cells, so it enters at the next blocks in.
        inner = window.reduced(step).grown(-1)
        near = inner.grown(1).clipped(self._grid)
        rows, columns = np.mgrid[near.within(self._grid)]
        to_rows, to_columns = np.divmod(self._receivers[rows, columns], self._grid.width)
        enters = inner.holds(to_columns, to_rows) & ~inner.holds(columns, rows)
        for row, column, area in zip(
            to_rows[enters], to_columns[enters], self._areas[rows, columns][enters], strict=True
        ):
            block = Window(column, row, 1, 1).scaled(step).within(window)
            inflow[block][np.unravel_index(surface[block].argmin(), (step, step))] += area
        return inflow

    def drained(self, window: Window, surface: Array, kinds: Array) -> Array:
        """Float32 [z, x] over a window inside the world, from its maps. It is 0 in lakes and the sea.

        Within `ROUTING_REACH` of a side that is not the world's, it is no better than the coarse routing.
        """
        is_still = (kinds == SEA) | (kinds == LAKE)
        flow = route(surface, is_still, JITTER, 0, (window.x, window.z, self._whole.width))
        areas = accumulate(flow.receivers, flow.order, self._inflow(window, surface).ravel()).reshape(window.shape)
        if self._rivers.size and (cells := np.argwhere(kinds == RIVER)).size:
            nearest = self._nodes.query(np.add(cells, (window.z, window.x)))[1]
            gathered = self._rivers[nearest]
            areas[*cells.T] = areas[*cells.T].clip(gathered, gathered + COARSE_ERROR * self._step**2)
        return areas * ~is_still
