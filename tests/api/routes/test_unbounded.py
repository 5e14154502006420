import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from worldbake import FbmNoise, HeightMap, HydraulicErosion, SplatMapper, TiledHeightMap
from worldbake_api.routes import unbounded

DUNES = "seed = 5\nrelief = 80\ncell_size = 2\n[[base]]\nfbm = { frequency = 3 }\nseed = 9\n[hydraulic]\ndrops = 9000\n"
TILES = "/v1/unbounded/dunes/tiles"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "unbounded").mkdir()
    (tmp_path / "unbounded" / "dunes.toml").write_text(DUNES)
    return tmp_path


def test_tiles_are_those_of_the_same_world_in_python(client):
    world = TiledHeightMap(FbmNoise(9, frequency=3), HydraulicErosion(seed=5, drops=9000), scale=2, relief=80)
    whole = HeightMap(world.read(-257, 767, 514, 258), scale=2)

    def pair(layer, dtype):
        tiles = [np.frombuffer(client.get(f"{TILES}/{layer}/{x}/3.bin").content, dtype) for x in (-1, 0)]
        return np.hstack([tile.reshape(256, 256, -1) for tile in tiles]).squeeze()

    assert_array_equal(pair("height", "<f4"), whole.data[1:-1, 1:-1])
    assert_allclose(pair("normal", "u1") / 127.5 - 1, whole.normals()[1:-1, 1:-1], atol=0.004)
    assert_array_equal(pair("splat", "u1"), SplatMapper(height_range=(0, 80)).generate(whole)[1:-1, 1:-1])

    def picture(layer):
        return np.asarray(Image.open(io.BytesIO(client.get(f"{TILES}/{layer}/0/3.png").content)))

    assert client.get("/v1/unbounded/dunes").json()["png_range"] == [0, 80]
    assert_allclose(picture("height") / 65535 * 80, pair("height", "<f4")[:, 256:], atol=0.001)
    assert_array_equal(picture("splat"), pair("splat", "u1")[:, 256:])


def test_a_bundled_world_is_served_with_any_seed(client):
    assert client.get("/v1/unbounded").json() == ["dunes", "highlands"]
    one, other = (client.get(f"/v1/unbounded/highlands/tiles/normal/-9999999/7.png?seed={seed}") for seed in (1, 2))
    assert one.status_code == other.status_code == 200 and one.content != other.content


def test_a_tile_is_revalidated_and_follows_its_file(client, data):
    known = {"if-none-match": client.get(f"{TILES}/height/0/0.bin").headers["etag"]}
    assert client.get(f"{TILES}/height/0/0.bin", headers=known).status_code == 304
    (data / "unbounded" / "dunes.toml").write_text(DUNES.replace("80", "120"))
    assert client.get(f"{TILES}/height/0/0.bin", headers=known).status_code == 200


def test_the_cache_is_bounded(client, data):
    (data / "unbounded" / "dunes.toml").write_text("[[base]]\nfbm = { octaves = 1 }")
    for x in range(unbounded.CACHED_REPLIES + 5):
        assert client.get(f"{TILES}/height/{x}/0.bin").status_code == 200
    assert unbounded.encoded_tile.cache_info().currsize == unbounded.CACHED_REPLIES
    assert len(unbounded._ground(unbounded._recipe(data, "dunes")).loaded) == unbounded.CACHED_TILES


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/unbounded/nowhere/tiles/height/0/0.bin", 404),
        (f"{TILES}/blocks/0/0.bin", 404),
        (f"{TILES}/height/0/0.jpg", 404),
        (f"{TILES}/height/{10**30}/0.bin", 422),
        (f"{TILES}/height/0/0.bin?seed=-1", 422),
    ],
)
def test_bad_requests_are_refused(client, path, status):
    assert client.get(path).status_code == status


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[base]]\nisland = {}", "has edges"),
        ("[[base]]\nfbm = {}\nmask = { file = 'a.png' }", "has edges"),
        ("[[base]]\nfbm = { octavs = 3 }", "Did you mean base.fbm.octaves?"),
        ("[[base]]\nfbm = {}\n[thermal]\niterations = 9999", "iterations"),
    ],
)
def test_an_invalid_file_is_explained(client, data, text, cause):
    (data / "unbounded" / "dunes.toml").write_text(text)
    reply = client.get(f"{TILES}/height/0/0.bin")
    assert reply.status_code == 422
    assert cause in reply.text and "dunes.toml" in reply.text and str(data) not in reply.text
