"""Take the pictures of docs/towns.md with the real Luanti client: python -m docs.scripts.town_pictures [--seed N]

It bakes the first seed of `survival` that has a harbour town and a mountain village, and finds where to stand.
It needs what `luanti_picture` needs.
"""

import argparse
import itertools
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

import worldbake
from tests.export.luanti_game import Game
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT

PICTURES = Path(__file__).parents[1] / "pictures"
AROUND = 176  # cells that are exported on every side of a place
Point = tuple[float, float, float]


def marks(entries: list[dict[str, Any]], kind: str) -> list[Point]:
    return [(one["x"], one["y"], one["z"]) for entry in entries for one in entry["markers"] if one["kind"] == kind]


def from_the_water(world: worldbake.World, entries: list[dict[str, Any]]) -> tuple[Point, Point]:
    """The eye and its target: over the most water around the longest pier, and towards the houses."""
    middle, pier = np.mean(marks(entries, "door"), axis=0), np.array(marks(entries, "pier")[0])
    out = (pier - middle) * (1, 0, 1) / np.linalg.norm((pier - middle)[::2])
    eyes = [
        pier + 32 * (out * math.cos(turn) + np.cross(out, (0, math.sin(turn), 0))) for turn in (0.4, -0.4, 0.9, -0.9)
    ]
    eye = max(eyes, key=lambda at: wet_cells(world, Window(int(at[0]), int(at[2]), 1, 1).grown(20)))
    return tuple(eye + np.array([0, 17, 0])), tuple((middle + pier) / 2 + (0, 3, 0))


def from_the_valley(world: worldbake.World, entries: list[dict[str, Any]]) -> tuple[Point, Point]:
    """The eye and its target: over the lowest ground around the houses."""
    x, y, z = np.mean(marks(entries, "door"), axis=0)
    around = [(x + 52 * math.cos(turn), z + 52 * math.sin(turn)) for turn in np.linspace(0, math.tau, 24)]
    east, south = min(around, key=lambda at: world.read("height", int(at[0]) - 8, int(at[1]) - 8, 16, 16).mean())
    return (east, y + 13, south), (x, y + 6, z)


def in_the_inn(world: worldbake.World, entries: list[dict[str, Any]]) -> tuple[Point, Point]:
    """The eye and its target: just inside the door, across the room."""
    inn = next(one for one in entries if one["name"] == "inn")
    (x, y, z), turn = marks([inn], "door")[0], math.radians(inn["turn"])
    middle = inn["x"] + inn["size"][0] / 2, y + 0.2, inn["z"] + inn["size"][2] / 2
    ahead = np.array([math.sin(turn), 0, -math.cos(turn)])
    return tuple(np.add((x, y + 1.7, z), 2.6 * ahead)), tuple(middle + 0.5 * ahead)


def along_the_river(world: worldbake.World, entries: list[dict[str, Any]]) -> tuple[Point, Point]:
    """The eye and its target: over the water beside a bridge, on the side that has the more of it."""
    (bridge,) = entries
    z, x = np.nonzero(world.read("drawn", *box_of(bridge))[..., BUILT] == BRIDGE)
    along = np.linalg.eigh(np.cov(x, z))[1][:, 1]
    middle, away = np.array([bridge["x"] + x.mean(), bridge["z"] + z.mean()]), 0.6 * bridge["length"] + 4
    eyes = [middle + away * (side * along[::-1] * (1, -1) + 0.35 * along) for side in (1, -1)]
    east, south = max(eyes, key=lambda at: wet_cells(world, Window(int(at[0]), int(at[1]), 1, 1).grown(8)))
    return (east, bridge["y"] + 6, south), (middle[0], bridge["y"] + 1, middle[1])


VIEWS = {
    "harbour": {"town-harbour": from_the_water, "town-inn": in_the_inn},
    "mountain": {"town-mountain": from_the_valley},
    "bridge": {"town-bridge": along_the_river},
}


def box_of(entry: dict[str, Any]) -> Window:
    return Window(entry["x"], entry["z"], entry["size"][0], entry["size"][2])


def wet_cells(world: worldbake.World, window: Window) -> int:
    return int(np.count_nonzero(world.read("water_kind", *window.clipped(world.manifest.window))))


def crossed_cells(world: worldbake.World, box: Window) -> int:
    return int(np.count_nonzero(world.read("water_kind", *box)[world.read("drawn", *box)[..., BUILT] == BRIDGE]))


def find_place(world: worldbake.World, kind: str) -> list[dict[str, Any]]:
    """The structures of a kind's largest town, or the stone bridge that has the most water under it."""
    entries = world.structures()
    if kind == "bridge":
        bridges = (one for one in entries if one["name"] == "bridge" and one["material"] == "stone")
        return [max(bridges, key=lambda one: crossed_cells(world, box_of(one)))]
    towns = (
        [one for one in entries if one.get("town") == town["name"]] for town in world.towns if town["kind"] == kind
    )
    return max(towns, key=lambda town: (kind == "harbour" and bool(marks(town, "pier")), len(marks(town, "door"))))


def photograph(world: worldbake.World, kind: str, scratch: Path, out: Path, seconds: float) -> None:
    entries = find_place(world, kind)
    x, z = np.mean([box_of(one)[:2] for one in entries], axis=0).astype(int).tolist()
    window = Window(x, z, 1, 1).grown(AROUND).clipped(world.manifest.window)
    folder = worldbake.export(world, "luanti", scratch / kind, window=window)
    west, floor, north = read_sidecar(folder)["origin"].values()
    with Game(folder, scratch / "game") as game:
        game.join(screen=(1120, 630), viewing_range=170)
        for name, view in VIEWS[kind].items():
            eye, target = view(world, entries)
            east, up, south = np.subtract(target, eye)
            yaw, pitch = math.atan2(-east, -south), math.atan2(-up, math.hypot(east, south))
            feet = west + eye[0], floor + eye[1] - 1.5, north - eye[2]
            game.picture(scratch / "view.png", feet, math.degrees(yaw), math.degrees(pitch), seconds)
            PIL.Image.open(scratch / "view.png").convert("RGB").save(out / f"{name}.jpg", quality=72, optimize=True)


def settled_seed(first: int, folder: Path) -> int:
    for seed in itertools.count(first):
        with worldbake.bake("survival", folder, overrides={"seed": seed}, area=(0, 0, 1, 1)) as world:
            if {"harbour", "mountain"} <= {town["kind"] for town in world.towns}:
                break
    return seed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the first to try")
    parser.add_argument("--kind", action="append", choices=VIEWS, help="default: all")
    parser.add_argument("--world", type=Path, help="a folder to keep the world in, or that has it")
    parser.add_argument("--out", type=Path, default=PICTURES)
    parser.add_argument("--seconds", type=float, default=20, help="for the client to draw each view")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not (folder := options.world or Path(scratch, "world")).exists():
            print("seed", settled_seed(options.seed, folder))
            worldbake.grow(folder, "all").close()
        with worldbake.open_world(folder) as world:
            for kind in options.kind or VIEWS:
                photograph(world, kind, Path(scratch), options.out, options.seconds)


if __name__ == "__main__":
    main()
