"""Editing a world's voxels. A small edit is settled within its request; a job goes on with a large one."""

import asyncio
import functools
from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from worldbake_api.routes.jobs import submit
from worldbake_api.snapshots import WorldName
from worldbake_flows.jobs.store import Job
from worldbake_flows.kinds.settle import SettleRequest
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.edits.boxes import MAX_EDITS, Edit, read_edits
from worldbake_pipeline.edits.editor import Settlement
from worldbake_pipeline.edits.passes import MAX_TICKS, tick_budget
from worldbake_pipeline.fluids.frames import Watch

router = APIRouter(prefix="/v1/worlds/{world}", tags=["fluids"])

# Cell updates within a request: a stream down a mountain, in a fraction of a second.
MAX_UPDATES = 50_000


class EditRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"edits": [{"x": 10, "y": 60, "z": 12, "block": "water"}]}]}
    )

    edits: list[Edit] = Field(max_length=MAX_EDITS, fail_fast=True, description="Made in order: all of them, or none.")
    ticks: int | None = Field(
        None, ge=0, le=MAX_TICKS, strict=True, description="Stop after so many, and save the journal."
    )
    watch: Watch | None = Field(None, description="Step in this way, and answer with each step's changes in `frames`.")


@dataclass(frozen=True)
class EditResult(Settlement):
    """What the request did, and the job that goes on from there, if one was needed."""

    job: Job | None


@router.post("/edits", responses={202: {"model": EditResult, "description": "Published, and `job` settles the rest."}})
async def edit_world(request: Request, response: Response, world: WorldName, body: EditRequest) -> EditResult:
    """Set blocks and fluids, settle around them, and publish a revision. Chunks not listed keep their ETags.

    Requests that arrive together are made in turn, and share a revision.
    """
    state, edits = request.app.state, read_edits(body.edits)
    queue = functools.partial(state.editors.submit, world, edits, tick_budget(body.ticks), MAX_UPDATES, body.watch)
    done = await asyncio.wrap_future(await run_in_threadpool(queue) if state.worlds.remote else queue())
    job, left = None, None if body.ticks is None else body.ticks - done.ticks
    if not (done.at_rest or done.repeats or left == 0 or body.watch):
        # If there can be no job, the edit stands all the same, and the next pass goes on from the journal.
        with suppress(WorldbakeError):
            job = await run_in_threadpool(submit, state.job_store, SettleRequest(world=world, ticks=left, search=False))
            response.status_code, response.headers["Location"] = 202, f"/v1/{SettleRequest.collection}/{job.id}"
    return EditResult(**vars(done), job=job)
