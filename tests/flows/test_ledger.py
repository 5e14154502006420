import pytest

from worldbake_flows.context import JobContext
from worldbake_flows.ledger import Entry, Ledger
from worldbake_flows.refusals import ConflictError
from worldbake_flows.settings import load_settings
from worldbake_pipeline.base.errors import InputError, StoreError, WorldbakeError


@pytest.fixture
def ledger(tmp_path):
    return Ledger(load_settings(data=tmp_path))


def add(ledger, world, run="run"):
    return ledger.add(Entry(kind="bake", world=world, request={}, flow_run_id=run))


def test_a_worlds_jobs_run_one_at_a_time_and_in_order(ledger):
    first, second, other = (add(ledger, world) for world in "aab")
    add(ledger, "c", run=None), add(ledger, "c")  # the first of these is not yet known to Prefect
    assert [ledger.claim("w").id, ledger.claim("w").id, ledger.claim("w")] == [first.id, other.id, None]
    with ledger.editing(first.id) as job:
        job.end("completed")
    assert ledger.claim("w").id == second.id


def test_a_job_is_cancelled_or_publishes_but_never_both(ledger):
    add(ledger, "a"), add(ledger, "b")
    cancelled, published = ledger.claim("w"), ledger.claim("w")
    ledger.cancel(cancelled.id)
    with pytest.raises(WorldbakeError, match="cancelled"):
        JobContext(ledger, cancelled).publishing()
    JobContext(ledger, published).publishing()
    with pytest.raises(ConflictError, match="begun to publish"):
        ledger.cancel(published.id)


def test_only_the_oldest_settled_jobs_leave_the_history(ledger, monkeypatch):
    monkeypatch.setattr("worldbake_flows.ledger.KEPT_JOBS", 2)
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


@pytest.mark.parametrize(("name", "value"), [("MAX_QUEUE", "lots"), ("PORT", "-1"), ("PRIVATE_READS", "true")])
def test_a_bad_setting_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"WORLDBAKE_{name}", value)
    with pytest.raises(InputError, match=f"WORLDBAKE_{name}: "):
        load_settings()
