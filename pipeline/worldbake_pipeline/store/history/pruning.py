"""Dropping old revisions, and the files that only they need. Deleting needs the writer's lock."""

import functools
import itertools
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.locks import delete_unless_leased
from worldbake_pipeline.store.files.paths import INPUTS
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.journal import FOLDER as JOURNALS
from worldbake_pipeline.store.format.manifest import REVISIONS, Manifest, input_files, named_files
from worldbake_pipeline.store.format.manifest_files import manifest_numbers, read_manifest, read_revision, revision_path
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.log_recovery import LOG_FILE, LOG_NAME, secure_entries
from worldbake_pipeline.store.task_records import bake_cache_files

HASHED = r"-[0-9a-f]{16}\.h5"  # how `files.put` ends a name. A file that is named otherwise is someone else's.


class Pruned(NamedTuple):
    revisions: list[int]
    files: int
    bytes: int


class Sizes(NamedTuple):
    world: int  # bytes of the current revision
    history: int  # bytes that only earlier revisions need


class _References(NamedTuple):
    files: frozenset[str]
    edit_log: str | None
    is_from_commit: bool


def _references_of(manifest: Manifest) -> _References:
    names = frozenset(stored.file for stored in (*named_files(manifest), *input_files(manifest)))
    return _References(names, edit_log.log_name(manifest), manifest.is_from_commit)


@functools.lru_cache(maxsize=256)
def _read_references(path: Path, _: files.Stamp | None) -> _References:
    return _references_of(read_revision(path))


def _references(folder: Path, revision: int) -> _References:
    return _read_references(path := revision_path(folder, revision), files.stamp_of(path))


def kept_numbers(folder: Path, current: Manifest) -> list[int]:
    """Oldest first. A crash can leave files past the current revision, which were never published."""
    compacted = {*manifest_numbers(folder), *(number for pack in commits.pack_ranges(folder) for number in pack)}
    base = current.base.revision
    return [*sorted(number for number in compacted if number < base), *range(base, current.revision + 1)]


def _names_in(folder: Path, subfolder: str, pattern: str) -> set[str]:
    return {f"{subfolder}/{name}" for name in files.names(folder / subfolder, pattern)}


def _baked_files(folder: Path) -> set[str]:
    """Every region, network, land and input file. An interrupted writer leaves some that no manifest names."""
    regions, inputs = _names_in(folder, "regions", rf"\d+_\d+{HASHED}"), _names_in(folder, INPUTS, "[0-9a-f]{64}")
    return {*regions, *inputs, *_names_in(folder, "land", rf"[\w-]+{HASHED}"), *files.names(folder, f"network{HASHED}")}


def stored_files(folder: Path) -> set[str]:
    """Every file of a kind that manifests name."""
    return {
        *_baked_files(folder),
        *_names_in(folder, JOURNALS, f"journal{HASHED}"),
        *files.names(folder, f"atlas{HASHED}"),
    }


def _remove(folder: Path, names: Iterable[str]) -> tuple[int, int]:
    sizes = [freed for name in names if (freed := files.remove_unless_open(folder / name))]
    return len(sizes), sum(sizes)


def drop_superseded(folder: Path) -> None:
    """Delete the files of superseded compactions. Their revisions stay readable, by undoing commits."""
    current, stored = read_manifest(folder).base, manifest_numbers(folder)
    starts = [pack for pack in commits.pack_ranges(folder) if pack.stop <= current.revision + 1]
    needed = set(_references_of(current).files)
    try:
        needs = {number: _references(folder, number) for number in stored}
    except StoreError:  # a damaged manifest's references are unknown, so leave this to `prune`
        return
    for number, later in zip(stored, [*stored[1:], None], strict=True):
        continued = later and needs[later].is_from_commit and any(number + 1 in pack for pack in starts)
        superseded = needs[number].is_from_commit and continued and any(number in pack for pack in starts)
        if not (superseded and delete_unless_leased(revision_path(folder, number))):
            needed |= needs[number].files
    if spare := _baked_files(folder) - needed:
        _remove(folder, spare - bake_cache_files(folder))


def _first_since(folder: Path, horizon: float, latest: int) -> int:
    """The first revision published after the time `horizon`, or `latest` if that is earlier."""
    recent = [number for number in manifest_numbers(folder) if files.modified(revision_path(folder, number)) >= horizon]
    for pack in commits.pack_ranges(folder):
        if files.modified(path := commits.pack_path(folder, pack)) >= horizon and pack.start < min([latest, *recent]):
            recent += (commit.revision for commit in commits.read_commits(path) if commit.time >= horizon)
    return min([latest, *recent])


def _drop_commits(folder: Path, first: int, logs: set[str | None]) -> list[int]:
    """Delete the commits before the revision `first`. Returns the bytes freed from each file.

    Their entries are first written to the kept `logs` again, if those have lost them.
    """
    freed = []
    for pack in commits.pack_ranges(folder):
        if pack.start < first:
            path, rest, kept = commits.pack_path(folder, pack), range(first, pack.stop), b""
            made = []
            with suppress(StoreError):  # a damaged file is deleted too
                made = commits.read_commits(path)
            for name, run in itertools.groupby(made, lambda commit: commit.edit_log):
                if name in logs:
                    secure_entries(folder, list(run))
            if rest:
                kept = files.gzip_lines(files.read_lines(path)[first - pack.start :])
                files.replace(commits.pack_path(folder, rest), kept)
            freed.append(files.remove(path) - len(kept))
    return freed


def _journals_of_commits(folder: Path, current: Manifest) -> set[str]:
    made = list(current.uncompacted.commits if current.uncompacted else ())
    for pack in commits.pack_ranges(folder):
        made += commits.read_commits(commits.pack_path(folder, pack))
    return {commit.journal["file"] for commit in made if commit.journal}


def prune(folder: Path, keep: int, keep_seconds: float = 0) -> Pruned:
    """Keep the last `keep` revisions, any younger than `keep_seconds`, and any that a reader has leased; drop the rest.

    Revisions since the last compaction stay too, and so does the edit log.
    Manifests are deleted first, so that none outlives its files.
    """
    current = read_manifest(folder)
    edit_log.migrate(folder, current)
    before = kept_numbers(folder, current)
    first = min(before[-max(keep, 1) :][0], current.base.revision)
    if keep_seconds:
        first = _first_since(folder, time.time() - keep_seconds, first)
    for pack in commits.pack_ranges(folder) if before[0] < first else ():
        if pack.stop > first:  # a damaged one that is to stay must stop this before anything is deleted
            files.read_lines(commits.pack_path(folder, pack))
    stored, candidates, leased = manifest_numbers(folder), _baked_files(folder), False
    kept = [_references_of(current), _references_of(current.base)]
    kept += (_references(folder, number) for number in stored if number >= first)
    for number in (number for number in stored if number < first):
        needs = _References(frozenset(), None, False)
        with suppress(StoreError):  # a damaged manifest is deleted too
            needs = _references(folder, number)
        if delete_unless_leased(revision_path(folder, number)):
            candidates |= needs.files
        else:
            kept, leased = [*kept, needs], True
    freed = _drop_commits(folder, first, {needs.edit_log for needs in kept})
    needed = bake_cache_files(folder).union(*(needs.files for needs in kept))
    journals = _names_in(folder, JOURNALS, f"journal{HASHED}") - needed
    if journals:  # a commit's reader leases the base manifest, which does not name the commit's journal
        candidates = (candidates | journals) - (journals if leased else _journals_of_commits(folder, current))
    for name in set(files.names(folder / edit_log.FOLDER, LOG_NAME)) - {needs.edit_log for needs in kept}:
        candidates |= _names_in(folder, f"{edit_log.FOLDER}/{name}", LOG_FILE)
    count, size = _remove(folder, (name for name in candidates - needed if files.exists(folder / name)))
    dropped = sorted(set(before) - set(kept_numbers(folder, current)))
    return Pruned(dropped, count + len(freed), size + sum(freed))


def sizes(folder: Path, current: Manifest) -> Sizes:
    own = _references_of(current).files
    past = _baked_files(folder) - own - bake_cache_files(folder)
    for subfolder in (REVISIONS, commits.HISTORY, JOURNALS):
        past |= _names_in(folder, subfolder, ".*") - own
    return Sizes(*(sum(files.size(folder / name) for name in names) for names in (own, past)))


def warn_of_long_history(folder: Path) -> None:
    world, history = sizes(folder, read_manifest(folder))
    if history > world:
        logging.getLogger("worldbake").warning(
            "warning: %s: its earlier revisions take %.1f MB, and the world itself %.1f MB. "
            "`worldbake prune --keep N`, or the service's route of that name, frees them and keeps every edit.",
            *(folder, history / 1e6, world / 1e6),
        )
