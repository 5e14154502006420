"""Finding the latest revision of a world whose manifest or commits are damaged."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.store import files, legacy
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.commits import Commit
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, Manifest, with_commits
from worldbake_pipeline.store.format.manifest_files import manifest_numbers, read_manifest, read_revision, revision_path
from worldbake_pipeline.store.history import edit_log


class LatestRevision(NamedTuple):
    manifest: Manifest | None  # the latest revision that can be built from intact manifests and commits
    orphaned: list[Commit]  # later commits, which follow a damaged or missing one
    lost: list[int]  # later revisions that cannot be read at all
    intact: bool  # whether the world opens without repair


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


def with_following_commits(base: Manifest, known: dict[int, Commit]) -> Manifest:
    """Apply to a stored revision the longest unbroken chain of commits that follows it."""
    chain, parent = list[Commit](), base.fingerprint()
    while (commit := known.get(base.revision + len(chain) + 1)) and commit.parent == parent:
        chain.append(commit)
        parent = commit.fingerprint
    return with_commits(base, chain)


def find_latest(folder: Path) -> LatestRevision:
    with suppress(InputError, StoreError):
        return LatestRevision(read_manifest(folder), [], [], True)
    try:
        base: Manifest | None = read_revision(folder / MANIFEST_FILE)
    except StoreError:
        base = next(intact_manifests(folder), None)
    known = intact_commits(folder, base.revision if base else 0)
    manifest = with_following_commits(base, known) if base else None
    reached, pending = manifest.revision if manifest else 0, commits.pending_numbers(folder)
    begun = {*manifest_numbers(folder), *(number for pack in commits.pack_ranges(folder) for number in pack)}
    begun |= {*range(reached + 1 if manifest else min(pending, default=1), max(pending, default=0) + 1)}
    lost = sorted(number for number in begun if number > reached and number not in known)
    return LatestRevision(manifest, [known[number] for number in sorted(known) if number > reached], lost, False)


def has_changes(folder: Path, found: LatestRevision) -> bool:
    """Whether the world has, or may have, edits or weather since its bake."""
    if found.manifest and (found.manifest.log or found.intact):
        return bool(found.manifest.log)
    traces = commits.PENDING, commits.HISTORY, edit_log.FOLDER
    changed = any(files.names(folder / name, r"[^.].*") for name in traces) or legacy.has_pass_files(folder)
    return bool(found.orphaned or ((found.lost or not found.manifest) and changed))


def refuse_to_lose_changes(folder: Path) -> None:
    """A bake starts from the recipe, and so would drop the world's edits and weather."""
    if not has_changes(folder, found := find_latest(folder)):
        return
    log = found.orphaned[-1].log if found.orphaned else found.manifest.log if found.manifest else ()
    damage = "" if found.intact else f" It is also damaged. {files.REPAIR}"
    raise InputError(
        f"{folder}: has {edit_log.describe_changes(log) or 'changes'} since its bake, which a new bake would drop. "
        f"Pass --keep-changes to make its edits again on the new ground, or pass --discard-changes.{damage}"
    )


def recovered_log(folder: Path, found: LatestRevision) -> list[edit_log.Entry | None]:
    """Every entry of the latest revision's log, with None for each that neither the log nor a commit still has."""
    manifest = found.manifest
    entries = list(edit_log.read_log(folder, manifest)) if manifest else []
    if found.orphaned:
        last = found.orphaned[-1]
        name, count = last.edit_log, edit_log.edit_counts(last.log)["passes"]
        entries = entries if manifest and edit_log.log_name(manifest) == name else []
        entries += list(edit_log.stored_entries(folder, name, count))[len(entries) :]
    else:
        name = edit_log.log_name(manifest) or "" if manifest else ""
    if None in entries:
        for commit in intact_commits(folder, 0).values():
            if commit.edit_log == name and (position := edit_log.edit_counts(commit.log)["passes"] - 1) < len(entries):
                entries[position] = entries[position] or commit.passes
    latest = found.orphaned[-1].revision if found.orphaned else 0
    return entries + [None for number in found.lost if number > latest and has_changes(folder, found)]
