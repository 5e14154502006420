"""Users' steps that know the scale, the zones and the water, and that change the materials and the plants."""

import shutil

import numpy as np
import pytest
from scipy import ndimage

from tests.support import assert_same_world
from worldbake import InputError, Layer, Step, bake, run_weather
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.voxels.scale import world_scale

pytestmark = pytest.mark.slow

FIELD = {"kind": "zone", "name": "field", "outline": [[130, 70], [380, 70], [380, 190], [130, 190]]}
RECIPE = {"size": [512, 256], "cell_size": 2, "region_size": 256, "landscape": {"land": 0.8}, "features": [FIELD]}
SEEN = [Layer("seen_water", "uint8", ""), Layer("seen_surface", "float32", ""), Layer("seen_zone", "float32", "")]


def bank(window, maps):
    """Raise the field by 6 m, except within 20 m of water."""
    metres = ndimage.distance_transform_edt(maps["water_kind"] == 0) if maps["water_kind"].any() else np.inf
    rise = 6 * maps["zone:field"] * np.clip(metres * window.cell_size / 20 - 1, 0, 1)
    seen = {"seen_water": maps["water_kind"], "seen_surface": maps["water_surface"], "seen_zone": maps["zone:field"]}
    return seen | {"height": (maps["height"] + rise).astype("float32")}


def plough(window, maps):
    furrows = (maps["zone:field"] > 0.5) & (np.arange(window.x, window.east) % 32 < 16)
    return {"splat": np.where(furrows[..., None], np.uint8([0, 0, 3, 1]), maps["splat"])}


def orchard(window, maps):
    z, x = np.mgrid[window.z : window.south, window.x : window.east]
    trees = np.where((x % 8 == 0) & (z % 8 == 0), np.uint8(1 + window.species.index("cactus")), np.uint8(0))
    return {"plants": np.where(z > 200, trees, maps["plants"])}


STEPS = [
    Step(
        "bank",
        bank,
        reads=["height", "water_kind", "water_surface", "zone:field"],
        writes=["height", *SEEN],
        reach=21,
        after="erode",
    ),
    Step("plough", plough, reads=["splat", "zone:field"], writes=["splat"]),
    Step("orchard", orchard, reads=["plants"], writes=["plants"]),
]


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surface")
    with bake(RECIPE, folder / "plain") as plain, bake(RECIPE, folder / "own", steps=STEPS) as own:
        yield plain, own


def top_blocks(world, above=0):
    tops = world_scale(world.manifest).top_blocks(world.read("height")) + above
    return np.array(world.palette)[np.take_along_axis(world.read("blocks"), tops[None], 0)[0]]


def furrows_of(world):
    return (world.read("seen_zone") > 0.5) & (np.arange(512) % 32 < 16) & (world.read("water_kind") == 0)


def test_a_step_that_shapes_the_ground_sees_the_scale_the_zone_and_the_final_water(worlds):
    plain, own = worlds
    seen, zone, rise = own.read("seen_water"), own.read("seen_zone"), own.read("height") - plain.read("height")
    inland = plain.read("water_kind") != 1  # sea caves are cut later
    assert np.array_equal(seen[inland] > 1, plain.read("water_kind")[inland] > 1) and (seen == 3).any()
    assert np.array_equal(own.read("seen_surface")[seen > 1], own.read("water_surface")[seen > 1])
    assert (zone[110:150, 170:340] == 1).all() and not zone[:30].any()
    cells = ndimage.distance_transform_edt(seen == 0)
    assert np.median(rise[(zone == 1) & (cells > 20)]) == pytest.approx(6, abs=0.01)
    assert np.median(rise[(zone == 1) & (cells < 10)]) == 0


def test_voxels_and_plants_follow_its_splat_and_voxels_and_instances_its_plants(worlds):
    plain, own = worlds
    furrows, solid = furrows_of(own), own.read("cave_mouth") == 0
    assert (own.read("splat")[furrows] == [0, 0, 192, 63]).all() and not own.read("splat2")[furrows, :3].any()
    assert (top_blocks(plain)[furrows] == "grass").any() and not (top_blocks(own)[furrows & solid] == "grass").any()
    assert own.read("plants")[furrows].astype(bool).mean() < 0.3 * plain.read("plants")[furrows].astype(bool).mean()
    planted = own.read("plants")[201:] == 1 + own.species.index("cactus")
    assert planted.sum() > 20 and (top_blocks(own, 1)[201:][planted] == "cactus").all()
    assert not own.read("water_kind")[201:][planted].any() and len(own.instances(0, 201, 512, 55)["x"]) == planted.sum()
    assert check_world(own.path) == []


def test_weather_leaves_both(worlds, tmp_path):
    own = worlds[1]
    with run_weather(shutil.copytree(own.path, tmp_path / "w"), sky="rain") as wet:
        furrows, planted = furrows_of(own), own.read("plants")[201:] > 0
        assert np.array_equal(wet.read("splat")[furrows], own.read("splat")[furrows])
        assert np.array_equal(wet.read("plants")[201:][planted], own.read("plants")[201:][planted])
        assert not np.array_equal(wet.read("splat2"), own.read("splat2"))
    assert check_world(tmp_path / "w") == []


def test_a_rebake_sees_a_zone_renamed_and_equals_a_fresh_bake_in_another_region_size(worlds, tmp_path):
    corner = {"kind": "zone", "outline": [[20, 20], [90, 20], [90, 90]]}
    folder, swapped = tmp_path / "w", {"features": [FIELD | {"name": "other"}, corner | {"name": "field"}]}
    named = {"features": [FIELD, corner | {"name": "other"}]}
    bake(RECIPE, folder, overrides=swapped, steps=STEPS).close()
    with bake(RECIPE, folder, overrides=named, steps=STEPS) as world:
        assert_same_world(world, worlds[1])
    with bake(RECIPE, folder, overrides=named | {"region_size": 512}, steps=STEPS) as world:
        assert_same_world(world, worlds[1])


@pytest.mark.parametrize(
    ("declared", "function", "message"),
    [
        ({"reads": ["zone:feild"], "writes": ["plants"]}, plough, "reads: .* no zone called feild. Did you mean field"),
        ({"reads": ["zones"], "writes": ["plants"]}, plough, 'For a zone, read "zone:NAME"'),
        ({"writes": ["plants"], "after": "erode"}, plough, 'writes: plants: .*Set after="plants"'),
        ({"writes": ["biome"]}, plough, "writes: biome: .* may rewrite height, splat"),
        ({"writes": ["plants"]}, lambda window, _: {"plants": np.full(window.shape, 255, "u1")}, "plants: .*got 255"),
        ({"writes": ["splat"]}, lambda window, _: {"splat": np.zeros((*window.shape, 4), "u1")}, "must not all be 0"),
    ],
)
def test_a_wrong_step_is_named(worlds, tmp_path, declared, function, message):
    with pytest.raises(InputError, match=f"^step own: .*{message}"):
        bake(RECIPE, shutil.copytree(worlds[0].path, tmp_path / "w"), steps=[Step("own", function, **declared)])
