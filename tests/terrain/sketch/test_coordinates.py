"""Features in real coordinates, as GIS programs write them. Nothing here bakes."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio.warp
import shapely

from tests.elevation import vector_samples as samples
from tests.elevation.vector_samples import feature, real, ring, write_geojson, write_place
from worldbake import InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.elevation.water_masks import read_water_mask
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.sketch.geometry import covered, filled

HILL = 400 + np.add.outer(np.arange(128), 2 * np.arange(128))
ROAD = [[95, 30], [110, 70], [100, 115]]


@pytest.fixture
def valley(tmp_path):
    return write_place(tmp_path / "valley.tif", HILL)


def on(place, *features, **keys):
    return load_recipe({"landscape": {"file": place}, "features": features} | keys).features


def generated(*features, **keys):
    return load_recipe({"size": 256, "features": features} | keys).features


def ellipse(lon, lat, across, down):
    angles = np.linspace(0, 2 * np.pi, 25)
    return np.column_stack([lon + across * np.cos(angles), lat + down * np.sin(angles)]).round(7).tolist()


@pytest.mark.parametrize(
    ("name", "write", "crs", "named"),
    [
        ("a.geojson", write_geojson, "EPSG:4326", None),
        ("a.geojson", write_geojson, "EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84"),
        ("a.geojson", write_geojson, "EPSG:3857", "urn:ogc:def:crs:EPSG::3857"),
        ("a.json", write_geojson, "EPSG:2056", "http://www.opengis.net/def/crs/EPSG/0/2056"),
        ("a.geojson", write_geojson, "EPSG:3035", "EPSG:3035"),  # its own axes are north first
        ("a.geojson", write_geojson, samples.UTM, None),
        ("a.geojsonl", samples.write_sequence, "EPSG:4326", None),
        ("a.shp", samples.write_shapefile, "EPSG:3857", "EPSG:3857"),
        ("a.shp", samples.write_shapefile, "EPSG:4326", None),
        ("a.zip", samples.write_zipped, "EPSG:4326", "EPSG:4326"),
        ("a.gpkg", samples.write_geopackage, "EPSG:25832", "EPSG:25832"),
    ],
)
def test_features_and_water_lie_where_they_belong(valley, tmp_path, name, write, crs, named):
    line = feature("LineString", real(ROAD, crs), kind="road", name="Höhenweg", width=6)
    (road,) = on(valley, {"file": write(tmp_path / name, line, crs=named)}, drawn_size=1024)
    np.testing.assert_allclose(road.path, ROAD, atol=0.011)
    assert (road.name, road.width) == ("Höhenweg", 6)
    rings = real([ring(19.5, 39.5, 59.5, 69.5), ring(29.5, 49.5, 39.5, 59.5)[::-1]], crs)
    file = write(tmp_path / f"lake-{name}", feature("Polygon", rings, depth=3), crs=named)
    with open_elevation(valley) as ground:
        water = read_water_mask(file, ground.grid, 1, ground.georeference)
    assert water.sum() == water[40:70, 20:60].sum() == 1100 and not water[50:60, 30:40].any()


def test_a_recipe_may_name_the_crs_and_give_its_own_features_in_degrees(valley, tmp_path):
    site = {"kind": "site", "radius": 6}
    file = write_geojson(tmp_path / "a.geojson", feature("Point", real([95, 30], "EPSG:3857"), **site))
    with pytest.raises(InputError, match=r"outside the map .* set crs"):
        on(valley, {"file": file})
    given = (
        {"file": file, "crs": 3857},
        site | {"at": real([95, 30])},
        site | {"at": real([95, 30], "EPSG:2056"), "crs": 2056},
    )
    recipe = load_recipe({"landscape": {"file": valley}, "features": given})
    assert [one.at for one in recipe.features] == [(95, 30)] * 3
    assert load_recipe(recipe.model_dump(mode="json")).features == recipe.features


@pytest.mark.parametrize("named", [None, "urn:ogc:def:crs:OGC:1.3:CRS84", "EPSG:3857"])
def test_a_sketch_in_cells_stays_in_cells_whatever_a_gis_calls_it(valley, tmp_path, named):
    file = write_geojson(tmp_path / "a.geojson", feature("LineString", ROAD, kind="road"), crs=named)
    for (road,) in (on(valley, {"file": file}), generated({"file": file})):
        assert list(map(list, road.path)) == ROAD


def test_whole_numbers_are_cells_even_where_they_are_degrees_on_the_map(tmp_path):
    place = write_place(tmp_path / "a.tif", HILL, 0.001, "EPSG:4326", (8.95, 46.05))
    file = write_geojson(tmp_path / "a.geojson", feature("Point", [9, 46], kind="site", radius=3))
    assert on(place, {"file": file})[0].at == (9, 46)
    assert on(place, {"file": file, "crs": "lonlat"})[0].at == pytest.approx((43.5, 71.5), abs=25)


def test_what_runs_off_a_real_place_is_cut_and_what_misses_it_is_told(valley, tmp_path):
    line = feature("LineString", real([[-40, 20], [60, 20], [60, 300], [90, 300], [90, 100]]), kind="road")
    far = feature("Point", real([900, 30]), kind="site", radius=3)
    with pytest.warns(UserWarning, match="feature 2: lies off the map"):
        first, second = on(valley, {"file": write_geojson(tmp_path / "a.geojson", line, far)})
    np.testing.assert_allclose([*first.path, *second.path], [[-0.5, 20], [60, 20], [60, 127.5], [90, 127.5], [90, 100]])
    for point, named, cause in (
        (real([200, 30]), None, r"nothing in it lies on the map\. It spans \[9\.07"),
        (real([95, 30])[::-1], None, "latitude before longitude"),
        (real([95, 30]), "grid.prj", 'its CRS, "grid.prj", is not known'),
        (real([95, 30]), "EPSG:999999", "is not known"),
    ):
        with pytest.raises(InputError, match=cause):
            on(
                valley,
                {
                    "file": write_geojson(
                        tmp_path / "a.geojson", feature("Point", point, kind="site", radius=3), crs=named
                    )
                },
            )


def test_a_place_across_the_antimeridian_takes_both_halves_of_an_area(tmp_path):
    place = write_place(tmp_path / "a.tif", HILL, 0.001, "EPSG:4326", (179.936, 0.064))
    halves = [[ring(179.98, 0.02, 180, -0.02)], [ring(-180, 0.02, -179.98, -0.02)]]
    file = write_geojson(tmp_path / "a.geojson", feature("MultiPolygon", halves, kind="zone", plants=0))
    (zone,) = on(place, {"file": file})
    assert shapely.Polygon(zone.outline).bounds == pytest.approx((43.5, 43.5, 84, 84), abs=1)


@pytest.mark.parametrize(
    ("lon", "lat", "named"), [(14, 37.5, "CRS84"), (14, 37.5, None), (-70, -40, None), (179.5, 60, None)]
)
def test_an_island_in_degrees_is_fitted_to_generated_land_in_its_true_shape(tmp_path, lon, lat, named):
    outline = [[(x + 180) % 360 - 180, y] for x, y in ellipse(lon, lat, 1.5, 0.5)]
    coast = write_geojson(tmp_path / "a.geojson", feature("Polygon", [outline], kind="land"), crs=named)
    north = np.ravel(rasterio.warp.transform("EPSG:4326", "EPSG:3857", [lon], [lat + 0.25])).tolist()
    top = write_geojson(tmp_path / "b.geojson", feature("Point", north, kind="peak", height=30), crs="EPSG:3857")
    land, peak = generated({"file": coast}, {"file": top})
    across, down = np.ptp(land.outline, axis=0)
    assert across == pytest.approx(0.84 * 256, abs=1)
    assert across / down == pytest.approx(3 * np.cos(np.radians(lat)), rel=0.02)
    assert peak.at == pytest.approx((127.5, 127.5 - down / 4), abs=1)


def test_numbers_that_may_be_either_are_cells_with_a_warning(tmp_path):
    file = write_geojson(tmp_path / "a.geojson", feature("Polygon", [ellipse(100, 40, 30, 20)], kind="land"))
    with pytest.warns(UserWarning, match="taken for cells. If they are degrees, set crs = lonlat"):
        assert np.ptp(generated({"file": file})[0].outline, axis=0) == pytest.approx((60, 40))
    assert np.ptp(generated({"file": file, "crs": "lonlat"})[0].outline, axis=0).max() > 200


def test_other_programs_properties_are_passed_over(tmp_path):
    foreign = {"path": "C:/maps/a.shp", "layer": "a", "at": "home", "crs": "?", "weight": 2, "field": 1}
    tags = {"highway": "track", "name_1": "x", "name:de": "Weg", "route": "hiking", "material": "asphalt", "width_m": 2}
    file = write_geojson(
        tmp_path / "a.geojson",
        feature("Point", [120, 130], kind="peak", height=40, **foreign),
        feature("LineString", ROAD, kind="road", **foreign, **tags),
        {"type": "Feature", "geometry": None, "properties": {"kind": "road"}},
    )
    assert generated({"file": file}) == generated(
        {"kind": "peak", "at": [120, 130], "height": 40}, {"kind": "road", "path": ROAD}
    )


UPPER, LOWER = [[128, 40], [120, 120]], [[120, 120], [128, 215]]


@pytest.mark.parametrize("parts", [[UPPER, LOWER], [LOWER, UPPER], [UPPER[::-1], LOWER]])
def test_the_parts_of_a_line_are_one_river(tmp_path, parts):
    file = write_geojson(tmp_path / "a.geojson", feature("MultiLineString", parts, kind="river", delta=True))
    assert generated({"file": file}) == generated({"kind": "river", "path": [*UPPER, LOWER[1]], "delta": True})


def test_of_a_branching_river_only_the_last_part_has_the_delta(tmp_path):
    parts = [UPPER, [[30, 90], UPPER[1]], LOWER]
    file = write_geojson(tmp_path / "a.geojson", feature("MultiLineString", parts, kind="river", delta=True))
    assert [river.delta for river in generated({"file": file})] == [False, False, True]


@pytest.mark.parametrize(
    "tags",
    [
        {"@id": "way/1", "highway": "primary", "width": "7", "surface": "asphalt"},
        {"tags": {"highway": "primary", "width": "7 m"}},
        {"highway": "Primary", "other_tags": '"lanes"=>"2","width"=>"7,0"'},
        {"fclass": "primary", "tunnel": "F", "width": "22.97 ft"},
    ],
)
def test_a_highway_is_a_road_and_a_railway_is_no_river(tmp_path, tags):
    others = [
        feature("LineString", UPPER, **more)
        for more in ({"railway": "rail"}, {"power": "line"}, tags | {"tunnel": "yes"})
    ]
    file = write_geojson(
        tmp_path / "a.geojson", feature("LineString", ROAD, **tags), *others, feature("Point", [3, 3], shop="x")
    )
    (road,) = generated({"file": file})
    assert (road.kind, road.width, list(map(list, road.path))) == ("road", 7, ROAD)


def test_a_tangle_of_mapped_water_becomes_a_sketch_that_holds(tmp_path):
    rivers = [
        [[20, 128], [240, 128]],
        [[100, 20], [100, 200]],
        [[150, 128], [170, 160], [200, 128]],
        [[9, 9], [12, 12]],
    ]
    file = write_geojson(
        tmp_path / "a.geojson",
        *(feature("LineString", line, waterway="stream" if number else "river") for number, line in enumerate(rivers)),
        *(
            feature("Polygon", [ring(x, 200, x + side, 200 + side)], natural="water")
            for x, side in ((20, 20), (45, 30))
        ),
    )
    lake, main, tributary = generated({"file": file})
    assert (min(lake.outline), main.path[-1], tributary.path[-1]) == ((45, 200), (240, 128), (100, 128))


@pytest.mark.parametrize("name", ["a.shp", "a.zip", "a.gpkg"])
def test_a_file_that_is_cut_short_is_named(valley, tmp_path, name):
    write = {"a.shp": samples.write_shapefile, "a.zip": samples.write_zipped, "a.gpkg": samples.write_geopackage}[name]
    content = write(tmp_path / name, feature("LineString", real(ROAD), kind="road"), crs="EPSG:4326").read_bytes()
    for length in (0, 30, len(content) * 2 // 3):
        (tmp_path / name).write_bytes(content[:length])
        with pytest.raises(InputError, match=rf"{name}: (not a|must be a zip)"):
            on(valley, {"file": tmp_path / name})


@pytest.mark.parametrize("stride", [1, 4])
def test_filling_between_crossings_covers_the_cells_that_geos_does(stride):
    random = np.random.default_rng(3)
    for _ in range(20):
        area = shapely.union_all(shapely.buffer(shapely.points(random.uniform(0, 120, (30, 2))), 14))
        window = Window(*random.integers(-8, 20, 2).tolist(), 90 // stride, 70 // stride)
        rings = [shapely.get_coordinates(one) for one in shapely.get_rings(shapely.get_parts(area))]
        assert (filled(rings, window, stride) == covered(area, window, stride)).all()


@pytest.mark.parametrize("properties", [{"kind": "zone", "plants": 0}, {"natural": "wood"}])
def test_a_twisted_outline_is_repaired_and_a_tangle_is_refused_unrepaired(tmp_path, monkeypatch, properties):
    def outlined(points):
        return generated(
            {
                "file": write_geojson(tmp_path / "a.geojson", feature("Polygon", [points], **properties)),
                "crs": "lonlat",
                "complete": False,
            }
        )

    assert len(outlined([[9, 46], [10, 47], [10, 46], [9, 47]])) == 2
    monkeypatch.setattr(shapely, "make_valid", lambda *_: pytest.fail("it was repaired"))
    with pytest.raises(InputError, match="feature 1: too many of its sides cross"):
        outlined(np.random.default_rng(1).uniform(40, 41, (3000, 2)).tolist())


def test_a_geopackage_with_endlessly_nested_parts_is_refused(valley, tmp_path):
    file = samples.write_geopackage(tmp_path / "a.gpkg", feature("Point", [9, 46], kind="site"), crs="EPSG:4326")
    nested = b"GP\0\1\0\0\0\0" + b"\1\6\0\0\0\1\0\0\0" * 200_000
    with closing(sqlite3.connect(file)) as database, database:
        database.execute('UPDATE "my ""layer""" SET geom = ?', [nested])
    with pytest.raises(InputError, match=r"a\.gpkg: has curves or collections"):
        on(valley, {"file": file})
