import json
import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
import scipy
import zstandard

from tests.export.scenes import palette_of, with_voxels
from tests.support import ROOT
from worldbake import InputError, export
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window

WINDOW = (32, 32, 32, 32)


@pytest.mark.parametrize("host", ["luanti", "minecraft"])
def test_only_a_block_that_occurs_needs_a_mapping(island_copy, tmp_path, host):
    blocks = np.zeros((64, 32, 32), np.uint8)
    blocks[50, 7, 20] = palette_of(island_copy).index("marble")
    world = with_voxels(island_copy, Window(*WINDOW), blocks, 0 * blocks)
    export(world, host, tmp_path / "beside", window=(32, 32, 20, 32))
    with pytest.raises(InputError, match=r"blocks\.marble: .* x=52, y=50, z=39"):
        export(world, host, tmp_path / "out", window=WINDOW)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["beside", "copy"]
    export(world, host, tmp_path / "out", window=WINDOW, mapping={"Marble": "mod:marble"})


def test_a_file_as_people_save_it_changes_only_what_it_names(island, tmp_path):
    (tmp_path / "windows.toml").write_bytes('[Blocks]\r\nStone = "mod:granite"\r\n'.encode("utf-16"))
    (tmp_path / "plain.yaml").write_text("blocks: {stone: 'mod:granite'}\n")
    mappings = (tmp_path / "windows.toml", tmp_path / "plain.yaml", {"stone": "mod:granite"}, None)
    *changed, usual = (
        read_sidecar(export(island, "luanti", tmp_path / "out", window=WINDOW, mapping=mapping))["files"]
        for mapping in mappings
    )
    assert changed[0] == changed[1] == changed[2] != usual


@pytest.mark.parametrize(
    ("host", "text", "problem"),
    [
        ("luanti", '[blocks]\nstone = "no colon"', r"mine\.toml: blocks\.stone: .*'no colon'"),
        ("luanti", '[block]\nstone = "a:b"', r"mine\.toml: block: unknown key"),
        ("luanti", 'game = "a\\nbackend = dummy"', r"mine\.toml: game: "),
        ("luanti", '[liquids]\n"a:b" = {flowing = "a:c", range = 9}', r"liquids\.a:b\.range: .*8"),
        ("minecraft", '[biomes]\nswamp = "minecraft:swamp"', r"mine\.toml: biomes\.swamp"),
        ("luanti", '[param2]\n"a:b" = "bark"', r"mine\.toml: .*param2\.a:b: .*\[tints\]"),
        ("minecraft", "[blocks", r"mine\.toml: not valid TOML"),
    ],
)
def test_a_bad_file_is_named_with_its_field(island, tmp_path, host, text, problem):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=problem):
        export(island, host, tmp_path / "out", mapping=tmp_path / "mine.toml")


OLD_BLOCKS = ("bedrock", "deepslate", "stone", "dirt", "grass", "sand", "gravel", "mud", "snow", "water", "sea")


def nodes_in(folder):
    """Each mapblock's node names by id, its ids and its param2."""
    with closing(sqlite3.connect(folder / "map.sqlite")) as database:
        for (data,) in database.execute("SELECT DISTINCT data FROM blocks"):
            body, names, at = zstandard.decompress(data[1:]), {}, 10
            for _ in range(int.from_bytes(body[8:10])):
                number, length = struct.unpack_from(">HH", body, at)
                names[number], at = body[at + 4 : at + 4 + length].decode(), at + 4 + length
            yield names, np.frombuffer(body, ">u2", 4096, at + 2), np.frombuffer(body, "u1", 4096, at + 2 + 3 * 4096)


@pytest.fixture
def one_of_each(island_copy):
    """A world with each built-in block alone on a floor, in WINDOW."""
    blocks, palette = np.zeros((64, 32, 32), np.uint8), island_copy.palette
    blocks[:50] = palette.index("stone")
    blocks[49, 1::3, 1::3].flat[: len(palette)] = range(len(palette))
    blocks[5, 1, 1] = palette.index("lapis_ore")  # no game has it at the surface
    fluid = np.isin(blocks, [palette.index("water"), palette.index("molten")])
    return with_voxels(island_copy, Window(*WINDOW), blocks, fluid * np.uint8(8))


def exported_nodes(world, folder, mapping):
    if isinstance(mapping, dict) and "blocks" in mapping:
        (folder / "mine.json").write_text(json.dumps(mapping))
        mapping = folder / "mine.json"
    out = export(world, "luanti", folder / "out", window=WINDOW, mapping=mapping)
    return {name for names, _, _ in nodes_in(out) for name in names.values()} - {
        "air",
        "worldbake:edge",
        "worldbake:sea_edge",
    }


def test_a_mapping_for_another_game_gets_only_its_own_nodes(one_of_each, tmp_path):
    blocks = {name: f"mine:{name}" for name in OLD_BLOCKS}
    few = {name: blocks[name] for name in ("stone", "dirt", "grass", "sand", "water")} | {"oak_log": "mine:trunk"}
    for mapping, own in ((blocks, blocks), ({"game": "mine", "blocks": few}, few)):
        assert exported_nodes(one_of_each, tmp_path, mapping) == set(own.values())
        assert "default:" not in (tmp_path / "out/worldmods/worldbake/world.json").read_text()


def test_how_much_of_minetest_game_a_partial_mapping_keeps(one_of_each, tmp_path):
    def nodes(**keys):
        return exported_nodes(one_of_each, tmp_path, {"blocks": {"stone": "mine:stone"}} | keys)

    assert {"mine:stone", "default:tree", "default:stone_with_coal"} <= nodes() == nodes(game="mine", base="minetest")
    assert "default:dirt" in nodes(game="mine") and not {"default:tree", "default:stone_with_coal"} & nodes(game="mine")


def test_voxelibre_is_chosen_by_name_or_by_its_id(one_of_each, tmp_path):
    nodes = exported_nodes(one_of_each, tmp_path, "VoxeLibre")
    assert {"mcl_core:sprucetree", "mcl_core:stone_with_lapis"} <= nodes and all(
        name.startswith(("mcl", "xpanes:", "worldbake:")) for name in nodes
    )
    assert "gameid = mineclone2" in (tmp_path / "out" / "world.mt").read_text()
    assert exported_nodes(one_of_each, tmp_path, {"game": "mineclone2", "blocks": {}}) == nodes
    with pytest.raises(InputError, match="voxelibre is a game for luanti"):
        export(one_of_each, "minecraft", tmp_path / "java", mapping="voxelibre")


def test_mineclonia_has_its_own_trees_and_its_generator_off(one_of_each, tmp_path):
    nodes = exported_nodes(one_of_each, tmp_path, "mineclonia")
    assert {"mcl_trees:tree_spruce", "mcl_core:stone_with_lapis"} <= nodes and "mcl_core:leaves" not in nodes
    assert "gameid = mineclonia" in (tmp_path / "out" / "world.mt").read_text()
    assert "\nmcl_singlenode_mapgen = false\n[end" in (tmp_path / "out" / "map_meta.txt").read_text()
    assert exported_nodes(one_of_each, tmp_path, {"game": "mineclonia", "blocks": {}}) == nodes


def test_voxelibres_grass_has_its_biomes_tint_and_its_deep_ores_are_dark(island, tmp_path):
    forest = scipy.ndimage.minimum_filter(island.read("biome") == island.biomes.index("forest"), 32)
    z, x = np.argwhere(forest)[0].tolist()
    out, param2 = export(island, "luanti", tmp_path / "out", window=(x - 12, z - 12, 24, 24), mapping="voxelibre"), {}
    for names, ids, values in nodes_in(out):
        for number, name in names.items():
            param2.setdefault(name, set()).update(values[ids == number].tolist())
    assert param2["mcl_core:dirt_with_grass"] == {13} and param2["mcl_core:stone"] == {0}
    assert "mcl_deepslate:deepslate_with_iron" in param2 and "mcl_core:stone_with_coal" in param2


@pytest.mark.parametrize("host", ["luanti", "minecraft", "gltf", "unity"])
def test_a_world_from_before_life_still_exports(tmp_path, host):
    world = shutil.copytree(ROOT / "tests/store/releases/version-1", tmp_path / "old")
    assert read_sidecar(export(world, host, tmp_path / "out"))["files"]
