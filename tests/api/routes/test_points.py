import shutil
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

from worldbake import bake
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE

WORLD = "/v1/worlds/island"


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


def test_a_point_in_a_sand_desert_names_its_biome_and_its_material(client, data):
    zone = {"kind": "zone", "outline": [[0, 0], [63, 0], [63, 63], [0, 63]], "biome": "desert", "material": "sand"}
    with bake("island", data / "worlds" / "dunes", overrides={"size": 64, "features": [zone]}) as world:
        z, x = np.argwhere((world.read("water_kind") == 0) & (world.read("biome") == world.biomes.index("desert")))[0]
    point = client.get("/v1/worlds/dunes/point", params={"x": x, "z": z}).json()
    assert (point["biome"], point["biome_name"], point["material"]) == ("desert", "desert", "sand")


def test_a_point_of_a_world_without_biomes_has_only_a_material(client, data):
    shutil.copytree(Path(__file__).parents[2] / "store/releases/version-1", data / "worlds" / "old")
    point = client.get("/v1/worlds/old/point", params={"x": 0, "z": 0}).json()
    assert point["biome"] is None and point["material"] in MATERIALS
