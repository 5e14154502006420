"""What moving one local feature costs, beside a full bake, and which chunks it changes.

The world is the preset `harbour`, and its mound is moved. A chunk's ETag is made of its hash, which is compared here.
Each time is of the whole command, and the best of three.
"""

import json
import tempfile
from pathlib import Path

import h5py
import numpy as np

from benchmarks.baking import emptied
from benchmarks.processes import Run, option_parser, worldbake
from worldbake import open_world
from worldbake_pipeline.bake.loading.recipes import load_recipe

REACH, SHIFT = 96, 30  # cells


def hashes(folder: Path) -> dict[tuple[str, int, int], np.ndarray]:
    """Of every chunk and tile, by layer and region."""
    with open_world(folder) as world:
        found = {}
        for region in world.manifest.regions:
            with h5py.File(folder / region.file) as file:
                found |= {(name, region.x, region.z): file[f"hashes/{name}"][()] for name in world.layers}
    return found


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--size", type=int, default=4096)
    size = parser.parse_args().size
    with tempfile.TemporaryDirectory() as scratch:
        root, recipe = Path(scratch), load_recipe("harbour", {"size": size}).model_dump(mode="json")

        def bake(folder: Path) -> Run:
            (root / "recipe.json").write_text(json.dumps(recipe))
            return worldbake("bake", root / "recipe.json", "--out", folder, "--workers", 2)

        first, before = bake(root / "world"), hashes(root / "world")
        mound = next(feature for feature in recipe["features"] if feature["kind"] == "mound")
        x, z = mound["at"]
        rebakes, fulls = [], [first]
        for share in (1 / 3, 2 / 3, 1):
            mound["at"] = [x + share * SHIFT, z]
            rebakes.append(bake(root / "world"))
        fulls += [bake(emptied(root / "fresh")) for _ in range(2)]
        rebake, full, after = min(rebakes), min(fulls), hashes(root / "world")
        is_fresh = all(np.array_equal(after[key], table) for key, table in hashes(root / "fresh").items())

    changed, furthest = 0, 0.0
    for (name, west, north), table in after.items():
        if name in ("blocks", "water_meta", "block_state"):
            _, rows, columns = np.nonzero(table != before[name, west, north])
            east, south = west + 32 * columns, north + 32 * rows
            across = np.maximum(np.maximum(east - x - SHIFT, x - east - 31), 0)
            apart = np.hypot(across, np.maximum(np.maximum(south - z, z - south - 31), 0)) - mound["radius"]
            changed, furthest = changed + rows.size, max(furthest, apart.max(initial=0))
    print(f"{size}²: a full bake takes {full.seconds:.1f} s, and the rebake {rebake.seconds:.1f} s")
    print(f"That is {rebake.seconds / full.seconds:.0%} (at most 25%): {rebake.stages}")
    print(f"{changed} chunks changed, the furthest {furthest:.0f} cells from the mound's edge (at most {REACH}).")
    print(f"Every layer {'equals' if is_fresh else 'DIFFERS FROM'} that of a fresh bake.")


if __name__ == "__main__":
    main()
