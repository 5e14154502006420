"""Life in the water, ice, fruit and wild crops, on an island that runs from pack ice to reefs."""

import shutil

import numpy as np
import pytest
from scipy import ndimage

from tests.export.luanti_server import ServerRun
from worldbake import bake, export, fluids, open_world, run_weather
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.aquatic import CALM, water_plants
from worldbake_pipeline.life.tree_shapes import AXES, LOOK, PART, WOOD, shapes_of
from worldbake_pipeline.pictures.preview import render
from worldbake_pipeline.recipe.life import STORED, LifeSettings, built_in_life
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import world_scale

pytestmark = pytest.mark.slow


class Land:
    def __init__(self, world):
        self.world, self.palette = world, block_table(world.manifest).palette
        self.blocks, self.states, self.plants = map(world.read, ("blocks", "block_state", "plants"))
        tops = column_tops(world_scale(world.manifest), world.read("height"), world.read("water_surface"))
        (self.ground, self.water), self.kind = tops, world.read("water_kind")
        self.depth, self.degrees = self.water - self.ground, world.read("temperature") / 4 - 28

    def cells(self, *species):
        return np.isin(self.plants, [self.world.species.index(name) + 1 for name in species])

    def voxels(self, block):
        found = np.unravel_index(np.flatnonzero(self.blocks == self.palette[block]), self.blocks.shape)
        assert len(found[0]), block
        return found

    def names(self, y, z, x):
        return set(np.array(self.world.palette)[self.blocks[y, z, x]])


@pytest.fixture(scope="module")
def land(survival):
    return Land(survival)


def test_each_grows_at_its_depth_and_warmth_and_the_water_is_at_rest(land):
    for name in ("kelp", "seagrass", "coral", "sea_fan", "sea_rock", "water_lily", "ice"):
        cells, plant = land.cells(name), built_in_life().species[name]
        assert cells.sum() > 20, name
        for values, (least, most) in ((land.depth, plant.depth), (land.degrees, plant.temperature)):
            assert least <= values[cells].min() and values[cells].max() <= most, name
    assert (land.kind[land.cells("kelp", "coral")] == 1).all() and (land.kind[land.cells("water_lily")] > 1).all()
    assert land.degrees[land.cells("kelp")].mean() + 10 < land.degrees[land.cells("coral")].mean()
    assert land.cells("ice", "iceberg")[(land.kind == 1) & (land.degrees < -2)].mean() > 0.7
    assert check_world(land.world.path) == []


def test_plants_stay_under_the_surface_and_ice_and_lilies_lie_on_it(land):
    for block, bearers in (("kelp", {"kelp"}), ("coral", {"coral"}), ("coral_fan", {"coral"})):
        y, z, x = land.voxels(block)
        assert (land.ground[z, x] < y).all() and (y < land.water[z, x]).all()
        raised = y > land.ground[z, x] + 1
        assert land.names(y[raised] - 1, z[raised], x[raised]) == bearers
    y, z, x = land.voxels("lily_pad")
    assert land.names(y - 1, z, x) == {"water"} and (y == land.water[z, x] + 1).all()
    z, x = np.nonzero(land.cells("ice"))
    assert land.names(land.water[z, x], z, x) == {"ice"} and "ice" not in land.names(land.water[z, x] - 1, z, x)
    assert len(set(land.states[land.voxels("coral")])) == 6


def test_the_seas_differ_and_their_floors_are_mixed(land):
    biomes, (z, x) = np.array(land.world.biomes)[land.world.read("biome")], np.nonzero(land.kind == 1)
    seas = ["frozen_ocean", "cold_ocean", "ocean", "lukewarm_ocean", "warm_ocean"]
    assert sorted(set(biomes[z, x]), key=lambda name: land.degrees[biomes == name].mean()) == seas
    floors = np.array(land.world.palette)[land.blocks[land.ground[z, x], z, x]]
    assert min((floors == name).mean() for name in ("sand", "gravel", "mud")) > 0.05
    assert ((floors == "sand") & (land.plants[z, x] == 0)).mean() < 0.6, "bare sand; Luanti's v7 has 86%"


def test_nothing_grows_or_freezes_beside_a_step_in_the_water():
    life, window = built_in_life(), Window(0, 0, 64, 64)
    water = np.where(np.arange(64) < 32, 20, 18).astype(np.int16) + np.zeros((64, 1), np.int16)
    maps = {"water_top": water, "ground_top": water - 3, "water_kind": np.full((64, 64), 3, np.uint8)}
    maps |= {"biome": np.full((64, 64), list(life.biomes).index("frozen_river")), "temperature": np.full((64, 64), 60)}
    frozen = water_plants(maps, window, 1, life) > 0
    assert (frozen == (abs(np.arange(64) - 31.5) > CALM)).all()


def test_fruit_hangs_on_its_tree_and_wild_crops_have_soil(land):
    y, z, x = land.voxels("apple")
    assert all(name.endswith(("_leaves", "_log")) for name in land.names(y + 1, z, x))
    y, z, x = land.voxels("cocoa")
    east, south = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])[land.states[y, z, x]].T
    assert land.names(y, z + south, x + east) == {"jungle_log"} and len(set(land.states[y, z, x])) == 4
    z, x = np.nonzero(land.cells("wild_wheat", "wild_potato", "wild_carrot"))
    assert land.names(land.ground[z, x], z, x) == {"farmland"}


def test_logs_lie_along_their_branches(land):
    wood = np.concatenate([rows[rows[:, PART] == WOOD] for rows in shapes_of(built_in_life().species["great_oak"])])
    (x, y, z), axes = wood[:, :PART].T, np.array([*AXES])[wood[:, LOOK]]
    assert (axes[(x == 0) & (z == 0) & (y < 5)] == "y").all()
    assert (axes[(abs(x) > 1) & (z == 0)] != "z").all() and (axes[(abs(z) > 1) & (x == 0)] != "x").all()
    assert (axes[np.hypot(x, z) > 1.5] != "y").mean() > 0.5

    trees = land.world.instances()
    trunks = np.zeros(land.plants.shape, bool)
    trunks[trees["z"], trees["x"]] = True
    y, z, x = land.voxels("jungle_log")
    for state, along, across in ((1, (1, 7), (7, 1)), (2, (7, 1), (1, 7))):  # each tree is turned, and its logs with it
        cells = z[land.states[y, z, x] == state], x[land.states[y, z, x] == state]
        in_line, beside = (ndimage.maximum_filter(trunks, size)[cells].sum() for size in (along, across))
        assert in_line > 3 * beside and in_line > 50


def test_edits_and_weather_keep_the_sea_whole(land, tmp_path):
    folder, edits, cells = shutil.copytree(land.world.path, tmp_path / "world"), [], []
    for name, foot in (("kelp", land.ground + 1), ("coral", land.ground + 1), ("ice", land.water)):
        z, x = np.argwhere(land.cells(name))[0].tolist()
        cells.append((x, int(foot[z, x]), z))
        edits.append({"x": x, "y": int(foot[z, x]), "z": z, "block": "water"})
    fluids.edit(folder, edits)
    with open_world(folder) as world:
        assert {*map(tuple, np.argwhere(world.read("plants") != land.plants))} == {(z, x) for x, _, z in cells}
        assert np.array_equal(world.read("height"), land.world.read("height"))
        assert np.array_equal(world.read("water_kind"), land.kind)
    baked = [land.palette.text(land.blocks[y, z, x], land.states[y, z, x]) for x, y, z in cells]
    fluids.edit(folder, [edit | {"block": block} for edit, block in zip(edits, baked, strict=True)])
    with run_weather(folder, "rain", steps=2) as world:
        wet = land.kind > 0
        assert np.array_equal(world.read("plants")[wet], land.plants[wet])
        assert np.array_equal(world.read("water_meta"), land.world.read("water_meta"))
    assert check_world(folder) == []


def disturb(land, species, random):
    """A window on the thickest bed of a species, and edits there: a drained pit, holes, dry weed, and poured water."""
    thickness = ndimage.uniform_filter(land.cells(species) * 1.0, 9)[24:-24, 24:-24]
    z, x = np.unravel_index(thickness.argmax(), thickness.shape)
    window, top = Window(int(x) + 8, int(z) + 8, 32, 32), int(land.water[z + 24, x + 24])
    low, edits = int(land.ground[z + 8 : z + 40, x + 8 : x + 40].min()), {}
    for down, across in np.ndindex(7, 7):
        z, x = window.z + 9 + down, window.x + 9 + across
        for y in range(low, top + 1):
            if {down, across} & {0, 6}:
                edits[x, y, z] = "stone"
            elif land.blocks[y, z, x] == land.palette["water"]:
                edits[x, y, z] = "air"
    for block, heights in (("air", (low, top + 2)), ("kelp", (low, top + 3)), ("water", (top + 1, top + 3))):
        cells = random.integers(
            (window.x + 16, heights[0], window.z + 10),
            (window.x + 22, heights[1], window.z + 22),
            (4 if block == "water" else 60, 3),
        )
        edits |= dict.fromkeys(map(tuple, cells.tolist()), block)
    return window, [{"x": x, "y": y, "z": z, "block": block} for (x, y, z), block in edits.items()]


def test_the_water_is_at_rest_after_edits_among_plants_and_ice_and_in_luanti_too(land, tmp_path):
    folder, random = shutil.copytree(land.world.path, tmp_path / "world"), np.random.default_rng(1)
    scenes = {name: disturb(land, name, random) for name in ("kelp", "coral", "ice", "water_lily")}
    fluids.edit(folder, [edit for _, edits in scenes.values() for edit in edits])
    assert check_world(folder) == []
    for name, (window, _) in scenes.items():
        out = export(folder, "luanti", tmp_path / name / "out", window=tuple(window))
        run = ServerRun(out, tmp_path / name, steps=15, wake=True)
        assert run.transformed == 0 and run.same("nodes", "nodes_after") and run.same("param2", "param2_after"), name


def test_a_recipe_may_have_its_own_blocks_of_these_names(tmp_path):
    own = {f"life.blocks.{name}": {"fallback": "stone"} for name in ("ice", "coral", "apple", "melon")}
    with bake("survival", tmp_path, overrides=own | {"size": 128}, workers=1) as world:
        assert not np.isin(world.read("blocks"), [world.palette.index(key.split(".")[2]) for key in own]).any()
    assert check_world(tmp_path) == []


def test_a_stored_world_gains_no_biome_or_species():
    stored = load_recipe("island").life.model_dump(mode="json")
    del stored["biomes"]["cold_beach"], stored["species"]["cocoa_tree"]
    del stored["biomes"]["rainforest"]["species"]["cocoa_tree"]
    assert LifeSettings.model_validate(stored, context=STORED).model_dump(mode="json") == stored
    assert "cocoa_tree" in LifeSettings.model_validate(stored).biomes["rainforest"].species


def test_the_map_shows_ice(land):
    picture, open_sea = render(land.world), (land.kind == 1) & (land.plants == 0)
    assert picture[land.cells("ice")].min(axis=1).min() > 150 > np.median(picture[open_sea].min(axis=1))
