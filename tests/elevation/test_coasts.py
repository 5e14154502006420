"""Voids and zeros at a survey's edge become the sea where they are, and nowhere else."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from rasterio.transform import Affine
from rasterio.warp import Resampling, reproject
from scipy import ndimage

from tests.elevation.samples import baked, noise, raster, read
from worldbake import HeightMap
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA

Z, X = np.indices((96, 128))
FJORD = (np.abs(X - 64 - 6 * np.sin(Z / 8)) < 3) & (Z < 85)
HIGHLAND = 1200 + 150 * noise(1, Z.shape, 30)
BAY = np.hypot(X - 64, Z - 96)


def ground_of(tmp_path, heights, cell=90):
    return HeightMap.read(raster(tmp_path / "a.tif", heights, cell)).data


@pytest.mark.slow
@pytest.mark.parametrize("mean", [0, 22])
def test_a_low_noisy_coast_has_no_rays_of_shoal_or_combs_of_land(tmp_path, mean):
    ground = np.rint(mean + (Z - 50) / 10 + (2 + mean / 3) * noise(0, Z.shape, 4))
    world = baked(raster(tmp_path / "a.tif", np.where(50 + 2 * np.sin(X / 9) > Z, np.nan, ground), 90), tmp_path)
    offshore = world.read("height")[:40]
    assert (world.read("water_kind")[:48] == SEA).all()
    assert offshore.max() < -20 and np.abs(np.diff(offshore, axis=1)).max() < 3


@pytest.mark.parametrize("overview", [2048, 32])
@pytest.mark.parametrize(
    "inlet",
    [FJORD, np.abs(X - 64) < 3, np.abs(X - 64) < 10, (X - Z == 20) & (Z < 80)],
    ids=["fjord", "strait", "wide strait", "diagonal"],
)
def test_an_inlet_between_sheer_walls_is_sea(tmp_path, monkeypatch, overview, inlet):
    monkeypatch.setattr("worldbake_pipeline.elevation.raster.OVERVIEW_SIDE", overview)
    void = inlet | (Z < 24)
    heights = ground_of(tmp_path, np.where(void, np.nan, np.minimum(3 + 40.0 * (Z - 24) * (Z > 28), 900)))
    assert_array_equal(heights <= 0, void)


@pytest.mark.parametrize("seed", range(8))
def test_cliffs_between_coves_are_no_land_border(tmp_path, seed):
    void = (Z - 30 + 8 * noise(seed, Z.shape, 30) < 0) | FJORD
    void = ndimage.binary_propagation((Z == 0) & void, mask=void)
    cliffs = 3 + 400 * np.sin((X + 9 * seed) / 12) ** 2
    assert_array_equal(ground_of(tmp_path, np.where(void, np.nan, cliffs + Z / 20)) <= 0, void)


def test_a_steep_coast_with_no_low_ground_is_a_coast(tmp_path):
    inland = ndimage.distance_transform_edt(~(FJORD | (Z < 24)))
    heights = ground_of(tmp_path, np.where(inland > 0, np.minimum(110 * inland, HIGHLAND), np.nan))
    assert_array_equal(heights <= 0, inland == 0)


@pytest.mark.filterwarnings("ignore:.*under cliffs all round")
def test_a_void_that_opens_on_a_surveyed_sea_is_a_fjord_or_a_radar_shadow(tmp_path):
    inland, shadow = ndimage.distance_transform_edt(~(FJORD | (Z < 24))), np.hypot(X - 20, Z - 35) < 12
    ground = np.minimum(np.where(X < 45, 40, 90) * inland, HIGHLAND)
    heights = ground_of(tmp_path, np.where((FJORD | shadow) & (Z >= 24), np.nan, ground))
    assert (heights[FJORD] <= 0).all() and heights[35, 20] > 200


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"size": 384}, {"size": 384, "landscape__resolution": 96}])
def test_a_fjord_of_one_sample_stays_open_when_enlarged(tmp_path, keys):
    void = (Z < 24) | ((X == 64) & (Z < 85))
    path = raster(tmp_path / "a.tif", np.where(void, np.nan, np.minimum(3 + 20.0 * (Z - 24), 900)), 90)
    sea = baked(path, tmp_path, **keys).read("water_kind") == SEA
    assert_array_equal(sea[1::3, 1::3], void)
    assert ndimage.label(sea)[1] == 1


@pytest.mark.slow
@pytest.mark.parametrize(("level", "resolution"), [(0, 512), (0, 128), (400, 512)])
def test_level_water_grows_no_bars_when_enlarged(tmp_path, level, resolution):
    z, x = np.indices((32, 32))
    ashore = np.hypot(x - 16, z - 8) - 11
    ground = level + np.where(ashore > 0, np.where((ashore < 1) & (x % 5 == 0) & (level == 0), -4, 45 * ashore + 9), 0)
    world = baked(raster(tmp_path / "a.tif", ground), tmp_path, size=288, landscape__resolution=resolution)
    offshore = ndimage.minimum_filter(ashore <= 0, 3).repeat(9, 0).repeat(9, 1)
    assert (world.read("water_surface")[offshore] == level).all()


def with_margin(ground, profile):
    """Zeros down both sides, as a warp leaves them, and the share of the ground in each sample beyond them."""
    inside = np.minimum(X - 5 - Z // 20, 120 - X)
    return ground * np.array([0, *profile, 1])[inside.clip(0, len(profile) + 1)], inside


PROFILES = {"nearest": [], "bilinear": [0.45], "lanczos": [0.03, -0.11, 0.62, 1.09]}


@pytest.mark.slow
@pytest.mark.parametrize("profile", PROFILES)
def test_a_margin_of_zeros_under_cliffs_is_not_sea_and_the_bay_is(tmp_path, profile):
    ground, inside = with_margin(np.minimum(1.2 * (BAY - 14).clip(0) ** 2, HIGHLAND), PROFILES[profile])
    world = baked(raster(tmp_path / "a.tif", ground, 100), tmp_path, rivers__catchment=1e6)
    assert_array_equal(world.read("water_kind") == SEA, BAY <= 14)
    assert world.read("height")[inside < 4].min() > 500
    assert "Samples of 0 lie under cliffs at the edge" in " ".join(world.summary["assumptions"])


@pytest.mark.parametrize("nodata", [None, 0])
@pytest.mark.parametrize("resampling", ["bilinear", "cubic", "lanczos"])
def test_the_corners_that_a_real_warp_leaves_are_not_sea(tmp_path, resampling, nodata):
    warped, turned = np.zeros((140, 160), np.float32), Affine(0.99, -0.14, 20, 0.14, 0.99, 10)
    options = {"src_crs": "EPSG:32631", "dst_crs": "EPSG:32631", "resampling": Resampling[resampling]}
    source = np.pad(HIGHLAND / 3, 5)
    reproject(source, warped, src_transform=turned, dst_transform=Affine.translation(0.3, 0.3), **options)
    assert HeightMap.read(raster(tmp_path / "a.tif", np.rint(warped), nodata=nodata)).data.min() > 100


def test_a_margin_that_runs_into_the_sea_is_sea_only_there(tmp_path):
    ground, _ = with_margin(np.minimum(2.0 * (80 - Z).clip(0) ** 2, HIGHLAND), PROFILES["lanczos"])
    heights = ground_of(tmp_path, ground, 100)
    assert (heights[80:] <= 0).all() and heights[:45].min() > 300


@pytest.mark.parametrize(("cell", "cliff"), [(30, 150), (1000, 600)])
def test_a_sea_at_zero_under_real_cliffs_is_kept(tmp_path, cell, cliff):
    ground = np.where(Z < 24, 0, np.minimum(5 + cliff * X / 64, cliff) + Z - 24)
    assert_array_equal(read(raster(tmp_path / "a.tif", ground, cell))[0], ground.astype(np.float32))
