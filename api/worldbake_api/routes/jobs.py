"""Jobs. Each kind is submitted under its own name, where it also has the routes of /v1/jobs."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict

from worldbake_api.idempotency import IdempotencyKey
from worldbake_api.schemas.jobs import JOB_MODELS
from worldbake_api.snapshots import Jobs
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_flows.jobs.store import Job, JobRecord, JobState, JobStore, LogLine
from worldbake_flows.kinds import JobRequest, kinds

router = APIRouter(prefix="/v1", tags=["jobs"])

POLL_SECONDS, KEEP_ALIVE_SECONDS, CANCEL_SECONDS = 0.2, 15.0, 3.0
Filter = Annotated[str | None, Query(max_length=255)]


class JobList(BaseModel):
    jobs: list[Job]


class JobLog(BaseModel):
    lines: list[LogLine]


def find_job(job_store: JobStore, job_id: str, kind: str | None) -> JobRecord:
    """Get a job by its id, and refuse it if it is not of `kind`. None allows any kind."""
    job = job_store.get(job_id)
    if kind not in (None, job.kind):
        raise NotFoundError(f"id: job {job_id} is of the kind {job.kind}")
    return job


def submit(job_store: JobStore, body: JobRequest, idempotency_key: str | None = None) -> Job:
    """Validate a request and queue it. It is on disk when this returns."""
    job = JobRecord(
        kind=body.kind, world=body.world, request=body.model_dump(mode="json"), idempotency_key=idempotency_key
    )
    if earlier := job_store.earlier(job):
        return earlier
    body.check(job_store.settings)
    return job_store.add(job)


async def _events(request: Request, job_store: JobStore, job_id: str) -> AsyncIterator[str]:
    last, sent = None, time.monotonic()
    while not request.app.state.stopping:
        job = await run_in_threadpool(job_store.get, job_id)
        public = job.model_dump_json(include=set(Job.model_fields))
        if public != last or time.monotonic() - sent > KEEP_ALIVE_SECONDS:
            yield f"data: {public}\n\n" if public != last else ": waiting\n\n"
            last, sent = public, time.monotonic()
        if job.over:
            return
        await asyncio.sleep(POLL_SECONDS)


def _add_routes(collection: str, kind: str | None) -> None:
    base, listed = f"/{collection}", kind is None  # the OpenAPI document has only those of /v1/jobs

    def find(job_store: Jobs, id: Annotated[str, Path(max_length=255)]) -> JobRecord:
        return find_job(job_store, id, kind)

    found = Depends(find)

    @router.get(base, include_in_schema=listed)
    def list_jobs(
        job_store: Jobs,
        of_kind: Annotated[str | None, Query(alias="kind", max_length=255, description=" or ".join(kinds()))] = None,
        world: Filter = None,
        state: JobState | None = None,
        schedule: Filter = None,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> JobList:
        """List jobs, newest first."""
        filters = {"kind": kind or of_kind, "world": world, "state": state, "schedule": schedule}
        return JobList(jobs=list(job_store.search(filters, offset, limit)))

    @router.get(base + "/{id}", include_in_schema=listed)
    def get_job(job: JobRecord = found) -> Job:
        """Get a job's state, progress and result."""
        return job

    @router.delete(base + "/{id}", include_in_schema=listed)
    async def cancel_job(job_store: Jobs, job: JobRecord = found) -> Job:
        """Cancel a job. The world keeps its revision. If the worker is slow to stop it, `cancelling` is true."""
        job, deadline = await run_in_threadpool(job_store.cancel, job.id), time.monotonic() + CANCEL_SECONDS
        while not job.over and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
            job = await run_in_threadpool(job_store.get, job.id)
        return job

    @router.get(base + "/{id}/logs", include_in_schema=listed)
    def get_job_log(
        job_store: Jobs,
        job: JobRecord = found,
        after: Annotated[int, Query(ge=0, le=2**62, description="The `number` of the last line that was read.")] = 0,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    ) -> JobLog:
        """Read a job's log, oldest line first."""
        return JobLog(lines=job_store.lines(job.id, after, limit))

    stream: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}}

    @router.get(base + "/{id}/events", response_class=Response, responses=stream, include_in_schema=listed)
    def stream_job_events(request: Request, job_store: Jobs, job: JobRecord = found) -> Response:
        """Follow a job with server-sent events. It is sent at once, and again after each change, until it is over."""
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(_events(request, job_store, job.id), headers=headers, media_type="text/event-stream")


def _without_deferred_build(model: type[JobRequest]) -> type[JobRequest]:
    """With `defer_build`, pydantic warns of the alias that FastAPI gives a body."""
    members = {"__doc__": model.__doc__, "__module__": model.__module__, "model_config": ConfigDict(defer_build=False)}
    return type(model.__name__, (model,), members) if model.model_config.get("defer_build") else model


def _add_submission(model: type[JobRequest]) -> None:
    def submit_job(
        job_store: Jobs,
        response: Response,
        body: JobRequest,
        idempotency_key: IdempotencyKey = None,
    ) -> Job:
        job = submit(job_store, body, idempotency_key)
        response.headers["Location"] = f"/v1/{model.collection}/{job.id}"
        return job

    submit_job.__annotations__["body"] = _without_deferred_build(model)
    router.post(
        f"/{model.collection}",
        status_code=202,
        name=f"submit_{model.kind}",
        description=model.__doc__,
        responses={202: {"model": JOB_MODELS[model.kind], "description": "The job is queued."}},
    )(submit_job)


_add_routes("jobs", None)
for _model in kinds().values():
    _add_submission(_model)
    _add_routes(_model.collection, _model.kind)
