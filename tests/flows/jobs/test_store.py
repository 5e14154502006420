import pytest

from worldbake_flows.jobs.context import JobContext
from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.jobs.store import JobRecord, JobStore
from worldbake_flows.settings import load_settings
from worldbake_pipeline.base.errors import WorldbakeError


@pytest.fixture
def job_store(tmp_path):
    return JobStore(load_settings(data=tmp_path))


def add(job_store, world, run="run"):
    return job_store.add(JobRecord(kind="bake", world=world, request={}, flow_run_id=run))


def test_a_worlds_jobs_run_one_at_a_time_and_in_order(job_store):
    first, second, other = (add(job_store, world) for world in "aab")
    _unknown_to_prefect, behind = add(job_store, "c", run=None), add(job_store, "c")
    begun = [bool(job_store.begin(job.id, "w")) for job in (second, first, first, second, other, behind)]
    assert begun == [False, True, False, False, True, False]
    with job_store.editing(first.id) as job:
        job.end("completed")
    assert job_store.begin(second.id, "w")


def test_a_job_is_cancelled_or_publishes_but_never_both(job_store):
    cancelled, published = (job_store.begin(add(job_store, world).id, "w") for world in "ab")
    job_store.cancel(cancelled.id)
    with pytest.raises(WorldbakeError, match="cancelled"):
        JobContext(job_store, cancelled).publishing()
    JobContext(job_store, published).publishing()
    with pytest.raises(ConflictError, match="begun to publish"):
        job_store.cancel(published.id)


def test_an_attempt_that_was_given_up_for_dead_can_neither_publish_nor_end_the_job(job_store):
    late = job_store.begin(add(job_store, "a").id, "first")
    job_store.release(late, "it went silent", crashed=True)
    job_store.begin(late.id, "second")
    with pytest.raises(WorldbakeError, match="another worker"):
        JobContext(job_store, late).publishing()
    job_store.finish(late, {}, None)
    assert job_store.get(late.id).is_run_by("second")


def test_only_the_oldest_settled_jobs_leave_the_history(job_store, monkeypatch):
    monkeypatch.setattr("worldbake_flows.jobs.store.KEPT_JOBS", 2)
    _waiting, *over = (add(job_store, "a", run=None) for _ in range(4))
    for job in over:
        job_store.cancel(job.id)
    assert [job.id for job in job_store.expired_jobs()] == [over[0].id]
    job_store.forget(over[0].id)
    assert (job_store.find(over[0].id), job_store.lines(over[0].id, 0, 10)) == (None, [])
