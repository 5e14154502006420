"""Editing a world's voxels. A small edit is settled within its request; a job goes on with a large one."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from worldbake_api.routes.jobs import submit
from worldbake_api.snapshots import WorldName
from worldbake_api.writing import Jobs, changing
from worldbake_flows.kinds.settle import SettleRequest
from worldbake_flows.ledger import Job
from worldbake_flows.refusals import QueueFullError
from worldbake_flows.settings import NAME_PATTERN
from worldbake_pipeline.fluids.edits import MOST_EDITS, Edit
from worldbake_pipeline.fluids.passes import MOST_TICKS, Settlement, run_pass
from worldbake_pipeline.store.revisions import prune

router = APIRouter(prefix="/v1/worlds/{world}", tags=["fluids"])

# Cell updates within a request: a stream down a mountain, in a fraction of a second.
MOST_UPDATES = 50_000


class EditRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"edits": [{"x": 10, "y": 60, "z": 12, "block": "water"}]}]}
    )

    edits: list[Edit] = Field(max_length=MOST_EDITS, description="Made in order: all of them, or none.")
    ticks: int | None = Field(
        None, ge=0, le=MOST_TICKS, strict=True, description="Stop after so many, and save the journal."
    )


@dataclass(frozen=True)
class Edited(Settlement):
    """What the request did, and the job that goes on from there, if one was needed."""

    job: Job | None


@router.post("/edits", responses={202: {"model": Edited, "description": "Published, and `job` settles the rest."}})
def edit_world(request: Request, response: Response, ledger: Jobs, world: WorldName, body: EditRequest) -> Edited:
    """Set blocks and fluids, settle around them, and publish a revision. Chunks not listed keep their ETags."""
    can_queue = re.fullmatch(NAME_PATTERN, world)  # a world that was copied in may have a name that jobs refuse
    with changing(request, world) as folder:
        done = run_pass(folder, body.edits, body.ticks, most_updates=MOST_UPDATES if can_queue else math.inf)
        if keep := ledger.settings.keep_revisions:
            prune(folder, keep)
    job, left = None, None if body.ticks is None else body.ticks - done.ticks
    if not (done.at_rest or done.repeats or left == 0):
        with suppress(QueueFullError):  # the edit stands, and the next pass goes on from the journal
            job = submit(ledger, SettleRequest(world=world, ticks=left, search=False))
            response.status_code, response.headers["Location"] = 202, f"/v1/{SettleRequest.collection}/{job.id}"
    return Edited(**vars(done), job=job)
