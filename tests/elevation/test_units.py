"""Heights and cells come out in true metres, and voids are found, whatever the file leaves unsaid."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.enums import ColorInterp

from tests.elevation.samples import ascii_grid, hills, raster, read
from worldbake import HeightMap, InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe

GROUND, FOOT = hills(), 1200 / 3937
COLORADO = {"cell": 10, "corner": (3_000_000, 1_700_000)}


@pytest.mark.parametrize(
    ("name", "metres"),
    [
        *((name, FOOT) for name in ("ftUS", "Foot_US", "US survey feet", "US survey foot", "us-ft")),
        *(("Feet", 0.3048), ("cm", 0.01), ("mm", 0.001), ("km", 1000), ("Meters", 1), ("decimetre", 0.1)),
    ],
)
def test_a_band_or_the_user_names_the_unit(tmp_path, name, metres):
    heights, file = read(raster(tmp_path / "a.tif", GROUND / metres, declared={"units": [name]}))
    assert_allclose(heights, GROUND, rtol=3e-7)
    assert not file.assumed.warnings
    assert_allclose(read(raster(tmp_path / "b.tif", GROUND / metres), height_unit=name)[0], GROUND, rtol=3e-7)


def test_an_unknown_or_doubtful_unit_names_the_option(tmp_path):
    with pytest.raises(InputError, match=r"'cubits', which is no known unit\. Set height_unit"):
        HeightMap.read(raster(tmp_path / "a.tif", GROUND, declared={"units": ["cubits"]}))
    with pytest.raises(InputError, match=r"map is in feet.*height_unit to us-ft"):
        HeightMap.read(raster(tmp_path / "b.tif", GROUND, crs="EPSG:2232", **COLORADO))
    assert_allclose(HeightMap.read(tmp_path / "b.tif", height_unit="us-ft").data, GROUND * FOOT, rtol=1e-6)


OLD_PRJ = "Projection UTM\nZone 13\nDatum NAD83\nZunits FEET\nUnits FEET\nSpheroid GRS80\nParameters\n"


@pytest.mark.parametrize(
    ("prj", "corner"),
    [(rasterio.CRS.from_string("EPSG:2232+6360").to_wkt(), COLORADO["corner"]), (OLD_PRJ, (1_600_000, 14_000_000))],
    ids=["compound", "old"],
)
def test_a_prj_file_gives_feet_both_ways(tmp_path, prj, corner):
    heights, file = read(ascii_grid(tmp_path / "a.asc", GROUND / FOOT, 10, corner, prj))
    assert_allclose(heights, GROUND, rtol=1e-5)
    assert_allclose(file.spacing, 3.048, rtol=1e-5)


@pytest.mark.parametrize(
    ("crs", "cell", "corner", "metres"),
    [
        ("EPSG:3395", 60, (1e6, 8_363_900), (30.08, 30.08)),
        ("EPSG:4087", 60, (1e6, 6_680_369), (30.08, 60.05)),
        ("EPSG:3857+5773", 60, (1e6, 8_400_938), (30.08, 30.08)),
        ("EPSG:3031", 100, (-2800, 2000), (102.8, 102.8)),  # the pole, in a projection that is true at 71° S
        ("IAU_2015:49900", 0.01, (10, 0.2), (592.7, 592.7)),  # Mars
        ("IAU_2015:30100", 0.01, (10, 60.2), (151.6, 303.2)),  # the Moon
        (None, 1 / 120, (7, 46.17), (645.5, 926.3)),
        (None, 1 / 60, (7, 46.33), (1291, 1853)),
        (None, 0.25, (0, 10), (0.25, 0.25)),
        (None, 1, (10, 50), (1, 1)),
    ],
)
def test_cells_are_measured_on_the_ground(tmp_path, crs, cell, corner, metres):
    _, file = read(raster(tmp_path / "a.tif", GROUND, cell, corner, crs))
    assert_allclose(file.spacing, metres, rtol=1e-3)
    assert any("degrees. If not, set spacing" in line for line in file.assumed.warnings) == (not crs and cell < 0.1)


def test_a_projection_that_is_nearly_true_keeps_its_cells_exactly(tmp_path):
    assert read(raster(tmp_path / "a.tif", GROUND, 0.3, (500_000.15, 5_000_000.15)))[1].spacing == (0.3, 0.3)


def test_an_old_prj_in_degrees_and_a_grid_of_whole_degrees(tmp_path):
    prj = "Projection GEOGRAPHIC\nDatum WGS84\nZunits NO\nUnits DD\nSpheroid WGS84\nParameters\n"
    path = ascii_grid(tmp_path / "a.asc", GROUND, 1, (0, -20), prj)
    assert_allclose(read(path, reproject=False)[1].spacing, (111_319, 110_574), rtol=1e-4)
    recipe = load_recipe(path, {"landscape.reproject": False})
    assert (recipe.size, recipe.cell_size) == ((62, 44), 100_000)
    path.with_suffix(".prj").write_text("?")
    with pytest.raises(InputError, match=r"\.prj file cannot be understood.*Set spacing"):
        load_recipe(path)
    assert load_recipe(path, {"landscape.spacing": 30}).cell_size == 30


def test_a_picture_takes_its_cells_from_its_world_file(tmp_path):
    Image.fromarray(GROUND.astype(np.uint16)).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("10\n0\n0\n-10\n3000005\n1699995\n")
    assert read(tmp_path / "a.png")[1].spacing == (10, 10)
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(2232).to_wkt())
    heights, file = read(tmp_path / "a.png", height_unit="m")
    assert_allclose(file.spacing, 3.048, rtol=1e-5)
    assert_array_equal(heights, GROUND)


@pytest.mark.parametrize(("sentinel", "dtype"), [(32767, "int16"), (65535, "uint16"), (-999, "int16"), (0, "float32")])
def test_undeclared_voids_are_found(tmp_path, sentinel, dtype):
    void = np.zeros(GROUND.shape, bool)
    void[10:13, 20:23] = void[:, :2] = True
    heights, file = read(raster(tmp_path / "a.tif", np.where(void, sentinel, GROUND), dtype=dtype))
    assert_array_equal(heights, np.where(void, np.nan, GROUND))
    assert f"Samples of {sentinel} " in " ".join(file.assumed.assumptions)


def test_ground_that_passes_through_a_nodata_sentinel_is_kept(tmp_path):
    deep = GROUND - 1899
    assert (deep == -999).any()
    assert_array_equal(read(raster(tmp_path / "a.tif", deep, dtype="int16"))[0], deep)
    millimetres = np.array([-40_000, -32_768, -9999, -999, 0, 32_767, 65_535]) * np.ones((3, 1))
    path = raster(tmp_path / "b.tif", millimetres, dtype="int32", declared={"scales": [0.001]})
    assert_allclose(read(path)[0], millimetres / 1000, rtol=1e-6)


def test_zeros_under_low_cliffs_get_a_warning(tmp_path):
    heights, file = read(raster(tmp_path / "a.tif", np.pad(GROUND / 20, 3)))
    assert heights.min() == 0 and "nodata=0" in file.assumed.warnings[0]


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_an_alpha_band_marks_voids(tmp_path, dtype):
    alpha, declared = 255 * (GROUND > 800), {"colorinterp": [ColorInterp.gray, ColorInterp.alpha]}
    path = raster(tmp_path / "a.tif", [np.where(alpha, GROUND, 790), alpha], dtype=dtype, declared=declared)
    assert_array_equal(read(path)[0], np.where(alpha, GROUND, np.nan))


def test_degrees_beyond_the_pole_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"in degrees, but its middle is at latitude 4\.9994e\+06; set spacing"):
        read(raster(tmp_path / "a.tif", GROUND, crs="EPSG:4326"))
