"""The island that the live tests play on, and the part of Luanti's map that they look at."""

from tests.export.luanti.live.game import LiveGame
from worldbake import bake, export

TOKEN = "a token, with % and spaces"
ISLAND = {"seed": 3, "size": [512, 384], "region_size": 256, "landscape.relief": 75}
ORIGIN = -256, -45, 191
LOW, HIGH = (-112, -112, -112), (47, 127, 47)  # four columns, with a mountain, a lake and its rivers


def road(*path):
    return {"kind": "road", "path": [cell(*point) for point in path], "width": 5}


def cell(x, z):
    return [x - ORIGIN[0], ORIGIN[2] - z]


FIRST_ROAD = road((-100, 20), (40, 10))


def bake_island(folder, features=(FIRST_ROAD,), **options):
    bake("island", folder, overrides=ISLAND | {"features": list(features)}, workers=1, **options).close()
    return folder


def play(folder, **settings):
    return LiveGame(folder, **{"worldbake.token": TOKEN} | settings)


def live_game(world, url, out, **settings):
    return play(export(world, "luanti", out, live=url), **settings)


def exported(world, out, *boxes):
    """What the server holds in some boxes of a plain export."""
    with LiveGame(export(world, "luanti", out)) as game:
        for box in boxes:
            game.emerge(*box)
        return [game.read(*box) for box in boxes]
