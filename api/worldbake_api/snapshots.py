"""The worlds in the data folder. A request takes one revision at its start, and reads only that."""

import functools
import os
import re
import threading
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import xxhash
from cachetools import LRUCache
from fastapi import Depends, Query, Request
from fastapi import Path as InPath

from worldbake_flows.refusals import NotFoundError
from worldbake_flows.settings import NAME_PATTERN, ServiceSettings
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.store.chunks import ChunkIndexes
from worldbake_pipeline.store.folder import WORK
from worldbake_pipeline.store.holds import Hold
from worldbake_pipeline.store.layers import CHUNK
from worldbake_pipeline.store.manifest import NAME, Manifest, read_manifest, revision_path
from worldbake_pipeline.store.revisions import is_placeholder, read_revision
from worldbake_pipeline.store.world import World, regions_of

MOST_OPEN_REVISIONS = 48
LAST_REVISION = 10**9 - 1
Stamp = tuple[int, int, int]


def stamp_of(path: Path | str) -> Stamp | None:
    """What tells one manifest from the next: publishing always makes a new file."""
    try:
        status = os.stat(path)  # noqa: PTH116 (this is on every chunk's path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


class Snapshot:
    """One revision of one world."""

    def __init__(self, folder: Path, manifest: Manifest, source: Path, stamp: Stamp, indexes: ChunkIndexes) -> None:
        self.name, self.folder, self.manifest = folder.name, folder, manifest
        self.source, self.stamp = source, stamp
        self.world = World(folder, manifest, indexes=indexes)
        self.voxels = regions_of(self.world).voxels
        chunks = manifest.window.reduced(CHUNK)
        self.chunks = chunks.width, manifest.voxel_height // CHUNK, chunks.depth

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the contents, which a revision's number is not."""
        return xxhash.xxh3_64_hexdigest(self.manifest.model_dump_json(exclude={"revision"}).encode())

    def holds(self, cx: int, cy: int, cz: int) -> bool:
        """Whether a chunk is in the world."""
        width, height, depth = self.chunks
        return 0 <= cx < width and 0 <= cy < height and 0 <= cz < depth


class OpenWorlds:
    def __init__(self, settings: ServiceSettings) -> None:
        self._indexes = ChunkIndexes()
        self._root = settings.worlds
        # A snapshot that is dropped from here closes its files when its last reader is done.
        self._snapshots: LRUCache[tuple[str, int | None], Snapshot] = LRUCache(MOST_OPEN_REVISIONS)
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self._root.glob(f"[!.]*/{NAME}"))

    def folder(self, name: str, published: bool = True) -> Path:
        """A world's folder. One that was copied in may have any name that is not a path."""
        signs = (NAME,) if published else (NAME, WORK)
        if not re.fullmatch(r"[^./\\:\0][^/\\:\0]*", name) or not any(
            stamp_of(self._root / name / sign) for sign in signs
        ):
            raise NotFoundError(f"world: there is none called {name}")
        return self._root / name

    def ready(self, name: str, revision: int | None) -> Snapshot | None:
        """The snapshot, if it is open and still stands. This reads no file."""
        with self._lock:
            snapshot = self._snapshots.get((name, revision))
        return snapshot if snapshot and stamp_of(snapshot.source) == snapshot.stamp else None

    def open(self, name: str, revision: int | None = None) -> Snapshot:
        if snapshot := self.ready(name, revision):
            return snapshot
        snapshot = self._load(name, revision)
        with self._lock:
            self._snapshots[name, revision] = snapshot
        return snapshot

    def _load(self, name: str, revision: int | None) -> Snapshot:
        folder = self.folder(name)
        if revision is None:
            stamp = stamp_of(folder / NAME)  # before the read: a swap between the two then only costs another load
            try:
                return Snapshot(folder, read_manifest(folder), folder / NAME, stamp or (0, 0, 0), self._indexes)
            except InputError:
                raise NotFoundError(f"world: {name} has just been deleted") from None
        current, path = self.open(name), revision_path(folder, revision)
        if revision == current.manifest.revision:
            return current
        if revision > current.manifest.revision or is_placeholder(path) or not (stamp := stamp_of(path)):
            raise NotFoundError(f"revision: {name} has no revision {revision}, or it has been pruned")
        return Snapshot(folder, read_revision(path), path, stamp, self._indexes)

    def release(self) -> None:
        """Let go of every open file, so that the space of deleted ones is freed."""
        with self._lock:
            self._snapshots.clear()
        self._indexes.clear()


async def _settings(request: Request) -> ServiceSettings:
    return request.app.state.settings


async def _worlds(request: Request) -> OpenWorlds:
    return request.app.state.worlds


Settings = Annotated[ServiceSettings, Depends(_settings)]
Worlds = Annotated[OpenWorlds, Depends(_worlds)]
WorldName = Annotated[str, InPath(max_length=255, examples=["island"])]
NewName = Annotated[str, InPath(pattern=NAME_PATTERN)]


def _snapshot(
    worlds: Worlds,
    world: WorldName,
    revision: Annotated[
        int | None, Query(ge=0, le=LAST_REVISION, description="Read this revision. Unset: the current one.")
    ] = None,
) -> Snapshot:
    return worlds.open(world, revision)


async def _held(snapshot: Annotated[Snapshot, Depends(_snapshot)]) -> AsyncIterator[Snapshot]:
    with closing(Hold(revision_path(snapshot.folder, snapshot.manifest.revision))):
        yield snapshot


# For a route with {world} in its path: the revision that it is to read, which is not pruned before the reply is sent.
Revision = Annotated[Snapshot, Depends(_held)]
