"""Temperature, biomes, and the ground that they give."""

import os

import numpy as np
import pytest
from scipy import ndimage

from tests.support import SMALL, write_geotiff
from worldbake import InputError, bake
from worldbake_pipeline.bake.draft import draft_maps
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import sea_level_temperature, temperature_model
from worldbake_pipeline.life.environment import with_banks
from worldbake_pipeline.pictures.ground import ground_colours
from worldbake_pipeline.store.reading.life import block_table

pytestmark = pytest.mark.slow


def degrees(world):
    return world.read("temperature") / 4 - 28


def share(world, *names):
    return np.isin(world.read("biome"), [world.biomes.index(name) for name in names])[
        world.read("water_kind") == 0
    ].mean()


def top_blocks(world):
    """The id of each column's highest block of terrain."""
    blocks = world.read("blocks")
    tops = len(blocks) - 1 - block_table(world.manifest).terrain[blocks[::-1]].argmax(axis=0)
    return np.take_along_axis(blocks, tops[None], 0)[0]


def test_the_documented_biomes_and_block_ids_exist(island):
    assert {"forest", "grassland", "taiga", "tundra", "desert", "savanna", "rainforest", "wetland"} < set(island.biomes)
    first = (
        "air",
        "bedrock",
        "deepslate",
        "stone",
        "dirt",
        "grass",
        "sand",
        "gravel",
        "mud",
        "snow",
        "water",
        "molten",
    )
    assert island.palette[:12] == first and island.manifest.block_kinds == island.block_kinds
    assert set(island.block_kinds.values()) == {"air", "ground", "ore", "wood", "leaves", "plant", "fluid", "built"}


def test_it_is_warm_in_the_south_and_cold_on_the_peak(island):
    heights, warmth = island.read("height").clip(0), degrees(island)
    south = np.broadcast_to(np.linspace(-0.5, 0.5, len(heights))[:, None], heights.shape)
    terms = np.column_stack([np.ones(heights.size), south.ravel(), heights.ravel() / island.manifest.land_range[1]])
    assert np.linalg.lstsq(terms, warmth.ravel())[0] == pytest.approx([16, 12, -30], abs=0.6)


@pytest.mark.parametrize(
    ("climate", "biomes"),
    [
        ({"warmth": 30, "cooling": 5, "runoff": 150}, ["desert"]),
        ({"warmth": 28, "cooling": 5, "runoff": 2500}, ["rainforest"]),
        ({"warmth": -3, "gradient": 0}, ["tundra", "snowfield"]),
    ],
    ids=lambda value: str(value[0]) if isinstance(value, list) else "",
)
def test_the_climate_decides_the_biomes_and_the_picture_shows_their_blocks(tmp_path, climate, biomes):
    world = bake("island", tmp_path, overrides={"size": 256, "climate": climate})
    inland = 1 - share(world, "cold_beach", "beach", "palm_beach", "mire", "wetland")  # these go by their site
    assert share(world, *biomes) > 0.6 * inland
    dry = (world.read("water_kind") == 0) & (world.read("cave_mouth") == 0)
    apart = np.abs(
        ground_colours(world, world.manifest.window)
        - block_table(world.manifest).colours[top_blocks(world)].astype(int)
    )
    assert np.quantile(apart.max(axis=2)[dry], 0.7) < 30  # the picture blends what a block must choose between
    if biomes == ["desert"]:
        assert (top_blocks(world)[dry] == world.palette.index("desert_sand")).mean() > 0.4
        cactus = world.read("blocks") == world.palette.index("cactus")
        beside = ndimage.binary_dilation(cactus, ndimage.generate_binary_structure(2, 1)[None]) & ~cactus
        assert cactus.any() and not world.read("blocks")[beside].any()


@pytest.mark.parametrize(("low", "high", "snow"), [(170, 240, 0), (3600, 4200, 1)])
def test_real_land_has_snow_by_its_real_height(tmp_path, low, high, snow):
    z, x = np.mgrid[:96, :96]
    heights = (low + (high - low) * (x + 30 * np.sin(z / 20) + 30) / 156).astype("f4")
    world = bake(write_geotiff(tmp_path / "land.tif", heights, 30), tmp_path / "world")
    assert (world.read("splat")[..., 3] > 127)[world.read("water_kind") == 0].mean() == pytest.approx(snow, abs=0.03)


def test_real_land_is_as_warm_as_its_latitude(tmp_path):
    heights = np.linspace(50, 90, 64 * 64, dtype="f4").reshape(64, 64)
    tropic, arctic = (
        degrees(bake(write_geotiff(tmp_path / f"{n}.tif", heights, 30, crs=crs), tmp_path / str(n))).mean()
        for n, crs in enumerate(("+proj=tmerc +lat_0=5", "+proj=tmerc +lat_0=70"))
    )
    assert tropic == pytest.approx(27.4, abs=1) and arctic == pytest.approx(-2.9, abs=1)


def test_a_recipe_adds_its_own_biome_species_block_and_ore(tmp_path):
    (tmp_path / "orchard.toml").write_text(
        'temperature = 14\nmoisture = 1.1\ntrees = 0.9\nturf = "moss"\nspecies.cherry = 1'
    )
    (tmp_path / "recipe.toml").write_text("""
        size = 384
        life.biomes.orchard.file = "orchard.toml"
        life.blocks.blossom = { kind = "leaves", colour = [240, 170, 200], fallback = "oak_leaves" }
        life.blocks.silver_ore = { kind = "ore", fallback = "stone" }
        life.ores.silver = { block = "silver_ore", depth = [0.2, 0.5], share = 0.01 }
        [life.species]
        cherry = { form = "broadleaf", block = "oak_log", leaves = "blossom", height = [5, 7], radius = [2, 3] }
    """)
    world = bake(tmp_path / "recipe.toml", tmp_path / "world")
    assert share(world, "orchard") > 0.05 and (world.instances()["species"] == world.species.index("cherry")).sum() > 30
    assert {world.palette.index(name) for name in ("blossom", "silver_ore", "moss")} < set(
        np.unique(world.read("blocks"))
    )
    assert check_world(world.path) == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"life.biomes.forest.turf": "gras"}, "biomes.forest.turf: gras is not among life.blocks. Did you mean grass"),
        ({"life.biomes.forest.species.ok": 1}, "biomes.forest.species: ok is not among life.species. Did you mean oak"),
        ({"life.biomes.bog": {"moisture": 2}}, "life.biomes.bog.temperature: Field required"),
        ({"life.biomes.bog.file": "absent.toml"}, "absent.toml: cannot be read"),
        ({"life.species.oak.block": "stone"}, "species.oak.block: must be a block that is wood"),
        ({"life.species.oak.radius": [2, 9]}, "life.species.oak.radius: should be less than or equal to 6"),
        ({"life.blocks.amber": {}}, "blocks.amber: a new block needs a fallback"),
        ({"life.blocks.oak_log.fallback": "birch_log"}, "the fallbacks go round in a circle"),
        ({"life.biomes.mire.site": "land", "life.biomes.wetland.site": "land"}, "none is left for the site marsh"),
        ({"life.species.kelp.block": "fern"}, "species.kelp.block: must be an aquatic block"),
        ({"life.species.fern.block": "kelp"}, "species.fern.block: must not be an aquatic block"),
        ({"life.species.oak.fruit": "aple"}, "species.oak.fruit: aple is not among life.blocks. Did you mean apple"),
    ],
)
def test_a_wrong_definition_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        load_recipe("island", keys)


def test_splat_rules_that_give_heights_follow_height():
    splat = load_recipe({"splat": {"snow": {"height": [0.8, 1]}}}).splat
    assert (splat.follows, splat.grass.height, splat.snow.slope) == ("height", (0, 0.45), (0, 0.35))
    assert (
        load_recipe({}).splat.follows
        == load_recipe("island", SMALL | {"splat.snow.height": [0.5, 1]}).splat.follows
        == "climate"
    )


def test_latitudes_set_the_edges_warmth_and_patches_depend_on_position_alone():
    recipe = load_recipe("frontier")
    model, whole = temperature_model(recipe, (0, 200), None), Window(0, 0, *recipe.size)
    expected = [sea_level_temperature(degrees) for degrees in (70, 35, 0)]
    assert model.rows(whole, 1)[[0, 30_720, -1]] == pytest.approx(expected, abs=0.01)
    wide, part = Window(40_000, 50_000, 900, 700), Window(40_301, 50_217, 99, 77)
    patches = model.patches(wide, 1)
    assert np.array_equal(patches[part.within(wide)], model.patches(part, 1)) and np.ptp(patches) > 1


def test_a_great_rivers_banks_count_as_water_and_a_brooks_do_not():
    ends = np.array([[[0, 4], [0, 4]], [[100, 100], [300, 300]], [[7, 6], [9, 8]], [[32, 32], [3, 3]]], float)
    x, z, surface = with_banks(ends)
    assert sorted(z[:, 0].round()) == [68, 100, 132, 300] and (x == [0, 4]).all()
    assert (surface[z[:, 0] < 200] == [7, 6]).all()


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("WORLDBAKE_TEST_SEEDS", 3))))
def test_survival_has_every_climate(seed, tmp_path):
    plan = make_plan(load_recipe("survival", {"seed": seed, "size": 1024}), tmp_path, refined=False)
    maps = draft_maps(plan)
    land, coast = maps["water_kind"] == 0, (maps["water_kind"] == 1) & (maps["height"] > -15)
    for number, (name, biome) in enumerate(plan.recipe.life.biomes.items()):
        if biome.site in ("land", "sea"):
            assert (maps["biome"] == number)[land if biome.site == "land" else coast].mean() > 0.015, name
