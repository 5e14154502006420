"""The `towns` section of a recipe, and the names that it gives."""

import pytest

from worldbake import InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.life.towns.names import name_town
from worldbake_pipeline.recipe.towns import wild


def test_only_two_presets_are_settled():
    assert {name for name in presets() if load_recipe(name, {}).towns.enabled} == {"survival", "frontier"}


@pytest.mark.parametrize(
    ("preset", "keys", "enabled"),
    [
        ("island", {"towns": True}, True),
        ("island", {"towns.spacing": 900}, True),
        ("survival", {"towns": False}, False),
    ],
)
def test_towns_can_be_asked_for_and_turned_off(preset, keys, enabled):
    recipe = load_recipe(preset, keys)
    assert recipe.towns.enabled == enabled and load_recipe(recipe.model_dump(mode="json"), {}) == recipe


def test_a_file_changes_one_list_of_a_style(tmp_path):
    (tmp_path / "slate.toml").write_text('[materials]\nroof = "dark_brick"\n')
    (tmp_path / "world.toml").write_text('[towns.styles.timber]\nfile = "slate.toml"\n')
    materials = load_recipe(tmp_path / "world.toml", {}).towns.styles["timber"].materials
    assert (materials.roof, materials.wall) == (("dark_brick",), wild().styles["timber"].materials.wall)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("styles.adobe.materials.roof", "sandstone straw", r"towns.styles.adobe.materials.roof: straw_planks is not"),
        ("styles.adobe.materials.wall", "{brick}", "towns.styles.adobe.materials: there is no material called brick"),
        ("styles.adobe.lane", "{wood.__class__}", "braces must hold the name of a material"),
        ("props.lamp.legend.l", "lanturn", "towns.props.lamp.legend: lanturn is not in the palette.*lantern"),
        ("props.lamp.layers", ["s", "ff"], "all must have the same number of rows"),
        ("props.lamp.layers", ["s", "x"], "x is not in the legend"),
        ("buildings.inn.furniture", "tabel", "tabel is not among towns.furniture.*table"),
        ("buildings.inn.storeys", [2, 60], "storeys"),
    ],
)
def test_a_mistake_is_named(key, value, message):
    with pytest.raises(InputError, match=message):
        load_recipe("island", {f"towns.{key}": value})


def test_names_suit_the_place_and_never_repeat():
    sets, taken = wild().names, set()
    for key in range(3000):
        taken.add(name_town(sets.values(), 12, "harbour", key, taken))
    assert len(taken) == 3000
    assert name_town(sets.values(), 0, "mountain", 1, ()).endswith(sets["northern"].ends["mountain"])
