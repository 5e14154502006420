"""Importing this does what every job begins with. The worker's fork server imports it, so its jobs need not.

It must start no thread and leave no file open, since neither survives a fork whole.
"""

import gc
import importlib

MODULES = (
    "worldbake_flows.processes.job",
    "worldbake_flows.flows",
    # A bake imports these when it first needs them.
    "worldbake_flows.prefect.tasks",
    "worldbake_pipeline.bake.loading.recipes",
    "prefect.task_engine",
    "scipy.ndimage",
)


def _prepare() -> None:
    for module in MODULES:
        importlib.import_module(module)
    from worldbake_pipeline.bake.steps.spec import code_key
    from worldbake_pipeline.bake.steps.table import REGION_STEPS

    for step in REGION_STEPS:
        code_key(step.run)


gc.disable()  # imports make little garbage
_prepare()
gc.freeze()
gc.enable()
