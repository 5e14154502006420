"""The trunk rivers, lakes and deltas. Every water level is fixed here, once, so that regions agree."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import ahead
from worldbake_pipeline.elevation.edge_voids import OUTSIDE
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.flow_routing import accumulate, downstream_order
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import at_points, blur, upsample_at
from worldbake_pipeline.recipe.features.landforms import Waterfall
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology import centrelines
from worldbake_pipeline.terrain.hydrology.channels.drawn_profiles import drawn_reaches, drawn_widths, fit_profiles
from worldbake_pipeline.terrain.hydrology.channels.fairway import dredge_lakes, find_fairways
from worldbake_pipeline.terrain.hydrology.channels.hydraulic_geometry import widths
from worldbake_pipeline.terrain.hydrology.channels.meanders import Cutoff, migrate
from worldbake_pipeline.terrain.hydrology.channels.oxbows import add_oxbows
from worldbake_pipeline.terrain.hydrology.channels.shaping import ShapingInputs
from worldbake_pipeline.terrain.hydrology.delta_siting import add_deltas, sediment_load
from worldbake_pipeline.terrain.hydrology.dem_drainage import drain_dem, lowest_surfaces
from worldbake_pipeline.terrain.hydrology.evaporation import Drainage, cell_evaporation, drain, evaporate
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.ground_samples import GroundSampler, node_waters
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, WaterBodies, lake_table
from worldbake_pipeline.terrain.hydrology.mapped_rivers import follow_courses, stream_catchment
from worldbake_pipeline.terrain.hydrology.morphometry import drainage_metrics
from worldbake_pipeline.terrain.hydrology.river_table import (
    UnlevelledRivers,
    catchment,
    flood_levels,
    incised_surface,
    level_rivers,
)
from worldbake_pipeline.terrain.hydrology.valley_floors import slide_off_walls
from worldbake_pipeline.terrain.landscape.dem.dem_report import report_flooding
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain, vertical_error
from worldbake_pipeline.terrain.landscape.precipitation import world_rainfall

TABLES = ("rivers", "lakes", "deltas")
DRAWN_SWING = 3.5  # cells that a drawn brook may stray from its valley's line


@dataclass(frozen=True)
class Network:
    """All the world's water. The first three fields are tables: a dict of columns by name."""

    rivers: dict[str, Array]  # see `level_rivers`
    lakes: dict[str, Array]  # see `lake_table`
    deltas: dict[str, Array]  # see `Deltas.table`
    bodies: WaterBodies
    # Float32 [z, x] on the global grid:
    built: Array  # metres that deltas add to the ground, and that oxbow lakes and the fairway take from it
    coastal: Array  # 1 at sea, fading to 0 inland
    rain: Array  # runoff, in metres a year


def _trace_trunks(
    recipe: SizedRecipe, landscape: Landscape, drainage: Drainage
) -> tuple[RiverGraph, Array, list[Cutoff]]:
    """The rivers' lines, the grid cell that each node came from, and the bends that they have abandoned."""
    step, (flow, bodies, drained) = landscape.step, drainage
    lines = centrelines.extract_streams(
        landscape, flow, bodies, drained, stream_catchment(recipe, landscape), recipe.size
    )
    lines = centrelines.subdivide(lines, step)
    centrelines.smooth(lines, step)
    if recipe.landscape.surveyed and step == 1 and landscape.courses is None:
        slide_off_walls(lines, landscape)

    def ground(x: Array, z: Array) -> Array:
        return at_points(landscape.heights, (x + 0.5) / step - 0.5, (z + 0.5) / step - 0.5)

    def is_drawn() -> Array:
        springs = np.isin(lines.cells, centrelines.spring_cells(landscape)).astype(np.float64)
        return accumulate(lines.receivers, downstream_order(lines.receivers), springs) > 0

    def line_widths() -> Array:
        reaches = drawn_reaches(recipe, landscape, lines.x, lines.z, lines.receivers)
        return drawn_widths(reaches, widths(recipe, lines.drained()) / recipe.cell_size)[0]

    needed = is_drawn() | (bodies.grid.ravel()[lines.cells] >= FIRST_LAKE)
    lines = centrelines.begin_in_hollows(recipe, lines, ground, catchment(recipe), needed)
    width = line_widths()
    centrelines.ease_wide(lines, width)
    limit = (distance_to(bodies.grid > 0).ravel()[lines.cells] * step - width - step).clip(0)
    limit = np.where(is_drawn(), np.minimum(limit, DRAWN_SWING + 0.4 * width), limit)
    for fall in recipe.drawn(Waterfall):
        limit = np.minimum(limit, 0.1 * np.hypot(lines.x - fall.at[0], lines.z - fall.at[1]))
    lines, cutoffs = migrate(recipe, lines, width, ground, limit)
    lines = centrelines.merge_parallel(lines, line_widths(), landscape, flow, bodies, 2.4 * grain(recipe))
    return lines.graph(recipe.size), lines.cells, cutoffs


def coastal_share(recipe: SizedRecipe, sea: Array, step: int) -> Array:
    """`Network.coastal`, from the bool sea."""
    return blur(sea.astype(np.float32), int(np.clip(200 * (grain(recipe) / recipe.cell_size / step) ** 2, 1, 50)))


def build_network(recipe: SizedRecipe, landscape: Landscape, ground: GroundSampler) -> tuple[Network, dict[str, Any]]:
    """The network, and its entries in the world's summary.

    The summary has its `drainage_metrics`, and for a file what was assumed.
    """
    step, unit, climate = landscape.step, grain(recipe), recipe.climate
    rain = world_rainfall(recipe, landscape.heights, ~landscape.sea, step)
    rain *= np.float32(climate.runoff / 1000)
    noise = vertical_error(recipe)  # rivers cut through dams up to this height
    loss, min_cells = cell_evaporation(recipe, step), max(recipe.lakes.least_area / step**2, 2)
    inflow, key = rain * np.float32(step**2), subkey(recipe.seed, "rivers")
    if landscape.origins is not None:
        inflow *= landscape.origins != OUTSIDE  # no river rises where nothing is known
    if landscape.fills:
        drainage = drain(landscape, inflow, loss, key, min_cells, noise)
    else:
        drainage = drain_dem(
            landscape, inflow, key, min_cells, stream_catchment(recipe, landscape), recipe.cell_size * step
        )
    landscape, drainage = follow_courses(recipe, landscape, drainage, inflow)
    flow, bodies, _ = drainage
    metrics = ahead(lambda: drainage_metrics(flow, landscape.heights))
    loads = ahead(lambda: sediment_load(landscape, flow, rain, recipe.cell_size))

    graph, cells, cutoffs = _trace_trunks(recipe, landscape, drainage)
    sources, receivers = ~graph.node_mask(graph.edges[:, 1]), graph.receivers()
    load = loads()[cells]
    _, body = node_waters(graph, bodies, step, ground(*graph.cells()))
    deltas = add_deltas(recipe, landscape, bodies, graph, body, load, ground)
    evaporate(graph, np.pad(body, (0, graph.x.size - body.size)), bodies, loss)
    fairway = np.empty(0, np.int64)
    for course in find_fairways(recipe, graph):
        dredge_lakes(recipe, landscape, bodies, deltas.built, graph, course)
        fairway = np.union1d(fairway, course)

    def with_deltas(x: Array, z: Array) -> Array:
        return ground(x, z) + upsample_at(deltas.built, step, x, z)

    heights = with_deltas(*graph.cells())
    zone, body = node_waters(graph, bodies, step, heights)

    entered, flooded = np.full(heights.size, -np.inf, np.float32), flood_levels(recipe, heights, zone, bodies)
    entered[list(deltas.entered)] = list(deltas.entered.values())
    body[list(deltas.entered)] = 0
    heights[: cells.size] = np.maximum(heights[: cells.size], flow.filled.ravel()[cells] - noise)
    wanted = np.maximum(incised_surface(recipe, graph, heights), bodies.levels[zone])
    if landscape.origins is not None:
        wanted[: cells.size] = np.maximum(wanted[: cells.size], lowest_surfaces(landscape, flow, cells))
    sources = np.pad(sources, (0, heights.size - cells.size))
    graph.losses[:] = 0  # deltas have changed which nodes stand in lakes
    evaporate(graph, body, bodies, loss)
    around = ShapingInputs(with_deltas, bodies.levels[zone], step, catchment(recipe), fairway, landscape.low)
    if reaches := drawn_reaches(recipe, landscape, graph.x[: cells.size], graph.z[: cells.size], receivers):
        around = around._replace(drawn=fit_profiles(recipe, reaches, graph, wanted, step))
    rivers = level_rivers(
        recipe, UnlevelledRivers(graph, sources, wanted, entered, body, flooded), bodies.levels, around
    )

    bodies = add_oxbows(recipe, landscape, bodies, deltas.built, rivers, cutoffs)
    sea = landscape.sea & ((deltas.built == 0) | (landscape.heights + landscape.change + deltas.built < 0))
    coastal = coastal_share(recipe, sea, step)
    lakes = lake_table(landscape, bodies, deltas.built, rivers, recipe.cell_size)
    network = Network(rivers, lakes, deltas.table, bodies, deltas.built, coastal, rain)
    figures: dict[str, Any] = dict(metrics())
    if landscape.origins is not None:
        report_flooding(landscape, bodies.levels[bodies.grid], 0.2 * unit)
    if landscape.assumed.assumptions:
        figures |= asdict(landscape.assumed)
    if deltas.warnings:
        figures["warnings"] = [*figures.get("warnings", ()), *deltas.warnings]
    return network, figures
