"""Maps flow runs to jobs. A run that began in Prefect, by a schedule, the UI or a user's flow, becomes a new job."""

from collections.abc import Iterator
from typing import Any

from prefect.client.schemas.objects import FlowRun, State
from prefect.states import Cancelled
from pydantic import ValidationError

from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.jobs.schedules import SCHEDULE_TAG, VERSION_TAG, Schedule, ScheduleStore
from worldbake_flows.jobs.store import JobRecord, JobStore
from worldbake_flows.kinds import JobRequest, kinds
from worldbake_flows.prefect.parameters import from_parameters
from worldbake_pipeline.base.validation import to_input_error

RUN_KEY = "worldbake job "  # followed by the job's id: the idempotency key of a run that a dispatcher created
SKIPPED = "Skipped"


def job_id_of(run: FlowRun) -> str:
    key = run.idempotency_key or ""
    return key.removeprefix(RUN_KEY) if key.startswith(RUN_KEY) else str(run.id)


def schedule_name_of(run: FlowRun) -> str | None:
    return next((tag.removeprefix(SCHEDULE_TAG) for tag in run.tags if tag.startswith(SCHEDULE_TAG)), None)


def skipped(cause: Exception) -> State[None]:
    return Cancelled(name=SKIPPED, message=str(cause))


def parse_request(kind: str, parameters: dict[str, Any]) -> JobRequest:
    try:
        return kinds()[kind].model_validate({name: value for name, value in parameters.items() if value is not None})
    except ValidationError as error:
        raise to_input_error(error) from None


def _stored_requests(job_store: JobStore, run: FlowRun) -> Iterator[dict[str, Any]]:
    if job := job_store.find(job_id_of(run)):
        yield from filter(None, (job.request, job.asked))
    elif name := schedule_name_of(run):
        yield ScheduleStore(job_store).get(name).request().model_dump(mode="json")


def request_of(job_store: JobStore, run: FlowRun, kind: str, parameters: dict[str, Any]) -> JobRequest:
    return parse_request(kind, from_parameters(parameters, _stored_requests(job_store, run)))


def _schedule_that_wants(job_store: JobStore, run: FlowRun, name: str) -> Schedule:
    """Prefect's scheduler races with changes to a deployment, so any run may be one that is no longer wanted."""
    schedule = ScheduleStore(job_store).get(name)
    if schedule.paused:
        raise ConflictError("The schedule is paused.")
    if any(tag.startswith(VERSION_TAG) and tag != schedule.version_tag() for tag in run.tags):
        raise ConflictError("The schedule has changed since this run was planned.")
    if any(other.schedule == name and other.state == "queued" for other in job_store.unfinished()):
        raise ConflictError("An earlier run of this schedule is still waiting.")
    return schedule


def import_run(job_store: JobStore, run: FlowRun, kind: str, parameters: dict[str, Any]) -> JobRecord:
    """The run's job, created if it has none. A schedule's seed is drawn and stored here, so a resumed run keeps it."""
    with job_store.database.transaction():
        if known := job_store.find(job_id_of(run)):
            return known
        schedule = _schedule_that_wants(job_store, run, name) if (name := schedule_name_of(run)) else None
        asked = (request := request_of(job_store, run, kind, parameters)).model_dump(mode="json")
        job = JobRecord(id=job_id_of(run), flow_run_id=str(run.id), kind=kind, world=request.world, request=asked)
        job.detached, job.dispatched = run.deployment_id is None, True
        if schedule:
            job.schedule = schedule.name
            job.keep_revisions = schedule.keep_revisions if job.world == schedule.world else None
            job.asked, job.request = asked, schedule.seeded(request).model_dump(mode="json")
        return job_store.add(job)
