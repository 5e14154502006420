"""Clients that stall, against a real server that waits one second."""

import json
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.running import Service, until

pytestmark = pytest.mark.slow

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
UPLOAD = b"PUT /v1/uploads/%s.raw HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 32768\r\n\r\n"
LARGE = b"GET /v1/worlds/island/tiles/height/2/0/0.bin HTTP/1.1\r\nHost: localhost\r\n\r\n"  # 256 KiB


@pytest.fixture(scope="module")
def service(island, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    shutil.copytree(island.path, data / "worlds" / "island")
    with Service(data, "--no-worker", WORLDBAKE_STALL_SECONDS="1") as service:
        yield service
    assert "Traceback" not in service.log.read_text()


def connect(service):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
    client.settimeout(20)
    client.connect(("127.0.0.1", service.http.base_url.port))
    return client


def read_to_the_end(client, pause=0.0):
    """Fails by its timeout if the server never closes."""
    received = b""
    try:
        while part := client.recv(65_536):
            received += part
            time.sleep(pause)
    except ConnectionResetError:
        pass
    return received


def test_a_client_that_stops_sending_gets_408_and_is_closed(service):
    stalls = {
        b"": None,
        HEALTH: "headers",
        HEALTH + b"\r\n" + HEALTH + b"\r\nGET": None,
        UPLOAD % b"half" + bytes(5000): "body",
        b"POST /v1/recipes/check HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n": "body",
    }
    clients = [connect(service) for _ in stalls]
    for client, sent in zip(clients, stalls, strict=True):
        client.sendall(sent)
    for client, part in zip(clients, stalls.values(), strict=True):
        with client:
            head, _, body = read_to_the_end(client).partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 408") == bool(part)
        assert not part or json.loads(body)["detail"] == f"The request's {part} stalled for 1 s."
    until(lambda: not list((service.data / "uploads").iterdir()), 20)


@pytest.mark.parametrize("start", [HEALTH + b"Padding: ", UPLOAD % b"drips"], ids=["headers", "body"])
def test_a_trickle_is_a_stall(service, start):
    with connect(service) as client, pytest.raises(ConnectionError):
        client.sendall(start)
        for _ in range(200):
            client.sendall(b"a")
            time.sleep(0.1)


def test_endless_headers_are_refused(service):
    with connect(service) as client:
        client.sendall(HEALTH + b"Padding: " + b"a" * 66_000)
        assert read_to_the_end(client).startswith(b"HTTP/1.1 431")


def test_a_client_that_stops_reading_is_dropped(service):
    with connect(service) as client:
        client.sendall(LARGE * 40)
        client.recv(1)
        with pytest.raises(ConnectionError):
            for _ in range(200):
                client.sendall(b"\r\n")
                time.sleep(0.1)


def test_slow_clients_and_long_waits_are_left_alone(service):
    def upload():
        with connect(service) as client:
            client.sendall(UPLOAD % b"slow")
            for _ in range(16):
                time.sleep(0.15)
                client.sendall(b"\1" * 2048)
            return read_to_the_end(client)

    def download():
        with connect(service) as client:
            client.sendall(LARGE * 10)
            return read_to_the_end(client, pause=0.05)

    with ThreadPoolExecutor() as pool:
        uploaded, downloaded = pool.submit(upload), pool.submit(download)
        assert service.http.get("/v1/worlds/island/changes?since=1&wait=2.5").json()["revision"] == 1
    assert uploaded.result().startswith(b"HTTP/1.1 201")
    assert downloaded.result().count(b"HTTP/1.1 200") == 10 and len(downloaded.result()) > 10 << 18
