"""The values that steps read and no step writes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.stages.earthworks import load_earthworks
from worldbake_pipeline.bake.stages.environment import load_environment, load_warmth
from worldbake_pipeline.bake.stages.landscape import load_land_range, load_scale
from worldbake_pipeline.bake.stages.refinement import load_ground
from worldbake_pipeline.bake.stages.rivers import load_rain, load_waterways
from worldbake_pipeline.fluids.baking import block_ids, recipe_catalogue


class SourceSpec(NamedTuple):
    load: Callable[[Plan], Any]
    stages: str = ""  # those whose results it reads, if the plan has them
    uses: str = ""  # the recipe's keys that it reads, beyond those stages'


SOURCES = {
    "landscape": SourceSpec(load_ground, "landscape refinement"),
    "land_range": SourceSpec(load_land_range, "landscape"),
    "scale": SourceSpec(load_scale, "landscape", "sea_level datum block_height voxels.height detail.limit"),
    "network": SourceSpec(load_waterways, "network"),
    "rain": SourceSpec(lambda plan: load_rain(plan.folder, plan.record("network").files["network"]), "network"),
    "setting": SourceSpec(load_environment, "setting"),
    "works": SourceSpec(load_earthworks, "works"),
    "warmth": SourceSpec(load_warmth, "landscape", "climate"),
    # `voxels.palette` is left out on purpose: it only numbers the blocks, and a region's file can be renumbered.
    "palette": SourceSpec(
        lambda plan: block_ids(plan.recipe, recipe_catalogue(plan.recipe).palette), "", "life.blocks"
    ),
    "stride": SourceSpec(lambda _: 1),  # world cells across one cell of the maps, which only a draft sets higher
    "region": SourceSpec(lambda _: None),  # each slice has its own
}
