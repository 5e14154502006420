"""Replaying a world's edits and spells of weather on a new bake, before that is published."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

from worldbake_pipeline.bake.unlogged_spells import with_unlogged_spells
from worldbake_pipeline.bake.weather import Spell, apply_spell
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.edits.edited_voxels import EditedVoxels
from worldbake_pipeline.edits.growth import join_regions
from worldbake_pipeline.edits.growth_log import fit_growths
from worldbake_pipeline.edits.moved_ground import MovedEdits, fit_log
from worldbake_pipeline.edits.replay import replay_passes
from worldbake_pipeline.edits.replay_report import describe_obstacles, make_report
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import Manifest, RegionFile
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.recovery import LatestRevision, find_latest, rebake_advice, recovered_log
from worldbake_pipeline.store.reading.coverage import Coverage


def read_whole_log(folder: Path, found: LatestRevision, accept_loss: bool = False) -> list[edit_log.Entry]:
    """Every entry of a world's edit log. A log with gaps is refused, since replaying it would silently drop edits."""
    entries = recovered_log(folder, found)
    if (lost := entries.count(None)) and not accept_loss:
        raise InputError(
            f"{folder}: {lost:,} of its {len(entries):,} batches of edits cannot be made again: "
            f"their files are damaged, or an earlier release has pruned them. {rebake_advice(True)}"
        )
    return [entry or [] for entry in entries]


def _region_names(folder: Path) -> set[str]:
    return {f"regions/{name}" for name in files.names(folder / "regions", r"\d+_\d+-[0-9a-f]{16}\.h5")}


def with_regions(manifest: Manifest, regions: Iterable[RegionFile]) -> Manifest:
    return manifest.copy_with(None, regions=tuple(sorted(regions, key=lambda region: (region.z, region.x))))


def _kind_of(entry: edit_log.Entry) -> str:
    return "spell" if edit_log.spell_in(entry) else "growth" if edit_log.grown_in(entry) else "passes"


def replay_log(folder: Path, manifest: Manifest, entries: Sequence[edit_log.Entry], first: int = 0) -> Manifest:
    """Replay a log from the entry `first`, on a compacted revision that holds those before. No log is written.

    The revision must have, as baked, the regions that later entries grow. Each is held back until its entry.
    """
    earlier, edited = _region_names(folder), EditedVoxels.of(entries[:first])
    later = {region[:2] for entry in entries[first:] for region in edit_log.grown_in(entry)}
    baked = {(file.x, file.z): file for file in manifest.regions}
    manifest = with_regions(manifest, (file for corner, file in baked.items() if corner not in later))
    for kind, run in itertools.groupby(range(first, len(entries)), lambda at: _kind_of(entries[at])):
        positions = list(run)
        if kind == "passes":
            passes = entries[positions[0] : positions[-1] + 1]
            manifest, edited = replay_passes(folder, manifest, passes), edited.then(EditedVoxels.of(passes))
            continue
        for position in positions:
            if keys := edit_log.spell_in(entries[position]):
                manifest = apply_spell(folder, manifest, Spell(**keys), edited, position)
                # Each spell writes every region again, so a long history would otherwise fill the disk.
                for name in _region_names(folder) - earlier - {region.file for region in manifest.regions}:
                    files.remove_unless_open(folder / name)
            else:
                added = edit_log.grown_in(entries[position])
                grown = with_regions(manifest, (*manifest.regions, *(baked[region[:2]] for region in added)))
                manifest = join_regions(folder, grown, added)
    return manifest


def replay_changes(
    folder: Path, baked: Manifest, moved_edits: MovedEdits | None = None, accept_loss: bool = False
) -> Manifest:
    """Replay the changes of the folder's current world on a fresh bake. Needs the writer's lock.

    Without `moved_edits`, it refuses any that would not come out as they were made. The new log keeps every edit,
    even those that do not fit this bake.
    """
    entries = read_whole_log(folder, found := find_latest(folder), accept_loss)
    entries, assumed = with_unlogged_spells(folder, found, entries)
    if not entries:
        return baked
    entries = fit_growths(entries, Coverage.of(found.manifest) if found.manifest else None, Coverage.of(baked))
    fitted = fit_log(folder, entries, found.manifest if found.same_bake else None, baked, carry=moved_edits == "carry")
    if not moved_edits and (obstacles := describe_obstacles(fitted, assumed)):
        raise InputError(
            f"{folder}: nothing was published, because the new bake does not fit its changes:\n"
            + "".join(f"  {line}\n" for line in obstacles)
            + "Pass --moved-edits carry to move builds with their ground, or --moved-edits leave to keep their "
            "coordinates. Either accepts the rest."
        )
    manifest = replay_log(folder, baked, fitted.entries)
    report = make_report(fitted, moved_edits, edit_log.count_spells(manifest.log), assumed)
    return edit_log.with_log(folder, manifest.copy_with(None, replay=report), fitted.entries)
