"""Chunks that a real server answers while it parses their requests."""

import re
import shutil
import socket

import httpx
import pytest

from tests.api.running import Service
from worldbake_api.at_once import reply_at_once

pytestmark = pytest.mark.slow

CHUNK = "/v1/worlds/island/chunks/11/1/7/blocks"
ORIGIN = "https://game.example"


@pytest.fixture(scope="module")
def service(island, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    shutil.copytree(island.path, data / "worlds" / "island")
    settings = {"WORLDBAKE_TOKEN": "t" * 32, "WORLDBAKE_PRIVATE_READS": "1", "WORLDBAKE_CORS_ORIGINS": ORIGIN}
    with Service(data, "--no-worker", **settings) as service:
        service.http.get(CHUNK).raise_for_status()
        yield service
    assert "Traceback" not in service.log.read_text()


def test_only_a_chunk_whose_file_is_open_is_answered_at_once(client, island):
    def reply(url):
        return reply_at_once(client.app, {"type": "http", "headers": []}, url.encode(), [(b"date", b"today")])

    assert reply(CHUNK) is None
    client.get("/v1/worlds/island/chunks/11/0/7/blocks")
    head, _, body = reply(CHUNK).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200 OK\r\ndate: today\r\n") and body == island.chunk(11, 1, 7).tobytes()
    for other in ("/healthz", f"{CHUNK}?revision=2", CHUNK.replace("/1/", "/99/"), CHUNK.replace("island", "none")):
        assert reply(other) is None


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Accept-Encoding": "identity", "Origin": ORIGIN}, 200),
        ({"If-None-Match": "*"}, 304),
        ({"Authorization": "Bearer wrong"}, 401),
    ],
)
def test_the_reply_is_the_same_as_a_tasks(service, headers, status):
    """A request that closes its connection is handled by a task."""

    def comparable(response: httpx.Response):
        lasting = {name: value for name, value in response.headers.items() if name not in ("date", "connection")}
        return response.status_code, lasting, response.content

    at_once, by_task = (service.http.get(CHUNK, headers=headers | more) for more in ({}, {"Connection": "close"}))
    assert comparable(at_once) == comparable(by_task) and at_once.status_code == status
    assert "date" in at_once.headers and by_task.headers["connection"] == "close"
    assert ("access-control-allow-origin" in at_once.headers) == ("Origin" in headers)


def test_each_request_is_counted_once(service):
    def count():
        counts = re.findall(r"seconds_count\{.*chunks.*\} (\S+)", service.http.get("/metrics").text)
        return sum(map(float, counts))

    before = count()
    assert [service.http.get(url).status_code for url in (CHUNK, CHUNK.replace("/1/", "/99/"))] == [200, 404]
    assert count() == before + 2


def test_replies_keep_their_order_and_a_body_is_skipped(service):
    def request(path, more=""):
        token = service.http.headers["authorization"]
        return f"GET {path} HTTP/1.1\r\nAuthorization: {token}\r\n{more}\r\n".encode()

    with socket.create_connection(("127.0.0.1", service.http.base_url.port), 20) as client:
        waiting = request("/v1/worlds/island/changes?since=1&wait=0.5")
        client.sendall(request(CHUNK, "Content-Length: 4\r\n") + b"body" + waiting)
        received = client.recv(1)
        client.sendall(request(CHUNK) + request("/healthz", "Connection: close\r\n"))
        received += client.makefile("rb").read()
    assert re.findall(rb"HTTP/1.1 (\d+)", received) == [b"200"] * 4
    assert re.findall(rb"content-type: application/([\w-]+)", received) == [b"octet-stream", b"json"] * 2
