"""A complete island against one erosion step of fastscapelib on a grid of the same size.

The bake is timed from outside, as a user runs it: start-up, imports, all stages and the synced
files. The peer's time is its step alone (routing, pits, accumulation and erosion), without set-up.
They take turns, and the best of each counts.
"""

import multiprocessing
import tempfile
import time
from pathlib import Path

from benchmarks.processes import bake, option_parser, warm_up


def peer_step(size: int) -> float:
    import fastscapelib as fs

    from worldbake_pipeline.grids.noise import fractal
    from worldbake_pipeline.grids.window import Window

    heights = fractal(1, Window(0, 0, size, size), 512, 8).astype(float) * 100
    grid = fs.RasterGrid([size, size], [1.0, 1.0], fs.NodeStatus.FIXED_VALUE)
    graph = fs.FlowGraph(grid, [fs.SingleFlowRouter(), fs.MSTSinkResolver()])
    eroder = fs.SPLEroder(graph, k_coef=2e-4, area_exp=0.4, slope_exp=1, tolerance=1e-5)
    start = time.perf_counter()
    graph.update_routes(heights)
    eroder.erode(heights, graph.accumulate(1.0), 100.0)
    return time.perf_counter() - start


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.Pool(1) as apart:
        warm_up(Path(scratch))
        turns = [
            (bake(Path(scratch, str(run)), f"size={options.size}"), apart.apply(peer_step, [options.size]))
            for run in range(options.turns)
        ]
    best, peer = map(min, zip(*turns, strict=True))
    print(f"worldbake, a complete {options.size}² island  {best.seconds:6.2f} s, {best.megabytes:.0f} MB")
    print("  " + ", ".join(f"{name} {seconds:.2f}" for name, seconds in best.stages.items()))
    print(f"fastscapelib, one erosion step        {peer:6.2f} s")
    print(f"ratio                                 {best.seconds / peer:6.2f} (at most 1)")
    if refining := best.stages.get("refinement", 0):
        refining += best.stages["streams"]  # which joins the new streams to the trunks
        print(f"Refinement adds {refining / (best.seconds - refining):.0%} to the bake (at most 35%).")


if __name__ == "__main__":
    main()
