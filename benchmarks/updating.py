"""An update costs what changed, and not the whole world: one moved road, in a window and in all of an island.

Every chunk within 512 cells of the road is first saved again, as a game does where players have been, so all that the
road changes goes through the three-way merge. Times are CPU seconds. It exits with 1 if updating the whole island
costs over twice as much as updating the window, or more than exporting the island.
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
from worldbake_pipeline.export.luanti.played.played_blocks import parse, serialise
from worldbake_pipeline.export.luanti.played.played_map import block_position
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


def measure(world: Path, host: str, window: tuple[int, ...], x: int, z: int) -> tuple[float, float]:
    """The seconds of an export, and of its update."""
    out, reports = world.with_name(f"{host}-{window[2]}"), []
    exporting = cpu_seconds(world, host, out, revision=2, window=window)
    {"luanti": visit_luanti, "minecraft": visit_minecraft}[host](out, x, z)
    options = {"update": True, "window": window, "report": reports.append}
    cpu_seconds(world, host, out, dry_run=True, **options)  # it may compile
    updating, again = (cpu_seconds(world, host, out, **options) for _ in range(2))
    print(f"{host:<10} {window[2]:>5}² {exporting:7.2f} {updating:7.2f} {reports[1].changed:8,} {again:10.2f}")
    return exporting, updating


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=4096, help="of the island")
    parser.add_argument("--window", type=int, default=1024)
    options, met = parser.parse_args(), True
    size, side = options.size, options.window
    with tempfile.TemporaryDirectory() as scratch:
        x, z = bake_roads(world := Path(scratch) / "island", size)
        corner = [min(max(cell - side // 2, 0), size - side) for cell in (x, z)]
        print(f"{'':<10} {'cells':>6} {'export':>7} {'update':>7} {'changed':>8} {'no change':>10}")
        for host in ("luanti", "minecraft"):
            export(world, host, Path(scratch) / "warm-up", window=(x, z, 2, 2))
            _, small = measure(world, host, (*corner, side, side), x, z)
            exporting, large = measure(world, host, (0, 0, size, size), x, z)
            print(
                f"  With {(size / side) ** 2:g} times the cells, an update costs {large / small:.2f} times as much "
                f"(at most {MAX_GROWTH:g}), and {large / exporting:.2f} of an export (at most 1)."
            )
            met &= large <= MAX_GROWTH * small and large <= exporting
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
