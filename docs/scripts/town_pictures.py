"""Take the pictures of docs/towns.md with the real Luanti client: python -m docs.scripts.town_pictures [--seed N]

It bakes `survival` around the harbour town and the mountain village nearest to the spawn, and finds where to stand.
It needs what `luanti_picture` needs.
"""

import argparse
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

PICTURES = Path(__file__).parents[1] / "pictures"
AROUND = 190  # cells that are baked on every side of a town
Point = tuple[float, float, float]


def marks(entries: list[dict[str, Any]], kind: str) -> list[Point]:
    return [(one["x"], one["y"], one["z"]) for entry in entries for one in entry["markers"] if one["kind"] == kind]


def from_the_water(world: worldbake.World, entries: list[dict[str, Any]]) -> tuple[Point, Point]:
    """The eye and its target: past the longest pier, towards the houses."""
    middle, piers = np.mean(marks(entries, "door"), axis=0), np.array(marks(entries, "pier"))
    out = (piers[0] - middle) * (1, 0, 1)
    out /= np.linalg.norm(out)
    eye = piers[0] + 22 * out + 12 * np.cross(out, (0, 1, 0)) + (0, 15, 0)
    return tuple(eye), tuple((middle + piers[0]) / 2 + (0, 3, 0))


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
    return tuple(np.add((x, y + 1, z), ahead)), tuple(middle + 2 * ahead)


VIEWS = {
    "harbour": {"town-harbour": from_the_water, "town-inn": in_the_inn},
    "mountain": {"town-mountain": from_the_valley},
}


def photograph(world: worldbake.World, town: dict[str, Any], scratch: Path, out: Path, seconds: float) -> None:
    window = Window(town["x"], town["z"], 1, 1).grown(AROUND).clipped(world.manifest.window)
    entries = [one for one in world.structures(*window) if one.get("town") == town["name"]]
    folder = worldbake.export(world, "luanti", scratch / town["kind"], window=window)
    west, floor, north = read_sidecar(folder)["origin"].values()
    with Game(folder, scratch / "game") as game:
        game.join(screen=(1120, 630), viewing_range=170)
        for name, view in VIEWS[town["kind"]].items():
            eye, target = view(world, entries)
            east, up, south = np.subtract(target, eye)
            yaw, pitch = math.atan2(-east, -south), math.atan2(-up, math.hypot(east, south))
            feet = west + eye[0], floor + eye[1] - 1.5, north - eye[2]
            game.picture(scratch / "view.png", feet, math.degrees(yaw), math.degrees(pitch), seconds)
            PIL.Image.open(scratch / "view.png").convert("RGB").save(out / f"{name}.webp", quality=70)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kind", action="append", choices=VIEWS, help="default: both")
    parser.add_argument("--world", type=Path, help="a folder to keep the world in")
    parser.add_argument("--out", type=Path, default=PICTURES)
    parser.add_argument("--seconds", type=float, default=20, help="for the client to draw each view")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, keys = options.world or Path(scratch, "world"), {"seed": options.seed, "region_size": 256}
        with worldbake.bake("survival", folder, overrides=keys, area=(0, 0, 1, 1)) as world:
            nearest = sorted(
                world.towns, key=lambda one: math.dist(world.manifest.spawn or (0, 0), (one["x"], one["z"]))
            )
            towns = [next((one for one in nearest if one["kind"] == kind), None) for kind in options.kind or VIEWS]
        for town in towns:
            if not town:
                parser.error("this seed has no such town")
            with worldbake.grow(folder, Window(town["x"], town["z"], 1, 1).grown(AROUND)) as world:
                photograph(world, town, Path(scratch), options.out, options.seconds)
            print(town)


if __name__ == "__main__":
    main()
