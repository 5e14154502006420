"""No key of a recipe is silently ignored by its kind of land."""

import re

import numpy as np
import pytest
from PIL import Image

from worldbake import InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.recipe.land import GeologySettings

BASE = {"landscape": {"base": [{"fbm": {}}]}}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    heights = (100 * np.indices((32, 32)).sum(axis=0)).astype("<u2")
    np.save("metres.npy", heights.astype(np.float32))
    heights.tofile("shades.raw")
    Image.fromarray(heights).save("shades.png")


@pytest.mark.parametrize(
    ("source", "overrides"),
    [
        *(("metres.npy", {f"masks.{name}": {"file": "shades.png"}}) for name in ("land", "uplift", "hardness")),
        ("metres.npy", {"geology.volcano": True}),
        ("metres.npy", {"landscape.land": 0.8}),
        ("metres.npy", {"landscape.mountains": 0.8}),
        ("metres.npy", {"landscape.relief": 80}),
        ("metres.npy", {"landscape.raw_size": 32}),
        ("metres.npy", {"landscape.box_units": "degrees"}),
        ("shades.png", {"landscape.relief": 80, "landscape.height_range": [0, 9]}),
        ("shades.png", {"landscape.height_unit": "ft", "landscape.height_range": [0, 9]}),
        (BASE, {"masks.land": {"file": "shades.png"}}),
        (BASE, {"landscape.land": 0.8, "landscape.height_range": [0, 9]}),
        ("island", {"landscape.spacing": 30}),
        ("island", {"landscape.sea": False}),
        ("island", {"lakes.fill": False}),
    ],
)
def test_a_key_without_effect_is_refused_unless_the_recipe_is_already_stored(source, overrides):
    with pytest.raises(InputError, match=rf"^--set: {re.escape(next(iter(overrides)))}: [^\n]+$"):
        load_recipe(source, overrides)
    stored = load_recipe(source, overrides, stored=True)
    assert load_recipe(stored.model_dump(mode="json"), stored=True) == stored


@pytest.mark.parametrize(
    ("source", "overrides"),
    [
        ("metres.npy", {"masks.rain.file": "shades.png", "masks.protected.file": "shades.png", "lakes.fill": False}),
        ("metres.npy", BASE | {"landscape.relief": 80}),
        ("shades.png", {"landscape.relief": 80}),
        ("shades.raw", {"landscape.raw_size": 32, "landscape.byte_order": "little"}),
        (BASE, {"landscape.land": 0.8, "landscape.relief": 80}),
    ],
)
def test_a_key_with_an_effect_is_kept(source, overrides):
    assert load_recipe(source, overrides) == load_recipe(source, overrides, stored=True)


def test_a_preset_lends_a_file_its_climate_and_the_result_can_be_baked_again():
    recipe = load_recipe("alpine", {"landscape.file": "metres.npy"})
    assert (recipe.geology, recipe.climate) == (GeologySettings(), load_recipe("alpine").climate)
    assert load_recipe(recipe.model_dump(mode="json")) == recipe


def test_a_feature_on_a_file_keeps_its_metres_at_any_size():
    site = {"kind": "site", "at": [10, 10], "radius": 2, "height": 2000}
    (scaled,) = load_recipe("metres.npy", {"features": [site], "drawn_size": 32, "size": 64}).features
    assert (scaled.at, scaled.radius, scaled.height) == ((20, 20), 4, 2000)
