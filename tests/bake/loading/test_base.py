"""Recipes that compose the toolkit."""

import json
from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from worldbake import DiamondSquare, FbmNoise, HeightMap, InputError, bake, flow_accumulation
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA
from worldbake_pipeline.toolkit.blend import blend
from worldbake_pipeline.toolkit.supplied_land import open_supplied_land

pytestmark = pytest.mark.slow

WORLD = Window(0, 0, 96, 64)
HILLS = [{"fbm": {"frequency": 3}}, {"island": {}}]
STILL = {"droplets.density": 0, "thermal.iterations": 0, "detail.noise": 0, "landscape.stream_power.strength": 0}


def recipe_of(base, **landscape):
    return {"size": [96, 64], "landscape": {"base": base, **landscape}}


def summed(*layers):
    with ExitStack() as files:
        return blend(load_recipe(recipe_of(list(layers))).landscape.base, 1, WORLD, files)(WORLD)


def given(recipe, **overrides):
    with open_supplied_land(load_recipe(recipe, overrides)) as (field, _):
        return field(WORLD)


def baked(folder, recipe, overrides=None):
    with bake(recipe, folder, overrides=overrides) as world:
        assert check_world(world.path) == []
        return {name: world.read(name) for name in ("height", "water_kind", "splat")}


def test_a_base_is_the_sum_of_weight_times_mask_times_pattern(tmp_path):
    noise, ramp = HeightMap.zeros(96, 64), np.tile(np.linspace(0, 1, 96), (64, 1))
    FbmNoise(5, octaves=3).generate(noise)
    np.save(tmp_path / "ramp.npy", 700 + 50 * ramp)
    Image.fromarray(np.uint8(np.indices((64, 96))[0] < 32) * 255).save(tmp_path / "north.png")
    south = {"file": tmp_path / "north.png", "invert": True}
    total = summed({"fbm": {"octaves": 3}, "seed": 5, "weight": -2}, {"file": tmp_path / "ramp.npy", "mask": south})
    assert_allclose(total, -2 * noise.data + ramp * (np.arange(64) >= 32)[:, None], atol=1e-5)
    cut = summed({"file": tmp_path / "ramp.npy", "mask": {"generator": lambda x, z: x / 95, "range": [0.4, 0.6]}})
    assert not cut[:, :38].any()
    assert_allclose(cut[:, 58:], ramp[:, 58:], atol=1e-5)


def test_each_layer_draws_its_own_seed_from_the_recipe():
    assert summed({"fbm": {}}, {"fbm": {}, "weight": -1}).std() > 0.01
    assert not np.array_equal(given(recipe_of(HILLS), seed=1), given(recipe_of(HILLS), seed=2))


def test_land_relief_and_height_range_scale_a_base(tmp_path):
    heights = given(recipe_of(HILLS, land=0.3, relief=40))
    assert (heights > 0).mean() == pytest.approx(0.3, abs=0.01) and heights.max() == pytest.approx(40)
    heights = given(recipe_of(HILLS, height_range=[200, 260]))
    assert_allclose((heights.min(), heights.max()), (200, 260), atol=1e-3)
    np.save(tmp_path / "plain.npy", np.full((64, 96), 200.0))
    assert_allclose(given(recipe_of(HILLS, file=tmp_path / "plain.npy", relief=60)), heights, atol=1e-3)


@pytest.mark.parametrize(
    ("base", "land", "sea"),
    [(HILLS, 0, 1), (HILLS, 1, 0), ([{"voronoi": {}}], 1, 0), ([{"diamond_square": {}, "weight": 0}], 0.5, 0)],
)
def test_all_sea_all_land_and_flat_bases_bake(tmp_path, base, land, sea):
    assert (baked(tmp_path, recipe_of(base, land=land))["water_kind"] == SEA).mean() == sea


def test_each_erosion_can_be_off_on_or_tuned(tmp_path):
    recipe = recipe_of(HILLS, land=1, relief=60) | {"rivers": {"catchment": 1e9}, "lakes": {"least_area": 1e9}}

    def change(**settings):
        return baked(tmp_path, recipe, STILL | settings)["height"] - given(recipe)

    assert np.abs(change()).max() < 1e-3
    for key, mild, strong in (("droplets.density", 0.1, 1), ("thermal.iterations", 1, 20)):
        assert 0 < np.abs(change(**{key: mild})).mean() < np.abs(change(**{key: strong})).mean() / 2
    half, full = (change(**{"landscape.stream_power.strength": strength}) for strength in (0.5, 1))
    assert_allclose(2 * half, full, atol=0.5)
    drained = flow_accumulation(given(recipe) + full)
    assert full[drained > 30].mean() < 1.2 * full[drained == 1].mean() < 0


def test_custom_splat_rules(tmp_path):
    nowhere = {"height": [5, 6]}
    rules = {"grass": nowhere, "dirt": nowhere, "rock": nowhere, "snow": {"height": [-1, 2], "slope": [-1, 2]}}
    maps = baked(tmp_path, recipe_of(HILLS) | {"splat": rules})
    assert (maps["splat"][maps["water_kind"] == 0] == (0, 0, 0, 255)).all()


def test_the_region_size_changes_no_cell(tmp_path):
    recipe = {
        "size": [300, 270],
        "landscape": {"base": [*HILLS, {"diamond_square": {}}, {"voronoi": {}, "weight": 0.2}]},
    }
    small, large = (baked(tmp_path / str(side), recipe | {"region_size": side})["height"] for side in (256, 512))
    assert_array_equal(small, large)


class Cone:
    def generate(self, ground):
        with ground.edit() as heights:
            heights[:] = cone(*np.indices(heights.shape)[::-1] * ground.scale)


def cone(x, z):
    return -np.hypot(x - 48, z - 32)


def test_a_users_generator_is_keyed_by_what_it_produces(tmp_path):
    def key(generator):
        return make_plan(load_recipe(recipe_of([generator])), tmp_path).key("landscape")

    assert key(cone) == key(Cone()) == key(cone(*np.indices((64, 96))[::-1])) != key(lambda x, z: cone(z, x))
    assert key(DiamondSquare(4, roughness=0.7)) == key({"diamond_square": {"roughness": 0.7}, "seed": 4})


def test_a_users_generator_bakes_and_its_manifest_is_plain(tmp_path):
    heights = baked(tmp_path, recipe_of([{"generator": cone, "weight": 2}], relief=20), STILL)["height"]
    assert np.unravel_index(heights.argmax(), heights.shape) == (32, 48)
    stored = json.loads((tmp_path / "world.json").read_text())["recipe"]
    assert SizedRecipe.model_validate(stored).landscape.base[0].weight == 2
    assert_array_equal(baked(tmp_path / "again", stored)["height"], heights)


@pytest.mark.parametrize(
    ("generator", "cause"),
    [(lambda x, z: x * np.nan, "finite"), (lambda x, z: x[0], "shape"), (lambda x, z: None, "real numbers")],
)
def test_a_faulty_generator_is_refused_before_any_work(tmp_path, generator, cause):
    with pytest.raises(InputError, match=cause):
        bake(recipe_of([generator]), tmp_path / "world")
    assert not (tmp_path / "world").exists()


def test_stream_power_spares_protected_ground(tmp_path):
    Image.fromarray(np.uint8(np.indices((64, 96))[1] < 48) * 255).save(tmp_path / "west.png")
    recipe = recipe_of(HILLS, land=1, relief=60) | {"rivers": {"catchment": 1e9}, "lakes": {"least_area": 1e9}}
    settings = STILL | {"landscape.stream_power.strength": 1, "masks.protected.file": tmp_path / "west.png"}
    change = np.abs(baked(tmp_path / "world", recipe, settings)["height"] - given(recipe))
    assert change[:, :48].max() < 1e-3 and change[:, 48:].mean() > 0.5
