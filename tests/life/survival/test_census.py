"""What there is to find, counted in the real Luanti server, on our land and on that of the game's own v7."""

import itertools

import pytest

from tests.export.luanti.test_in_game import Land
from tests.export.luanti_game import Game, vector
from worldbake_pipeline.export.luanti.layout import MAPCHUNK, chunk_start

pytestmark = pytest.mark.slow
LOW, HIGH = -112, 127
COUNT = """
local low, high = {low}, {high}
local data, ids, names = VoxelManip(low, high):get_data(), {{}}, {{}}
for index = 1, #data do ids[data[index]] = true end
for id in pairs(ids) do table.insert(names, minetest.get_name_from_content_id(id)) end
return {{names = names, chests = minetest.find_nodes_in_area(low, high, "default:chest")}}
"""


def census(game, pitch):
    """The game's own kinds of node, and the places of its chests, in 25 tiles of 80² around the origin."""
    kinds, chests = set(), []
    for x, z in itertools.product([chunk_start(pitch * step) for step in range(-2, 3)], repeat=2):
        corners = (x, LOW, z), (x + MAPCHUNK - 1, HIGH, z + MAPCHUNK - 1)
        game.emerge(*corners)
        found = game.lua(COUNT.format(low=vector(corners[0]), high=vector(corners[1])))
        kinds |= {name for name in found["names"] if not name.startswith("worldbake:")}
        chests += [tuple(int(place[axis]) for axis in "xyz") for place in found["chests"] or ()]
    return kinds, chests


def test_it_has_as_many_kinds_of_node_as_v7_and_chests_with_loot(survival, tmp_path):
    (theirs := tmp_path / "v7").mkdir()
    (theirs / "world.mt").write_text("gameid = minetest\n")
    with Game(theirs, tmp_path / "v7-server", settings={"mg_name": "v7", "fixed_map_seed": 3}) as game:
        usual, _ = census(game, 400)  # further apart than ours, since its biomes are wider

    with Game(Land(survival, tmp_path / "ours").folder, tmp_path / "server") as game:
        kinds, chests = census(game, 140)
        assert chests
        for chest in map(vector, chests[:3]):
            game.lua(f"minetest.forceload_block({chest}, true)")
            game.until(f'not minetest.get_meta({chest}):get_inventory():is_empty("main")', 30)
    print(f"kinds of node: {len(kinds)} on our land, with {len(chests)} chests, and {len(usual)} on v7's")
    assert len(kinds) >= len(usual) > 50
    assert {"default:apple", "default:sand_with_kelp", "default:coral_pink", "default:ice", "default:cactus"} <= kinds
