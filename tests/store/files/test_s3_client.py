"""Slow, misconfigured and deficient object stores, played by mocks on loopback."""

import functools
import hashlib
import os
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from worldbake import WorldbakeError
from worldbake_pipeline.base.errors import UnavailableError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files import bucket, s3_client, writer_lease
from worldbake_pipeline.store.files.locks import exclusive_lock
from worldbake_pipeline.store.files.paths import parse_location

pytestmark = pytest.mark.slow

PATH = parse_location("s3://bucket/prefix/object")
PIECE = 1 << 16


class Handler(BaseHTTPRequestHandler):
    """Pauses for `server.pause` after each piece of a body, and answers everything with `server.status` if set."""

    def log_message(self, *_):
        pass

    def reply(self, status, content=b"", tagged=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", etag(tagged))
        self.send_header("Last-Modified", self.date_time_string())
        self.end_headers()
        with suppress(ConnectionError):
            for start in range(0, len(content), PIECE):
                self.wfile.write(content[start : start + PIECE])
                time.sleep(self.server.pause)

    def answer(self):
        server, body, size = self.server, b"", int(self.headers.get("Content-Length", 0))
        server.requests.append(self.command)
        for start in range(0, size, PIECE):
            body += self.rfile.read(min(PIECE, size - start))
            time.sleep(server.pause)
        stored = server.objects.get(self.path)
        given = {name: self.headers[name] for name in server.conditions if name in self.headers}
        if server.status:
            self.reply(server.status)
        elif self.command == "GET":
            self.reply(404) if stored is None else self.reply(200, stored, stored)
        elif self.command == "POST":  # a bulk deletion
            key = body.split(b"<Key>")[1].split(b"</Key>")[0]
            del server.objects[f"/bucket/{key.decode()}"]
            self.reply(200, b"<DeleteResult><Deleted><Key>%s</Key></Deleted></DeleteResult>" % key)
        elif stored is not None and ("If-None-Match" in given or given.get("If-Match", etag(stored)) != etag(stored)):
            self.reply(412)
        else:
            server.objects[self.path] = body
            self.reply(200, tagged=body)

    do_GET = do_PUT = do_POST = answer


def etag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


@pytest.fixture
def mocks(monkeypatch):
    """A store, and what stands in for the cloud's metadata address. The client knows no other address."""
    with ExitStack() as stack:
        servers = [stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) for _ in range(2)]
        for server in servers:
            server.url, server.objects, server.requests = f"http://127.0.0.1:{server.server_port}", {}, []
            server.pause, server.status, server.conditions = 0, None, ("If-Match", "If-None-Match")
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
        store, metadata = servers
        metadata.status = 404
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in {"ENDPOINT_URL": store.url, "ACCESS_KEY_ID": "key", "SECRET_ACCESS_KEY": "secret"}.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        client = functools.partial(s3_client.S3Store, metadata_endpoint=metadata.url)
        assert client("bucket", endpoint=store.url).config["metadata_endpoint"] == metadata.url
        monkeypatch.setattr(s3_client, "S3Store", client)
        monkeypatch.setattr(s3_client, "RETRIES", 0)
        monkeypatch.setattr(s3_client, "_client", functools.cache(s3_client._client.__wrapped__))
        monkeypatch.setattr(writer_lease, "_probed", set())
        yield servers


@pytest.fixture
def store(mocks):
    return mocks[0]


@pytest.fixture
def no_keys(mocks, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


def assert_lasting(problem):
    """A job would retry an `UnavailableError` for ever."""
    with pytest.raises(WorldbakeError, match=problem) as error:
        bucket.get(PATH)
    assert not isinstance(error.value, UnavailableError)


def test_a_slow_transfer_outlasts_the_timeout_in_both_directions(store, monkeypatch):
    monkeypatch.setattr(s3_client, "SILENCE_SECONDS", 1.0)
    content, store.pause = bytes(range(256)) * 8192, 0.05  # 1.6 s each way
    files.send(PATH, content)
    assert b"".join(files.stream(PATH)) == content
    assert s3_client._client("bucket", store.url, 1.0).client_options["timeout"] == "7days", "in place of 30 s"


def test_a_store_that_falls_silent_is_unavailable(store, monkeypatch):
    monkeypatch.setattr(s3_client, "SILENCE_SECONDS", 0.1)
    store.objects["/bucket/prefix/object"], store.pause = bytes(2 * PIECE), 0.6
    for transfer in (lambda: list(files.stream(PATH)), lambda: files.read(PATH), lambda: files.send(PATH, b"a")):
        with pytest.raises(UnavailableError):
            transfer()


@pytest.mark.parametrize(("status", "problem"), [(301, "AWS_REGION"), (403, "403 Forbidden"), (501, "conditional")])
def test_a_refusal_is_no_outage(store, status, problem):
    store.status = status
    assert_lasting(problem)


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_busy_or_failing_store_is_an_outage(store, status):
    store.status = status
    with pytest.raises(UnavailableError):
        bucket.get(PATH)


@pytest.mark.parametrize("variable", s3_client.ENDPOINT_VARIABLES)
def test_another_store_without_keys_never_asks_the_metadata_address(mocks, no_keys, monkeypatch, variable):
    store, metadata = mocks
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv(variable, store.url)
    assert_lasting("Set AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
    assert bucket.get(PATH) is None
    assert (store.requests, metadata.requests) == (["GET"], [])


def test_amazon_without_keys_or_a_role_is_no_outage(mocks, no_keys, monkeypatch):
    monkeypatch.setattr(s3_client, "AMAZON_DOMAINS", ("127.0.0.1",))
    assert_lasting("this machine has no role")
    assert [server.requests for server in mocks] == [[], ["PUT"]]
    monkeypatch.setattr(s3_client, "_client", s3_client._client.__wrapped__)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "half of a pair")
    assert_lasting("cannot be used.*SecretAccessKey")


def test_an_endpoint_must_be_a_url(store, monkeypatch):
    for address in (store.url.removeprefix("http://"), f"{store.url}x", f"{store.url} "):
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        assert_lasting("must be a URL")


@pytest.mark.parametrize("honoured", [(), ("If-Match",), ("If-None-Match",)])
def test_a_store_that_ignores_a_condition_gets_no_writer(store, honoured):
    store.conditions = honoured
    with pytest.raises(WorldbakeError, match="ignores conditional writes"), exclusive_lock(PATH.parent):
        pass
    assert store.objects == {}


def test_a_store_is_probed_once(store):
    for puts in (3, 4):
        with exclusive_lock(PATH.parent):
            assert store.requests.count("PUT") == puts
