import re

import pytest

from tests.support import worldbake
from worldbake_api.app import _routers
from worldbake_api.public_routes import READS

pytestmark = pytest.mark.slow

BAKE = {"world": "new", "set": {"size": 64}}
TOKEN = {"Authorization": "Bearer s3cret"}
PUBLIC = (
    r"GET /(|healthz|readyz|metrics|docs.*|viewer/.*|v1/(worlds.*|unbounded.*|presets|recipes/schema))"
    r"|POST /v1/worlds/x/points"
)


def operations(client):
    """Every operation of the app, whoever added it, with its path's parameters filled in."""
    paths = client.get("/openapi.json").json()["paths"]
    paths |= {path.replace("/jobs/", "/bakes/"): paths[path] for path in paths if "/jobs/" in path}  # undocumented
    for path, methods in paths.items():
        for method, operation in methods.items():
            changes = method != "get" and not operation.get("x-read-only")
            yield method, re.sub(r"{\w+}", "x", path), changes


def test_the_token_guards_every_route_but_reading_worlds_and_pages(make_client):
    client = make_client(token="s3cret\n")
    routes = [(method, route.path) for router in _routers() for route in router.routes for method in route.methods]
    documented = client.get("/openapi.json").json()["paths"]
    assert {path for _, path in routes} >= {*documented, *READS, "/v1/spells/{id}/logs"}
    for method, template in routes:
        path = re.sub(r"{.+?}", "x", template)
        public = bool(re.fullmatch(PUBLIC, f"{method} {path}"))
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic s3cret"}):
            assert (client.request(method, path, headers=headers).status_code != 401) == public, (method, path)
        assert method != "GET" or (client.head(path).status_code != 401) == public, path
        assert client.request(method, path, headers=TOKEN).status_code != 401
        if operation := documented.get(template, {}).get(method.lower()):
            assert ({} in operation["security"]) == public, (method, path)
    client.app.get("/v1/worlds/{world}/unlisted")(lambda: "secret")
    assert client.get("/v1/worlds/island/unlisted").status_code == 401
    assert client.post("/v1/bakes", json=BAKE).headers["www-authenticate"] == "Bearer"
    assert client.post("/v1/bakes", json=BAKE, headers=TOKEN).status_code == 202


def test_private_reads_need_the_token_too(make_client):
    client, chunk = make_client(token="s3cret", private_reads=True), "/v1/worlds/island/chunks/0/0/0/blocks"
    for _ in range(2):
        assert client.get(chunk, headers=TOKEN).headers["cache-control"].startswith("private")
    assert client.get(chunk).status_code == client.head(chunk).status_code == 401
    open_paths = {path for method, path, _ in operations(client) if client.request(method, path).status_code != 401}
    assert open_paths == {"/healthz", "/readyz"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
    ],
)
def test_another_site_changes_nothing_on_a_tokenless_server(make_client, headers):
    client = make_client(cors_origins="*")
    for method, path, changes in operations(client):
        assert not changes or client.request(method, path, headers=headers).status_code == 403, (method, path)
    assert client.post("/v1/bakes", json=BAKE, headers=headers).status_code == 403
    assert client.get("/v1/jobs").json()["jobs"] == []


def test_our_own_pages_and_allowed_origins_may_make_changes(make_client):
    client = make_client(cors_origins="https://Game.example/, https://b.example", allowed_hosts="box.example")
    for headers in ({"Origin": "http://127.0.0.1"}, {"Origin": "https://game.example"}, {"Host": "box.example:8000"}):
        assert client.post("/v1/bakes", json=BAKE, headers=headers).status_code == 202
    for _ in range(2):
        reply = client.get("/v1/worlds/island/chunks/0/0/0/blocks", headers={"Origin": "https://game.example"})
        assert reply.headers["access-control-allow-origin"] == "https://game.example"
    assert (
        "access-control-allow-origin" not in client.get("/v1/worlds", headers={"Origin": "https://c.example"}).headers
    )


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(make_client, data):
    client, kind = make_client(max_body_bytes=2000, max_upload_bytes=5000), {"Content-Type": "application/json"}
    assert client.post("/v1/bakes", content=b" " * 2001, headers=kind).status_code == 413
    assert client.post("/v1/bakes", content=iter([b" " * 2001]), headers=kind).status_code == 413
    assert client.put("/v1/uploads/a.raw", content=iter([b"1" * 5001])).status_code == 413
    assert list((data / "uploads").iterdir()) == []
    assert client.put("/v1/uploads/a.raw", content=b"1" * 5000).status_code == 201


@pytest.mark.parametrize(
    ("content", "media_type", "status", "words"),
    [
        ('{"world": ', "application/json", 422, "not valid JSON"),
        ('{"world": "a"}', "text/plain", 415, "Content-Type"),
        ("[" * 100_000, "application/json", 400, "body"),
        ('{"world": "a", "set": {"seed": NaN}}', "application/json", 422, "NaN"),
        ('{"world": "a", "set": {"\\ud800": 1}}', "application/json", 422, "Unicode"),
        ('{"world": "a", "set": ' + '{"a":' * 300 + "1" + "}" * 301, "application/json", 422, "nesting"),
    ],
    ids=range(6),
)
def test_a_bad_body_is_a_problem(client, content, media_type, status, words):
    response = client.post("/v1/bakes", content=content, headers={"Content-Type": media_type})
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status and words in response.json()["detail"]


def test_an_unknown_route_or_method_is_a_problem(client):
    assert client.get("/v1/nothing").json()["status"] == 404
    assert client.patch("/v1/worlds").json()["status"] == 405


def test_a_public_address_is_refused_without_a_token(tmp_path, monkeypatch):
    monkeypatch.delenv("WORLDBAKE_TOKEN", raising=False)
    result = worldbake("serve", "--data", tmp_path, "--host", "0.0.0.0", "--port", 0, "--no-worker")
    assert result.returncode == 2 and "WORLDBAKE_TOKEN" in result.stderr


def test_probes_and_metrics(client):
    assert client.get("/healthz").status_code == 200
    client.post("/v1/bakes", json=BAKE)
    assert client.get("/readyz").json() == {"jobs": False, "queued": 1, "running": 0}
    assert client.get("/readyz?jobs=true").status_code == 503
    for _ in range(3):
        client.get("/v1/worlds/island/chunks/0/0/0/blocks")
    metrics = client.get("/metrics").text
    assert 'count{method="GET",route="/v1/worlds/{world}/chunks/{cx}/{cy}/{cz}/{layer}",status="200"} 3.0' in metrics
    assert 'worldbake_jobs{kind="bake",state="queued"} 1.0' in metrics
