"""A file whose scale or sea level would be a guess is refused, and the key that the message names settles it."""

import numpy as np
import pytest
import rasterio
from PIL import Image

from tests.elevation.samples import baked, hills, raster
from worldbake import HeightMap, InputError
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, SEA

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*an 8-bit image")]

GROUND = hills(48, 48)
LOW, HIGH = GROUND.min(), GROUND.max()
SHARES, RANGE = (GROUND - LOW) / (HIGH - LOW), {"landscape__height_range": [LOW, HIGH]}
Z, X = np.indices((64, 64))
COAST = (4.0 * (X - 20) + 9 * np.sin(Z / 5)).clip(0)


def picture(path, pixels):
    Image.fromarray(pixels).save(path)
    return path


def array(path, heights):
    np.save(path, heights)
    return path


def placed_picture(path):
    path.with_suffix(".pgw").write_text("30\n0\n0\n-30\n500015\n4999985\n")
    path.with_suffix(".prj").write_text(rasterio.CRS.from_epsg(32631).to_wkt())
    return picture(path, np.rint(SHARES * 65_535).astype(np.uint16))


def terrain_rgb(path):
    return picture(path, ((GROUND + 10_000) * 10).astype(">u4").view(np.uint8).reshape(48, 48, 4)[..., 1:])


def rendered(path):
    return raster(path, [*[np.rint(SHARES * 255)] * 3, SHARES * 0 + 255], dtype="uint8", photometric="RGB", alpha="yes")


def in_feet(path):
    return raster(path, GROUND / 0.3048, 100, (3_000_000, 1_700_000), "EPSG:2232")


AMBIGUOUS = {
    "dark.png": (
        lambda path: picture(path, GROUND.astype(np.uint16)),
        {"landscape__height_unit": "m", "cell_size": 30},
    ),
    "placed.png": (placed_picture, RANGE),
    "decimetres.tif": (lambda path: raster(path, GROUND * 10, 300, dtype="int32"), {"landscape__height_unit": "dm"}),
    "steep.tif": (lambda path: raster(path, GROUND / 0.3048, 15), {"landscape__height_unit": "ft"}),
    "millimetres.tif": (lambda path: raster(path, GROUND * 1000, dtype="int32"), {"landscape__height_unit": "mm"}),
    "feet.tif": (in_feet, {"landscape__height_unit": "ft"}),
    "stretched.tif": (lambda path: raster(path, np.rint(SHARES * 65_534), dtype="uint16"), RANGE),
    "normalized.tif": (lambda path: raster(path, SHARES), RANGE),
    "rendered.tif": (rendered, RANGE),
    "signed.npy": (lambda path: array(path, 2 * SHARES - 1), {"landscape__height_range": [(LOW + HIGH) / 2, HIGH]}),
    "unscaled.npy": (lambda path: array(path, GROUND), {"landscape__spacing": 30}),
    "terrain-rgb.png": (terrain_rgb, {"landscape__spacing": 30}),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_the_key_in_the_message_gives_the_true_heights(tmp_path, name):
    write, keys = AMBIGUOUS[name]
    path, given = write(tmp_path / name), {"landscape__encoding": "terrain-rgb"} if write is terrain_rgb else {}
    with pytest.raises(InputError, match=f"{name}: .*{next(iter(keys)).removeprefix('landscape__')}"):
        baked(path, tmp_path, **given)
    assert not (tmp_path / "world" / "world.json").exists()
    heights = baked(path, tmp_path, **given, **keys, rivers__catchment=1e6).read("height")
    assert np.abs(heights - GROUND).max() < 8


def test_a_file_that_the_recipe_squeezes_is_judged_by_its_own_cells(tmp_path):
    assert baked(raster(tmp_path / "a.tif", GROUND, 64), tmp_path, size=48, cell_size=1).cell_size == 1


def test_reading_refuses_heights_above_any_summit(tmp_path):
    with pytest.raises(InputError, match=r"above any summit.*height_unit"):
        HeightMap.read(raster(tmp_path / "a.tif", GROUND * 10))
    assert (
        HeightMap.read(raster(tmp_path / "mars.tif", GROUND * 10, 0.001, (10, 0), "IAU_2015:49900")).data.max() > 9000
    )


@pytest.mark.parametrize(("level", "tilt"), [(-28.37, 0), (31, 0), (47, 0.002)])
def test_a_sea_above_an_ellipsoid(tmp_path, level, tilt):
    path = raster(tmp_path / "a.tif", COAST + level + tilt * Z)
    with pytest.raises(InputError, match=r"datum is an ellipsoid, set sea_height=.*landscape\.sea=false") as refusal:
        baked(path, tmp_path)
    advised = float(str(refusal.value).split("sea_height=")[1].split()[0].rstrip("."))
    world = baked(path, tmp_path, landscape__sea_height=advised)
    assert ((world.read("water_kind") == SEA) == (COAST == 0)).mean() > 0.99
    assert world.read("height").max() == pytest.approx(COAST.max(), abs=1.5)
    assert world.read("height")[:, :5].max() < -10


def test_a_level_polder_beside_a_sea_at_zero_leaves_no_doubt(tmp_path):
    world = baked(raster(tmp_path / "a.tif", np.select([X < 12, X < 14, X < 56], [0, 6, -3], 5), 90), tmp_path)
    assert ((world.read("water_kind") == SEA) == (X < 12)).mean() > 0.99


@pytest.mark.parametrize(
    ("level", "crs", "keys"),
    [(-28, "EPSG:32631", {"landscape__sea": False}), (31, "EPSG:32631+5773", {}), (372, "EPSG:32631", {})],
)
def test_level_water_that_is_known_for_a_lake(tmp_path, level, crs, keys):
    world = baked(raster(tmp_path / "a.tif", COAST + level, crs=crs), tmp_path, **keys)
    assert world.lakes["level"].tolist() == [level]
    assert ((world.read("water_kind") == LAKE) == (COAST == 0)).mean() > 0.99


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", (SHARES * 255).astype(np.uint8)),
        ("a.jpg", np.dstack([SHARES * 60] * 3).astype(np.uint8)),
        ("a.png", (SHARES * 20_000).astype(np.uint16)),
        ("a.png", (32_000 + SHARES * 2_000).astype(np.uint16)),
        ("a.tif", (SHARES * 255).astype(np.uint8)),
        ("a.tif", (SHARES * 1.02).astype(np.float32)),
    ],
)
def test_an_ordinary_heightmap_bakes_with_no_options(tmp_path, name, pixels):
    shades = np.atleast_3d(pixels)[..., 0].ravel()
    heights = baked(picture(tmp_path / name, pixels), tmp_path).read("height").ravel()
    assert np.corrcoef(heights, shades)[0, 1] > 0.8
