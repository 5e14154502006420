"""The final river table: surfaces that never rise downstream, and widths and depths by hydraulic geometry."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import smallness
from worldbake_pipeline.terrain.hydrology.channels.channel_forms import PLAIN
from worldbake_pipeline.terrain.hydrology.channels.cross_sections import Sections
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import DEEPEST as DEEPEST
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import depths, widths
from worldbake_pipeline.terrain.hydrology.channels.shaping import ShapingInputs, shape_rivers
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph, reachable, strahler
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, WaterBodies
from worldbake_pipeline.terrain.hydrology.long_profiles import lowest_surface, monotonic_surface
from worldbake_pipeline.terrain.hydrology.stream_burning import radii, segment_table
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, grain, grid_step, refinement_step

# In grains: a bank above its water, and the most that a river sinks into its valley before it is shaped.
FREEBOARD, MAX_INCISION = 0.3, 2.5
DEEPEST_POOL = 10.0  # grains
# On coarse cells a steep stream falls further than that in one cell, and may sink this share of a cell.
STEEP_INCISION = 0.5
# Above this slope a stream is a step-pool channel, with steps of this many grains.
TORRENT, FALL = 0.22, 3.0
# A delta's channels lie this many grains above the water that they enter.
HEAD = 0.02
SECONDS_A_YEAR = 31_557_600
SAMPLING_TILE = 2048
TRUNK = 200  # grid cells that a river drains before the global grid shows its course well


@dataclass
class UnlevelledRivers:
    """The rivers before they have surfaces. The arrays are [nodes]."""

    graph: RiverGraph
    sources: Array  # true where a river starts
    wanted: Array  # the surface to aim for, in metres
    entered: Array  # on a delta, the level of the water that it enters, and −inf elsewhere
    body: Array  # the body that the node stands in, and 0 on land
    flooded: Array  # the level of the standing water in the node's cell, or −inf. Can be finite where `body` is 0.


def catchment(recipe: SizedRecipe) -> float:
    """The channel threshold: the drainage area at which a stream starts, in world cells."""
    usual = max(3500 * smallness(recipe) ** 2 if recipe.landscape.generated else 0, 1200)
    if refinement_step(recipe) == FINEST:
        step = grid_step(recipe)
        return max(recipe.rivers.catchment or max(usual, 400 * step**2), 4 * step**2)
    return max(recipe.rivers.catchment or usual, 16)


def trunk_catchment(recipe: SizedRecipe) -> float:
    """The channel threshold on the global grid. In a refined world, smaller streams are found later."""
    return max(catchment(recipe), TRUNK * grid_step(recipe) ** 2 if refinement_step(recipe) > FINEST else 0)


def sample_cells(x: Array, z: Array, read: Callable[[Window], Array]) -> Array:
    """Float32 [cells]: a map's values at the cells (x, z). `read` gives a window of it, and is asked only near them."""
    tiles = (z // SAMPLING_TILE << 20) + x // SAMPLING_TILE
    order, values = np.argsort(tiles, kind="stable"), np.empty(x.size, np.float32)
    for nodes in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1) if x.size else ():
        box = Window(int(x[nodes].min()), int(z[nodes].min()), int(np.ptp(x[nodes])) + 1, int(np.ptp(z[nodes])) + 1)
        values[nodes] = read(box)[z[nodes] - box.z, x[nodes] - box.x]
    return values


def flood_levels(recipe: SizedRecipe, heights: Array, zone: Array, bodies: WaterBodies) -> Array:
    """`UnlevelledRivers.flooded`, from each node's ground and zone. Refinement may yet lower a shore a little."""
    heights = heights - np.float32(FREEBOARD * grain(recipe) * (refinement_step(recipe) > FINEST))
    return np.where(heights < bodies.levels[zone], bodies.levels[zone], np.float32(-np.inf))


def incised_surface(recipe: SizedRecipe, graph: RiverGraph, ground: Array) -> Array:
    """Each node's target water surface, incised below its `ground`. Both are [nodes], in metres.

    A steep stream lies deeper, since its banks must also hold the higher water just upstream.
    """
    unit, (upper, lower), slope = grain(recipe), graph.edges.T, np.zeros(ground.size)
    run = np.maximum(np.hypot(graph.x[upper] - graph.x[lower], graph.z[upper] - graph.z[lower]), 1)
    slope[upper] = np.maximum(ground[upper] - ground[lower], 0) / run
    if recipe.landscape.generated:  # its steps come with shaping
        return (ground - np.minimum(0.4 * FREEBOARD * unit + 0.7 * slope, MAX_INCISION * unit)).astype(np.float32)
    deepest = np.minimum(STEEP_INCISION * recipe.cell_size, ground - ground.min(initial=np.inf))
    surface = ground - np.minimum(FREEBOARD * unit + 2 * slope, np.maximum(MAX_INCISION * unit, deepest))
    pools = np.floor((ground - FREEBOARD * unit) / (FALL * unit)) * FALL * unit
    torrent = (slope > TORRENT * recipe.cell_size) & (pools > ground.min(initial=np.inf))
    return np.where(torrent & (pools < surface + FALL * unit), pools, surface).astype(np.float32)


def _sizes(recipe: SizedRecipe, drained: Array, sections: Sections | None, deepest: Array) -> tuple[Array, Array]:
    """Each node's width and depth, as float32 metres. A shaped river is no deeper than `deepest`."""
    width, unit = widths(recipe, drained), grain(recipe)
    if sections is None:
        return width, depths(width, unit)
    depth = np.minimum(np.maximum(depths(width, unit) * sections.deepening, sections.least_depth * unit), deepest)
    width = np.maximum(width * sections.widening, sections.least_width * recipe.cell_size)
    return width.astype(np.float32), depth.astype(np.float32)


def _form_columns(recipe: SizedRecipe, sections: Sections) -> dict[str, Array]:
    scales = {"bar": recipe.cell_size, "valley": recipe.cell_size}
    return {name: (getattr(sections, name) * scales.get(name, 1)).astype(plain.dtype) for name, plain in PLAIN.items()}


def level_rivers(
    recipe: SizedRecipe, rivers: UnlevelledRivers, levels: Array, around: ShapingInputs | None = None
) -> dict[str, Array]:
    """Give the graph its surfaces, and return the table of rivers, without the parts under standing water.

    Changes the graph in place. `levels` is `WaterBodies.levels`. On generated land, and given what is `around`
    them, the rivers are shaped, and the table also has the columns of `channel_forms`.

    Where a river brushes a lower one, its cells would dip and rise again. Water would not, so there it is captured: it
    joins the lower river, and its old course runs dry.

    The table's `edges` is int32 [edges, 2], and its other columns are [nodes]. `x` and `z` are in world cells;
    `surface`, `width` and `depth` in metres; `discharge` in m³/s. `order` is Strahler's, and `lake` is a row of the
    table of lakes, or -1.
    """
    graph, sources, wanted, entered, body = rivers.graph, rivers.sources, rivers.wanted, rivers.entered, rivers.body
    graph.sort()
    graph.keep_edges(reachable(graph.edges, sources)[graph.edges[:, 0]])
    pinned, (column, row), on_delta = levels[body], graph.cells(), np.isfinite(entered)
    # A channel that brushes standing water, as one along a delta's shore may, goes on no higher than that.
    brushes = (body == 0) & np.isfinite(rivers.flooded)
    floor = entered + np.float32(HEAD * grain(recipe)) * ~reachable(graph.edges, brushes)
    wanted = np.where(brushes, rivers.flooded, np.where(on_delta, floor, wanted))
    if around and around.drawn:
        floor = np.where(on_delta | brushes, floor, around.drawn.floor)
    surface = monotonic_surface(graph.edges, wanted, floor, pinned)
    # Where higher water holds such a channel up, it ends in the water that it brushes, and starts again beyond it.
    if (held := brushes & (surface > rivers.flooded)).any():
        pinned[held], graph.x[held], graph.z[held] = rivers.flooded[held], column[held], row[held]
        surface = monotonic_surface(graph.edges, wanted, floor, pinned)
    uphill = surface[graph.edges[:, 1]] > surface[graph.edges[:, 0]]
    sources = sources | graph.node_mask(graph.edges[uphill, 1])
    np.add.at(graph.inflow, graph.edges[uphill, 1], graph.discharge()[graph.edges[uphill, 0]])
    graph.keep_edges(~uphill)
    sections, deepest = None, np.empty(0)
    if around and recipe.landscape.generated and graph.edges.size:
        surface, sections, originals = shape_rivers(recipe, graph, surface, np.isfinite(pinned) | on_delta, around)
        pinned, entered, on_delta, floor, body = (one[originals] for one in (pinned, entered, on_delta, floor, body))
        sources, (column, row) = np.pad(sources, (0, originals.size - sources.size)), graph.cells()
        surface = monotonic_surface(graph.edges, surface, floor, pinned)
        deepest = np.minimum(DEEPEST * grain(recipe) + (surface - around.lowest).clip(0), DEEPEST_POOL * grain(recipe))
    while True:  # each capture leads an edge to a lower node, so this ends
        drained = graph.discharge()
        width, depth = _sizes(recipe, drained, sections, deepest)
        shown = np.flatnonzero((body[graph.edges[:, 0]] == 0) | (np.diff(body[graph.edges])[:, 0] != 0))
        edges = graph.edges[shown]
        segments = segment_table(graph.x, graph.z, surface, radii(width, recipe.cell_size), depth, edges)
        wetted, cover = lowest_surface(segments, column, row)
        del segments  # the largest array of a large bake, which the next iteration makes again
        np.minimum(wetted, surface, out=wetted)  # an end's cell holds the water that it runs into
        rising = shown[wetted[edges[:, 1]] > wetted[edges[:, 0]]]
        ends = np.flatnonzero(graph.node_mask(edges[:, 1]) & ~graph.node_mask(edges[:, 0]))
        drawn_down = ends[wetted[ends] < pinned[ends]]  # a mouth that a lower segment covers, such as the lake's outlet
        if not rising.size and not drawn_down.size:
            break
        above, below = graph.edges[rising].T
        if (drowned := below[on_delta[below] & (wetted[above] >= entered[below])]).size:
            # A distributary that passes another's mouth goes on at the water's own level.
            lowered = reachable(graph.edges, graph.node_mask(drowned)) & on_delta & (surface > entered)
            surface[lowered] = entered[lowered]
            if lowered.any():
                continue
        captured = np.union1d(graph.edges[rising, 0], drawn_down)
        graph.keep_edges(~graph.node_mask(captured)[graph.edges[:, 0]])
        graph.add_edges(np.column_stack([captured, edges[cover[captured], 1]]))
        graph.sort()
        graph.keep_edges(reachable(graph.edges, sources)[graph.edges[:, 0]])
    kept = np.flatnonzero(graph.node_mask(edges))
    return {
        "x": graph.x[kept].astype(np.float32),
        "z": graph.z[kept].astype(np.float32),
        "surface": surface[kept],
        "discharge": (drained[kept] * recipe.cell_size**2 / SECONDS_A_YEAR).astype(np.float32),
        "width": width[kept],
        "depth": depth[kept],
        "order": strahler(graph.edges, graph.x.size)[kept],
        "lake": np.maximum(body[kept] - FIRST_LAKE, -1).astype(np.int32),
        "edges": np.searchsorted(kept, edges).astype(np.int32),
    } | (_form_columns(recipe, sections.take(kept)) if sections else {})
