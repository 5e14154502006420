import io

import numpy as np
import pytest
from PIL import Image

from worldbake_pipeline.pictures import encodings
from worldbake_pipeline.pictures.preview import render
from worldbake_pipeline.store.format.layers import LAYERS, MAPS

TILES = "/v1/worlds/island/tiles"
GRIDS = {0: (1, 1), 1: (2, 1), 2: (3, 2)}  # tiles across and down the 701 × 467 island


def picture(response):
    assert response.headers["content-type"] == "image/png", response.text
    return np.array(Image.open(io.BytesIO(response.content)))


def stitched(zoom, read):
    across, down = GRIDS[zoom]
    return np.vstack([np.hstack([read(f"{zoom}/{x}/{z}") for x in range(across)]) for z in range(down)])


@pytest.mark.parametrize("zoom", GRIDS)
def test_binary_tiles_are_the_stored_values_padded_with_the_edge(client, island, zoom):
    for name in MAPS:
        layer, stored = LAYERS[name], island.read(name, step=4 >> zoom)

        def read(tile, layer=layer):
            content = client.get(f"{TILES}/{layer.name}/{tile}.bin").content
            return np.frombuffer(content, layer.dtype).reshape(256, 256, *layer.channel_shape)

        served = stitched(zoom, read)
        padding = [(0, whole - part) for whole, part in zip(served.shape, stored.shape, strict=True)]
        assert served.tobytes() == np.pad(stored, padding, mode="edge").tobytes(), name


def test_every_map_has_a_png_and_bytes_are_kept_exactly(client, island):
    for name in MAPS:
        served = picture(client.get(f"{TILES}/{name}/2/1/0.png"))
        assert served.shape[:2] == (256, 256)
        if LAYERS[name].dtype == "uint8":
            stored = np.atleast_3d(island.read(name, 256, 0, 256, 256))
            assert np.array_equal(np.atleast_3d(served)[..., : stored.shape[2]], stored), name


@pytest.mark.parametrize("zoom", [1, 2])
def test_height_pictures_decode_to_the_heights(client, island, zoom):
    heights = island.read("height", step=4 >> zoom)

    def decoded(layer):
        whole = stitched(zoom, lambda tile: picture(client.get(f"{TILES}/{layer}/{tile}.png")))
        return whole[: heights.shape[0], : heights.shape[1]].astype(float)

    low, high = client.get(f"{TILES}/height.json").json()["png_range"]
    assert np.abs(low + decoded("height") / 65535 * (high - low) - heights).max() <= 0.501 * (high - low) / 65535
    assert np.abs(decoded("terrarium") @ [256, 1, 1 / 256] - 32768 - heights).max() <= 0.501 / 256
    assert np.abs(decoded("terrain-rgb") @ [6553.6, 25.6, 0.1] - 10000 - heights).max() <= 0.0501


def test_heights_beyond_an_encoding_are_clipped_and_do_not_wrap():
    assert encodings.terrarium(np.array([[-4e4, 4e4]])).tolist() == [[[0, 0, 0], [255, 255, 255]]]


@pytest.mark.parametrize("zoom", [1, 2])
def test_relief_tiles_join_into_the_preview_without_seams(client, island, zoom):
    whole = render(island, longest=256 << zoom)
    served = stitched(zoom, lambda tile: picture(client.get(f"{TILES}/relief/{tile}.png")))
    assert np.array_equal(served[: whole.shape[0], : whole.shape[1], :3], whole)
    assert np.count_nonzero(served[..., 3]) == whole.shape[0] * whole.shape[1]


@pytest.mark.parametrize(
    "tile",
    [
        "height/3/0/0.bin",
        "height/2/3/0.bin",
        "height/2/0/2.png",
        "height/0/-1/0.png",
        "height/-1/0/0.png",
        "blocks/0/0/0.bin",
        "relief/0/0/0.bin",
        "hieght/0/0/0.png",
        "height/0/0/0.jpg",
        f"height/2/{10**30}/0.png",
    ],
)
def test_what_is_not_a_tile_is_404(client, tile):
    response = client.get(f"{TILES}/{tile}")
    assert (response.status_code, response.headers["content-type"]) == (404, "application/problem+json")


def test_tilejson_leads_to_pinned_tiles(client):
    document = client.get(f"{TILES}/terrain-rgb.json").json()
    assert (document["tilejson"], document["maxzoom"], document["encoding"]) == ("3.0.0", 2, "mapbox")
    assert document["bounds"] == pytest.approx([-180, 15.6230, 360 * 701 / 1024 - 180, 85.05113], abs=1e-3)
    response = client.get(document["tiles"][0].format(z=2, x=2, y=1))
    assert response.content == client.get(f"{TILES}/terrain-rgb/2/2/1.png").content
    assert "immutable" in response.headers["cache-control"]


def test_a_matching_etag_gets_304(client):
    first = client.get(f"{TILES}/height/2/1/0.bin")
    assert "no-cache" in first.headers["cache-control"]
    known = {"If-None-Match": f'"other", W/{first.headers["etag"]}'}
    again = client.get(f"{TILES}/height/2/1/0.bin", headers=known)
    assert (again.status_code, again.content, again.headers["etag"]) == (304, b"", first.headers["etag"])
    assert client.get(f"{TILES}/height/2/1/1.bin", headers=known).status_code == 200
