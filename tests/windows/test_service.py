"""`worldbake serve` on Windows. The tests share one, and the last ones stop it."""

import json
import sys

import psutil
import pytest

from tests.api.routes.test_exports import unzipped
from tests.api.running import Service, until
from tests.support import assert_same_world
from worldbake import bake, open_world
from worldbake_pipeline.store.writer import open_for_writing

TINY = {"size": 96}
# The command line, with Ctrl-C pressed when a file appears. A real one would need a console.
COMMAND = """
import os, signal, sys, threading, time
from worldbake._cli import main

def press(flag):
    while not os.path.exists(flag):
        time.sleep(0.1)
    os.remove(flag)
    signal.raise_signal(signal.SIGINT)

threading.Thread(target=press, args=(sys.argv.pop(1),), daemon=True).start()
main()
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    service = Service(data := tmp_path_factory.mktemp("service"))
    service.command[:3] = [sys.executable, "-c", COMMAND, data / "interrupt"]
    with service:
        yield service


def completed(service, job_id):
    job = service.finished(job_id)
    assert job["state"] == "completed", job
    return job


def test_a_world_is_baked_edited_exported_and_deleted(service, tmp_path):
    completed(service, service.submit("a", **TINY))
    with open_world(service.data / "worlds" / "a") as world, bake("island", tmp_path, overrides=TINY) as local:
        assert_same_world(world, local)
        stone = world.palette.index("stone")
    edit = {"edits": [{"x": 0, "y": 96, "z": 0, "block": "stone"}]}
    assert service.http.post("/v1/worlds/a/edits", json=edit).json()["revision"] == 2
    job = completed(service, service.http.post("/v1/exports", json={"world": "a", "format": "luanti"}).json()["id"])
    assert job["result"]["revision"] == 2 and "map.sqlite" in unzipped(service.http.get(job["result"]["download"]))

    assert service.http.post("/v1/worlds/a/edits", json={"edits": [edit["edits"][0] | {"x": 1}]}).is_success
    assert service.http.get("/v1/worlds/a/chunks/0/3/0/blocks").content[:2] == bytes([stone, stone])
    assert service.http.get("/v1/worlds/a/tiles/relief/0/0/0.png").is_success
    assert service.http.delete("/v1/worlds/a").status_code == 204
    assert service.http.get("/v1/worlds/a").status_code == 404
    assert [path.name for path in (service.data / "worlds").iterdir()] == []


def test_an_upload_is_kept_and_deleted(service):
    assert service.http.put("/v1/uploads/N44W072.hgt", content=bytes(range(100)) * 8).status_code == 201
    assert service.http.delete("/v1/uploads/N44W072.hgt").status_code == 204
    assert not list((service.data / "uploads").iterdir())


def test_a_stop_counts_as_no_crash_and_leaves_no_process_and_the_job_resumes(service):
    with open_for_writing(service.data / "worlds" / "b"):
        job_id = service.submit("b", **TINY)
        assert psutil.Process(service.job_process(job_id)).nice() == psutil.BELOW_NORMAL_PRIORITY_CLASS
        processes = psutil.Process(service.process.pid).children(recursive=True)
        (service.data / "interrupt").touch()
        assert service.process.wait(60) == 0 and len(processes) >= 3
        assert not any(process.is_running() for process in processes)
    assert json.loads(service.log.read_text().splitlines()[-1])["message"] == "stopped"
    service.start()
    assert completed(service, job_id)["attempts"] == 2
    assert "the service was stopped" in service.http.get(f"/v1/jobs/{job_id}/logs").text


def test_no_process_outlives_a_service_that_is_killed(service):
    processes = psutil.Process(service.process.pid).children(recursive=True)
    service.process.kill()
    assert len(processes) >= 3 and until(lambda: not any(process.is_running() for process in processes), 30)
