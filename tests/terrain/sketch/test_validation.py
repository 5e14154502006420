"""Features in recipes and in GeoJSON, sketches that cannot hold, and all of that over HTTP."""

import json

import pytest
from fastapi.testclient import TestClient

from tests.support import SMALL
from worldbake import InputError, bake
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.bake.loading.recipes import load_recipe

PEAK = {"kind": "peak", "at": [100, 100], "height": 50}
SQUARE = [[50, 50], [400, 50], [400, 400], [50, 400]]
LAND = {"kind": "land", "outline": SQUARE}


def river(*path, **keys):
    return {"kind": "river", "path": list(path), **keys}


def feature(shape, coordinates, **properties):
    return {"type": "Feature", "geometry": {"type": shape, "coordinates": coordinates}, "properties": properties}


def collection(*features):
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)


def loaded(*features, **keys):
    return load_recipe({"size": 512, "features": features} | keys).features


@pytest.mark.parametrize(
    ("features", "words"),
    [
        ([PEAK, river([20, 100], [300, 104], name="Aire")], r'the river "Aire" at \[20, 100\] lies over the peak at'),
        (
            [river([0, 200], [400, 200]), river([200, 0], [200, 400])],
            r"crosses the river at \[200, 0\], at \[200, 200\]",
        ),
        ([river([0, 0], [99, 99], [99, 0], [0, 99])], "crosses itself"),
        ([river([9, 9], [9, 9])], "has no length"),
        ([river([0, 0], [99, 0], [99, 99]), river([99, 99], [0, 99], [0, 0])], "runs in a circle"),
        ([river([0, 200], [400, 200]), river([200, 0], [200, 200], delta=True)], "so it can have no delta"),
        (
            [PEAK | {"at": [100, -7]}],
            r"the peak at \[100, -7\] has the point \[100, -7\], outside the map of 512 × 512",
        ),
        ([LAND, PEAK | {"at": [20, 20]}], "the peak at .* lies in the sea"),
        ([LAND, river([450, 200], [200, 200])], "rises in the sea"),
        ([LAND, river([100, 200], [220, 200], delta=True)], "has a delta, but ends 150 cells from the coast"),
        ([{"kind": "land", "outline": [[0, 0], [99, 99], [99, 0], [0, 99]]}], "an outline that crosses itself"),
        ([{"kind": "lake", "at": [x, 99], "radius": 20} for x in (60, 105)], "is within .* cells of the lake"),
        ([{"kind": "lake", "at": [9, 9]}], r"features\[0\].lake: needs either at and radius, or an outline"),
        ([{"kind": "zone", "outline": SQUARE, "biome": "dessert"}], "Did you mean desert"),
        ([{"kind": "zone", "outline": SQUARE}], "needs at least one of land, biome"),
        ([PEAK, {"kind": "peek"}], r"features\[1\]: kind: there is no peek. Did you mean peak"),
        ([{"at": [1, 1]}], "must be a table with a `file`, or a `kind`"),
        ([PEAK | {"hieght": 3}], "hieght: unknown key"),
        ([PEAK] * 2001, "at most 2000 items"),
        ([river(*([x % 500, x / 100] for x in range(7000)))] * 2, "14,000 points, over the limit of 12,000"),
        ([{"file": "nowhere.geojson"}], "nowhere.geojson: cannot be read"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_sketch_that_is_impossible_is_refused_by_name(features, words):
    with pytest.raises(InputError, match=words):
        loaded(*features)


def test_given_land_takes_no_shaping_feature():
    with pytest.raises(InputError, match=r"the peak at .* shapes only generated land"):
        loaded(PEAK, landscape={"base": [{"fbm": {}}]})


def test_a_sketch_is_scaled_to_the_world_once():
    road = {"kind": "road", "path": [[0, 0], [1000, 500]], "width": 6}
    recipe = load_recipe({"size": 512, "drawn_size": 1024, "features": [PEAK | {"radius": 80}, road]})
    peak, road = load_recipe(recipe.model_dump(mode="json")).features
    assert (peak.at, peak.height, peak.radius, road.path[1], road.width) == ((50, 50), 25, 40, (500, 250), 6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_geojson_as_editors_save_it_equals_the_recipes_own_tables(encoding, tmp_path):
    ring = [*SQUARE, SQUARE[0]]
    text = collection(
        feature("Point", [100, 100, 0], Kind="Peak ", HEIGHT="50", radius=None, name="Höhe", fid=1, stroke="#555"),
        feature("multipolygon ", [[ring]], kind="land", height=None, level=""),
        feature("MultiLineString", [[[200, 200], [300, 200]], [[200, 300], [300, 300]]], waterway="stream"),
        feature("Point", [300, 100], kind="mound", radius=9, height=3, file="stamps\\crater.png"),
    )
    (file := tmp_path / "sketch.GeoJSON").write_text(text, encoding)
    mound = {"kind": "mound", "at": [300, 100], "radius": 9, "height": 3, "file": tmp_path / "stamps" / "crater.png"}
    rivers = [river([200, z], [300, z]) for z in (200, 300)]
    assert loaded({"file": file}) == loaded(PEAK | {"name": "Höhe"}, LAND, mound, *rivers)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"type": "Feature",}', "no trailing comma"),
        ("[1, 2]", "not GeoJSON"),
        (collection(feature("LineString", SQUARE) | {"type": "Feature."}), "not GeoJSON, at its feature 1"),
        ("[" * 100_000, "not GeoJSON"),
        (collection(feature("LineString", [1, 2])), "not GeoJSON, at its feature 1"),
        (collection(feature("Point", [1, 2])), "feature 1: needs the property kind"),
        (collection(feature("Point", [1, 2], kind="road")), "a road cannot be a Point"),
        (
            collection(feature("Point", [1, float("nan")], **{"kind": "peak", "height": 3})),
            "feature 1: .* not a finite",
        ),
        (collection(feature("LineString", SQUARE, kind="river", detla=True)), "detla: unknown key. Did you mean delta"),
        (collection(*[feature("LineString", SQUARE)] * 2001), "more than the limit of 2,000"),
        (" " * (16 << 20) + "{}", "16 MiB in all"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_cause(text, words, tmp_path):
    (file := tmp_path / "sketch.geojson").write_text(text)
    with pytest.raises(InputError, match=rf"sketch\.geojson: .*{words}"):
        loaded({"file": file})


@pytest.fixture
def client(tmp_path):
    with TestClient(create_app(load_settings(data=tmp_path)), base_url="http://127.0.0.1") as client:
        yield client


def errors(client, *features, **keys):
    return "\n".join(client.post("/v1/recipes/check", json={"set": {"features": features, **keys}}).json()["faults"])


def test_over_http_features_name_only_uploads(client, tmp_path):
    (own := tmp_path / "own.geojson").write_text(collection(feature("LineString", SQUARE)))
    mound, zone = {"kind": "mound", "radius": 9, "height": 3}, {"kind": "zone", "plants": 0}
    for entry in ({"file": str(own)}, mound | {"at": [9, 9], "file": str(own)}, zone | {"mask": {"file": str(own)}}):
        assert "must be the name of an upload" in errors(client, entry)
    assert "must be a table" in errors(client, zone | {"mask": str(own)})
    assert client.put("/v1/uploads/own.geojson", content=own.read_bytes()).status_code == 201
    assert errors(client, {"file": "own.geojson"}) == ""
    for number, name in enumerate((str(own), "../own.geojson/own.geojson", "..\\own.geojson\\own.geojson")):
        stamp = feature("Point", [9, 9], **mound, file=name)
        masked = {"type": "Feature", "geometry": None, "properties": zone | {"mask": name}}
        for upload, text in (
            (f"stamp{number}.geojson", collection(stamp)),
            (f"mask{number}.geojson", collection(masked)),
        ):
            client.put(f"/v1/uploads/{upload}", content=text)
            assert "must lie in the GeoJSON's own folder" in errors(client, {"file": upload})


def test_features_count_toward_the_cost_limit(client):
    mound = {"kind": "mound", "at": [999, 999], "radius": 1024, "height": 1}
    assert errors(client, mound) == ""
    assert "The largest parts of it come from features" in errors(client, *[mound] * 2000)


def test_a_worlds_features_are_served(island_copy, client, tmp_path):
    road = {"kind": "road", "name": "<b>", "path": [[300, 200], [340, 230]]}
    bake("island", island_copy.path, overrides=SMALL | {"features": [road]}).close()
    (tmp_path / "worlds").mkdir(exist_ok=True)
    island_copy.path.rename(tmp_path / "worlds" / "town")
    response = client.get("/v1/worlds/town/features")
    (served,) = response.json()["features"]
    assert response.headers["content-type"] == "application/geo+json"
    assert (served["geometry"]["coordinates"], served["properties"]["name"]) == (road["path"], "<b>")
    assert served["properties"]["built"]["path"][-1][:2] == [340, 230]
