"""The export's options, and the service's routes without a game."""

import json
import shutil

import numpy as np
import pytest
from fastapi.testclient import TestClient

from worldbake import export
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.luanti.live.merging import RECORD
from worldbake_pipeline.export.luanti.live.packets import Header, deflate, inflate, pack, unpack

URL, ROUTES = "http://127.0.0.1:8000", "/v1/worlds/island/luanti"


class Reply(Header):
    stamp: str = ""


@pytest.fixture(scope="module")
def layout(baked, tmp_path_factory):
    folder = export(baked, "luanti", tmp_path_factory.mktemp("game") / "game", live=URL)
    assert not (folder / "map.sqlite").exists()
    return (folder / "worldmods" / "worldbake" / "layout.json").read_bytes()


@pytest.fixture(scope="module")
def client(baked, tmp_path_factory):
    shutil.copytree(baked, (data := tmp_path_factory.mktemp("data")) / "worlds" / "island")
    app = create_app(load_settings(data=data, token="secret"))
    with TestClient(app, base_url="http://127.0.0.1", headers={"Authorization": "Bearer secret"}) as client:
        yield client


@pytest.fixture(scope="module")
def column(client, layout):
    return client.post(f"{ROUTES}/column", content=pack({"column": "0_0"}, [layout])).content


@pytest.mark.parametrize(
    ("url", "world"),
    [(f"{URL}/", f"{URL}/v1/worlds/island"), ("https://a.example/b/v1/worlds/c/", "https://a.example/b/v1/worlds/c")],
)
def test_the_url_names_a_service_or_one_of_its_worlds(baked, tmp_path, url, world):
    folder = export(baked, "luanti", tmp_path / "game", live=url)
    assert json.loads((folder / "worldbake-export.json").read_text())["live"] == world


def test_a_live_world_cannot_be_endless(baked, tmp_path):
    with pytest.raises(InputError, match="endless: does not go with live"):
        export(baked, "luanti", tmp_path / "game", live=URL, endless=True)


def test_a_column_that_the_game_has_is_not_sent_again(client, layout, column):
    request = pack({"column": "0_0", "stamp": unpack(column, Reply, "reply")[0].stamp}, [layout])
    assert client.post(f"{ROUTES}/column", content=request).status_code == 204


@pytest.mark.parametrize("route", ["column", "merge"])
def test_the_routes_need_the_token(client, route):
    assert client.post(f"{ROUTES}/{route}", headers={"Authorization": "Bearer wrong"}).status_code == 401


def merge_request(layout, *parts, **header):
    return pack({"column": "0_0", "names": ["default:brick"], "anchors": None} | header, [layout, *parts])


def changes(*records):
    return deflate(np.array(list(records), RECORD).tobytes())


@pytest.mark.slow
def test_a_merge_with_nothing_new_changes_nothing(client, layout, column):
    reply = client.post(f"{ROUTES}/merge", content=merge_request(layout, column, changes((900_000, 0, 3))))
    base, *chunks = unpack(reply.content, Header, "reply")[1]
    assert base == column and chunks and not any(inflate(chunk, 7, "reply") for chunk in chunks)


def with_keys(layout, **keys):
    return json.dumps(json.loads(layout) | keys).encode()


BAD = {
    "its checksum is wrong": lambda layout, column: b"{}",
    "lacks the layout": lambda layout, column: pack({"column": "0_0", "names": None, "anchors": None}, []),
    "column: ": lambda layout, column: merge_request(layout, column="../x"),
    "origin: must be the corner": lambda layout, column: merge_request(with_keys(layout, origin=[1, 0, 0])),
    "protocol": lambda layout, column: merge_request(with_keys(layout, protocol=2)),
    "lacks the base of column 0_0": lambda layout, column: merge_request(layout),
    "a base and its changes": lambda layout, column: merge_request(layout, column),
    "a column: its checksum": lambda layout, column: merge_request(layout, column[:-1], changes()),
    "not a zlib stream": lambda layout, column: merge_request(layout, column, b"plain"),
    "not whole records": lambda layout, column: merge_request(layout, column, deflate(b"abc")),
    "outside the column": lambda layout, column: merge_request(layout, column, changes((2**31, 0, 0))),
    "has no name": lambda layout, column: merge_request(layout, column, changes((0, 1, 0))),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_request_is_refused_with_its_cause(client, layout, column, cause):
    reply = client.post(f"{ROUTES}/merge", content=BAD[cause](layout, column))
    assert reply.status_code == 422 and cause in reply.json()["detail"], reply.text


def test_a_body_over_the_limit_is_refused(client):
    assert client.post(f"{ROUTES}/merge", content=bytes(65 << 20)).status_code == 413
