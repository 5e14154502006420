"""Pictures of the sea from the real Luanti client: python -m docs.scripts.sea_pictures [WORLD]

It finds each place itself, in WORLD or else in a new `survival`. It needs what luanti_picture.py does.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage

from tests.export.luanti_game import Game
from worldbake import World, bake, export, open_world
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window

# By picture: the species to look at, the depths of water around it, and the eye's blocks over the sea and its pitch.
SCENES = {
    "reef": ("coral", (8, 11), -0.9, 27),
    "kelp": ("kelp", (7, 11), -3.5, 6),
    "pack-ice": ("iceberg", (8, 99), 7, 10),
}
SIGHT, STAND_OFF, EYES = 80, 12, 1.6


def find_place(world: World, species: str, depths: tuple[int, int]) -> tuple[int, int]:
    """The cell, away from the world's edge, with the most of a species around it at these depths."""
    depth = -world.read("height") / world.block_height
    found = (world.read("plants") == world.species.index(species) + 1) & (depths[0] <= depth) & (depth <= depths[1])
    density = ndimage.uniform_filter(found.astype(np.float32), 25)[SIGHT:-SIGHT, SIGHT:-SIGHT]
    z, x = np.unravel_index(density.argmax(), density.shape)
    return int(x) + SIGHT, int(z) + SIGHT


def find_eye(world: World, x: int, y: int, z: int) -> tuple[int, int, float]:
    """A cell to seaward of a place that has room at the height `y`, and the yaw from there. The shallows are lit."""
    blocks = world.read("blocks", x - 20, z - 20, 41, 41)[y - 3 : y + 2]
    room = ndimage.distance_transform_edt(np.isin(blocks, [0, world.palette.index("water")]).all(axis=0))
    angles = np.radians(np.arange(0, 360, 15))
    east, south = (np.rint(STAND_OFF * part(angles)).astype(int) for part in (np.sin, np.cos))
    depth = -world.read("height", x - 20, z - 20, 41, 41)[20 + south, 20 + east]
    best = (np.minimum(room[20 + south, 20 + east], 4) + 0.2 * depth).argmax()
    return x + int(east[best]), z + int(south[best]), float(np.degrees(angles[best]))


def take_picture(world: World, scene: str, out: Path, scratch: Path, seconds: float) -> None:
    species, depths, rise, pitch = SCENES[scene]
    x, z = find_place(world, species, depths)
    folder = export(world, "luanti", scratch / "world", window=tuple(Window(x, z, 1, 1).grown(SIGHT)))
    (x, z, yaw), origin = find_eye(world, x, round(world.sea_level + rise), z), read_sidecar(folder)["origin"]
    feet = origin["x"] + x, origin["y"] + world.sea_level + rise - EYES, origin["z"] - z
    with Game(folder, scratch, settings={"world_start_time": 12000, "movement_liquid_sink": 0}) as game:
        game.join(screen=(1120, 630), viewing_range=SIGHT - STAND_OFF, fog_start=0.6, display_gamma=2.2)
        game.picture(out, feet, yaw, pitch, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path, nargs="?")
    parser.add_argument("--scene", action="append", choices=SCENES, help="default: reef")
    parser.add_argument("--out", type=Path, default=Path("docs/pictures"))
    parser.add_argument("--seconds", type=float, default=20, help="for the client to draw each view")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with open_world(options.world) if options.world else bake("survival", scratch / "baked") as world:
            for scene in options.scene or ["reef"]:
                take_picture(world, scene, options.out / f"luanti-{scene}.webp", scratch / scene, options.seconds)


if __name__ == "__main__":
    main()
