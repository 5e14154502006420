"""Mending a damaged world, by the way that changes it least.

1. A lost manifest comes back from `revisions/`, and the commits after it from `pending/` and `history/`.
2. Lost region files come back from an earlier revision's, with the commits since laid over them.
3. Failing that, the world's recipe is baked again, and its edits are replayed.
"""

from collections.abc import Callable
from pathlib import Path

from worldbake_pipeline.bake.maintenance import draw_preview
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.edits.replay import replay_entries
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.manifest import (
    MANIFEST_FILE,
    Manifest,
    named_files,
    publish,
    refuse_newer,
    write_manifest,
)
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import compact, flatten
from worldbake_pipeline.store.history.recovery import (
    LatestRevision,
    find_latest,
    intact_commits,
    intact_manifests,
    recovered_log,
    with_following_commits,
)


def _is_intact(folder: Path, manifest: Manifest) -> bool:
    try:
        for stored in named_files(manifest):
            files.verify(folder, stored)
    except StoreError:
        return False
    return True


def _rebuild_from_earlier_files(folder: Path, wanted: Manifest) -> Manifest | None:
    """The same revision, made of an earlier one's files and the commits since, if all of those are whole."""
    known = intact_commits(folder, 0)
    for base in intact_manifests(folder):
        reached = with_following_commits(
            base, {number: commit for number, commit in known.items() if number <= wanted.revision}
        )
        is_same = (reached.revision, reached.fingerprint()) == (wanted.revision, wanted.fingerprint())
        if is_same and _is_intact(folder, reached):
            return reached
    return None


def _replay_stranded(folder: Path, found: LatestRevision, manifest: Manifest) -> Manifest:
    """Commits that have lost their parent cannot be laid over anything, so their edits are made again."""
    return replay_entries(folder, flatten(folder, manifest), [commit.passes for commit in found.orphaned])[0]


def require_world_folder(folder: Path) -> None:
    refuse_newer(folder)
    if not (files.exists(folder / MANIFEST_FILE) or next(intact_manifests(folder), None)):
        raise InputError(f"{folder}: not a world: it has no {MANIFEST_FILE}, and no revision to take one from")


def repair_world(folder: Path, accept_loss: bool, rebake: Callable[[Manifest], None]) -> list[str]:
    """Returns a line for each thing that it did. Needs the writer's lock.

    `rebake` must bake a manifest's recipe into the folder, and keep its changes.
    """
    found, done = find_latest(folder), list[str]()
    if not (manifest := found.manifest):
        raise StoreError(
            f"{folder}: neither {MANIFEST_FILE} nor any file in revisions/ can be read, so its recipe is unknown. "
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
    whole = manifest if _is_intact(folder, manifest) else _rebuild_from_earlier_files(folder, manifest)
    if found.orphaned or found.lost or logged != entries or lost:
        log = edit_log.log_name(manifest)
        if whole and found.orphaned and (not log or found.orphaned[0].edit_log == log):  # they belong to this bake
            mended = _replay_stranded(folder, found, whole)
        elif whole and not found.orphaned:
            mended = flatten(folder, whole)
        else:  # its files will not do, and only its recipe and its log are of use
            mended, whole = manifest.copy_with(None), None
        manifest = publish(folder, edit_log.with_log(folder, mended, [entry or [] for entry in entries]), always=True)
        done.append(f"Wrote its log of edits again, as revision {manifest.revision}.")
    elif whole and (whole is not manifest or not found.intact):
        if whole is manifest and not whole.uncompacted:
            write_manifest(folder, whole)
        else:
            compact(folder, whole)
        done.append(f"Restored {MANIFEST_FILE if whole is manifest else 'its files'} at revision {manifest.revision}.")
    elif whole:
        compact(folder, whole)
    if not whole:
        rebake(manifest)
        return [*done, "Baked its recipe again."]
    for number in commits.pending_numbers(folder):
        files.remove(commits.pending_path(folder, number))
    if done:
        draw_preview(folder)
    return done
