"""Schedules."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from worldbake_api.snapshots import Jobs, NewName
from worldbake_flows.jobs.schedules import Schedule, ScheduleRequest, ScheduleStore
from worldbake_flows.jobs.store import Job, JobStore

router = APIRouter(prefix="/v1/schedules", tags=["schedules"])


class ScheduleStatus(Schedule):
    next_run: datetime | None = Field(description="Null while it is paused.")
    last_job: Job | None


class ScheduleList(BaseModel):
    schedules: list[ScheduleStatus]


def _status(job_store: JobStore, schedule: Schedule) -> ScheduleStatus:
    last = job_store.search({"schedule": schedule.name}, 0, 1)
    return ScheduleStatus(**dict(schedule), next_run=schedule.next_time(), last_job=last[0] if last else None)


@router.get("")
def list_schedules(job_store: Jobs) -> ScheduleList:
    """List the schedules, from the API and from the schedules file."""
    schedules = ScheduleStore(job_store).all().values()
    return ScheduleList(schedules=[_status(job_store, schedule) for schedule in schedules])


@router.get("/{name}")
def get_schedule(job_store: Jobs, name: NewName) -> ScheduleStatus:
    """Get a schedule, its next run and its latest job."""
    return _status(job_store, ScheduleStore(job_store).get(name))


@router.put("/{name}")
def put_schedule(job_store: Jobs, name: NewName, body: ScheduleRequest) -> ScheduleStatus:
    """Create or replace a schedule. A change cancels its unfinished jobs."""
    return _status(job_store, ScheduleStore(job_store).put(name, body))


@router.delete("/{name}", status_code=204)
def delete_schedule(job_store: Jobs, name: NewName) -> None:
    """Delete a schedule, and cancel its unfinished jobs. Its world stays."""
    ScheduleStore(job_store).delete(name)


@router.post("/{name}/pause")
def pause_schedule(job_store: Jobs, name: NewName) -> ScheduleStatus:
    """Pause a schedule, and cancel its unfinished jobs. One that has begun to publish continues."""
    return _status(job_store, ScheduleStore(job_store).pause(name))


@router.post("/{name}/resume")
def resume_schedule(job_store: Jobs, name: NewName) -> ScheduleStatus:
    """Resume a schedule. Missed runs are skipped. If its `error` is about someone else's world, it may take that."""
    return _status(job_store, ScheduleStore(job_store).resume(name))
