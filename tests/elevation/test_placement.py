"""Samples get their true heights and places: bands, editors' tiles, the antimeridian and reprojection."""

import h5py
import numpy as np
import OpenEXR
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.transform import Affine
from scipy import ndimage

from tests.elevation.samples import ascii_grid, baked, hills, raster, read
from worldbake import HeightMap, InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.elevation.coordinates import from_cells, to_cells
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
GROUND = hills()


@pytest.mark.parametrize(("low", "high"), [(0, 1.02), (-0.04, 1), (-0.1, 1.2)])
def test_floats_a_little_past_0_and_1_are_shades(tmp_path, low, high):
    shades = np.interp(GROUND, (GROUND.min(), GROUND.max()), (low, high)).astype(np.float32)
    Image.fromarray(shades).save(tmp_path / "a.tif")
    with open_elevation(tmp_path / "a.tif", white=200) as file:
        assert_allclose(file.read(file.grid), 200 * shades, atol=1e-4)


@pytest.mark.parametrize("name", ["hill_x{x}_y{y}.png", "Hill Y{y:02}-X{x:02}.PNG", "h_x{x}y{y}_out.png"])
@pytest.mark.parametrize("shared", [0, 1])
@pytest.mark.parametrize("rows", [(0, 1), (2, 1)], ids=["from the north", "from the south"])
def test_an_editors_tiles_are_one_heightmap(tmp_path, name, shared, rows):
    whole = (40 * hills(64 + shared, 80 + shared)).astype(np.uint16)
    for z, x in np.ndindex(2, 3):  # the last column is narrower
        tile = whole[32 * z : 32 * z + 32 + shared, 32 * x : 32 * x + 32 + shared]
        Image.fromarray(tile).save(tmp_path / name.format(x=x, y=rows[z]))
    assert_array_equal(read(tmp_path, height_unit="m")[0], whole)
    assert_array_equal(read(tmp_path, height_unit="m", box=(20, 5, 70, 40))[0], whole[5:40, 20:70])


def test_tiles_of_floats_are_shades_or_metres_together_and_a_missing_one_is_a_void(tmp_path):
    np.save(tmp_path / "a_x0_y0.npy", np.full((8, 8), 0.5))
    np.save(tmp_path / "a_x2_y0.npy", np.full((8, 8), 70.0))
    with open_elevation(tmp_path, white=200) as file:
        assert_array_equal(file.read(file.grid)[0], np.repeat([0.5, np.nan, 70], 8))


@pytest.mark.parametrize(
    ("name", "tile", "cause"),
    [
        ("b.npy", GROUND, "does not say where it lies.*hill_x0_y1.png"),
        ("b_x0_y0.npy", GROUND, "has the same x and y as"),
        ("a_x1_y0.npy", GROUND[1:], "56 × 39 samples do not fit"),
        ("a_x1_y0.npy", GROUND.astype(np.int16), "another type of sample"),
        ("a_x900_y900.npy", GROUND, "too far apart"),
    ],
)
def test_an_editors_tiles_that_do_not_fit(tmp_path, name, tile, cause):
    np.save(tmp_path / "a_x0_y0.npy", GROUND)
    np.save(tmp_path / name, tile)
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


def test_tiles_and_boxes_across_180_degrees(tmp_path):
    raster(tmp_path / "east.tif", GROUND[:, 30:], 0.001, (-180, -16.8), "EPSG:4326")
    raster(tmp_path / "west.tif", GROUND[:, :30], 0.001, (179.97, -16.8), "EPSG:4326")
    heights, file = read(tmp_path)
    assert_array_equal(heights, GROUND)
    assert_allclose(to_cells(file.georeference, (56, 40), [179.98, -179.99], [-16.81] * 2), [[10, 40], [10, 10]])
    assert_allclose(from_cells(file.georeference, (56, 40), 40, 10), (-179.99, -16.81))
    assert_array_equal(read(tmp_path, box="179.98,-16.83,-179.99,-16.81")[0], GROUND[10:30, 10:40])
    globe = raster(tmp_path / "globe.tif", whole := hills(18, 360), 1, (-180, 9), "EPSG:4326")
    assert_array_equal(read(globe, box=(175, -5, -172, 5))[0], np.roll(whole, 5, axis=1)[4:14, :13])


def test_web_map_tiles_across_180_degrees(tmp_path):
    codes = ((whole := hills(32, 64)) * 256 + (1 << 23)).astype(">u4").view(np.uint8).reshape(32, 64, 4)[..., 1:]
    Image.fromarray(codes[:, :32]).save(tmp_path / "10-1023-560.png")
    Image.fromarray(codes[:, 32:]).save(tmp_path / "10-0-560.png")
    heights, file = read(tmp_path, encoding="terrarium")
    assert_array_equal(heights, whole)
    assert to_cells(file.georeference, (64, 32), [-180 + 90 / 1024], [-16.8])[0] == pytest.approx(40)
    assert read(tmp_path, encoding="terrarium", box=(179.9, -18, -179.9, -16))[0].shape == (32, 20)


@pytest.mark.parametrize("count", [3, 6])
def test_a_band_is_chosen_by_number_or_name(tmp_path, count):
    bands, names = [GROUND + 10 * n for n in range(count)], [f"year {n}" for n in range(count)]
    path = raster(
        tmp_path / "a.tif", bands, declared={"descriptions": names, "units": ["m", "ft", *["m"] * (count - 2)]}
    )
    with pytest.raises(InputError, match=rf"has {count} bands.*set band to .* 2 \(year 1\)"):
        read(path)
    assert_array_equal(read(path, band="3")[0], bands[2])
    assert_allclose(read(path, band="Year 1")[0], bands[1] * 0.3048, rtol=1e-6)
    with pytest.raises(InputError, match="band: there is no band 7"):
        read(path, band=7)
    names[1] = "Elevation"
    assert_array_equal(read(raster(path, bands, declared={"descriptions": names}))[0], bands[1])


def test_a_band_of_other_formats(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file["bed"], file["surface"] = GROUND * 0 + 5, GROUND * 0 + 7
    channels = {"bed": np.full((4, 4), 5, np.float32), "surface": np.full((4, 4), 7, np.float32)}
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(tmp_path / "a.exr"))
    np.save(tmp_path / "first.npy", np.stack([GROUND * 0 + 5, GROUND * 0 + 7]))
    np.save(tmp_path / "last.npy", np.dstack([GROUND * 0 + 5, GROUND * 0 + 7]))
    Image.new("RGB", (9, 9), (5, 7, 200)).save(tmp_path / "a.png")
    for name, band in {"a.nc": "surface", "a.exr": "surface", "first.npy": 2, "last.npy": 2, "a.png": 2}.items():
        assert (read(tmp_path / name, band=band, height_unit="m")[0] == 7).all()
    with pytest.raises(InputError, match=r"set band to one of 1 \(bed\), 2 \(surface\)"):
        read(tmp_path / "a.nc")
    with pytest.raises(InputError, match="band: the file has only one"):
        read(ascii_grid(tmp_path / "a.asc", GROUND, 1, (0, 0)), band=2)


def test_a_rotation_is_ignored_only_if_it_is_rounding(tmp_path):
    def rotated(skew):
        with rasterio.open(raster(tmp_path / "a.tif", GROUND), "r+") as file:
            file.transform = Affine(30, skew, 500_000, -skew, -30, 5_000_000)
        return HeightMap.read(tmp_path / "a.tif")

    for skew in (1e-10, 1e-3):
        assert_array_equal(rotated(skew).data, GROUND)
        assert rotated(skew).scale == 30
    with pytest.raises(InputError, match="the grid is rotated"):
        rotated(1)


CONES = np.array([(2, 43), (27, 44), (15, 55), (5, 67), (25, 66)])


def kilometres_from(east, north, place):
    (east, north), (x, y) = np.radians([east, north]), np.radians(place)
    return 6371 * np.arccos(np.minimum(np.sin(north) * np.sin(y) + np.cos(north) * np.cos(y) * np.cos(east - x), 1))


def continent(path, crs="EPSG:4326", west=0):
    """From 40° to 70° north, and 30° wide: a plain at 100 m with cones 150 km in radius."""
    bounds = (
        rasterio.warp.transform_bounds("EPSG:4326", crs, west, 40, west + 30, 70)
        if west == 0
        else (west, 40, west + 30, 70)
    )
    cell = (bounds[2] - bounds[0]) / 200
    rows, columns = np.indices((round((bounds[3] - bounds[1]) / cell), 200)) + 0.5
    points = rasterio.warp.transform(
        crs, "EPSG:4326", (bounds[0] + cell * columns).ravel(), (bounds[3] - cell * rows).ravel()
    )
    nearest = np.min([kilometres_from(*points, np.add(cone, (west, 0))) for cone in CONES], axis=0).reshape(rows.shape)
    return raster(path, 100 + 20 * (150 - nearest).clip(0), cell, (bounds[0], bounds[3]), crs)


@pytest.mark.parametrize(("crs", "west"), [("EPSG:4326", 0), ("EPSG:3857", 0), ("EPSG:4326", 165)])
def test_a_map_of_many_degrees_is_true_everywhere(tmp_path, crs, west):
    with open_elevation(continent(tmp_path / "a.tif", crs, west)) as file:
        heights, cell = file.read(file.grid), file.spacing[0] / 1000
        assert_array_equal(file.read(Window(31, 17, 90, 60)), heights[17:77, 31:121])
    cones, _ = ndimage.label(heights > 1100)  # within 100 km of each summit
    x, z = to_cells(file.georeference, heights.shape[::-1], *np.add(CONES, (west, 0)).T)
    for column, row, place in zip(x, z, CONES, strict=True):
        rows, columns = np.nonzero(cones == cones[int(row), int(column)])
        assert_allclose((columns.mean() + 0.5, rows.mean() + 0.5), (column, row), atol=0.3)
        assert_allclose(np.array([rows.std(), columns.std()]) * cell, 50, rtol=0.03)
        assert_allclose(np.hypot(x - column, z - row) * cell, kilometres_from(*CONES.T, place), rtol=0.015, atol=0.1)
    assert "The map is reprojected" in " ".join(file.assumed.assumptions)


def test_a_recipe_says_whether_its_size_is_the_reprojected_maps(tmp_path):
    path = continent(tmp_path / "a.tif")
    true, flat = load_recipe(path), load_recipe(path, {"landscape.reproject": False})
    assert true.landscape.reproject and true.size[0] > flat.size[0] == 200
    assert load_recipe(true.model_dump(mode="json")) == true
    earlier = flat.model_dump(mode="json", exclude={"landscape": {"reproject"}})  # as an earlier release stored it
    assert load_recipe(earlier) == flat
    globe = raster(tmp_path / "globe.tif", hills(36, 72), 5, (-180, 90), "EPSG:4326")
    assert "true only near its middle" in read(globe)[1].assumed.warnings[0]


@pytest.mark.slow
def test_land_and_sea_go_on_past_the_edge_of_a_reprojected_map(tmp_path):
    z, x = np.indices((120, 120))
    path = raster(tmp_path / "a.tif", np.where(x < 60, 0, 10 + 9.0 * (x - 60) + z), 0.25, (0, 70), "EPSG:4326")
    sea = baked(path, tmp_path).read("water_kind") == SEA
    middle = sea.shape[1] // 2
    assert sea[:, : middle - 4].all() and not sea[:, middle + 4 :].any()
