"""Reading manifests: the current one from `world.json` and the pending commits, and others from `revisions/`."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.validation import field_errors
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files import REPAIR
from worldbake_pipeline.store.files.locks import ReaderLease
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.head import head_number
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, NEWEST_VERSION, REVISIONS, Manifest, with_commits

ACCEPT_LOSS = "Restore the files from a backup, or run `worldbake repair --accept-loss` to go on without them."


def revision_path(folder: Path, revision: int) -> Path:
    return folder / f"{REVISIONS}/{revision:06}.json"


def is_placeholder(path: Path) -> bool:
    """Whether a revision's file holds no manifest: it only reserves its number, or has just been pruned."""
    return not files.size(path)


def manifest_numbers(folder: Path) -> list[int]:
    """The revisions that have a manifest of their own, oldest first."""
    found = (re.fullmatch(r"(\d{6,})\.json", name) for name, size in files.sizes(folder / REVISIONS).items() if size)
    return sorted(int(match[1]) for match in found if match)


def read_revision(path: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(files.read(path))
    except ValidationError as error:
        cause = field_errors(error, values=False)[0].line()
        raise StoreError(f"{path}: the file is damaged: {cause}. {REPAIR}") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(files.read(path))
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{path}: the file is damaged: {error}. {REPAIR}") from None
    if not isinstance(document, dict):
        raise StoreError(f"{path}: the file is damaged: it holds no JSON object. {REPAIR}")
    return document


def _refuse_version(folder: Path, version: object) -> None:
    if isinstance(version, int) and version > NEWEST_VERSION:
        raise StoreError(f"{folder / MANIFEST_FILE}: format version {version} needs a newer worldbake than this one")


def refuse_newer(folder: Path) -> None:
    """Raise an error for a newer format, which must be neither read nor overwritten."""
    try:
        version = read_json(folder / MANIFEST_FILE).get("format_version")
    except StoreError:
        return
    _refuse_version(folder, version)


def require_world(folder: Path) -> None:
    if not files.exists(folder / MANIFEST_FILE):
        advice = f". {REPAIR}" if manifest_numbers(folder) or head_number(folder) else ""
        raise InputError(f"{folder}: not a world: it has no {MANIFEST_FILE}{advice}")


def _lost_commit(folder: Path, revision: int, cause: str) -> StoreError:
    path = commits.pending_path(folder, revision)
    return StoreError(f"{path}: the file is {cause}, so the edits of revision {revision} are lost. {ACCEPT_LOSS}")


def with_pending(folder: Path, known: Manifest, least: int = 0) -> Manifest:
    """Apply the commits published since `known`, which must reach the revision `least`, and that in `head.json`.

    Valid only if world.json has not been replaced meanwhile.
    """
    least, later, parent = max(least, head_number(folder)), list[commits.Commit](), None
    if not known.may_have_commits:
        if known.revision < least:
            raise StoreError(f"{folder / MANIFEST_FILE}: is older than the latest revision, {least}. {REPAIR}")
        return known
    try:
        later.extend(commits.pending_after(folder, known.revision))
    except StoreError:
        files.read(commits.pending_path(folder, known.revision + len(later) + 1))  # it may only be unreadable
        raise _lost_commit(folder, known.revision + len(later) + 1, "damaged") from None
    for commit in later:
        if commit.parent != (parent or known.fingerprint()):
            raise StoreError(f"{commits.pending_path(folder, commit.revision)}: is of another history. {REPAIR}")
        parent = commit.fingerprint
    if known.revision + len(later) < least:
        raise _lost_commit(folder, known.revision + len(later) + 1, "missing")
    return with_commits(known, later)


def _read_current(folder: Path) -> Manifest:
    require_world(folder)
    _refuse_version(folder, (document := read_json(folder / MANIFEST_FILE)).get("format_version"))
    try:
        manifest = Manifest.model_validate(document)
    except ValidationError as error:
        raise StoreError(f"{folder / MANIFEST_FILE}: {field_errors(error, values=False)[0].line()}. {REPAIR}") from None
    last = max(commits.pending_numbers(folder), default=0) if manifest.may_have_commits else 0
    return with_pending(folder, manifest, last)


def read_manifest(folder: Path) -> Manifest:
    """Read the current revision. If a compaction removes its commits meanwhile, read it again."""
    while True:
        stamp = files.stamp_of(folder / MANIFEST_FILE)
        try:
            manifest = _read_current(folder)
            if files.stamp_of(folder / MANIFEST_FILE) == stamp:
                return manifest
        except StoreError:
            if files.stamp_of(folder / MANIFEST_FILE) == stamp:
                raise


def lease_current(folder: Path) -> tuple[Manifest, ReaderLease]:
    """The current revision, and a reader lease that keeps its files from being deleted."""
    manifest = read_manifest(folder)
    while not (lease := ReaderLease(revision_path(folder, manifest.base.revision))).taken:
        earlier, manifest = manifest, read_manifest(folder)
        if manifest.base.revision == earlier.base.revision:  # not pruned just now, but copied without its revisions
            break
    return manifest, lease
