"""Probes and metrics."""

import logging
import os
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from worldbake_api.problems import STORAGE_FAILED
from worldbake_api.snapshots import Jobs
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE

router = APIRouter(tags=["operations"])

logger = logging.getLogger("worldbake.api")


@router.get("/healthz")
async def get_health() -> dict[str, str]:
    """Check that the API is alive. This does not depend on Prefect."""
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """Get the Prometheus metrics."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)


class Readiness(BaseModel):
    jobs: bool = Field(description="Whether a worker is in touch with Prefect. If not, jobs wait in the queue.")
    queued: int
    running: int


@router.get("/readyz")
def get_readiness(
    job_store: Jobs, jobs: Annotated[bool, Query(description="Answer 503 unless jobs can run, too.")] = False
) -> Readiness:
    """Check that worlds can be read and jobs accepted."""
    try:
        states = [job.state for job in job_store.unfinished()]
        ready = job_store.ready_workers() > 0
        files.exists(job_store.settings.worlds / MANIFEST_FILE)  # whether the store answers
    except WorldbakeError as error:
        logger.error("%s", error)
        raise HTTPException(503, STORAGE_FAILED) from None
    if not os.access(job_store.settings.state, os.R_OK | os.W_OK):
        raise HTTPException(503, "The data folder is gone, or cannot be written.")
    if jobs and not ready:
        raise HTTPException(503, "No worker is in touch with Prefect. Jobs are accepted, and wait.")
    return Readiness(jobs=ready, queued=states.count("queued"), running=states.count("running"))
