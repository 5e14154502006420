"""Repairing a damaged world by the least invasive method that works.

1. A lost manifest is restored from `revisions/`, and the commits after it from `pending/` and `history/`.
2. Lost region files are rebuilt from an earlier revision's files and the commits since.
3. Failing that, the world's recipe is baked again and its log is replayed, and the result must prove to be the same.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from worldbake_pipeline.bake.inputs import restore_inputs
from worldbake_pipeline.bake.maintenance import draw_preview
from worldbake_pipeline.bake.rebuilding import CannotRebuild, Rebuilder
from worldbake_pipeline.bake.replay import replay_log
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.edits.growth_log import logged_areas
from worldbake_pipeline.edits.stale_maps import mend_stale_maps
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import BAKE_CACHE
from worldbake_pipeline.store.format import commits
from worldbake_pipeline.store.format.head import record_head
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, Manifest
from worldbake_pipeline.store.format.manifest_files import ACCEPT_LOSS, read_manifest, refuse_newer, revision_path
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import compact, flatten
from worldbake_pipeline.store.history.log_recovery import (
    describe_gaps,
    entry_count,
    filled_log,
    intact_manifests,
    mend_log,
)
from worldbake_pipeline.store.history.publishing import publish, write_manifest
from worldbake_pipeline.store.history.recovery import (
    LatestRevision,
    damaged_history,
    find_latest,
    rebake_advice,
    recovered_log,
)
from worldbake_pipeline.store.inventory import NAMED_BY_MANIFESTS, FileKind, find_files
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.task_records import CACHE_FILE
from worldbake_pipeline.store.writer import is_world_folder


def require_world_folder(folder: Path) -> None:
    refuse_newer(folder)
    if not is_world_folder(folder):
        raise InputError(f"{folder}: not a world: it has no {MANIFEST_FILE}, and no revision to take one from")


@contextmanager
def _undoing_failure(folder: Path) -> Iterator[None]:
    """Delete the files that a failed attempt has added."""

    def listing() -> set[str]:
        return find_files(folder, *NAMED_BY_MANIFESTS, FileKind(BAKE_CACHE, CACHE_FILE))

    before = listing()
    try:
        yield
    except (InputError, StoreError):
        files.remove_all(folder, listing() - before)
        raise


def _of_latest_bake(folder: Path, found: LatestRevision) -> list[Manifest]:
    """The revisions that can be read and are of the latest one's bake, newest first."""
    readable = itertools.chain(filter(None, [found.manifest]), intact_manifests(folder))
    return [manifest for manifest in readable if manifest.ground == found.head.ground]


def _describe_losses(folder: Path, found: LatestRevision, entries: Sequence[edit_log.Entry | None]) -> list[str]:
    losses = [describe_gaps(entries)] * (None in entries)
    if found.manifest and not found.is_reached and not _of_latest_bake(folder, found):
        losses.append(f"the recipe of revision {found.head.revision} (that of {found.manifest.revision} is kept)")
    return losses


def _replay_lost_revisions(rebuilder: Rebuilder, earlier: list[Manifest], entries: list[edit_log.Entry]) -> Manifest:
    """The latest revision's contents, from the newest `earlier` one that its log continues, or else from the bake.

    The bake also covers any land that the log has grown or edited since.
    """
    folder, areas = rebuilder.folder, [area.clipped(earlier[0].window) for area in logged_areas(entries)]
    for manifest in (manifest for manifest in earlier if all(map(Coverage.of(manifest).covers, areas))):
        if (own := [entry or [] for entry in filled_log(folder, manifest)]) == entries[: len(own)]:
            return replay_log(folder, flatten(folder, rebuilder.with_whole_files(manifest, entries)), entries, len(own))
    return replay_log(folder, rebuilder.as_baked(earlier[0], areas), entries)


def _rebuild_latest(
    rebuilder: Rebuilder, found: LatestRevision, entries: list[edit_log.Entry], accept_loss: bool
) -> Manifest:
    if not found.manifest:
        raise CannotRebuild(f"neither {MANIFEST_FILE} nor any file in revisions/ can be read, so its recipe is unknown")
    if found.is_reached:
        return rebuilder.with_whole_files(found.manifest, entries)
    rebuilt = _replay_lost_revisions(rebuilder, _of_latest_bake(rebuilder.folder, found) or [found.manifest], entries)
    if (lost := edit_log.count_spells(found.log) - edit_log.count_spells(rebuilt.log)) > 0 and not accept_loss:
        raise StoreError(f"{rebuilder.folder}: no file has {lost:,} of its spells of weather any more. {ACCEPT_LOSS}")
    return rebuilt


def _mend_logs(folder: Path, current: Manifest, accept_loss: bool) -> bool:
    """Close what gaps can be closed in the log of each kept revision. Returns whether there were any."""
    edit_log.migrate(folder, current)
    counts = {edit_log.log_name(current): entry_count(current.log)}
    for manifest in intact_manifests(folder):
        if manifest.edit_log == edit_log.log_name(manifest):  # not one that is still in pass files
            counts[manifest.edit_log] = max(counts.get(manifest.edit_log, 0), entry_count(manifest.log))
    return sum(mend_log(folder, name, count, accept_loss) for name, count in counts.items() if name) > 0


def _publish_rebuilt(
    folder: Path, found: LatestRevision, rebuilt: Manifest, entries: list[edit_log.Entry]
) -> list[str]:
    if not (found.manifest and found.is_reached):
        revision = publish(folder, edit_log.with_log(folder, rebuilt, entries), always=True).revision
        return [f"Replayed its log of edits, as revision {revision}."]
    if rebuilt.fingerprint() != found.manifest.fingerprint():  # other files, or an accepted loss
        revision = publish(folder, edit_log.with_log(folder, rebuilt, entries), always=True).revision
        return [f"Restored its files, as revision {revision}."]
    if rebuilt.uncompacted or (found.intact and rebuilt is found.manifest):
        compact(folder, rebuilt)
    else:
        write_manifest(folder, rebuilt)
    restored = "its files" if rebuilt is not found.manifest else None if found.intact else MANIFEST_FILE
    return [f"Restored {restored} at revision {rebuilt.revision}."] if restored else []


def _clear_damaged_history(folder: Path, current: Manifest) -> Iterator[str]:
    for number in commits.pending_numbers(folder):
        files.remove(commits.pending_path(folder, number))
    for path in damaged_history(folder):
        if path == revision_path(folder, current.revision):
            write_manifest(folder, current)
            yield f"Restored {path.parent.name}/{path.name}."
        else:
            files.remove(path)
            yield f"Dropped {path.parent.name}/{path.name}, which was damaged. Only earlier revisions needed it."


def repair_world(rebuilder: Rebuilder, accept_loss: bool) -> list[str]:
    """Repair a world, and return a line for each action taken. Needs the writer's lock."""
    found = find_latest(folder := rebuilder.folder)
    recovered = recovered_log(folder, found)
    if (losses := _describe_losses(folder, found, recovered)) and not accept_loss:
        advice = ACCEPT_LOSS if found.manifest else rebake_advice(True)
        raise StoreError(f"{folder}: no file has {' or '.join(losses)} any more. {advice}")
    entries, done = [entry or [] for entry in recovered], [f"Went on without {loss}." for loss in losses]
    try:
        with _undoing_failure(folder):
            rebuilt = _rebuild_latest(rebuilder, found, entries, accept_loss)
    except CannotRebuild as reason:
        advice = rebake_advice(None in recovered)
        raise StoreError(f"{folder}: cannot be repaired, and is unchanged: {reason}. {advice}") from None
    if rebuilder.baked:
        done.append("Baked its recipe again, and proved that the ground is the same.")
        if not losses and not all(entries):
            done.append("The rebuilt regions lack the edits whose loss was accepted earlier.")
    done += _publish_rebuilt(folder, found, rebuilt, entries)
    record_head(folder, current := read_manifest(folder))
    if _mend_logs(folder, current, accept_loss):
        done.append("Wrote its log of edits again.")
    done += _clear_damaged_history(folder, current)
    restored, lost = restore_inputs(folder, current)
    done += (f"Copied {name} into the world again." for name in restored)
    if mend_stale_maps(folder):
        done.append("Brought its maps up to date with its edits.")
    if done:
        draw_preview(folder)
    if lost:
        advice = f"Put the original back where its recipe names it, and repair again. Otherwise {rebake_advice(False)}"
        raise StoreError("\n".join([*done, f"{folder}: its ground is whole, but {', '.join(lost)} is lost. {advice}"]))
    return done
