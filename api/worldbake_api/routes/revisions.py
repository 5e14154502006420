"""A world's history: its revisions, what changed between two, rolling back and pruning."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from worldbake_api.routes.worlds import WorldInfo, describe_world, without_folders
from worldbake_api.snapshots import LAST_REVISION, Jobs, OpenWorlds, Snapshot, WorldName, Worlds, lease_snapshot
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_flows.jobs.worlds import lock_world
from worldbake_pipeline.bake.maintenance import draw_preview
from worldbake_pipeline.base import open_files
from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.fluids.frames import Frame, Watch
from worldbake_pipeline.store.history import revisions
from worldbake_pipeline.store.history.compaction import compact_if_possible
from worldbake_pipeline.store.history.diff import changes_between
from worldbake_pipeline.store.history.edit_log import count_changes, edit_counts
from worldbake_pipeline.store.history.pruning import prune, sizes

router = APIRouter(prefix="/v1/worlds/{world}", tags=["revisions"])

MAX_CHANGES, MAX_WAIT_SECONDS, POLL_SECONDS = 100_000, 60, 0.025
STORE_POLL_SECONDS = 0.25  # an object store is asked over the network each time
MAX_WATCHED_REVISIONS = 1000


class ListedRevision(BaseModel):
    revision: int = Field(examples=[3])
    published: datetime
    seed: int | None
    size: tuple[int, int]
    changes: int = Field(description="Edits and spells of weather since its bake.")
    keys: dict[str, tuple[Any, Any]] = Field(
        {}, description="Dotted keys of the recipe that differ from the revision before: [old, new]."
    )
    edits: int = Field(0, description="Edits gained since the revision before; negative if some were taken back.")
    spells: int = Field(0, description="The same for spells of weather.")
    grown: int = Field(0, description="The same for baked regions, unless the recipe differs.")
    sky: str | None = Field(None, description="The sky of its last spell.")


class RevisionList(BaseModel):
    current: int
    revisions: list[ListedRevision]
    world_bytes: int = Field(description="On disk, of the current revision.")
    history_bytes: int = Field(description="What only earlier revisions need, which pruning would free.")


class WatchedEdit(BaseModel):
    revision: int
    watch: Watch
    frames: list[Frame]


class ChangeList(BaseModel):
    since: int = Field(examples=[2])
    revision: int = Field(examples=[3])
    fingerprint: str = Field(description="The fingerprint of `revision`, to send with the next request.")
    everything: bool = Field(description="If true, the lists are empty and the whole world must be loaded again.")
    chunks: list[list[int]] = Field([], description="[cx, cy, cz]", examples=[[[4, 1, 7]]])
    tiles: dict[str, list[list[int]]] = Field(
        {}, description="For each map layer, [x, z] at the deepest zoom.", examples=[{"height": [[0, 1]]}]
    )
    grown: list[tuple[int, int, int, int]] = Field(
        [], description="The newly baked regions: x, z, width and depth. Their chunks are not listed."
    )
    watched: list[WatchedEdit] = Field(
        [], description="With `frames`: the edits that were made with `watch`, in order."
    )


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    revision: int = Field(ge=0, le=LAST_REVISION, examples=[1])


class Retention(BaseModel):
    model_config = ConfigDict(extra="forbid")

    keep: int = Field(ge=1, le=LAST_REVISION, description="The latest revisions to keep.", examples=[3])
    keep_days: float = Field(0, ge=0, le=1e6, description="Also keep any that is younger than this.")


class PruneReport(BaseModel):
    revisions: list[int] = Field(description="The revisions that were deleted.", examples=[[1, 2]])
    files: int
    bytes: int


def _differences(old: Any, new: Any, key: str = "") -> Iterator[tuple[str, tuple[Any, Any]]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in (name for name in new if name in old):
            yield from _differences(old[name], new[name], f"{key}.{name}".lstrip("."))
    elif old != new:
        yield key, (old, new)


def _describe_revision(one: revisions.RevisionListing, before: revisions.RevisionListing) -> ListedRevision:
    edits = edit_counts(one.log)["edits"] - edit_counts(before.log)["edits"]
    recipes = (without_folders(base.recipe) for base in (before.base, one.base))
    keys = {} if before.base is one.base else dict(_differences(*recipes))
    return ListedRevision(
        revision=one.revision,
        published=datetime.fromtimestamp(one.time, UTC),
        seed=one.base.recipe.get("seed"),
        size=one.base.size,
        changes=count_changes(one.log),
        keys=keys,
        edits=edits,
        grown=0 if keys else len(one.base.regions) - len(before.base.regions),
        spells=count_changes(one.log) - count_changes(before.log) - edits,
        sky=next((entry["sky"] for entry in reversed(one.log) if "sky" in entry), None),
    )


@router.get("/revisions")
def list_revisions(
    worlds: Worlds,
    world: WorldName,
    offset: Annotated[int, Query(ge=0, le=LAST_REVISION)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> RevisionList:
    """List the revisions that are kept, newest first."""
    current = worlds.open(world)
    found = list(revisions.list_revisions(current.folder, current.manifest, slice(offset, offset + limit + 1)))
    listed = list(map(_describe_revision, found[:limit], [*found[1:], *found[-1:]]))
    own, past = sizes(current.folder, current.manifest)
    return RevisionList(current=current.manifest.revision, revisions=listed, world_bytes=own, history_bytes=past)


def _watched_edits(worlds: OpenWorlds, since: int, new: Snapshot) -> list[WatchedEdit]:
    wanted, commits = range(since + 1, new.manifest.revision + 1)[-MAX_WATCHED_REVISIONS:], None
    with suppress(StoreError):  # they have just been pruned
        commits = revisions.commits_between(new.folder, worlds.open(new.name).manifest, wanted)
    return [WatchedEdit(revision=commit.revision, **one) for commit in commits or () for one in commit.frames]


def _compare(worlds: OpenWorlds, since: int, old: Snapshot | None, new: Snapshot, frames: bool) -> ChangeList:
    changes = None
    with suppress(StoreError):  # loading everything again is always right
        if old:
            changes = changes_between(new.folder, old.manifest, new.manifest, MAX_CHANGES, (old.regions, new.regions))
    found = {}
    if old and changes:
        watched = _watched_edits(worlds, since, new) if frames else []
        found = changes._asdict() | {"grown": new.grown_since(old), "watched": watched}
    return ChangeList(
        since=since, revision=new.manifest.revision, fingerprint=new.fingerprint, everything=not changes, **found
    )


@router.get("/changes")
async def get_changes(
    request: Request,
    worlds: Worlds,
    world: WorldName,
    since: Annotated[int, Query(ge=0, le=LAST_REVISION, description="The revision that the host has.", examples=[1])],
    revision: Annotated[int | None, Query(ge=0, le=LAST_REVISION, description="Unset: the current one.")] = None,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for a new revision.")] = 0,
    fingerprint: Annotated[
        str | None, Query(max_length=64, description="Of the host's revision. On a mismatch, `everything` is true.")
    ] = None,
    frames: Annotated[bool, Query(description="Also give the steps of the edits that were made with `watch`.")] = False,
) -> ChangeList:
    """List the chunks and tiles that differ between two revisions. With `wait`, this is a long poll."""
    deadline = time.monotonic() + (wait if revision is None else 0)
    while True:
        new = worlds.ready(world, revision) or await run_in_threadpool(worlds.open, world, revision)
        moved = new.manifest.revision != since or fingerprint not in (None, new.fingerprint)
        if moved or time.monotonic() >= deadline or request.app.state.stopping:
            break
        await asyncio.sleep(STORE_POLL_SECONDS if worlds.high_latency else POLL_SECONDS)
    with ExitStack() as leases:
        old, (new, lease) = None, await lease_snapshot(worlds, world, revision)
        leases.enter_context(closing(lease))
        with suppress(NotFoundError, StoreError):
            old, lease = await lease_snapshot(worlds, world, since)
            leases.enter_context(closing(lease))
        if old and (old.number_is_forgotten if fingerprint is None else fingerprint != old.fingerprint):
            old = None
        return await run_in_threadpool(_compare, worlds, since, old, new, frames)


@router.post("/rollback")
def roll_back_world(request: Request, worlds: Worlds, job_store: Jobs, world: WorldName, body: Rollback) -> WorldInfo:
    """Publish an earlier revision's contents as a new revision. No revision is lost."""
    worlds.open(world)  # before the lock, which opening it may need
    with lock_world(job_store, world, request.app.state.editors.lock_timeout(world), create=False) as folder:
        compact_if_possible(folder)
        revisions.roll_back(folder, worlds.open(world, body.revision).manifest)
        draw_preview(folder)
        return describe_world(worlds.open(world))


@router.post("/prune")
def prune_world(request: Request, worlds: Worlds, job_store: Jobs, world: WorldName, body: Retention) -> PruneReport:
    """Delete old revisions, and the files that only they need."""
    worlds.folder(world)  # refuses one that is not published
    with lock_world(job_store, world, request.app.state.editors.lock_timeout(world), create=False) as folder:
        compact_if_possible(folder)
        if open_files.OPEN_FILES_BLOCK:
            worlds.release()
        pruned = prune(folder, body.keep, body.keep_days * 86_400)
    worlds.sweep()
    return PruneReport(**pruned._asdict())
