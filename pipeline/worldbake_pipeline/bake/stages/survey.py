"""Sampling the regions' own steps ahead of them, so that what is sited on the land sees the water that it will have."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.landscape import BaseHeights
from worldbake_pipeline.bake.stages.settlements.towns import load_sites
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator, steps_between
from worldbake_pipeline.bake.steps.spec import StepSpec, StepTable
from worldbake_pipeline.bake.steps.structures import without_structures
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.sites import Landmarks
from worldbake_pipeline.life.structures.survey import LandSurvey
from worldbake_pipeline.terrain.roads.ways import ListedWays
from worldbake_pipeline.terrain.sketch.earthworks import Earthworks
from worldbake_pipeline.terrain.sketch.surveying import Surveyor
from worldbake_pipeline.voxels.scale import LOWEST_GROUND

# What sites and roads are fitted to, and what structures and towns are.
GROUND_STEPS = steps_between(REGION_STEPS, "erode", "fit_to_water")
LAND_STEPS = without_structures(steps_between(REGION_STEPS, "erode", "zones"))
# Blocks of room above and below for the erosion detail, which a survey may not see.
MARGIN_BLOCKS = 2

Sampler = Callable[[Window, Sequence[str]], dict[str, Array]]  # some maps, by name


def _sampler(plan: Plan, steps: StepTable, source: Callable[[str], Any], eroded: bool = False) -> Sampler:
    """Unless `eroded`, it skips the first two steps, the erosion's detail, which costs more than all the others."""
    start = StepSpec("landscape", lambda window, *_: {"height": source("landscape")(window)}, "", "height")
    table = steps if eroded else (start, *steps[2:])

    def sample(window: Window, wanted: Sequence[str]) -> dict[str, Array]:
        evaluator = StepEvaluator(table, wanted, plan.recipe, window, plan.window, source)
        return {name: evaluator[name] for name in wanted}

    return sample


def ground_sampler(plan: Plan, earthworks: Earthworks, source: Callable[[str], Any], eroded: bool = False) -> Sampler:
    """Of the ground and its water, with these earthworks and no roads."""
    own = {"earthworks": earthworks, "ways": ListedWays()}
    return _sampler(plan, GROUND_STEPS, lambda name: own[name] if name in own else source(name), eroded)


def make_surveyor(plan: Plan, earthworks: Earthworks, source: Callable[[str], Any], eroded: bool = False) -> Surveyor:
    scale, maps = source("scale"), ground_sampler(plan, earthworks, source, eroded)

    def sample(window: Window) -> tuple[Array, Array]:
        ground, surface = maps(window, ("height", "water_surface")).values()
        return ground, surface

    low, high = (
        scale.datum + (y - scale.sea_level) * scale.block_height
        for y in (LOWEST_GROUND + MARGIN_BLOCKS, scale.voxel_height - 1 - MARGIN_BLOCKS)
    )
    return Surveyor(earthworks, sample, plan.recipe.cell_size, scale.block_height, (low, high))


def load_survey(plan: Plan, source: Callable[[str], Any]) -> LandSurvey:
    return LandSurvey(_sampler(plan, LAND_STEPS, source), plan.window, source("scale"), list(plan.recipe.life.biomes))


def load_landmarks(plan: Plan) -> Landmarks:
    def heights(x: Array, z: Array) -> Array:
        with closing(BaseHeights(plan)) as landscape:
            return landscape.at(x, z)

    x, z = plan.record("spawn").facts["spawn"]
    return Landmarks((int(x), int(z)), load_sites(plan), heights, plan.key("regions"))
