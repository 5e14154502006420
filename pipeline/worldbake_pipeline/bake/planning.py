"""The stages of a bake, and their keys."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path

from worldbake_pipeline.bake.plan import Keys, Plan, Stage, Task
from worldbake_pipeline.bake.stages import (
    earthworks,
    environment,
    landscape,
    publish,
    refinement,
    region,
    settle,
    spring_clearance,
    streams,
)
from worldbake_pipeline.bake.stages import rivers as network
from worldbake_pipeline.bake.stages.sources import SOURCES
from worldbake_pipeline.bake.steps.plugins import installed_steps, with_steps
from worldbake_pipeline.bake.steps.spec import chained, code_key, hashed, settings_key
from worldbake_pipeline.bake.steps.table import REGION
from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.fluids.baking import block_numbers, recipe_catalogue
from worldbake_pipeline.fluids.springs import spring_centres
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.writer import Record
from worldbake_pipeline.terrain.landscape.model import FINEST, first_refined

Work = Callable[[Plan, Task], Record]


@functools.cache
def engine_version() -> str:
    """A hash of the code that makes a region or refines a tile, which machines that share a bake must agree on."""
    works = [refinement.run, region.run, *(row.work for row in REGION), *(source.load for source in SOURCES.values())]
    return hashed(*map(code_key, works))


def make_plan(
    recipe: SizedRecipe, folder: Path, discard_changes: bool = False, steps: Iterable[Step] = (), refined: bool = True
) -> Plan:
    """`steps` follow those that the recipe names. A draft's plan is not `refined`."""
    table, layers = with_steps([*installed_steps(recipe.steps), *steps])
    whole, stages = Window(0, 0, *recipe.size), dict[str, Stage]()

    crater = (0, 0) if recipe.geology.volcano and recipe.landscape.generated else None
    spring_centres(recipe.fluids.springs, whole, crater)  # refuses a misplaced one before any work

    def add(name: str, work: Work, uses: str, *inputs: object, tiles: Iterable[Window] = (), **kind: bool) -> str:
        key = f"{name}-{hashed(code_key(work), settings_key(recipe, uses), *inputs)}"
        tasks = tuple(
            Task(name, f"{name.removesuffix('s')} {tile.x},{tile.z}", f"{key}-{tile.x}_{tile.z}", tile)
            for tile in tiles
        )
        stages[name] = Stage(work, key, tasks or (Task(name, name, key),), spread=bool(tasks), **kind)
        return key

    rain = "climate.runoff climate.evaporation climate.wind climate.orographic"
    land = add("landscape", landscape.run, f"seed size cell_size landscape geology masks shaping lakes {rain}")
    if refined and first_refined(recipe) > FINEST:
        trunks = add("trunks", network.run, "rivers deltas", land)
        valleys = add("refinement", refinement.run, "", trunks, tiles=whole.tiles(refinement.TILE))
        rivers = add("network", streams.run, "", valleys)
    else:
        rivers = add("network", network.run, "rivers deltas", land)
    ground = add("setting", environment.run, "ground", rivers)
    surveyed = [row.key(recipe) for row in earthworks.SURVEYED]
    add("works", region.survey, f"features {SOURCES['scale'].uses}", ground, surveyed)

    palette = recipe_catalogue(recipe).palette
    stand_ins = [palette[number] for number in block_numbers(recipe, palette).values()]
    keys = Keys(
        own={row.name: row.key(recipe) for row in table},
        sources={
            name: hashed(
                code_key(source.load),
                settings_key(recipe, source.uses),
                [stages[stage].key for stage in source.stages.split() if stage in stages],
            )
            for name, source in SOURCES.items()
        },
        files=hashed(
            code_key(region.run),
            list(map(vars, layers.values())),
            stand_ins,
            settings_key(recipe, "size region_size voxels.height"),
        ),
    )
    steps_keys = chained(table, keys.own, keys.sources)
    regions = add("regions", region.run, "", palette, steps_keys, keys.files, tiles=whole.tiles(recipe.region_size))
    cleared = add("clearings", spring_clearance.run, "fluids", regions)
    settled = add("settle", settle.run, "fluids", cleared)
    add("publish", publish.run, "", settled, publishes=True)
    return Plan(recipe, folder.absolute(), stages, table, layers, keys, discard_changes)
