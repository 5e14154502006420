"""The real VoxeLibre, which Debian does not package.

These run when WORLDBAKE_TEST_VOXELIBRE names the game's folder, which must be under /tmp for the current server.
"""

import os

import numpy as np
import pytest

from tests.export.luanti.test_in_game import Land, around_spawn, named, position
from tests.export.luanti_game import PLAYER, Game, vector

FOLDER = os.environ.get("WORLDBAKE_TEST_VOXELIBRE")
__test__ = bool(FOLDER)
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def land(island, tmp_path_factory):
    land = Land(island, tmp_path_factory.mktemp("voxelibre") / "world", around_spawn(island, 200), mapping="voxelibre")
    (land.folder / "game").symlink_to(FOLDER)
    return land


@pytest.fixture(scope="module")
def game(land):
    with Game(land.folder, land.folder.parent, settings={"max_block_generate_distance": 2}) as game:
        game.join(viewing_range=80)
        yield game


def test_the_game_has_every_node_and_biome_of_the_mapping(game):
    assert not game.lua("""
        for node in pairs(worldbake.world.baked) do
            if not minetest.registered_nodes[node] then return node end
        end
        for _, biome in ipairs(worldbake.world.biomes) do
            if not minetest.registered_biomes[biome] then return biome end
        end""")


def test_animals_spawn_on_our_land(land, game):
    assert position(game) == land.spawn
    game.until("""(function()
        for _, mob in pairs(minetest.luaentities) do
            local at = mob.type == "animal" and mob.object:get_pos()
            if at and at.y > 1 and worldbake.surface(math.round(at.x), math.round(at.z)) then return true end
        end
    end)()""")


def test_a_spawn_that_is_set_in_the_game_wins(land, game):
    x, y, z = land.spawn
    respawn = "for _, callback in ipairs(minetest.registered_on_respawnplayers) do callback(player) end"
    asked = f"player:set_pos({vector((x, y + 40, z + 9))}) {respawn} local at = player:get_pos() return {{at.x, at.z}}"
    assert game.lua(asked) == [x, z]
    assert game.lua(f'return minetest.registered_chatcommands.setworldspawn.func("{PLAYER}", "{x + 7} {y + 9} {z}")')
    assert game.lua(asked) == [x + 7, z]


def test_the_games_own_rule_uproots_no_mushroom(land, game):
    found = game.nodes(*land.box(1, 100))
    places = np.argwhere(named(found, "mcl_mushrooms:mushroom_brown"))[:, [2, 0, 1]] + (land.west, 1, land.south)
    standing = game.lua(f"""
        minetest.set_timeofday(0.5)
        local standing = 0
        for _, at in ipairs({{{", ".join(map(vector, places.tolist()))}}}) do
            for _, rule in ipairs(minetest.registered_abms) do
                if rule.label == "Mushroom spread and death" then rule.action(at, minetest.get_node(at)) end
            end
            standing = standing + minetest.get_item_group(minetest.get_node(at).name, "mushroom")
        end
        return standing""")
    assert standing == len(places) > 5


def test_diamonds_lie_between_our_floor_and_the_games_bedrock(land, game):
    x, _, z = land.spawn
    game.until(f'minetest.find_node_near({vector((x, -54, z))}, 24, "mcl_core:stone_with_diamond") ~= nil')
    found = game.nodes((x - 24, -63, z - 24), (x + 24, 40, z + 24))
    assert named(found, "mcl_core:void")[0].all() and named(found, "mcl_core:bedrock")[1].all()
    assert (
        np.nonzero(named(found, "mcl_core:stone_with_diamond", "mcl_deepslate:deepslate_with_diamond"))[0].max() <= 16
    )


def test_eyes_of_ender_lead_to_a_portal_inside_the_wall(land, game):
    (room,) = game.lua("return mcl_structures.registered_structures.end_shrine.static_pos")
    assert land.west < room["x"] < land.east and land.south < room["z"] < land.north
    game.lua(f"player:set_pos({vector((room['x'], 100, room['z']))})")
    game.until(f'minetest.find_node_near({vector(map(room.get, "xyz"))}, 12, "group:end_portal_frame") ~= nil')
