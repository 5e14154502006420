"""Databases that earlier releases stored. The samples are never made again."""

import sqlite3
import tarfile
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from fastapi.testclient import TestClient

from tests.flows.database.samples import restore, restore_version_2
from tests.support import ROOT
from worldbake_api.app import create_app
from worldbake_flows.database import tables
from worldbake_flows.jobs import revision_numbers
from worldbake_flows.jobs.schedules import ScheduleStore
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.settings import load_settings
from worldbake_flows.webhooks.store import WebhookStore
from worldbake_pipeline.base.errors import StoreError


def test_a_damaged_database_is_named_and_left_as_it_is(tmp_path):
    (path := tmp_path / "service" / "service.db").parent.mkdir()
    path.write_bytes(b"damaged" * 1000)
    with pytest.raises(StoreError, match=r"service\.db"):
        JobStore(load_settings(data=tmp_path))
    assert path.read_bytes() == b"damaged" * 1000


def test_the_tables_and_the_revision_files_of_an_earlier_release_are_migrated(tmp_path):
    with tarfile.open(ROOT / "tests" / "store" / "releases" / "service-c01c866.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "service" / "service.db")) as database, database:
        database.execute("INSERT INTO facts VALUES ('last revision of gone', 7)")
        ((instance,),) = database.execute("SELECT value FROM facts WHERE name = 'instance'")
    (tmp_path / "service" / "revisions").mkdir()
    (tmp_path / "service" / "revisions" / "home").write_bytes(bytes(16) + b"\xab" * 8)
    for job_store in (JobStore(load_settings(data=tmp_path)) for _ in range(2)):
        assert job_store.tag == f"worldbake-{instance}"
        assert [revision_numbers.last_used(job_store, name) for name in ("gone", "home")] == [7, 2]
        assert [revision_numbers.claim(job_store, "home", 2, byte * 8) for byte in ("ab", "cd")] == ["granted", "taken"]


def test_the_migrations_make_the_tables_that_the_code_expects(tmp_path):
    job_store = JobStore(load_settings(data=tmp_path))
    with job_store.database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "worldbake_version"})
        assert context.get_current_revision() == tables.VERSION and compare_metadata(context, tables.metadata) == []
        connection.exec_driver_sql("UPDATE worldbake_version SET version_num = 'later'")
    with pytest.raises(StoreError, match="needs a newer worldbake"):
        JobStore(job_store.settings)


def test_version_2_opens_whole(tmp_path):
    job_store = restore_version_2(tmp_path)
    *unfinished, done = job_store.search({}, 0, 9)
    assert [job.state for job in unfinished] == ["queued", "queued", "running"]
    assert (done.result, job_store.lines(done.id, 0, 99)[-1].message) == ({"revision": 1}, "job completed")
    schedule = ScheduleStore(job_store).get("often")
    assert schedule.paused and schedule.request().matches(unfinished[0].asked)
    assert WebhookStore(job_store.database).backlog("game").waiting == 1
    assert revision_numbers.claim(job_store, "home", 1, "another fingerprint") == "taken"


def test_version_3_opens_whole(tmp_path):
    job_store = restore(tmp_path, "version-3.sql")
    (job,) = job_store.unfinished()
    schedule = ScheduleStore(job_store).get("often")
    assert job.request["moved_edits"] == "carry" and schedule.paused and schedule.request().matches(job.request)
    assert revision_numbers.claim(job_store, "home", 2, "another fingerprint") == "taken"
    with job_store.database.transaction() as connection:
        assert [row.world for row in connection.execute(tables.receipts.select())] == ["home"]


@pytest.mark.parametrize(
    ("route", "key", "body", "change"),
    [
        ("bakes", "bake-1", {"set": {"size": 32, "voxels.bare": True, "seed": 2}}, {"keep_changes": True}),
        ("bakes", "bake-1", {"set": {"size": 32, "voxels.bare": True, "seed": 2}}, {"runner": "dask"}),
        ("exports", "export-1", {"format": "tiles", "to_scale": False}, {"to_scale": True}),
    ],
)
def test_an_idempotency_key_of_version_2_matches_only_its_own_request(tmp_path, route, key, body, change):
    job_store = restore_version_2(tmp_path)
    client = TestClient(create_app(job_store.settings), base_url="http://127.0.0.1", headers={"Idempotency-Key": key})
    same, changed = (client.post(f"/v1/{route}", json={"world": "home"} | body | more) for more in ({}, change))
    assert job_store.get(same.json()["id"]).idempotency_key == key and len(job_store.search({}, 0, 9)) == 4
    assert changed.status_code == 409 and "Idempotency-Key" in changed.json()["detail"]
