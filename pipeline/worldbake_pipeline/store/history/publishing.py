"""Publishing a manifest as the next revision, and reserving revision numbers. Writing needs the writer's lock."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.store import files, legacy
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.head import head_number, record_head
from worldbake_pipeline.store.format.manifest import BOOKKEEPING, MANIFEST_FILE, REVISIONS, Manifest
from worldbake_pipeline.store.format.manifest_files import (
    is_placeholder,
    read_json,
    read_manifest,
    revision_path,
)


def _numbers(folder: Path) -> list[int]:
    return sorted(int(name.removesuffix(".json")) for name in files.names(folder / REVISIONS, r"\d{6,}\.json"))


def last_number(folder: Path) -> int:
    """The highest number that a revision has had, even in a world that is damaged or was never published."""
    current = None
    with suppress(StoreError):
        current = read_json(folder / MANIFEST_FILE).get("revision")
    compacted = [current] if isinstance(current, int) else [pack[-1] for pack in commits.pack_ranges(folder)]
    return max([head_number(folder), *compacted, *_numbers(folder), *commits.pending_numbers(folder)])


def reserve_numbers(folder: Path, last: int) -> None:
    """Make the world's next revision follow `last`. Needs the writer's lock."""
    if last > last_number(folder):
        files.replace(revision_path(folder, last), b"")


def discard_unpublished(folder: Path) -> None:
    """Empty the unpublished revision that a crash in `write_manifest` leaves. Its number stays reserved."""
    try:
        current = Manifest.model_validate(read_json(folder / MANIFEST_FILE))
    except (StoreError, ValidationError):
        return
    if head_number(folder) >= (following := current.revision + 1):  # it was published, and world.json is stale
        return
    if not current.may_have_commits and max(_numbers(folder), default=0) <= following:
        files.remove(commits.pack_path(folder, range(following, following + 1)))
        if not is_placeholder(path := revision_path(folder, following)):
            files.replace(path, b"")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write a manifest to `revisions/` and to world.json. If this raises, it is in neither."""
    assert not manifest.uncompacted, "its edits are not in the files that it names"
    content, path = manifest.model_dump_json(indent=1).encode(), revision_path(folder, manifest.revision)
    is_new = not files.exists(path)
    try:
        if is_new or files.read(path) != content:  # readers may have a lease on the existing file
            files.replace(path, content)
        files.replace(folder / MANIFEST_FILE, content)
    except StoreError:
        with suppress(StoreError):
            if files.exists(folder / MANIFEST_FILE) and files.read(folder / MANIFEST_FILE) == content:
                record_head(folder, manifest)
                return  # only the last sync failed
            if is_new:
                files.remove(path)
        raise
    record_head(folder, manifest)


def _same_as_current(folder: Path, manifest: Manifest) -> Manifest | None:
    """The current revision, if it is compacted and has the same contents."""
    with suppress(InputError, StoreError):
        current = read_manifest(folder)
        old, new = (one.model_dump(mode="json", exclude=BOOKKEEPING) for one in (current, manifest))
        if legacy.without_nulls(old) == legacy.without_nulls(new) and not current.uncompacted:
            return current
    return None


def publish(folder: Path, manifest: Manifest, always: bool = False) -> Manifest:
    """Make `manifest` the next revision, unless it is the current one already. Needs the writer's lock."""
    if not always and (current := _same_as_current(folder, manifest)):
        return current
    update = {"revision": last_number(folder) + 1, "format_version": manifest.compacted_version, "commit": None}
    write_manifest(folder, manifest := manifest.model_copy(update=update))
    with suppress(StoreError):  # the commits of a world that was too damaged to compact
        for number in commits.pending_numbers(folder):
            files.remove(commits.pending_path(folder, number))
    return manifest
