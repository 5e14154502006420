"""How long a designer waits for a change to a sketch to show, beside a bake of that sketch.

The sketch is the preset `harbour` at 2048², in a running service. As the viewer does, each change is checked, and
then its rough and its true draft are asked for. The bake is in a warm process. Each time is the median of five, and
CPU time is given too, which other work on the machine disturbs less. It exits with 1 if a change takes over a tenth
of the bake to show.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.processes import option_parser, service, wait_for
from worldbake import bake
from worldbake_pipeline.bake.loading.recipes import load_recipe

RUNS, MAX_SHARE = 5, 0.1
LOCAL_PEAK = {"kind": "peak", "name": "Knoll", "at": [1500, 450], "height": 70, "radius": 70, "local": True}
CHANGES = {"a peak that shapes the land": "Old Man", "a local peak": "Knoll", "a mound": "Castle Hill"}


def timed(process: psutil.Process, work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """Seconds by the clock, and of the process's CPU time."""
    start, used = time.perf_counter(), sum(process.cpu_times()[:2])
    work(*arguments)
    return time.perf_counter() - start, sum(process.cpu_times()[:2]) - used


def medians(runs: list[tuple[float, float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--runs", type=int, default=RUNS)
    runs, met = parser.parse_args().runs, True
    features = [*load_recipe("harbour").model_dump(mode="json")["features"], LOCAL_PEAK]
    body = {"recipe": "harbour", "set": {"features": features}}
    with tempfile.TemporaryDirectory() as scratch, service(Path(scratch), "--no-worker") as (http, pid):

        def bake_anew(name: str, size: int = 2048) -> None:
            bake("harbour", Path(scratch, name), overrides={"size": size}).close()

        def draft(rough: bool) -> None:
            if rough:
                http.post("/v1/recipes/check", json=body)
            if (reply := http.post("/v1/drafts", json=body | {"rough": rough}, timeout=900)).status_code != 200:
                sys.exit(f"there is no draft: {reply.text}")

        bake_anew("warm-up", 1100)
        baking = medians([timed(psutil.Process(), bake_anew, str(run)) for run in range(runs)])
        print(f"A bake takes {baking[0]:.2f} s, and {baking[1]:.2f} s of CPU.")
        wait_for(lambda: http.get("/healthz").is_success)
        server = psutil.Process(pid)
        draft(rough=False)
        for label, name in CHANGES.items():
            feature, times = next(one for one in features if one["name"] == name), {True: [], False: []}
            for _ in range(runs):
                feature["at"] = [feature["at"][0] + 4, feature["at"][1]]
                for rough, taken in times.items():
                    taken.append(timed(server, draft, rough))
            (shown, cpu), (ended, _) = map(medians, times.values())
            shares = f"{shown / baking[0]:.3f} of the bake, and {cpu / baking[1]:.3f} of its CPU time"
            print(f"Moving {label} shows in {shown:.2f} s: {shares}. The true draft takes {ended:.2f} s more.")
            met &= shown <= MAX_SHARE * baking[0]
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
