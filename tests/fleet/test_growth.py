"""A service whose worlds are in a real S3-compatible store grows them."""

import pytest
from fastapi.testclient import TestClient

from tests.support import SMALL, assert_same_world
from worldbake import bake, open_world
from worldbake_api.app import create_app
from worldbake_flows.jobs.context import JobContext
from worldbake_flows.kinds.grow import GrowRequest
from worldbake_flows.settings import load_settings

pytestmark = pytest.mark.slow


def test_a_request_and_a_job_grow_a_world_in_the_store(url, island, tmp_path):
    bake("island", f"{url}/worlds/part", overrides=SMALL, area=(0, 0, 512, 467)).close()
    app = create_app(load_settings(data=tmp_path, store=url))
    with TestClient(app, base_url="http://127.0.0.1") as client:
        chunk = "/v1/worlds/part/chunks/17/1/1/blocks"
        client.post("/v1/worlds/part/grow", json={"area": client.get(chunk).json()["area"]}).raise_for_status()
        assert client.get(chunk).content == island.chunk(17, 1, 1).tobytes()
        job_store = app.state.job_store
        job = job_store.begin(client.post("/v1/growths", json={"world": "part", "area": "all"}).json()["id"], "worker")
        assert GrowRequest(**job.request).run(JobContext(job_store, job)) == {"revision": 3, "regions": 1}
        assert client.get("/v1/worlds/part").json()["complete"]
    assert_same_world(open_world(f"{url}/worlds/part"), island)
    assert not (tmp_path / "worlds").exists()
