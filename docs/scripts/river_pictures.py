"""Find a waterfall, a gorge and a bend in a world, and photograph them on foot with the real Luanti client.

python -m docs.scripts.river_pictures WORLD [--out docs/pictures/gallery]

It needs what luanti_picture.py needs. The gallery's world is `worldbake bake island`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from tests.export.luanti_game import Game
from worldbake import World, export, open_world
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.channels import channel_forms
from worldbake_pipeline.voxels.scale import world_scale

EYES, SIGHT = 2.1, 128  # blocks: over the middle of the block underfoot, and around the player
CANDIDATES = 6


class Subject(NamedTuple):
    worth: float
    points: Array  # [n, 3]: the x, y and z that should be in sight. The camera points at their mean.
    stand: complex  # x + iz: about where to stand
    leeway: int  # cells around that
    rise: float  # about how far over the lowest point


class View(NamedTuple):
    score: float
    eye: Array
    target: Array


class Rivers:
    """A world's rivers, in blocks."""

    def __init__(self, world: World) -> None:
        self.table, self._scale, self._heights = world.rivers, world_scale(world.manifest), world.read("height")
        self.points, self.width = self.table["x"] + 1j * self.table["z"], self.table["width"] / world.cell_size
        self.level, self.below = self._scale.top_blocks(self.table["surface"][None])[0], np.arange(self.width.size)
        self.below[self.table["edges"][:, 0]] = self.table["edges"][:, 1]

    def onward(self, cells: float | Array) -> Array:
        """For each node, the one that lies about so far downstream."""
        nodes = np.arange(self.width.size)
        for _ in range(60):
            nodes = np.where(np.abs(self.points[nodes] - self.points) < cells, self.below[nodes], nodes)
        return nodes

    def heading(self) -> Array:
        run = self.points[self.onward(4)] - self.points
        return run / (np.abs(run) + 1e-9)

    def ground(self, points: Array) -> Array:
        z, x = (
            along.astype(int).clip(0, side - 1)
            for along, side in zip((points.imag, points.real), self._heights.shape, strict=True)
        )
        return self._scale.top_blocks(self._heights[z, x][None])[0]

    def best(self, worth: Array) -> Iterator[int]:
        """The nodes of most worth, well apart."""
        for _ in range(CANDIDATES):
            if worth.max() > 0:
                yield (node := int(worth.argmax()))
                worth = worth * (np.abs(self.points - self.points[node]) > 50)


def _points(places: Array, heights: Array) -> Array:
    return np.column_stack(np.broadcast_arrays(places.real, heights, places.imag))


def waterfalls(rivers: Rivers) -> Iterator[Subject]:
    drop, heading = rivers.level - rivers.level[rivers.below], rivers.heading()
    worth = (rivers.table["form"] == channel_forms.FALL) * (np.minimum(drop, 13) - 3) * np.minimum(rivers.width, 8)
    for node in rivers.best(worth):
        pool, across = rivers.below[node], np.repeat([-0.25, 0, 0.25], 3) * 1j * rivers.width[node]
        face = rivers.points[pool] + heading[node] * (across - 0.5 * rivers.width[pool] + 2.5)
        points = _points(face, rivers.level[pool] + 1 + drop[node] * np.tile([0.1, 0.5, 0.9], 3))
        points = np.vstack([points, _points(rivers.points[pool] + heading[node] * across[::2], rivers.level[pool] + 1)])
        yield Subject(worth[node], points, rivers.points[rivers.onward(8 + 0.9 * drop[node])[pool]], 12, 4)


def gorges(rivers: Rivers) -> Iterator[Subject]:
    aside = 1j * rivers.heading() * (rivers.width / 2 + 6)
    walls = np.minimum(rivers.ground(rivers.points + aside), rivers.ground(rivers.points - aside)) - rivers.level
    along = np.array([rivers.onward(cells) for cells in range(0, 40, 5)])
    worth = walls[along].mean(axis=0) * np.minimum(rivers.width[along].min(axis=0), 10) * (rivers.table["lake"] < 0)
    for node in rivers.best(worth * (rivers.level - rivers.level[along[-1]] < 4)):
        nodes = along[:-2, node]
        points = _points(np.tile(rivers.points[nodes], 2), np.append(rivers.level[nodes] + 1, rivers.level[nodes] + 6))
        yield Subject(worth[node], points, rivers.points[along[-1, node]], 9, 2)


def bends(rivers: Rivers) -> Iterator[Subject]:
    inward, bar = 1j * rivers.heading() * np.sign(rivers.table["bend"]), rivers.table["bar"]
    along = np.array([rivers.onward(share * rivers.width) for share in np.linspace(0, 2.4, 7)])
    sand = rivers.points + inward * (rivers.width + bar) / 2
    worth = bar[along].mean(axis=0) * (np.ptp(rivers.level[along], axis=0) == 0)
    for node in rivers.best(worth):
        nodes, apex = along[:, node], along[3, node]
        points = _points(np.append(sand[nodes], rivers.points[nodes]), rivers.level[apex] + 1)
        yield Subject(worth[node], points, rivers.points[apex] - inward[apex] * (rivers.width[apex] / 2 + 5), 22, 12)


def best_view(world: World, subject: Subject) -> View:
    """Stand on dry ground or wade, with room overhead, where most of the subject shows and little is in the way."""
    window = Window(int(subject.stand.real), int(subject.stand.imag), 1, 1).grown(80).clipped(Window(0, 0, *world.size))
    kinds = np.array([world.block_kinds[name] for name in world.palette])
    blocks, corner = world.read("blocks", *window), np.array([window.x, 0, window.z])
    is_opaque = ~np.isin(kinds, ("air", "fluid", "plant"))[blocks] & (blocks > 0)
    tops = world_scale(world.manifest).top_blocks(
        np.fmax(*(world.read(name, *window) for name in ("height", "water_surface")))
    )
    z, x = np.nonzero(
        np.abs(np.add.outer(1j * np.arange(window.z, window.south), np.arange(window.x, window.east)) - subject.stand)
        < subject.leeway
    )
    eyes, targets = np.column_stack([x, tops[z, x] + EYES, z]), subject.points - corner

    def is_clear(ends: Array) -> Array:
        """[eyes, ends], for ends that are [eyes or 1, ends, 3]."""
        rays = eyes[:, None, None] + (ends - eyes[:, None])[:, :, None] * np.linspace(0, 0.97, 48)[:, None]
        east, up, south = np.moveaxis(np.rint(rays).astype(int).clip(0, np.roll(blocks.shape, 1) - 1), -1, 0)
        return ~is_opaque[up, south, east].any(axis=2)

    ahead = targets.mean(axis=0) - eyes
    ahead /= np.linalg.norm(ahead, axis=1, keepdims=True)
    frame = [7 * ahead + side * np.cross(ahead, [0, 1, 0]) + [0, up, 0] for side in (-4, -2, 0, 2, 4) for up in (0, 3)]
    scores = is_clear(targets[None]).mean(axis=1) ** 2 * is_clear(eyes[:, None] + np.stack(frame, axis=1)).mean(axis=1)
    scores /= 1 + 0.06 * np.abs(eyes[:, 1] - targets[:, 1].min() - subject.rise)
    scores /= 1 + 0.015 * np.abs(x + window.x + 1j * (z + window.z) - subject.stand)
    return View(subject.worth * scores.max(), eyes[scores.argmax()] + corner, subject.points.mean(axis=0))


def photograph(world: World, view: View, out: Path, seconds: float) -> None:
    window = Window(int(view.eye[0]), int(view.eye[2]), 1, 1).grown(SIGHT + 16).clipped(Window(0, 0, *world.size))
    east, up, south = view.target - view.eye
    yaw, pitch = np.degrees([np.arctan2(-east, -south), -np.arctan2(up, np.hypot(east, south))])
    with tempfile.TemporaryDirectory() as scratch:
        origin = read_sidecar(folder := export(world, "luanti", Path(scratch) / "world", window=window))["origin"]
        feet = origin["x"] + view.eye[0], origin["y"] + view.eye[1] - 1.5, origin["z"] - view.eye[2]
        with Game(folder, scratch, settings={"static_spawnpoint": "{}, {}, {}".format(*feet)}) as game:
            game.join(screen=(1120, 630), viewing_range=SIGHT, fps_max=1, fps_max_unfocused=1)
            game.picture(shot := Path(scratch) / "shot.png", feet, yaw, pitch, seconds)
        Image.open(shot).convert("RGB").save(out, quality=72)


SUBJECTS = {"waterfall": waterfalls, "gorge": gorges, "river-bend": bends}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path)
    parser.add_argument("--out", type=Path, default=Path("docs/pictures/gallery"))
    parser.add_argument("--only", choices=SUBJECTS, action="append")
    parser.add_argument("--seconds", type=float, default=25, help="for the client to draw each view")
    options = parser.parse_args()
    with open_world(options.world) as world:
        rivers = Rivers(world)
        for name in options.only or SUBJECTS:
            view = max((best_view(world, subject) for subject in SUBJECTS[name](rivers)), key=lambda one: one.score)
            print(f"{name}: from {view.eye.round()} toward {view.target.round()}")
            photograph(world, view, options.out / f"{name}.webp", options.seconds)


if __name__ == "__main__":
    main()
