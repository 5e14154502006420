"""An update costs what changed, and not the whole world: the same moved road in two islands, in CPU seconds.

Every chunk within 512 cells of the road is first saved again, as a game does where players have been, so all that the
road changes goes through the three-way merge. The export is of the whole island. It exits with 1 if the larger
island's update costs over twice the smaller's, or more than its export.
"""

import sqlite3
import sys
import tempfile
import time
import zlib
from contextlib import closing
from pathlib import Path

from benchmarks.processes import option_parser
from worldbake import bake, export
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.export.luanti.played_blocks import parse, serialise
from worldbake_pipeline.export.luanti.played_map import block_position
from worldbake_pipeline.export.minecraft.played_map import MinecraftMap, chunk_key

ROAD, MOVE, VISITED = 200, 40, 512  # cells
MAX_GROWTH = 2.0


def bake_roads(folder: Path, size: int) -> tuple[int, int]:
    """Two revisions, and the cell between their roads."""
    keys = {"size": size, "seed": 3}
    with bake("island", folder, overrides=keys) as world:
        x, _, z = world.spawn
    for row in (z - MOVE // 2, z + MOVE // 2):
        road = {"kind": "road", "path": [[x - ROAD // 2, row], [x + ROAD // 2, row]], "grade": 0.3}
        bake("island", folder, overrides=keys | {"features": [road]}).close()
    return x, z


def visit_luanti(out: Path, x: int, z: int) -> None:
    origin, saved = read_sidecar(out)["origin"], {}
    with closing(sqlite3.connect(out / "map.sqlite")) as database, database:
        for key, data in database.execute("SELECT pos, data FROM blocks").fetchall():
            east, _, north = block_position(key)
            if max(abs(16 * east - origin["x"] - x), abs(origin["z"] - 16 * north - z)) < VISITED:
                if data not in saved:
                    block = parse(data)
                    saved[data] = serialise(block._replace(extras=block.extras._replace(timestamp=1)))
                database.execute("UPDATE blocks SET data = ? WHERE pos = ?", (saved[data], key))
    (out / "auth.sqlite").touch()


def visit_minecraft(out: Path, x: int, z: int) -> None:
    across, saved = range(-VISITED, VISITED, 16), MinecraftMap(out)
    records = saved.read([chunk_key((x + east) // 16, (z + south) // 16) for east in across for south in across])
    rows = ((key, b"\2" + zlib.compress(zlib.decompress(records[key][1:]), 1)) for key in sorted(records))
    with tempfile.TemporaryDirectory(dir=out) as pending:
        saved.write(rows, Path(pending), 0)
    (out / "session.lock").touch()


def cpu_seconds(world: Path, host: str, out: Path, **options: object) -> float:
    start = time.process_time()
    export(world, host, out, **options)
    return time.process_time() - start


def measure(scratch: Path, size: int) -> dict[str, tuple[float, float]]:
    world, found = scratch / str(size), {}
    x, z = bake_roads(world, size)
    for host, visit in (("luanti", visit_luanti), ("minecraft", visit_minecraft)):
        out, reports = scratch / f"{host}-{size}", []
        exporting = min(cpu_seconds(world, host, out, revision=2) for _ in range(2))  # the first may compile
        visit(out, x, z)
        options = {"update": True, "report": reports.append}
        cpu_seconds(world, host, out, dry_run=True, **options)
        updating, again = (cpu_seconds(world, host, out, **options) for _ in range(2))
        print(f"{host:<10} {size:>5}² {exporting:7.2f} {updating:7.2f} {reports[1].changed:8,} {again:11.2f}")
        found[host] = exporting, updating
    return found


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--larger", type=int, default=8192)
    options = parser.parse_args()
    print(f"{'':<10} {'island':>6} {'export':>7} {'update':>7} {'changed':>8} {'no change':>11}")
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (measure(Path(scratch), size) for size in (options.size, options.larger))
    met = True
    for host, (exporting, updating) in large.items():
        growth = updating / small[host][1]
        print(
            f"{host}: with {(options.larger / options.size) ** 2:g} times the cells an update costs {growth:.2f} times "
            f"as much (at most {MAX_GROWTH:g}), and {updating / exporting:.2f} of an export (at most 1)."
        )
        met &= growth <= MAX_GROWTH and updating <= exporting
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
