"""Which job a flow run is. One that began in Prefect, by a schedule, the UI or a user's flow, becomes a new job."""

from typing import Any

from prefect.client.schemas.objects import FlowRun
from pydantic import ValidationError

from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.jobs.schedules import SCHEDULE_TAG, Timetable
from worldbake_flows.jobs.store import Entry, Ledger
from worldbake_flows.kinds import JobRequest, kinds
from worldbake_pipeline.base.validation import explain

RUN_KEY = "worldbake job "  # and its id: the idempotency key of a run that was made for a job


def job_id_of(run: FlowRun) -> str:
    key = run.idempotency_key or ""
    return key.removeprefix(RUN_KEY) if key.startswith(RUN_KEY) else str(run.id)


def request_of(kind: str, parameters: dict[str, Any]) -> JobRequest:
    try:
        return kinds()[kind].model_validate({name: value for name, value in parameters.items() if value is not None})
    except ValidationError as error:
        raise explain(error) from None


def admit(ledger: Ledger, run: FlowRun, request: JobRequest) -> Entry:
    """The run's job. A schedule's seed is drawn here and stored, so a run that resumes keeps it."""
    with ledger.database.transaction():
        if known := ledger.find(job_id_of(run)):
            return known
        asked = request.model_dump(mode="json")
        job = Entry(id=job_id_of(run), flow_run_id=str(run.id), kind=request.kind, world=request.world, request=asked)
        job.detached, job.dispatched = run.deployment_id is None, True
        for name in (tag.removeprefix(SCHEDULE_TAG) for tag in run.tags if tag.startswith(SCHEDULE_TAG)):
            schedule = Timetable(ledger).get(name)
            if any(other.schedule == name and other.state == "queued" for other in ledger.unfinished()):
                raise ConflictError("An earlier run of this schedule is still waiting.")
            job.schedule, job.keep_revisions = name, schedule.keep_revisions
            job.asked, job.request = asked, schedule.seeded(request).model_dump(mode="json")
        return ledger.add(job)
