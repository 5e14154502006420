"""The network: every water level in the world, fixed once so that regions need not agree on any."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.edge_voids import OUTSIDE
from worldbake_pipeline.grids.randomness import stream
from worldbake_pipeline.grids.resample import blur, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology import courses as lines
from worldbake_pipeline.terrain.hydrology.evaporation import Drainage, drain, evaporate, grid_loss
from worldbake_pipeline.terrain.hydrology.graph import Graph
from worldbake_pipeline.terrain.hydrology.hollows import drain_as_surveyed
from worldbake_pipeline.terrain.hydrology.lakes import Bodies, lake_table
from worldbake_pipeline.terrain.hydrology.mouths import add_deltas, sediment_load
from worldbake_pipeline.terrain.hydrology.oxbows import add_oxbows
from worldbake_pipeline.terrain.hydrology.rivers import (
    Unlevelled,
    flood_levels,
    level_rivers,
    standing,
    sunk_into_valley,
    trunk_catchment,
    widths,
)
from worldbake_pipeline.terrain.hydrology.statistics import drainage_figures
from worldbake_pipeline.terrain.landscape.geography import largeness
from worldbake_pipeline.terrain.landscape.masks import painted
from worldbake_pipeline.terrain.landscape.model import Landscape, grain, survey_noise
from worldbake_pipeline.terrain.landscape.rain import rainfall
from worldbake_pipeline.terrain.landscape.report import account_for_flooding

TABLES = ("rivers", "lakes", "deltas")


@dataclass(frozen=True)
class Network:
    """All the world's water. The first three fields are tables: a dict of columns by name."""

    rivers: dict[str, Array]  # see `level_rivers`
    lakes: dict[str, Array]  # see `lake_table`
    deltas: dict[str, Array]  # see `Deltas.table`
    bodies: Bodies
    # Float32 [z, x] on the global grid:
    built: Array  # metres that deltas add to the ground, and oxbow lakes take from it
    coastal: Array  # 1 at sea, fading to 0 inland
    rain: Array  # runoff, in metres a year


def _lay_courses(recipe: SizedRecipe, landscape: Landscape, drainage: Drainage) -> tuple[Graph, Array]:
    """The rivers' lines, and the grid cell that each node came from."""
    step, (flow, bodies, drained), (depth, across) = landscape.step, drainage, landscape.heights.shape
    courses = lines.subdivide(lines.trace(landscape, flow, bodies, drained, trunk_catchment(recipe), recipe.size), step)
    lines.smooth(courses, step)
    width, bank = widths(recipe, courses.drained()) / recipe.cell_size, 1.2 * grain(recipe)

    def ground(x: Array, z: Array) -> Array:
        return landscape.heights[
            (z // step).astype(int).clip(0, depth - 1), (x // step).astype(int).clip(0, across - 1)
        ]

    if recipe.rivers.meander:
        lines.meander(courses, width, ground, bank, recipe.rivers.meander, stream(recipe.seed, "meanders"))
    lines.ease_wide(courses, width)
    courses = lines.join_neighbours(courses, width, landscape, flow, bodies, 2 * bank)
    return courses.graph(recipe.size), courses.cells


def build_network(
    recipe: SizedRecipe, landscape: Landscape, ground: Callable[[Window], Array]
) -> tuple[Network, dict[str, Any], dict[str, Array]]:
    """The network, its part of the world's summary, and its `Unlevelled.columns`, for more streams to join.

    The summary has its `drainage_figures`, and for a file what was assumed. `ground` gives the heights of a window of
    world cells, in metres.
    """
    step, unit, climate = landscape.step, grain(recipe), recipe.climate
    mask, large = painted(recipe.masks.rain, landscape.sea.shape), largeness(recipe) * recipe.landscape.generated
    rain = rainfall(landscape.heights, ~landscape.sea, climate, mask, large)
    rain *= np.float32(climate.runoff / 1000)
    noise = survey_noise(recipe)  # rivers cut through that much
    loss, least_cells = grid_loss(recipe, step), max(recipe.lakes.least_area / step**2, 2)
    inflow, key = rain * np.float32(step**2), stream(recipe.seed, "rivers")
    if landscape.origins is not None:
        inflow *= landscape.origins != OUTSIDE  # no river rises where nothing is known
    if landscape.fills:
        drainage = drain(landscape, inflow, loss, key, least_cells, noise)
    else:
        drainage = drain_as_surveyed(landscape, inflow, key, least_cells, noise, recipe.cell_size * step)
    flow, bodies, _ = drainage

    graph, cells = _lay_courses(recipe, landscape, drainage)
    sources = ~graph.marks(graph.edges[:, 1])
    load = sediment_load(landscape, flow, rain, recipe.cell_size)[cells]
    deltas = add_deltas(recipe, landscape, bodies, graph, standing(graph, bodies, step, ground)[2], load, ground)
    heights, zone, body = standing(graph, bodies, step, lambda box: ground(box) + upsample(deltas.built, step, box))

    entered, flooded = np.full(heights.size, -np.inf, np.float32), flood_levels(heights, zone, bodies)
    entered[list(deltas.entered)] = list(deltas.entered.values())
    body[list(deltas.entered)] = 0
    heights[: cells.size] = np.maximum(heights[: cells.size], flow.filled.ravel()[cells] - noise)
    wanted = np.maximum(sunk_into_valley(recipe, graph, heights), bodies.levels[zone])
    sources = np.pad(sources, (0, heights.size - cells.size))
    evaporate(graph, body, bodies, loss)
    columns = (unlevelled := Unlevelled(graph, sources, wanted, entered, body, flooded)).columns()
    rivers = level_rivers(recipe, unlevelled, bodies.levels)

    bodies = add_oxbows(recipe, landscape, bodies, deltas.built, rivers)
    sea = landscape.sea & ((deltas.built == 0) | (landscape.heights + landscape.change + deltas.built < 0))
    coastal = blur(sea.astype(np.float32), int(np.clip(200 * (unit / recipe.cell_size / step) ** 2, 1, 50)))
    lakes = lake_table(landscape, bodies, deltas.built, rivers, recipe.cell_size)
    network = Network(rivers, lakes, deltas.table, bodies, deltas.built, coastal, rain)
    figures: dict[str, Any] = dict(drainage_figures(flow, landscape.heights))
    if landscape.origins is not None:
        account_for_flooding(landscape, bodies.levels[bodies.grid], 0.2 * unit)
        figures |= asdict(landscape.account)
    if deltas.warnings:
        figures["warnings"] = [*figures.get("warnings", ()), *deltas.warnings]
    return network, figures, columns
