"""Restoring the lost entries of an edit log from their other copies, in commits and manifests."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store import files, legacy
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.commits import Commit
from worldbake_pipeline.store.format.head import read_head
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.manifest_files import manifest_numbers, read_revision, revision_path
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.edit_log import Entry, Log
from worldbake_pipeline.store.reading.coverage import Coverage

LOG_NAME, LOG_FILE = r"[0-9a-f]{16}", r"\d{6,}\.jsonl\.gz"


def intact_manifests(folder: Path) -> Iterator[Manifest]:
    """Newest first."""
    for number in reversed(manifest_numbers(folder)):
        with suppress(StoreError):
            yield read_revision(revision_path(folder, number))


def intact_commits(folder: Path, after: int) -> dict[int, Commit]:
    """Every readable commit after a revision, by revision."""
    paths = [commits.pack_path(folder, pack) for pack in commits.pack_ranges(folder) if pack.stop > after + 1]
    found = dict[int, Commit]()
    for path in paths + [commits.pending_path(folder, number) for number in commits.pending_numbers(folder)]:
        with suppress(StoreError):
            found |= {commit.revision: commit for commit in commits.read_commits(path) if commit.revision > after}
    return found


def entry_count(log: Log) -> int:
    return edit_log.edit_counts(log)["passes"]


def log_files(folder: Path, name: str) -> dict[int, Path]:
    """A log's files in order, by the number of the first entry in each."""
    home = folder / edit_log.FOLDER / name
    return dict(sorted((int(file.partition(".")[0]), home / file) for file in files.names(home, LOG_FILE)))


def stored_length(folder: Path, name: str) -> int:
    """The number of entries in a log's files. If the last file is damaged, it counts as one."""
    for first, path in reversed(log_files(folder, name).items()):
        with suppress(StoreError):
            return first + len(files.read_lines(path))
        return first + 1
    return 0


def _growths(manifests: Sequence[Manifest]) -> Iterator[tuple[int, Entry]]:
    """The position and entry of each growth whose revisions before and after are among these, newest first."""
    for later, earlier in itertools.pairwise(manifests):
        follows = entry_count(later.log) == entry_count(earlier.log) + 1
        if follows and (added := Coverage.of(later).beyond(Coverage.of(earlier))):
            yield entry_count(earlier.log), edit_log.growth_entry(added)


def fill_gaps(folder: Path, name: str | None, entries: Sequence[Entry | None]) -> list[Entry | None]:
    """A log's entries, with each None replaced if the entry has another copy."""
    if None not in entries:
        return list(entries)
    made = [commit for commit in intact_commits(folder, 0).values() if commit.edit_log == name]
    manifests = [manifest for manifest in intact_manifests(folder) if manifest.edit_log == name]
    logs = [one.log for one in (*made, *manifests, read_head(folder)) if one and one.edit_log == name]
    copies = dict(filter(None, map(edit_log.last_spell, logs))) | dict(_growths(manifests))
    copies |= {entry_count(commit.log) - 1: commit.passes for commit in made}
    return [copies.get(position) if entry is None else entry for position, entry in enumerate(entries)]


def filled_log(folder: Path, manifest: Manifest) -> list[Entry | None]:
    return fill_gaps(folder, edit_log.log_name(manifest), list(edit_log.read_log(folder, manifest)))


def mend_log(folder: Path, name: str, count: int, accept_loss: bool = False) -> bool:
    """Rewrite a log of `count` entries or more, if that closes a gap. Returns whether. Needs the writer's lock.

    With `accept_loss`, an entry that has no other copy becomes an empty one.
    """
    stored = list(edit_log.stored_entries(folder, name, max(count, stored_length(folder, name))))
    mended = [[] if entry is None and accept_loss else entry for entry in fill_gaps(folder, name, stored)]
    if mended == stored:
        return False
    edit_log.append(folder, name, 0, mended)
    for path in (path for first, path in log_files(folder, name).items() if first):
        files.remove(path)
    return True


def secure_entries(folder: Path, made: Sequence[Commit]) -> None:
    """Before some commits of one log are deleted, make sure that they are not the last copies of their entries."""
    name, first, count = made[0].edit_log, entry_count(made[0].log) - 1, entry_count(made[-1].log)
    stored = log_files(folder, name)
    if holders := [start for start in stored if start <= first]:
        with suppress(StoreError):
            if holders[-1] + len(files.read_lines(stored[holders[-1]])) >= count:
                return
    mend_log(folder, name, count)


def is_gap_damage(folder: Path, manifest: Manifest) -> bool:
    """Whether a gap in a revision's log means damage. The first releases kept no log, and pruned their passes."""
    if legacy.pass_log_name(edit_log.edit_counts(manifest.log)):
        return False
    count = entry_count(manifest.log) - len(manifest.uncompacted.commits if manifest.uncompacted else ())
    stored = edit_log.stored_entries(folder, manifest.edit_log, count, missing := object())
    return any(entry is missing for entry in stored) or not legacy.has_pass_files(folder)


def describe_gaps(entries: Sequence[Entry | None]) -> str:
    return f"{entries.count(None):,} of its {len(entries):,} batches of edits"
