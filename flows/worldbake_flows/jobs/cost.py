"""What a recipe costs to bake. The unit is about a microsecond of one core, and a typical cell costs 3 to 4."""

import math
from collections.abc import Sequence

from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.recipe.life import built_in_life
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, refinement_step
from worldbake_pipeline.terrain.reshaping.extent import reshaping_cost
from worldbake_pipeline.terrain.sketch.cost import features_cost

# Plants, caves and ores, each at its default. Together they add about half to a bake.
LIFE = 0.4
# Each level of refinement has a quarter of the cells of the next, so their number hardly matters.
REFINEMENT = 0.5
# A file or a base is read, and its valleys are carved, over the whole world, however little of it is baked.
SURVEY, PLANNED = 0.25, ("landscape.base", "landscape.stream_power.iterations")
# A spring costs SPRING for each cell of its disc and of the APRON that it floods around that, and STREAM for each cell
# of its stream, for pathfinding. Each cell of a region with a spring costs REWRITE.
SPRING, APRON, STREAM, REWRITE = 16, 12, 100, 0.3


def _life_cost(recipe: SizedRecipe) -> float:
    if recipe.voxels.bare:
        return 0
    ores, usual = (sum(ore.share for ore in life.ores.values()) for life in (recipe.life, built_in_life()))
    return LIFE * (recipe.life.trees + recipe.life.caves + ores / usual)


def _springs_cost(recipe: SizedRecipe) -> float:
    springs = recipe.fluids.springs
    rewritten = min(len(springs) * recipe.region_size**2, math.prod(recipe.size))
    return REWRITE * rewritten + sum(
        SPRING * math.pi * (spring.radius + APRON) ** 2 + STREAM * spring.stream for spring in springs
    )


def cost_per_cell(recipe: SizedRecipe, steps: Sequence[Step] = ()) -> dict[str, float]:
    """Split by the recipe keys that cause it. `steps` are the user steps that the recipe names."""
    landscape = recipe.landscape
    carved = bool(landscape.carving and not landscape.generated)
    weights = {
        "size": 1,
        "droplets.density": 2 * recipe.droplets.density,
        "thermal.iterations": recipe.thermal.iterations / 20,
        "weather.spells": recipe.weather.spells * recipe.weather.steps / 20,
        "voxels.height": recipe.voxels.height / 1024,
        "landscape.base": len(landscape.base) / 4,
        "landscape.stream_power.iterations": carved * landscape.stream_power.iterations / 6,
        "life": _life_cost(recipe),
    }
    # The steps' reach is a margin around each region, which all earlier steps must cover too.
    margin = 2 * sum(step.reach for step in steps)
    widening = math.prod(
        min(1 + margin / recipe.region_size, max(1, side / recipe.region_size)) for side in recipe.size
    )
    usual = sum(weights.values())
    weights["steps"] = (usual + len(steps)) * widening - usual
    weights["refinement"] = REFINEMENT * (refinement_step(recipe) > FINEST)  # its tiles have no such margin
    return weights


def estimate_cost(recipe: SizedRecipe, steps: Sequence[Step] = (), cells: int | None = None) -> dict[str, float]:
    """The cost of planning a world and baking `cells` of it, or all, by recipe key."""
    whole, weights = math.prod(recipe.size), cost_per_cell(recipe, steps)
    cells = cells or whole
    parts = {key: weight * (whole if key in PLANNED else cells) for key, weight in weights.items()}
    parts["size"] += SURVEY * (whole - cells) * (not recipe.landscape.generated)
    return parts | {"fluids.springs": _springs_cost(recipe), "features": features_cost(recipe) + reshaping_cost(recipe)}
