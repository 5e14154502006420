"""Picture our structures in the real Luanti client: python -m docs.scripts.structure_pictures OUT [NAME ...]

Without names it makes the manual's picture of a dungeon. It needs what luanti_picture.py needs.
"""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
import scipy

from tests.export.luanti.test_in_game import Land
from tests.export.luanti_game import Game
from worldbake import World, bake, open_world
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.structures import Listed, window_of

View = tuple[tuple[float, float, float], float, float]  # a voxel for the feet, yaw and pitch
INDOORS = ("dungeon", "mine", "portal_room")
EYE = 1.6


def _towards(feet: tuple[float, float, float], target: tuple[float, float, float]) -> View:
    east, up, south = (to - at for to, at in zip(target, feet, strict=True))
    return feet, math.degrees(math.atan2(-east, -south)), -math.degrees(math.atan2(up - EYE, math.hypot(east, south)))


def _voxels(world: World, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[y, z, x]: what can be seen through, what is built, and each block's light."""
    blocks, table = world.read("blocks", *window), block_table(world.manifest).blocks.values()
    rows = [(block.is_passable, block.kind == "built", block.light * (block.kind == "built")) for block in table]
    clear, built, light = np.array(rows).T
    return clear.astype(bool)[blocks], built.astype(bool)[blocks], light[blocks]


def indoor_view(world: World, one: Listed) -> tuple[float, View]:
    """From near the wall of its widest lit room, or of its portal's, across the room. With it comes its worth."""
    clear, built, light = _voxels(world, window := window_of(one))
    heights = np.arange(len(clear))[:, None, None] - one["y"]
    stands = np.roll(built & ~clear, 1, 0) & clear & np.roll(clear, -1, 0) & (heights > 0) & (heights < 12)
    room = scipy.ndimage.uniform_filter(stands.astype(np.float32), (1, 11, 11))
    worth = stands * room * scipy.ndimage.uniform_filter(light.astype(np.float32), 11)
    y, z, x = np.unravel_index(worth.argmax(), worth.shape)
    for marker in (marker for marker in one["markers"] if marker["kind"] == "portal"):
        x, y, z = marker["x"] - window.x, marker["y"] - 2, marker["z"] - window.z

    def is_in_sight(row: int, column: int) -> bool:
        line = np.linspace((row, column), (z, x), 32).round().astype(int)[:-10]
        return bool(clear[y + 1, line[:, 0], line[:, 1]].all() and clear[y + 2, line[:, 0], line[:, 1]].all())

    places = [(row, column) for row, column in np.argwhere(stands[y]).tolist() if math.hypot(row - z, column - x) < 8]
    row, column = max(
        (place for place in places if is_in_sight(*place)), key=lambda at: math.hypot(at[0] - z, at[1] - x)
    )
    return float(worth.max()), _towards((window.x + column, y, window.z + row), (window.x + x, y + 2, window.z + z))


def outdoor_view(world: World, one: Listed) -> tuple[float, View]:
    """From the side on which least is in the way, and most water lies."""
    box, window = window_of(one), window_of(one).grown(24).clipped(world.manifest.window)
    (clear, _, _), wet = _voxels(world, window), world.read("water_kind", *window) > 0
    top = one["y"] + one["size"][1]
    target, apart = np.array([box.x + box.width / 2, top - min(one["size"][1], 14) / 2, box.z + box.depth / 2]), 15
    views = []
    for angle in np.arange(0.4, 2 * np.pi, np.pi / 6):
        feet = target + apart * np.array([np.cos(angle), 0, np.sin(angle)])
        x, y, z = (np.linspace(np.add(feet, (0, EYE, 0)), target, 24)[:12] - (window.x, 0, window.z)).astype(int).T
        x, z = x.clip(0, window.width - 1), z.clip(0, window.depth - 1)
        views.append(
            (
                clear[y, z, x].mean() + clear[y - 2, z, x].mean() + wet[z, x].mean() / 2,
                _towards(tuple(feet), tuple(target)),
            )
        )
    return max(views)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder")
    parser.add_argument("names", nargs="*", default=["dungeon"], help="NAME:outside shows a mine's head or a monument")
    parser.add_argument("--world", type=Path, help="default: a new bake of survival")
    parser.add_argument("--seconds", type=float, default=10, help="for the client to draw each view")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        world = open_world(options.world) if options.world else bake("survival", scratch / "baked")
        for name, _, outside in (text.partition(":") for text in options.names):
            find = indoor_view if name in INDOORS and not outside else outdoor_view
            _, (feet, yaw, pitch) = max(find(world, one) for one in world.structures() if one["name"] == name)
            window = Window(int(feet[0]), int(feet[2]), 1, 1).grown(64).clipped(world.manifest.window)
            land = Land(world, scratch / f"{name}{outside}", window)
            with Game(
                land.folder, scratch / "server", settings={"static_spawnpoint": "{},{},{}".format(*land.place(*feet))}
            ) as game:
                game.join(screen=(1120, 630), viewing_range=60, display_gamma=1.6)
                game.picture(
                    options.out / f"{name}{outside and '-outside'}.webp",
                    land.place(feet[0], feet[1] - 0.5, feet[2]),
                    yaw,
                    pitch,
                    options.seconds,
                )


if __name__ == "__main__":
    main()
