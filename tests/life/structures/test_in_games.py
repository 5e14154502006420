"""Schematics and loot in Minecraft's files and in the real Luanti server, and what an update does to chests."""

import shutil

import nbtlib
import numpy as np
import pytest

from tests.api.running import Service
from tests.export.luanti.live.game import LiveGame
from tests.export.luanti.test_in_game import Land
from tests.export.luanti_game import Game, vector
from tests.export.minecraft.test_block_states import reader
from tests.export.update.anvil_files import nbt_bytes, roots, write_region
from tests.export.update.updates import update
from tests.life.structures.samples import CHEST, WRITTEN, sample
from tests.life.structures.test_schematics import MINECRAFT, mts
from worldbake import bake, export, open_world
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.export.common.mappings import built_in_mapping
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.export.minecraft.records import zlib_record

pytestmark = pytest.mark.slow
TURNS = 0, 90, 180, 270
NODES = ["stairs:stair_wood", "default:pine_tree", "default:ladder_steel", "default:coral_skeleton", "air", "wool:cyan"]
# Every facedir of a stair and of a log, every wall of a ladder, and two nodes that we lack, on a floor of wool.
KIT = (
    [(0, turn) for turn in range(24)] + [(1, turn) for turn in range(24)] + [(2, wall) for wall in range(6)] + [(3, 0)]
)
CELLAR = {
    "site": "land",
    "spacing": 64,
    "relief": 99,
    "legend": "# cobblestone\nC chest loot=dungeon\nM spawner spawner=skeleton\nF furnace\nB bed",
    "pieces": [{"name": "store", "role": "start", "layers": "#####  C.C.C\n#####  .....\n#####  M.F.B"}],
}


def recipe(folder, stores=CELLAR):
    """Level land, with each file in each turn."""
    np.save(folder / "plain.npy", np.full((256, 160), 10, np.float32) + np.arange(160) / 200)
    nodes = np.full((7, 2, 9, 2), (5, 0))
    nodes[:, 1] = np.reshape([*KIT, *[(4, 0)] * (63 - len(KIT))], (7, 9, 2))
    ids, param2 = nodes.reshape(-1, 2).T.tolist()
    (folder / "kit.mts").write_bytes(mts((9, 2, 7), NODES, ids, [255] * len(ids), param2))
    files = [*(WRITTEN / name for name in MINECRAFT), folder / "kit.mts"]
    features = [
        {"kind": "structure", "file": file, "at": [20 + 32 * column, 20 + 32 * row], "turn": turn}
        for row, file in enumerate(files)
        for column, turn in enumerate(TURNS)
    ]
    return {
        "landscape": {"file": folder / "plain.npy"},
        "rivers": {"catchment": 1e6},
        "voxels": {"height": 96, "bare": True},
        "features": features,
        "life": {"structures": {"store": stores}},
    }


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    with bake(recipe(folder), folder / "world") as world:
        assert check_world(world.path) == []
        yield world


@pytest.fixture(scope="module")
def moved(world, tmp_path_factory):
    """The folder of its next revision, in which the stores stand elsewhere."""
    folder = shutil.copytree(world.path, tmp_path_factory.mktemp("moved") / "world")
    bake(recipe(world.path.parent, CELLAR | {"spacing": 80}), folder).close()
    return folder


def chests(world):
    with open_world(getattr(world, "path", world)) as opened:
        marks = [mark for one in opened.structures() for mark in one["markers"] if mark["kind"] == "loot"]
    assert len(marks) >= 6
    return [(mark["x"], mark["y"], mark["z"]) for mark in marks]


def block_entities(folder):
    """By our x, y and z."""
    rise, found = (
        read_sidecar(folder)["origin"]["y"],
        (one for root in roots(folder).values() for one in root["block_entities"]),
    )
    return {(int(one["x"]), int(one["y"]) - rise, int(one["z"])): one for one in found}


@pytest.fixture(scope="module")
def minecraft(world, tmp_path_factory):
    return export(world, "minecraft", tmp_path_factory.mktemp("minecraft") / "world")


def test_minecraft_gets_every_block_and_state_back_in_all_four_turns(world, minecraft):
    at, placed = reader(minecraft), [one for one in world.structures() if one["name"] not in ("kit", "store")]
    assert [one["turn"] for one in sorted(placed, key=lambda one: (one["name"], one["x"]))] == [*TURNS] * 4
    for one in placed:
        expected = sample(one["turn"] // 90)
        assert {
            (x, y, z): "minecraft:" + at(one["x"] + x, one["y"] + y, one["z"] + z) for x, y, z in expected
        } == expected
    assert "planks" in {world.palette[block] for block in np.unique(world.read("blocks", 0, 0, 40, 40))}


def test_minecraft_gets_loot_tables_mobs_and_a_schematics_own_items(world, minecraft):
    entities = block_entities(minecraft)
    assert {entities[place]["LootTable"] for place in chests(world)} == {"minecraft:chests/simple_dungeon"}
    assert len({entities[place]["LootTableSeed"] for place in chests(world)}) == len(chests(world))
    kinds = {str(one["id"]).removeprefix("minecraft:") for one in entities.values()}
    assert kinds == {"chest", "mob_spawner", "furnace", "bed", "sign"}
    assert {one["SpawnData"]["entity"]["id"] for one in entities.values() if "SpawnData" in one} == {
        "minecraft:skeleton"
    }
    for one in world.structures():
        if one["name"].startswith("version") and not one["turn"]:
            [item] = entities[one["x"] + CHEST[0], one["y"] + CHEST[1], one["z"] + CHEST[2]]["Items"]
            assert (item["id"], item["Slot"]) == ("minecraft:diamond", 3)


def test_a_minecraft_update_leaves_a_looted_chest_empty_and_moves_the_others(world, moved, minecraft, tmp_path):
    out, (looted, *_, unopened) = shutil.copytree(minecraft, tmp_path / "played"), chests(world)
    played = roots(out)
    for root in played.values():
        root["InhabitedTime"] = nbtlib.Long(5)
        for entity in root["block_entities"]:
            entity["keepPacked"] = nbtlib.Byte(0)
            if (entity["x"], entity["z"]) == looted[::2]:
                del entity["LootTable"]
    write_region(next(out.glob("region/r.0.0.mca")), {at: zlib_record(nbt_bytes(root)) for at, root in played.items()})
    update(moved, "minecraft", out, reset=True)
    entities, at = block_entities(out), reader(out)
    assert at(*looted).startswith("chest") and "LootTable" not in entities[looted]
    assert unopened not in entities
    far = [place for place in chests(moved) if np.abs(np.subtract(place, looted)).max() > 24]
    assert far and all("LootTable" in entities[place] and at(*place).startswith("chest") for place in far)


def held(game, places):
    """The node and the stacks at each of the game's positions."""
    found = game.lua(f"""
        local found = {{}}
        for index, at in ipairs({{{", ".join(map(vector, places))}}}) do
            minetest.load_area(at)
            found[index] = minetest.get_node(at).name
            for _, stack in ipairs(minetest.get_meta(at):get_inventory():get_list("main") or {{}}) do
                assert(stack:is_known(), stack:get_name())
                found[index] = found[index] .. (stack:is_empty() and "" or ";" .. stack:to_string())
            end
        end
        return found""")
    return [text.split(";") for text in found]


def loot(game, place):
    game.lua(f"minetest.get_meta({vector(place)}):get_inventory():set_list('main', {{}})")


def assert_updated(game, world, moved, place):
    """The first chest was looted before the update, and the last one was not."""
    looted, *_, unopened = (place(*cell) for cell in chests(world))
    far = [at for cell in chests(moved) if np.abs(np.subtract(at := place(*cell), looted)).max() > 24]
    game.lua(f"minetest.load_area({vector(unopened)})")
    assert not game.lua(f"return minetest.find_nodes_with_meta({vector(unopened)}, {vector(unopened)})[1]")
    assert held(game, [looted, unopened]) == [["default:chest"], ["air"]]
    assert far and all(node == "default:chest" and len(stacks) >= 4 for node, *stacks in held(game, far))


def test_luanti_turns_a_schematic_as_we_do_and_an_update_refills_no_chest(world, moved, tmp_path):
    land = Land(world, tmp_path / "world")
    shutil.copy(world.path.with_name("kit.mts"), land.folder)
    with Game(land.folder, tmp_path / "server") as game:
        for one in (one for one in world.structures() if one["name"] == "kit"):
            low = vector(land.place(one["x"], one["y"], one["z"] + one["size"][2] - 1))
            differing = game.lua(f"""
                local low, size, up, differing = {low}, {vector(one["size"])}, vector.new(0, 8, 0), {{}}
                minetest.load_area(low, low + size + up)
                assert(minetest.place_schematic(low + up, minetest.get_worldpath() .. "/kit.mts", "{one["turn"]}"))
                for x = 0, size.x - 1 do for y = 0, 1 do for z = 0, size.z - 1 do
                    local ours, its = minetest.get_node(low:offset(x, y, z)), minetest.get_node(low:offset(x, y + 8, z))
                    if ours.name ~= its.name or ours.param2 ~= its.param2 then differing = {{ours, its}} end
                end end end
                return differing""")
            assert not differing, one["turn"]
        found = held(game, [land.place(*cell) for cell in chests(world)])
        assert all(node == "default:chest" and len(stacks) >= 4 for node, *stacks in found)
        assert len(set(map(tuple, found))) == len(found)
        items = {item for table in built_in_mapping("luanti")[1]["loot"].values() for item, *_ in table}
        assert items <= set(
            game.lua("local o = {} for k in pairs(minetest.registered_items) do o[#o + 1] = k end return o")
        )
        loot(game, land.place(*chests(world)[0]))
        last = vector(land.place(*chests(world)[-1]))
        furnace = f"minetest.find_node_near({last}, 5, 'default:furnace')"
        game.lua(f"minetest.load_area({last} - vector.new(5, 0, 5), {last} + vector.new(5, 0, 5))")
        game.lua(f"minetest.forceload_block({furnace}, true)")
        game.until(f"minetest.get_meta({furnace}):get_inventory():get_size('fuel') == 1", 20)
    update(moved, "luanti", land.folder, reset=True)
    with Game(land.folder, tmp_path / "server") as game:
        assert_updated(game, world, moved, land.place)


def test_a_live_world_has_loot_and_a_merge_refills_no_chest(world, moved, tmp_path):
    with Service(tmp_path, "--no-worker") as service:
        served = shutil.copytree(world.path, service.data / "worlds" / "plain")
        land = Land(served, tmp_path / "world", live=service.url)
        with LiveGame(land.folder) as game:
            low, high = land.box(-32, 47)
            game.lua(f"worldbake.fetch_area({vector(low)}, {vector(high)})")
            game.catch_up(served)
            game.emerge(low, high)
            assert all(len(stacks) > 4 for stacks in held(game, [land.place(*cell) for cell in chests(world)]))
            loot(game, land.place(*chests(world)[0]))
            bake(recipe(world.path.parent, CELLAR | {"spacing": 80}), served).close()
            game.catch_up(served)
            assert_updated(game, world, moved, land.place)
