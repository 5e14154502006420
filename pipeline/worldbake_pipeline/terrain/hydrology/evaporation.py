"""Lake evaporation. It reduces outflow, and an endorheic lake fills only until it balances the inflow."""

import bisect
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import Routing, accumulate, route
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, WaterBodies, find_bodies, wall_edge_lakes
from worldbake_pipeline.terrain.landscape.global_grid import Landscape

# A lake that stops overflowing starves those below it, which are found in the next round.
ROUNDS = 6


class Drainage(NamedTuple):
    flow: Routing
    bodies: WaterBodies
    drained: Array  # float32 [cells], flat: the water through each grid cell, in world cells


def _endorheic_pool(heights: Array, basin: Array, cells: int) -> tuple[float, Array]:
    """The highest level at which the pool over a basin's deepest point has at most about `cells` cells.

    `basin` is a bool mask over `heights`. Returns the level, and the pool as such a mask.
    """
    deepest = np.unravel_index(np.argmin(np.where(basin, heights, np.inf)), basin.shape)
    candidates = np.unique(heights[basin])

    def pool(level: float) -> Array:
        labels, _ = scipy.ndimage.label(basin & (heights < level), np.ones((3, 3)))
        return (labels == labels[deepest]) & (labels > 0)

    first = min(2, candidates.size)  # the lowest level holds no water, so the next is taken whatever its size
    level = candidates[bisect.bisect_right(candidates, cells, first, key=lambda level: pool(level).sum()) - 1]
    return float(level), pool(level)


def drain(landscape: Landscape, inflow: Array, loss: float, key: int, min_cells: float, min_depth: float) -> Drainage:
    """Route the landscape, ending rivers in the lakes that never overflow.

    `inflow` is the water that each grid cell yields, [z, x], and `loss` is what evaporates from one grid cell of lake,
    both in world cells. For the last two arguments, see `find_bodies`.
    """
    landscape = replace(landscape, heights=wall_edge_lakes(landscape, landscape.heights, min_depth))
    closed = np.full(landscape.heights.shape, np.nan, np.float32)
    for remaining in reversed(range(ROUNDS)):
        ends = np.isfinite(closed)
        flow = route(np.where(ends, closed, landscape.heights), landscape.sea | ends, 0.4, key)
        bodies = find_bodies(landscape, flow, closed, min_cells, min_depth)
        drained, grid, shrank = accumulate(flow.receivers, flow.order, inflow.ravel()), bodies.grid, False
        for body, box in enumerate(scipy.ndimage.find_objects(grid) if remaining else (), 1):
            if body < FIRST_LAKE or box is None:
                continue
            basin = grid[box] == body
            supply = float(drained.reshape(grid.shape)[box][basin].max())
            in_dem = np.isfinite(landscape.flat_lakes[box][basin]).any()  # the file gives its level, so it stays
            if supply < loss * basin.sum() and not in_dem and not ends[box][basin].any():
                level, pool = _endorheic_pool(landscape.heights[box], basin, int(max(supply / loss, min_cells + 2)))
                closed[box][pool], shrank = level, shrank or bool(pool.any())
        if not shrank:
            break
    return Drainage(flow, bodies, drained)


def cell_evaporation(recipe: SizedRecipe, step: int) -> float:
    """What evaporates from one grid cell of lake, in world cells."""
    return recipe.climate.evaporation / 1000 * step**2


def evaporate(graph: RiverGraph, body: Array, bodies: WaterBodies, loss: float) -> None:
    """Subtract each lake's evaporation at the last river node in it. `body` is each node's water body."""
    graph.sort()
    water, (upper, lower) = graph.discharge(), graph.edges.T
    # Skip inlet nodes: they must show the inflowing river's full discharge.
    within = np.flatnonzero((body >= FIRST_LAKE) & ~graph.node_mask(lower[body[upper] != body[lower]]))
    within = within[np.argsort(-water[within], kind="stable")]
    lakes, first = np.unique(body[within], return_index=True)
    graph.losses[within[first]] = loss * np.bincount(bodies.grid.ravel(), minlength=bodies.levels.size)[lakes]
