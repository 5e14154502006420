"""A bake to an object store against one to a folder, and what the coordinator of a Dask bake spends on a region.

The store is SeaweedFS on loopback, so it takes its share of this machine's cores. It has had one small bake before,
since it takes seconds to lay out a new bucket. The bakes are whole commands, in turns, and the medians are compared.

The coordinator's cost is its CPU time, with Prefect's client and Dask's scheduler in it, during one real bake of 1,024
small regions. That bake takes most of this benchmark's time. With `--side 16` it takes a quarter as long, and the
figure is higher, since the batches are smaller.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.processes import bake, option_parser, warm_up
from tests.servers import BUCKET, object_store

REGION = 256  # cells across one


def compare_places(folder: str, store: str, size: int, rounds: int) -> None:
    bake(f"{store}/warm-up", "size=1100")
    taken = [
        [bake(f"{place}/{number}", f"size={size}").seconds for place in (folder, store)] for number in range(rounds)
    ]
    local, remote = map(statistics.median, zip(*taken, strict=True))
    print(f"{size}² to a folder: {local:.2f} s; to the store: {remote:.2f} s")
    print(f"  {remote / local:.2f} times as long (target: at most 1.3)")


def coordinator_milliseconds(out: str, side: int) -> dict[str, float]:
    """For each region of a world that is `side` of them across, by stage."""
    import worldbake

    began, spent = dict[str, float](), dict[str, float]()

    def note(at) -> None:
        spent[at.stage] = 1000 * (time.process_time() - began.setdefault(at.stage, time.process_time())) / side**2

    overrides = {"size": side * REGION, "region_size": REGION}
    worldbake.bake("island", out, overrides=overrides, runner="dask", progress=note).close()
    return spent


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=9, help="of the two bakes; 0 leaves them out")
    parser.add_argument("--side", type=int, default=32, help="regions across the Dask bake; 0 leaves it out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, object_store(Path(scratch)) as store:
        store.wait()
        os.environ.update(store.environment, WORLDBAKE_COPIES=f"{scratch}/copies", PREFECT_HOME=f"{scratch}/prefect")
        warm_up(Path(scratch))
        if options.rounds:
            compare_places(f"{scratch}/local", f"s3://{BUCKET}", options.size, options.rounds)
        if options.side:
            spent, regions = coordinator_milliseconds(f"s3://{BUCKET}/spread", options.side), options.side**2
            print(f"the coordinator, for each of {regions} regions: {spent['regions']:.2f} ms (target: under 3)")
            print(*(f"  and in {stage}: {spent[stage]:.2f} ms" for stage in list(spent)[-3:]), sep="\n")


if __name__ == "__main__":
    main()
