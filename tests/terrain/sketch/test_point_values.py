"""Heights, widths and sites' names at the points of a path, through every way of loading it. Nothing here bakes."""

import json

import numpy as np
import pytest

from tests.elevation import vector_samples as samples
from tests.elevation.vector_samples import feature, real, write_geojson, write_place
from worldbake import InputError
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.terrain.sketch.geojson import to_feature_collection

TOWN = {"kind": "site", "name": "Town", "at": [40, 50], "radius": 6}
FORT = {"kind": "site", "name": "Fort", "outline": [[90, 90], [110, 90], [110, 100], [90, 100]]}
RIVER = {"kind": "river", "path": [[10, 10], [60, 20], [120, 20]], "heights": [30, "auto", 2], "widths": [None, 4, 9]}


def loaded(*features, **keys):
    return load_recipe({"size": 256, "features": features} | keys).features


@pytest.fixture
def valley(tmp_path):
    return {"size": 128, "landscape": {"file": write_place(tmp_path / "valley.tif", np.full((128, 128), 400))}}


def test_they_scale_with_the_sketch_and_read_back_from_its_geojson(tmp_path):
    road = {"kind": "road", "path": ["Town", [70, 60], "Fort"], "heights": [None, 12, None], "widths": [2, 3, 6]}
    gorge = {"kind": "gorge", "path": RIVER["path"], "width": 20, "depth": 15}
    fall, gap = {"kind": "waterfall", "at": [60, 22], "height": 7}, {"kind": "pass", "at": [20, 90], "height": 20}
    plateau = {"kind": "plateau", "outline": FORT["outline"], "height": 9}
    features = loaded(road, RIVER, gorge, fall, gap, plateau, TOWN, FORT, drawn_size=128)
    road, river, gorge, fall, *_ = features
    assert (road.path, road.sites) == (((80, 100), (140, 120), (200, 190)), ("Town", None, "Fort"))
    assert (road.heights, road.widths) == ((None, 24, None), (2, 3, 6))
    assert (river.heights, river.widths, gorge.depth, fall.height) == ((60, None, 4), (None, 8, 18), 30, 14)
    written = to_feature_collection([one.model_dump(mode="json") for one in features], {})
    (file := tmp_path / "a.geojson").write_text(json.dumps(written))
    assert loaded({"file": file}) == features
    written["features"][-2]["geometry"]["coordinates"] = [30, 200]
    file.write_text(json.dumps(written))
    assert loaded({"file": file})[0].path[0] == (30, 200), "a road follows its site"


@pytest.mark.parametrize(
    ("name", "write", "widths"),
    [
        ("a.geojson", write_geojson, [2, 4, 8]),
        ("a.gpkg", samples.write_geopackage, "[2, 4, 8]"),
        ("a.shp", samples.write_shapefile, "(3:2,4,8)"),
    ],
)
def test_a_line_that_is_cut_at_the_edge_keeps_its_values(valley, tmp_path, name, write, widths):
    line = real([[20, 30], [117.5, 30], [137.5, 30]], "EPSG:3857")
    line = feature("LineString", line, kind="road", widths=widths, heights="410, auto, 410", height=3)
    (road,) = loaded({"file": write(tmp_path / name, line, crs="EPSG:3857")}, **valley)
    assert (road.widths, road.heights) == ((2, 4, 6), (410, None, 410))


def test_a_road_in_degrees_may_start_at_a_site_and_leave_the_map(valley):
    path = ["Town", *real([[117.5, 50], [137.5, 50]], "EPSG:4326")]
    road, _ = loaded({"kind": "road", "path": path, "widths": [2, 4, 8], "crs": "lonlat"}, TOWN, **valley)
    np.testing.assert_allclose(road.path, [[40, 50], [117.5, 50], [127.5, 50]], atol=0.02)
    assert (road.sites, road.widths, road.crs) == (("Town", None, None), (2, 4, 6), None)


def test_joining_and_thinning_keep_the_points_that_matter(tmp_path):
    x = np.arange(10, 211.0)
    points, heights = (
        np.column_stack([x, np.full(x.size, 9)]).tolist(),
        np.interp(x, (10, 80, 210), (90, 20, 7)).tolist(),
    )
    parts = feature("MultiLineString", [points[150:], points[:151]], heights=heights[150:] + heights[:151], width=5)
    (river,) = loaded({"file": write_geojson(tmp_path / "a.geojson", parts)})
    assert (river.path, river.heights) == (((10, 9), (80, 9), (210, 9)), (90, 20, 7))


@pytest.mark.parametrize(
    ("features", "words"),
    [
        ([TOWN, {"kind": "road", "path": ["Twon", [9, 9]]}], "the road from Twon leads to Twon, .* Did you mean Town"),
        ([TOWN, FORT | {"name": "Town"}, {"kind": "road", "path": [[9, 9], "Town"]}], "could be .* Rename one"),
        ([{"kind": "road", "path": [[9, 9], [9]]}], r"path\[1\]"),
        ([{"kind": "road", "path": RIVER["path"], "widths": [2, 2, 40]}], "from 1.5 to 32"),
        ([{"kind": "road", "path": RIVER["path"], "heights": [2, 2, 4], "draped": True}], "a draped road"),
        ([RIVER | {"heights": [3, None, 5]}], r"rises from 3 m to 5 m at \[120, 20\]"),
        ([RIVER | {"widths": [3, 5]}], "needs an entry for each of 3 points, and has 2"),
        ([RIVER, {"kind": "waterfall", "at": [60, 90], "height": 5}], "is not within 16 cells of a drawn river"),
    ],
)
def test_what_cannot_hold_is_named(features, words):
    with pytest.raises(InputError, match=words):
        loaded(*features)
