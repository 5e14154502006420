import itertools
import struct
import zlib

import h5py
import numpy as np
import pytest

from worldbake_pipeline.store.format.layers import VOXEL_LAYERS, VOXELS
from worldbake_pipeline.store.reading.chunks import ChunkReader

CHUNKS = "/v1/worlds/island/chunks"


def parse_batch(content, names=VOXELS):
    chunks, at = [], 0
    while at < len(content):
        position, at, layers = struct.unpack_from("<iii", content, at), at + 12, []
        for _ in names:
            digest, length = struct.unpack_from("<QI", content, at)
            at += 12 + length
            layers.append((digest, zlib.decompress(content[at - length : at]) if length else bytes(32768)))
        chunks.append((position, layers))
    return chunks


@pytest.mark.parametrize("encoding", ["deflate", "identity", "gzip, deflate;q=0"])
def test_chunks_are_the_stored_ones_on_the_first_read_and_on_later_ones(client, island, encoding):
    for cx, cy, cz, layer in itertools.product((0, 11, 21), (0, 1, 7), (7, 14), VOXELS):
        url = f"{CHUNKS}/{cx}/{cy}/{cz}/{layer}"
        first, again, _, cached = (client.get(url, headers={"Accept-Encoding": encoding}) for _ in range(4))
        assert first.content == again.content == cached.content == island.chunk(cx, cy, cz, layer).tobytes()
        assert first.headers == again.headers == cached.headers
        assert first.headers.get("content-encoding") == ("deflate" if encoding == "deflate" else None)


@pytest.mark.parametrize("chunk", ["22/0/0/blocks", "0/8/0/blocks", "0/0/15/blocks", "-1/0/0/blocks", "0/0/0/height"])
def test_a_chunk_outside_the_world_is_404(client, chunk):
    client.get(f"{CHUNKS}/0/0/0/blocks")
    assert client.get(f"{CHUNKS}/{chunk}").status_code == 404


def test_etags_and_a_missing_revision(client):
    etag = client.get(f"{CHUNKS}/11/1/7/blocks").headers["etag"]
    assert client.get(f"{CHUNKS}/11/1/7/blocks", headers={"If-None-Match": etag}).status_code == 304
    assert client.get(f"{CHUNKS}/11/0/7/blocks", headers={"If-None-Match": etag}).status_code == 200
    assert client.get(f"{CHUNKS}/11/1/7/blocks?revision=2").status_code == 404


def test_a_batch_is_the_ball_around_the_player_nearest_first(client, island):
    player = np.array([690.5, 50, 250])
    response = client.get(CHUNKS, params={"x": 690.5, "y": 50, "z": 250, "radius": 2})
    batch = parse_batch(response.content)
    everywhere = itertools.product(range(22), range(8), range(15))
    ball = {chunk for chunk in everywhere if np.linalg.norm(chunk - player // 32) <= 2}
    assert {position for position, _ in batch} == ball
    assert int(response.headers["worldbake-total"]) == len(batch) == len(ball)
    distances = [np.linalg.norm(np.array(position) * 32 + 16 - player) for position, _ in batch]
    assert distances == sorted(distances)
    for position, layers in batch:
        assert [content for _, content in layers] == [island.chunk(*position, name).tobytes() for name in VOXELS]
    assert f"{batch[0][1][0][0]:016x}" in client.get(f"{CHUNKS}/21/1/7/blocks").headers["etag"]
    page = client.get(CHUNKS, params={"x": 690.5, "y": 50, "z": 250, "radius": 2, "offset": 3, "limit": 4})
    assert parse_batch(page.content) == batch[3:7]


def test_a_batch_has_limits_and_may_be_empty(client):
    assert client.get(CHUNKS, params={"x": -9000, "z": 0}).content == b""
    for beyond in ({"radius": 33}, {"limit": 4097}, {"y": "nan"}):
        assert client.get(CHUNKS, params={"x": 0, "z": 0} | beyond).status_code == 422


def test_a_damaged_file_is_an_error_and_never_wrong_bytes(client, data):
    assert client.get("/v1/worlds/island/tiles/height/2/0/0.bin").status_code == 200  # it was whole when first read
    for path in (data / "worlds/island/regions").glob("0_0-*.h5"):
        path.write_bytes(path.read_bytes()[:-100])
    response = client.get(f"{CHUNKS}/0/0/0/blocks")
    assert response.status_code == 500 and "damaged" in response.json()["detail"]
    assert str(data) not in response.text


def test_a_first_request_inflates_nothing_and_still_finds_damage_in_an_open_file(client, data, island, monkeypatch):
    client.get(f"{CHUNKS}/0/0/0/blocks")
    with monkeypatch.context() as patch:
        patch.setattr("worldbake_pipeline.store.reading.chunks.inflate", None)
        first = client.get(f"{CHUNKS}/1/0/0/blocks")
    assert first.content == island.chunk(1, 0, 0).tobytes()
    (path,) = (data / "worlds/island/regions").glob("0_0-*.h5")
    with h5py.File(path) as file:
        place = file["blocks"].id.get_chunk_info_by_coord((0, 0, 64))
    with path.open("r+b") as file:
        file.seek(place.byte_offset + place.size // 2)
        file.write(b"rot")
    response = client.get(f"{CHUNKS}/2/0/0/blocks")
    assert response.status_code == 500 and "damaged" in response.json()["detail"]


def test_a_reply_is_cached_from_its_second_request_until_an_edit(client, monkeypatch):
    client.get(f"{CHUNKS}/0/0/0/blocks")
    reads, stream, url = [], ChunkReader.stream, f"{CHUNKS}/0/7/0/blocks"
    monkeypatch.setattr(ChunkReader, "stream", lambda *place: reads.append(place) or stream(*place))
    assert not any(any(client.get(url).content) for _ in range(4)) and len(reads) == 2
    client.post("/v1/worlds/island/edits", json={"edits": [{"x": 0, "y": 224, "z": 0, "block": "stone"}]})
    assert client.get(url).content[0]


def test_a_state_is_edited_served_and_described(client):
    world, edit = "/v1/worlds/island", {"x": 33, "y": 226, "z": 35, "block": "acacia_stairs[half=top]"}
    assert client.post(f"{world}/edits", json={"edits": [edit]}).status_code == 200
    blocks, states = (client.get(f"{CHUNKS}/1/7/1/{layer}").content for layer in ("blocks", "block_state"))
    batch = client.get(CHUNKS, params={"x": 33, "y": 226, "z": 35, "radius": 0, "states": True}).content
    assert parse_batch(batch, VOXEL_LAYERS)[0][1][2][1] == states
    looks, at = client.get(f"{world}/block_states").json(), (2 * 32 + 3) * 32 + 1
    look = looks["blocks"][blocks[at]]["states"][states[at]]
    found = client.get(f"{world}/fluids/surface", params={"x": 33, "y": 226, "z": 35}).json()
    assert look["name"] == found["block_state"] == "stairs[material=acacia,facing=north,half=top]"
    assert looks["boxes"][look["boxes"]] == [[0, 0.5, 0, 1, 1, 1], [0, 0, 0, 1, 0.5, 0.5]]
    refused = client.post(f"{world}/edits", json={"edits": [edit | {"block": "stairs[half=middle]"}]})
    assert refused.status_code == 422 and "half must be one of bottom, top" in refused.text
