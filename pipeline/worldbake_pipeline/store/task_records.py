"""The records of a bake's finished tasks, in the bake cache. They let a bake resume, and a rebake reuse work."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store.files import StoredFile, exists, names, read, remove, replace_unsynced, verify_once
from worldbake_pipeline.store.files.paths import BAKE_CACHE
from worldbake_pipeline.store.format.manifest import RegionFile

# A record is named by its task's key, and a file by its hash. A file that is named otherwise is someone else's.
CACHE_FILE = r".+-[0-9a-f]{24}(-\d+_\d+)?\.json|.+-[0-9a-f]{16}\.h5"


class TaskRecord(BaseModel):
    """A finished task's output: its files by name, and its figures."""

    files: dict[str, RegionFile | StoredFile]
    facts: dict[str, Any] = {}


def save_record(folder: Path, key: str, record: TaskRecord) -> None:
    """It does not wait for the disk: a record that a power cut spoils only has its task done again."""
    replace_unsynced(folder / BAKE_CACHE / f"{key}.json", record.model_dump_json().encode())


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
    kept, starts, found = set(), tuple(keys), names(folder / BAKE_CACHE, CACHE_FILE)
    for key in (name.removesuffix(".json") for name in found if name.endswith(".json") and name.startswith(starts)):
        with suppress(StoreError):  # a damaged record goes too
            kept |= {f"{BAKE_CACHE}/{key}.json", *(stored.file for stored in load_record(folder, key).files.values())}
    for name in found:
        if f"{BAKE_CACHE}/{name}" not in kept:
            remove(folder / BAKE_CACHE / name)


def not_cached(folder: Path, stored_names: Iterable[str]) -> set[str]:
    """Those of a world's files that no record names. A region's file is never in the record of another region."""
    rest = set(stored_names)
    corners = {match[1] for name in rest if (match := re.match(r"regions/(\d+_\d+)-", name))}
    for name in names(folder / BAKE_CACHE, r".*\.json") if rest else ():
        if not (tiled := re.search(r"-(\d+_\d+)\.json$", name)) or tiled[1] in corners:
            with suppress(StoreError):  # that task will be done again
                rest -= {stored.file for stored in load_record(folder, name.removesuffix(".json")).files.values()}
    return rest
