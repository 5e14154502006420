"""How far a cluster can shorten a bake: each stage's CPU time in one real bake, and whether it can be spread.

`benchmarks.fleet` measures what handing the tasks out costs.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.processes import option_parser, warm_up
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.base.memory import keep_freed_memory
from worldbake_pipeline.store.writer import open_for_writing


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=8192)
    parser.add_argument("--workers", type=int, default=16)
    options = parser.parse_args()
    keep_freed_memory()
    alone = together = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch))
        plan = make_plan(load_recipe("island", {"size": options.size}), Path(scratch, "world"))
        with open_for_writing(plan.folder):
            for name, stage in plan.stages.items():
                start = time.process_time()
                for task in stage.tasks:
                    run_task(plan, task)
                spent, count = time.process_time() - start, len(stage.tasks)
                rounds = -(-count // options.workers) if stage.distributable else count
                alone, together = alone + spent, together + spent / count * rounds
                print(
                    f"{name}: {spent:.1f} s, " + (f"in {count} tasks" if stage.distributable else "on the coordinator")
                )
    print(f"{options.size}² on one core: {alone:.0f} s; estimated on {options.workers} workers: {together:.0f} s")


if __name__ == "__main__":
    main()
