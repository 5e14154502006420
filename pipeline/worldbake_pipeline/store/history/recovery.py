"""Finding the latest revision of a world, and its edit log, when its manifests or commits are damaged."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.store import files, legacy
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.commits import Commit
from worldbake_pipeline.store.format.head import Head, read_head
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, Manifest, with_commits
from worldbake_pipeline.store.format.manifest_files import (
    manifest_numbers,
    read_manifest,
    read_revision,
    revision_path,
)
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.log_recovery import (
    LOG_NAME,
    describe_gaps,
    entry_count,
    fill_gaps,
    filled_log,
    intact_commits,
    intact_manifests,
    log_files,
    stored_length,
)


class LatestRevision(NamedTuple):
    manifest: Manifest | None  # the latest revision that can be built from intact manifests and commits
    orphaned: list[Commit]  # later commits, which follow a damaged or missing one
    head: Head  # what is known of the latest revision of all
    intact: bool  # whether the world opens without repair

    @property
    def log(self) -> edit_log.Log:
        return self.head.log

    @property
    def is_reached(self) -> bool:
        """Whether `manifest` is the latest revision."""
        return self.manifest is not None and self.manifest.revision == self.head.revision

    @property
    def same_bake(self) -> bool:
        """Whether `manifest` is known to be of the latest revision's bake."""
        return self.manifest is not None and self.manifest.ground == self.head.ground


def with_following_commits(base: Manifest, known: dict[int, Commit]) -> Manifest:
    """Apply to a stored revision the longest unbroken chain of commits that follows it."""
    chain, parent = list[Commit](), base.fingerprint()
    while (commit := known.get(base.revision + len(chain) + 1)) and commit.parent == parent:
        chain.append(commit)
        parent = commit.fingerprint
    return with_commits(base, chain)


def _newest_log(folder: Path, known: Head) -> str | None:
    """The log of the last known revision, unless one that no revision names was written after it."""
    named = set(map(edit_log.log_name, intact_manifests(folder)))
    named |= {commit.edit_log for commit in intact_commits(folder, 0).values()}

    def written(name: str | None) -> float:
        paths = [revision_path(folder, known.revision)] * (name == known.edit_log)
        paths += log_files(folder, name).values() if name else ()
        return max((files.modified(path) for path in paths if files.exists(path)), default=0)

    return max([known.edit_log, *sorted(set(files.names(folder / edit_log.FOLDER, LOG_NAME)) - named)], key=written)


def _infer_head(folder: Path, known: Head, last: int) -> Head:
    """The latest revision, if no file describes it: from the last one known, the logs, and the names of lost files."""
    name, pending = _newest_log(folder, known), commits.pending_numbers(folder)
    before = entry_count(known.log) if known.edit_log in (name, None) else 0
    packed = sum(number > known.revision for pack in commits.pack_ranges(folder) for number in pack)
    count = max(before + packed, stored_length(folder, name) if name else 0)
    count += len(range(max(known.revision + 1, pending[0]), pending[-1] + 1)) if pending else 0
    if not (count or known.revision) and legacy.has_pass_files(folder):
        count = 1  # only manifests could say in which order they come
    if (name, count, last) == (known.edit_log, before, known.revision):
        return known
    edits = edit_log.counts_after({}, list(edit_log.stored_entries(folder, name, count)))
    spells = (counts for counts in known.log if counts.get("kind") != edit_log.KIND and name == known.edit_log)
    log = (*[edits] * bool(count), *spells)
    return Head(revision=max(last, known.revision + 1), ground=None, log=log, edit_log=name)


def _only_adds_entries(manifest: Manifest, head: Head) -> bool:
    """Whether each revision after a manifest has added an entry to its log, so that none can have been a bake."""
    added = entry_count(head.log) - entry_count(manifest.log)
    return edit_log.log_name(manifest) in (head.edit_log, None) and added >= head.revision - manifest.revision


def find_latest(folder: Path) -> LatestRevision:
    with suppress(InputError, StoreError):
        return LatestRevision(current := read_manifest(folder), [], Head.of(current), True)
    stored = [next(intact_manifests(folder), None)]
    with suppress(StoreError):
        stored.insert(0, read_revision(folder / MANIFEST_FILE))
    base = max(filter(None, stored), key=lambda one: one.revision, default=None)
    known = intact_commits(folder, base.revision if base else 0)
    manifest = with_following_commits(base, known) if base else None
    orphaned = [known[number] for number in sorted(known) if number > (manifest.revision if manifest else 0)]

    heads = [Head(revision=0, ground=None, log=(), edit_log=None)]
    if manifest:
        heads = [Head.of(manifest).model_copy(update={"edit_log": edit_log.log_name(manifest)})]
    heads += filter(None, [noted := read_head(folder)])
    heads += (Head(revision=one.revision, ground=None, log=one.log, edit_log=one.edit_log) for one in orphaned[-1:])
    head, pending = max(heads, key=lambda one: one.revision), commits.pending_numbers(folder)
    last = max(
        [head.revision, *manifest_numbers(folder), *(pack[-1] for pack in commits.pack_ranges(folder)), *pending]
    )
    if head.revision < last or not (head.revision in pending or (noted and noted.revision == last)):
        head = _infer_head(folder, head, last)
    if manifest and head.ground is None and _only_adds_entries(manifest, head):
        head = head.model_copy(update={"ground": manifest.ground})
    return LatestRevision(manifest, orphaned, head, False)


def recovered_log(folder: Path, found: LatestRevision) -> list[edit_log.Entry | None]:
    """Every entry of the latest revision's log, with None for each that no file has any more."""
    manifest, name = found.manifest, found.head.edit_log
    if manifest and found.is_reached:
        return filled_log(folder, manifest)
    entries = list(edit_log.stored_entries(folder, name, entry_count(found.log)))
    if manifest and edit_log.log_name(manifest) == name:
        own = list(edit_log.read_log(folder, manifest))
        entries[: len(own)] = own
    return fill_gaps(folder, name, entries)


def rebake_advice(has_gaps: bool) -> str:
    flags, edits = ("--keep-changes --accept-loss", "other edits") if has_gaps else ("--keep-changes", "edits")
    return f"`worldbake bake RECIPE --out DIR {flags}` makes its {edits} again on a new bake."


def refuse_to_lose_changes(folder: Path) -> None:
    """A bake starts from the recipe, and so would drop the world's edits and weather."""
    if not (found := find_latest(folder)).log:
        return
    advice = "Pass --keep-changes to make its edits again on the new ground, or pass --discard-changes."
    if not found.intact and None in (entries := recovered_log(folder, found)):
        advice = f"No file has {describe_gaps(entries)} any more. {rebake_advice(True)}"
    elif not found.intact and found.same_bake:
        advice += f" It is also damaged. {files.REPAIR}"
    changes = edit_log.describe_changes(found.log) or "changes"
    raise InputError(f"{folder}: has {changes} since its bake, which a new bake would drop. {advice}")


def damaged_history(folder: Path) -> list[Path]:
    """The files in `revisions/` and `history/` whose contents are damaged."""
    manifests = [revision_path(folder, number) for number in manifest_numbers(folder)]
    damaged = []
    for path in manifests + [commits.pack_path(folder, pack) for pack in commits.pack_ranges(folder)]:
        try:
            read_revision(path) if path.suffix == ".json" else files.read_lines(path)
        except StoreError:
            with suppress(StoreError):  # one that was just pruned, or that may not be read, is not damaged
                files.read(path)
                damaged.append(path)
    return damaged
