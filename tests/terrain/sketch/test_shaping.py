"""Drawn coasts, peaks, ridges, lakes and rivers, and the masks of land and uplift."""

import json

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy import ndimage

from tests.support import SMALL, assert_same_world
from tests.terrain.sketch.drawing import cells_on, measure, random_sketch
from worldbake import InputError, bake
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.export.common import water_features as waters
from worldbake_pipeline.terrain.landscape.generated import generate

pytestmark = pytest.mark.slow

BOUNDS = {
    "peak's error in height": 0.05,
    "peak's cells from its place": 25,
    "ridge's error in height": 0.15,
    "ridge's deepest pass": 0.5,
    "lake's point is dry": 0,
    "lake's dry share": 0.2,
    "lake's error in level": 0.01,
    "river's share over 12 cells from water": 0.1,
    "delta's cells from the mouth": 25,
    "site's metres from level": 0.25,
    "site's wet share": 0,
    "road's steepest over its grade": 1,
    "road's share neither paved nor bridged": 0,
    "road's wet cells": 0,
}
SQUARE = [[40, 40], [340, 40], [340, 340], [40, 340]]


def out_of_bounds(world):
    return {name: figure for name, figure in measure(world).items() if figure > BOUNDS[name]}


@pytest.mark.parametrize("seed", range(4))
def test_a_random_sketch_comes_out_as_drawn(seed, tmp_path):
    world = bake(random_sketch(seed, 512), tmp_path)
    assert measure(world).keys() == BOUNDS.keys()
    assert out_of_bounds(world) == {}
    assert check_world(tmp_path) == []


def test_the_harbour_comes_out_as_drawn_whatever_the_region_size(tmp_path):
    recipe = load_recipe("harbour", {"size": 600}).model_dump(mode="json")
    one, other = bake(recipe, tmp_path / "one"), bake(recipe | {"region_size": 256}, tmp_path / "other")
    assert_same_world(one, other)
    assert out_of_bounds(one) == {}


def test_the_harbour_as_it_ships_has_a_dry_town(tmp_path, caplog):
    assert out_of_bounds(bake("harbour", tmp_path, overrides={"voxels.bare": True})) == {}
    assert "water covers" not in caplog.text


def test_a_drawn_river_has_a_valley_and_tributaries_and_winds(tmp_path):
    path = [[256, 70], [256, 470]]
    land = {"kind": "land", "outline": [[40, 30], [470, 30], [470, 470], [40, 470]]}
    world = bake({"size": 512, "features": [land, {"kind": "river", "path": path}]}, tmp_path)
    height, rivers = world.read("height")[120:420], world.rivers
    assert min(height[:, 196:216].mean(), height[:, 296:316].mean()) > height[:, 250:262].mean() + 2
    near = (np.abs(rivers["x"] - 256) < 24) & (rivers["z"] > 100) & (rivers["z"] < 440)
    assert (np.bincount(rivers["edges"][:, 1], minlength=near.size)[near] > 1).sum() >= 4
    stem = ndimage.maximum_position(rivers["discharge"] * near, (rivers["z"] // 10).astype(int), range(10, 44))
    assert np.ptp(rivers["x"][np.ravel(stem)]) > 8
    assert not len(world.lakes["x"])


def above_forks(lines):
    """The exported reaches that have no fork upstream."""
    starts, ends = (np.array([line["properties"][end] for line in lines]) for end in ("from_node", "to_node"))
    below = (starts[:, None] == starts).sum(axis=1) > 1
    for _ in lines:
        below |= np.isin(starts, ends[below])
    assert below.mean() < 0.75
    return [line for line, is_below in zip(lines, below, strict=True) if not is_below]


def test_a_worlds_own_rivers_can_be_drawn_into_another(island, tmp_path):
    found = waters.rivers(island)
    lines = [waters.as_geojson(number, river, lambda points: points.round(3)) for number, river in enumerate(found)]
    (file := tmp_path / "rivers.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": lines}))
    world = bake("island", tmp_path / "world", overrides=SMALL | {"seed": 8, "features": [{"file": file}]})
    to_water = ndimage.distance_transform_edt(world.read("water_kind") == 0)
    drawn = np.concatenate([to_water[cells_on(feature["path"])] for feature in world.recipe["features"]])
    paths = shapely.MultiLineString([feature["path"] for feature in world.recipe["features"]])
    for line in above_forks(lines):  # below a fork, side channels and the branches of deltas are dropped
        assert shapely.distance(shapely.points(line["geometry"]["coordinates"]), paths).max() < 1.01
    assert sum(feature["delta"] for feature in world.recipe["features"]) == island.manifest.summary["deltas"]
    assert (drawn <= 12).mean() > 0.97
    assert (world.read("water_kind")[island.read("water_kind") == 3] != 1).mean() > 0.8  # on land, not just at sea
    assert check_world(world.path) == []


@pytest.mark.parametrize(
    "keys",
    [
        {"landscape": {"land": 1}},
        {"cell_size": 30},
        {"climate": {"runoff": 50, "evaporation": 3000}},
        {"geology": {"sea": "north", "plateau": 0.7}},
    ],
    ids=str,
)
def test_a_lake_and_a_river_that_ends_inland_hold_in_any_world(keys, tmp_path):
    metres = keys.get("cell_size", 1)
    features = [
        {"kind": "lake", "at": [200, 170], "radius": 24, "level": 9 * metres},
        {"kind": "river", "path": [[110, 220], [150, 260], [220, 250]]},
        {"kind": "peak", "at": [140, 120], "height": 40 * metres},
    ]
    assert out_of_bounds(bake({"size": 384, "features": features} | keys, tmp_path)) == {}
    assert check_world(tmp_path) == []


def test_land_lies_within_its_outline_and_a_hole_in_it_is_a_lake(tmp_path):
    hole = [[150, 150], [230, 160], [220, 230], [160, 220]]
    world = bake({"size": 384, "features": [{"kind": "land", "outline": SQUARE, "holes": [hole]}]}, tmp_path)
    kind, (z, x) = world.read("water_kind"), np.indices((384, 384))
    assert ((kind != 1) == shapely.intersects_xy(shapely.Polygon(SQUARE), x, z)).mean() > 0.94
    assert (kind[shapely.intersects_xy(shapely.Polygon(hole), x, z)] == 2).mean() > 0.8


def test_water_cannot_run_from_one_lake_up_to_another(tmp_path):
    features = [
        {"kind": "lake", "name": "Low", "at": [120, 190], "radius": 15, "level": 3},
        {"kind": "lake", "name": "High", "at": [240, 190], "radius": 15, "level": 12},
        {"kind": "river", "path": [[80, 190], [330, 190]]},
    ]
    with pytest.raises(InputError, match=r'the lake "Low" at \[120, 190\] drains into the lake "High"'):
        bake({"size": 384, "features": features}, tmp_path)


def painted(folder, **pictures):
    for name, picture in pictures.items():
        Image.fromarray((255 * picture).astype(np.uint8)).save(folder / f"{name}.png")
    return {name: {"file": folder / f"{name}.png"} for name in pictures}


@pytest.mark.parametrize("seed", (1, 2))
def test_painted_plains_are_low_and_the_summit_is_on_white(seed, tmp_path):
    z, x = np.indices((512, 512))
    uplift, land = np.clip(1.5 - np.hypot(x - 340, z - 180) / 60, 0, 1), np.hypot(x - 256, z - 256) < 235
    masks = painted(tmp_path, uplift=uplift, land=land, rain=0.5 * (x > 200))
    heights = generate(load_recipe({"seed": seed, "size": 1024, "landscape": {"relief": 600}, "masks": masks})).heights
    assert (np.percentile(heights[land & (uplift == 0)], [50, 95]) < [30, 60]).all()
    assert heights[land & (x < 180)].max() < 60  # where no rain falls
    assert uplift.flat[heights.argmax()] > 0.9
    assert heights.max() == pytest.approx(600, rel=0.05)


def test_black_amid_painted_land_is_a_lake_and_dry_plains_are_desert(tmp_path):
    z, x = np.indices((384, 384))
    land = (np.hypot(x - 192, z - 192) < 170) & (np.hypot(x - 250, z - 180) > 25)
    masks = painted(tmp_path, land=land, uplift=1.0 * (np.hypot(x - 250, z - 90) < 40), rain=0.5 * (x > 160))
    world = bake({"size": 384, "masks": masks}, tmp_path / "world")
    assert world.read("water_kind")[180, 250] == 2
    assert (world.read("biome")[150:260, 60:130] == world.biomes.index("desert")).mean() > 0.8
