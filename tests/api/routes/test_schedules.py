"""What a schedule may do to a world, and what becomes of its jobs. test_service.py runs them with Prefect."""

import pytest

from tests.flows.database.samples import restore_version_2
from worldbake import bake
from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.jobs.schedule_guard import guard_world
from worldbake_flows.jobs.schedules import ScheduleStore
from worldbake_flows.jobs.store import JobRecord
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.publishing import publish

JOB = {"world": "island", "set": {"size": 64}}
BODY, URL = {"interval": 60, "job": JOB}, "/v1/schedules/a"


@pytest.fixture
def job_store(client):
    return client.app.state.job_store


@pytest.fixture
def folder(data):
    return data / "worlds" / "island"


def rebake(folder, seed):
    """Publish what stands for another bake: a manifest with another recipe."""
    manifest = read_manifest(folder)
    publish(folder, manifest.model_copy(update={"recipe": manifest.recipe | {"seed": seed}}))


def add(job_store, schedule="a", kind="bake", request=JOB):
    return job_store.add(JobRecord(kind=kind, world="island", request=request, schedule=schedule))


def may_write(job_store, folder, job, seed=None):
    """Whether the job is let at the world. With a seed, it then bakes."""
    try:
        with guard_world(job_store, job, folder):
            if seed:
                rebake(folder, seed)
    except ConflictError:
        return False
    finally:
        with job_store.editing(job.id) as edited:
            edited.end("completed")
    return True


@pytest.mark.parametrize(
    ("method", "path", "body", "state"),
    [
        ("POST", "/pause", None, "cancelled"),
        ("DELETE", "", None, "cancelled"),
        ("PUT", "", BODY | {"paused": True}, "cancelled"),
        ("PUT", "", BODY | {"job": JOB | {"world": "other"}}, "cancelled"),
        ("PUT", "", BODY, "queued"),
    ],
)
def test_stopping_or_changing_a_schedule_cancels_its_job_only(client, job_store, method, path, body, state):
    client.put(URL, json=BODY)
    jobs = add(job_store), add(job_store, schedule=None)
    assert client.request(method, URL + path, json=body).is_success
    assert [job_store.get(job.id).state for job in jobs] == [state, "queued"]


def test_a_job_that_a_release_left_queued_for_a_paused_schedule_is_cancelled(tmp_path):
    job_store = restore_version_2(tmp_path)
    ScheduleStore(job_store).load_file()
    assert [job.schedule for job in job_store.unfinished()] == [None, None]


def test_a_schedule_may_replace_the_world_that_it_was_given_and_its_own_but_no_other(client, job_store, folder):
    client.put(URL, json=BODY)
    assert may_write(job_store, folder, add(job_store), seed=101) and may_write(job_store, folder, add(job_store), 102)
    assert client.post("/v1/worlds/island/rollback", json={"revision": 2}).is_success
    assert may_write(job_store, folder, add(job_store, schedule=None), seed=103)  # its own job, submitted by hand
    assert may_write(job_store, folder, add(job_store))

    assert may_write(job_store, folder, add(job_store, None, request=JOB | {"set": {"seed": 104}}), seed=104)
    for path in ("/pause", "/resume"):  # neither these nor the same definition again asks for that world
        client.post(URL + path)
    client.put(URL, json=BODY)
    assert not may_write(job_store, folder, add(job_store))
    assert client.get(URL).json()["paused"] and client.post(f"{URL}/resume").json()["error"] is None
    assert may_write(job_store, folder, add(job_store))


def test_a_schedule_that_is_made_during_a_bake_is_given_that_world(client, job_store, folder):
    by_hand = add(job_store, None, request=JOB | {"set": {"seed": 101}})
    client.put(URL, json=BODY)
    assert may_write(job_store, folder, by_hand, seed=101) and may_write(job_store, folder, add(job_store))


def test_weather_goes_on_after_a_rebake_but_not_on_a_new_world_of_that_name(client, job_store, folder):
    client.put(URL, json={"interval": 60, "job": {"kind": "weather", "world": "island"}})
    rebake(folder, 101)
    assert may_write(job_store, folder, add(job_store, kind="weather"))
    assert client.delete("/v1/worlds/island").status_code == 204
    bake("island", folder, overrides={"size": 32}).close()
    assert not may_write(job_store, folder, add(job_store, kind="weather"))


def test_a_restart_gives_a_schedule_from_the_file_no_other_world(make_client, folder, tmp_path):
    (path := tmp_path / "schedules.toml").write_text('[a]\ninterval = 60\njob.world = "island"')
    job_store = make_client(schedules=path).app.state.job_store
    rebake(folder, 101)
    make_client(schedules=path)
    assert not may_write(job_store, folder, add(job_store))
    assert "someone else" in make_client(schedules=path).get(URL).json()["error"]


def test_a_releases_schedule_is_not_given_a_world_that_was_since_baked_by_hand(tmp_path):
    job_store = restore_version_2(tmp_path)
    bake("island", folder := tmp_path / "worlds" / "home", overrides={"size": 32}).close()
    job_store.add(JobRecord(kind="bake", world="home", request={"world": "home"}, state="completed"))
    with pytest.raises(ConflictError, match="someone else"), guard_world(job_store, job_store.unfinished()[2], folder):
        pass
