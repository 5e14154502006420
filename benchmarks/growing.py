"""What a world that is baked on demand costs, and whether its land is as good as a small one's.

spawn:   from nothing to a published spawn of `frontier`, against a whole 4096² island. They take turns, and the best of
         each counts. It may take twice as long, 1.2 GB of memory and 300 MB of disk.
density: kilometres of channel in a km² of land, in a whole 2048² island and in seeded squares of a 131,072² one.
river:   grows `frontier` along its largest river, from the furthest source to the sea, in a seeded random order of
         regions, and checks it. --picture saves the land along it.
"""

import random
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.baking import best, emptied, fresh
from benchmarks.processes import option_parser, warm_up, worldbake

if TYPE_CHECKING:
    from worldbake import World

MAX_RATIO, MAX_MEMORY, MAX_DISK = 2, 1200, 300  # the last two in MB
SQUARE, RIVER_REGION = 512, 256


def spawn(root: Path, options: Namespace) -> bool:
    folder = root / "frontier"
    ours, whole = best(
        options.turns,
        lambda: worldbake("bake", "frontier", "--out", emptied(folder), "--workers", 2),
        lambda: fresh(root / "island", 4096),
    )
    disk = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
    print(f"frontier's spawn: {ours.seconds:.1f} s, {ours.megabytes:.0f} MB of memory, {disk:.0f} MB of disk")
    print("  " + ", ".join(f"{name} {seconds:.2f}" for name, seconds in ours.stages.items()))
    print(f"That is {ours.seconds / whole.seconds:.2f}× a whole 4096² island ({whole.seconds:.1f} s).")
    return ours.seconds <= MAX_RATIO * whole.seconds and ours.megabytes < MAX_MEMORY and disk < MAX_DISK


def channel_density(world: "World") -> float:
    import numpy as np

    rivers, length, land = world.rivers, 0.0, 0
    (x, below_x), (z, below_z) = (rivers[axis][rivers["edges"]].T for axis in "xz")
    for region in world.baked:
        length += np.hypot(x - below_x, z - below_z)[region.holds(x, z)].sum(dtype=float)
        land += int((world.read("water_kind", *region) != 1).sum())
    return 1000 * length / land / world.cell_size


def density(root: Path, options: Namespace) -> bool:
    from worldbake import bake, grow

    keys, chance = {"voxels.bare": True, "region_size": SQUARE}, random.Random(options.seed)
    with bake("island", root / "small", overrides=keys) as world:
        small = channel_density(world)
    world = bake("island", root / "large", overrides=keys | {"size": 131_072}, area="spawn")
    with world:
        rivers = world.rivers  # a square around a trunk would have too much water, so these only say where land is
    for node in chance.sample(range(rivers["x"].size), options.squares):
        x, z = (max(int(rivers[axis][node]) + chance.randrange(-3000, 3000), 0) for axis in "xz")
        grow(world.path, (x, z, 1, 1)).close()
    with grow(world.path, "spawn") as world:
        large = channel_density(world)
    print(f"km of channel in a km² of land: {small:.2f} at 2048², and {large:.2f} at 131,072²")
    return large > 0.8 * small


def longest_course(rivers: dict, lakes: dict) -> list[int]:
    """The nodes of the river with the most water, from its mouth up to its source, along the largest branch."""
    import numpy as np

    upper, lower = rivers["edges"][np.argsort(rivers["discharge"][rivers["edges"][:, 0]], kind="stable")].T
    donors = np.full(rivers["x"].size, -1)
    donors[lower] = upper  # the largest is written last
    inlets = np.setdiff1d(lower, upper)
    course = [int(np.argmax(rivers["discharge"]))]
    receivers = dict(zip(upper.tolist(), lower.tolist(), strict=True))
    for inlet in inlets[rivers["lake"][inlets] >= 0].tolist():
        if (outlet := int(lakes["outlet"][rivers["lake"][inlet]])) >= 0:
            receivers[inlet] = outlet
    while course[0] in receivers and receivers[course[0]] not in course:
        course.insert(0, receivers[course[0]])
    while True:
        node, lake = course[-1], rivers["lake"][course[-1]]
        feeding = np.setdiff1d(inlets[rivers["lake"][inlets] == lake], course) if lake >= 0 else inlets[:0]
        if donors[node] < 0 and not feeding.size:
            return course
        course.append(int(donors[node] if donors[node] >= 0 else feeding[np.argmax(rivers["discharge"][feeding])]))


def river(root: Path, options: Namespace) -> bool:
    import numpy as np

    from worldbake import bake, grow
    from worldbake_pipeline.bake.growth import Grower
    from worldbake_pipeline.check.world import check_world
    from worldbake_pipeline.grids.window import Window, covering_tiles, enclosing
    from worldbake_pipeline.pictures.preview import render_png
    from worldbake_pipeline.terrain.hydrology.water_kinds import SEA

    with bake("frontier", root / "river", overrides={"region_size": RIVER_REGION}, area=(0, 0, 1, 1)) as world:
        rivers = world.rivers
        course = longest_course(rivers, world.lakes)
    x, z = (rivers[axis][course] for axis in "xz")
    cells = (Window(int(east), int(south), 1, 1).grown(32) for east, south in zip(x, z, strict=True))
    regions = covering_tiles(cells, RIVER_REGION, world.manifest.window)
    with Grower(world.path) as grower:
        for region in random.Random(options.seed).sample(regions, len(regions)):
            grower.grow([region])
    with grow(world.path, regions[0]) as world:
        problems = check_world(world.path)
        if world.read("water_kind", round(x[0]), round(z[0]), 1, 1).item() != SEA:
            problems.append("It does not end in the sea.")
        if options.picture:
            options.picture.write_bytes(render_png(world, window=enclosing(regions), longest=4096))
    length = np.hypot(np.diff(x), np.diff(z)).sum() * world.cell_size / 1000
    print(
        f"A river of {length:.1f} km, from {x[-1]:.0f},{z[-1]:.0f} to {x[0]:.0f},{z[0]:.0f}, in {len(regions)} regions"
    )
    print(*problems or ["Every check passes."], sep="\n")
    return not problems


PARTS = {"spawn": spawn, "density": density, "river": river}


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--squares", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch))
        results = [PARTS[name](Path(scratch), options) for name in options.parts]
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
