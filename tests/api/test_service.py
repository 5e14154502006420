"""`worldbake serve` itself, with its Prefect server and its worker. The tests share one, and leave it running."""

import json
import os
import shutil
import signal
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.api.routes.test_exports import WINDOW, contents, unzipped
from tests.api.running import Service, descendants, free_port, is_running, until
from tests.flows.database.samples import restore_version_2
from tests.support import SMALL, assert_same_world, require, worldbake
from worldbake import bake, export, fluids, open_world
from worldbake_flows.jobs.schedules import SCHEDULE_TAG
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.prefect.parameters import MAX_TABLE_BYTES
from worldbake_flows.prefect.retention import KEPT_SKIPPED_RUNS
from worldbake_flows.settings import load_settings
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow

TOKEN, PREFECT_USER = "s3cret", ("worldbake", "pa55word")
MAX_PARAMETER_BYTES = 30_000  # a server that is stricter than Prefect's default, so that it refuses some requests
# Many small regions, so that there is a middle of the bake to be caught in.
SLOW = {"size": [2560, 1024], "region_size": 256, "landscape.resolution": 256, "voxels.bare": True}


@pytest.fixture(scope="module")
def service(island, tmp_path_factory):
    require(Path("/proc/self/task").exists(), "needs Linux, to find the service's processes")
    data = tmp_path_factory.mktemp("service")
    shutil.copytree(island.path, data / "worlds" / "island")
    (data / "schedules.toml").write_text('[yearly]\ncron = "0 4 1 7 *"\ntimezone = "Asia/Tokyo"\njob.world = "y"')
    environment = {"WORLDBAKE_PREFECT_PORT": str(free_port()), "PREFECT_API_AUTH_STRING": ":".join(PREFECT_USER)}
    environment["PREFECT_SERVER_API_MAX_PARAMETER_SIZE"] = str(MAX_PARAMETER_BYTES)
    for loop in ("LOOP", "ORPHAN_CLEANUP_LOOP"):  # how often Prefect prunes, and not what
        environment[f"PREFECT_SERVER_SERVICES_DB_VACUUM_{loop}_SECONDS"] = "3"
    with Service(data, "--schedules", data / "schedules.toml", WORLDBAKE_TOKEN=TOKEN, **environment) as running:
        yield running


@pytest.fixture(scope="module")
def prefect(service):
    url = f"http://127.0.0.1:{service.environment['WORLDBAKE_PREFECT_PORT']}/api"
    limits = httpx.Limits(max_keepalive_connections=0)  # it drops a connection after answering 503
    with httpx.Client(base_url=url, auth=PREFECT_USER, timeout=60, trust_env=False, limits=limits) as client:
        yield client


def wait_for_flow_run(prefect, job, state):
    until(lambda: prefect.get(f"/flow_runs/{job['flow_run_id']}").json()["state_type"] == state)


def post(prefect, path, **body):
    """A 503 means that its SQLite is busy, and its own client retries too."""
    reply = until(lambda: (reply := prefect.post(path, json=body)).status_code != 503 and reply)
    return reply.raise_for_status().json()


def deployment_of(prefect, schedule):
    query = {"deployments": {"tags": {"all_": [SCHEDULE_TAG + schedule]}}}
    return until(lambda: post(prefect, "/deployments/filter", **query))[0]


def run_now(prefect, deployment, **body):
    """Put in a run that is due, as Prefect's scheduler does. Returns its id, which is also that of its job."""
    return post(prefect, f"/deployments/{deployment['id']}/create_flow_run", **body)["id"]


def imported_and_finished(service, run_id):
    until(lambda: service.http.get(f"/v1/jobs/{run_id}").is_success)
    return service.finished(run_id)


def assert_served_as_stored(service, name, world):
    tile = service.http.get(f"/v1/worlds/{name}/tiles/height/{((max(world.size) - 1) // 256).bit_length()}/0/0.bin")
    heights = world.read("height")[:256, :256]
    assert np.array_equal(
        np.frombuffer(tile.content, "<f4").reshape(256, 256)[tuple(map(slice, heights.shape))], heights
    )
    for cy in range(4):
        for layer in ("blocks", "water_meta"):
            served = service.http.get(f"/v1/worlds/{name}/chunks/1/{cy}/1/{layer}")
            assert served.content == world.chunk(1, cy, 1, layer).tobytes()


def test_while_prefect_is_down_worlds_are_served_and_jobs_wait_for_it(service, prefect, island):
    os.kill(server := service.child("worldbake_flows.processes.prefect_server"), signal.SIGSTOP)
    assert_served_as_stored(service, "island", island)
    job_id = service.submit("first", **SMALL)
    assert service.job(job_id)["state"] == "queued"
    os.kill(server, signal.SIGKILL)

    with service.http.stream("GET", f"/v1/bakes/{job_id}/events") as response:
        events = [json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:")]
    job = events[-1]
    assert list(dict.fromkeys(event["state"] for event in events)) == ["queued", "running", "completed"], job
    assert {stage["stage"]: stage["done"] for stage in job["stages"]}["regions"] == 6
    assert job["result"] == {"revision": 1}
    assert_served_as_stored(service, "first", island)
    assert_same_world(open_world(service.data / "worlds" / "first"), island)
    assert "region 256,256: baked" in service.http.get(f"/v1/bakes/{job_id}/logs").text
    assert service.http.delete(f"/v1/bakes/{job_id}").status_code == 409
    wait_for_flow_run(prefect, job, "COMPLETED")
    assert prefect.get(f"/flow_runs/{job['flow_run_id']}", auth=None).status_code == 401


def test_a_world_is_baked_in_part_and_grown_by_a_request_and_by_a_schedule(service, prefect, island):
    def baked():
        return [region[:2] for region in service.http.get("/v1/worlds/part").json()["baked"]]

    settings = (f"--set={key}={value}" for key, value in SMALL.items())
    environment = service.environment | {"WORLDBAKE_URL": service.url}
    submitted = worldbake("submit", "island", "--world=part", "--area=300,0,1,467", *settings, env=environment)
    assert submitted.returncode == 0 and baked() == [[256, 0], [256, 256]], submitted.stderr
    service.http.post("/v1/worlds/part/grow", json={"area": [0, 0, 1, 1]}).raise_for_status()
    os.kill(service.child("multiprocessing.spawn"), signal.SIGKILL)  # the next request starts another
    assert service.http.post("/v1/worlds/part/grow", json={"area": [0, 256, 1, 1]}).json()["revision"] == 3

    job = {"kind": "grow", "world": "part", "area": "all", "max_regions": 1}
    service.http.put("/v1/schedules/nightly", json={"cron": "0 4 1 7 *", "job": job}).raise_for_status()
    for count in (5, 6):
        done = imported_and_finished(service, run_now(prefect, deployment_of(prefect, "nightly")))
        assert (done["kind"], done["result"], len(baked())) == ("grow", {"revision": count - 1, "regions": 1}, count)
    service.http.delete("/v1/schedules/nightly").raise_for_status()
    assert_same_world(open_world(service.data / "worlds" / "part"), island)


def test_a_schedule_is_a_deployment_that_bakes_with_fresh_seeds_keeps_edits_and_prunes(service, prefect):
    def deployments():
        return {found["name"].split()[0]: found for found in prefect.post("/deployments/filter").json()}

    def completed():
        return service.http.get("/v1/jobs?schedule=often&state=completed").json()["jobs"]

    first = bake("island", service.data / "worlds" / "often", overrides={"size": 64}).path
    fluids.edit(first, [{"x": 5, "y": 120, "z": 5, "block": "stone"}])
    job = {"world": "often", "set": {"size": 64}, "keep_changes": True, "moved_edits": "leave"}
    body = {"interval": 5, "fresh_seed": True, "keep_revisions": 2, "job": job}
    assert service.http.put("/v1/schedules/often", json=body).status_code == 200
    until(lambda: len(completed()) >= 2)
    service.http.post("/v1/schedules/often/pause")
    until(lambda: deployments()["often"]["paused"])
    until(lambda: service.http.get("/readyz").json() == {"jobs": True, "queued": 0, "running": 0})

    jobs, world = completed(), open_world(service.data / "worlds" / "often")
    seeds = [job["request"]["set"]["seed"] for job in jobs]
    assert len(set(seeds)) == len(seeds) and world.recipe["seed"] == seeds[0]
    assert world.palette[world.read("blocks")[120, 5, 5]] == "stone"
    assert_served_as_stored(service, "often", world)
    assert [one["seed"] for one in service.http.get("/v1/worlds/often/revisions").json()["revisions"]] == seeds[:2]
    assert prefect.get(f"/flow_runs/{jobs[0]['flow_run_id']}").json()["deployment_id"] == deployments()["often"]["id"]
    timing = deployments()["yearly"]["schedules"][0]["schedule"]
    assert (timing["cron"], timing["timezone"]) == ("0 4 1 7 *", "Asia/Tokyo")
    service.http.delete("/v1/schedules/often")
    until(lambda: "often" not in deployments())


def test_a_paused_or_changed_schedule_starts_nothing_whatever_runs_prefect_has(service, prefect):
    def why_skipped(run_id):
        state = until(lambda: (run := prefect.get(f"/flow_runs/{run_id}").json())["state_name"] == "Skipped" and run)
        return state["state"]["message"]

    body = {"interval": "300d", "job": {"world": "halted", "set": {"size": 32}}}
    service.http.put("/v1/schedules/halted", json=body).raise_for_status()
    first = deployment_of(prefect, "halted")
    with open_for_writing(service.data / "worlds" / "halted"):  # so that its jobs wait
        service.job_process(running := run_now(prefect, first))
        queued = run_now(prefect, first)
        until(lambda: service.http.get(f"/v1/jobs/{queued}").is_success)
        service.http.post("/v1/schedules/halted/pause")
    assert [service.finished(job_id)["state"] for job_id in (running, queued)] == ["cancelled"] * 2
    assert "paused" in why_skipped(run_now(prefect, first, tags=first["tags"]))

    service.http.put("/v1/schedules/halted", json=body | {"interval": "301d"}).raise_for_status()
    assert "changed" in why_skipped(run_now(prefect, first, tags=first["tags"]))
    service.http.delete("/v1/schedules/halted")
    assert service.http.get("/v1/worlds/halted").status_code == 404
    assert len(service.http.get("/v1/jobs?schedule=halted").json()["jobs"]) == 2


def test_a_schedule_leaves_a_world_that_someone_else_baked_until_it_is_resumed(service, prefect):
    def seed():
        return service.http.get("/v1/worlds/shared").json()["recipe"]["seed"]

    body = {"interval": "300d", "job": {"world": "shared", "set": {"size": 32, "seed": 1}}}
    service.http.put("/v1/schedules/shared", json=body).raise_for_status()
    bake("island", service.data / "worlds" / "shared", overrides={"size": 32, "seed": 7}).close()
    job = imported_and_finished(service, run_now(prefect, deployment_of(prefect, "shared")))
    schedule = service.http.get("/v1/schedules/shared").json()
    assert (job["state"], schedule["paused"], seed()) == ("failed", True, 7)
    assert "someone else" in job["error"] and job["error"] == schedule["error"]

    until(lambda: deployment_of(prefect, "shared")["paused"])
    assert service.http.post("/v1/schedules/shared/resume").json()["error"] is None
    until(lambda: not deployment_of(prefect, "shared")["paused"])
    job = imported_and_finished(service, run_now(prefect, deployment_of(prefect, "shared")))
    assert (job["state"], seed()) == ("completed", 1)
    service.http.delete("/v1/schedules/shared")


def test_a_request_too_large_for_prefect_runs_and_one_that_it_refuses_stops_no_other(service, prefect):
    def overrides(count):
        zone = {"kind": "zone", "outline": [[1, 1], [5, 1], [5, 5]], "plants": False}
        return {"size": 32, "features": [zone | {"name": f"{n:03}" + "Ж" * 97} for n in range(count)]}

    small, large = overrides(46), overrides(1000)
    assert MAX_PARAMETER_BYTES < len(json.dumps(small)) < MAX_TABLE_BYTES and len(json.dumps(large)) > 524_288
    for name, keys in (("large", large), ("refused", small)):
        body = {"interval": "300d", "fresh_seed": True, "job": {"world": name, "set": keys}}
        service.http.put(f"/v1/schedules/{name}", json=body).raise_for_status()
    refused = service.submit("refused", **small)

    scheduled = imported_and_finished(service, run_now(prefect, deployment_of(prefect, "large")))
    submitted = service.finished(service.submit("large", **scheduled["request"]["set"]))
    assert [job["state"] for job in (scheduled, submitted)] == ["completed"] * 2
    assert len(service.http.get("/v1/worlds/large").json()["recipe"]["features"]) == 1000
    assert "Prefect refused its run" in service.finished(refused)["error"]
    assert "Prefect refused it" in service.http.get("/v1/schedules/refused").json()["error"]
    for name in ("large", "refused"):
        service.http.delete(f"/v1/schedules/{name}")


def test_prefects_database_keeps_no_old_events_orphans_or_many_skipped_runs_but_keeps_others_runs(service, prefect):
    def count(tag):
        query = {"flow_runs": {"tags": {"all_": [tag]}, "state": {"name": {"any_": ["Skipped"]}}}}
        return post(prefect, "/flow_runs/count", **query)

    def events():
        query = {"event": {"name": ["test.old", "test.new"]}, "occurred": {"since": "2020-01-01T00:00:00Z"}}
        return [event["event"] for event in post(prefect, "/events/filter", filter=query)["events"]]

    for name, age in (("test.old", timedelta(hours=1)), ("test.new", timedelta(0))):
        event = {"id": str(uuid.uuid4()), "event": name, "occurred": (datetime.now(UTC) - age).isoformat()}
        prefect.post("/events", json=[event | {"resource": {"prefect.resource.id": "test"}}]).raise_for_status()
    orphan = post(prefect, "/artifacts/", key="orphan", data="text", flow_run_id=str(uuid.uuid4()))
    ours, flow = JobStore(load_settings(data=service.data)).tag, post(prefect, "/flows/", name="theirs")
    for tag in ("theirs", *[ours] * (KEPT_SKIPPED_RUNS + 2)):
        post(prefect, "/flow_runs/", flow_id=flow["id"], tags=[tag], state={"type": "CANCELLED", "name": "Skipped"})
    service.http.put("/v1/schedules/nudge", json={"interval": "300d", "paused": True, "job": {"world": "nudge"}})

    until(lambda: count(ours) == KEPT_SKIPPED_RUNS)
    until(lambda: events() == ["test.new"])
    until(lambda: prefect.get(f"/artifacts/{orphan['id']}").status_code == 404)
    assert count("theirs") == 1
    service.http.delete("/v1/schedules/nudge")


def test_next_run_is_when_prefect_will_run_a_cron_that_readers_disagree_on(service, prefect):
    body = {"cron": f"0 {(datetime.now(UTC).hour + 12) % 24} */2 * 1", "job": {"world": "disputed"}}
    told = service.http.put("/v1/schedules/disputed", json=body).json()["next_run"]
    runs = {"flow_runs": {"tags": {"all_": [SCHEDULE_TAG + "disputed"]}}, "sort": "EXPECTED_START_TIME_ASC"}
    first = until(lambda: prefect.post("/flow_runs/filter", json=runs).json())[0]
    service.http.delete("/v1/schedules/disputed")
    assert datetime.fromisoformat(first["expected_start_time"]) == datetime.fromisoformat(told)


def test_weather_runs_on_request_and_on_a_schedule_and_so_does_an_export(service, prefect):
    folder = bake("island", service.data / "worlds" / "wet", overrides={"size": 96}).path
    job = service.finished(service.http.post("/v1/spells", json={"world": "wet", "sky": "rain"}).json()["id"])
    assert (job["state"], job["result"]) == ("completed", {"revision": 2})
    wait_for_flow_run(prefect, job, "COMPLETED")

    jobs = {
        "spells": {"kind": "weather", "world": "wet"},
        "shipped": {"world": "shipped", "set": {"size": 32, "exports": ["hdf5"]}},
    }
    for name, request in jobs.items():
        service.http.put(f"/v1/schedules/{name}", json={"interval": 5, "job": request}).raise_for_status()
    for name in jobs:
        until(lambda name=name: service.http.get(f"/v1/jobs?schedule={name}&state=completed").json()["jobs"])
        service.http.delete(f"/v1/schedules/{name}")
    until(lambda: service.http.get("/readyz").json() == {"jobs": True, "queued": 0, "running": 0})
    assert open_world(folder).manifest.log[-1]["spells"] >= 2
    assert list((service.data / "worlds" / "shipped" / "exports" / "hdf5").glob("*.h5"))


def test_the_prefect_runner_uses_the_server_at_its_url(prefect, island, tmp_path):
    until(lambda: prefect.get("/health").is_success)
    server = {"PREFECT_API_URL": str(prefect.base_url), "PREFECT_API_AUTH_STRING": ":".join(PREFECT_USER)}
    settings = (f"--set={key}={value}" for key, value in SMALL.items())
    result = worldbake("bake", *settings, "--out", tmp_path, "--runner", "prefect", env=os.environ | server)
    assert result.returncode == 0, result.stderr
    assert_same_world(open_world(tmp_path), island)
    runs = prefect.post("/flow_runs/filter").json()
    assert [run["state_type"] for run in runs if run["parameters"].get("world") == str(tmp_path)] == ["COMPLETED"]


def test_during_a_rebake_readers_get_the_old_revision_and_then_the_new(service):
    urls = [f"/v1/worlds/island/{path}" for path in ("chunks/11/2/7/blocks", "tiles/height/0/0/0.bin", "rivers")]
    job_id = service.submit("island", **SMALL | {"seed": 4})

    def read(url):
        seen = []
        while not seen or seen[-1][0] == "1":
            response = service.http.get(url).raise_for_status()
            seen.append((response.headers["worldbake-revision"], response.content))
            assert service.job(job_id)["state"] != "failed"
        return seen

    with ThreadPoolExecutor(len(urls)) as pool:
        for url, seen in zip(urls, pool.map(read, urls), strict=True):
            assert set(seen) == {
                (number, service.http.get(url, params={"revision": number}).content) for number in "12"
            }
    assert service.finished(job_id)["state"] == "completed"


def test_an_export_job_gives_the_same_files_as_the_command(service, island, tmp_path):
    """The test above has made a later revision of other land."""
    local = export(island, "minecraft", tmp_path / "local", window=WINDOW, mapping={"stone": "minecraft:tuff"})
    assert service.http.put("/v1/uploads/tuff.toml", content='[blocks]\nstone = "minecraft:tuff"').is_success
    body = {"world": "island", "format": "minecraft", "window": WINDOW, "mapping": {"file": "tuff.toml"}, "revision": 1}
    assert service.http.post("/v1/exports", json=body | {"revision": 9}).status_code == 404
    job = service.finished(service.http.post("/v1/exports", json=body).json()["id"])
    assert job["state"] == "completed" and job["stages"][0]["done"] == job["stages"][0]["total"] > 0, job
    whole = service.http.get(job["result"]["download"])
    assert unzipped(whole) == contents(local) and len(whole.content) == job["result"]["bytes"]
    assert job["result"]["revision"] == 1 and '"island-minecraft-r1.zip"' in whole.headers["content-disposition"]
    assert service.http.get(job["result"]["download"], headers={"Range": "bytes=9-"}).content == whole.content[9:]


def test_a_running_job_can_be_cancelled_here_or_in_prefect(service, prefect):
    job_id = service.submit("cancelled", **SLOW | {"size": [16384, 1536]})  # it must outlast the command's start-up
    service.mid_bake(job_id)
    process = service.job_process(job_id)
    assert worldbake("cancel", job_id, "--url", service.url, env=service.environment).returncode == 0
    assert service.finished(job_id)["state"] == "cancelled" and not is_running(process)
    assert service.http.get("/v1/worlds/cancelled").status_code == 404
    wait_for_flow_run(prefect, service.job(job_id), "CANCELLED")
    followed = worldbake("follow", job_id, "--url", service.url, env=service.environment)
    assert followed.returncode == 1 and "cancelled" in followed.stdout + followed.stderr

    with open_for_writing(service.data / "worlds" / "cancelled"):  # the job waits for this other writer
        job_id = service.submit("cancelled", size=64)
        job = until(lambda: (job := service.job(job_id))["flow_run_id"] and job)
        wait_for_flow_run(prefect, job, "RUNNING")
        post(prefect, f"/flow_runs/{job['flow_run_id']}/set_state", state={"type": "CANCELLING"})
        assert service.finished(job_id)["state"] == "cancelled"
    assert service.http.delete("/v1/worlds/cancelled").status_code == 204


def test_the_command_line_uploads_submits_and_follows(service, tmp_path):
    (tmp_path / "my N44W072.hgt").write_bytes((np.indices((80, 80)).sum(axis=0) * 9 + 100).astype(">i2").tobytes())
    (tmp_path / "hill.toml").write_text('exports = ["geotiff"]\n[landscape]\nfile = "my N44W072.hgt"')
    command = ("submit", tmp_path / "hill.toml", "--set", "seed=5", "--url", service.url)
    assert "WORLDBAKE_TOKEN" in worldbake(*command).stderr
    result = worldbake(*command, env=service.environment)
    assert result.returncode == 0 and "completed" in result.stdout, result.stderr
    assert_served_as_stored(service, "hill", bake(tmp_path / "hill.toml", tmp_path / "local", overrides={"seed": 5}))
    assert str(service.data) not in service.http.get("/v1/worlds/hill").text
    assert list((service.data / "worlds" / "hill" / "exports" / "geotiff").glob("*.tif"))

    assert worldbake(*command, "--set", "seeed=5", env=service.environment).returncode == 2
    failure = worldbake(*command, "--set", "block_height=0.01", env=service.environment)  # only the bake finds this
    assert failure.returncode == 1 and "failed: block_height" in failure.stderr
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "cannot be reached" in worldbake("follow", "a", "--url", f"127.0.0.1:{deaf.getsockname()[1]}").stderr


def test_the_command_line_submits_a_bake_that_keeps_the_edits(service):
    bake("island", folder := service.data / "worlds" / "kept", overrides={"size": 64}).close()
    fluids.edit(folder, [{"x": 3, "y": 250, "z": 3, "block": "stone"}])
    command = ("submit", "--world", "kept", "--set", "size=64", "--set", "seed=2", "--url", service.url)
    assert "keep_changes" in worldbake(*command, env=service.environment).stderr
    result = worldbake(*command, "--keep-changes", env=service.environment)
    assert result.returncode == 0 and "Edits replayed: 1." in result.stdout, result.stderr + result.stdout
    with open_world(folder) as world:
        assert (world.recipe["seed"], world.palette[world.read("blocks", 3, 3, 1, 1)[250, 0, 0]]) == (2, "stone")


def test_jobs_that_a_release_stored_run_whatever_flow_runs_they_have(service, prefect, tmp_path):
    def flow_run(job, deployment=None, parameters=None):
        body = {"state": {"type": "PENDING", "name": "Queued"}, "parameters": parameters or {"request": job.request}}
        path = f"/deployments/{deployment}/create_flow_run" if deployment else "/flow_runs/"
        body |= {} if deployment else {"flow_id": current["flow_id"]}
        return post(prefect, path, **body)["id"]

    job_store = JobStore(load_settings(data=service.data))
    until(lambda: service.http.get("/readyz?jobs=true").is_success)
    current = prefect.get(f"/deployments/name/bake/{job_store.pool()}").json()
    without_pool = post(prefect, "/deployments/", name="old", flow_id=current["flow_id"])
    first, exported, seeded = jobs = restore_version_2(tmp_path).unfinished()
    first.state, first.flow_run_id = "queued", flow_run(first, without_pool["id"])  # as c01c866 ran a schedule's job
    exported.flow_run_id = flow_run(exported)  # as it ran any other
    seeded.id = seeded.flow_run_id = flow_run(seeded, current["id"], seeded.asked)  # a schedule's job has its run's id
    for job in jobs:
        job_store.add(job)
    assert [service.finished(job.id)["state"] for job in jobs] == ["completed"] * 3
    assert service.job(seeded.id)["flow_run_id"] == seeded.id
    assert service.http.get("/v1/worlds/home").json()["recipe"]["seed"] == seeded.request["set"]["seed"]


def test_after_a_kill_in_mid_bake_and_a_restart_every_job_finishes(service, prefect, tmp_path):
    interrupted, waiting = service.submit("killed", **SLOW), service.submit("waiting", size=64)
    service.mid_bake(interrupted)
    last = service.submit("last", size=64)
    service.kill_everything()
    assert not (service.data / "worlds" / "killed" / "world.json").exists()
    service.start()
    jobs = [service.finished(job_id) for job_id in (interrupted, waiting, last)]
    assert [(job["state"], job["attempts"]) for job in jobs] == [("completed", 2), ("completed", 1), ("completed", 1)]
    assert {stage["stage"]: stage["reused"] for stage in jobs[0]["stages"]}["regions"] > 0
    wait_for_flow_run(prefect, jobs[0], "COMPLETED")
    undisturbed = bake("island", tmp_path / "world", overrides=SLOW)
    assert_same_world(open_world(service.data / "worlds" / "killed"), undisturbed)
    assert service.http.get("/v1/schedules/yearly").json()["next_run"]


def test_a_job_whose_worker_is_killed_while_submitting_it_starts_again_once_the_heartbeats_stop(service, prefect):
    def spare_process():
        processes = descendants(worker)
        return next((pid for server in processes for pid in descendants(server)), None)

    def run_is_taken():
        run = service.job(job_id)["flow_run_id"]
        return run and prefect.get(f"/flow_runs/{run}").json()["state_type"] == "PENDING"

    until(lambda: service.http.get("/readyz").json() == {"jobs": True, "queued": 0, "running": 0})
    worker = service.child("worldbake_flows.processes.worker")
    until(lambda: sum(len(descendants(server)) for server in descendants(worker)) == 1)
    os.kill(spare := spare_process(), signal.SIGSTOP)  # it is given the run, and never begins
    job_id = service.submit("resubmitted", size=32)
    until(run_is_taken)
    for pid in (worker, spare):
        os.kill(pid, signal.SIGKILL)
    assert service.finished(job_id)["state"] == "completed"
    assert "Not started: The worker that took it was killed" in service.http.get(f"/v1/jobs/{job_id}/logs").text


def test_a_job_that_keeps_crashing_is_given_up(service, prefect):
    with open_for_writing(service.data / "worlds" / "doomed"):
        job_id = service.submit("doomed", size=64)
        for attempt in range(1, 6):
            os.kill(service.job_process(job_id, attempt), signal.SIGKILL)
        job = service.finished(job_id)
    assert job["state"] == "failed" and "5 crashes" in job["error"]
    wait_for_flow_run(prefect, job, "FAILED")


def test_no_process_outlives_the_service_and_a_stop_cancels_nothing(service):
    job_id = service.submit("stopped", size=64)
    with open_for_writing(service.data / "worlds" / "stopped"):
        service.job_process(job_id)
        processes = descendants(service.process.pid)
        assert service.stop() == 0 and len(processes) >= 3 and not any(map(is_running, processes))
        lines = [json.loads(line) for line in service.log.read_text().splitlines()]
        assert lines[-1]["message"] == "stopped" and TOKEN not in service.log.read_text()

        service.start()
        service.child("worldbake_flows.processes.worker")
        processes = descendants(service.process.pid)
        service.process.kill()
        service.process.wait()
        until(lambda: not any(map(is_running, processes)))
    service.start()
    assert service.finished(job_id)["state"] == "completed"
