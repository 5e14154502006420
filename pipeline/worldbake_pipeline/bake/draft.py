"""A draft: a picture of the landscape and rivers that a full bake would use, made without baking any region."""

import itertools

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.precompiling import precompile
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.bake.stages.backdrop import landscape_maps
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import biome_colours, tint_forests, unlit_ground
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.pictures.relief import RELIEF_LAYERS, shaded_relief
from worldbake_pipeline.terrain.landscape.global_grid import grain, grid_step

DRAFT = "draft.png"


def draft_tasks(plan: Plan) -> list[Task]:
    """The tasks of the global stages, in order. The plan must not be `refined`."""
    stages = itertools.takewhile(lambda stage: not stage.distributable, plan.stages.values())
    return [task for stage in stages for task in stage.tasks]


def draft_maps(plan: Plan, part: Window | None = None) -> dict[str, Array]:
    """The maps for the picture, on the global grid or a `part` of it. A later bake reuses the stages that this runs."""
    precompile()
    plan = make_plan(plan.recipe, plan.folder, refined=False) if "refinement" in plan.stages else plan
    for task in draft_tasks(plan):
        run_task(plan, task)
    return landscape_maps(plan, RELIEF_LAYERS, part)


def paint_draft(plan: Plan, part: Window | None = None) -> Array:
    """Uint8 [z, x, RGB] of the `draft_maps`."""
    recipe, spacing = plan.recipe, plan.recipe.cell_size * grid_step(plan.recipe)
    maps, colours = draft_maps(plan, part), biome_colours(recipe.life, recipe.life.biomes, not recipe.voxels.bare)
    return shaded_relief(maps, tint_forests(unlit_ground(maps, colours), maps, colours), spacing, grain(recipe))


def draw_draft(plan: Plan) -> bytes:
    """A PNG of the coast, the ranges, the lakes and the rivers."""
    return png(paint_draft(plan))
