"""Each kernel against its fastest peer, in CPU seconds on one core. They take turns, and the best of each counts.

The input is eight octaves of gradient noise from a wavelength of 512 cells. The Rust crate
symbios-ground cannot be built here, so its rows use the plain compiled loops of scalar_loops.py.
Ours is timed through the public interface, checks and copies included, except for stream power, which has none.
"""

import os
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np

import worldbake
from benchmarks import scalar_loops
from benchmarks.processes import option_parser
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import border, drained_cells, route
from worldbake_pipeline.terrain.landscape.stream_power import relax
from worldbake_pipeline.terrain.surface.splat import rule_table

WAVELENGTH = 512
MIN_SECONDS = 5
Work = Callable[[], Any]


class Row(NamedTuple):
    work: str
    peer: str
    aim: float | None
    ours: Work
    theirs: Work


def cpu_seconds(work: Work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def best_seconds(row: Row, repeats: int) -> Array:
    """Ours and theirs. Short work is repeated for longer, since a shared machine has slow spells."""
    times, deadline = [], time.perf_counter() + MIN_SECONDS
    while len(times) < repeats or time.perf_counter() < deadline:
        times.append((cpu_seconds(row.ours), cpu_seconds(row.theirs)))
    return np.min(times, axis=0)


def _noise(side: int) -> Row:
    from pyfastnoiselite.pyfastnoiselite import FastNoiseLite, FractalType, NoiseType

    peer = FastNoiseLite(1)
    peer.noise_type, peer.fractal_type = NoiseType.NoiseType_Value, FractalType.FractalType_FBm
    peer.fractal_octaves, peer.frequency = 8, 1 / WAVELENGTH
    places, ground = np.indices((side, side), np.float32).reshape(2, -1), worldbake.HeightMap.zeros(side)
    noise = worldbake.FbmNoise(seed=1, octaves=8, frequency=side / WAVELENGTH)
    return Row(
        "8-octave value noise",
        "pyfastnoiselite",
        15,
        lambda: noise.generate(ground),
        lambda: peer.gen_from_coords(places),
    )


def _drainage(heights: Array) -> Iterator[Row]:
    import pyflwdir
    import topotoolbox

    grid = topotoolbox.GridObject()
    grid.z, grid.cellsize = np.asfortranarray(heights), 1.0

    def accumulate() -> Array:
        return worldbake.flow_accumulation(heights)

    yield Row("fill depressions", "topotoolbox", 1.5, lambda: worldbake.fill_depressions(heights), grid.fillsinks)
    work = "raw heights to accumulation"
    yield Row(work, "topotoolbox", 3, accumulate, lambda: topotoolbox.FlowObject(grid).flow_accumulation())
    yield Row(work, "pyflwdir", None, accumulate, lambda: pyflwdir.from_dem(heights).upstream_area())


def _stream_power(heights: Array) -> Row:
    import fastscapelib as fs

    grid = fs.RasterGrid(list(heights.shape), [1.0, 1.0], fs.NodeStatus.FIXED_VALUE)
    graph = fs.FlowGraph(grid, [fs.SingleFlowRouter(), fs.MSTSinkResolver()])
    eroder, doubles = fs.SPLEroder(graph, k_coef=1e-4, area_exp=0.4, slope_exp=1), heights.astype(np.float64)
    outlets, uplift = border(heights.shape), np.ones(heights.size, np.float32)

    def ours() -> None:
        flow = route(heights, outlets, 1.0, 1)
        relax(heights.flatten(), flow.receivers, flow.order, drained_cells(flow), uplift, len(heights), 1.0, 0.5)

    def theirs(_grid: Any = grid) -> None:  # the graph does not keep its grid alive
        graph.update_routes(doubles)
        eroder.erode(doubles, graph.accumulate(1.0), 1000.0)

    return Row("one stream-power step with routing and pits", "fastscapelib", 4, ours, theirs)


def _toolkit(heights: Array) -> Iterator[Row]:
    side, drops, mapper = len(heights), heights.size // 4, worldbake.SplatMapper()
    ground, canvas, loop = worldbake.HeightMap(heights), worldbake.HeightMap(heights), "scalar loop"
    yield Row(
        "thermal erosion, 50 steps",
        loop,
        20,
        lambda: worldbake.ThermalErosion(talus=0.001).erode(worldbake.HeightMap(heights)),
        lambda: scalar_loops.thermal(heights, 50, 0.001, 0.25, 0.0, 0.1),
    )
    yield Row(
        "droplets, one for 4 cells, 64 steps",
        loop,
        4,
        lambda: worldbake.HydraulicErosion(drops=drops).erode(worldbake.HeightMap(heights)),
        lambda: scalar_loops.droplets(heights, drops, 64),
    )
    table = rule_table(mapper.rules)
    yield Row(
        "splat with normals", loop, 6, lambda: mapper.generate(ground), lambda: scalar_loops.splat(heights, table)
    )
    yield Row(
        "diamond-square",
        loop,
        1.5,
        lambda: worldbake.DiamondSquare().generate(canvas),
        lambda: scalar_loops.diamond_square(side, 0.5),
    )
    yield Row(
        "Voronoi terraces, 50 points",
        loop,
        4,
        lambda: worldbake.VoronoiTerracing().generate(canvas),
        lambda: scalar_loops.voronoi(side, 50, 8),
    )


def rows(side: int) -> list[Row]:
    ground = worldbake.HeightMap.zeros(side)
    worldbake.FbmNoise(seed=1, octaves=8, frequency=side / WAVELENGTH, noise="gradient").generate(ground)
    heights = ground.data.copy()
    return [_noise(side), *_drainage(heights), _stream_power(heights), *_toolkit(heights)]


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[1024, 4096])
    parser.add_argument("--only", nargs="+", default=[""], help="Run the rows whose names hold one of these words.")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    def chosen(side: int) -> list[Row]:
        return [row for row in rows(side) if any(word in row.work for word in arguments.only)]

    for row in chosen(64):  # compiles both sides
        row.ours(), row.theirs()
    print("| work | side | ours (s) | peer | peer (s) | ratio | aim |\n|---|---|---|---|---|---|---|")
    for side in arguments.sides:
        for row in chosen(side):
            ours, theirs = best_seconds(row, arguments.repeats)
            aim = f"{row.aim:g}×" if row.aim else ""
            print(
                f"| {row.work} | {side} | {ours:.4f} | {row.peer} | {theirs:.4f} | {theirs / ours:.1f}× | {aim} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
