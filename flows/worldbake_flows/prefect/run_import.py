"""Maps flow runs to jobs. A run that began in Prefect, by a schedule, the UI or a user's flow, becomes a new job."""

from typing import Any

from prefect.client.schemas.objects import FlowRun
from pydantic import ValidationError

from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.jobs.schedules import SCHEDULE_TAG, ScheduleStore
from worldbake_flows.jobs.store import JobRecord, JobStore
from worldbake_flows.kinds import JobRequest, kinds
from worldbake_pipeline.base.validation import to_input_error

RUN_KEY = "worldbake job "  # followed by the job's id: the idempotency key of a run that a dispatcher created


def job_id_of(run: FlowRun) -> str:
    key = run.idempotency_key or ""
    return key.removeprefix(RUN_KEY) if key.startswith(RUN_KEY) else str(run.id)


def parse_request(kind: str, parameters: dict[str, Any]) -> JobRequest:
    try:
        return kinds()[kind].model_validate({name: value for name, value in parameters.items() if value is not None})
    except ValidationError as error:
        raise to_input_error(error) from None


def import_run(job_store: JobStore, run: FlowRun, request: JobRequest) -> JobRecord:
    """The run's job, created if it has none. A schedule's seed is drawn and stored here, so a resumed run keeps it."""
    with job_store.database.transaction():
        if known := job_store.find(job_id_of(run)):
            return known
        asked = request.model_dump(mode="json")
        job = JobRecord(
            id=job_id_of(run), flow_run_id=str(run.id), kind=request.kind, world=request.world, request=asked
        )
        job.detached, job.dispatched = run.deployment_id is None, True
        for name in (tag.removeprefix(SCHEDULE_TAG) for tag in run.tags if tag.startswith(SCHEDULE_TAG)):
            schedule = ScheduleStore(job_store).get(name)
            if any(other.schedule == name and other.state == "queued" for other in job_store.unfinished()):
                raise ConflictError("An earlier run of this schedule is still waiting.")
            job.schedule, job.keep_revisions = name, schedule.keep_revisions
            job.asked, job.request = asked, schedule.seeded(request).model_dump(mode="json")
        return job_store.add(job)
