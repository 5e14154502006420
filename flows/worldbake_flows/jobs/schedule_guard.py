"""Keeps a schedule from replacing or pruning a world that someone else has made under its world's name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from worldbake_flows.jobs.claims import bake_id, editing_claims
from worldbake_flows.jobs.context import retry_while_unavailable
from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.jobs.schedules import ScheduleStore
from worldbake_flows.jobs.store import JobRecord, JobStore


def _check_claim(job_store: JobStore, job: JobRecord, folder: Path) -> None:
    schedules = ScheduleStore(job_store)
    if not (schedule := schedules.all().get(job.schedule or "")) or schedule.world != job.world:
        return  # a job of an earlier definition, which someone has retried in Prefect
    schedules.claim_if_missing(schedule)
    bake = bake_id(folder)
    with editing_claims(job_store, job.world) as claims:
        if not (claim := claims.get(schedule.name)):  # deleted just now, which has cancelled the job
            return
        if claim.covers(bake):
            claim.bakes = claim.bakes if job.kind == "bake" else None
            return
        claim.refused = bake
        message = (
            f"world: someone else has made {job.world}, so the schedule {schedule.name} left it alone and is paused. "
            f"Resume the schedule to let it {'replace' if job.kind == 'bake' else 'change'} and prune that world."
        )
        schedules.pause_with_error(schedule.name, message, job.id)
    raise ConflictError(message)


def _record_bake(job_store: JobStore, job: JobRecord, folder: Path, before: str | None) -> None:
    """Add what a bake has published to the claims of the schedules that asked for it."""
    if (bake := bake_id(folder)) == before:
        return
    schedules = ScheduleStore(job_store).all()
    with editing_claims(job_store, job.world) as claims:
        for name in claims.keys() & schedules.keys():
            if schedules[name].asks_for(job) or job.id in claims[name].jobs:
                claims[name].add(bake)


@contextmanager
def guard_world(job_store: JobStore, job: JobRecord, folder: Path) -> Iterator[None]:
    """Wrap a job's writing, under the world's lock. An attempt that was killed as it published has passed already."""
    if job.schedule and not job.publishing:
        _check_claim(job_store, job, folder)
    if job.kind != "bake":
        yield
        return
    before = None if job.publishing else bake_id(folder)
    try:
        yield
    finally:  # a bake may publish and then fail in an export
        retry_while_unavailable(lambda: _record_bake(job_store, job, folder, before))
