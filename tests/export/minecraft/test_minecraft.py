import re
from collections import Counter

import anvil
import nbtlib
import numpy as np
import pytest

from tests.export.reading import run_node
from tests.export.scenes import host_names, palette_of, with_voxels
from worldbake import InputError, bake, export
from worldbake_pipeline.export.common.mappings import built_in_mapping
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import VOXEL_LAYERS

pytestmark = pytest.mark.slow

MAPPING = built_in_mapping("minecraft")[1]
PRISMARINE = """
const { Anvil, level } = require("prismarine-provider-anvil");
const [folder, places] = process.argv.slice(1);
(async () => {
  const regions = new (Anvil("1.20.4"))(`${folder}/region`);
  const columns = [];
  for (const [x, z] of JSON.parse(places)) {
    const chunk = await regions.load(x >> 4, z >> 4);
    const blocks = Array.from({ length: 256 }, (_, y) => chunk.getBlock({ x: x & 15, y: 16 + y, z: z & 15 }));
    columns.push(blocks.map((block) => [block.name, block.getProperties().level]));
  }
  await regions.close();
  console.log(JSON.stringify({ columns, rules: (await level.readLevel(`${folder}/level.dat`)).GameRules }));
})();
"""


@pytest.fixture(scope="module")
def exported(island, tmp_path_factory):
    return export(island, "minecraft", tmp_path_factory.mktemp("minecraft") / "world")


def chunk_at(folder, x, z):
    return anvil.Region.from_file(str(folder / "region" / f"r.{x // 512}.{z // 512}.mca")).get_chunk(x // 16, z // 16)


def named(block):
    properties = ",".join(f"{key}={block.properties[key]}" for key in sorted(block.properties))
    return block.name() + (f"[{properties}]" if properties else "")


def column(folder, x, z, heights):
    chunk = chunk_at(folder, x, z)
    return [named(chunk.get_block(x % 16, y, z % 16)) for y in heights]


def expected_column(world, x, z, names=MAPPING["blocks"]):
    """From the world's y = 0, whose bedrock moves down to the game's floor. Compare it with a `plain` column."""
    blocks, meta, variants = (world.read(layer, x, z, 1, 1)[:, 0, 0].tolist() for layer in VOXEL_LAYERS)
    states, table = [], host_names(world, MAPPING | {"blocks": names})
    for block, above, level, variant in zip(blocks, [*blocks[1:], 0], meta, variants, strict=True):
        is_fluid = table[block, variant] in ("minecraft:water", "minecraft:lava")
        suffix = f"[level={0 if level in (0, 8) else 8 if above == block else 8 - level}]" if is_fluid else ""
        states.append(table[block, variant] + suffix)
    return [states[0].replace("bedrock", "deepslate"), *states[1:]]


def plain(states):
    """Without what depends on a block's neighbours: a leaf's distance, and an ore's rock."""
    return [re.sub(r"\[distance=.*|deepslate_(?=\w+_ore)", "", state) for state in states]


def biome_at(folder, x, z):
    biomes = chunk_at(folder, x, z).get_section(4)["biomes"]
    palette, place = [str(name) for name in biomes["palette"]], z % 16 // 4 * 4 + x % 16 // 4
    bits = (len(palette) - 1).bit_length()
    return palette[bits and biomes["data"][place // (64 // bits)] >> place % (64 // bits) * bits & (1 << bits) - 1]


def test_anvil_parser_reads_back_the_same_blocks(island, exported):
    random, meta = np.random.default_rng(1), island.read("water_meta")
    flowing = np.argwhere(((meta > 0) & (meta < 8)).any(axis=0))
    anywhere = np.stack([random.integers(side, size=25) for side in meta.shape[1:]], axis=1)
    seen = set()
    for z, x in [*random.choice(flowing, 25).tolist(), *anywhere.tolist(), (0, 0), (466, 700)]:
        found = plain(column(exported, x, z, range(16, 16 + 256)))
        assert found == expected_column(island, x, z), (x, z)
        seen |= set(found)
    assert {"minecraft:water[level=0]", "minecraft:water[level=1]"} <= seen
    assert column(exported, 0, 0, (62, 63, 319)) == ["minecraft:water[level=0]", *["minecraft:air"] * 2]


def test_prismarine_reads_back_the_same_blocks(island, exported):
    random, kinds = np.random.default_rng(4), island.read("water_kind")
    places = [(x, z) for kind in range(4) for z, x in random.choice(np.argwhere(kinds == kind), 6).tolist()]
    found = run_node("prismarine-provider-anvil", PRISMARINE, exported, [list(place) for place in places])
    for (x, z), blocks in zip(places, found["columns"], strict=True):
        states = [f"minecraft:{name}" + ("" if level is None else f"[level={level}]") for name, level in blocks]
        assert plain(states) == [re.sub(r"\[(?!level).*", "", state) for state in expected_column(island, x, z)]
    assert found["rules"]["waterSourceConversion"] == "false"


def test_many_states_falls_and_lava_survive_packing(island_copy, tmp_path):
    extra = [f"tile{index}" for index in range(40)]
    palette, random = (*palette_of(island_copy), *extra), np.random.default_rng(2)
    usable = [palette.index(name) for name in ("air", "molten", *["water"] * 20, *extra)]
    blocks = random.choice(usable, (64, 32, 32)).astype(np.uint8)
    meta = np.isin(blocks, usable[1:3]) * random.integers(1, 9, blocks.shape, np.uint8)
    world = with_voxels(island_copy, Window(512, 64, 32, 32), blocks, meta, palette)
    names = {name: f"minecraft:light[level={index},waterlogged=false]" for index, name in enumerate(extra)}
    out = export(world, "minecraft", tmp_path / "out", window=(515, 66, 20, 21), mapping=names)
    seen = set()
    for x, z in [(515 + step, 66 + step) for step in range(20)]:
        found = column(out, x, z, range(16, 16 + 80))
        assert found == expected_column(world, x, z, MAPPING["blocks"] | names)[:80]
        seen |= set(found)
    assert {f"minecraft:water[level={level}]" for level in range(9)} < seen
    assert any(name.startswith("minecraft:lava[level=") for name in seen)
    assert [path.name for path in (out / "region").iterdir()] == ["r.1.0.mca"]


def test_biomes_are_ours(island, exported):
    biomes, random = island.read("biome", step=4), np.random.default_rng(3)
    for index in np.unique(biomes):
        z, x = random.choice(np.argwhere(biomes == index)).tolist()
        name = island.biomes[index]
        assert biome_at(exported, 4 * x, 4 * z) == MAPPING["biomes"].get(name, "minecraft:beach"), name


def test_a_users_biome_for_a_material_still_wins(island, tmp_path):
    (tmp_path / "mine.toml").write_text('[biomes]\nsea = "warm_ocean"')
    out = export(island, "minecraft", tmp_path / "out", window=(0, 0, 16, 16), mapping=tmp_path / "mine.toml")
    assert biome_at(out, 4, 4) == "minecraft:warm_ocean"


def test_a_leaf_knows_its_distance_from_a_log_across_regions_and_one_without_a_log_persists(island_copy, tmp_path):
    log, leaf = (island_copy.palette.index(name) for name in ("birch_log", "pine_leaves"))
    blocks = np.zeros((64, 32, 64), np.uint8)
    blocks[50, 5, 29], blocks[50, 5, 30:38], blocks[50, 5, 27], blocks[51, 5, 27:30] = log, leaf, leaf, leaf
    world = with_voxels(island_copy, Window(480, 0, 64, 32), blocks, 0 * blocks)
    out = export(world, "minecraft", tmp_path / "out", window=(480, 0, 64, 32))
    found = [column(out, 480 + x, 5, [16 + 50])[0] for x in (27, *range(30, 38))]
    states = [f"distance={steps},persistent={str(steps == 7).lower()}" for steps in (4, 1, 2, 3, 4, 5, 6, 7, 7)]
    assert found == [f"minecraft:spruce_leaves[{state}]" for state in states]


def test_under_a_shallow_world_is_deepslate_with_ores_on_one_layer_of_bedrock(exported):
    chunk = chunk_at(exported, 320, 240)
    floor, *above = ([block.id for block in chunk.stream_blocks(section=section)] for section in range(-4, 1))
    assert set(floor[:256]) == {"bedrock"}
    rock = Counter(floor[256:] + [name for section in above for name in section])
    assert not {"bedrock", "diamond_ore", "iron_ore"} & set(rock) and rock["deepslate"] > 0.8 * rock.total()
    assert column(exported, 320, 240, [16]) == ["minecraft:deepslate"]
    assert rock["deepslate_diamond_ore"] and rock["deepslate_redstone_ore"]


def generator_of(folder):
    dimensions = nbtlib.load(folder / "level.dat")["Data"]["WorldGenSettings"]["dimensions"]
    return dimensions["minecraft:overworld"]["generator"]


@pytest.mark.parametrize("endless", [None, True])
def test_an_export_has_the_games_generator_and_ground_to_the_end_of_its_chunks(island, exported, tmp_path, endless):
    x, y, z = read_sidecar(exported)["spawn"].values()
    out = export(island, "minecraft", tmp_path / "out", window=(x // 16 * 16, z, 2, 2), endless=endless)
    generator = generator_of(out)
    assert generator["settings"] == generator["biome_source"]["preset"] == "minecraft:overworld"
    assert chunk_at(out, x, z).data["blending_data"]["max_section"].value == 20
    assert column(out, x | 15, z, (-64, 50, y + 9)) == ["minecraft:bedrock", "minecraft:stone", "minecraft:air"]


def test_the_level_spawns_on_dry_land_and_continues_the_sea(island, exported):
    data = nbtlib.load(exported / "level.dat")["Data"]
    x, y, z = (int(data[f"Spawn{axis}"]) for axis in "XYZ")
    ground, *body = column(exported, x, z, range(y - 1, y + 2))
    assert body == ["minecraft:air"] * 2 and not ground.startswith(("minecraft:air", "minecraft:water"))
    assert data["DataVersion"] == chunk_at(exported, x, z).version == 3700
    assert generator_of(exported)["settings"] == "minecraft:overworld", "its sea level is 63, the air over ours"
    # The world's last chunks are only partly its own.
    assert column(exported, 703, 470, (62, 63)) == ["minecraft:water[level=0]", "minecraft:air"]


def test_a_tall_world_is_lowered_and_one_too_tall_is_refused(tmp_path):
    world = bake({"size": 64, "sea_level": 45, "voxels": {"height": 512}}, tmp_path / "world")
    area, blocks = Window(0, 0, 32, 32), np.zeros((416, 32, 32), np.uint8)
    blocks[:340, 3, 4] = world.palette.index("stone")
    out = export(with_voxels(world, area, blocks, 0 * blocks), "minecraft", tmp_path / "out")
    lift = read_sidecar(out)["origin"]["y"]
    assert column(out, 4, 3, (lift, lift + 339, lift + 340)) == ["minecraft:stone"] * 2 + ["minecraft:air"]
    assert plain(column(out, 40, 40, range(lift, lift + 100))) == expected_column(world, 40, 40)[:100]
    layers = generator_of(out)["settings"]["layers"]  # the game's own sea would stand over ours
    assert layers[-1]["block"] == "minecraft:water" and sum(layer["height"] for layer in layers) == 64 + lift + 46
    blocks[390, 3, 4] = 1
    with pytest.raises(InputError, match="too tall for Minecraft"):
        export(with_voxels(world, area, blocks, 0 * blocks), "minecraft", tmp_path / "other")
