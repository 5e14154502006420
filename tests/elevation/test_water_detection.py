"""A real place gets the water that is there and no other, and the bake says what it assumed."""

import json

import numpy as np
import pytest
import rasterio.warp
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tests.elevation.samples import raster
from worldbake import HeightMap, InputError, bake
from worldbake._cli.inspect import info
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, RIVER, SEA

pytestmark = pytest.mark.slow

Z, X = np.indices((64, 64))
RADIUS = np.hypot(X - 31.5, Z - 31.5)
ROUGH = np.sin(X * 0.9) * np.cos(Z * 0.7)
VALLEY = 300 + 3.0 * np.abs(X - 32) - 0.5 * Z  # drains south
ISLAND = np.where(RADIUS < 22, 3 + 8 * (22 - RADIUS), np.nan)
POLDER = np.select([X < 12, X < 14, X < 56], [0, 6, -3 + 0.3 * ROUGH], 5)
GORGE = np.minimum(VALLEY + 60 * np.abs(X - 32), 600 + VALLEY / 10)
BOWL = 100 + 0.4 * RADIUS**2


@pytest.fixture
def baked(tmp_path):
    def run(heights, cell=30, settings=(), **options):
        overrides = {"rivers.catchment": 300, "voxels.bare": True} | dict(settings)
        world = bake(raster(tmp_path / "a.tif", heights, cell, **options), tmp_path / "world", overrides=overrides)
        assert check_world(world.path) == []
        return world, world.read("water_kind"), world.read("height")

    return run


def reported(world, kind="assumptions"):
    return " ".join(world.summary[kind])


def test_a_void_around_low_ground_is_sea_and_an_inner_one_is_land(baked):
    world, kind, height = baked(np.where(np.hypot(X - 40, Z - 32) < 3, np.nan, ISLAND))
    assert_array_equal(kind == SEA, np.isnan(ISLAND))
    assert not (kind == LAKE).any() and height[0, 0] < -10
    assert height[32, 40] == pytest.approx(ISLAND[32, 40], abs=10)
    assert "63% of the map is sea; 100% of that is voids" in reported(world) and "Inner voids, 0.6%" in reported(world)
    assert not world.summary["warnings"]


@pytest.mark.parametrize(("raised", "sea", "share"), [(500, True, 0.63), (0, False, 0), (500, None, 0)])
def test_the_user_can_say_whether_a_void_is_sea(baked, raised, sea, share):
    _, kind, _ = baked(ISLAND + raised, settings={"landscape.sea": sea})
    assert (kind == SEA).mean() == pytest.approx(share, abs=0.01) and not (kind == LAKE).any()


@pytest.mark.parametrize("overview", [2048, 16])
def test_a_country_has_a_coast_on_one_side_and_a_border_on_the_other(tmp_path, monkeypatch, overview):
    monkeypatch.setattr("worldbake_pipeline.elevation.raster.OVERVIEW_SIDE", overview)
    dem = np.where((X >= 14) & (X < 50) & (Z >= 6) & (Z < 58), 2 + 12.0 * (X - 14), np.nan)
    heights = HeightMap.read(raster(tmp_path / "a.tif", dem)).data
    assert (heights[10:54, :14] == 0).all() and (heights[:, 50:] > 150).all()
    assert_array_equal(heights[6:58, 14:50], dem[6:58, 14:50])


@pytest.mark.parametrize("fill", [None, True])
def test_water_leaves_where_the_data_ends(baked, fill):
    dem = np.where(RADIUS < 22, VALLEY, np.nan)
    world, kind, height = baked(dem, settings={"lakes.fill": fill})
    assert set(np.unique(kind)) == {DRY, RIVER} and (kind[40:] == RIVER).any(axis=1).all()
    assert np.nanmax(height - dem) < 1.3
    assert "63% of the map is outside the survey" in reported(world, "warnings")


def test_measured_shallows_keep_their_depth(baked):
    flat = 1 - X / 31.7 + 0.02 * ROUGH
    _, kind, height = baked(flat, 10)
    assert_array_equal(kind == SEA, flat <= 0.001)
    assert_allclose(height[flat < 0], flat[flat < 0], atol=0.11)


def test_a_measured_sea_floor_is_sea_without_a_warning(baked):
    floor = 20.0 * (X - 30.5) + 5 * ROUGH
    world, kind, _ = baked(np.where((X > 24) & (floor < 0), 0, floor))  # level by the shore, as web tiles have it
    assert_array_equal(kind == SEA, floor < 0)
    assert not world.summary["warnings"]


@pytest.mark.parametrize("gap", [False, True])
def test_land_behind_a_dyke_stays_dry(baked, gap):
    world, kind, _ = baked(np.where(gap & (Z == 9) & (X < 14), 0, POLDER), 10)
    assert (kind[:, :12] == SEA).all() and not np.isin(kind[:, 15:], (SEA, LAKE)).any()
    assert "landscape.sea=true" in reported(world, "warnings")


def test_a_polder_is_flooded_on_request_and_then_warned_of(baked):
    world, kind, _ = baked(POLDER, 10, {"landscape.sea": True})
    assert (kind[:, 14:56] == SEA).all()
    assert "66% of the surveyed ground lies below 0 m" in reported(world, "warnings")


def test_a_rift_keeps_its_own_lake(baked):
    world, kind, _ = baked(-400 + 40.0 * np.maximum(np.abs(X - 32) - 5, 0) + 9 * np.maximum(Z - 40, 0), 90)
    assert world.lakes["level"].tolist() == [-400] and not (kind == SEA).any()
    assert (kind == LAKE).mean() == pytest.approx(11 * 41 / 64**2, abs=0.01)


def test_another_planet_has_no_sea(baked):
    _, kind, _ = baked(VALLEY - 4000, 0.001, crs="IAU_2015:49900", corner=(10, 0.03))
    assert not (kind == SEA).any()


def test_a_dry_basin_stays_dry_unless_it_is_filled(baked):
    world, kind, height = baked(BOWL, 200)
    assert not kind.any() and np.abs(height - BOWL).max() <= 4 and "lakes.fill" in reported(world)
    world, kind, _ = baked(BOWL, 200, {"lakes.fill": True})
    assert (kind == LAKE).mean() > 0.7 and "is under lakes that the file does not show" in reported(world, "warnings")


def test_a_lake_in_a_basin_keeps_its_measured_level(baked):
    world, kind, _ = baked(np.maximum(BOWL, 130), 200)
    assert world.lakes["level"].tolist() == [130]
    assert_array_equal(kind == LAKE, BOWL <= 130)


@pytest.mark.parametrize(
    ("cell", "ground"),
    [
        (2, np.where((Z >= 40) & (Z < 45), np.maximum(VALLEY / 10, 33), VALLEY / 10)),
        (75, np.where((Z >= 40) & (Z < 43), 620 + VALLEY / 10, GORGE)),
    ],
    ids=["embankment", "gorge"],
)
@pytest.mark.parametrize("size", [64, 128])
def test_a_river_passes_straight_through_a_barrier(baked, cell, ground, size):
    _, kind, _ = baked(ground, cell, {"size": size, "landscape.resolution": 64})
    assert not (kind == LAKE).any()
    assert (kind[size // 2 :, size // 2 - 2 : size // 2 + 4] == RIVER).any(axis=1).all()


def test_a_lake_at_the_edge_keeps_the_river_that_leaves_it(baked):
    lake = (Z < 20) & (np.abs(X - 32) < 12)
    world, kind, _ = baked(np.where(lake, 290, VALLEY + 2 * (Z < 20)), settings={"rivers.catchment": 1e6})
    assert world.lakes["level"].tolist() == [290]
    assert (kind[24:] == RIVER).any(axis=1).all()


def outline(path, crs):
    xs, ys = 500_000 + 30 * np.array([24, 40, 40, 24]), 5_000_000 - 30 * np.array([20, 20, 36, 36])
    ring = np.transpose(rasterio.warp.transform("EPSG:32631", crs, xs, ys)).tolist()
    feature = {"type": "Feature", "geometry": {"type": "MultiPolygon", "coordinates": [[ring]]}}
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature, {"type": "Point"}]}))


POND = (X >= 24) & (X < 40) & (Z >= 20) & (Z < 36)
WATERS = {
    "degrees.geojson": lambda path: outline(path, "EPSG:4326"),
    "metres.json": lambda path: outline(path, "EPSG:32631"),
    "painted.png": lambda path: Image.fromarray(POND).resize((128, 128)).save(path),
    "part.tif": lambda path: raster(path, POND[10:, 20:], corner=(500_600, 4_999_700), dtype="uint8", nodata=0),
}


@pytest.mark.parametrize("name", WATERS)
def test_the_user_gives_the_real_water(tmp_path, baked, name):
    WATERS[name](tmp_path / name)
    ground = np.where(POND, 250 + 0.5 * ROUGH, VALLEY)  # too rough to be known for a lake
    ground[45:58, 4:17] = 200  # a quarry, level enough to be taken for one
    world, kind, _ = baked(ground, settings={"landscape.water.file": tmp_path / name})
    assert_array_equal(kind == LAKE, POND)
    assert world.lakes["level"] == pytest.approx([250], abs=0.3)


def test_a_mask_gives_the_sea_and_bad_outlines_their_cause(tmp_path, baked):
    Image.fromarray(X >= 12).save(tmp_path / "land.png")
    water = {"file": tmp_path / "land.png", "invert": True}
    _, kind, _ = baked(POLDER + 0.4 + 0.1 * ROUGH, 10, {"landscape.water": water})
    assert_array_equal(kind == SEA, X < 12)
    for text, cause in (("{\n,", "not .*line 2"), ('{"type": "Point"}', "holds no polygon")):
        (tmp_path / "a.geojson").write_text(text)
        with pytest.raises(InputError, match=f"a.geojson: {cause}"):
            baked(POLDER, settings={"landscape.water.file": tmp_path / "a.geojson"})


def test_coarse_hills_show_in_blocks_and_info_tells_what_was_assumed(baked, capsys):
    world, _, height = baked(np.where(RADIUS < 30, VALLEY, np.nan), 600)
    assert np.ptp(height) / world.block_height == pytest.approx(24, abs=3)
    info(world.path)
    shown = capsys.readouterr().out
    assert all(line in shown for line in world.summary["assumptions"] + world.summary["warnings"])
    assert "taken for metres" in shown and "Cells are 600 m" in shown and "outside the survey" in shown
    assert baked(VALLEY, 600, {"block_height": 600})[0].block_height == 600


def test_a_bake_follows_a_change_in_any_tile_or_sidecar(tmp_path):
    (tiles := tmp_path / "tiles").mkdir()
    raster(tiles / "west.tif", VALLEY, crs=None)
    for raised in (0, 50):
        raster(tiles / "east.tif", VALLEY + raised, corner=(501_920, 5_000_000), crs=None)
        world = bake(tiles, tmp_path / "world")
        assert world.size == (128, 64)
        assert world.read("height")[0, -1] == pytest.approx(VALLEY[0, -1] + raised, abs=1.3)
    for unit, metres in (("METERS", 1), ("FEET", 0.3048)):
        (tiles / "west.prj").write_text(
            f"Projection UTM\nZone 31\nDatum WGS84\nZunits {unit}\nUnits METERS\nParameters\n"
        )
        world = bake(tiles / "west.tif", tmp_path / "world")
        assert world.read("height")[0, 0] == pytest.approx(VALLEY[0, 0] * metres, abs=1.3)


@pytest.mark.parametrize(("lowest", "snow"), [(170, 0), (4000, 1)])
def test_snow_follows_real_heights(baked, lowest, snow):
    world, kind, _ = baked(VALLEY / 2 + lowest - 135, 8)
    assert (world.read("splat")[kind == DRY, 3] > 127).mean() == pytest.approx(snow, abs=0.05)
