"""The stages that stand in for `landscape` and `rivers` in a bake that keeps a world's land."""

import functools

from worldbake_pipeline.bake.keeping import earlier_worlds
from worldbake_pipeline.bake.plan import Plan, Stage, Task
from worldbake_pipeline.bake.stages.land import LAND_STAGES, kept_records
from worldbake_pipeline.bake.steps.spec import hash_json
from worldbake_pipeline.store.format.land import KeptStages
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.task_records import TaskRecord


def _stored_record(land: KeptStages, plan: Plan, task: Task) -> TaskRecord:
    return kept_records(plan.folder, land)[task.stage]


def kept_stages(world: Manifest) -> dict[str, Stage]:
    """Stored stages keep their keys, so whatever the bake's cache has of the later ones is reused."""
    if land := world.landscape or world.land:
        works = {name: (functools.partial(_stored_record, land), land.stages[name].key) for name in LAND_STAGES}
    else:
        runs = zip(LAND_STAGES, (earlier_worlds.recover_landscape, earlier_worlds.recover_rivers), strict=True)
        key = hash_json(world.ground, world.recipe)
        works = {name: (functools.partial(run, world), f"{name}-{key}") for name, run in runs}
    return {name: Stage(run, key, (Task(name, name, key, world.window),)) for name, (run, key) in works.items()}
