"""A world's history: its revisions, what changed between two, rolling back, pruning and deleting."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from worldbake_api.routes.worlds import WorldFacts, describe
from worldbake_api.snapshots import LAST_REVISION, OpenWorlds, Snapshot, WorldName, Worlds
from worldbake_api.writing import Jobs, changing
from worldbake_flows.refusals import NotFoundError
from worldbake_flows.worlds import delete_world
from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store.changes import changes_between
from worldbake_pipeline.store.files import replace
from worldbake_pipeline.store.revisions import kept_revisions, prune, read_revision, roll_back

router = APIRouter(prefix="/v1/worlds/{world}", tags=["revisions"])

MOST_CHANGES, LONGEST_WAIT, POLL_SECONDS = 100_000, 60, 0.1


class ListedRevision(BaseModel):
    revision: int = Field(examples=[3])
    published: datetime
    seed: int | None
    size: tuple[int, int]
    changes: int = Field(description="Edits and weather since its bake.")


class RevisionList(BaseModel):
    current: int
    revisions: list[ListedRevision]


class ChangeList(BaseModel):
    since: int = Field(examples=[2])
    revision: int = Field(examples=[3])
    everything: bool = Field(description="If true, the lists are empty and the whole world must be loaded again.")
    chunks: list[list[int]] = Field([], description="[cx, cy, cz]", examples=[[[4, 1, 7]]])
    tiles: dict[str, list[list[int]]] = Field(
        {}, description="For each map layer, [x, z] at the deepest zoom.", examples=[{"height": [[0, 1]]}]
    )


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    revision: int = Field(ge=0, le=LAST_REVISION, examples=[1])


class Retention(BaseModel):
    model_config = ConfigDict(extra="forbid")

    keep: int = Field(ge=1, le=LAST_REVISION, description="The latest revisions to keep.", examples=[3])
    keep_days: float = Field(0, ge=0, le=1e6, description="Also keep any that is younger than this.")


class PruneReport(BaseModel):
    revisions: list[int] = Field(description="Those that were dropped.", examples=[[1, 2]])
    files: int
    bytes: int


@router.get("/revisions")
def list_revisions(
    worlds: Worlds,
    world: WorldName,
    offset: Annotated[int, Query(ge=0, le=LAST_REVISION)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> RevisionList:
    """The revisions that are kept, newest first."""
    kept, listed = kept_revisions(worlds.folder(world)), []
    for number in sorted(kept, reverse=True)[offset : offset + limit]:
        with suppress(StoreError, FileNotFoundError):  # damaged, or pruned meanwhile
            manifest, published = read_revision(kept[number]), datetime.fromtimestamp(kept[number].stat().st_mtime, UTC)
            facts = {"published": published, "seed": manifest.recipe.get("seed"), "changes": len(manifest.log)}
            listed.append(ListedRevision.model_validate(dict(manifest) | facts))
    return RevisionList(current=max(kept), revisions=listed)


def _compare(worlds: OpenWorlds, since: int, new: Snapshot) -> ChangeList:
    try:
        changes = changes_between(new.folder, worlds.open(new.name, since).manifest, new.manifest, MOST_CHANGES)
    except (NotFoundError, StoreError):  # loading everything again is always right
        changes = None
    found = changes._asdict() if changes else {}
    return ChangeList(since=since, revision=new.manifest.revision, everything=not changes, **found)


@router.get("/changes")
async def get_changes(
    request: Request,
    worlds: Worlds,
    world: WorldName,
    since: Annotated[int, Query(ge=0, le=LAST_REVISION, description="The revision that the host has.", examples=[1])],
    revision: Annotated[int | None, Query(ge=0, le=LAST_REVISION, description="Unset: the current one.")] = None,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT, description="Seconds to wait for a new revision.")] = 0,
) -> ChangeList:
    """The chunks and tiles that differ between two revisions. With `wait`, it is a feed."""
    deadline = time.monotonic() + (wait if revision is None else 0)
    while True:
        new = worlds.ready(world, revision) or await run_in_threadpool(worlds.open, world, revision)
        if new.manifest.revision != since or time.monotonic() >= deadline or request.app.state.stopping:
            return await run_in_threadpool(_compare, worlds, since, new)
        await asyncio.sleep(POLL_SECONDS)


@router.post("/rollback")
def roll_back_world(request: Request, worlds: Worlds, world: WorldName, body: Rollback) -> WorldFacts:
    """Publish an earlier revision's contents as a new revision. No file is copied, and no revision is lost."""
    from worldbake_pipeline.pictures.preview import PREVIEW, PREVIEW_SIDE, render_png  # slow to import

    with changing(request, world) as folder:
        earlier = worlds.open(world, body.revision)
        roll_back(folder, earlier.manifest)
        replace(folder / PREVIEW, render_png(earlier.world, longest=PREVIEW_SIDE))
        return describe(worlds.open(world))


@router.post("/prune")
def prune_world(request: Request, worlds: Worlds, world: WorldName, body: Retention) -> PruneReport:
    """Drop old revisions, and the files that only they need."""
    with changing(request, world) as folder:
        pruned = prune(folder, body.keep, body.keep_days * 86_400)
    worlds.release()
    return PruneReport(**pruned._asdict())


@router.delete("", status_code=204)
def remove_world(worlds: Worlds, ledger: Jobs, world: WorldName) -> None:
    """Delete a world with all its revisions, or what a bake that never finished has left."""
    worlds.folder(world, published=False)
    worlds.release()
    delete_world(ledger, world)
