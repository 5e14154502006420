"""The stages of a bake, and their keys."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path

from worldbake_pipeline.base.bundled import default_palette
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.stages import landscape, network, publish, region, settle
from worldbake_pipeline.stages.plan import Keys, Plan, Stage, Task
from worldbake_pipeline.stages.sources import SOURCES
from worldbake_pipeline.steps.declared import chained, code_key, hashed, settings_key
from worldbake_pipeline.steps.placing import installed_steps, with_steps
from worldbake_pipeline.steps.region import REGION
from worldbake_pipeline.steps.step import Step
from worldbake_pipeline.store.folder import Record

Work = Callable[[Plan, Task], Record]


@functools.cache
def engine_version() -> str:
    """A hash of the code that makes a region, which machines that share a bake must agree on."""
    works = [region.run, *(row.work for row in REGION), *(source.load for source in SOURCES.values())]
    return hashed(*map(code_key, works))


def make_plan(recipe: SizedRecipe, folder: Path, discard_changes: bool = False, steps: Iterable[Step] = ()) -> Plan:
    """`steps` follow those that the recipe names."""
    table, layers = with_steps([*installed_steps(recipe.steps), *steps])
    whole, stages = Window(0, 0, *recipe.size), dict[str, Stage]()

    def add(name: str, work: Work, uses: str, *inputs: object, tiles: Iterable[Window] = (), **kind: bool) -> str:
        key = f"{name}-{hashed(code_key(work), settings_key(recipe, uses), *inputs)}"
        tasks = tuple(
            Task(name, f"{name.removesuffix('s')} {tile.x},{tile.z}", f"{key}-{tile.x}_{tile.z}", tile)
            for tile in tiles
        )
        stages[name] = Stage(work, key, tasks or (Task(name, name, key),), spread=bool(tasks), **kind)
        return key

    land = add("landscape", landscape.run, "seed size cell_size landscape geology climate masks lakes")
    add("network", network.run, "rivers deltas", land)

    plain = recipe.model_copy(update={"voxels": recipe.voxels.model_copy(update={"palette": default_palette()})})
    keys = Keys(
        own={row.name: row.key(plain) for row in table},
        sources={
            name: hashed(
                code_key(source.load), settings_key(recipe, source.uses), source.stage and stages[source.stage].key
            )
            for name, source in SOURCES.items()
        },
        files=hashed(
            code_key(region.run),
            list(map(vars, layers.values())),
            settings_key(recipe, "size region_size voxels.height"),
        ),
    )
    steps_keys = chained(table, keys.own, keys.sources)
    regions = add(
        "regions", region.run, "voxels.palette", steps_keys, keys.files, tiles=whole.tiles(recipe.region_size)
    )
    settled = add("settle", settle.run, "fluids", regions)
    add("publish", publish.run, "", settled, publishes=True)
    return Plan(recipe, folder.absolute(), stages, table, layers, keys, discard_changes)
