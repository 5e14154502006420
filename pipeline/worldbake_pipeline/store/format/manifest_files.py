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
from worldbake_pipeline.store.format.manifest import (
    COMPACTED_VERSION,
    FORMAT_VERSION,
    MANIFEST_FILE,
    REVISIONS,
    Manifest,
    with_commits,
)


def revision_path(folder: Path, revision: int) -> Path:
    return folder / f"{REVISIONS}/{revision:06}.json"


def is_placeholder(path: Path) -> bool:
    """Whether a revision's file holds no manifest: it only reserves its number, or has just been pruned."""
    return not files.size(path)


def manifest_numbers(folder: Path) -> list[int]:
    """The revisions that have a manifest of their own, oldest first."""
    found = (re.fullmatch(r"(\d+)\.json", name) for name, size in files.sizes(folder / REVISIONS).items() if size)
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
    if isinstance(version, int) and version > FORMAT_VERSION:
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
        advice = f". {REPAIR}" if manifest_numbers(folder) else ""
        raise InputError(f"{folder}: not a world: it has no {MANIFEST_FILE}{advice}")


def with_pending(folder: Path, known: Manifest) -> Manifest:
    """Apply the commits published since `known`. Valid only if world.json has not been replaced meanwhile."""
    if known.format_version == COMPACTED_VERSION:
        return known
    later = list(commits.pending_after(folder, known.revision))
    for commit, parent in zip(later, [known.fingerprint(), *(commit.fingerprint for commit in later)], strict=False):
        if commit.parent != parent:
            raise StoreError(f"{commits.pending_path(folder, commit.revision)}: is of another history. {REPAIR}")
    return with_commits(known, later)


def _read_current(folder: Path) -> Manifest:
    require_world(folder)
    _refuse_version(folder, (document := read_json(folder / MANIFEST_FILE)).get("format_version"))
    try:
        manifest = Manifest.model_validate(document)
    except ValidationError as error:
        raise StoreError(f"{folder / MANIFEST_FILE}: {field_errors(error, values=False)[0].line()}. {REPAIR}") from None
    last = max(commits.pending_numbers(folder), default=0) if manifest.format_version != COMPACTED_VERSION else 0
    if (manifest := with_pending(folder, manifest)).revision < last:
        raise StoreError(f"{commits.pending_path(folder, manifest.revision + 1)}: the file is missing. {REPAIR}")
    return manifest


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
