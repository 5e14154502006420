"""A real Luanti server, generating its map from a real service.

WORLDBAKE_LIVE_SEEDS is the number of random scenes, and WORLDBAKE_LIVE_OUTAGE the seconds that the service stays away.
"""

import os
import re
import time

import numpy as np
import pytest
from scipy import ndimage

from tests.export.luanti.live.game import GROUND
from tests.export.luanti.live.scene import HIGH, LOW, ORIGIN, bake_island, cell, exported, live_game, play, road
from tests.export.luanti_game import vector
from worldbake import fluids, open_world, run_weather

pytestmark = pytest.mark.slow

CORNER = (-272, -112, 128), (-193, 47, 207)  # the world's north-western column, with its wall
DOWNSTREAM = (-32, -112, -192), (47, 47, -113)  # a stream runs into it from the box LOW to HIGH
INSIDE = np.pad(np.ones((128, 1, 128), np.bool_), ((16,), (0,), (16,)))  # the game lights from neighbours that it has
PENDING = "worldbake:pending"
# In a cold biome the game's generator would put snow on our land.
COLD = {"mg_biome_np_heat": "0, 0, (1000, 1000, 1000), 5349, 1, 0.5, 2.0"}


@pytest.fixture(scope="module")
def reference(baked, tmp_path_factory):
    return exported(baked, tmp_path_factory.mktemp("reference") / "export", (LOW, HIGH), CORNER, DOWNSTREAM)


def assert_same(nodes, expected, where=True, lit=True):
    for wrong in (nodes.differs(expected), (nodes.light != expected.light) & lit):
        places = (np.argwhere(wrong & where) + nodes.low).tolist()
        assert not places, [(place, nodes.name_at(*place), expected.name_at(*place)) for place in places[:10]]


def test_the_world_grows_as_the_game_asks_and_equals_the_export(service, reference, tmp_path):
    world = bake_island(service.data / "worlds" / "O'Neil's île", area=(0, 200, 10, 10))
    with live_game(world, service.url, tmp_path / "game", **COLD) as game:
        for low, high in ((LOW, HIGH), CORNER, DOWNSTREAM):
            game.lua(f"worldbake.fetch_area({vector(low)}, {vector(high)})")
        game.catch_up(world)
        game.emerge(*DOWNSTREAM)
        for y in (48, -32, -112, -192):  # each under the last
            game.emerge((LOW[0], y, LOW[2]), (HIGH[0], y, HIGH[2]))
        game.emerge(*CORNER)
        assert game.status()["owed"] == 0
        land = game.read(LOW, HIGH)
        assert_same(land, reference[0])
        assert_same(game.read(*CORNER), reference[1])
        assert_same(game.read(*DOWNSTREAM), reference[2])
        depths = game.read((LOW[0], -192, LOW[2]), (HIGH[0], -113, HIGH[2]))
        assert not game.moved_liquids(LOW, HIGH)
    assert {0, 14, 15} <= set(np.unique(land.light).tolist())
    assert land.named("default:river_water_flowing").any() and reference[1].named("worldbake:edge").any()
    assert depths.named("default:stone_with_coal").any() and (depths.light[depths.named("air")] & 15 < 15).all()
    with open_world(world) as grown:
        assert grown.is_baked(256, 0, 256, 256)


def test_an_outage_leaves_no_hole_and_nobody_falls(service, world, reference, tmp_path):
    buried, aloft = (-20, -20, 30), (30, 120, -100)  # where there will be rock, and where there will be air
    service.stop()
    try:
        with live_game(world, service.url, tmp_path / "game") as game:
            game.emerge(LOW, HIGH)
            assert game.read(LOW, HIGH).named(PENDING).all()
        with play(game.world) as game:  # what is owed outlives a restart
            game.lua(f"checks.add_creature({vector(buried)})")
            game.join()
            game.lua(f"player:set_pos({vector(aloft)})")
            assert "does not answer" in game.until("worldbake.live_status().failure")
            time.sleep(float(os.environ.get("WORLDBAKE_LIVE_OUTAGE", "1")))
            assert game.lua("return player:get_pos().y") > aloft[1] - 2 and game.status()["owed"] >= 4

            service.start()
            game.catch_up(world)
            land = game.read(LOW, HIGH)
            ours = np.arange(LOW[1], HIGH[1] + 1)[:, None] >= ORIGIN[1]  # under that, a player brings the game's ores
            assert_same(land, reference[0], ours)
            assert not (land.named("air", "ignore", PENDING) & ~ours).any()
            for name, (x, _, z) in (("checks.creature", buried), ("player", aloft)):
                feet = round(game.lua(f"return {name}:get_pos().y") + 0.5)
                assert feet > land.ground(x, z) and land.name_at(x, feet + 1, z) == "air"
                assert GROUND.search(under := land.name_at(x, feet - 1, z)) or re.search("leaves|needles", under)
    finally:
        if service.process.poll() is not None:
            service.start()


def homestead(land, x, z):
    """Boxes (low, high, node) for a house with a chest, a plain stone tower and a tunnel, and the chest's place."""
    y, foot, deep = land.ground(x, z), land.ground(x + 14, z), land.ground(x + 28, z) - 3
    chest = x + 1, y + 1, z + 1
    return chest, [
        ((x - 3, y, z - 3), (x + 3, y + 4, z + 3), "default:wood"),
        ((x - 2, y + 1, z - 2), (x + 2, y + 3, z + 2), "air"),
        ((x - 3, y + 2, z), (x - 3, y + 2, z), "default:glass"),
        (chest, chest, "default:chest"),
        ((x + 13, foot, z - 1), (x + 15, foot + 12, z + 1), "default:stone"),
        ((x + 28, deep - 2, z - 6), (x + 29, deep, z + 6), "air"),
    ]


def build(game, boxes, chest):
    game.build(boxes)
    inventory = f"minetest.get_meta({vector(chest)}):get_inventory()"
    game.lua(f"for slot = 1, 32 do {inventory}:set_stack('main', slot, 'default:apple ' .. slot) end")


def check_update(game, world, boxes, chest, features, tmp_path, sky=None):
    """Rebake with other features. Returns the land before and after, and a plain export of the new revision."""
    assert not game.moved_liquids(LOW, HIGH)
    before = game.read(LOW, HIGH)
    bake_island(world, features)
    if sky:  # a second revision, which comes while the first is being merged
        run_weather(world, sky).close()
    game.catch_up(world)
    after, built = game.read(LOW, HIGH), np.zeros(before.numbers.shape, np.bool_)
    for low, high, _ in boxes:
        built[before.within(low, high)] = True
    assert not (after.differs(before) & built).any()
    stacks = game.lua(f"return checks.items({vector(chest)})")
    assert stacks == ["default:apple", *(f"default:apple {count}" for count in range(2, 33))]
    assert not game.moved_liquids(LOW, HIGH)

    [new] = exported(world, tmp_path / "new", (LOW, HIGH))
    far = ~ndimage.maximum_filter(built.any(axis=1), 2 * 32 + 1)[:, None, :]
    assert (new.differs(before) & far).sum() > 500
    assert_same(after, new, far, lit=INSIDE)
    return before, after, new


def test_builds_stay_when_a_road_moves_and_deleteblocks_brings_the_land_back(service, world, tmp_path):
    with live_game(world, service.url, tmp_path / "game") as game:
        game.emerge(LOW, HIGH)
        game.catch_up(world)
        chest, boxes = homestead(game.read(LOW, HIGH), -32, -75)  # across two columns
        build(game, boxes, chest)
        new_road = road((-100, -60), (-32, -72), (40, -75))
        before, after, new = check_update(game, world, boxes, chest, [new_road], tmp_path)
        assert after.name_at(35, after.ground(35, -75), -75) == "default:gravel"
        assert before.name_at(35, before.ground(35, -75), -75) != "default:gravel"
        assert "gives way to what is built" in game.log

        command = "return minetest.registered_chatcommands.deleteblocks.func('admin', '{}')"
        assert game.lua(command.format("(-112,-112,-112) (-33,127,-33)"))  # whole mapchunks
        assert game.lua(command.format("(-32,-32,-96) (15,63,-49)"))  # parts of two
        game.emerge(LOW, HIGH)
        game.catch_up(world)
        assert_same(game.read(LOW, HIGH), new, lit=INSIDE)
        assert not game.lua(f"return minetest.find_nodes_with_meta({vector(LOW)}, {vector(HIGH)})")


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORLDBAKE_LIVE_SEEDS", "1"))))
def test_random_builds_stay_through_random_changes(service, world, tmp_path, seed):
    random = np.random.default_rng(seed)
    with live_game(world, service.url, tmp_path / "game") as game:
        game.emerge(LOW, HIGH)
        game.catch_up(world)
        land, boxes = game.read(LOW, HIGH), []
        wet = ndimage.maximum_filter(land.named(*(name for name in land.names if "water" in name or "lava" in name)), 3)
        centre = random.integers(-70, 6, 2)
        while len(boxes) < 8:
            x, z = (centre + random.integers(-20, 21, 2)).tolist()
            low = x, land.ground(x, z) + int(random.integers(-12, 4)), z
            high = tuple((low + random.integers(0, 7, 3)).tolist())
            if not wet[land.within(low, high)].any():  # a build that sets water running would hide what a merge does
                name = str(random.choice(["air", "default:stone", "default:brick", "default:glass", "default:tree"]))
                boxes.append((low, high, name))
        build(game, [*boxes, (chest := boxes[0][0], chest, "default:chest")], chest)
        dug_or_built = game.read(LOW, HIGH).differs(land)
        changed = [(place, place, None) for place in (np.argwhere(dug_or_built) + LOW).tolist()]
        mound = {"kind": "mound", "at": cell(*centre.tolist()), "radius": 30, "height": int(random.choice([-9, 12]))}
        path = (-105, int(random.integers(-100, 40))), centre.tolist(), (40, int(random.integers(-100, 40)))
        check_update(game, world, changed, chest, [mound, road(*path)], tmp_path, ("rain", "sun")[seed % 2])


def test_an_edit_appears_buries_nobody_and_outlives_a_crash(service, world, tmp_path):
    (x, z), box = (20, 10), ((-32, -112, -32), (47, 127, 47))
    with live_game(world, service.url, tmp_path / "game") as game:
        game.emerge(*box)
        game.catch_up(world)
        y = (first := game.read(*box)).ground(x, z)
        game.join()
        game.lua(f"player:set_pos({vector((x, y + 0.5, z))}) player:get_meta():set_string('worldbake:land', '')")
        game.until("player:get_meta():contains('worldbake:land')")
    pillar = dict(zip("xz", cell(x - 2, z + 2), strict=True)) | {"y": y + 2 - ORIGIN[1], "size": [5, 3, 5]}

    def edit(block):
        with open_world(world) as opened:
            fluids.edit(opened, [pillar | {"block": block}])
        game.catch_up(world)

    with play(game.world, server_map_save_interval=3600) as game:
        game.lua(f"checks.add_creature({vector((x, y + 0.5, z))})")
        edit("stone")
        assert game.read(*box).ground(x, z) == y + 4 and game.lua("return checks.creature:get_pos().y") == y + 4.5
        game.join()  # a player who was away
        assert game.lua("return player:get_pos().y") == pytest.approx(y + 4.5, abs=0.1)
        game.crash_at_exit()  # the map has not been saved, though the column's new base has
    with play(game.world) as game:
        game.catch_up(world)
        assert game.read(*box).ground(x, z) == y + 4  # with the wrong base, the pillar would count as dug away
        edit("air")
        assert game.read(*box).ground(x, z) == first.ground(x, z)
