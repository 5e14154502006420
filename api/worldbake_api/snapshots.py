"""The worlds in the data folder or the store. A request takes one revision at its start, and reads only that."""

import logging
import re
import threading
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from cachetools import LRUCache
from fastapi import Depends, Query, Request
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool

from worldbake_flows.jobs import revision_numbers
from worldbake_flows.jobs.errors import NotFoundError
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.jobs.worlds import LOCK_TIMEOUT_SECONDS, lock_world
from worldbake_flows.settings import NAME_PATTERN, ServiceSettings
from worldbake_pipeline.base import open_files
from worldbake_pipeline.base.errors import InputError, StoreError, WorldbakeError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files import Stamp, stamp_of
from worldbake_pipeline.store.files.locks import ReaderLease
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, Manifest, with_commits
from worldbake_pipeline.store.format.manifest_files import read_manifest, revision_path, with_pending
from worldbake_pipeline.store.history.compaction import renumber
from worldbake_pipeline.store.history.revisions import find_revision
from worldbake_pipeline.store.reading.chunks import ChunkIndexes
from worldbake_pipeline.store.reading.world import Regions, World, regions_of
from worldbake_pipeline.store.writer import is_world_folder

MAX_OPEN_REVISIONS = 48
LAST_REVISION = 10**9 - 1
# Files and their stamps, with None for a missing file. A cached result is valid while these stamps are unchanged.
FileStamps = tuple[tuple[Path | str, Stamp | None], ...]

logger = logging.getLogger("worldbake.api")


def stamps_unchanged(stamps: FileStamps) -> bool:
    for path, stamp in stamps:  # noqa: SIM110 (this is on every chunk's path)
        if stamp_of(path) != stamp:
            return False
    return True


def _stamp_files(*paths: Path) -> FileStamps:
    return tuple((files.stamp_key(path), stamp_of(path)) for path in paths)


def revision_stamps(folder: Path, current: Manifest, manifest_file: FileStamps = ()) -> FileStamps:
    """The stamps that show that a revision is current: the missing next commit, its own commit, and the manifest.

    So `[1:]` is unchanged while only commits are added, and `[-1:]` while the manifest is the same. They are checked
    in this order because compaction replaces the manifest before it deletes the commits.
    """
    if not current.may_have_commits:
        return manifest_file or _stamp_files(folder / MANIFEST_FILE)
    own, following = (commits.pending_path(folder, current.revision + step) for step in (0, 1))
    return (
        (files.stamp_key(following), None),
        *(_stamp_files(own) if current.uncompacted else ()),
        *(manifest_file or _stamp_files(folder / MANIFEST_FILE)),
    )


class Snapshot:
    """One revision of one world."""

    def __init__(self, folder: Path, manifest: Manifest, near: ChunkIndexes | Regions) -> None:
        self.name, self.folder, self.manifest = folder.name, folder, manifest
        self.fingerprint = manifest.fingerprint()
        self.number_is_forgotten = False  # if so, a client may know other contents by it
        self.world = World(folder, manifest, indexes=near)
        self.regions = regions_of(self.world)
        self.voxels = self.regions.voxels
        chunks = manifest.window.reduced(CHUNK)
        self.chunks = chunks.width, manifest.voxel_height // CHUNK, chunks.depth

    def contains(self, cx: int, cy: int, cz: int) -> bool:
        """Whether a chunk is in the world, baked or not."""
        width, height, depth = self.chunks
        return 0 <= cx < width and 0 <= cy < height and 0 <= cz < depth

    def grown_since(self, earlier: "Snapshot") -> list[Window]:
        """The regions that are baked in this revision, and were not in an earlier one."""
        if self.manifest.regions is earlier.manifest.regions or self.manifest.ground != earlier.manifest.ground:
            return []
        return self.regions.coverage.beyond(earlier.regions.coverage)


class OpenWorlds:
    """An LRU cache of snapshots, by name and revision. The revision None is the current one."""

    def __init__(self, job_store: JobStore) -> None:
        self._job_store, self._root, self._indexes = job_store, job_store.settings.worlds, ChunkIndexes(checksums=True)
        # An evicted snapshot closes its files when its last reader is done.
        self._snapshots = LRUCache[tuple[str, int | None], tuple[Snapshot, FileStamps]](MAX_OPEN_REVISIONS)
        self._lock, self.high_latency = threading.Lock(), not files.capabilities(self._root).low_latency

    def names(self) -> list[str]:
        return sorted(
            name for name in files.names(self._root, r"(?s)[^.].*") if stamp_of(self._root / name / MANIFEST_FILE)
        )

    def folder(self, name: str, published: bool = True) -> Path:
        """A world's folder. One that was copied in may have any name that is not a path."""
        folder = self._root / name
        if not re.fullmatch(r"[^./\\:\0][^/\\:\0]*", name):
            found = False
        else:
            found = bool(stamp_of(folder / MANIFEST_FILE)) if published else is_world_folder(folder)
        if not found:
            raise NotFoundError(f"world: there is none called {name}")
        return folder

    def _validated(self, name: str, revision: int | None) -> tuple[Snapshot, FileStamps] | None:
        with self._lock:
            entry = self._snapshots.get((name, revision))
        return entry if entry and stamps_unchanged(entry[1]) else None

    def cached(self, name: str, revision: int | None) -> tuple[Snapshot, FileStamps] | None:
        """A valid cached snapshot and its stamps. It is quick enough for the event loop.

        On high-latency storage it returns only a pinned revision, unchecked, until `sweep` evicts that.
        """
        if not self.high_latency:
            return self._validated(name, revision)
        with self._lock:
            entry = None if revision is None else self._snapshots.get((name, revision))
        return entry and (entry[0], ())

    def partly_baked(self) -> str | None:
        """The name of a world that has been read of late, and can grow."""
        with self._lock:
            return next((one.name for one, _ in self._snapshots.values() if not one.world.complete), None)

    def ready(self, name: str, revision: int | None) -> Snapshot | None:
        return entry[0] if (entry := self.cached(name, revision)) else None

    def open(self, name: str, revision: int | None = None) -> Snapshot:
        if entry := self._validated(name, revision):
            return entry[0]
        while True:
            current, stamps = self._validated(name, None) or self._load_current(self.folder(name))
            if revision in (None, current.manifest.revision):
                return current if revision is None else self._remember(current, revision, stamps[-1:])
            try:
                return self._load_earlier(current, revision or 0, stamps[-1:])
            except (NotFoundError, StoreError):
                if stamps_unchanged(stamps[-1:]):  # otherwise a compaction has just moved its files
                    raise

    def _remember(self, snapshot: Snapshot, revision: int | None, stamps: FileStamps) -> Snapshot:
        with self._lock:
            self._snapshots[snapshot.name, revision] = snapshot, stamps
        return snapshot

    def _claim(self, snapshot: Snapshot) -> revision_numbers.Claim:
        return revision_numbers.claim(self._job_store, snapshot.name, snapshot.manifest.revision, snapshot.fingerprint)

    def _read_current(self, folder: Path) -> tuple[Snapshot, FileStamps]:
        with self._lock:
            last, stamps = self._snapshots.get((folder.name, None), (None, ()))
        if last and len(stamps) > 1 and stamps_unchanged(stamps[1:]):  # only commits have come since
            with suppress(StoreError):
                manifest = with_pending(folder, last.manifest)
                following = revision_stamps(folder, manifest, stamps[-1:])
                if stamps_unchanged(following[1:]):
                    return Snapshot(folder, manifest, last.regions), following
        stamp = _stamp_files(folder / MANIFEST_FILE)  # before the read, so that a race only costs another load
        try:
            manifest = read_manifest(folder)
        except InputError:
            raise NotFoundError(f"world: {folder.name} has just been deleted") from None
        return Snapshot(folder, manifest, self._indexes), revision_stamps(folder, manifest, stamp)

    def _load_current(self, folder: Path) -> tuple[Snapshot, FileStamps]:
        snapshot, stamps = self._read_current(folder)
        if self._claim(snapshot) != "granted":  # it was restored or replaced, and its number has been used before
            try:
                with lock_world(self._job_store, folder.name, LOCK_TIMEOUT_SECONDS, create=False):
                    if self._claim(snapshot := self._read_current(folder)[0]) != "granted":
                        renumber(folder, snapshot.manifest)
                    snapshot, stamps = self._read_current(folder)
                self._claim(snapshot)
            except StoreError as error:  # such as a folder that is read-only, which must still be served
                logger.error("%s uses a revision's number again, and cannot be given a new one: %s", folder.name, error)
        self._remember(snapshot, snapshot.manifest.revision, stamps[-1:])
        return self._remember(snapshot, None, stamps), stamps

    def _nearest_before(self, current: Snapshot, revision: int) -> Manifest:
        """The latest cached revision up to `revision` that has the current one's base."""
        with self._lock:
            cached = [snapshot.manifest for snapshot, _ in self._snapshots.values()]
        base = current.manifest.base
        earlier = (one for one in cached if one.base is base and base.revision <= one.revision <= revision)
        return max(earlier, key=lambda one: one.revision, default=base)

    def _load_earlier(self, current: Snapshot, revision: int, stamps: FileStamps) -> Snapshot:
        folder, uncompacted, manifest = current.folder, current.manifest.uncompacted, None
        if uncompacted and (first := uncompacted.base.revision) <= revision < current.manifest.revision:
            start = self._nearest_before(current, revision)
            manifest = with_commits(start, uncompacted.commits[start.revision - first : revision - first])
        elif revision < current.manifest.revision:
            packs = (commits.pack_path(folder, pack) for pack in commits.pack_ranges(folder) if revision in pack)
            stamps = *stamps, *_stamp_files(revision_path(folder, revision), *packs)
            manifest = find_revision(folder, revision)
        if not manifest or (claim := self._claim(snapshot := Snapshot(folder, manifest, current.regions))) == "taken":
            raise NotFoundError(f"revision: {current.name} has no revision {revision}, or it has been pruned")
        snapshot.number_is_forgotten = claim == "forgotten"
        return self._remember(snapshot, revision, stamps)

    def sweep(self) -> None:
        """Evict outdated snapshots and close deleted files, so that their space is freed."""
        with self._lock:
            entries = list(self._snapshots.items())
        for key, (snapshot, stamps) in entries:
            with suppress(WorldbakeError):  # the store is unavailable
                if stamps_unchanged(stamps[1:] if key[1] is None and len(stamps) > 1 else stamps):
                    continue
                with self._lock:
                    if self._snapshots.get(key, (None,))[0] is snapshot:
                        del self._snapshots[key]
                if open_files.OPEN_FILES_BLOCK:  # its files cannot be deleted while their indexes are cached
                    self._indexes.clear()
        self._indexes.forget_deleted()

    def release(self) -> None:
        """Close every open file."""
        with self._lock:
            self._snapshots.clear()
        self._indexes.clear()


async def _settings(request: Request) -> ServiceSettings:
    return request.app.state.settings


async def _worlds(request: Request) -> OpenWorlds:
    return request.app.state.worlds


async def _job_store(request: Request) -> JobStore:
    return request.app.state.job_store


Jobs = Annotated[JobStore, Depends(_job_store)]
Settings = Annotated[ServiceSettings, Depends(_settings)]
Worlds = Annotated[OpenWorlds, Depends(_worlds)]
WorldName = Annotated[str, InPath(max_length=255, examples=["island"])]
NewName = Annotated[str, InPath(pattern=NAME_PATTERN)]


async def lease_snapshot(
    worlds: OpenWorlds, world: str, revision: int | None, fingerprint: str | None = None
) -> tuple[Snapshot, ReaderLease]:
    """A snapshot and its reader lease. If a compaction deletes its files between the two, it is opened again."""
    last = None
    while True:
        ready = None if last else worlds.ready(world, revision)
        ready = ready if ready and fingerprint in (None, ready.fingerprint) else None
        snapshot = ready or await run_in_threadpool(worlds.open, world, revision)
        if fingerprint not in (None, snapshot.fingerprint):
            raise NotFoundError(f"revision: {world} has no revision {snapshot.manifest.revision} with that fingerprint")
        path = revision_path(snapshot.folder, snapshot.manifest.base.revision)
        lease = await run_in_threadpool(ReaderLease, path) if worlds.high_latency else ReaderLease(path)
        if lease.taken or snapshot.manifest.base is last:  # a world may have been copied without its revisions
            return snapshot, lease
        last = snapshot.manifest.base


async def _leased_revision(
    worlds: Worlds,
    world: WorldName,
    revision: Annotated[
        int | None, Query(ge=0, le=LAST_REVISION, description="Read this revision. Unset: the current one.")
    ] = None,
    fingerprint: Annotated[
        str | None, Query(max_length=64, description="That revision's. With both, the reply is cached as immutable.")
    ] = None,
) -> AsyncIterator[Snapshot]:
    snapshot, lease = await lease_snapshot(worlds, world, revision, fingerprint)
    with closing(lease):
        yield snapshot


# For a route with {world} in its path: the revision that it is to read, which is not pruned before the reply is sent.
Revision = Annotated[Snapshot, Depends(_leased_revision)]
