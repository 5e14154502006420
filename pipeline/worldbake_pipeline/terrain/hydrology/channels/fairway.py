"""The fairway: the lower course of a world's largest river, which a boat can follow from the sea."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.flow_routing import flow_path
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.channels.cross_sections import FAIRWAY_DEPTH, FAIRWAY_WIDTH
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import widths
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, WaterBodies
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain

SHARE = 0.62  # of the river's length
RIVAL = 0.6  # an arm with this share of the other's water may as well be taken for the river itself
NARROWEST_MOUTH = 5.0  # cells; a world whose largest river is narrower has only brooks


def find_fairways(recipe: SizedRecipe, graph: RiverGraph) -> list[Array]:
    """The fairway's nodes from upstream, and the same by way of each arm that rivals it. Sorts the graph.

    There are none except on generated land.
    """
    graph.sort()
    drained, count, receivers = graph.discharge(), graph.x.size, graph.receivers()
    if not recipe.landscape.generated or widths(recipe, drained).max(initial=0) < NARROWEST_MOUTH * recipe.cell_size:
        return []
    upper, lower = graph.edges[np.argsort(drained[graph.edges[:, 0]], kind="stable")].T
    donors = np.arange(count)
    donors[lower] = upper

    def lower_course(node: int) -> Array:
        course = np.array(flow_path(donors, node, count)[:0:-1] + flow_path(receivers, node, count))
        along = np.append(0, np.cumsum(np.hypot(np.diff(graph.x[course]), np.diff(graph.z[course]))))
        return course[along >= (1 - SHARE) * along[drained[course].argmax()]]

    main = lower_course(int(drained.argmax()))
    is_rival = (
        graph.node_mask(main)[lower] & (donors[lower] != upper) & (drained[upper] > RIVAL * drained[donors[lower]])
    )
    return [main, *map(lower_course, upper[is_rival].tolist())]


def dredge_lakes(
    recipe: SizedRecipe, landscape: Landscape, bodies: WaterBodies, built: Array, graph: RiverGraph, fairway: Array
) -> None:
    """Where the fairway crosses a lake's shallows, take its channel off `built`, in place."""
    if fairway.size < 2:
        return
    step, points = landscape.step, graph.x[fairway] + 1j * graph.z[fairway]
    along = np.append(0, np.cumsum(np.abs(np.diff(points))))
    points = np.interp(np.arange(0, along[-1], step / 2), along, points)
    rows, columns = (points.imag // step).astype(int), (points.real // step).astype(int)
    in_lake, channel = bodies.grid[rows, columns] >= FIRST_LAKE, np.zeros(built.shape, np.bool_)
    if not in_lake.any():
        return
    channel[rows[in_lake], columns[in_lake]] = True
    aside = distance_to(channel) * step / (FAIRWAY_WIDTH + step)
    channel = aside < 1
    depth = bodies.levels[bodies.grid[channel]] - (landscape.heights + built)[channel]
    is_bed = (bodies.grid[channel] >= FIRST_LAKE) & (depth > 0)
    built[channel] -= np.where(
        is_bed, (1.3 * FAIRWAY_DEPTH * grain(recipe) - depth).clip(0) * (1 - aside[channel] ** 2), 0
    )
