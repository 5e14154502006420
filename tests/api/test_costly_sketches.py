"""A costly sketch is refused by estimates. These tests count the work that is done, and do not time it."""

import difflib
import itertools
import json

import numpy as np
import pytest
import shapely

from tests.api.test_admission import refusals
from worldbake import InputError
from worldbake_pipeline.bake.loading import features as loading
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.elevation.vectors.readers import read_vectors
from worldbake_pipeline.terrain.sketch import cost, importing, validation

pytestmark = pytest.mark.slow


def star(points, size, shift=0):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    radii = np.resize([0.45 * size, 0.05 * size], points)
    return (size / 2 + shift + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]).round(3).tolist()


def zigzag(points):
    return [[100 + 40 * (number % 2), 100 + 40 * number / points] for number in range(points)]


def collection(*features):
    """Each feature is its properties, its type and its coordinates."""
    listed = [
        {"type": "Feature", "properties": properties, "geometry": {"type": kind, "coordinates": coordinates}}
        for properties, kind, coordinates in features
    ]
    return json.dumps({"type": "FeatureCollection", "features": listed})


def imported(folder, *features):
    (file := folder / "a.geojson").write_text(collection(*features))
    records = [record._replace(crs="cells") for record in read_vectors(file)]
    return [feature for parts in importing.read_features(records, file, (512, 512)) for feature in parts]


PEAK = {"kind": "peak", "at": [8192, 8192], "height": 100}
COSTLY = {
    "a star of land": (16_384, [{"kind": "land", "outline": star(6000, 16_384)}, PEAK]),
    "a star as a zone": (16_384, [{"kind": "zone", "plants": False, "outline": star(6000, 16_384)}]),
    "coasts that cross": (512, [{"kind": "land", "outline": star(2000, 512, shift)} for shift in (0, 20)]),
    "rivers that cross": (512, [{"kind": "river", "path": [xz[::way] for xz in zigzag(2000)]} for way in (1, -1)]),
    "sites on one spot": (512, [{"kind": "site", "at": [256, 256], "radius": 40}] * 1500),
    "rivers with one mouth": (512, [{"kind": "river", "path": [xz, [256, 256]]} for xz in star(1000, 512)]),
}


@pytest.fixture
def no_geometry(monkeypatch):
    monkeypatch.setattr(validation, "sketch_errors", lambda _: pytest.fail("the geometry was made"))


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_sketch_is_refused_before_any_geometry(client, no_geometry, name):
    size, features = COSTLY[name]
    every_route = refusals(client, {"size": size, "features": features})
    for detail in itertools.islice(every_route, 4 if name == "a star of land" else 1):
        assert "work" in detail and "over the limit" in detail


def test_so_is_one_in_an_upload_or_beside_a_missing_upload(client, no_geometry):
    client.put("/v1/uploads/star.geojson", content=collection(({"kind": "land"}, "Polygon", [star(6000, 16_384)])))
    assert "its work is" in next(refusals(client, {"size": 16_384, "features": [{"file": "star.geojson"}, PEAK]}))
    keys = {"size": 16_384, "features": COSTLY["a star of land"][1], "masks.land.file": "a.png"}
    assert "there is no upload called a.png" in next(refusals(client, keys))


def test_a_huge_upload_of_features_is_refused_unparsed(client, monkeypatch):
    assert client.put("/v1/uploads/a.geojson", content=collection(({}, "LineString", [[1, 1]] * 200_000))).is_success
    monkeypatch.setattr(loading, "read_vectors", lambda *_: pytest.fail("it was parsed"))
    for detail in refusals(client, {"features": [{"file": "a.geojson"}]}):
        assert "limit of 500,000 values" in detail


def test_a_long_line_is_simplified_in_pieces_until_it_has_too_many_points(tmp_path, monkeypatch):
    sizes, simplify = [], shapely.LineString.simplify
    monkeypatch.setattr(
        shapely.LineString, "simplify", lambda line, by: sizes.append(len(line.coords)) or simplify(line, by)
    )
    with pytest.raises(InputError, match="limit of 12,000 points"):
        imported(tmp_path, ({}, "LineString", [[3 * x, x % 2 * 9 + x * x % 7] for x in range(60_000)]))
    assert max(sizes) == 2049 and sum(sizes) < 30_000


def test_the_pieces_of_a_long_line_join(tmp_path):
    line = [[x / 8, 50 + 20 * np.sin(x / 300)] for x in range(5000)]
    (river,) = imported(tmp_path, ({}, "LineString", line))
    assert len(set(river.path)) == len(river.path) < 60
    assert shapely.LineString(river.path).hausdorff_distance(shapely.LineString(line)) < 1.01


def test_a_flood_of_properties_gets_few_spellchecks(tmp_path, monkeypatch):
    searches = []
    monkeypatch.setattr(difflib, "get_close_matches", lambda *given: searches.append(given))
    names = map("".join, itertools.product("bcfgjkqvwxz", repeat=4))
    rivers = [({next(names): 1 for _ in range(60)}, "LineString", [[1, 1], [9, 9]]) for _ in range(100)]
    assert len(imported(tmp_path, *rivers)) == 100
    assert len(searches) == importing.MAX_SPELLCHECKS


def test_a_jagged_coast_is_validated_without_a_buffer(monkeypatch):
    monkeypatch.setattr(shapely.Polygon, "buffer", lambda *_, **__: pytest.fail("a buffer was made"))
    load_recipe("island", {"size": 16_384, "features": [{"kind": "land", "outline": star(600, 16_384)}, PEAK]})


def test_a_detailed_sketch_is_accepted(client):
    angles = np.linspace(0, 2 * np.pi, 6000, endpoint=False)
    radii = 1700 + 100 * np.sin(40 * angles) + np.random.default_rng(1).uniform(0, 8, 6000)
    coast = (2048 + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]).round(2).tolist()
    rivers = [{"kind": "river", "path": [[x, 1500], [x, 2500]]} for x in range(1500, 2500, 20)]
    keys = {"size": 4096, "features": [{"kind": "land", "outline": coast}, *rivers]}
    assert client.post("/v1/recipes/check", json={"set": keys}).json()["faults"] == []


def test_the_sweep_counts_the_pairs_of_boxes_that_geos_finds():
    boxes = np.sort(np.random.default_rng(2).integers(0, 99, (300, 2, 2)), axis=1).reshape(-1, 4)
    shapes = shapely.box(*boxes.T)
    assert cost._overlapping_pairs(boxes) == (shapely.STRtree(shapes).query(shapes).shape[1] - 300) // 2
