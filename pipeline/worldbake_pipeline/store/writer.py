"""Writing to a world's folder: the writer's lock, and the records of finished tasks."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
from pydantic import BaseModel, ValidationError

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.store.files import TEMPORARY, StoredFile, exists, names, read, remove, replace, verify_once
from worldbake_pipeline.store.files.locks import locked_folder
from worldbake_pipeline.store.files.paths import BAKE_CACHE as BAKE_CACHE
from worldbake_pipeline.store.files.paths import WRITER_LEASE, ObjectPath, is_remote
from worldbake_pipeline.store.format import commits, manifest
from worldbake_pipeline.store.format.manifest import RegionFile

LOCK = ".lock"
FILE_MANAGER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class TaskRecord(BaseModel):
    """What a task made: its files by name, and its figures."""

    files: dict[str, RegionFile | StoredFile]
    facts: dict[str, Any] = {}


class WorldBusy(StoreError):
    """Another writer has the world."""


@contextmanager
def writer_lock(folder: Path) -> Iterator[None]:
    """The writer's lock on a folder that exists. It dies with the process, or in an object store runs out.

    The folder itself is locked, so that deleting a file in it cannot let a second writer in. The lock file is for
    network folders, for Windows, which deletes no open file, and for earlier releases.
    """
    with ExitStack() as locks:
        try:
            if isinstance(folder, ObjectPath):
                from worldbake_pipeline.store.files.writer_lease import acquire_lease

                locks.enter_context(acquire_lease(folder))
            else:
                locks.enter_context(locked_folder(folder))
                (folder / BAKE_CACHE).mkdir(exist_ok=True)
                locks.enter_context(filelock.FileLock(folder / BAKE_CACHE / LOCK, blocking=False, thread_local=False))
        except (BlockingIOError, filelock.Timeout):
            raise WorldBusy(f"{folder}: another process is writing this world. Wait for it to finish.") from None
        except OSError as error:
            raise StoreError(f"{folder}: cannot be written: {error.strerror}") from None
        yield


def clear_leftovers(folder: Path) -> None:
    """Delete what a crash left half done. Needs the writer's lock."""
    if not is_remote(folder):  # an object needs no temporary name
        logs = (f"edits/{name}" for name in names(folder / "edits", r"[0-9a-f]+"))
        for place in (
            ".",
            BAKE_CACHE,
            "regions",
            "changes",
            manifest.REVISIONS,
            commits.PENDING,
            commits.HISTORY,
            *logs,
        ):
            for leftover in names(folder / place, rf"\..*{re.escape(TEMPORARY)}"):
                remove(folder / place / leftover)
    manifest.discard_unpublished(folder)


@contextmanager
def open_for_writing(folder: Path, create: bool = True) -> Iterator[None]:
    """Hold a world's folder as its only writer. With `create`, it is made if there is none."""
    try:
        if not is_remote(folder) and folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: is a file, not a folder")
        found = set(names(folder, ".*")) - FILE_MANAGER_LITTER - {WRITER_LEASE}
        if found and not (
            BAKE_CACHE in found or ("regions" in found and found & {manifest.MANIFEST_FILE, manifest.REVISIONS})
        ):
            raise InputError(f"{folder}: holds files that are not a world's. Choose an empty or a new folder.")
        manifest.refuse_newer(folder)
        if create and not is_remote(folder):
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"{folder}: cannot be written: {error.strerror}") from None
    with writer_lock(folder):
        clear_leftovers(folder)
        yield


def save_record(folder: Path, key: str, record: TaskRecord) -> None:
    replace(folder / BAKE_CACHE / f"{key}.json", record.model_dump_json().encode())


def load_record(folder: Path, key: str) -> TaskRecord:
    path = folder / BAKE_CACHE / f"{key}.json"
    try:
        return TaskRecord.model_validate_json(read(path))
    except (StoreError, ValidationError):
        raise StoreError(f"{path}: the record of a finished task is missing or damaged. Bake again.") from None


def is_stored(folder: Path, key: str) -> bool:
    """Whether a task has been done and all of its files are still whole."""
    try:
        for stored in load_record(folder, key).files.values():
            if not exists(folder / stored.file):  # whatever copy of it this machine has
                return False
            verify_once(folder, stored)
    except StoreError:
        return False
    return True


def prune_bake_cache(folder: Path, keys: Iterable[str]) -> None:
    """Delete the records whose keys start with none of `keys`, and their files. No revision refers to those."""
    kept, starts, found = set(), tuple(keys), names(folder / BAKE_CACHE, r".*\.(json|h5)")
    for key in (name.removesuffix(".json") for name in found if name.endswith(".json") and name.startswith(starts)):
        with suppress(StoreError):  # a damaged record goes too
            kept |= {f"{BAKE_CACHE}/{key}.json", *(stored.file for stored in load_record(folder, key).files.values())}
    for name in found:
        if f"{BAKE_CACHE}/{name}" not in kept:
            remove(folder / BAKE_CACHE / name)


def bake_cache_files(folder: Path) -> set[str]:
    found = set[str]()
    for name in names(folder / BAKE_CACHE, r".*\.json"):
        with suppress(StoreError):  # that task will be done again
            found.update(stored.file for stored in load_record(folder, name.removesuffix(".json")).files.values())
    return found
