"""How long a running service takes to grow 1024² of land, against a whole 4096² bake in the same run.

Each world is the preset `frontier`, baked around its spawn. A client asks for one unbaked square after another, along
the row or column that has the most land, and waits until each is published. The figures are of the squares that are
mostly land. The first is left out, since it waits for the world's plan to load. The service has no Prefect worker,
which a growth does not use.

line:    20 squares at the preset's own size. The median may be an eighth of the bake of the default island, which is
         mostly sea. A whole `frontier` of 4096² is timed too.
sizes:   up to --squares of them at 8192² and at 131,072². The medians may differ by 1.5 times.
regions: the same --squares in two copies of a world, one of which has grown 500 regions elsewhere. The medians may
         differ by 1.5 times. Regions are 256², so that 500 take a sixteenth as long; see --region-size.
"""

import math
import os
import shutil
import statistics
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import httpx
import numpy as np

from benchmarks.processes import bake, option_parser, seconds, service, wait_for, warm_up, worldbake

SIDE, TILE, LINE, REGIONS = 1024, 256, 20, 500
MAX_SHARE, MAX_RATIO = 1 / 8, 1.5
Square = tuple[int, int, float]  # x and z in cells, and the share that is land


def frontier(folder: Path, *settings: str) -> float:
    assignments = (f"--set={text}" for text in settings)
    return worldbake("bake", "frontier", "--out", folder, "--workers", 2, *assignments).seconds


def land_shares(http: httpx.Client, name: str) -> np.ndarray:
    """[z, x]: each square's share of land, from the world's coarsest tile. NaN where any of it is baked."""
    facts = http.get(f"/v1/worlds/{name}").raise_for_status().json()
    count, pixels = facts["size"][0] // SIDE, SIDE >> facts["max_zoom"]
    heights = np.frombuffer(http.get(f"/v1/worlds/{name}/tiles/height/0/0/0.bin").content, "<f4").reshape(TILE, TILE)
    is_land = heights[: count * pixels, : count * pixels] > facts["datum"]
    shares = is_land.reshape(count, pixels, count, pixels).mean(axis=(1, 3))
    for x, z, _, _ in facts["baked"]:
        shares[z // SIDE, x // SIDE] = np.nan
    return shares


def best_line(shares: np.ndarray, length: int) -> list[Square]:
    """The unbaked squares of a row or a column, up to `length` of them in a run, that have the most land."""
    count = len(shares)
    runs = [range(start, min(start + length, count)) for start in range(max(count - length, 0) + 1)]
    rows = [[(x, z) for x in run] for z in range(count) for run in runs]
    lines = [*rows, *([(z, x) for x, z in row] for row in rows)]
    best = max(lines, key=lambda line: np.nansum([shares[z, x] for x, z in line]))
    return [(x * SIDE, z * SIDE, shares[z, x]) for x, z in best if not np.isnan(shares[z, x])]


def grow(http: httpx.Client, name: str, *area: int) -> int:
    """Returns how many regions were baked."""
    return len(http.post(f"/v1/worlds/{name}/grow", json={"area": area}).raise_for_status().json()["grown"])


def walk(http: httpx.Client, name: str, line: list[Square]) -> float:
    """Grow each square in turn, and return the median seconds."""
    (first, _), *rest = [(seconds(grow, http, name, x, z, SIDE, SIDE), land) for x, z, land in line]
    times = [taken for taken, land in rest if land > 0.5]
    again = seconds(grow, http, name, *line[0][:2], SIDE, SIDE)
    print(
        f"{name}: median {statistics.median(times):.2f} s, mean {statistics.mean(times):.2f} s and longest "
        f"{max(times):.2f} s, over {len(times)} squares. The first took {first:.2f} s, and again {again * 1e3:.0f} ms."
    )
    return statistics.median(times)


def along_a_line(http: httpx.Client, worlds: Path, options: Namespace) -> bool:
    island = bake(worlds.parent / "island", "size=4096").seconds
    whole = frontier(worlds.parent / "whole", "size=4096", "area=all")
    frontier(worlds / "frontier", *options.set)
    median = walk(http, "frontier", best_line(land_shares(http, "frontier"), LINE))
    print(f"That is 1/{island / median:.1f} of a 4096² island ({island:.1f} s), and may be 1/{1 / MAX_SHARE:.0f}.")
    print(f"It is 1/{whole / median:.1f} of a 4096² frontier ({whole:.1f} s).")
    return median <= MAX_SHARE * island


def at_two_sizes(http: httpx.Client, worlds: Path, options: Namespace) -> bool:
    names = [f"size-{size}" for size in options.sizes]
    for name, size in zip(names, options.sizes, strict=True):
        frontier(worlds / name, f"size={size}", *options.set)
    medians = [walk(http, name, best_line(land_shares(http, name), options.squares)) for name in names]
    print(f"They differ by {max(medians) / min(medians):.2f}×, and may by {MAX_RATIO}×.")
    return max(medians) <= MAX_RATIO * min(medians)


def after_many_regions(http: httpx.Client, worlds: Path, options: Namespace) -> bool:
    side, across = options.region_size, math.isqrt(REGIONS)
    frontier(worlds / "new", f"region_size={side}")
    shutil.copytree(worlds / "new", worlds / "grown")
    shares = land_shares(http, "new")
    line, size = best_line(shares, options.squares), len(shares) * SIDE
    # In the corner that is furthest from the line, a row at a time.
    west, north = (0 if 2 * cell > size else size - (across + 2) * side for cell in line[len(line) // 2][:2])
    grown, rows = 0, iter(range(north, size, side))
    while grown < REGIONS:
        grown += grow(http, "grown", west, next(rows), across * side, side)
    before, after = walk(http, "new", line), walk(http, "grown", line)
    print(f"After {grown} regions of {side}² it takes {after / before:.2f}× as long, and may take {MAX_RATIO}×.")
    return after <= MAX_RATIO * before


PARTS: dict[str, Callable[[httpx.Client, Path, Namespace], bool]] = {
    "line": along_a_line,
    "sizes": at_two_sizes,
    "regions": after_many_regions,
}


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sizes", type=int, nargs=2, default=[8192, 131_072])
    parser.add_argument("--squares", type=int, default=8)
    parser.add_argument("--region-size", type=int, default=256, help="of the part `regions`")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="for the parts `line` and `sizes`")
    options = parser.parse_args()
    os.environ |= dict.fromkeys(("WORLDBAKE_MAX_GROW_CELLS", "WORLDBAKE_MAX_GROW_RATE"), str(10**12))
    with tempfile.TemporaryDirectory() as scratch, service(Path(scratch), "--no-worker") as (http, _):
        warm_up(Path(scratch))
        wait_for(lambda: http.get("/healthz").is_success)
        passed = [PARTS[part](http, Path(scratch, "worlds"), options) for part in options.parts]
    return int(not all(passed))


if __name__ == "__main__":
    raise SystemExit(main())
