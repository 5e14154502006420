"""A surveyor that samples the regions' own steps, and so sees exactly the water that they will have."""

from collections.abc import Callable
from typing import Any

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator, steps_between
from worldbake_pipeline.bake.steps.spec import StepSpec
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.roads.ways import ListedWays
from worldbake_pipeline.terrain.sketch.earthworks import Earthworks
from worldbake_pipeline.terrain.sketch.surveying import Surveyor
from worldbake_pipeline.voxels.scale import LOWEST_GROUND

SURVEY_STEPS = steps_between(REGION_STEPS, "erode", "fit_to_water")
# Blocks of room above and below for the erosion detail, which a survey may not see.
MARGIN_BLOCKS = 2


def make_surveyor(plan: Plan, earthworks: Earthworks, source: Callable[[str], Any], eroded: bool = False) -> Surveyor:
    """Unless `eroded`, it skips the erosion's detail, which costs more than all else that it samples."""
    start = StepSpec("landscape", lambda window, *_: {"height": source("landscape")(window)}, "", "height")
    table, wanted = SURVEY_STEPS if eroded else (start, *SURVEY_STEPS[1:]), ("height", "water_surface")
    scale, own = source("scale"), {"earthworks": earthworks, "ways": ListedWays()}

    def so_far(name: str) -> Any:
        return own[name] if name in own else source(name)

    def sample(window: Window) -> tuple[Array, Array]:
        steps = StepEvaluator(table, wanted, plan.recipe, window, plan.window, so_far)
        return steps["height"], steps["water_surface"]

    low, high = (
        scale.datum + (y - scale.sea_level) * scale.block_height
        for y in (LOWEST_GROUND + MARGIN_BLOCKS, scale.voxel_height - 1 - MARGIN_BLOCKS)
    )
    return Surveyor(earthworks, sample, plan.recipe.cell_size, scale.block_height, (low, high))
