import sqlite3
import tarfile
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support import ROOT
from worldbake_flows.database import tables
from worldbake_flows.jobs import revision_numbers
from worldbake_flows.jobs.context import JobContext
from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.jobs.store import Entry, Ledger
from worldbake_flows.settings import load_settings
from worldbake_pipeline.base.errors import InputError, StoreError, WorldbakeError


@pytest.fixture
def ledger(tmp_path):
    return Ledger(load_settings(data=tmp_path))


def add(ledger, world, run="run"):
    return ledger.add(Entry(kind="bake", world=world, request={}, flow_run_id=run))


def test_a_worlds_jobs_run_one_at_a_time_and_in_order(ledger):
    first, second, other = (add(ledger, world) for world in "aab")
    _unknown_to_prefect, behind = add(ledger, "c", run=None), add(ledger, "c")
    begun = [bool(ledger.begin(job.id, "w")) for job in (second, first, first, second, other, behind)]
    assert begun == [False, True, False, False, True, False]
    with ledger.editing(first.id) as job:
        job.end("completed")
    assert ledger.begin(second.id, "w")


def test_a_job_is_cancelled_or_publishes_but_never_both(ledger):
    cancelled, published = (ledger.begin(add(ledger, world).id, "w") for world in "ab")
    ledger.cancel(cancelled.id)
    with pytest.raises(WorldbakeError, match="cancelled"):
        JobContext(ledger, cancelled).publishing()
    JobContext(ledger, published).publishing()
    with pytest.raises(ConflictError, match="begun to publish"):
        ledger.cancel(published.id)


def test_an_attempt_that_was_given_up_for_dead_can_neither_publish_nor_end_the_job(ledger):
    late = ledger.begin(add(ledger, "a").id, "first")
    ledger.release(late, "it went silent", crashed=True)
    ledger.begin(late.id, "second")
    with pytest.raises(WorldbakeError, match="another worker"):
        JobContext(ledger, late).publishing()
    ledger.finish(late, {}, None)
    assert ledger.get(late.id).is_run_by("second")


def test_only_the_oldest_settled_jobs_leave_the_history(ledger, monkeypatch):
    monkeypatch.setattr("worldbake_flows.jobs.store.KEPT_JOBS", 2)
    _waiting, *over = (add(ledger, "a", run=None) for _ in range(4))
    for job in over:
        ledger.cancel(job.id)
    assert [job.id for job in ledger.oldest_beyond_history()] == [over[0].id]
    ledger.forget(over[0].id)
    assert (ledger.find(over[0].id), ledger.lines(over[0].id, 0, 10)) == (None, [])


def test_a_damaged_database_is_named_and_left_as_it_is(tmp_path):
    (path := tmp_path / "service" / "service.db").parent.mkdir()
    path.write_bytes(b"damaged" * 1000)
    with pytest.raises(StoreError, match=r"service\.db"):
        Ledger(load_settings(data=tmp_path))
    assert path.read_bytes() == b"damaged" * 1000


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("STORE", "/data"),
        ("DATABASE_URL", "mysql://a/b"),
        ("MAX_QUEUE", "lots"),
        ("PORT", "-1"),
        ("PRIVATE_READS", "true"),
    ],
)
def test_a_bad_setting_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"WORLDBAKE_{name}", value)
    with pytest.raises(InputError, match=f"WORLDBAKE_{name}: "):
        load_settings()


def test_the_tables_and_the_revision_files_of_an_earlier_release_are_migrated(tmp_path):
    with tarfile.open(ROOT / "tests" / "store" / "releases" / "service-c01c866.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "service" / "service.db")) as database, database:
        database.execute("INSERT INTO facts VALUES ('last revision of gone', 7)")
        ((instance,),) = database.execute("SELECT value FROM facts WHERE name = 'instance'")
    (tmp_path / "service" / "revisions").mkdir()
    (tmp_path / "service" / "revisions" / "home").write_bytes(bytes(16) + b"\xab" * 8)
    for ledger in (Ledger(load_settings(data=tmp_path)) for _ in range(2)):
        assert ledger.tag == f"worldbake-{instance}"
        assert [revision_numbers.last_used(ledger, name) for name in ("gone", "home")] == [7, 2]
        assert [revision_numbers.claim(ledger, "home", 2, byte * 8) for byte in ("ab", "cd")] == [True, False]


def test_the_migrations_make_the_tables_that_the_code_expects(ledger):
    with ledger.database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "worldbake_version"})
        assert context.get_current_revision() == tables.VERSION and compare_metadata(context, tables.metadata) == []
        connection.exec_driver_sql("UPDATE worldbake_version SET version_num = 'later'")
    with pytest.raises(StoreError, match="needs a newer worldbake"):
        Ledger(ledger.settings)
