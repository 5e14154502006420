"""A world that is grown in any order is the whole bake."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from tests.bake.growing import STRIP, grow_at_random
from tests.support import SMALL, assert_same_regions, assert_same_world, worldbake, write_geotiff
from worldbake import InputError, Layer, Step, bake, grow, open_world
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.stages import streams
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.terrain.hydrology.river_table import catchment

REFINED = {"size": [760, 500], "region_size": 256, "landscape.resolution": 64, "landscape.relief": 60}
FEATURES = [
    {"kind": "ridge", "path": [[200, 150], [560, 190]], "height": 50},
    {"kind": "river", "path": [[380, 230], [300, 330], [250, 480]]},
    {"kind": "site", "name": "town", "at": [512, 256], "radius": 24},
    {"kind": "road", "path": [[230, 250], [490, 262]], "routed": True},
]
SPRING = {"fluid": "molten", "at": "crater", "radius": 6, "stream": 150}


def hills(folder):
    heights = 500 + 1500 * ndimage.gaussian_filter(np.random.default_rng(2).normal(size=(32, 48)), 3)
    return write_geotiff(folder / "hills.tif", heights.astype(np.float32), 64.0)


WORLDS = {
    "sketch": lambda _: ("island", REFINED | {"features": FEATURES, "spawn": "town"}),
    "volcano": lambda _: ("volcanic", {"size": [2304, 160], "fluids.springs": [SPRING]}),
    "amplified file": lambda folder: (hills(folder), {"landscape.amplify": 16, "landscape.resolution": 64}),
    "file": lambda folder: (hills(folder), {"landscape.amplify": 12, "landscape.stream_power.strength": 0}),
}


@pytest.mark.slow
def test_random_orders_with_kills_and_two_growers_give_the_whole_bake(tmp_path):
    with bake("island", tmp_path / "whole", overrides=STRIP | {"voxels.bare": True}) as whole:
        assert check_world(whole.path) == []
        grow_at_random(whole, tmp_path / "grown", 1, 2)


@pytest.mark.slow
@pytest.mark.parametrize("kind", WORLDS)
def test_growth_needs_nothing_but_the_world(kind, tmp_path):
    (inputs := tmp_path / "inputs").mkdir()
    source, keys = WORLDS[kind](inputs)
    with bake(source, tmp_path / "whole", overrides=keys | {"region_size": 256}) as whole:
        first, *rest = whole.baked
        random.Random(kind).shuffle(rest)
        with bake(source, tmp_path / "first", overrides=keys | {"region_size": 256}, area=first) as world:
            assert not world.complete
        folder = shutil.copytree(tmp_path / "first", tmp_path / "moved", ignore=shutil.ignore_patterns("bake-cache"))
        shutil.rmtree(inputs), shutil.rmtree(tmp_path / "first")
        with ThreadPoolExecutor(2) as growers:
            list(growers.map(lambda region: grow(folder, region, workers=1).close(), rest))
        with open_world(folder) as world:
            assert_same_world(whole, world)
            assert (world.spawn, world.manifest.land) == (whole.spawn, None)


@pytest.mark.slow
def test_a_world_too_large_for_one_table_keeps_its_streams_by_tile(tmp_path, monkeypatch):
    keys = REFINED | {"voxels.bare": True}
    with bake("island", tmp_path / "joined", overrides=keys) as joined:
        monkeypatch.setattr(streams, "MAX_JOINED_CELLS", 0)
        with bake("island", tmp_path / "tiled", overrides=keys) as tiled:
            assert tiled.complete and tiled.manifest.land.stream_files
            assert_same_world(joined, tiled)


def test_the_work_for_an_area_is_the_same_in_a_world_of_any_size(tmp_path):
    recipes = [load_recipe("island", {"size": size, "area": [5120, 5120, 1024, 1024]}) for size in (8192, 131_072)]
    for recipe in recipes:
        stages = make_plan(recipe, tmp_path).stages
        assert [len(stages[name].tasks) for name in ("refinement", "streams", "regions")] == [4, 0, 1]
        assert catchment(recipe) == catchment(load_recipe("island", {"size": 2048}))


def test_a_python_step_must_be_given_again(tmp_path):
    depth = Layer("depth", "float32", "metres")
    step = Step("depth", lambda _, maps: {"depth": -maps["height"]}, reads=["height"], writes=[depth])
    bake("island", tmp_path, overrides=SMALL | {"voxels.bare": True}, area=(0, 0, 1, 1), steps=[step]).close()
    with pytest.raises(InputError, match="baked with the Python step depth"):
        grow(tmp_path, (300, 0, 1, 1))
    other = replace(step, function=lambda _, maps: {"depth": maps["height"]})
    for steps in ([other], [replace(step, version="2")], [step, replace(other, name="more")]):
        with pytest.raises(InputError, match=r"the step (depth has changed|more is new) since it was baked"):
            grow(tmp_path, (300, 0, 1, 1), steps=steps)
    with grow(tmp_path, (300, 0, 1, 1), steps=[step]) as world:
        assert np.array_equal(world.read("depth", 256, 0, 9, 9), -world.read("height", 256, 0, 9, 9))


@pytest.mark.parametrize(
    ("area", "words"),
    [
        ((0, 0, 0, 5), "area: "),
        ((900, 0, 5, 5), "outside the world's 701 × 467"),
        ("north", "area: "),
        ((1, 2), "area: "),
    ],
)
def test_a_bad_area_is_refused(partial_island, area, words):
    with pytest.raises(InputError, match=words):
        grow(partial_island.path, area)


@pytest.mark.slow
def test_the_command_line_grows_a_world_once(island, partial_folder):
    assert "regions" in worldbake("grow", partial_folder, "--area", "600,0,10,10").stdout
    assert "baked already" in worldbake("grow", partial_folder, "--area", "600,0,10,10").stdout
    with open_world(partial_folder) as world:
        assert len(world.baked) == 4
        assert_same_regions(world, island)
