"""Dropping old revisions, and the files that only they need. Deleting needs the writer's lock."""

import functools
import itertools
import logging
import re
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.locks import delete_unless_leased
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.manifest import REVISIONS, Manifest, input_files, named_files
from worldbake_pipeline.store.format.manifest_files import manifest_numbers, read_manifest, read_revision, revision_path
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.log_recovery import LOG_FILE, LOG_NAME, secure_entries
from worldbake_pipeline.store.inventory import BAKED, JOURNALS, FileKind, find_files
from worldbake_pipeline.store.task_records import not_cached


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


def _remove(folder: Path, names: Iterable[str]) -> tuple[int, int]:
    sizes = [freed for name in names if (freed := files.remove_unless_open(folder / name))]
    return len(sizes), sum(sizes)


@functools.lru_cache(maxsize=4096)
def _mentioned_files(path: Path, _: files.Stamp | None) -> tuple[str, ...]:
    """Every `file` in a stored manifest, in a tenth of the time that validating it takes. Most are in many."""
    content = files.read(path)
    try:
        from_json(content)
    except ValueError:
        raise StoreError(f"{path}: the file is damaged. {files.REPAIR}") from None
    return tuple(map(sys.intern, re.findall(r'"file": ?"([^"]+)"', content.decode())))


def drop_superseded(folder: Path) -> None:
    """Delete the files of superseded compactions. Their revisions stay readable, by undoing commits."""
    current, stored = read_manifest(folder).base, manifest_numbers(folder)
    packs = (pack for pack in commits.pack_ranges(folder) if pack.stop <= current.revision + 1)
    packed, kept = set(itertools.chain.from_iterable(packs)), set(stored)
    try:
        mentioned = {
            number: _mentioned_files(path := revision_path(folder, number), files.stamp_of(path)) for number in stored
        }
        superseded = [
            number
            for number, later in itertools.pairwise(stored)
            if {number, number + 1} <= packed
            and all(_references(folder, one).is_from_commit for one in (number, later))
        ]
    except StoreError:  # a damaged manifest's references are unknown, so leave this to `prune`
        return
    kept -= {number for number in superseded if delete_unless_leased(revision_path(folder, number))}
    spare = find_files(folder, *BAKED).difference(_references_of(current).files, *(mentioned[one] for one in kept))
    _remove(folder, not_cached(folder, spare))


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
    stored, candidates, leased = manifest_numbers(folder), find_files(folder, *BAKED), False
    kept = [_references_of(current), _references_of(current.base)]
    kept += (_references(folder, number) for number in stored if number >= first)
    for number in (number for number in stored if number < first):
        needs = _References(frozenset(), None, False)
        with suppress(StoreError):  # a damaged manifest is deleted too
            needs = _references(folder, number)
        if delete_unless_leased(revision_path(folder, number)):
            candidates.update(needs.files)
        else:
            kept, leased = [*kept, needs], True
    freed = _drop_commits(folder, first, {needs.edit_log for needs in kept})
    needed = set[str]().union(*(needs.files for needs in kept))
    journals = find_files(folder, JOURNALS) - needed
    if journals:  # a commit's reader leases the base manifest, which does not name the commit's journal
        candidates = (candidates | journals) - (journals if leased else _journals_of_commits(folder, current))
    for name in set(files.names(folder / edit_log.FOLDER, LOG_NAME)) - {needs.edit_log for needs in kept}:
        candidates |= find_files(folder, FileKind(f"{edit_log.FOLDER}/{name}", LOG_FILE))
    spare = not_cached(folder, candidates - needed)
    count, size = _remove(folder, (name for name in spare if files.exists(folder / name)))
    dropped = sorted(set(before) - set(kept_numbers(folder, current)))
    return Pruned(dropped, count + len(freed), size + sum(freed))


def sizes(folder: Path, current: Manifest) -> Sizes:
    own = _references_of(current).files
    history = (FileKind(subfolder, ".*") for subfolder in (REVISIONS, commits.HISTORY, JOURNALS.folder))
    past = not_cached(folder, find_files(folder, *BAKED, *history) - own)
    return Sizes(*(sum(files.size(folder / name) for name in names) for names in (own, past)))


def warn_of_long_history(folder: Path) -> None:
    world, history = sizes(folder, read_manifest(folder))
    if history > world:
        logging.getLogger("worldbake").warning(
            "warning: %s: its earlier revisions take %.1f MB, and the world itself %.1f MB. "
            "`worldbake prune --keep N`, or the service's route of that name, frees them and keeps every edit.",
            *(folder, history / 1e6, world / 1e6),
        )
