"""Writing to a world's folder: the writer's lock, and the records of finished tasks."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
from pydantic import BaseModel, ValidationError

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.store import manifest
from worldbake_pipeline.store.files import TEMPORARY, StoredFile, replace, verify_once
from worldbake_pipeline.store.manifest import RegionFile

# What a bake keeps only to resume or to rebake. A game needs none of it.
WORK = "bake-cache"
LOCK = ".lock"
FILE_MANAGER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class Record(BaseModel):
    """What a task made: its files by name, and its figures."""

    files: dict[str, RegionFile | StoredFile]
    facts: dict[str, Any] = {}


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold a world's folder as its only writer. The lock dies with the process."""
    lock = filelock.FileLock(folder / WORK / LOCK, blocking=False, thread_local=False)
    try:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: is a file, not a folder")
        names = {path.name for path in folder.iterdir()} - FILE_MANAGER_LITTER if folder.exists() else set()
        if names and not ({manifest.NAME, "regions"} <= names or WORK in names):
            raise InputError(f"{folder}: holds files that are not a world's. Choose an empty or a new folder.")
        manifest.refuse_newer(folder)
        (folder / WORK).mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise StoreError(f"{folder}: another process is writing this world. Wait for it to finish.") from None
    except OSError as error:
        raise StoreError(f"{folder}: cannot be written: {error.strerror}") from None
    try:
        for place in (".", WORK, "regions", "changes", manifest.REVISIONS):
            for leftover in (folder / place).glob(f".*{TEMPORARY}"):
                leftover.unlink()
        yield
    finally:
        lock.release()


def save_record(folder: Path, key: str, record: Record) -> None:
    replace(folder / WORK / f"{key}.json", record.model_dump_json().encode())


def load_record(folder: Path, key: str) -> Record:
    path = folder / WORK / f"{key}.json"
    try:
        return Record.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise StoreError(f"{path}: the record of a finished task is missing or damaged. Bake again.") from None


def is_stored(folder: Path, key: str) -> bool:
    """Whether a task has been done and all of its files are still whole."""
    try:
        for stored in load_record(folder, key).files.values():
            verify_once(folder, stored)
    except StoreError:
        return False
    return True


def drop_other_work(folder: Path, keys: Iterable[str]) -> None:
    """Delete the records whose keys start with none of `keys`, and their files. No revision refers to those."""
    kept, starts = set(), tuple(keys)
    for path in (folder / WORK).glob("*.json"):
        if path.stem.startswith(starts):
            with suppress(StoreError):  # a damaged record goes too
                kept |= {path, *(folder / stored.file for stored in load_record(folder, path.stem).files.values())}
    for path in (folder / WORK).iterdir():
        if path not in kept and path.suffix in (".json", ".h5"):
            path.unlink()


def refuse_to_lose_changes(folder: Path) -> None:
    """A bake starts from the recipe, and so would drop the edits and weather in the world's log."""
    try:
        log = manifest.read_manifest(folder).log
    except (InputError, StoreError):
        return
    if log:
        kinds = " and ".join(sorted({str(entry.get("kind")) for entry in log}))
        raise InputError(
            f"{folder}: has {len(log)} changes since its bake ({kinds}), which a new bake would drop. "
            "Bake into another folder, or pass --discard-changes."
        )
