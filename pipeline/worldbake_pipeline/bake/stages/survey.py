"""The sources by which structures are sited: `survey`, the land without erosion's detail, and `landmarks`."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.landscape import BaseHeights
from worldbake_pipeline.bake.stages.settlements.towns import load_sites
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator, steps_between
from worldbake_pipeline.bake.steps.spec import StepSpec
from worldbake_pipeline.bake.steps.structures import without_structures
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.sites import Landmarks
from worldbake_pipeline.life.structures.survey import LandSurvey

SURVEYED_STEPS = without_structures(steps_between(REGION_STEPS, "level", "zones"))


def load_survey(plan: Plan, source: Callable[[str], Any]) -> LandSurvey:
    start = StepSpec("landscape", lambda window, *_: {"height": source("landscape")(window)}, "", "height")
    table = (start, *SURVEYED_STEPS)

    def sample(window: Window, wanted: Sequence[str]) -> dict[str, Array]:
        evaluator = StepEvaluator(table, wanted, plan.recipe, window, plan.window, source)
        return {name: evaluator[name] for name in wanted}

    return LandSurvey(sample, plan.window, source("scale"), list(plan.recipe.life.biomes))


def load_landmarks(plan: Plan) -> Landmarks:
    def heights(x: Array, z: Array) -> Array:
        with closing(BaseHeights(plan)) as landscape:
            return landscape.at(x, z)

    x, z = plan.record("spawn").facts["spawn"]
    return Landmarks((int(x), int(z)), load_sites(plan), heights, plan.key("regions"))
