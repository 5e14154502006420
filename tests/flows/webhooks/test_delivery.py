import time

import pytest
from fastapi.testclient import TestClient

from tests.api.running import until
from tests.flows.webhooks.listener import SECRET, listener
from worldbake import bake, fluids
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings

pytestmark = pytest.mark.slow


@pytest.fixture
def host():
    with listener() as server:
        yield server


def serving(data, hosts):
    return TestClient(create_app(load_settings(data=data, webhook_hosts=hosts)), base_url="http://127.0.0.1")


def cancel_a_job(client, world="a"):
    client.delete(client.post("/v1/bakes", json={"world": world, "set": {"size": 32}}).headers["location"])


def test_a_message_outlasts_failures_a_redirect_and_a_restart(host, tmp_path):
    host.status = 307
    with serving(tmp_path, host.host) as client:
        client.put("/v1/webhooks/game", json=host.hook).raise_for_status()
        cancel_a_job(client)
        until(lambda: client.get("/v1/webhooks/game").json()["error"] == "it answered 307", 30)
        host.status, first = 500, time.monotonic()
        until(lambda: client.get("/v1/webhooks/game").json()["error"] == "it answered 500", 30)
        assert len(host.tries) <= 2 + (time.monotonic() - first), "it waits between tries"
    host.status = 204
    with serving(tmp_path, host.host) as client:
        until(lambda: client.get("/v1/webhooks/game").json()["waiting"] == 0, 60)
    assert [(body["type"], body["data"]["world"]) for body in host.taken] == [("job.cancelled", "a")]
    assert {(path, message) for path, message, _ in host.tries} == {("/hook", host.tries[0][1])}


def test_each_new_revision_is_announced_once_whoever_published_it(host, tmp_path):
    folder = bake("island", tmp_path / "worlds" / "a", overrides={"size": 32, "voxels.bare": True}).path
    with serving(tmp_path, host.host) as client:
        client.put("/v1/webhooks/game", json=host.hook | {"events": ["revision.published"]})
        client.put("/v1/webhooks/other", json=host.hook | {"worlds": ["b"]})
        cancel_a_job(client)
        client.post("/v1/worlds/a/edits", json={"edits": [{"x": 1, "y": 90, "z": 1, "block": "stone"}]})
        until(lambda: host.taken and not client.get("/v1/webhooks/game").json()["waiting"], 30)
    fluids.edit(folder, [{"x": 2, "y": 90, "z": 1, "block": "stone"}])  # while the service is down
    with serving(tmp_path, host.host), serving(tmp_path, host.host) as client:
        until(lambda: len(host.taken) > 1 and not client.get("/v1/webhooks/game").json()["waiting"], 30)
    assert [body["data"] for body in host.taken] == [{"world": "a", "revision": n, "since": n - 1} for n in (2, 3)]


def test_only_allowed_hosts_are_called_and_secrets_stay_secret(host, tmp_path):
    with serving(tmp_path, "game.example") as client:
        for url in (host.hook["url"], f"http://game.example@{host.host}/", f"http://{host.host}/#game.example"):
            assert "WORLDBAKE_WEBHOOK_HOSTS" in client.put("/v1/webhooks/a", json={"url": url}).json()["detail"]
    with serving(tmp_path, host.host) as client:
        refusal = client.put("/v1/webhooks/a", json=host.hook | {"secret": "hunter2"})
        assert refusal.status_code == 422 and "base64" in refusal.text and "hunter2" not in refusal.text
        assert client.put("/v1/webhooks/a", json={"url": host.hook["url"]}).json()["secret"].startswith("whsec_")
        shown = client.put("/v1/webhooks/a", json=host.hook).text + client.get("/v1/webhooks").text
        assert SECRET not in shown and "/hook" not in shown
    with serving(tmp_path, "") as client:  # the operator has removed the host from the list
        cancel_a_job(client)
        assert "WORLDBAKE_WEBHOOK_HOSTS" in until(lambda: client.get("/v1/webhooks/a").json()["error"], 30)
        assert [client.delete("/v1/webhooks/a").status_code for _ in range(2)] == [204, 404]
    assert host.tries == []
