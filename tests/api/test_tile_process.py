"""Tiles that are drawn outside the event loop's process, and requests that wait for them."""

import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from fastapi.testclient import TestClient

from tests.api.running import Service, descendants, is_running, until
from worldbake_api import tile_cache
from worldbake_api.app import create_app
from worldbake_api.tile_process import NICENESS, TileRequest
from worldbake_flows.settings import load_settings

pytestmark = pytest.mark.slow

WORLD = "/v1/worlds/island"
TILES = [f"{WORLD}/tiles/{name}" for name in ("relief/2/1/0.png", "height/2/1/0.bin", "temperature/0/0/0.png")]


def tile_processes(parent=None):
    return [pid for pid, line in descendants(parent or os.getpid()).items() if "anyio.to_process" in line]


@pytest.fixture
def drawn_here(monkeypatch):
    """The tiles that this process has drawn."""
    tiles, draw = [], TileRequest.draw
    monkeypatch.setattr(TileRequest, "draw", lambda tile, world: tiles.append(tile) or draw(tile, world))
    return tiles


@pytest.fixture
def with_processes(data):
    app = create_app(load_settings(data=data), processes=True)
    with TestClient(app, base_url="http://127.0.0.1") as client:
        until(lambda: app.state.tiles._ready)
        yield client
    assert not tile_processes()


def test_a_process_draws_what_a_thread_does_and_sees_edits(with_processes, make_client, drawn_here):
    before = [with_processes.get(tile).content for tile in TILES]
    edit = {"edits": [{"x": 300, "y": y, "z": 100, "block": "stone"} for y in range(250)]}
    with_processes.post(f"{WORLD}/edits", json=edit).raise_for_status()
    after = [with_processes.get(tile).content for tile in TILES]
    assert not drawn_here and after[1] != before[1]
    thread = make_client()
    assert [thread.get(f"{tile}?revision=1").content for tile in TILES] == before
    assert [thread.get(tile).content for tile in TILES] == after


def test_a_process_that_dies_is_replaced(with_processes, drawn_here):
    (first,) = tile_processes()
    os.kill(first, signal.SIGKILL)
    assert with_processes.get(TILES[1]).status_code == 200
    assert tile_processes() not in ([], [first]) and not drawn_here


def test_a_process_has_a_low_priority_and_leaves_ctrl_c_to_the_server(with_processes, drawn_here):
    (first,) = tile_processes()
    os.kill(first, signal.SIGINT)
    assert with_processes.get(TILES[1]).status_code == 200
    assert tile_processes() == [first] and not drawn_here
    assert psutil.Process(first).nice() == min(os.nice(0) + NICENESS, 19)


def test_a_damaged_file_is_named(with_processes, data):
    for path in (data / "worlds/island/regions").glob("*.h5"):
        path.write_bytes(path.read_bytes()[:-100])
    response = with_processes.get(TILES[1])
    assert response.status_code == 500 and "damaged" in response.json()["detail"]


def test_an_idle_process_closes_its_files(with_processes, drawn_here):
    with_processes.get(TILES[1])
    process = psutil.Process(tile_processes()[0])
    until(lambda: not any(file.path.endswith(".h5") for file in process.open_files()), 30)
    assert with_processes.get(TILES[2]).status_code == 200 and not drawn_here


def test_the_process_ends_with_a_server_that_is_killed(data):
    with Service(data, "--no-worker") as service:
        (child,) = until(lambda: tile_processes(service.process.pid))
        until(lambda: psutil.Process(child).nice() > os.nice(0), 60)  # it has imported the server's main module
        service.process.kill()
        until(lambda: not is_running(child), 60)


def test_concurrent_requests_draw_a_tile_once_and_block_no_other_route(client, monkeypatch):
    client.get(TILES[0])
    waiting, drawn, go, get = [], [], threading.Event(), client.app.state.tiles.get
    monkeypatch.setattr(client.app.state.tiles, "get", lambda *arguments: waiting.append(arguments) or get(*arguments))
    monkeypatch.setattr(TileRequest, "draw", lambda tile, _: drawn.append(tile) or (go.wait(60) and b"tile"))
    with ThreadPoolExecutor(48) as pool:  # more than the server has threads
        crowd = [pool.submit(client.get, TILES[1]) for _ in range(48)]
        until(lambda: len(waiting) == 48, 30)
        assert client.get(f"{WORLD}/palette").status_code == client.get(TILES[0]).status_code == 200
        assert not any(request.done() for request in crowd)
        go.set()
    assert {request.result().content for request in crowd} == {b"tile"} and len(drawn) == 1


def test_a_tile_beyond_those_that_may_wait_is_refused_until_there_is_room(client, monkeypatch):
    client.get(TILES[0])
    go, tiles = threading.Event(), client.app.state.tiles
    monkeypatch.setattr(tile_cache, "MAX_WAITING", 3)
    monkeypatch.setattr(TileRequest, "draw", lambda *_: go.wait(60) and b"tile")
    with ThreadPoolExecutor(3) as pool:
        crowd = [pool.submit(client.get, f"{WORLD}/tiles/height/2/{x}/1.bin") for x in range(3)]
        until(lambda: tiles._waiting == 3, 30)
        refused, cached = client.get(TILES[1]), client.get(TILES[0])
        go.set()
    assert (refused.status_code, refused.headers["retry-after"], cached.status_code) == (429, "1", 200)
    assert {request.result().status_code for request in crowd} == {client.get(TILES[1]).status_code} == {200}


def test_a_tile_that_nobody_waits_for_is_not_drawn(island, drawn_here):
    tile, tiles = TileRequest(island.path, "", "biome", island.baked[0], 1, "bin"), tile_cache.TileCache()
    assert asyncio.run(tiles.get(tile, island, lambda: asyncio.sleep(0, True))) is None and not drawn_here
