"""How long a first bake compiles, and whether the hot kernels came out vectorised.

It counts arithmetic and comparisons in each kernel's x86-64 assembly: on whole vectors, and on one float.
A vectorised loop keeps a scalar twin for its last cells, so the second count is seldom 0. Kernels that
follow pointers (the flow graph's order, accumulation and the implicit solver) cannot be vectorised.
A gather or scatter means that the compiler lost sight of a stride, and is slower than no vector at all.
"""

import importlib
import os
import platform
import re
import sys
import tempfile
import time
from pathlib import Path

HOT = {
    "grids.noise": ["add_octave"],
    "grids.resample": ["_upsample", "blur"],
    "erosion.detail": ["_roughen", "_limit"],
    "erosion.droplets": ["run_droplets"],
    "erosion.thermal": ["_slide"],
    "grids.normals": ["normal_row"],
    "surface.splat": ["weigh", "encode"],
    "surface.sediments": ["sediment_map"],
    "surface.cover": ["_first_soil", "_fresh_state", "_vegetation"],
    "surface.weather": ["_soak", "_spill", "_gather", "describe"],
    "grids.filling": ["_lead_down"],
    "grids.routing": ["_descend"],
    "hydrology.shores": ["highest_water_near"],
    "voxels.chunks": ["_fill"],
    "store.packing": ["_shuffle"],
    "store.overviews": ["_mean", "_mean_bytes"],
}
FLOATS = r"v(?:add|sub|mul|div|min|max|sqrt|cmp\w*)"
ON_VECTORS = re.compile(rf"^\s+(?:{FLOATS}p[sd]|vp(?:add|sub|mul|min|max|cmp|srl|sll)\w+)\s.*%[yz]mm", re.MULTILINE)
ON_ONE_FLOAT = re.compile(rf"^\s+{FLOATS}s[sd]\s", re.MULTILINE)
SCATTERED = re.compile(r"^\s+vp?(?:gather|scatter)", re.MULTILINE)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WORLDBAKE_CACHE"] = scratch  # a cached kernel has no assembly to show
        from worldbake import bake

        times = []
        for name in ("first", "second"):
            start = time.perf_counter()
            bake("island", Path(scratch, name)).close()
            times.append(time.perf_counter() - start)
        print(f"The first bake compiles {len(list(Path(scratch, 'kernels').iterdir()))} kernels", end=" ")
        print(f"in {times[0] - times[1]:.0f} s.\n")
    if platform.machine() != "x86_64":
        return 0
    print("| kernel | on vectors of 256 bits or more | on one float | gathers and scatters |\n" + "|---" * 4 + "|")
    met = True
    for module, names in HOT.items():
        for name in names:
            for code in getattr(importlib.import_module(f"worldbake_pipeline.{module}"), name).inspect_asm().values():
                vector, scalar, scattered = (len(kind.findall(code)) for kind in (ON_VECTORS, ON_ONE_FLOAT, SCATTERED))
                print(f"| {module}.{name} | {vector} | {scalar} | {scattered} |")
                met &= vector > 0 and not scattered
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
