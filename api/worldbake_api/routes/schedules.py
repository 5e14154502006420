"""Schedules."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from worldbake_api.routes.jobs import public
from worldbake_api.snapshots import NewName
from worldbake_api.write_access import Jobs
from worldbake_flows.jobs.schedules import Schedule, ScheduleRequest, Timetable
from worldbake_flows.jobs.store import Job, Ledger

router = APIRouter(prefix="/v1/schedules", tags=["schedules"])


class ScheduleStatus(Schedule):
    next_run: datetime | None = Field(description="Null while it is paused.")
    last_job: Job | None


class ScheduleList(BaseModel):
    schedules: list[ScheduleStatus]


def _status(ledger: Ledger, schedule: Schedule) -> ScheduleStatus:
    last = ledger.search({"schedule": schedule.name}, 0, 1)
    return ScheduleStatus(**dict(schedule), next_run=schedule.next_time(), last_job=public(last[0]) if last else None)


@router.get("")
def list_schedules(ledger: Jobs) -> ScheduleList:
    """Those from the API and those from the schedules file."""
    return ScheduleList(schedules=[_status(ledger, schedule) for schedule in Timetable(ledger).all().values()])


@router.get("/{name}")
def get_schedule(ledger: Jobs, name: NewName) -> ScheduleStatus:
    """A schedule, when it next runs, and its latest job."""
    return _status(ledger, Timetable(ledger).get(name))


@router.put("/{name}")
def put_schedule(ledger: Jobs, name: NewName, body: ScheduleRequest) -> ScheduleStatus:
    """Create or replace a schedule."""
    return _status(ledger, Timetable(ledger).put(name, body))


@router.delete("/{name}", status_code=204)
def delete_schedule(ledger: Jobs, name: NewName) -> None:
    """Delete a schedule. Its jobs and its world stay."""
    Timetable(ledger).delete(name)


@router.post("/{name}/pause")
def pause_schedule(ledger: Jobs, name: NewName) -> ScheduleStatus:
    """Start no more runs. One that is queued or running goes on."""
    return _status(ledger, Timetable(ledger).change(name, paused=True))


@router.post("/{name}/resume")
def resume_schedule(ledger: Jobs, name: NewName) -> ScheduleStatus:
    """Go on from the next time that falls due."""
    return _status(ledger, Timetable(ledger).change(name, paused=False))
