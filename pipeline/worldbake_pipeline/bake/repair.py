"""Repairing a damaged world by the least invasive method that works.

1. A lost manifest is restored from `revisions/`, and the commits after it from `pending/` and `history/`.
2. Lost region files are rebuilt from an earlier revision's files and the commits since.
3. Failing that, the world's recipe is baked again, and its edits are replayed.
"""

from collections.abc import Callable
from pathlib import Path

from worldbake_pipeline.bake.maintenance import draw_preview
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.edits.replay import replay_entries
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, Manifest, named_files
from worldbake_pipeline.store.format.manifest_files import refuse_newer
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import compact, flatten
from worldbake_pipeline.store.history.publishing import publish, write_manifest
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
    """Rebuild a revision from an earlier one's files and the commits since, or return None if any is damaged."""
    known = {number: commit for number, commit in intact_commits(folder, 0).items() if number <= wanted.revision}
    for base in intact_manifests(folder):
        reached = with_following_commits(base, known)
        is_same = (reached.revision, reached.fingerprint()) == (wanted.revision, wanted.fingerprint())
        if is_same and _is_intact(folder, reached):
            return reached
    return None


def _replay_stranded(folder: Path, found: LatestRevision, manifest: Manifest) -> Manifest:
    """Replay the edits of commits whose parent is lost, since their patches have nothing to apply to."""
    return replay_entries(folder, flatten(folder, manifest), [commit.passes for commit in found.orphaned])[0]


def require_world_folder(folder: Path) -> None:
    refuse_newer(folder)
    if not (files.exists(folder / MANIFEST_FILE) or next(intact_manifests(folder), None)):
        raise InputError(f"{folder}: not a world: it has no {MANIFEST_FILE}, and no revision to take one from")


def repair_world(folder: Path, accept_loss: bool, rebake: Callable[[Manifest], None]) -> list[str]:
    """Repair a world, and return a line for each action taken. Needs the writer's lock.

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
    # The revision with only undamaged files, or None.
    intact = manifest if _is_intact(folder, manifest) else _rebuild_from_earlier_files(folder, manifest)
    if found.orphaned or found.lost or logged != entries or lost:
        log = edit_log.log_name(manifest)
        if intact and found.orphaned and (not log or found.orphaned[0].edit_log == log):  # they belong to this bake
            repaired = _replay_stranded(folder, found, intact)
        elif intact and not found.orphaned:
            repaired = flatten(folder, intact)
        else:  # its files are unusable, so only its recipe and its log are kept
            repaired, intact = manifest.copy_with(None), None
        manifest = publish(folder, edit_log.with_log(folder, repaired, [entry or [] for entry in entries]), always=True)
        done.append(f"Wrote its log of edits again, as revision {manifest.revision}.")
    elif intact and (intact is not manifest or not found.intact):
        if intact is manifest and not intact.uncompacted:
            write_manifest(folder, intact)
        else:
            compact(folder, intact)
        done.append(f"Restored {MANIFEST_FILE if intact is manifest else 'its files'} at revision {manifest.revision}.")
    elif intact:
        compact(folder, intact)
    if not intact:
        rebake(manifest)
        return [*done, "Baked its recipe again."]
    for number in commits.pending_numbers(folder):
        files.remove(commits.pending_path(folder, number))
    if done:
        draw_preview(folder)
    return done
