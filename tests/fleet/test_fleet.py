"""The compose file's services as real processes: PostgreSQL, Prefect, an object store, two APIs and two stock workers.

Each has a data folder of its own. The tests share them, and leave them running.
"""

import json
import subprocess
import sys
import tarfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from tests.api.routes.test_exports import contents, unzipped
from tests.api.running import until
from tests.fleet.compose import SECRETS, Compose, Container, compose_config
from tests.flows.webhooks.listener import listener
from tests.servers import object_store, postgres
from tests.support import EVERY_STAGE, ROOT, assert_same_world, require
from worldbake import bake, export, open_world
from worldbake_flows.jobs.schedules import ScheduleStore
from worldbake_flows.jobs.store import JobRecord, JobStore
from worldbake_flows.settings import load_settings
from worldbake_pipeline.store.files.paths import parse_location
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow

TINY = {"size": 64, "voxels.bare": True}
# Many small regions, so that there is a middle of the bake to be caught in.
SITE = {"kind": "site", "at": [1580, 130], "radius": 20}
SLOW = EVERY_STAGE | {"size": [2560, 256], "region_size": 256, "features": [SITE]}
WORLDS = "s3://worlds/fleet/worlds"
OWN_FLOW = """
from prefect import flow
from worldbake.flows import bake, settle

@flow
def mine():
    return bake("mine", set={"size": 32}), settle("mine")

baked, settled = mine()
assert baked["revision"] == 1 and settled["at_rest"]
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    require(Path("/proc/self/task").exists(), "needs Linux, to find the services' processes")
    compose = Compose(folder := tmp_path_factory.mktemp("fleet"))
    user, keys = (compose.services[name]["environment"] for name in ("postgres", "store"))
    with ExitStack() as stack:
        start, patch = stack.enter_context, stack.enter_context(pytest.MonkeyPatch.context())
        _, health_check = compose.services["store"]["healthcheck"]["test"]
        store = start(object_store(folder, keys["AWS_ACCESS_KEY_ID"], keys["AWS_SECRET_ACCESS_KEY"], health_check))
        database, host = start(postgres(user["POSTGRES_USER"], user["POSTGRES_PASSWORD"])), start(listener())
        compose.here["postgres:5432"] = f"127.0.0.1:{database.port}"
        compose.here["http://store:8333"] = store.environment["AWS_ENDPOINT_URL"]
        compose.extra = {"WORLDBAKE_LEASE_SECONDS": "6", "WORLDBAKE_WEBHOOK_HOSTS": host.host, "WORLDBAKE_WORKERS": "1"}
        for name, value in (store.environment | {"WORLDBAKE_COPIES": str(folder / "copies")}).items():
            patch.setenv(name, value)
        start(compose.container("prefect", "prefect"))
        url, auth = f"http://127.0.0.1:{compose.prefect_port}/api", ("worldbake", SECRETS["PREFECT_PASSWORD"])
        prefect = start(httpx.Client(base_url=url, auth=auth, timeout=60, trust_env=False))
        slow = bake("island", folder / "slow", overrides=SLOW)
        until(lambda: prefect.get("/health").is_success)
        deploy = start(compose.container("fleet-deploy", "deploy"))
        assert deploy.process.wait() == 0, deploy.log.read_text()
        workers = [start(compose.container("fleet-worker", f"worker-{number}")) for number in "12"]
        apis = [start(compose.container("fleet-api", f"api-{number}")).client for number in "12"]
        store.wait()
        until(lambda: all("\nworldbake_ready_workers 2" in api.http.get("/metrics").text for api in apis))
        parts = {"store": store, "database": database, "prefect": prefect, "host": host, "slow": slow}
        yield SimpleNamespace(compose=compose, apis=apis, workers=workers, **parts)


def completed(api, job_id):
    job = api.finished(job_id)
    assert job["state"] == "completed", (job, api.http.get(f"/v1/jobs/{job_id}/logs").text)
    return job


def test_the_file_has_no_default_secrets_and_builds_its_image_once(tmp_path):
    for missing in SECRETS:
        result = compose_config(tmp_path, **{name: value for name, value in SECRETS.items() if name != missing})
        assert result.returncode and "set it in .env" in result.stderr
    assert [name for name, service in Compose(tmp_path).services.items() if "build" in service] == ["api"]


def test_two_workers_bake_two_worlds_at_once_and_both_apis_serve_them_and_each_others_edits(fleet, tmp_path):
    one, other = fleet.apis
    fleet.host.status = 503
    one.http.put("/v1/webhooks/game", json=fleet.host.hook | {"worlds": ["a"]}).raise_for_status()
    (tmp_path / "N44W072.hgt").write_bytes(hill := (np.indices((80, 80)).sum(axis=0) * 9 + 100).astype(">i2").tobytes())
    assert [api.http.put("/v1/uploads/N44W072.hgt", content=hill).status_code for api in fleet.apis] == [201, 200]
    body = {"world": "b", "recipe": {"landscape": {"file": "N44W072.hgt"}}}
    with (
        open_for_writing(parse_location(f"{WORLDS}/a")),
        open_for_writing(parse_location(f"{WORLDS}/b")),
    ):  # until both have begun
        jobs = one.submit("a", **TINY), other.http.post("/v1/bakes", json=body).json()["id"]
        until(lambda: one.http.get("/readyz").json()["running"] == 2)
    assert [completed(other, job)["attempts"] for job in jobs] == [1, 1]
    local = {"a": bake("island", tmp_path / "a", overrides=TINY)}
    local["b"] = bake({"landscape": {"file": tmp_path / "N44W072.hgt"}}, tmp_path / "b")
    for name, world in local.items():
        assert_same_world(open_world(f"{WORLDS}/{name}"), world)
        for api, cy in ((api, cy) for api in fleet.apis for cy in range(3)):
            assert api.http.get(f"/v1/worlds/{name}/chunks/1/{cy}/1/blocks").content == world.chunk(1, cy, 1).tobytes()

    for x, (writer, reader) in enumerate([(one, other), (other, one)]):
        edit = {"edits": [{"x": x, "y": 96, "z": 0, "block": "stone"}]}
        assert writer.http.post("/v1/worlds/a/edits", json=edit).json()["revision"] == x + 2
        assert reader.http.get("/v1/worlds/a/chunks/0/3/0/blocks").content[x] == local["a"].palette.index("stone")
    assert not list(fleet.compose.folder.glob("[aw]*-?/worlds"))

    until(lambda: len(fleet.host.tries) > 1)
    fleet.host.status = 204
    one.http.put("/v1/webhooks/game", json=fleet.host.hook | {"worlds": ["a"]})  # which ends the pause
    until(lambda: len(fleet.host.taken) >= 4)
    told = sorted((body["type"], body["data"].get("revision")) for body in fleet.host.taken)
    assert told == [("job.completed", None), *(("revision.published", number) for number in (1, 2, 3))]


def test_a_run_that_begins_in_prefect_or_in_a_users_flow_is_a_job(fleet, tmp_path):
    api, deployment = fleet.apis[0], fleet.prefect.get("/deployments/name/export/fleet").json()
    assert deployment["parameter_openapi_schema"]["required"] == ["world", "format"]
    with bake("island", f"{WORLDS}/shipped", overrides=TINY) as world:
        expected = contents(export(world, "geotiff", tmp_path / "local", window=(0, 0, 9, 9)))
    parameters = {"world": "shipped", "format": "geotiff", "window": [0, 0, 9, 9]}
    run = fleet.prefect.post(f"/deployments/{deployment['id']}/create_flow_run", json={"parameters": parameters}).json()
    subprocess.run(
        [sys.executable, "-c", OWN_FLOW], env=fleet.compose.environment("fleet-worker", tmp_path), check=True
    )
    jobs = api.http.get("/v1/jobs?world=mine").json()["jobs"]
    assert [(job["kind"], job["state"]) for job in jobs] == [("settle", "completed"), ("bake", "completed")]
    until(lambda: api.http.get(f"/v1/exports/{run['id']}").is_success)
    assert unzipped(fleet.apis[1].http.get(completed(api, run["id"])["result"]["download"])) == expected
    assert api.http.delete("/v1/worlds/mine").status_code == 204
    assert [other.http.get("/v1/worlds/mine").status_code for other in fleet.apis] == [404, 404]


def test_while_the_store_and_then_the_database_are_stopped_nothing_accepted_is_lost(fleet):
    one, other = fleet.apis
    bake("island", f"{WORLDS}/edited", overrides=TINY).close()
    edit = {"edits": [{"x": 0, "y": 96, "z": 0, "block": "stone"}]}
    revision = one.http.post("/v1/worlds/edited/edits", json=edit).json()["revision"]
    job_id = one.submit("patient", **SLOW)
    one.mid_bake(job_id)
    fleet.store.stop()
    until(lambda: "It will try again" in one.http.get(f"/v1/jobs/{job_id}/logs").text)
    assert other.http.get("/v1/worlds/edited").status_code == 503
    fleet.database.stop()
    assert other.http.post("/v1/settlements", json={"world": "edited"}).status_code == 503
    fleet.store.start()
    assert until(lambda: other.http.get("/v1/worlds/edited").json().get("revision")) == revision
    assert other.http.get(f"/v1/jobs/{job_id}").status_code == 503
    fleet.database.start()
    assert completed(other, job_id)["attempts"] == 1
    assert_same_world(open_world(f"{WORLDS}/patient"), fleet.slow)
    assert other.http.get("/v1/worlds/edited/chunks/0/3/0/blocks").content[0] == fleet.slow.palette.index("stone")


def test_when_a_worker_is_killed_in_mid_bake_the_other_finishes(fleet):
    api = fleet.apis[0]
    api.mid_bake(job_id := api.submit("killed", **SLOW))
    (busy,) = (worker for worker in fleet.workers if f"killed {job_id[:8]}" in worker.log.read_text())
    busy.stop()
    assert api.http.get("/v1/worlds/killed").status_code == 404
    job = completed(api, job_id)
    reused = {stage["stage"]: stage["reused"] for stage in job["stages"]}
    assert job["attempts"] == 2 and reused["refinement"] == 2 and reused["regions"] > 0
    assert_same_world(open_world(f"{WORLDS}/killed"), fleet.slow)
    until(lambda: fleet.prefect.get(f"/flow_runs/{job['flow_run_id']}").json()["state_type"] == "COMPLETED")


def test_the_default_services_spread_a_job_over_dask_and_a_killed_dask_worker_changes_no_bit(fleet, tmp_path):
    """They share a data folder and SQLite, and the same Prefect server."""
    with ExitStack() as stack:

        def dask(*arguments):
            local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
            return stack.enter_context(Container([sys.executable, "-m", "dask", *arguments, *local], tmp_path / "log"))

        dask("scheduler", "--port", "0", "--scheduler-file", contact := tmp_path / "at.json")
        options = ["--scheduler-file", contact, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
        doomed, api = dask("worker", *options), stack.enter_context(fleet.compose.container("api", "single"))
        until(lambda: contact.exists() and contact.read_text().endswith("}"))
        fleet.compose.here["tcp://dask-scheduler:8786"] = json.loads(contact.read_text())["address"]
        stack.enter_context(fleet.compose.container("worker", "single"))
        body, out = {"world": "a", "set": SLOW, "runner": "dask"}, api.data / "worlds" / "a"
        job_id = until(lambda: api.client.http.post("/v1/bakes", json=body).json()["id"])
        until(lambda: list(out.glob("regions/*.h5")) or api.client.job(job_id)["finished"], longest_pause=0.05)
        doomed.stop()
        assert len(list(out.glob("regions/*.h5"))) < 10 and api.client.job(job_id)["state"] == "running"
        dask("worker", *options)
        completed(api.client, job_id)
        assert api.client.http.get("/v1/worlds/a/chunks/1/1/1/blocks").content == fleet.slow.chunk(1, 1, 1).tobytes()
    assert_same_world(open_world(out), fleet.slow)


def test_a_released_service_db_is_carried_over_to_postgresql(fleet, tmp_path):
    with tarfile.open(ROOT / "tests" / "store" / "releases" / "service-c01c866.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    fleet.database.query("CREATE DATABASE moved")
    moved = JobStore(load_settings(data=tmp_path, database_url=f"{fleet.database.url.rpartition('/')[0]}/moved"))
    earlier = JobStore(load_settings(data=tmp_path))
    assert len(jobs := earlier.search({}, 0, 99)) == 6 and moved.search({}, 0, 99) == jobs
    assert all(moved.lines(job.id, 0, 2**40) == earlier.lines(job.id, 0, 999) != [] for job in jobs)
    assert ScheduleStore(moved).all() == ScheduleStore(earlier).all() != {} and moved.tag == earlier.tag
    new = moved.add(JobRecord(kind="bake", world="new", request={}))
    assert moved.search({}, 0, 1) == [new] and moved.search({"world": "\0"}, 0, 1) == []
