import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine

from worldbake import bake, export


def test_rasterio_reads_the_heights_and_the_water(island, tmp_path):
    out = export(island, "geotiff", tmp_path / "out")
    for name in ("height", "water_surface", "water_kind"):
        with rasterio.open(out / f"{name}.tif") as file:
            assert np.array_equal(file.read(1), island.read(name), equal_nan=True)
            assert file.crs is None and tuple(file.bounds) == (0, 0, 701, 467)
    with rasterio.open(out / "water_surface.tif") as file:
        assert np.array_equal(file.read_masks(1) > 0, island.read("water_kind") > 0)


def test_an_imported_file_keeps_its_place_even_in_a_window(tmp_path):
    z, x = np.indices((64, 96))
    transform = Affine(30, 0, 690_000, 0, -30, 4_930_000)
    profile = {"width": 96, "height": 64, "count": 1, "dtype": "float32", "crs": "EPSG:32618", "transform": transform}
    with rasterio.open(tmp_path / "hill.tif", "w", **profile) as file:
        file.write(900 - 9 * np.hypot(x - 60, z - 20).astype(np.float32), 1)
    world = bake(tmp_path / "hill.tif", tmp_path / "world")
    for window in ((0, 0, 96, 64), (40, 10, 30, 25)):
        with rasterio.open(export(world, "geotiff", tmp_path / "out", window=window) / "height.tif") as file:
            assert file.crs.to_epsg() == 32618 and file.res == (30, 30)
            peak = np.unravel_index(file.read(1).argmax(), file.shape)
            assert file.xy(*peak) == (690_000 + 30 * 60.5, 4_930_000 - 30 * 20.5)


@pytest.mark.parametrize(
    ("crs", "unit", "metres"),
    [("EPSG:2263+6360", "US survey foot", 1200 / 3937), ("EPSG:32618+8228", "foot", 0.3048), ("EPSG:2263", "metre", 1)],
)
def test_heights_are_in_the_unit_that_the_crs_and_the_band_name(tmp_path, crs, unit, metres):
    z, x = np.indices((48, 48))
    profile = {"width": 48, "height": 48, "count": 1, "dtype": "float32", "crs": crs}
    with rasterio.open(tmp_path / "hill.tif", "w", transform=Affine(90, 0, 7e5, 0, -90, 2e5), **profile) as file:
        file.write(20 * np.hypot(x - 24, z - 24).astype(np.float32) + 2000, 1)
        file.units = ("ft",)
    world = bake(tmp_path / "hill.tif", tmp_path / "world", overrides={"lakes.fill": True})
    out = export(world, "geotiff", tmp_path / "out")
    assert 600 < world.read("height").mean() < 820 and world.read("water_kind").any()
    for name in ("height", "water_surface"):
        with rasterio.open(out / f"{name}.tif") as file, rasterio.open(tmp_path / "hill.tif") as source:
            assert file.crs == source.crs and file.units == (unit,)
            assert np.allclose(file.read(1) * metres, world.read(name), rtol=2e-7, atol=0, equal_nan=True)
