"""Writing to a world's folder: the writer's lock, and the records of finished tasks."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files import StoredFile, exists, names, read, remove, replace, verify_once
from worldbake_pipeline.store.files.locks import exclusive_lock
from worldbake_pipeline.store.files.paths import BAKE_CACHE as BAKE_CACHE
from worldbake_pipeline.store.files.paths import WRITER_LEASE
from worldbake_pipeline.store.format import commits, manifest
from worldbake_pipeline.store.format.manifest import RegionFile

FILE_MANAGER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class TaskRecord(BaseModel):
    """A finished task's output: its files by name, and its figures."""

    files: dict[str, RegionFile | StoredFile]
    facts: dict[str, Any] = {}


class WorldBusy(StoreError):
    """Another writer has the world."""


@contextmanager
def writer_lock(folder: Path) -> Iterator[None]:
    """Take the writer's lock on an existing folder. It dies with the process, or in an object store expires."""
    with ExitStack() as lock:
        try:
            lock.enter_context(exclusive_lock(folder))
        except BlockingIOError:
            raise WorldBusy(f"{folder}: another process is writing this world. Wait for it to finish.") from None
        except OSError as error:
            raise StoreError(f"{folder}: cannot be written: {error.strerror}") from None
        yield


def clear_leftovers(folder: Path) -> None:
    """Delete what a crash left unfinished. Needs the writer's lock."""
    subfolders = BAKE_CACHE, "regions", "changes", "edits/*", manifest.REVISIONS, commits.PENDING, commits.HISTORY
    files.remove_temporaries(folder, (".", *subfolders))
    manifest.discard_unpublished(folder)


def _is_world_listing(found: set[str]) -> bool:
    return BAKE_CACHE in found or ("regions" in found and bool(found & {manifest.MANIFEST_FILE, manifest.REVISIONS}))


def is_world_folder(folder: Path) -> bool:
    """Whether a folder holds a world, even one that is unpublished or damaged."""
    found = set(files.names(folder, ".*") if files.folder_exists(folder) else ())
    return manifest.MANIFEST_FILE in found or _is_world_listing(found)


@contextmanager
def open_for_writing(folder: Path, create: bool = True) -> Iterator[None]:
    """Lock a world's folder as its only writer, and clean up after any crash. `create` makes a missing folder."""
    files.prepare_folder(folder, create)
    found = set(files.names(folder, ".*")) - FILE_MANAGER_LITTER - {WRITER_LEASE}
    if found and not _is_world_listing(found):
        raise InputError(f"{folder}: holds files that are not a world's. Choose an empty or a new folder.")
    manifest.refuse_newer(folder)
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
    """Whether a task has been done and all of its files are still intact."""
    try:
        for stored in load_record(folder, key).files.values():
            if not exists(folder / stored.file):  # a cached copy does not count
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
