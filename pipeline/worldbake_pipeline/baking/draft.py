"""A draft: a picture of the very landscape and network that a full bake uses, without its regions."""

import numpy as np

from worldbake_pipeline.baking.plan import Plan
from worldbake_pipeline.baking.runner import run_task
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.hydrology.channels import LEAST_RADIUS
from worldbake_pipeline.hydrology.shores import fit_to_water
from worldbake_pipeline.landscape.model import grain, grid_step
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.pictures.relief import RELIEF_LAYERS, shaded_relief
from worldbake_pipeline.stages.landscape import load_landscape, load_scale
from worldbake_pipeline.stages.network import RAIN_STRIDE, load_network
from worldbake_pipeline.surface.cover import bare_maps, first_soil, weathered

DRAFT = "draft.png"


def draft_maps(plan: Plan) -> dict[str, Array]:
    """The map layers, with one cell for each of the global grid. The two stages stay stored for the full bake."""
    for stage in ("landscape", "network"):
        run_task(plan, plan.stages[stage][0])
    recipe, landscape, (network, reaches, _) = plan.recipe, load_landscape(plan), load_network(plan)
    step, grid = landscape.step, Window(0, 0, *landscape.heights.shape[::-1])
    reaches = reaches.copy()
    for x in (0, 5):  # each end of a reach
        reaches[:, x : x + 2] = (reaches[:, x : x + 2] + 0.5) / step - 0.5
        reaches[:, x + 3] = np.maximum(reaches[:, x + 3] / step, LEAST_RADIUS * 0.75)
    surveyed_water = landscape.sea | np.isfinite(landscape.flat_lakes)
    ground = landscape.heights + np.minimum(landscape.change, 0) * surveyed_water + network.built
    spacing, rain = recipe.cell_size * step, upsample(network.rain, RAIN_STRIDE, grid)
    waters = fit_to_water(ground, ground, grid, network, reaches, 1, spacing, grain(recipe))
    maps, slopes = bare_maps(recipe, waters, step, load_scale(plan)[1])
    soil = first_soil(recipe, waters.height, slopes, network.built, network.coastal)
    no_weather = np.empty(0, np.float32)
    return maps | weathered(maps, slopes, soil, rain.clip(0), grid, step, recipe, no_weather)


def draw_draft(plan: Plan) -> bytes:
    """A PNG of the coast, the ranges, the lakes and the rivers."""
    maps, spacing = draft_maps(plan), plan.recipe.cell_size * grid_step(plan.recipe)
    return png(shaded_relief([maps[name] for name in RELIEF_LAYERS], spacing, grain(plan.recipe)))
