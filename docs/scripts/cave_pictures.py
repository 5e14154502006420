"""Photograph a sea arch and a great hall with the real Luanti client: python -m docs.scripts.cave_pictures [WORLD]

It finds both in the voxels of a world, by default a new `island`. It needs what luanti_picture.py does.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from tests.export.luanti_game import Game
from worldbake import World, bake, export, open_world
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, SEA
from worldbake_pipeline.voxels.scale import world_scale

GALLERY = Path(__file__).parents[1] / "pictures" / "gallery"
TILE, SIGHT, EYE = 256, 70, np.array([0, 1.6, 0])  # in blocks


class Viewpoint(NamedTuple):
    score: float
    feet: Array  # x, y and z
    target: Array


def _tiles(world: World) -> Iterator[tuple[Window, Array, Array]]:
    """Overlapping windows, with their blocks and the y of their ground."""
    for tile in world.manifest.window.tiles(TILE):
        window = tile.grown(48).clipped(world.manifest.window)
        if (ground := world_scale(world.manifest).top_blocks(world.read("height", *window))).max() > world.sea_level:
            yield window, world.read("blocks", *window)[: ground.max() + 8], ground


def _reach(solid: Array, eye: Array, rays: Array) -> Array:
    """How far each of the unit rays, [ray, 3], gets from the eye."""
    x, y, z = np.moveaxis((eye + rays[:, None] * np.arange(1, SIGHT + 1)[:, None]).astype(int), 2, 0)
    hits = solid[y.clip(0, len(solid) - 1), z.clip(0, solid.shape[1] - 1), x.clip(0, solid.shape[2] - 1)]
    return np.where(hits.any(axis=1), hits.argmax(axis=1), SIGHT)


def _fan(toward: Array, degrees: float) -> Array:
    """Rays to both sides of a direction, from level to well above it."""
    turn, rise = np.radians(np.mgrid[-degrees:degrees:9j, 0 : 0.6 * degrees : 5j]).reshape(2, -1)
    turn += np.arctan2(toward[2], toward[0])
    return np.column_stack([np.cos(turn) * np.cos(rise), np.sin(rise), np.sin(turn) * np.cos(rise)])


def arches(world: World) -> Iterator[Viewpoint]:
    """From the shore or a boat, to a tall roof over the sea that one sees right through."""
    level, terrain = world.sea_level, block_table(world.manifest).terrain
    for window, blocks, ground in _tiles(world):
        kind, solid, corner = world.read("water_kind", *window), blocks > 0, np.array([window.x, 0, window.z])
        labels, _ = ndimage.label((kind == DRY) & (blocks[level] == world.palette.index("water")) & ~solid[level + 4])
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            roof = labels == label
            if ndimage.label(ndimage.binary_dilation(roof, np.ones((3, 3))) & (kind == SEA), np.ones((3, 3)))[1] < 2:
                continue
            height = terrain[blocks[level + 1 :, *box]].argmax(axis=0)[roof[box]].max()
            z, x = np.argwhere(roof).mean(axis=0) + 0.5
            target, (south, east) = np.array([x, level + 1 + height / 2, z]), np.indices(roof.shape)
            apart = np.hypot(east - x, south - z) / (height + 10)
            spots = np.argwhere((apart > 1) & (apart < 1.6) & (ground >= level - 2) & (ground < level + 4))
            for row, column in spots[::3]:
                feet = np.array([column + 0.5, max(ground[row, column], level) + 1.2, row + 0.5])  # a wader sinks
                eye = feet + EYE
                through = (_reach(solid, eye, _fan(target - eye, 14)) == SIGHT)[::5].sum()
                framed = (_reach(solid, eye, _fan(target - eye, 40)) > 12).mean()
                yield Viewpoint(height * through**0.5 * framed**2, feet + corner, target + corner)


def halls(world: World) -> Iterator[Viewpoint]:
    """From a hall's floor, across as much of it as possible. Water and what glows count for it."""
    table = block_table(world.manifest)
    sights = np.array([block.light > 0 or name == "water" for name, block in table.blocks.items()])
    for window, blocks, ground in _tiles(world):
        solid, corner = table.terrain[blocks], np.array([window.x, 0, window.z])
        hollow = (~solid & (np.arange(len(blocks))[:, None, None] < ground))[::2, ::2, ::2]
        room = ndimage.uniform_filter(hollow.astype(np.float32), (8, 19, 19), mode="constant")
        y, z, x = 2 * np.array(np.unravel_index(room.argmax(), room.shape))
        box = np.s_[max(y - 16, 1) : y + 16, max(z - 34, 0) : z + 34, max(x - 34, 0) : x + 34]
        interest = room.max() * np.sqrt(sights[blocks[box]].sum() + 1)
        floors = np.argwhere(solid[box][:-2] & (blocks[box][1:-1] == 0) & (blocks[box][2:] == 0))
        for feet in (floors + [part.start for part in box])[:: len(floors) // 200 + 1, [2, 0, 1]] + (0.5, 1, 0.5):
            if feet[1] < y and room.max() > 0.5:
                seen = np.sqrt(_reach(solid, feet + EYE, _fan((x, y, z) - feet, 45))).mean() ** 2
                yield Viewpoint(seen * interest, feet + corner, np.add((x, y, z), corner))


def photograph(world: World, view: Viewpoint, out: Path, scratch: Path, distance: int) -> None:
    window = Window(int(view.target[0]), int(view.target[2]), 1, 1).grown(distance).clipped(world.manifest.window)
    origin = read_sidecar(folder := export(world, "luanti", scratch / "world", window=window))["origin"]
    (x, y, z), (east, up, south) = view.feet - 0.5, view.target - view.feet - EYE
    yaw, pitch = np.degrees([np.arctan2(-east, -south), -np.arctan2(up, np.hypot(east, south))])
    feet = origin["x"] + x, origin["y"] + y, origin["z"] - z
    with Game(folder, scratch, settings={"static_spawnpoint": "{}, {}, {}".format(*feet)}) as game:
        game.join(screen=(1120, 630), viewing_range=distance, display_gamma=1.6, fps_max=1, fps_max_unfocused=1)
        game.picture(shot := scratch / "shot.png", feet, yaw, pitch, 24)
    Image.open(shot).convert("RGB").save(out, quality=72)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path, nargs="?")
    parser.add_argument("--only", choices=("sea-arch", "great-hall"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        world = open_world(options.world) if options.world else bake("island", Path(scratch), overrides={"size": 2048})
        with world:
            for name, find, distance in (("sea-arch", arches, 110), ("great-hall", halls, 80)):
                if options.only in (None, name):
                    if not (best := max(find(world), key=lambda view: view.score, default=None)):
                        parser.error(f"this world has no {name}")
                    print(name, best)
                    photograph(world, best, GALLERY / f"{name}.webp", Path(scratch) / name, distance)


if __name__ == "__main__":
    main()
