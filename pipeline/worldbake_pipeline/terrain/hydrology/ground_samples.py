"""The ground and the standing water at scattered cells, such as those of river nodes."""

from collections.abc import Callable

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.lakes import WaterBodies, zone_at, zones
from worldbake_pipeline.terrain.landscape.global_grid import FINEST

# From the int64 columns and rows of world cells to their heights, as float32 metres.
GroundSampler = Callable[[Array, Array], Array]


def heights_at(ground: GroundSampler, points: Array, size: tuple[int, int]) -> Array:
    """The ground in the cell of each point, x + iz, or in the nearest cell of a world of this `size`."""
    columns, rows = np.rint(points.real).clip(0, size[0] - 1), np.rint(points.imag).clip(0, size[1] - 1)
    return ground(columns.astype(np.int64), rows.astype(np.int64))


@kernel
def zones_at(grid: Array, step: int, xs: Array, zs: Array) -> Array:
    """Int64 [cells]: `zone_at` each of some world cells."""
    out = np.empty(xs.size, np.int64)
    for index in range(xs.size):
        out[index] = zone_at(grid, step, xs[index], zs[index])
    return out


def node_waters(graph: RiverGraph, bodies: WaterBodies, step: int, heights: Array) -> tuple[Array, Array]:
    """Each node's zone, and the body that it stands in, which is 0 on land. `heights` is the nodes' ground."""
    (x, z), is_end = graph.cells(), ~graph.node_mask(graph.edges[:, 0])
    zone = zones_at(bodies.grid, step, x, z)
    for grid, _ in bodies.local:
        if (inside := (window := grid.scaled(FINEST)).holds(x, z)).any():
            zone[inside] = zones(bodies, step, window)[z[inside] - window.z, x[inside] - window.x]
    return zone, np.where((heights < bodies.levels[zone]) | is_end, zone, 0)
