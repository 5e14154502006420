"""Whether the hot kernels come out vectorised. It times nothing, and CI runs it.

It counts arithmetic and comparisons in each kernel's x86-64 assembly: on whole vectors, and on one float.
A vectorised loop keeps a scalar twin for its last cells, so the second count is seldom 0. Kernels that
follow pointers (the flow graph's order, accumulation and the implicit solver) cannot be vectorised.
A gather or scatter means that the compiler lost sight of a stride, and is slower than no vector at all.
"""

import gc
import importlib
import os
import re
import sys

from llvmlite.binding import get_host_cpu_features

from benchmarks.processes import option_parser
from worldbake_pipeline.bake.precompiling import KERNEL_LIST, export_kernel_list, parse_kernel_line
from worldbake_pipeline.base.kernel_cache import KernelCache

HOT = {
    "grids.noise": ["add_octave"],
    "grids.resample": ["_upsample", "blur_whole"],
    "terrain.erosion.detail": ["_roughen", "_limit_change"],
    "terrain.erosion.droplets": ["run_droplets"],
    "terrain.erosion.thermal": ["_slide"],
    "grids.normals": ["normal_row"],
    "terrain.surface.splat": ["weigh", "encode"],
    "terrain.surface.sediments": ["sediment_map"],
    "terrain.surface.cover": ["_initial_soil", "_initial_state", "_vegetation"],
    "terrain.surface.saturation": ["_soak", "_spill", "_gather", "state_maps"],
    "grids.sink_filling": ["_lowest_neighbours"],
    "grids.flow_routing": ["_d8_receivers"],
    "terrain.hydrology.shores": ["highest_water_near"],
    "voxels.chunks": ["_fill_chunk"],
    "store.format.compression": ["_shuffle"],
    "store.format.deflate": ["_deflate"],
    "store.format.overviews": ["_mean", "_mean_bytes"],
    "export.luanti.light": ["_sunlight", "_propagate_light", "_top_level"],
    "export.luanti.liquids": ["_room_next_to_liquid"],
}
# It looks up its columns in a table, for which some processors' gather is the right instruction.
MAY_GATHER = {"_upsample"}
FLOATS = r"v(?:add|sub|mul|div|min|max|sqrt|cmp\w*)"
ON_VECTORS = re.compile(rf"^\s+(?:{FLOATS}p[sd]|vp(?:add|sub|mul|min|max|cmp|srl|sll)\w+)\s.*%[yz]mm", re.MULTILINE)
ON_ONE_FLOAT = re.compile(rf"^\s+{FLOATS}s[sd]\s", re.MULTILINE)
GATHER, SCATTER = (re.compile(rf"^\s+vp?{word}", re.MULTILINE) for word in ("gather", "scatter"))


def compile_afresh() -> None:
    """The hot modules' kernels, for the types that they are really given. A cached one has no assembly to show."""
    gc.set_threshold(200_000, 100, 100)
    KernelCache.load_overload = lambda *_: None  # they are still saved, so that CI's tests need not compile them again
    for line in (*KERNEL_LIST.read_text().splitlines(), *export_kernel_list("luanti").read_text().splitlines()):
        if line.split()[0].rpartition(".")[0] in HOT:
            kernel, signature = parse_kernel_line(line)
            kernel.compile(signature)


def main() -> int:
    option_parser(__doc__).parse_args()
    if not get_host_cpu_features().get("avx2"):
        print("This needs an x86-64 processor with AVX2.")
        return 1 if "CI" in os.environ else 0
    compile_afresh()
    print("| kernel | on vectors of 256 bits or more | on one float | gathers and scatters |\n" + "|---" * 4 + "|")
    failed = []
    for module, names in HOT.items():
        for name in names:
            forms = getattr(importlib.import_module(f"worldbake_pipeline.{module}"), name).inspect_asm()
            for code in forms.values() or [""]:  # one that was never compiled fails too
                vector, scalar, gathers, scatters = (
                    len(kind.findall(code)) for kind in (ON_VECTORS, ON_ONE_FLOAT, GATHER, SCATTER)
                )
                print(f"| {module}.{name} | {vector} | {scalar} | {gathers + scatters} |")
                if not vector or scatters or (gathers and name not in MAY_GATHER):
                    failed.append(f"{module}.{name}")
    print(f"\nNot vectorised: {', '.join(failed) or 'none'}.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
