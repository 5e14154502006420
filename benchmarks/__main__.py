"""Run all the benchmarks, or the named ones, each in a process of its own.

    python3 run.py --group benchmarks python -m benchmarks [NAME ...]

Run nothing else meanwhile. `python -m benchmarks.NAME --help` gives one benchmark's method and options.
"""

import subprocess
import sys

NAMES = (
    "luanti",
    "mapchunks",
    "headline",
    "kernels",
    "queries",
    "compiling",
    "vectors",
    "baking",
    "cores",
    "checking",
    "life",
    "sketching",
    "drafting",
    "realism",
    "variety",
    "scale",
    "cluster",
    "fleet",
    "exports",
    "export_cores",
    "updating",
    "fluids",
    "serving",
    "editing",
    "growing",
    "growing_service",
)


def main(names: list[str]) -> int:
    if not set(names) <= set(NAMES):
        sys.exit(f"{__doc__}\nThe names are {', '.join(NAMES)}.")
    failed = False
    for name in names or NAMES:
        print(f"\n## {name}\n", flush=True)
        failed |= subprocess.call([sys.executable, "-u", "-m", f"benchmarks.{name}"]) != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
