"""Side valleys and streams, level by level, in tiles."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.realism import maps_of, prepared, turning
from tests.support import assert_same_world, write_geotiff
from worldbake import bake, draft
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.stages.environment import load_environment
from worldbake_pipeline.bake.stages.refined_tiles import RefinedHeights
from worldbake_pipeline.bake.stages.rivers import load_trunks, network_record
from worldbake_pipeline.bake.stages.step_cache import cached_step_keys
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.resample import upsample_at
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.reading.network import read_streams
from worldbake_pipeline.terrain.hydrology import tiers
from worldbake_pipeline.terrain.hydrology.ground_samples import zones_at

pytestmark = pytest.mark.slow

FINE = {"size": 1024, "deltas.count": 0}  # a delta's channels would count as streams
COARSE = FINE | {"landscape.resolution": 64}


def ground(plan):
    return RefinedHeights(plan)(plan.window)


def tiles_of(plan, tier):
    return zip(plan.stages[tier.stage].tasks, plan.records(tier.stage), strict=True)


def figures(plan):
    maps = maps_of(plan, plan.window)
    length = network_record(plan).facts["river_length"] / (maps["water_kind"] != 1).sum()
    return turning([(maps["height"], maps["water_kind"] == 0)]), length, maps["height"].max()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return prepared("island", tmp_path_factory.mktemp("whole"), COARSE)


def test_a_coarse_global_grid_gives_the_valleys_and_streams_of_a_fine_one(whole, tmp_path):
    """The two grids give different land, whose streams differ by a tenth either way. So compare means over seeds."""

    def of_seeds(keys, seeds):
        return [figures(prepared("island", tmp_path / f"{len(keys)}-{seed}", keys | {"seed": seed})) for seed in seeds]

    turn, length, peak = np.mean([figures(whole), *of_seeds(COARSE, (2, 3))], axis=0)
    fine = np.mean(of_seeds(FINE, (1, 2, 3)), axis=0)
    assert turn >= max(0.9 * fine[0], 24)
    assert 0.9 * fine[1] <= length <= 1.4 * fine[1]
    assert peak == pytest.approx(fine[2], rel=0.12)
    assert whole.record("rivers").facts["river_length"] < 0.4 * network_record(whole).facts["river_length"]


def test_tiles_leave_no_step_and_break_no_stream(whole, tmp_path, monkeypatch):
    heights, rivers = ground(whole), network_record(whole).facts
    monkeypatch.setattr(tiers, "SMALL_WORLD_TILE", 512)
    monkeypatch.setattr(tiers, "COARSE_TILE", 512)
    tiled = prepared("island", tmp_path, COARSE)
    assert [len(tiled.stages[tier.stage].tasks) for tier in tiled.tiers] == [4, 4]
    assert np.abs(ground(tiled) - heights).max() < 1e-3
    tiles = [tile for tier in tiled.tiers for tile in tiles_of(tiled, tier)]
    tables = [(task.window, read_streams(tmp_path, record.files["tile"])) for task, record in tiles]
    crossings = sum(np.diff(tile.holds(one["x"], one["z"])[one["edges"]]).sum() for tile, one in tables)
    assert crossings >= 5, "streams cross the borders"
    assert network_record(tiled).facts["river_length"] == pytest.approx(rivers["river_length"], rel=0.001)
    assert network_record(tiled).facts["rivers"] == rivers["rivers"]
    one, other = (load_environment(plan) for plan in (whole, tiled))
    for name, most in (("smooth", 0.01), ("rainfall", 0.05), ("beach", 0.05)):
        assert np.abs(getattr(one, name)[:, :] - getattr(other, name)[:, :]).max() < most, name


def test_streams_never_change_the_rivers_that_they_join(whole):
    trunks, joined = (read_all(whole.folder, whole.record(name).files["network"])[0] for name in ("rivers", "streams"))
    for name in ("x", "z", "surface", "width", "depth"):
        column = trunks[f"rivers/{name}"]
        assert np.array_equal(column, joined[f"rivers/{name}"][: column.size])
    assert joined["rivers/order"].max() > trunks["rivers/order"].max()


@pytest.mark.parametrize("preset", ["island", "alpine"])
def test_refined_water_is_right_and_the_same_in_any_regions(preset, tmp_path):
    keys = {"size": [600, 420], "landscape.resolution": 64, "landscape.relief": 60, "seed": 4}
    one = bake(preset, tmp_path / "one", overrides=keys | {"region_size": 256})
    assert check_world(one.path) == []
    assert_same_world(one, bake(preset, tmp_path / "other", overrides=keys, workers=1))
    upper, lower = one.rivers["edges"].T
    plain, flow = np.bincount(upper)[upper] == 1, one.rivers["discharge"].astype(np.float64)
    assert (flow >= 0.99999 * np.bincount(lower[plain], flow[upper[plain]], flow.size)).all(), "no water is lost"


def test_no_shore_floods_a_river_that_runs_above_it(tmp_path):
    plan = prepared("fjords", tmp_path, {"size": 2560, "landscape.resolution": 160})
    (network, _, step), heights = load_trunks(plan), RefinedHeights(plan)
    rivers, (upper, lower) = network.rivers, network.rivers["edges"].T
    x, z = (np.rint(rivers[axis]).astype(np.int64) for axis in "xz")
    levels = network.bodies.levels[zones_at(network.bodies.grid, step, x, z)]
    is_wet = heights(plan.window)[z, x] + upsample_at(network.built, step, x, z) < levels
    water = np.where(is_wet, np.minimum(levels, rivers["surface"]), rivers["surface"])
    assert (water[lower] <= water[upper]).all()
    ends = np.setdiff1d(lower, upper)
    ends = ends[plan.window.grown(-1).holds(x[ends], z[ends])]  # the others leave the world
    assert (is_wet | (rivers["surface"] == levels))[ends].all() and is_wet[ends].mean() > 0.9


def test_other_beaches_need_no_new_erosion(whole):
    other = make_plan(load_recipe("island", COARSE | {"ground.beaches": 2}), whole.folder)
    assert cached_step_keys(other) == cached_step_keys(whole) and other.key("regions") != whole.key("regions")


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
