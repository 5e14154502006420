"""Joining the streams that refinement found, tile by tile, to the rivers of the global grid."""

from collections.abc import Callable

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import find_outlets
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology import centrelines
from worldbake_pipeline.terrain.hydrology.evaporation import cell_evaporation, evaporate
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.lakes import WaterBodies
from worldbake_pipeline.terrain.hydrology.river_table import (
    UnlevelledRivers,
    catchment,
    flood_levels,
    incised_surface,
    locate_nodes,
    sample_cells,
    widths,
)
from worldbake_pipeline.terrain.landscape.global_grid import grain

# Cells by which two tiles may disagree on the place of a node that both have.
SNAP_DISTANCE = 1.5
LONGEST_EDGE = 24  # cells


def link_streams(found: Array, rivers: RiverGraph) -> tuple[centrelines.Centrelines, int]:
    """Link the tiles' streams into trees. Also returns the count of nodes dropped for reaching no other water.

    `found` is from `PinnedChannels.streams`. A tree that joins a river ends in a copy of the river's node, whose
    number is in `cells`; other nodes have -1 there.
    """
    count = len(found)
    places = np.concatenate([found[:, :2], np.column_stack([rivers.x, rivers.z])])
    gaps, receivers = scipy.spatial.cKDTree(places, balanced_tree=False).query(
        found[:, 3:], distance_upper_bound=SNAP_DISTANCE
    )
    is_mouth = (found[:, :2] == found[:, 3:]).all(axis=1)
    receivers = np.where(np.isfinite(gaps) & ~is_mouth, receivers, np.arange(count))
    joined, copies = np.unique(receivers[receivers >= count], return_inverse=True)
    receivers[receivers >= count] = count + copies
    receivers = np.append(receivers, count + np.arange(joined.size)).astype(np.int32)
    own = np.where(is_mouth[:, None], np.rint(found[:, :2]), found[:, :2])  # so that a mouth's cell has its surface
    x, z = np.concatenate([own, places[joined]]).T
    whole = np.append(is_mouth, np.ones(joined.size, np.bool_))[find_outlets(receivers)]
    lines = centrelines.Centrelines(
        x, z, receivers, np.pad(found[:, 2], (0, joined.size)), np.append(np.full(count, -1), joined - count)
    )
    return lines.subset(whole), int(np.count_nonzero(~whole))


def _follow_shores(rivers: UnlevelledRivers, bodies: WaterBodies, step: int, ground: Callable[[Window], Array]) -> None:
    """Refinement moves shores. Where it has raised a shoal or a pond, the river that crossed it gets a channel."""
    graph, (upper, lower) = rivers.graph, rivers.graph.edges.T
    # From a delta's mouth in a lake, one edge leads to the far shore. It is not a channel.
    leaps = graph.edges[np.hypot(graph.x[upper] - graph.x[lower], graph.z[upper] - graph.z[lower]) > LONGEST_EDGE]
    heights, zone, _ = locate_nodes(graph, bodies, step, ground)
    rivers.body[graph.node_mask(upper) & ~graph.node_mask(leaps) & (heights >= bodies.levels[rivers.body])] = 0
    rivers.flooded = flood_levels(heights, zone, bodies)


def add_streams(
    recipe: SizedRecipe,
    rivers: UnlevelledRivers,
    found: centrelines.Centrelines,
    bodies: WaterBodies,
    step: int,
    ground: Callable[[Window], Array],
) -> None:
    """Smooth the streams, give them meanders, and add them to `rivers` in place.

    `found` is from `link_streams`, and `ground` gives the refined heights of a window, in metres. A trunk's discharge
    already includes its streams', so it grows only where they bring more.
    """
    threshold, graph, last = catchment(recipe), rivers.graph, np.array(recipe.size) - 1
    lines = centrelines.prune_stubs(found.subset(found.drained() >= threshold), threshold, centrelines.SPACING)
    del found  # about a tenth of a large bake's memory
    centrelines.smooth(lines, centrelines.SPACING)
    if recipe.rivers.meander:

        def heights(x: Array, z: Array) -> Array:
            return sample_cells(x.clip(0, last[0]).astype(np.int64), z.clip(0, last[1]).astype(np.int64), ground)

        width, key = widths(recipe, lines.drained()) / recipe.cell_size, subkey(recipe.seed, "stream meanders")
        centrelines.meander(lines, width, heights, 1.2 * grain(recipe), recipe.rivers.meander, key)
    own = lines.graph(recipe.size)
    is_new = lines.cells < 0
    own.x[~is_new], own.z[~is_new] = graph.x[lines.cells[~is_new]], graph.z[lines.cells[~is_new]]
    beds, zone, body = locate_nodes(own, bodies, step, ground)
    wanted = np.maximum(incised_surface(recipe, own, beds), bodies.levels[zone])
    # A dip in a brook's bed must not draw down the river that it joins.
    junctions = lines.cells[find_outlets(lines.receivers)]
    wanted = np.maximum(wanted, np.append(rivers.wanted, -np.inf)[junctions])

    _follow_shores(rivers, bodies, step, ground)
    graph.sort()
    graph.losses[:] = 0  # until the streams have joined
    water = np.append(graph.discharge(), lines.drained()[is_new])
    numbers = lines.cells.copy()
    numbers[is_new] = graph.add_nodes(own.x[is_new], own.z[is_new])
    graph.add_edges(numbers[own.edges])
    graph.sort()
    graph.carry_at_least(water)
    rivers.extend(~own.node_mask(own.edges[:, 1])[is_new], wanted[is_new], body[is_new])
    evaporate(graph, rivers.body, bodies, cell_evaporation(recipe, step))
