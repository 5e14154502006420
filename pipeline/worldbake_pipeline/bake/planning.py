"""The stages of a bake, and their keys."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path

from worldbake_pipeline.bake.plan import Plan, Stage, StepKeys, Task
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
from worldbake_pipeline.bake.steps.plugins import build_table, installed_steps
from worldbake_pipeline.bake.steps.spec import chain_keys, code_key, hash_json, settings_key
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.fluids.baking import block_ids, recipe_catalogue
from worldbake_pipeline.fluids.springs import spring_centres
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.writer import TaskRecord
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, refinement_step

StageFunction = Callable[[Plan, Task], TaskRecord]


@functools.cache
def engine_version() -> str:
    """A hash of the code that makes a region or refines a tile, which machines that share a bake must agree on."""
    works = [
        refinement.run,
        region.run,
        *(row.work for row in REGION_STEPS),
        *(source.load for source in SOURCES.values()),
    ]
    return hash_json(*map(code_key, works))


def make_plan(
    recipe: SizedRecipe, folder: Path, discard_changes: bool = False, steps: Iterable[Step] = (), refined: bool = True
) -> Plan:
    """`steps` follow those that the recipe names. A draft's plan is not `refined`."""
    table, layers = build_table([*installed_steps(recipe.steps), *steps])
    whole, stages = Window(0, 0, *recipe.size), dict[str, Stage]()

    crater = (0, 0) if recipe.geology.volcano and recipe.landscape.generated else None
    spring_centres(recipe.fluids.springs, whole, crater)  # refuses a misplaced one before any work

    def add(
        name: str, work: StageFunction, uses: str, *inputs: object, tiles: Iterable[Window] = (), **kind: bool
    ) -> str:
        key = f"{name}-{hash_json(code_key(work), settings_key(recipe, uses), *inputs)}"
        tasks = tuple(
            Task(name, f"{name.removesuffix('s')} {tile.x},{tile.z}", f"{key}-{tile.x}_{tile.z}", tile)
            for tile in tiles
        )
        stages[name] = Stage(work, key, tasks or (Task(name, name, key),), distributable=bool(tasks), **kind)
        return key

    rain = "climate.runoff climate.evaporation climate.wind climate.orographic"
    land = add("landscape", landscape.run, f"seed size cell_size landscape geology masks shaping lakes {rain}")
    if refined and refinement_step(recipe) > FINEST:
        trunks = add("trunks", network.run, "rivers deltas", land)
        valleys = add("refinement", refinement.run, "", trunks, tiles=whole.tiles(refinement.TILE))
        rivers = add("network", streams.run, "", valleys)
    else:
        rivers = add("network", network.run, "rivers deltas", land)
    ground = add("setting", environment.run, "ground", rivers)
    surveyed = [row.key(recipe) for row in earthworks.SURVEY_STEPS]
    add("works", region.survey, f"features {SOURCES['scale'].uses}", ground, surveyed)

    palette = recipe_catalogue(recipe).palette
    stand_ins = [palette[number] for number in block_ids(recipe, palette).values()]
    keys = StepKeys(
        own={row.name: row.key(recipe) for row in table},
        sources={
            name: hash_json(
                code_key(source.load),
                settings_key(recipe, source.uses),
                [stages[stage].key for stage in source.stages.split() if stage in stages],
            )
            for name, source in SOURCES.items()
        },
        files=hash_json(
            code_key(region.run),
            list(map(vars, layers.values())),
            stand_ins,
            settings_key(recipe, "size region_size voxels.height"),
        ),
    )
    steps_keys = chain_keys(table, keys.own, keys.sources)
    regions = add("regions", region.run, "", palette, steps_keys, keys.files, tiles=whole.tiles(recipe.region_size))
    cleared = add("clearings", spring_clearance.run, "fluids", regions)
    settled = add("settle", settle.run, "fluids", cleared)
    add("publish", publish.run, "", settled, publishes=True)
    return Plan(recipe, folder.absolute(), stages, table, layers, keys, discard_changes)
