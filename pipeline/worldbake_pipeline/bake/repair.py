"""Mending a damaged world, by the way that changes it least.

1. A lost manifest comes back from `revisions/`, and the commits after it from `pending/` and `history/`.
2. Lost region files come back from an earlier revision's, with the commits since laid over them.
3. Failing that, the world's recipe is baked again, and its edits are replayed.
"""

from collections.abc import Callable
from pathlib import Path

from worldbake_pipeline.bake.maintenance import draw_preview
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.edits.replay import replayed
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.manifest import NAME, Manifest, named_files, publish, refuse_newer, swap
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import flattened, fold
from worldbake_pipeline.store.history.recovery import (
    Found,
    carried_on,
    find_latest,
    recovered_log,
    whole_commits,
    whole_manifests,
)


def _is_whole(folder: Path, manifest: Manifest) -> bool:
    try:
        for stored in named_files(manifest):
            files.verify(folder, stored)
    except StoreError:
        return False
    return True


def _from_earlier_files(folder: Path, wanted: Manifest) -> Manifest | None:
    """The same revision, made of an earlier one's files and the commits since, if all of those are whole."""
    known = whole_commits(folder, 0)
    for base in whole_manifests(folder):
        reached = carried_on(base, {number: commit for number, commit in known.items() if number <= wanted.revision})
        is_same = (reached.revision, reached.fingerprint()) == (wanted.revision, wanted.fingerprint())
        if is_same and _is_whole(folder, reached):
            return reached
    return None


def _with_stranded(folder: Path, found: Found, manifest: Manifest) -> Manifest:
    """Commits that have lost their parent cannot be laid over anything, so their edits are made again."""
    return replayed(folder, flattened(folder, manifest), [commit.passes for commit in found.stranded])[0]


def refuse_other_folders(folder: Path) -> None:
    refuse_newer(folder)
    if not (files.exists(folder / NAME) or next(whole_manifests(folder), None)):
        raise InputError(f"{folder}: not a world: it has no {NAME}, and no revision to take one from")


def repair_world(folder: Path, accept_loss: bool, rebake: Callable[[Manifest], None]) -> list[str]:
    """Returns a line for each thing that it did. Needs the writer's lock.

    `rebake` must bake a manifest's recipe into the folder, and keep its changes.
    """
    found, done = find_latest(folder), list[str]()
    if not (manifest := found.manifest):
        raise StoreError(
            f"{folder}: neither {NAME} nor any file in revisions/ can be read, so its recipe is unknown. "
            "Bake that into the folder with --keep-changes."
        )
    logged, entries = list(edit_log.read_log(folder, manifest)), recovered_log(folder, found)
    if lost := entries.count(None):
        loss = f"{lost:,} of its {len(entries):,} batches of edits"
        if not accept_loss:
            raise StoreError(
                f"{folder}: no file has {loss} any more. Bring the damaged files back from a backup, "
                "or run `worldbake repair --accept-loss` to go on without them."
            )
        done.append(f"Went on without {loss}.")
    # The revision in files that are all undamaged, or None.
    whole = manifest if _is_whole(folder, manifest) else _from_earlier_files(folder, manifest)
    if found.stranded or found.lost or logged != entries or lost:
        log = edit_log.log_name(manifest)
        if whole and found.stranded and (not log or found.stranded[0].edit_log == log):  # they belong to this bake
            mended = _with_stranded(folder, found, whole)
        elif whole and not found.stranded:
            mended = flattened(folder, whole)
        else:  # its files will not do, and only its recipe and its log are of use
            mended, whole = manifest.over(None), None
        manifest = publish(folder, edit_log.with_log(folder, mended, [entry or [] for entry in entries]), always=True)
        done.append(f"Wrote its log of edits again, as revision {manifest.revision}.")
    elif whole and (whole is not manifest or not found.sound):
        if whole is manifest and not whole.unfolded:
            swap(folder, whole)
        else:
            fold(folder, whole)
        done.append(f"Restored {NAME if whole is manifest else 'its files'} at revision {manifest.revision}.")
    elif whole:
        fold(folder, whole)
    if not whole:
        rebake(manifest)
        return [*done, "Baked its recipe again."]
    for number in commits.pending_numbers(folder):
        files.remove(commits.pending_path(folder, number))
    if done:
        draw_preview(folder)
    return done
