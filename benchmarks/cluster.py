"""What a very large world would cost on a cluster, from its real global stages and a sample of its real regions.

The cost of handing out a task is that of a Dask bake in which every region is stored already.
"""

import random
import resource
import tempfile
from pathlib import Path

from benchmarks.processes import option_parser, seconds, warm_up, worldbake
from worldbake_pipeline.baking.planning import make_plan
from worldbake_pipeline.baking.runner import run_task
from worldbake_pipeline.base.memory import keep_freed_memory
from worldbake_pipeline.loading.recipes import load_recipe
from worldbake_pipeline.store.files import hash_file

SAMPLE = 64


def per_region(folder: Path) -> tuple[float, float]:
    """The coordinator's seconds for each of 256 regions: to hand it out, and to settle and publish it."""
    command = ["bake", "island", "--out", folder, "--set=size=4096", "--set=region_size=256"]
    stages = worldbake(*command).stages
    return worldbake(*command, "--runner=dask").stages["regions"] / 256, (stages["settle"] + stages["publish"]) / 256


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=131072)
    parser.add_argument("--workers", type=int, default=64)
    options = parser.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch))
        handing, ending = per_region(Path(scratch, "small"))
        plan = make_plan(load_recipe("island", {"size": options.size}), Path(scratch, "large"))
        for stage in ("landscape", "network"):
            print(f"{stage}: {seconds(run_task, plan, plan.stages[stage].tasks[0]):.0f} s")
        print(f"  in {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
        count, sample = len(plan.stages["regions"].tasks), random.Random(1).sample(plan.stages["regions"].tasks, SAMPLE)
        each = sum(seconds(run_task, plan, task) for task in sample) / SAMPLE
        files = list((plan.folder / "regions").iterdir())
        size = sum(path.stat().st_size for path in files) / SAMPLE
        hashing = sum(seconds(hash_file, path) for path in files) / SAMPLE
    print(f"{count:,} regions of {each:.2f} s and {size / 1e6:.1f} MB: {count * size / 1e9:.0f} GB")
    print(f"  on {options.workers} workers: {count * each / options.workers:.0f} s")
    for name, cost in (("handing them out", handing), ("verifying them", hashing), ("settle and publish", ending)):
        print(f"{name}: {1000 * cost:.1f} ms each, {count * cost:.0f} s")


if __name__ == "__main__":
    main()
