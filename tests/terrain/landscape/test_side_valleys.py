"""Side valleys and streams, level by level, in tiles."""

from contextlib import closing

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.realism import maps_of, prepared, turning
from tests.support import assert_same_world, write_geotiff
from worldbake import bake, draft
from worldbake_pipeline.bake.stages import refinement
from worldbake_pipeline.bake.stages.refinement import RefinedHeights, tile_file
from worldbake_pipeline.bake.stages.rivers import network_record
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.terrain.hydrology.river_table import UnlevelledRivers
from worldbake_pipeline.terrain.hydrology.streams import link_streams

pytestmark = pytest.mark.slow

COARSE = {"size": 1024, "landscape.resolution": 64}


def ground(plan):
    with closing(RefinedHeights(plan)) as heights:
        return heights(plan.window)


def figures(plan):
    maps = maps_of(plan, plan.window)
    length = network_record(plan).facts["river_length"] / (maps["water_kind"] != 1).sum()
    return turning([(maps["height"], maps["water_kind"] == 0)]), length, maps["height"].max()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return prepared("island", tmp_path_factory.mktemp("whole"), COARSE)


def test_a_coarse_global_grid_gives_the_valleys_and_streams_of_a_fine_one(whole, tmp_path):
    (turn, length, peak), fine = figures(whole), figures(prepared("island", tmp_path, {"size": 1024}))
    assert turn >= max(0.9 * fine[0], 24)
    assert 0.9 * fine[1] <= length <= 1.4 * fine[1]
    assert peak == pytest.approx(fine[2], rel=0.12)
    assert whole.record("rivers").facts["river_length"] < 0.4 * network_record(whole).facts["river_length"]


def test_tiles_leave_no_step_and_break_no_stream(whole, tmp_path, monkeypatch):
    heights, length = ground(whole), network_record(whole).facts["river_length"]
    monkeypatch.setattr(refinement, "TILE", 512)
    tiled = prepared("island", tmp_path, COARSE)
    assert len(tiled.stages["refinement"].tasks) == 4
    assert np.abs(ground(tiled) - heights).max() < 1e-3
    rows = [
        read_all(tmp_path, tile_file(tiled, task.window))[0]["streams"] for task in tiled.stages["refinement"].tasks
    ]
    rows, trunks = np.concatenate(rows), read_all(tmp_path, tiled.record("rivers").files["unlevelled"])[0]
    assert (rows[:, :2] // 512 != rows[:, 3:] // 512).any(axis=1).sum() >= 5, "streams cross the borders"
    assert link_streams(rows, UnlevelledRivers.from_columns(trunks).graph)[1] == 0
    assert network_record(tiled).facts["river_length"] == pytest.approx(length, rel=0.03)


@pytest.mark.parametrize("preset", ["island", "alpine"])
def test_refined_water_is_right_and_the_same_in_any_regions(preset, tmp_path):
    keys = {"size": [600, 420], "landscape.resolution": 64, "landscape.relief": 60, "seed": 4}
    one = bake(preset, tmp_path / "one", overrides=keys | {"region_size": 256})
    assert check_world(one.path) == []
    assert_same_world(one, bake(preset, tmp_path / "other", overrides=keys, workers=1))
    upper, lower = one.rivers["edges"].T
    plain, flow = np.bincount(upper)[upper] == 1, one.rivers["discharge"].astype(np.float64)
    assert (flow >= 0.99999 * np.bincount(lower[plain], flow[upper[plain]], flow.size)).all(), "no water is lost"


def test_a_draft_does_not_wait_for_refinement(tmp_path):
    assert draft("island", tmp_path, overrides=COARSE).exists()
    assert not list(tmp_path.rglob("refinement*"))


def test_an_amplified_file_gains_valleys_and_streams_and_keeps_its_form(tmp_path):
    hills = ndimage.gaussian_filter(np.random.default_rng(2).normal(size=(40, 40)), 3)
    dem = write_geotiff(tmp_path / "hills.tif", (500 + 1500 * hills).astype(np.float32), 64.0)
    keys = {"landscape.file": dem, "landscape.amplify": 16, "landscape.resolution": 64, "voxels.bare": True}
    plain = bake("island", tmp_path / "plain", overrides=keys | {"size": 640, "landscape.stream_power.strength": 0})
    refined = bake("island", tmp_path / "refined", overrides=keys | {"size": 640})
    assert check_world(refined.path) == []
    before, after = (world.read("height") for world in (plain, refined))
    turns = [turning([(heights, np.ones(heights.shape, bool))]) for heights in (before, after)]
    assert turns[1] > 1.3 * turns[0]
    assert refined.summary["river_length"] > 3 * plain.summary["river_length"]
    assert np.abs(ndimage.gaussian_filter(after - before, 16)).max() < 0.08 * np.ptp(before)
