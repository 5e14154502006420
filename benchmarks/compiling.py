"""The first bake on a new machine, with all its compiling, beside that of an earlier release.

Each is `worldbake bake island`, timed from outside, with an empty cache of kernels. They take turns, and the best of
each counts. `--peer` is the Python of an environment that has the earlier release.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import option_parser


def first_bake(python: str) -> tuple[float, int]:
    """Its seconds, and the kernels that it compiled."""
    with tempfile.TemporaryDirectory() as scratch:
        environment, start = os.environ | {"WORLDBAKE_CACHE": scratch}, time.perf_counter()
        subprocess.run(
            [python, "-m", "worldbake", "bake"], cwd=scratch, env=environment, capture_output=True, check=True
        )
        return time.perf_counter() - start, len(list(Path(scratch, "kernels").iterdir()))


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--peer", type=os.path.abspath)
    parser.add_argument("--turns", type=int, default=2)
    options = parser.parse_args()
    pythons = [sys.executable, *filter(None, [options.peer])]
    runs = list(map(min, zip(*([first_bake(python) for python in pythons] for _ in range(options.turns)), strict=True)))
    for name, (seconds, kernels) in zip(("this release", "the peer"), runs, strict=False):
        print(f"{name}: {seconds:.1f} s, with {kernels} kernels")
    if options.peer:
        print(f"{runs[0][0] / runs[1][0]:.2f} of the peer's time (at most 1).")


if __name__ == "__main__":
    main()
