"""Each export's rate against the bake's.

It exits with 1 if a voxel export takes over three times as long as the bake, or if an export's memory grows
with the world. Memory is measured on Linux.
"""

import multiprocessing
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import option_parser
from worldbake import bake, export
from worldbake_pipeline.recipe.exports import FORMATS

VOXEL_FORMATS = ("luanti", "minecraft", "hdf5")
MAX_OF_A_BAKE = 3.0
# Four times the cells may cost this much more: a row of tiles is longer, and more workers find a part to do.
MAX_GROWTH = 1.5
# The same tiles at both sizes. A host's tile is what bounds these exports.
TILE_SIZES = {"unity": 1025, "unreal": 1009, "godot": 1024}
RUNS = 3


def bake_seconds(folder: Path, size: int) -> float:
    shutil.rmtree(folder, ignore_errors=True)
    start = time.perf_counter()
    bake("island", folder, overrides={"size": size}).close()
    return time.perf_counter() - start


def export_seconds(world: Path, host: str, out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    start = time.perf_counter()
    export(world, host, out)
    return time.perf_counter() - start


def peak_megabytes(world: Path, host: str, out: Path) -> float:
    """Run in a new process."""
    export(world, host, out, tile_size=TILE_SIZES.get(host))
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def rates(scratch: Path, size: int) -> bool:
    world, out = scratch / str(size), scratch / "out"
    baking = min(bake_seconds(world, size) for _ in range(RUNS))  # the first may compile
    print(f"A {size}² island, baked in {baking:.2f} s")
    print(f"  {'format':<10} {'seconds':>8} {'Mcells/s':>9} {'MB':>7} {'of a bake':>10}")
    met = True
    for host in FORMATS:
        seconds = min(export_seconds(world, host, out) for _ in range(RUNS))
        megabytes = sum(path.stat().st_size for path in out.rglob("*.*")) / 1e6
        target = f"  (at most {MAX_OF_A_BAKE:g})" if host in VOXEL_FORMATS else ""
        rate, share = size**2 / seconds / 1e6, seconds / baking
        print(f"  {host:<10} {seconds:8.2f} {rate:9.2f} {megabytes:7.1f} {share:10.2f}{target}")
        met &= host not in VOXEL_FORMATS or share <= MAX_OF_A_BAKE
    return met


def memory(scratch: Path, size: int, larger: int) -> bool:
    bake_seconds(scratch / str(larger), larger)
    print(f"Peak memory in MB at {size}² and {larger}² (at most {MAX_GROWTH} times as much)")
    met = True
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for host in FORMATS:
            small, large = (
                pool.apply(peak_megabytes, (scratch / str(side), host, scratch / "out")) for side in (size, larger)
            )
            print(f"  {host:<10} {small:6.0f} {large:6.0f} {large / small:6.2f}")
            met &= large <= MAX_GROWTH * small
    return met


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--larger", type=int, default=4096, help="0 leaves out the memory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        met = rates(Path(scratch), options.size)
        if options.larger and sys.platform == "linux":
            met &= memory(Path(scratch), options.size, options.larger)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
