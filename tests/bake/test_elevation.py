"""Baking real ground."""

import numpy as np
import pytest
import rasterio
from scipy import ndimage

from tests.support import assert_same_world, real_data, write_geotiff
from worldbake import bake
from worldbake_pipeline.check.world import check_world

pytestmark = pytest.mark.slow


def srtm():
    return np.fromfile(real_data("N44W072.hgt"), ">i2").reshape(1201, 1201).astype(np.float32)


def test_an_srtm_tile_keeps_its_shape_and_gains_water(tmp_path):
    world = bake(real_data("N44W072.hgt"), tmp_path)
    height, kind = world.read("height"), world.read("water_kind")
    assert world.size[0] == 1201
    assert world.cell_size == pytest.approx(66, abs=0.5)
    assert world.size[1] * world.cell_size / 1201 == pytest.approx(92.6, abs=0.2)
    row, column = np.unravel_index(height.argmax(), height.shape)
    assert (row * 1201 / world.size[1], column) == pytest.approx((875, 836), abs=1.5)
    assert height.max() == pytest.approx(1908, abs=6)
    moved = np.abs(height - ndimage.zoom(srtm(), (world.size[1] / 1201, 1), order=1, grid_mode=True, mode="nearest"))
    assert np.quantile(moved[kind == 0], 0.99) < 6
    assert not (kind == 1).any()
    assert 0.005 < (kind == 3).mean() < 0.05
    # Umbagog Lake, the largest in the tile, lies at 379 m.
    assert world.lakes["level"][0] == pytest.approx(379, abs=3)
    assert check_world(tmp_path) == []


def test_a_file_larger_than_the_global_grid_keeps_every_cell(tmp_path):
    strip = srtm()[600:900]
    heights = np.hstack([strip, strip[:, ::-1][:, :1100]])
    path = write_geotiff(tmp_path / "wide.tif", heights, 30.0)
    world = bake(path, tmp_path / "world")
    assert (world.size, world.cell_size) == ((2301, 300), 30.0)
    change, kind = world.read("height") - heights, world.read("water_kind")
    away = ~ndimage.binary_dilation(kind > 0, iterations=10)
    assert away.mean() > 0.5
    assert np.abs(change[away]).max() < 1.3
    assert np.quantile(change[~away & (kind == 0)], 0.999) < 8, "rivers lie in the real valleys, and need no dikes"
    assert (kind == 3).any()
    assert check_world(world.path) == []
    assert_same_world(world, bake(path, tmp_path / "other", overrides={"region_size": 256}))


def test_new_zealand_is_islands_in_a_sea(tmp_path):
    world = bake(real_data("nz_elev.tif"), tmp_path, overrides={"droplets.density": 0, "voxels.bare": True})
    with rasterio.open(real_data("nz_elev.tif")) as file:
        surveyed = file.read(1)
    kind = world.read("water_kind")
    assert ((kind == 1) == np.isnan(surveyed)).mean() > 0.999
    assert (kind == 2).sum() < 0.01 * (kind != 1).sum()
    assert world.lakes["level"][0] == pytest.approx(356, abs=2)  # Taupo
    assert np.nanmax(surveyed) / world.block_height > 20
    assert world.summary["warnings"] == []
    assert np.nanmin(world.read("height") - surveyed) > -500, "no river is led through a range"
    assert check_world(tmp_path) == []


def test_zion_has_its_river(tmp_path):
    world = bake(real_data("zion_srtm.tif"), tmp_path, overrides={"voxels.bare": True})
    assert world.lakes["level"].tolist() == [2480]  # Kolob Reservoir
    rivers, below = world.rivers, dict(world.rivers["edges"].tolist())
    node = np.hypot(rivers["x"] - 385, rivers["z"] - 130).argmin()  # above the Narrows
    assert rivers["surface"][node] > 1600
    while node in below:
        node = below[node]
    assert rivers["x"][node] == 0 and rivers["surface"][node] < 1050, "the Virgin leaves in the south-west"
    assert check_world(tmp_path) == []


def test_a_surveyed_sea_gets_a_bed(tmp_path):
    heights = np.maximum(srtm()[700:1000, 700:1001] - 700, 0)
    world = bake(write_geotiff(tmp_path / "coast.tif", heights, 20.0), tmp_path / "world")
    sea = world.read("water_kind") == 1
    assert world.datum == 0
    assert (sea == (heights == 0)).mean() > 0.97
    assert world.read("height")[sea].min() < -10
    assert check_world(world.path) == []
