"""A data folder as the service of c01c866 left it. It is never made again.

The world `home` has five revisions: a bake with a fluid of its own, two edits, a spell of rain, and an edit that was
stopped in mid-flow. There are also an upload, two schedules, two finished jobs and four queued ones. `answers.json`
holds what that release read from it. Prefect's database, which is only history, was left out.
"""

import hashlib
import json
import tarfile

import h5py
import numpy as np
import pytest
from fastapi.testclient import TestClient

from tests.support import ROOT, read_with_h5py
from worldbake import InputError, bake, export, fluids, open_world, run_weather
from worldbake_api.app import create_app
from worldbake_flows.jobs.context import JobContext
from worldbake_flows.jobs.schedules import ScheduleStore
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.kinds import kinds
from worldbake_flows.settings import load_settings
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.check.world import check_world

pytestmark = pytest.mark.slow

HOME = "/v1/worlds/home"


@pytest.fixture
def data(tmp_path):
    with tarfile.open(ROOT / "tests" / "store" / "releases" / "service-c01c866.tar.xz") as archive:
        archive.extractall(tmp_path / "data", filter="data")
    return tmp_path / "data"


@pytest.fixture
def home(data):
    return data / "worlds" / "home"


@pytest.fixture
def recorded(data):
    return json.loads((data / "answers.json").read_text())


@pytest.fixture
def client(data):
    with TestClient(create_app(load_settings(data=data)), base_url="http://127.0.0.1") as client:
        yield client


def digests(folder, names):
    with open_world(folder) as world:
        return {name: hashlib.sha256(world.read(name).tobytes()).hexdigest()[:16] for name in names}


def assert_superset(now, then, where):
    """An answer may have gained fields, and nothing else."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_superset(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_superset(*pair, f"{where}.{number}")
    else:
        assert now == then, where


def assert_keeps_its_edits(folder):
    with open_world(folder) as world:
        block = fluids.Queries(world).block
        assert [block(39, 80, 31), block(31, 69, 23), block(33, 81, 25)] == ["stone", "air", "acid"]
    assert check_world(folder) == []


def test_the_world_reads_as_it_did(home, recorded):
    assert digests(home, recorded["revisions"]["5"]) == recorded["revisions"]["5"]
    assert_keeps_its_edits(home)
    with open_world(home) as world:
        assert fluids.catalogue(world).fingerprint == recorded["answers"][f"{HOME}/fluids"]["fingerprint"]
        assert load_recipe(world.recipe).fluids.definitions == fluids.catalogue(world).fluids


def test_the_service_answers_as_it_did(client, recorded):
    for path, answer in recorded["answers"].items():
        now = client.get(path).json()
        if path.endswith("/revisions"):  # the count of changes was that of the log's entries, not of the edits
            for revision in answer["revisions"]:
                del revision["changes"]
        assert_superset(now, answer, path)


def test_its_journal_resumes_and_it_takes_more_edits_and_weather(home):
    done = fluids.settle(home)
    assert (done.revision, done.at_rest) == (6, True)
    assert fluids.edit(home, [{"x": 2, "y": 90, "z": 2, "block": "salt"}]).revision == 7
    with run_weather(home, "sun", steps=2) as world:
        assert world.revision == 8
        blocks = read_with_h5py(home, ["blocks"])["blocks"]
        assert np.array_equal(blocks, world.read("blocks"))
        assert blocks[90, 2, 2] == world.palette.index("salt")
        assert (blocks[81] == world.palette.index("acid")).sum() == 41, "four cells each way from the source"
    assert_keeps_its_edits(home)


def test_every_revision_can_be_rolled_back_to(client, home, recorded):
    for revision, layers in recorded["revisions"].items():
        assert client.post(f"{HOME}/rollback", json={"revision": int(revision)}).status_code == 200
        assert digests(home, layers) == layers
    assert client.post(f"{HOME}/prune", json={"keep": 2}).status_code == 200
    assert client.get(f"{HOME}/fluids").json()["pending"] == 8
    assert_keeps_its_edits(home)


def test_it_exports(home, tmp_path):
    with h5py.File(export(home, "hdf5", tmp_path / "hdf5") / "world.h5") as file, open_world(home) as world:
        assert np.array_equal(file["blocks"], world.read("blocks"))


def test_a_bake_does_not_drop_its_changes(home):
    with pytest.raises(InputError, match="discard"):
        bake("island", home, overrides={"size": 32})
    assert_keeps_its_edits(home)


def test_its_queued_jobs_and_schedules_are_still_valid(client, data):
    job_store = JobStore(load_settings(data=data))
    queued = job_store.unfinished()
    assert [job.kind for job in queued] == ["bake", "settle", "weather", "export"]
    requests = [kinds()[job.kind].model_validate(job.request) for job in queued]
    for request in (*requests, *(schedule.next_request() for schedule in ScheduleStore(job_store).all().values())):
        request.check(job_store.settings)
    assert requests[1].run(JobContext(job_store, queued[1]))["at_rest"]

    again = client.post("/v1/bakes", json=queued[0].request, headers={"Idempotency-Key": "launch-1"})
    assert again.json()["id"] == queued[0].id
    assert client.get(f"/v1/jobs/{queued[0].id}/logs").json()["lines"][0]["message"] == "Queued."
    assert client.delete("/v1/uploads/hill.asc").status_code == 409
