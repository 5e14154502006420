"""A real valley from an elevation file and an OpenStreetMap extract, and having it back in longitude and latitude."""

import bz2
import gzip
import json
import os
import shutil
import warnings
import zlib

import numpy as np
import osmium
import pytest
import shapely
from fastapi.testclient import TestClient
from scipy import ndimage

from tests.elevation.vector_samples import feature, osm_xml, real, ring, write_geojson, write_place, write_zipped
from tests.support import assert_same_world
from worldbake import InputError, bake, export, grow
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.loading.untrusted_files import check_untrusted_file
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.elevation.vectors.readers import read_vectors
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, RIVER
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, ROAD
from worldbake_pipeline.terrain.sketch.geometry import resample_line

CELL, SAMPLE = 2, 16  # metres
# The valley's floor runs east along z = 96, and its survey has a sample to 8 cells.
Z, X = np.indices((24, 40)) * 8 + 3.5
GROUND = 500 - 0.02 * X + 0.002 * (Z - 96) ** 2
MEANDER = [[x, 96 + 14 * np.sin(x / 17)] for x in range(-20, 341, 4)]
UPHILL = [[40, 60], [44, 4]]  # drawn the wrong way round
MAIN_ROAD, LANE = [[250, -30], [250, 40], [262, 150], [262, 230]], [[250, 40], [120, 30]]
WOOD, CLEARING, POND = ring(20, 125, 200, 185), ring(60, 140, 90, 170), ring(150, 50, 170, 60)
WAYS = [
    (MEANDER[:40], {"waterway": "river", "name": "Aa", "width": "8"}),
    (MEANDER[39:], {"waterway": "river", "name": "Aa", "width": "8"}),
    (UPHILL, {"waterway": "stream"}),
    (MAIN_ROAD, {"highway": "primary", "name": "B 2"}),
    (LANE, {"highway": "track"}),
    ([[10, 20], [100, 20]], {"highway": "primary", "tunnel": "yes"}),
    ([[10, 10], [100, 10]], {"railway": "rail"}),
    (POND, {"natural": "water"}),
    (WOOD[:3], {}),
    (WOOD[:1:-1], {}),
    (CLEARING, {}),
]
RELATIONS = [([8, 9, 10], {"landuse": "forest"})]


def extract(**options):
    return osm_xml([(real(points, cell=CELL), tags) for points, tags in WAYS], RELATIONS, **options)


def recipe_in(folder):
    (folder / "valley.osm").write_text(extract())
    town = feature("Point", real([290, 40], cell=CELL), kind="site", name="Town", radius=6)
    return {
        "cell_size": CELL,
        "region_size": 256,
        "climate": {"warmth": 12},
        "landscape": {"file": write_place(folder / "valley.tif", GROUND, SAMPLE)},
        "features": [{"file": folder / "valley.osm"}, {"file": write_geojson(folder / "town.geojson", town)}],
    }


@pytest.fixture(scope="module")
def valley(tmp_path_factory):
    """Its files are gone once it is baked."""
    data, inputs = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("inputs")
    world = bake(recipe_in(inputs), data / "worlds" / "valley")
    shutil.rmtree(inputs)
    return world


@pytest.fixture
def client(valley):
    app = create_app(load_settings(data=valley.path.parents[1]))
    with TestClient(app, base_url="http://127.0.0.1") as client:
        yield client


def cells_on(line):
    x, z = resample_line(np.array(line, float), 1).round().astype(int).T
    inside = (x >= 0) & (x < 320) & (z >= 0) & (z < 192)
    return z[inside], x[inside]


@pytest.mark.slow
def test_the_river_follows_its_map_and_never_cuts_uphill(valley):
    kind = valley.read("water_kind")
    assert ndimage.distance_transform_edt(kind != RIVER)[cells_on(MEANDER)][3:].max() <= 1
    assert 3 <= (kind[70:122, 130] == RIVER).sum() <= 7, "as wide as its tag says, and with no twin along the floor"
    assert not kind[:30, :100].any()
    assert any("would cut too deep" in line for line in valley.manifest.summary["assumptions"])
    assert check_world(valley.path) == []


@pytest.mark.slow
def test_the_pond_and_the_wood_lie_in_their_outlines(valley):
    kind, biome = valley.read("water_kind"), valley.read("biome")
    assert (kind[51:60, 151:170] == LAKE).all() and (kind == LAKE).sum() < 23 * 13
    assert valley.lakes["outlet"].tolist() == [-1]
    wood = shapely.Polygon(WOOD, [CLEARING])
    z, x = np.indices(biome.shape)
    is_wooded = np.isin(biome, [valley.biomes.index(name) for name in ("forest", "taiga")])
    shown = shapely.contains_xy(shapely.box(50, 60, 240, 180), x, z) & (kind == 0)
    assert is_wooded[shapely.contains_xy(wood.buffer(-0.1), x, z) & (kind == 0)].all()
    assert not is_wooded[~shapely.contains_xy(wood.buffer(0.1), x, z) & shown].any()


@pytest.mark.slow
def test_roads_meet_level_and_cross_the_river_on_a_bridge(valley):
    built, height = valley.read("drawn")[..., BUILT], valley.read("height")
    assert set(built[cells_on(MAIN_ROAD)].tolist()) == {ROAD, BRIDGE}
    assert (built[cells_on(LANE)] == ROAD).all() and not built[:24, :100].any()
    assert np.abs(np.diff(height[cells_on([[250, 50], *LANE])])).max() < 0.3 * CELL
    assert np.abs(height[32, 150:160] - height[33, 150:160]).max() < 0.03, "level across a slope of 0.25 m a cell"
    stone = valley.read("blocks") == valley.palette.index("stone")
    water = valley.read("blocks") == valley.palette.index("water")
    for z, x in np.argwhere(built == BRIDGE):
        assert np.flatnonzero(stone[:, z, x]).max() >= np.flatnonzero(water[:, z, x]).max() + 2


@pytest.mark.slow
def test_it_grows_from_nothing_but_itself_to_the_same_bits_as_one_region(valley, tmp_path):
    (inputs := tmp_path / "inputs").mkdir()
    assert_same_world(bake(recipe_in(inputs) | {"region_size": 512}, tmp_path / "whole"), valley)
    part = bake(recipe_in(inputs) | {"area": [300, 0, 8, 8]}, tmp_path / "part")
    shutil.rmtree(inputs)
    shutil.rmtree(part.path / "bake-cache")
    assert len(part.manifest.regions) == 1
    assert_same_world(grow(part, "all"), valley)


@pytest.mark.slow
def test_it_is_had_back_in_longitude_and_latitude(valley, client, tmp_path):
    folder = export(valley, "geotiff", tmp_path / "out") / "lonlat"
    found = {}
    for name in ("features", "rivers", "lakes"):
        found[name] = client.get(f"/v1/worlds/valley/{name}?coordinates=lonlat").json()["features"]
        assert json.loads((folder / f"{name}.geojson").read_text())["features"] == found[name]
    named = {one["properties"].get("name"): one["geometry"]["coordinates"] for one in found["features"]}
    assert named["Town"] == pytest.approx(real([290, 40], cell=CELL), abs=2e-7)
    np.testing.assert_allclose(named["B 2"][1:3], real(MAIN_ROAD[1:3], cell=CELL), rtol=0, atol=5e-7)
    river = shapely.union_all([shapely.geometry.shape(one["geometry"]) for one in found["rivers"]])
    assert shapely.distance(river, shapely.points(real(MEANDER[7:-7], cell=CELL))).max() < 4e-5
    lake, pond = shapely.geometry.shape(found["lakes"][0]["geometry"]), shapely.Polygon(real(POND, cell=CELL))
    assert (lake & pond).area > 0.7 * (lake | pond).area and lake.geoms[0].exterior.is_ccw

    place = {"cell_size": CELL, "landscape": {"file": write_place(tmp_path / "valley.tif", GROUND, SAMPLE)}}
    (tmp_path / "cells.geojson").write_bytes(client.get("/v1/worlds/valley/features").content)
    back, in_cells = (
        load_recipe(place | {"features": [{"file": file}]}).features
        for file in (folder / "features.geojson", tmp_path / "cells.geojson")
    )
    assert [one.kind for one in back] == [one.kind for one in in_cells] == ["zone", "zone", "road", "road", "site"]
    for one, other in zip(back, in_cells, strict=True):
        assert shapely.hausdorff_distance(*(shapely.MultiPoint(feature.points) for feature in (one, other))) < 0.03


@pytest.mark.slow
def test_generated_land_has_no_longitude(island, client, valley):
    shutil.copytree(island.path, valley.path.with_name("island"))
    for name in ("features", "lakes"):
        response = client.get(f"/v1/worlds/island/{name}?coordinates=lonlat")
        assert response.status_code == 422 and "needs a real place" in response.json()["detail"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("WORLDBAKE_MAP_SEEDS", 4))))
def test_any_map_on_any_ground_gives_a_world_that_passes_its_check(tmp_path, seed):
    random = np.random.default_rng(seed)
    cell, side = random.choice([2, 6, 20]).item(), 128

    def wandering():
        return random.uniform(-10, side + 10, 2) + random.normal(random.normal(0, 5, 2), 4, (14, 2)).cumsum(axis=0)

    hills = ndimage.gaussian_filter(random.normal(size=(side * cell // 16,) * 2), 3)
    ground = np.maximum(
        (hills - hills.min()) / np.ptp(hills) * cell * random.uniform(3, 40) + random.choice([-4, 300]), 0
    )
    tags = [{"waterway": "river"}, {"waterway": "stream"}, {"highway": "primary"}, {"highway": "path"}]
    ways = [(wandering(), one) for one in tags for _ in range(3)]
    for x, z, across in random.uniform((0, 0, 3), (side, side, 16), (6, 3)):
        ways.append((ring(x, z, x + across, z + 8), {"natural": "water"}))
    (tmp_path / "a.osm").write_text(osm_xml([(real(points, cell=cell), one) for points, one in ways]))
    landscape = {"file": write_place(tmp_path / "a.tif", ground, 16), "resolution": random.choice([64, 128]).item()}
    recipe = {"cell_size": cell, "landscape": landscape, "features": [{"file": tmp_path / "a.osm"}]}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of what the survey shows
        world = bake(recipe | {"lakes": {"fill": seed % 4 == 2}, "voxels": {"bare": True}}, tmp_path / "world")
    assert (world.read("water_kind") == RIVER).any() and world.read("drawn").any()
    assert check_world(world.path) == []


def as_pbf(path):
    (xml := path.with_name("source.osm")).write_text(extract())
    with osmium.SimpleWriter(str(path)) as writer:
        osmium.apply(str(xml), writer)


SAVED = {
    "a.osm.pbf": as_pbf,
    "a.OSM.gz": lambda path: path.write_bytes(gzip.compress(extract().encode())),
    "a.osm.bz2": lambda path: path.write_bytes(bz2.compress(extract().encode())),
    "overpass.osm": lambda path: path.write_text(extract(nodes_last=True)),
    "josm.osm": lambda path: path.write_text(extract(sign=-1)),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_form_of_an_extract_reads_the_same(tmp_path, name):
    def shapes(path):
        return [
            (one.properties, [shapely.LineString(line).normalize() for line in one.arrays])
            for one in read_vectors(path)
        ]

    (tmp_path / "plain.osm").write_text(extract())
    SAVED[name](tmp_path / name)
    check_untrusted_file(tmp_path / name, 1, 1 << 20)
    assert shapes(tmp_path / name) == shapes(tmp_path / "plain.osm") and len(shapes(tmp_path / name)) == 7
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-60])
    with pytest.raises(InputError, match=f"{name}: not an OpenStreetMap extract, or it is cut short"):
        read_vectors(tmp_path / name)


def test_what_the_extract_cut_through_keeps_what_is_left(tmp_path):
    road, wood = [[1, 1], [2, 1], None, [4, 1], [5, 1]], [[0, 0], [4, 0], [4, 4], [0, 4], None, [0, 0]]
    ways = [(road, {"highway": "track"}), (wood, {"natural": "wood"}), (wood[:4], {})]
    (tmp_path / "a.osm").write_text(osm_xml(ways, [([2, 99], {"natural": "water"})]))
    track, *areas = read_vectors(tmp_path / "a.osm")
    assert [line.tolist() for line in track.arrays] == [road[:2], road[3:]]
    assert [shapely.Polygon(area.arrays[0]).area for area in areas] == [16, 16]


def test_an_extract_is_fitted_to_generated_land(tmp_path):
    (tmp_path / "a.osm").write_text(extract())
    recipe = load_recipe({"size": 256, "features": [{"file": tmp_path / "a.osm", "only": "rivers, lakes, main_road"}]})
    assert [one.kind for one in recipe.features] == ["lake", "river", "river", "road"]
    assert np.ptp(recipe.features[1].path, axis=0)[0] == pytest.approx(0.84 * 256, abs=2)
    with pytest.raises(InputError, match=r"only: there is no rods\. Did you mean roads"):
        load_recipe({"features": [{"file": tmp_path / "a.osm", "only": ["rods"]}]})


def test_an_extract_of_another_place_is_told_where_it_lies(tmp_path):
    recipe = recipe_in(tmp_path)
    write_place(tmp_path / "valley.tif", GROUND, SAMPLE, corner=(600_000, 5_100_000))
    with pytest.raises(
        InputError, match=r"valley\.osm: nothing in it lies on the map\. It spans \[8\.99.* the map \[10\.29"
    ):
        bake(recipe | {"features": recipe["features"][:1]}, tmp_path / "world")


def test_an_upload_that_unpacks_too_far_is_refused_unread(tmp_path):
    packed = zlib.compress(bytes(1 << 21))
    blob = b"\x10\x80\x80\x80\x01\x1a" + bytes([len(packed) & 127 | 128, len(packed) >> 7]) + packed
    header = b"\x0a\x07OSMData\x18" + bytes([len(blob) & 127 | 128, len(blob) >> 7])
    for name, content in (
        ("a.osm.pbf", len(header).to_bytes(4) + header + blob),
        ("a.osm.gz", gzip.compress(bytes(1 << 21))),
        ("a.osm.bz2", bz2.compress(bytes(1 << 21))),
    ):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match="unpacks to more than the limit of 1 MiB"):
            check_untrusted_file(tmp_path / name, 1, 1 << 20)


@pytest.mark.slow
def test_a_service_takes_an_extract_and_a_zipped_shapefile(client, tmp_path):
    recipe_in(tmp_path)
    as_pbf(tmp_path / "valley.osm.pbf")
    write_zipped(tmp_path / "roads.zip", feature("LineString", real(LANE, cell=CELL), kind="road"), crs="EPSG:4326")
    for name in ("valley.tif", "valley.osm.pbf", "roads.zip"):
        assert client.put(f"/v1/uploads/{name}", content=(tmp_path / name).read_bytes()).status_code == 201
    keys = {"landscape": {"file": "valley.tif"}, "features": [{"file": "valley.osm.pbf"}, {"file": "roads.zip"}]}
    assert client.post("/v1/recipes/check", json={"recipe": keys}).json()["faults"] == []
    assert "cut short" in client.put("/v1/uploads/a.osm.pbf", content=b"\0\0\0\5hello").json()["detail"]
