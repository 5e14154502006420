import itertools
import shutil

import numpy as np
import pytest
from rasterio.features import rasterize
from scipy.ndimage import map_coordinates

from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE

WORLD = "/v1/worlds/island"


def test_a_world_is_served_however_it_got_there(client, data, island):
    shutil.copytree(island.path, data / "worlds" / "my île")
    shutil.rmtree(data / "worlds" / "my île" / "revisions")
    (data / "worlds" / "broken").mkdir()
    (data / "worlds" / "broken" / "world.json").write_text("{")
    listed = {world["name"]: world for world in client.get("/v1/worlds").json()["worlds"]}
    assert listed.keys() == {"broken", "island", "my île"} and "damaged" in listed["broken"]["error"]
    facts = client.get("/v1/worlds/my île?revision=1").json()
    assert (facts["size"], facts["chunks"], facts["max_zoom"]) == ([701, 467], [22, 8, 15], 2)
    assert client.get(f"{WORLD}/palette").json()["palette"] == list(island.palette)
    assert [layer["name"] for layer in client.get(f"{WORLD}/layers").json()["layers"]] == list(island.layers)


@pytest.mark.parametrize("name", ["none", "%2E%2E", "..%5Cworlds%5Cisland", "a%00b", "é" * 200])
def test_a_name_is_never_a_path(client, data, name):
    shutil.copy(data / "worlds/island/world.json", data)
    assert client.get(f"/v1/worlds/{name}").status_code == 404


def test_points_interpolate_the_stored_maps(client, island):
    wet = np.argwhere(island.read("water_kind") == LAKE)[0, ::-1]
    points = np.vstack([np.random.default_rng(0).random((300, 2)) * (700, 466), [(255.5, 255.5), (700, 466), wet]])
    found = client.post(f"{WORLD}/points", json={"points": points.tolist()}).json()["points"]

    def expected(values):
        return map_coordinates(values.astype(float), points.T[::-1], order=1, mode="nearest")

    splat = np.stack([expected(channel) for channel in np.moveaxis(island.read("splat"), 2, 0)], axis=1) / 255
    normal = np.stack([expected(axis) for axis in np.moveaxis(island.read("normal"), 2, 0)], axis=1) / 127.5 - 1
    assert np.allclose([point["height"] for point in found], expected(island.read("height")))
    assert np.allclose([point["splat"] for point in found], splat)
    assert np.allclose([point["normal"] for point in found], normal / np.linalg.norm(normal, axis=1)[:, None])
    sediments = [expected(channel) / 255 for channel in np.moveaxis(island.read("splat2"), 2, 0)[:3]]
    weights = dict(zip(("grass", "dirt", "rock", "snow"), splat.T * (1 - sum(sediments)), strict=True))
    weights |= zip(("sand", "mud", "gravel"), sediments, strict=True)
    materials = [point["material"] for point in found]
    assert np.allclose([weights[name][at] for at, name in enumerate(materials)], np.max([*weights.values()], axis=0))
    assert {"grass", "sand"} <= set(materials)
    x, z = np.floor(points + 0.5).astype(int).T
    assert [point["biome"] for point in found] == [island.biomes[index] for index in island.read("biome")[z, x]]
    surfaces = [point["water"]["surface"] if point["water"] else np.nan for point in found]
    assert np.array_equal(surfaces, island.read("water_surface")[z, x], equal_nan=True)
    assert found[-1]["water"]["kind"] == "lake"
    assert client.get(f"{WORLD}/point", params={"x": wet[0], "z": wet[1]}).json() == found[-1]


def test_points_have_limits(client):
    assert client.post(f"{WORLD}/points", json={"points": []}).json()["points"] == []
    assert client.post(f"{WORLD}/points", json={"points": [[1, 1]] * 10_001}).status_code == 422
    assert "outside" in client.get(f"{WORLD}/point?x=702&z=0").json()["detail"]
    assert client.get(f"{WORLD}/point?x=nan&z=0").status_code == 422


def test_rivers_hold_every_edge_once_and_run_downstream(client, island):
    features, rivers = client.get(f"{WORLD}/rivers").json()["features"], island.rivers
    nodes = np.column_stack([rivers["x"], rivers["z"]]).astype(float).round(3)
    lines = [feature["geometry"]["coordinates"] for feature in features]
    served = [list(pair) for line in lines for pair in itertools.pairwise(line)]
    assert served and sorted(served) == sorted(nodes[rivers["edges"]].tolist())
    for feature in features:
        assert (np.diff(feature["properties"]["along"]["surface"]) <= 0).all()
        assert feature["properties"]["width"] > 0


def test_a_box_selects_features(client):
    features = client.get(f"{WORLD}/rivers").json()["features"]
    x, z = features[0]["geometry"]["coordinates"][1]
    near = client.get(f"{WORLD}/rivers", params={"bbox": f"{x - 1},{z - 1},{x + 1},{z + 1}"}).json()["features"]
    assert features[0] in near and len(near) < len(features)
    assert client.get(f"{WORLD}/rivers?offset=1&limit=1").json()["features"] == features[1:2]
    longitude, _ = client.get(f"{WORLD}/rivers?coordinates=map").json()["features"][0]["geometry"]["coordinates"][1]
    assert longitude == pytest.approx(360 * (x + 0.5) / 1024 - 180, abs=1e-3)
    for bad in ("1,2,3", "5,0,1,9", "nan,0,1,1"):
        assert client.get(f"{WORLD}/lakes", params={"bbox": bad}).status_code == 422


def test_lakes_outline_their_cells_and_deltas_are_listed(client, island):
    features = client.get(f"{WORLD}/lakes").json()["features"]
    assert [feature["properties"]["level"] for feature in features] == island.lakes["level"].tolist()
    outlines = [
        (lake["geometry"], lake["properties"]["level"]) for lake in features if lake["geometry"]["type"] != "Point"
    ]
    drawn = rasterize(outlines, (467, 701), np.nan, transform=(1, 0, -0.5, 0, 1, -0.5), dtype="float32")
    stored = np.where(island.read("water_kind") == LAKE, island.read("water_surface"), np.nan)
    assert np.array_equal(drawn, stored, equal_nan=True)
    deltas = client.get(f"{WORLD}/deltas").json()["features"]
    assert [delta["properties"]["x"] for delta in deltas] == list(island.deltas.get("x", ()))
