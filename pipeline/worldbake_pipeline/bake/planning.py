"""The stages of a bake, and their keys. Each stage runs the module of its name in `stages/`."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path

from worldbake_pipeline.bake.plan import Plan, Stage, StepKeys, Task
from worldbake_pipeline.bake.precompiling import precompile
from worldbake_pipeline.bake.stages import (
    earthworks,
    environment,
    landscape,
    publish,
    refinement,
    regions,
    rivers,
    settle,
    spring_clearance,
    streams,
)
from worldbake_pipeline.bake.stages.sources import SOURCES
from worldbake_pipeline.bake.stages.step_cache import region_key
from worldbake_pipeline.bake.steps.plugins import build_table, installed_steps
from worldbake_pipeline.bake.steps.spec import chain_keys, code_key, gdal_versions, hash_json, settings_key
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.bake.steps.user_step import Step
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.fluids.springs import spring_centres
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.history.compaction import compact_if_possible
from worldbake_pipeline.store.history.recovery import refuse_to_lose_changes
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, refinement_step

StageFunction = Callable[[Plan, Task], TaskRecord]


@functools.cache
def engine_version() -> str:
    """A hash of the code that makes a region or refines a tile, which must match on all machines of a bake."""
    functions: list[Callable[..., object]] = [refinement.run, regions.run, *(step.run for step in REGION_STEPS)]
    functions += [source.load for source in SOURCES.values()]
    return hash_json(*map(code_key, functions))


def _prepare_bake(plan: Plan) -> None:
    if not plan.discard_changes:
        refuse_to_lose_changes(plan.folder)
    precompile()
    compact_if_possible(plan.folder)


def make_plan(
    recipe: SizedRecipe, folder: Path, discard_changes: bool = False, steps: Iterable[Step] = (), refined: bool = True
) -> Plan:
    """The plan of a bake. `steps` run after those that the recipe names. A draft sets `refined` to False."""
    table, layers = build_table([*installed_steps(recipe.steps), *steps])
    whole, stages = Window(0, 0, *recipe.size), dict[str, Stage]()

    crater = (0, 0) if recipe.geology.volcano and recipe.landscape.generated else None
    spring_centres(recipe.fluids.springs, whole, crater)  # rejects a misplaced spring before any work

    def add(
        name: str, run: StageFunction, uses: str, *inputs: object, tiles: Iterable[Window] = (), **kind: bool
    ) -> str:
        key = f"{name}-{hash_json(code_key(run), settings_key(recipe, uses), *inputs)}"
        noun = name.removesuffix("s")
        tasks = tuple(Task(name, f"{noun} {tile.x},{tile.z}", region_key(key, tile), tile) for tile in tiles)
        stages[name] = Stage(run, key, tasks or (Task(name, name, key, whole),), distributable=bool(tasks), **kind)
        return key

    rain = "climate.runoff climate.evaporation climate.wind climate.orographic"
    shaping = f"seed size cell_size landscape geology masks shaping lakes {rain}"
    land = add("landscape", landscape.run, shaping, gdal_versions(recipe))
    refined = refined and refinement_step(recipe) > FINEST
    network = add("rivers", rivers.run, "rivers deltas", land, refined)
    if refined:
        valleys = add("refinement", refinement.run, "", network, tiles=whole.tiles(refinement.TILE))
        network = add("streams", streams.run, "", valleys)
    ground = add("environment", environment.run, "ground", network)
    surveyed = [step.key(recipe) for step in earthworks.SURVEY_STEPS]
    add("earthworks", earthworks.run, f"features {SOURCES['scale'].uses}", ground, surveyed)

    palette = recipe_catalogue(recipe).palette
    keys = StepKeys(
        own={step.name: step.key(recipe) for step in table},
        sources={
            name: hash_json(
                code_key(source.load),
                settings_key(recipe, source.uses),
                [stages[stage].key for stage in source.stages.split() if stage in stages],
            )
            for name, source in SOURCES.items()
        },
        files=hash_json(
            code_key(regions.run),
            list(map(vars, layers.values())),
            settings_key(recipe, "size region_size voxels.height"),
        ),
    )
    steps_keys = chain_keys(table, keys.own, keys.sources)
    baked = add("regions", regions.run, "", palette, steps_keys, keys.files, tiles=whole.tiles(recipe.region_size))
    cleared = add("spring_clearance", spring_clearance.run, "fluids", baked)
    settled = add("settle", settle.run, "fluids", cleared)
    add("publish", publish.run, "", settled, publishes=True)
    return Plan(recipe, folder.absolute(), stages, table, layers, keys, discard_changes, _prepare_bake)
