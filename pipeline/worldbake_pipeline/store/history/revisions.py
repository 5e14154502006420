"""Listing, opening and rolling back to a world's earlier revisions."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.locks import ReaderLease
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.commits import Commit
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, Manifest, named_files, undo_commits, with_commits
from worldbake_pipeline.store.format.manifest_files import (
    ACCEPT_LOSS,
    is_placeholder,
    lease_current,
    manifest_numbers,
    read_manifest,
    read_revision,
    revision_path,
)
from worldbake_pipeline.store.format.preview_file import mark_stale
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import flatten
from worldbake_pipeline.store.history.log_recovery import describe_gaps, filled_log, is_gap_damage
from worldbake_pipeline.store.history.pruning import kept_numbers
from worldbake_pipeline.store.history.publishing import publish
from worldbake_pipeline.store.reading.world import World


class RevisionListing(NamedTuple):
    revision: int
    time: float
    base: Manifest  # of the same bake
    log: tuple[dict[str, Any], ...]


def commits_between(folder: Path, current: Manifest, wanted: range) -> list[Commit]:
    """The commits of some revisions, back to the first revision that is pruned or was not made by a commit."""
    compacted, pending = current.base.revision, current.uncompacted.commits if current.uncompacted else ()
    found, start = [commit for commit in pending if commit.revision in wanted], min(wanted.stop, compacted + 1)
    for pack in reversed(commits.pack_ranges(folder) if start > wanted.start else ()):
        if start - 1 in pack and start > wanted.start:
            path, first = commits.pack_path(folder, pack), max(pack.start, wanted.start)
            found[:0] = commits.read_commits(path, slice(first - pack.start, start - pack.start))
            start = first
    return found


def find_revision(folder: Path, revision: int) -> Manifest | None:
    """A revision from before the last compaction, or None if it is not kept."""
    if not is_placeholder(path := revision_path(folder, revision)):
        return read_revision(path)
    if not (later := next((number for number in manifest_numbers(folder) if number > revision), None)):
        return None
    base, wanted = read_revision(revision_path(folder, later)), range(revision, later + 1)
    made = commits_between(folder, base, wanted)
    return undo_commits(base, made) if len(made) == len(wanted) and made[-1].fingerprint == base.fingerprint() else None


def open_revision(folder: Path, revision: int | None) -> World | None:
    """A kept revision, or with None the current one. It is not pruned before it is closed."""
    current, lease = lease_current(folder)
    if revision is None or revision == current.revision:
        return World(folder, current, lease)
    if current.uncompacted and (base := current.base).revision <= revision < current.revision:
        return World(folder, with_commits(base, current.uncompacted.commits[: revision - base.revision]), lease)
    manifest = find_revision(folder, revision) if revision < current.revision else None
    if manifest and (lease := ReaderLease(revision_path(folder, manifest.base.revision))).taken:
        return World(folder, manifest, lease)
    return None


def list_revisions(folder: Path, current: Manifest, page: slice) -> Iterator[RevisionListing]:
    """A page of the kept revisions, newest first. One that is damaged, or pruned meanwhile, is left out."""
    numbers, bases = kept_numbers(folder, current)[::-1][page], {current.base.revision: current.base}
    made = {commit.revision: commit for commit in (current.uncompacted.commits if current.uncompacted else ())}
    for pack in commits.pack_ranges(folder):
        if numbers and pack.start <= numbers[0] and pack.stop > numbers[-1]:
            with suppress(StoreError):
                made = dict(zip(pack, commits.read_commits(commits.pack_path(folder, pack)), strict=False)) | made
    stored = manifest_numbers(folder)
    for number in numbers:
        home = next((later for later in stored if number <= later < current.base.revision), current.base.revision)
        with suppress(StoreError):
            base = bases[home] = bases.get(home) or read_revision(revision_path(folder, home))
            if (commit := made.get(number)) and (number != home or base.is_from_commit):
                yield RevisionListing(number, commit.time, base, commit.log)
            elif number == home:
                path = revision_path(folder, number)
                published = files.modified(path if files.exists(path) else folder / MANIFEST_FILE)
                yield RevisionListing(number, published, base, base.log)


def roll_back(folder: Path, earlier: Manifest) -> Manifest:
    """Publish an earlier revision's contents as the next. Needs the writer's lock, and a compacted world."""
    for stored in named_files(earlier):
        try:
            files.verify(folder, stored)
        except StoreError as error:
            if stored.file in {own.file for own in named_files(read_manifest(folder))}:
                raise  # a repair mends these, and no others
            advice = "Restore it from a backup, or roll back to another revision."
            raise StoreError(str(error).replace(files.REPAIR, advice)) from None
    if None in (entries := filled_log(folder, earlier)) and is_gap_damage(folder, earlier):
        raise StoreError(f"revision {earlier.revision}: no file has {describe_gaps(entries)} any more. {ACCEPT_LOSS}")
    mark_stale(folder)
    return publish(folder, edit_log.with_log(folder, flatten(folder, earlier), entries))
