"""Editing a world's voxels. A small edit is settled within its request; a job finishes a large one."""

import asyncio
import functools
from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from worldbake_api.idempotency import Idempotency, IdempotencyKey
from worldbake_api.routes.jobs import submit
from worldbake_api.snapshots import WorldName
from worldbake_flows.jobs.store import Job
from worldbake_flows.kinds.settle import SettleRequest
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.edits.boxes import MAX_EDITS, Edit, read_edits
from worldbake_pipeline.edits.editor import Settlement
from worldbake_pipeline.edits.passes import MAX_TICKS, tick_budget
from worldbake_pipeline.fluids.frames import Watch

router = APIRouter(prefix="/v1/worlds/{world}", tags=["edits"])

# Cell updates within a request: enough for a stream down a mountain, and they take a fraction of a second.
MAX_UPDATES = 50_000


class EditRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"edits": [{"x": 10, "y": 60, "z": 12, "block": "water"}]}]}
    )

    edits: list[Edit] = Field(max_length=MAX_EDITS, fail_fast=True, description="Applied in order, and atomically.")
    ticks: int | None = Field(
        None, ge=0, le=MAX_TICKS, strict=True, description="Stop after this many ticks, and save the journal."
    )
    watch: Watch | None = Field(None, description="Step by ticks or sweeps, and list each step's changes in `frames`.")


@dataclass(frozen=True)
class EditResult(Settlement):
    """What the request did, and the job that settles the rest, if one was needed."""

    job: Job | None


@router.post("/edits", responses={202: {"model": EditResult, "description": "Published, and `job` settles the rest."}})
async def edit_world(
    request: Request,
    response: Response,
    world: WorldName,
    body: EditRequest,
    idempotency_key: IdempotencyKey = None,
) -> EditResult:
    """Set blocks and fluids, settle around them, and publish a revision.

    Chunks not listed keep their ETags. Requests that arrive together are applied in order, and share a revision.
    """
    state, edits = request.app.state, read_edits(body.edits)
    keyed, ticks = Idempotency.of(idempotency_key, body) if idempotency_key else None, tick_budget(body.ticks)
    queue = functools.partial(state.editors.submit, world, edits, ticks, MAX_UPDATES, body.watch, keyed)
    done = await asyncio.wrap_future(await run_in_threadpool(queue) if state.worlds.high_latency else queue())
    job, left = None, None if body.ticks is None else body.ticks - done.ticks
    if not (done.at_rest or done.repeats or left == 0 or body.watch):
        # If the job is refused, the edit stays published, and the next pass continues from the journal.
        with suppress(WorldbakeError):
            key = f"edit {keyed.key} of {world} at {done.revision}" if keyed else None  # a repeat gets the same job
            settle = SettleRequest(world=world, ticks=left, search=False)
            job = await run_in_threadpool(submit, state.job_store, settle, key)
            response.status_code, response.headers["Location"] = 202, f"/v1/{SettleRequest.collection}/{job.id}"
    return EditResult(**vars(done), job=job)
