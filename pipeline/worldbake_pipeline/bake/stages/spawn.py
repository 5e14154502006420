"""The spawn stage: the place to start from, chosen before any region exists."""

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.environment import load_warmth
from worldbake_pipeline.bake.stages.landscape import load_landscape
from worldbake_pipeline.bake.stages.rivers import RAIN_STRIDE, load_trunks
from worldbake_pipeline.life.spawn_aim import aim_spawn
from worldbake_pipeline.store.task_records import TaskRecord

USES = "spawn fixed_features climate"


def run(plan: Plan, task: Task) -> TaskRecord:
    landscape, network = load_landscape(plan), load_trunks(plan).network
    aim = aim_spawn(plan.recipe, landscape, network, load_warmth(plan), RAIN_STRIDE * landscape.step)
    return TaskRecord(files={}, facts={"spawn": list(aim)})
