"""Picture our structures in the real Luanti client: python -m docs.scripts.structure_pictures OUT [NAME ...]

Without names it makes the manual's picture of a dungeon. It needs what luanti_picture.py needs.
"""

import argparse
import math
import tempfile
from operator import itemgetter
from pathlib import Path

import numpy as np

from tests.export.luanti.test_in_game import Land
from tests.export.luanti_game import Game
from worldbake import World, bake, open_world
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.structures import Listed, window_of

View = tuple[float, Array, float, float]  # its worth, the eye's x, y and z, and yaw and pitch in radians
INDOORS = ("dungeon", "mine", "portal_room")
EYE = 1.6
STEPS = np.arange(0.5, 32, 0.5)  # along a ray
ACROSS, UP = (values.ravel() for values in np.meshgrid(np.linspace(-1.1, 1.1, 32), np.linspace(-0.6, 0.6, 18)))


class Scene:
    """The voxels around a structure. A view is worth the built voxels and the kinds of block that it shows."""

    def __init__(self, world: World, one: Listed) -> None:
        self.window = window_of(one).grown(24).clipped(world.manifest.window)
        self.blocks, table = world.read("blocks", *self.window), block_table(world.manifest).blocks.values()
        rows = [(block.kind in ("air", "fluid"), block.kind == "built", block.light > 0) for block in table]
        self.is_clear, self.is_built, self.is_lit = np.array(rows).T
        self.one, self.is_wet = one, np.array([block.kind == "fluid" for block in table])

    def view(self, eye: Array, yaw: float, pitch: float) -> View:
        ahead = np.array([-math.sin(yaw) * math.cos(pitch), -math.sin(pitch), -math.cos(yaw) * math.cos(pitch)])
        right = np.array([math.cos(yaw), 0, -math.sin(yaw)])
        rays = ahead + ACROSS[:, None] * right + UP[:, None] * np.cross(right, ahead)
        points = (eye + STEPS[:, None, None] * rays).astype(int)[..., [1, 2, 0]]
        cells = np.ravel_multi_index(tuple(np.moveaxis(points, -1, 0)), self.blocks.shape, "clip")
        first = (~self.is_clear[self.blocks.flat[cells]]).argmax(axis=0)
        seen = self.blocks.flat[np.unique(cells[first, np.arange(len(rays))])]
        wet = self.is_wet[self.blocks.flat[cells[first - 1, np.arange(len(rays))]]].mean()
        worth = self.is_built[seen].sum() * len(set(seen)) * (1 + min(wet, 0.1) * 20) * (2 + self.is_lit[seen].sum())
        return float(worth), eye + np.array([self.window.x, 0, self.window.z]), yaw, pitch

    def indoors(self) -> View:
        clear, built, bottom = self.is_clear[self.blocks], self.is_built[self.blocks], self.one["y"]
        stands = (np.roll(built, 1, 0) & clear & np.roll(clear, -1, 0))[bottom : bottom + 12]
        places = np.random.default_rng(0).permutation(np.argwhere(stands))[:250, [2, 0, 1]]
        eyes = places + np.array([0.5, bottom + EYE, 0.5])
        return max((self.view(eye, yaw * math.pi / 2, -0.05) for eye in eyes for yaw in range(4)), key=itemgetter(0))

    def outdoors(self) -> View:
        box, top = window_of(self.one), self.one["y"] + self.one["size"][1]
        _, z, x = np.argwhere(self.is_built[self.blocks[top - 6 : top]]).mean(axis=0)
        middle = np.array([x, top - min(self.one["size"][1], 14) * 0.6, z])
        apart = min(max(box.shape), 16) + 1
        views = [
            self.view(middle + apart * np.array([math.sin(yaw), math.sin(pitch), math.cos(yaw)]), yaw, pitch)
            for yaw in np.arange(0.4, math.tau, math.pi / 8)
            for pitch in (0.05, 0.2)
        ]
        return max(views, key=itemgetter(0))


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
            find = Scene.indoors if name in INDOORS and not outside else Scene.outdoors
            views = [find(Scene(world, one)) for one in world.structures() if one["name"] == name]
            if not views:
                parser.error(f"this world has no {name}")
            _, eye, yaw, pitch = max(views, key=itemgetter(0))
            feet = eye - (0.5, EYE + 0.5, 0.5)  # a node's position is its middle
            window = Window(int(feet[0]), int(feet[2]), 1, 1).grown(64).clipped(world.manifest.window)
            land = Land(world, scratch / f"{name}{outside}", window)
            with Game(
                land.folder, scratch / "server", settings={"static_spawnpoint": "{},{},{}".format(*land.place(*feet))}
            ) as game:
                game.join(screen=(1120, 630), viewing_range=60, display_gamma=1.6)
                path = options.out / f"{name}{outside and '-outside'}.webp"
                game.picture(path, land.place(*feet), math.degrees(yaw), math.degrees(pitch), options.seconds)


if __name__ == "__main__":
    main()
