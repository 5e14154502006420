import itertools

import numpy as np
import pytest
from rasterio import Affine
from rasterio.features import rasterize

from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE

WORLD = "/v1/worlds/island"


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


@pytest.mark.parametrize(("name", "size"), [("rivers", "discharge"), ("lakes", "area")])
def test_the_largest_can_come_first(client, name, size):
    features = client.get(f"{WORLD}/{name}").json()["features"]
    largest = client.get(f"{WORLD}/{name}?largest_first=true&limit=3").json()
    assert largest["features"] == sorted(features, key=lambda one: -one["properties"][size])[:3]
    assert largest["numberMatched"] == len(features)


def test_a_partly_baked_world_has_all_its_lakes_and_rivers(client, half):
    for name in ("rivers", "lakes", "deltas"):
        part, whole = (client.get(f"/v1/worlds/{world}/{name}").json()["features"] for world in ("half", "island"))
        assert [one["properties"] for one in part] == [one["properties"] for one in whole]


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


def test_a_partly_baked_world_outlines_its_baked_lakes_and_lists_the_rest(client, half, partial_island, island):
    whole, features = (client.get(f"/v1/worlds/{name}/lakes").json()["features"] for name in ("island", "half"))
    assert [lake["properties"] for lake in features] == [lake["properties"] for lake in whole]
    outlines = [lake["geometry"] for lake in features if lake["geometry"]["type"] != "Point"]
    shown = np.zeros(island.size[::-1], bool)
    if outlines:
        shown = rasterize(outlines, shown.shape, transform=Affine.translation(-0.5, -0.5)) > 0
    baked = np.zeros_like(shown)
    for region in partial_island.manifest.regions:
        side = partial_island.manifest.region_size
        baked[region.z : region.z + side, region.x : region.x + side] = True
    assert (shown == ((island.read("water_kind") == LAKE) & baked)).all()
    assert all(client.get(f"/v1/worlds/half/{name}").status_code == 200 for name in ("rivers", "deltas", "features"))
