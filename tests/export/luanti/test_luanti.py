import json
import subprocess
import tomllib

import numpy as np
import pytest
from PIL import Image

from tests.export.luanti.walking import census, reached
from tests.export.luanti_server import ServerRun, program
from tests.export.scenes import host_names, palette_of, resized, with_voxels
from worldbake import InputError, export
from worldbake_pipeline.base.bundled import CONFIG
from worldbake_pipeline.export.common.mappings import built_in_mapping
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.export.luanti.terrain import LuantiTerrain
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import ExportOptions
from worldbake_pipeline.store.reading.spawn import find_spawn
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, RIVER, SEA
from worldbake_pipeline.voxels.scale import world_scale

pytestmark = pytest.mark.slow

MAPPING = tomllib.loads((CONFIG / "mappings" / "luanti.toml").read_text())
NODES, BIOMES = MAPPING["blocks"], built_in_mapping("luanti")[1]["biomes"]
PLACES = [(x, z) for x in range(1, 701, 13) for z in range(2, 467, 13)]
FLOWING = ("default:water_flowing", "default:river_water_flowing", "default:lava_flowing")
SOURCES = ("default:water_source", "default:river_water_source")


@pytest.fixture
def small_tiles(monkeypatch):
    """For the scenes that lie across the borders of tiles at x = 224 and 304, and z = 256."""
    monkeypatch.setattr("worldbake_pipeline.export.luanti.tile_maker.TILE", 80)


@pytest.fixture(scope="module")
def exported(island, tmp_path_factory):
    return export(island, "luanti", tmp_path_factory.mktemp("luanti") / "world")


@pytest.fixture(scope="module")
def served(exported, tmp_path_factory):
    origin = read_sidecar(exported)["origin"]
    places = [{"x": origin["x"] + x, "y": 9, "z": origin["z"] - z} for x, z in PLACES]
    return ServerRun(exported, tmp_path_factory.mktemp("server"), places=places)


@pytest.fixture(scope="module")
def nodes(served):
    return served.read("nodes")


def test_no_node_changes_while_the_servers_liquids_run(island, served, nodes):
    assert {SEA, LAKE, RIVER} <= set(np.unique(island.read("water_kind")))
    flowing = served.matching(nodes, *FLOWING)
    assert flowing.sum() > 100, "the island must have steps and falls"
    buried = np.arange(len(nodes))[:, None, None] < world_scale(island.manifest).top_blocks(island.read("height")) - 6
    assert len(np.unique(np.nonzero(flowing & buried)[0])) > 12, "and streams that descend through its caves"
    assert served.transformed == 0
    assert served.same("nodes", "nodes_after") and served.same("param2", "param2_after")


def test_the_server_holds_the_worlds_blocks(island, served, nodes):
    blocks, meta = (island.read(name)[: len(nodes)] for name in ("blocks", "water_meta"))
    assert not island.read("blocks")[len(nodes) :].any()
    names = host_names(island, built_in_mapping("luanti")[1])
    ids = np.array([served.ids[name or "air"] for name in names.flat], np.uint16).reshape(names.shape)
    expected, meta = ids[blocks, island.read("block_state")[: len(nodes)]], meta.copy()
    stalks = served.matching(expected, *built_in_mapping("luanti")[1]["rooted"])
    roots = np.nonzero(stalks[1:] & ~stalks[:-1])
    expected[roots], expected[stalks] = expected[1:][roots], served.ids["default:river_water_source"]
    meta[(meta == 0) & served.matching(expected, *SOURCES)] = 8  # what falls back to water
    sea = (island.read("water_kind") == SEA) & (np.arange(len(nodes)) <= island.sea_level)[:, None, None]
    sea[island.sea_level - 1 : island.sea_level + 1] |= (island.read("water_kind") == 0) & (meta[island.sea_level] == 8)
    expected[sea & (meta == 8)] = served.ids["default:water_source"]
    heights = np.arange(len(nodes))[:, None, None] + served.sidecar["origin"]["y"]
    for ore, ceiling in MAPPING["ceilings"].items():
        expected[(expected == served.ids[ore]) & (heights > ceiling)] = served.ids["default:stone"]
    expected[0] = served.ids["default:stone"]  # no bedrock, since the game's depths lie under it
    mushrooms = served.matching(expected, "flowers:mushroom_brown", "flowers:mushroom_red")
    expected[mushrooms & served.matching(nodes, "default:fern_2")] = served.ids["default:fern_2"]
    fixed = ~served.matching(expected, "air") & np.isin(meta, (0, 8))
    assert np.array_equal(nodes[fixed], expected[fixed])
    # The host's own flow takes the place of ours. Mapblocks of the open sky are left to the server.
    assert served.matching(nodes[~fixed], "air", "ignore", *FLOWING, "default:water_source").all()
    assert served.sidecar["origin"]["y"] + island.sea_level == 1


def test_a_player_spawns_on_dry_ground(island, served, nodes):
    x, y, z = served.voxel(served.spawn)
    assert served.matching(nodes[y:, z, x], "air", "ignore").all()
    assert not served.matching(nodes[y - 1, z, x], "air", *SOURCES, *FLOWING)
    assert island.read("water_kind")[z, x] == 0


def test_the_game_has_every_node_and_biome_of_the_mapping(served):
    assert {*NODES.values(), *MAPPING["clear"], *MAPPING["shady"]} <= served.ids.keys()
    assert set(BIOMES.values()) <= set(served.known_biomes)


def test_a_walk_takes_steps_of_one_block_with_headroom():
    def walk(*floors, roof=9):
        solid = np.arange(12)[:, None, None] <= np.array([[*floors, 0]] * 2)
        solid[roof, :, 0] = True
        return set(reached(solid, np.zeros_like(solid), (floors[0] + 1, 0, 0))[:, 2].tolist())

    assert walk(1, 2, 1, 3, 3) == {0, 1, 2}
    assert walk(1, 1, roof=4) == {0, 1} and walk(1, 2, roof=4) == {0}


def test_a_player_can_walk_to_trees_stone_and_coal(island, served, nodes):
    _, touched, in_caves = census(island, served, nodes)
    assert touched["default:tree"] > 100 and touched["default:stone"] > 100
    assert touched["default:grass_4"] > 100, "wheat seeds"
    assert in_caves["default:stone_with_coal"] > 10


def test_mods_are_told_the_baked_biome(island, served):
    x, z = np.transpose(PLACES)
    ours = np.array([BIOMES[name] for name in island.biomes])[island.read("biome")[z, x]]
    assert len(set(ours)) > 4 and np.mean(ours == served.biomes) > 0.9  # the game's map has a biome for each 4 × 4


def test_woods_and_caves_are_lit_as_the_server_would_and_crowns_do_not_decay(island, tmp_path, small_tiles):
    blocks, kinds = island.read("blocks", 192, 0, 64, None), np.array(list(island.block_kinds.values()))
    first = np.convolve((kinds == "leaves")[blocks].sum(axis=(0, 2)), np.ones(64), "valid").argmax()
    window = (192, int(first), 64, 64)  # across two tiles
    out = export(island, "luanti", tmp_path / "out", window=window)
    run = ServerRun(out, tmp_path, steps=2, relight=True, fell=read_sidecar(out)["origin"]["x"] + window[0] + 19)
    nodes, light = run.read("nodes"), run.read("light")
    assert np.array_equal(light, run.read("relit"))
    leaves, air = run.matching(nodes, *MAPPING["shady"]), run.matching(nodes, "air")
    shade = light[:-1][air[:-1] & leaves[1:]] & 15
    assert len(shade) > 500 and shade.max() == 14 and shade.min() < 13 and (light[air] == 0).sum() > 500
    assert not run.read("param2")[leaves].any()
    leaves &= ~run.matching(nodes, NODES["berry_bush"])  # it has no trunk
    decayed = leaves & (nodes != run.read("nodes_after"))
    assert decayed[:, :, :14].sum() == leaves[:, :, :14].sum() > 0, "the crowns of felled trees go"
    assert leaves[:, 6:-6, 26:-6].any() and not decayed[:, 6:-6, 26:-6].any()


def test_minetestmappers_picture_has_the_water_where_the_world_does(island, exported, tmp_path):
    blocks = island.read("blocks")
    top = len(blocks) - 1 - (blocks[::-1] > 0).argmax(axis=0)
    (tmp_path / "colours.txt").write_text(
        "".join(f"{node} 0 0 255\n" for node in (*SOURCES, *FLOWING))
        + "".join(f"{node} 255 0 0\n" for name, node in NODES.items() if name not in ("air", "water", "sea"))
    )
    width, depth = island.size
    origin = read_sidecar(exported)["origin"]
    geometry = f"{origin['x']}:{origin['z'] - depth + 1}+{width}+{depth}"
    options = ["--colors", tmp_path / "colours.txt", "--noshading", "--geometry", geometry]
    command = [program("minetestmapper"), "-i", exported, "-o", tmp_path / "map.png", *options]
    subprocess.run(command, check=True, capture_output=True)
    # The mapper widens the picture to whole mapblocks, to the east and the south.
    theirs = np.array(Image.open(tmp_path / "map.png").convert("RGB"))[:depth, :width, 2] == 255
    ours = np.take_along_axis(blocks, top[None], 0)[0] == island.palette.index("water")
    assert np.mean(theirs == ours) > 0.995
    assert max(np.mean(theirs == mirrored) for mirrored in (ours[::-1], ours[:, ::-1], ours[::-1, ::-1])) < 0.95


def rubble(world, window):
    """Caves and overhangs with springs of two liquids, and stairs that carry water far across tiles both ways."""
    ids, random = {name: index for index, name in enumerate(palette_of(world))}, np.random.default_rng(5)
    blocks = np.zeros((192, *window.shape), np.uint8)
    blocks[:52] = (random.random((26, 32, 64)) < 0.55).repeat(2, 0).repeat(2, 1).repeat(2, 2) * ids["stone"]
    for name, share in (("glass", 0.003), ("water", 0.002), ("molten", 0.0003)):
        blocks[:54][random.random(blocks[:54].shape) < share] = ids[name]
    for name in ("oak_leaves", "fern"):
        blocks[:52][(random.random(blocks[:52].shape) < 0.02) & (blocks[:52] == ids["stone"])] = ids[name]
    for z, direction in ((10, 1), (50, -1)):
        stairs = blocks[:, z - 1 : z + 2, ::direction]
        for x in range(4, 124):
            top = 184 - x
            stairs[top : top + 4, :, x], stairs[top + 1 : top + 4, 1, x] = ids["stone"], 0
        stairs[181, 1, 4] = ids["water"]
    return blocks, np.isin(blocks, (ids["water"], ids["molten"])) * np.uint8(8)


@pytest.mark.parametrize("lava_range", [3, 8])  # ours, and the game's own, which contends with the water far more
def test_an_edited_world_is_at_rest_and_lit_as_the_server_would_light_it(
    island_copy, tmp_path, lava_range, small_tiles
):
    lava = {"flowing": "default:lava_flowing", "range": lava_range, "renewable": False, "light": 13}
    mapping = {"blocks": {"glass": "default:glass"}, "liquids": {"default:lava_source": lava}}
    (tmp_path / "mapping.json").write_text(json.dumps(mapping))
    area = Window(192, 224, 128, 64)  # around the corner of four tiles
    world = with_voxels(island_copy, area, *rubble(island_copy, area))
    window = (area.x + 1, area.z + 3, area.width - 2, area.depth - 5)
    out = export(world, "luanti", tmp_path / "out", window=window, mapping=tmp_path / "mapping.json")
    run = ServerRun(out, tmp_path, relight=True, wake=True)
    nodes = run.read("nodes")
    assert run.transformed == 0 and run.same("nodes", "nodes_after") and run.same("param2", "param2_after")
    for z, x in ((7, 110), (47, 15)):
        assert run.matching(nodes[60:, z, x], *FLOWING).any(), "the water has come down the stairs"
    assert run.matching(nodes, "default:lava_flowing").any() and (run.read("param2") & 8).any()
    north = run.read("nodes", margin=1)[1:, :2]
    wall = run.matching(north[:, 0], "worldbake:edge", "worldbake:sea_edge")
    assert wall[:72].all() and wall[~run.matching(north[:, 1], "air", "ignore")].all()
    light = run.read("light")
    assert len(np.unique(light & 15)) == 16 and (light >> 4).max() == 13
    # A tile is lit by its own guess at the flow in its margin, which contending liquids can upset.
    _, z, x = np.nonzero(light != run.read("relit"))
    assert len(z) < light.size / 5000
    borders = [window[0] + x - 223.5, window[0] + x - 303.5, window[1] + z - 255.5]
    assert (np.abs(borders).min(axis=0) < 15).all()


def test_liquids_that_the_mapping_does_not_list_are_at_rest_too(island_copy, tmp_path):
    """VoxeLibre's mapping lists none of Minetest Game's liquids. Ice is no liquid, so nothing flows from it."""
    ground = {name: NODES.get(name, "default:stone") for name in (*palette_of(island_copy), "sea")}
    own = {"base": "voxelibre", "game": "minetest", "blocks": ground}
    blocks, ids = np.zeros((96, 32, 32), np.uint8), palette_of(island_copy)
    blocks[:80] = ids.index("stone")
    blocks[84, 8, 8], blocks[84, 24, 24] = ids.index("water"), ids.index("molten")
    world = with_voxels(island_copy, Window(32, 32, 32, 32), blocks, (blocks > 0) * (blocks != ids.index("stone")) * 8)
    for molten in ("default:lava_source", "default:cave_ice"):
        own["blocks"]["molten"], folder = molten, tmp_path / molten[8:]
        (tmp_path / "mapping.json").write_text(json.dumps(own))
        out = export(world, "luanti", folder / "out", window=(32, 32, 32, 32), mapping=tmp_path / "mapping.json")
        run = ServerRun(out, folder, steps=15, wake=True)
        assert run.transformed == 0 and run.same("nodes", "nodes_after") and run.same("param2", "param2_after")
        assert run.read("nodes")[80, 8, 8] == run.ids["default:river_water_flowing"]
        assert run.read("nodes")[80, 24, 24] == run.ids["default:lava_flowing" if "lava" in molten else "air"]


def test_generating_the_sky_and_the_void_around_the_map_leaves_it_alone(island, tmp_path):
    out = export(island, "luanti", tmp_path / "out", window=(20, 20, 40, 40))
    run = ServerRun(out, tmp_path, steps=15, generate=32)
    assert run.generated > 0 and run.transformed == 0 and run.same("nodes", "nodes_after")
    assert (
        np.array_equal(run.read("light"), run.read("light_after")) and run.read("light")[island.sea_level, 20, 20] == 14
    )


def test_the_games_generator_goes_on_around_an_endless_export_and_leaves_it_alone(island, tmp_path):
    x, y, z = find_spawn(island, Window(0, 0, *island.size))
    out = export(
        island, "luanti", tmp_path / "out", window=(x // 16 * 16 - 16, z // 16 * 16 - 16, 32, 32), endless=True
    )
    run = ServerRun(out, tmp_path, steps=15, top=127, generate=16, places=[{"x": 900, "y": 9, "z": 0}])
    assert run.generated > 8 and run.biomes[0] in run.known_biomes
    assert np.array_equal(run.read("nodes"), run.read("nodes_after"))
    assert np.array_equal(run.read("light"), run.read("light_after"))
    around = run.read("nodes", margin=16)
    assert not run.matching(around, "worldbake:edge", "ignore").any()
    assert run.matching(around[2, 0], "default:stone").all() and run.matching(around[y:, 0], "air").mean() > 0.9


def test_the_probe_would_see_water_move(island, tmp_path):
    out = export(island, "luanti", tmp_path / "out", window=(300, 200, 32, 32))
    run = ServerRun(out, tmp_path, steps=15, spill=read_sidecar(out)["spawn"])
    assert run.transformed > 0 and not run.same("param2", "param2_after")


def test_a_world_wider_than_the_hosts_map_is_refused(island, tmp_path):
    with pytest.raises(InputError, match="too wide for Luanti"):
        export(resized(island, size=(62_000, 64)), "luanti", tmp_path / "out")


@pytest.mark.parametrize("game", ["minetest", "voxelibre"])
def test_no_mushroom_stands_where_the_game_would_uproot_it(island_copy, game):
    blocks, palette, area = np.zeros((64, 32, 32), np.uint8), island_copy.palette, Window(32, 32, 32, 32)
    blocks[:50], blocks[50, 16, (4, 22)] = palette.index("dirt"), palette.index("mushroom")
    blocks[52, 8:25, 14:31] = palette.index("stone")  # a roof over the second
    world = with_voxels(island_copy, area, blocks, 0 * blocks)
    terrain = LuantiTerrain.of(world, area, ExportOptions(format="luanti", mapping=game))
    soil, plants = np.array(terrain.names)[terrain.box(area, 4, 6).nodes[:, 16, (4, 22)]].tolist()
    if game == "minetest":
        assert plants == ["default:fern_2", "flowers:mushroom_brown"]
    else:
        assert plants == ["mcl_mushrooms:mushroom_brown"] * 2 and soil == ["mcl_core:podzol", "mcl_core:dirt"]
