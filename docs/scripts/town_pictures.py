"""Take the pictures of docs/towns.md with the real Luanti client: python -m docs.scripts.town_pictures [--seed N]

It bakes `survival` around a harbour town and a mountain village, and finds where to stand. It needs what
`luanti_picture` needs.
"""

import argparse
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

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
    eye = piers[0] + 13 * out + 13 * np.cross(out, (0, 1, 0)) + (0, 11, 0)
    return tuple(eye), tuple((2 * middle + piers[0]) / 3 + (0, 2, 0))


def from_the_valley(world: worldbake.World, entries: list[dict[str, Any]]) -> tuple[Point, Point]:
    """The eye and its target: over the lowest ground around the houses."""
    x, y, z = np.mean(marks(entries, "door"), axis=0)
    around = [(x + 52 * math.cos(turn), z + 52 * math.sin(turn)) for turn in np.linspace(0, math.tau, 24)]
    east, south = min(around, key=lambda at: world.read("height", int(at[0]) - 8, int(at[1]) - 8, 16, 16).mean())
    return (east, y + 13, south), (x, y + 6, z)


def in_the_square(world: worldbake.World, entries: list[dict[str, Any]]) -> tuple[Point, Point]:
    """The eye and its target: on foot, across the square from the chapel or the inn."""
    (square,), doors = (
        np.array(marks(entries, "square")),
        marks([one for one in entries if one["name"] in ("chapel", "inn")], "door"),
    )
    back = (square - doors[0]) * (1, 0, 1)
    return tuple(square + 5 * back / np.linalg.norm(back) + (0, 1.5, 0)), tuple(np.add(doors[0], (0, 4, 0)))


VIEWS = {
    "harbour": {"town-harbour": from_the_water, "town-square": in_the_square},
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
            game.picture(out / f"{name}.webp", feet, math.degrees(yaw), math.degrees(pitch), seconds)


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
            towns = [next((one for one in world.towns if one["kind"] == kind), None) for kind in options.kind or VIEWS]
        for town in towns:
            if not town:
                parser.error("this seed has no such town")
            with worldbake.grow(folder, Window(town["x"], town["z"], 1, 1).grown(AROUND)) as world:
                photograph(world, town, Path(scratch), options.out, options.seconds)
            print(town)


if __name__ == "__main__":
    main()
