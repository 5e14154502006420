"""What a local change costs, beside a full bake, and which chunks it changes.

The world is the preset `harbour`. Its mound is moved, and then local landforms are drawn at seeded random places, each
on top of the last. A chunk's ETag is made of its hash, which is compared here. Each time is of the whole command.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from benchmarks.processes import Run, option_parser, worldbake
from tests.terrain.reshaping.random_changes import chunk_hashes, random_change, reach_of_last
from worldbake import open_world
from worldbake_pipeline.bake.loading.recipes import load_recipe

MOUND_REACH, SHIFT = 96, 30  # cells
CHANGES = ("bend", "lake", "peak", "valley", "ridge")


def bake(recipe: dict[str, Any], folder: Path) -> Run:
    (path := folder.with_suffix(".json")).write_text(json.dumps(recipe))
    return worldbake("bake", path, "--out", folder, "--workers", 2)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--seed", type=int, default=1)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder, recipe = Path(scratch) / "world", load_recipe("harbour", {"size": options.size}).model_dump(mode="json")
        first, random = bake(recipe, folder), np.random.default_rng(options.seed)
        for change in ("mound", *CHANGES):
            with open_world(folder) as world:
                before = chunk_hashes(world)
                recipe["features"] += [random_change(random, world, change)] if change in CHANGES else []
            mound = next(feature for feature in recipe["features"] if feature["kind"] == "mound")
            moved = shapely.LineString([mound["at"], (mound["at"][0] + SHIFT, mound["at"][1])])
            mound["at"] = mound["at"] if change in CHANGES else list(moved.coords[1])
            run = bake(recipe, folder)
            with open_world(folder) as world:
                after = chunk_hashes(world)
                shape, reach = reach_of_last(world) if change in CHANGES else (moved, mound["radius"] + MOUND_REACH)
            changed = [shapely.box(x, z, x + 31, z + 31) for x, z in after if after[x, z] != before[x, z]]
            rows.append((change, run, len(changed), shapely.distance(shape, changed).max(initial=0), reach))
        full = min(first, bake(recipe, Path(scratch) / "fresh"))
        with open_world(Path(scratch) / "fresh") as world:
            is_fresh = chunk_hashes(world) == after

    print(f"{options.size}²: a full bake takes {full.seconds:.1f} s, and {full.cpu_seconds:.1f} s of CPU.")
    print("change  seconds  share  CPU share  columns of chunks  furthest  reach")
    for change, run, count, furthest, reach in rows:
        shares = f"{run.seconds / full.seconds:6.0%} {run.cpu_seconds / full.cpu_seconds:10.0%}"
        print(f"{change:7} {run.seconds:7.1f} {shares} {count:18} {furthest:9.0f} {reach:6.0f}")
    print(f"The slowest rebake's stages: {max(run for _, run, *_ in rows).stages}")
    print(f"Every chunk {'equals' if is_fresh else 'DIFFERS FROM'} that of a fresh bake.")


if __name__ == "__main__":
    main()
