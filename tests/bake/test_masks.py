"""Painted masks and the climate."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from tests.support import write_geotiff
from worldbake import InputError, bake
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.recipe.land import ClimateSettings
from worldbake_pipeline.terrain.landscape.precipitation import rainfall

pytestmark = pytest.mark.slow

SIZE = 512
WEST = np.tile(np.arange(SIZE) < SIZE // 2, (SIZE, 1))


@pytest.fixture
def paint(tmp_path):
    def baked(name, picture, **overrides):
        Image.fromarray(picture[::4, ::4].astype(np.uint8) * 255).save(tmp_path / "mask.png")
        overrides = {"size": SIZE, f"masks.{name}.file": tmp_path / "mask.png"} | overrides
        world = bake("island", tmp_path / "world", overrides=overrides)
        assert check_world(world.path) == []
        return world

    return baked


def test_land_lies_where_it_is_painted(paint):
    shape = np.zeros((SIZE, SIZE), bool)
    shape[60:450, 60:200] = shape[330:450, 60:440] = True
    assert ((paint("land", shape).read("water_kind") != 1) == shape).mean() > 0.94


def test_a_painted_map_gives_the_land_the_water_the_mountains_and_the_biomes(tmp_path):
    colours, picture = (
        {"skyblue": "sea", "green": "forest", "khaki": "desert", "grey": "mountains"},
        Image.new("RGB", (64, 64), "skyblue"),
    )
    boxes = {"green": (6, 6, 32, 44), "khaki": (32, 6, 58, 44), "grey": (6, 44, 58, 58), "skyblue": (14, 14, 24, 24)}
    for colour, box in boxes.items():
        picture.paste(colour, box)
    picture.save(tmp_path / "map.png")
    recipe = {"size": 256, "masks": {"land": {"file": tmp_path / "map.png", "legend": colours}}}
    world = bake(recipe, tmp_path / "world")
    kind, biome, height = (world.read(name) for name in ("water_kind", "biome", "height"))
    assert (kind[:12] == 1).all() and (kind[68:84, 68:84] == 2).all() and (kind[36:220, 36:220] != 1).all()
    for name, cells in (("forest", np.s_[104:168, 36:124]), ("desert", np.s_[36:168, 132:220])):
        assert (biome[cells][kind[cells] == 0] == world.biomes.index(name)).all()
    assert height[184:220, 36:220].mean() > 2 * height[104:150, 36:220].mean()
    assert len(world.lakes["x"]) == 1 and not len(world.deltas["x"])
    assert load_recipe(world.recipe).features == load_recipe(recipe).features
    assert check_world(world.path) == []


@pytest.mark.parametrize("name", ["uplift", "hardness"])
def test_ground_stands_high_where_it_is_painted(paint, name):
    def west_over_east(world):
        land = world.read("height").clip(0)
        return land[WEST].mean() / land[~WEST].mean()

    assert west_over_east(paint(name, WEST)) > 4 * west_over_east(paint(name, WEST, **{f"masks.{name}.invert": True}))


def test_rivers_and_woods_follow_the_painted_rain(paint):
    world = paint("rain", WEST)
    leafy = np.array([world.block_kinds[name] == "leaves" for name in world.palette])  # a desert has its cactus
    rivers, trees = world.read("water_kind") == 3, leafy[world.read("blocks")].any(axis=0)
    assert rivers[WEST].sum() > 2 * rivers[~WEST].sum()
    woods = np.isin(world.read("biome"), [world.biomes.index(name) for name in ("forest", "taiga", "rainforest")])
    assert trees[WEST].sum() > 3 * trees[~WEST].sum(), "the dry half has only cactus, and the trees on its banks"
    assert woods[WEST].sum() > 5 * woods[~WEST].sum()


def test_erosion_leaves_protected_ground_alone(paint, tmp_path):
    z, x = np.mgrid[:SIZE, :SIZE]
    heights = (200 + 0.2 * z + 25 * np.sin(x / 23) * np.cos(z / 31)).astype(np.float32)
    path = write_geotiff(tmp_path / "hills.tif", heights, 1.0)
    world = paint("protected", WEST, **{"landscape.file": path, "detail.limit": 5, "detail.noise": 1})
    moved = np.abs(world.read("height") - heights)
    away = ~ndimage.binary_dilation(world.read("water_kind") > 0, iterations=14)
    assert moved[away & (x < 240)].max() == 0
    assert moved[away & (x > 270)].mean() > 0.1


def test_a_missing_mask_is_named_before_any_work(tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.png"):
        bake("island", tmp_path / "world", overrides={"masks.land.file": tmp_path / "nowhere.png"})
    assert not (tmp_path / "world").exists()


@pytest.mark.parametrize(("wind", "wet_side"), [(270, slice(60, 100)), (90, slice(100, 140))])
def test_a_range_draws_rain_and_casts_a_shadow(wind, wet_side):
    ridge = np.tile(np.exp(-(((np.arange(200) - 100) / 14) ** 2)), (200, 1)).astype(np.float32)
    rain = rainfall(ridge, np.ones(ridge.shape, bool), ClimateSettings(wind=wind), None)
    assert rain.mean() == pytest.approx(1)
    assert rain[:, wet_side].mean() > 1.6 * rain[:, ::-1][:, wet_side].mean()


def test_a_dry_basin_fills_only_as_far_as_evaporation_allows(tmp_path):
    z, x = np.mgrid[:301, :301]
    distance = np.hypot(x - 150, z - 150)
    bowl = write_geotiff(tmp_path / "bowl.tif", (150 - 0.3 * np.abs(distance - 120) + 0.01 * x).astype(np.float32), 1.0)

    def lake(runoff):
        overrides = {"climate": {"runoff": runoff, "evaporation": 2000, "orographic": 0}, "rivers.catchment": 20}
        world = bake(bowl, tmp_path / str(runoff), overrides=overrides | {"lakes.fill": True})
        assert check_world(world.path) == []
        return {name: column[0] for name, column in world.lakes.items()}

    full, low, lower = lake(3000), lake(600), lake(150)
    assert full["outlet"] >= 0
    assert full["level"] > low["level"] > lower["level"]
    for runoff, closed in ((600, low), (150, lower)):
        assert closed["outlet"] == -1
        assert closed["inlets"] > 0
        assert closed["area"] * 2000 == pytest.approx(np.pi * 120**2 * runoff, rel=0.05)
