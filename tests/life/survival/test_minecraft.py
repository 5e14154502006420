"""What a play-through needs, read back with other people's code. The game itself cannot be run here."""

import json
import re
import shutil
import zlib
from collections import Counter

import nbtlib
import numpy as np
import pytest

from tests.export.minecraft.test_block_states import reader
from tests.export.reading import node_module, run_node
from tests.export.update.anvil_files import load, nbt_bytes, roots, write_region
from tests.export.update.updates import update
from worldbake import export, fluids
from worldbake_pipeline.export.common.mappings import built_in_mapping
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.export.minecraft.entities import PROFESSIONS
from worldbake_pipeline.export.minecraft.strongholds import PortalRoom, structure_set
from worldbake_pipeline.export.minecraft.terrain import MinecraftTerrain
from worldbake_pipeline.recipe.block_states import split_block
from worldbake_pipeline.recipe.exports import ExportOptions

pytestmark = pytest.mark.slow

GAME_DATA = """
const data = require("minecraft-data")("1.20.4");
const values = (state) => state.values ?? (state.type == "bool" ? ["true", "false"] : []);
const states = (block) => Object.fromEntries(block.states.map((state) => [state.name, values(state)]));
const blocks = Object.fromEntries(data.blocksArray.map((block) => [block.name, states(block)]));
const [entities, biomes] = [data.entitiesByName, data.biomesByName].map(Object.keys);
console.log(JSON.stringify({ blocks, entities, biomes }));
"""
DRAWN_CHUNKS = """
import(require("url").pathToFileURL(process.argv[1] + "/lib/index.js")).then(({ StructurePlacement }) => {
  const drawn = ([seed, keys]) => StructurePlacement.fromJson(keys).getPotentialStructureChunk(BigInt(seed), 9, 9);
  console.log(JSON.stringify(JSON.parse(process.argv[2]).map(drawn)));
});
"""


def bare(name):
    return str(name).removeprefix("minecraft:")


def registry(name):
    """The names in one of the game's registries, as Sandstone lists them."""
    listing = node_module("sandstone") / "src" / "arguments" / "generated" / "_registry" / f"{name}.ts"
    return set(re.findall(r"^ *'(.*)',$", listing.read_text(), re.MULTILINE))


def entity_chunks(folder):
    """The root of each record of entities/, by its position."""
    found = []
    for data in (path.read_bytes() for path in folder.glob("entities/*.mca")):
        starts = filter(None, (4096 * int.from_bytes(data[at : at + 3]) for at in range(0, 4096, 4)))
        found += [load(data[start + 4 : start + 4 + int.from_bytes(data[start : start + 4])]) for start in starts]
    return {tuple(map(int, root["Position"])): root for root in found}


def creatures(folder):
    return [entity for root in entity_chunks(folder).values() for entity in root["Entities"]]


def drawn_chunks(*seeds_and_sets):
    cases = [(str(seed), one["placement"]) for seed, one in seeds_and_sets]
    return run_node("deepslate", DRAWN_CHUNKS, node_module("deepslate"), json.dumps(cases))


@pytest.fixture(scope="module")
def exported(survival, tmp_path_factory):
    return export(survival, "minecraft", tmp_path_factory.mktemp("minecraft") / "world")


@pytest.fixture(scope="module")
def chunks(exported):
    return roots(exported)


@pytest.fixture(scope="module")
def block_at(exported, chunks):
    return reader(exported, chunks)


def test_all_that_we_can_write_exists_in_the_games_data(survival, exported, chunks):
    game, mapping = run_node("minecraft-data", GAME_DATA), built_in_mapping("minecraft")[1]
    states = MinecraftTerrain(survival, survival.manifest.window, ExportOptions(format="minecraft")).states.names
    assert len(states) > 700
    for name, properties in map(split_block, states):
        assert all(value in game["blocks"][bare(name)][key] for key, value in properties.items()), (name, properties)
    assert {bare(split_block(state)[0]) for state in states} <= game["blocks"].keys()
    assert set(map(bare, [*mapping["biomes"].values(), *mapping["herds"]])) <= set(game["biomes"])

    things = [thing for chunk in chunks.values() for thing in chunk["block_entities"]]
    spawned = {thing["SpawnData"]["entity"]["id"] for thing in things if "SpawnData" in thing}
    written = {one["id"] for one in creatures(exported)}
    animals = {*mapping["entities"].values(), *(name for herd in mapping["herds"].values() for name in herd)}
    animals |= {*mapping["mobs"].values()}
    assert spawned and set(map(bare, spawned | written | animals)) <= set(game["entities"])
    used = {bare(thing["LootTable"]) for thing in things if "LootTable" in thing}
    assert used and used <= set(map(bare, mapping["loot"].values())) <= registry("loot_tables")
    assert {"chest", "bed", "mob_spawner"} <= {bare(thing["id"]) for thing in things} <= registry("block_entity_types")
    assert set(PROFESSIONS) <= registry("villager_professions") and "shpr" in registry("worldgen_structure_pieces")


def test_herds_stand_on_open_ground_in_their_own_biomes(survival, exported, block_at):
    rise, found, biomes = read_sidecar(exported)["origin"]["y"], creatures(exported), survival.read("biome")
    assert len({tuple(one["UUID"]) for one in found}) == len(found)
    homes, kinds = Counter(), Counter(bare(one["id"]) for one in found)
    for (cx, cz), root in entity_chunks(exported).items():
        for one in root["Entities"]:
            x, y, z = (int(np.floor(value)) for value in one["Pos"])
            under, *body = (block_at(x, y - rise + up, z).partition("[")[0] for up in (-1, 0, 1))
            assert (x // 16, z // 16) == (cx, cz) and under not in ("air", "water"), one
            assert not any(re.search("water|stone|_log|planks|dirt|_block|fence", name) for name in body), (one, body)
            homes[bare(one["id"]), survival.biomes[biomes[z, x]]] += 1
    assert min(kinds[name] for name in ("cow", "sheep", "pig", "chicken")) >= 4, "a pair to breed, and to spare"
    assert 0.2 < len(found) / ((survival.read("water_kind") == 0).sum() / 256) < 0.6, "the game has 0.4 a chunk"
    assert all(biome != "rainforest" for name, biome in homes if name in ("goat", "llama"))


def test_villagers_have_beds(exported, block_at):
    villagers = [one for one in creatures(exported) if one["id"] == "minecraft:villager"]
    assert len(villagers) >= 2 and len({one["VillagerData"]["profession"] for one in villagers}) > 1
    rise, around = read_sidecar(exported)["origin"]["y"], np.indices((21, 9, 21)).reshape(3, -1).T - (10, 2, 10)
    for one in villagers[:6]:
        cells = np.floor(one["Pos"]).astype(int) - (0, rise, 0) + around
        assert any(re.search("_bed.*part=head", block_at(*cell)) for cell in cells.tolist())


def test_the_land_has_what_a_player_needs(chunks):
    sections = (section for chunk in chunks.values() for section in chunk["sections"])
    blocks = {bare(entry["Name"]) for section in sections for entry in section["block_states"]["palette"]}
    needs = "oak_log coal_ore iron_ore deepslate_diamond_ore lava water gravel sand sugar_cane wheat potatoes carrots"
    assert {*needs.split(), "spawner", "chest", "end_portal_frame", "kelp", "ice", "fire_coral_block"} <= blocks


def test_an_eye_of_ender_leads_to_twelve_frames_that_face_their_portal(exported, chunks, block_at):
    seed = int(nbtlib.load(exported / "level.dat")["Data"]["WorldGenSettings"]["seed"])
    sets = [json.loads(path.read_text()) for path in exported.glob("datapacks/*/data/*/worldgen/structure_set/*.json")]
    assert sets and json.loads((exported / "datapacks/worldbake/pack.mcmeta").read_text())["pack"]["pack_format"] == 26
    for one, (cx, cz) in zip(sets, drawn_chunks(*((seed, one) for one in sets)), strict=True):
        structures = chunks[cx, cz]["structures"]
        start, (east, _, south) = (
            structures["starts"][one["structures"][0]["structure"]],
            one["placement"]["locate_offset"],
        )
        assert (start["ChunkX"], start["ChunkZ"]) == (cx, cz)
        assert structures["References"][start["id"]].tolist() == [cz << 32 | cx]
        (x, z), (_, low, _, _, high, _) = (16 * cx + east, 16 * cz + south), map(int, start["Children"][0]["BB"])
        levels = np.arange(low, high + 1) - read_sidecar(exported)["origin"]["y"]
        [y] = [y for y in levels.tolist() if block_at(x + 2, y, z).startswith("end_portal_frame")]
        for along in (-1, 0, 1):
            ring = {"south": (along, -2), "north": (along, 2), "east": (-2, along), "west": (2, along)}
            for side, (across, down) in ring.items():
                assert re.match(f"end_portal_frame.*facing={side}", block_at(x + across, y, z + down))
            assert {block_at(x + along, y, z + down) for down in (-1, 0, 1)} == {"air"}


def test_a_structure_set_can_draw_any_chunk_with_any_seed():
    cases = [(0, (0, 0)), (-(2**63), (63, 31)), (2**63 - 1, (127, 128)), (-5, (700, 3))]
    sets = [(seed, structure_set(PortalRoom(16 * x, 16 * z, ()), seed)) for seed, (x, z) in cases]
    assert drawn_chunks(*sets) == [list(chunk) for _, chunk in cases]


def test_an_update_neither_doubles_nor_revives_animals_and_stocks_new_land(survival, exported, tmp_path):
    world, whole = shutil.copytree(survival.path, tmp_path / "world"), entity_chunks(exported)
    wild = [at for at, root in sorted(whole.items()) if len(root["Entities"]) == 4 and max(at) < 24 and min(at) > 7]
    (killed, grazing, buried), north_west = wild[:3], (128, 128, 256, 256)
    out = export(world, "minecraft", tmp_path / "out", window=north_west)

    # The game saves one herd without our tag, and deletes the record of one that has died.
    saved = entity_chunks(out)
    del saved[killed], saved[grazing]["worldbake"], saved[grazing]["Entities"][0]
    write_region(out / "entities/r.0.0.mca", {at: b"\2" + zlib.compress(nbt_bytes(one)) for at, one in saved.items()})
    rise, cells = (
        read_sidecar(out)["origin"]["y"],
        [whole[at]["Entities"][0]["Pos"] for at in (killed, grazing, buried)],
    )
    fluids.edit(world, [{"x": int(x), "y": int(y) - rise, "z": int(z), "block": "stone"} for x, y, z in cells])
    update(world, "minecraft", out, window=(128, 128, 320, 256))
    after, inside = entity_chunks(out), {at for at in whole if 8 <= at[0] < 28 and 8 <= at[1] < 24}
    assert after.keys() == inside - {killed} > saved.keys() and after[grazing] == saved[grazing]
    assert cells[2] not in [one["Pos"] for one in after[buried]["Entities"]], "it would suffocate"
    assert update(world, "minecraft", out, window=(128, 128, 320, 256)).backup is None


def test_discarding_changes_leaves_nothing_of_the_played_map(survival, tmp_path):
    out = export(survival, "minecraft", tmp_path / "out", window=(0, 0, 16, 16))
    played = ["dimensions/minecraft/overworld/region/r.0.0.mca", "entities/r.0.0.mca", "poi/r.0.0.mca"]
    played, kept = (
        [*played, "data/minecraft/world_gen_settings.dat"],
        ["players/data/a.dat", "data/minecraft/raids.dat"],
    )
    for name in played + kept:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(name)
    export(survival, "minecraft", out, window=(0, 0, 16, 16), discard_changes=True)
    assert all((tmp_path / "out.~1~" / name).exists() and not (out / name).exists() for name in played)
    assert all((out / name).exists() for name in kept)
