"""A draft: a picture of the landscape and rivers that a full bake would use, made without baking any region."""

import itertools

import numpy as np

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.precompiling import precompile
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.bake.stages.environment import load_environment, load_warmth
from worldbake_pipeline.bake.stages.landscape import load_land_range, load_landscape
from worldbake_pipeline.bake.stages.rivers import RAIN_STRIDE, load_waterways
from worldbake_pipeline.bake.stages.sources import load_earthworks
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator, steps_between
from worldbake_pipeline.bake.steps.ground import Waterways
from worldbake_pipeline.bake.steps.spec import StepSpec
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import biome_colours, tint_forests, unlit_ground
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.pictures.relief import RELIEF_LAYERS, shaded_relief
from worldbake_pipeline.terrain.hydrology.stream_burning import SegmentIndex
from worldbake_pipeline.terrain.landscape.global_grid import grain, grid_step

DRAFT = "draft.png"


def draft_maps(plan: Plan) -> dict[str, Array]:
    """The maps for the picture, on the global grid. A later bake reuses the stages that this runs."""
    precompile()
    plan = make_plan(plan.recipe, plan.folder, refined=False) if "refinement" in plan.stages else plan
    for stage in itertools.takewhile(lambda stage: not stage.distributable, plan.stages.values()):
        for task in stage.tasks:
            run_task(plan, task)
    landscape, network = load_landscape(plan), load_waterways(plan).network
    grid = Window.from_shape(landscape.heights.shape)
    surveyed_water = landscape.sea | np.isfinite(landscape.flat_lakes)
    ground = landscape.heights + np.minimum(landscape.change, 0) * surveyed_water + network.built
    # The landscape replaces the steps that add detail, and there are no spells of weather.
    environment = load_environment(plan)
    beach = environment.over(environment.beach, grid, landscape.step)
    maps = {"height": ground, "base": ground, "laid": network.built, "beach": beach}
    start = StepSpec("landscape", lambda *_: maps, "", " ".join(maps))
    recipe = plan.recipe.model_copy(update={"weather": plan.recipe.weather.model_copy(update={"spells": 0})})
    sources = {
        "network": Waterways(network, SegmentIndex(network.rivers, plan.recipe.cell_size, landscape.step), 1),
        "stride": landscape.step,
        "environment": environment,
        "earthworks": load_earthworks(plan),
        "warmth": load_warmth(plan),
        "land_range": load_land_range(plan),
        "rain": lambda window: upsample(network.rain, RAIN_STRIDE, window).clip(0),
    }
    table = (start, *steps_between(REGION_STEPS, "earthworks", "materials"))
    steps = StepEvaluator(table, RELIEF_LAYERS, recipe, grid, grid, sources.__getitem__)
    return {name: steps[name] for name in RELIEF_LAYERS}


def draw_draft(plan: Plan) -> bytes:
    """A PNG of the coast, the ranges, the lakes and the rivers."""
    recipe, spacing = plan.recipe, plan.recipe.cell_size * grid_step(plan.recipe)
    maps, colours = draft_maps(plan), biome_colours(recipe.life, recipe.life.biomes, not recipe.voxels.bare)
    return png(shaded_relief(maps, tint_forests(unlit_ground(maps, colours), maps, colours), spacing, grain(recipe)))
