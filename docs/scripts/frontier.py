"""Draw the preset `frontier` into docs/pictures/gallery/: python -m docs.scripts.frontier FOLDER [--on-foot]

It bakes the world in FOLDER, and grows it around ten seeded places on land, a great river and a delta.
`--on-foot` then visits the ten in Luanti, which needs what luanti_picture.py needs.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.variety import places
from tests.export.luanti_game import Game
from worldbake import World, bake, export, grow
from worldbake_pipeline.bake.draft import draft_maps
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.export.luanti.layout import default_origin
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import render
from worldbake_pipeline.terrain.landscape.global_grid import grid_step

GALLERY = Path(__file__).resolve().parents[1] / "pictures" / "gallery"
KEYS = {"region_size": 256}  # so that little is baked beyond what is drawn
PLACES, SIDE, SCREEN, SHOWN = 10, 320, (640, 360), (480, 270)


def save_sheet(name: str, pictures: list[Image.Image], columns: int) -> None:
    rows = [np.hstack(pictures[first : first + columns]) for first in range(0, len(pictures), columns)]
    Image.fromarray(np.vstack(rows)).save(GALLERY / f"{name}.webp", quality=72)


def waters(world: World) -> list[Window]:
    """A seeded reach of a great river, and the middle of the largest delta's channels."""
    rivers, deltas = world.rivers, world.deltas
    points, largest = rivers["x"] + 1j * rivers["z"], deltas["area"].argmax()
    reach = np.random.default_rng(0).choice(points[(rivers["width"] > 60) & (rivers["surface"] > 3)])
    near = np.abs(points - complex(deltas["x"][largest], deltas["z"][largest])) < 1.5 * deltas["area"][largest] ** 0.5
    delta = points[near & (rivers["surface"] < 0.1) & (rivers["width"] > 10)].mean()
    return [Window(int(at.real) - SIDE, int(at.imag) - SIDE, 2 * SIDE, 2 * SIDE) for at in (reach, delta)]


def viewpoint(world: World, window: Window) -> tuple[tuple[int, int, int], float]:
    """A voxel just over whatever stands in a window's middle, and Luanti's yaw toward its highest ground."""
    x, z = window.x + SIDE // 2, window.z + SIDE // 2
    top = np.flatnonzero(world.read("blocks", x - 4, z - 4, 9, 9).any(axis=(1, 2)))[-1]
    south, east = np.array(np.unravel_index(world.read("height", *window).argmax(), window.shape)) - SIDE // 2
    return (x, int(top) + 2, z), float(np.degrees(np.arctan2(-east, -south)))


def visit(world: World, windows: list[Window], scratch: Path, seconds: float) -> list[Image.Image]:
    east, up, north = default_origin(world, world.manifest.window)
    with Game(export(world, "luanti", scratch / "world"), scratch) as game:
        game.join(screen=SCREEN, viewing_range=SIDE // 2)
        for number, window in enumerate(windows):
            (x, y, z), yaw = viewpoint(world, window)
            game.picture(scratch / f"{number}.png", (east + x, up + y, north - z), yaw, 6, seconds)
    return [Image.open(scratch / f"{number}.png").convert("RGB").resize(SHOWN) for number in range(len(windows))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--on-foot", action="store_true")
    parser.add_argument("--seconds", type=float, default=15, help="for the client to draw each place")
    options = parser.parse_args()
    recipe = load_recipe("frontier", KEYS)
    world, step = bake("frontier", options.folder, overrides=KEYS), grid_step(recipe)
    chosen = sorted(places(draft_maps(make_plan(recipe, options.folder)), PLACES), key=lambda place: place[1])
    windows = [Window(step * x - SIDE // 2, step * z - SIDE // 2, SIDE, SIDE) for x, z in chosen]
    sheets = {"frontier-places": windows, "frontier-waters": waters(world)}
    for window in itertools.chain(*sheets.values()):
        world.close()
        world = grow(options.folder, window)
    whole = Image.fromarray(render(world, longest=2048)).resize((1280, 1280), Image.Resampling.LANCZOS)
    save_sheet("frontier", [whole], 1)
    for name, shown in sheets.items():
        save_sheet(name, [Image.fromarray(render(world, window=window)) for window in shown], 5)
    if options.on_foot:
        with tempfile.TemporaryDirectory() as scratch:
            save_sheet("frontier-on-foot", visit(world, windows, Path(scratch), options.seconds), 2)


if __name__ == "__main__":
    main()
