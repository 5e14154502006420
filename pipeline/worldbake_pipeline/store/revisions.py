"""A world's earlier manifests: reading them, going back to one, and pruning them with their files."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from worldbake_pipeline.base.errors import StoreError, WorldbakeError
from worldbake_pipeline.base.faults import faults
from worldbake_pipeline.store.files import StoredFile, replace, verify
from worldbake_pipeline.store.folder import WORK, load_record
from worldbake_pipeline.store.holds import delete_unless_held
from worldbake_pipeline.store.manifest import NAME, REVISIONS, Manifest, publish, read_manifest, revision_path

# Where a bake writes files that a manifest is to name. An interrupted one leaves some that none does.
BAKED_FILES = ("regions/*.h5", "network-*.h5")


class Pruned(NamedTuple):
    revisions: list[int]
    files: int
    bytes: int


def _numbered(folder: Path) -> dict[int, Path]:
    return {int(path.stem): path for path in (folder / REVISIONS).glob("*.json") if path.stem.isdecimal()}


def last_number(folder: Path) -> int:
    """The highest number that a revision has had, even in a world that is damaged or was never published."""
    try:
        current = read_manifest(folder).revision
    except WorldbakeError:
        current = 0
    return max([current, *_numbered(folder)])


def kept_revisions(folder: Path) -> dict[int, Path]:
    """Each revision's manifest, oldest first. A crash can leave one past the current, which was never published."""
    current, paths = read_manifest(folder).revision, _numbered(folder)
    kept = {number: path for number, path in sorted(paths.items()) if number <= current and not is_placeholder(path)}
    return {**kept, current: kept.get(current, folder / NAME)}


def is_placeholder(path: Path) -> bool:
    """Whether a revision's file holds no manifest: it only reserves its number, or has just been pruned."""
    try:
        return not path.stat().st_size
    except FileNotFoundError:
        return True


def reserve_numbers(folder: Path, last: int) -> None:
    """Make a new world's revisions follow `last`. Needs the writer's lock."""
    if last and not (folder / NAME).exists():
        replace(revision_path(folder, last), b"")


def read_revision(path: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(path.read_bytes())
    except OSError as error:
        raise StoreError(f"{path}: cannot be read: {error.strerror}") from None
    except ValidationError as error:
        raise StoreError(f"{path}: the file is damaged: {faults(error, values=False)[0].line()}") from None


def _named_files(value: Any) -> Iterator[StoredFile]:
    if isinstance(value, dict) and {"file", "sha256"} <= value.keys():
        yield StoredFile(file=value["file"], sha256=value["sha256"])
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _named_files(part)


def named_files(manifest: Manifest) -> list[StoredFile]:
    """Every file that a manifest refers to, at any depth."""
    try:
        return list(_named_files(manifest.model_dump(mode="json")))
    except ValidationError as error:
        raise StoreError(
            f"revision {manifest.revision}: a file's entry is damaged: {faults(error, values=False)[0].line()}"
        ) from None


def roll_back(folder: Path, earlier: Manifest) -> Manifest:
    """Publish an earlier revision's contents as the next revision. Needs the writer's lock."""
    for stored in named_files(earlier):
        verify(folder, stored)
    return publish(folder, earlier)


def _files_for_rebakes(folder: Path) -> Iterator[str]:
    for path in (folder / WORK).glob("*.json"):
        try:
            yield from (stored.file for stored in load_record(folder, path.stem).files.values())
        except StoreError:
            continue  # that task will be done again


def _paths(folder: Path, manifest: Manifest) -> set[Path]:
    return {folder / stored.file for stored in named_files(manifest)}


def prune(folder: Path, keep: int, keep_seconds: float = 0) -> Pruned:
    """Keep the last `keep` revisions, any younger than `keep_seconds`, and any that a reader holds; drop the rest.

    Needs the writer's lock. Manifests go first, so that none outlives its files.
    """
    revisions, horizon = kept_revisions(folder), time.time() - keep_seconds
    old = {
        number: path
        for number, path in list(revisions.items())[: -max(keep, 1)]
        if not keep_seconds or path.stat().st_mtime < horizon
    }
    needed = _paths(folder, read_manifest(folder)) | {folder / name for name in _files_for_rebakes(folder)}
    for number in revisions.keys() - old.keys():
        needed |= _paths(folder, read_revision(revisions[number]))
    candidates, dropped = {path for pattern in BAKED_FILES for path in folder.glob(pattern)}, []
    for number, path in old.items():
        files = set[Path]()
        with suppress(StoreError):  # a damaged manifest goes all the same
            files = _paths(folder, read_revision(path))
        if delete_unless_held(path):
            candidates |= files
            dropped.append(number)
        else:
            needed |= files
    spare = [path for path in candidates - needed if path.is_file()]
    freed = sum(path.stat().st_size for path in spare)
    for path in spare:
        path.unlink()
    return Pruned(dropped, len(spare), freed)
