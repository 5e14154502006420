"""One update: find the columns whose land has changed, merge them into a journal, and apply that."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.sidecar import SIDECAR, checksum, files_in, read_sidecar, sidecar_bytes
from worldbake_pipeline.export.update.base import BASE, base_fields, rebuild_base
from worldbake_pipeline.export.update.database import transaction
from worldbake_pipeline.export.update.earlier import Earlier
from worldbake_pipeline.export.update.folder import HeldFolder, held_folder
from worldbake_pipeline.export.update.host import ChunkChanges, Host, SavedMap
from worldbake_pipeline.export.update.journal import BACKUPS, STAGE, UpdateJournal, content_of, new_journal, next_backup
from worldbake_pipeline.export.update.land_hashes import land_hashes
from worldbake_pipeline.export.update.report import Findings, UpdateReport
from worldbake_pipeline.export.update.tiles import TileUpdate, tiles_of, update_tile
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store import files
from worldbake_pipeline.store.history.revisions import open_revision

# Writes what every export has into its folder, and returns those fields of the sidecar.
Describe = Callable[[Export], SidecarFields]


def _rebuilt_base(host: type[Host], export: Export, folder: HeldFolder, sidecar: SidecarFields) -> tuple[Path, int]:
    """For an export that has no base: one in the scratch folder, and the sea level that it was made with."""
    revision, out = sidecar["revision"], folder.saved.folder
    if not (world := open_revision(export.world.path, revision)):
        raise InputError(
            f"{out}: has no {BASE}, so an update needs the revision that it was exported from, {revision}. "
            f"{export.world.path} has no such revision, or it has been pruned."
        )
    with world:
        if not (export.window.clipped(world.manifest.window) == export.window and world.baked):
            raise InputError(f"{out}: was not exported from revision {revision} of {world.path}, which is smaller")
        earlier = dataclasses.replace(export, world=world, listener=lambda *_: None)
        rebuild_base(host(earlier, folder.saved, sidecar, as_exported=True), folder.scratch / BASE)
        return folder.scratch / BASE, world.sea_level


def _merge_map(
    host: Host, base: Path, hashes: dict[Window, int], journal: UpdateJournal, reset: bool
) -> tuple[Findings, list[Window]]:
    """Fill in the journal's chunks. Returns what was found, and the columns that were due."""
    with transaction(base) as database:
        recorded = dict(database.execute("SELECT pos, hash FROM columns"))
    findings, requested = Findings(), host.requested()
    due = {column for column, value in hashes.items() if recorded.get(host.key(column.x, column.z)) != value}
    due |= hashes.keys() & set(requested)

    def record(changes: ChunkChanges, played: dict[int, bytes], written: dict[int, bytes]) -> None:
        journal.add("map", ((key, played.get(key), data) for key, data in changes.map.items()))
        journal.add("blocks", ((key, written.get(key), data) for key, data in changes.base.items()))
        findings.add(changes.findings)

    def update(columns: list[Window]) -> TileUpdate:
        return update_tile(host, columns, due, base, reset)

    def ours() -> set[int]:
        with transaction(base) as database:
            before = {key: True for (key,) in database.execute("SELECT pos FROM blocks")}
        return {key for key, exists in (before | journal.exists_after("blocks")).items() if exists}

    tiles = tiles_of(host, [column for column in hashes if reset or column in due])
    for made, columns in zip(host.export.each(update, tiles), tiles, strict=True):
        record(*made)
        for column in columns:
            key, value = host.key(column.x, column.z), None if column in made.changes.unfinished else hashes[column]
            journal.add("columns", [(key, recorded.get(key), value)])
    last = host.tidy(ours)
    record(last, host.saved.read(list(last.map)), {})
    return findings, sorted(due)


def _own_files(out: Path) -> dict[str, Path]:
    return {name: path for name, path in files_in(out).items() if name != SIDECAR and not name.startswith(STAGE)}


def _is_unplayed(out: Path, hashes: dict[str, str]) -> bool:
    found = _own_files(out)
    return found.keys() <= hashes.keys() and all(checksum(path) == hashes[name] for name, path in found.items())


def _record_as_unplayed(saved: SavedMap) -> None:
    """Take the updated files for the export's own, so that it can still be downloaded or replaced."""
    sidecar = read_sidecar(out := saved.folder) or {}
    ours = {*sidecar["files"], BASE, *(path.relative_to(out).as_posix() for path in saved.files())}
    found = {name: path for name, path in _own_files(out).items() if name in ours or name.startswith(BACKUPS)}
    files.replace(out / SIDECAR, sidecar_bytes(sidecar, {name: checksum(path) for name, path in found.items()}))


def run_update(
    export: Export, saved: SavedMap, host_type: type[Host], describe: Describe, reset: bool, dry_run: bool
) -> UpdateReport:
    """Merge an export into the world in `saved.folder`."""
    out = saved.folder
    with held_folder(saved, dry_run) as folder:
        sidecar = read_sidecar(out) or {}
        earlier, was_unplayed = Earlier.of(out, sidecar, export.settings.format), _is_unplayed(out, sidecar["files"])
        then, now = earlier.settings(saved, export.settings, folder.scratch)
        export = dataclasses.replace(export, settings=now, folder=folder.scratch / "files")
        if earlier.base:
            earlier.check(out, export.world, export.window, earlier.base.sea_level)
        host, base = host_type(export, saved, sidecar), out / BASE
        if not base.exists():
            exported = dataclasses.replace(export, settings=then, window=earlier.window)
            base, sea_level = _rebuilt_base(host_type, exported, folder, sidecar)
            earlier.check(out, export.world, export.window, sea_level)
        with transaction(base) as database:
            land, regions = land_hashes(host, dict(database.execute("SELECT name, hashes FROM regions")))
        with new_journal(folder.journal) as journal:
            findings, due = _merge_map(host, base, land, journal, reset)
            fields, obsolete = host.write_files(due)
            updated = {name: value for name, value in sidecar.items() if name != "features"}
            updated |= describe(export) | fields | base_fields(export, earlier.base.height if earlier.base else 0)
            written = files_in(export.folder)
            obsolete += [sidecar["features"]["file"]] if "features" in sidecar.keys() - updated.keys() else []
            contents = dict.fromkeys(obsolete) | {name: path.read_bytes() for name, path in written.items()}
            journal.add("files", ((name, content_of(out / name), new) for name, new in contents.items()))
            report = UpdateReport(
                previous=earlier.revision,
                revision=export.world.revision,
                dry_run=dry_run,
                unit=f"{saved.noun}s",
                **journal.counts(),
                builds=findings.builds(),
                unreadable=findings.unreadable,
                left_to_game=findings.left_to_game,
            )
            if dry_run or (journal.is_empty() and json.loads(json.dumps(updated)) == sidecar):
                return report
            report.backup = next_backup(out)
            # The map keeps its old hash, so that a plain export still sees that it was played.
            hashes = {name: value for name, value in sidecar["files"].items() if name not in obsolete}
            of_map = {path.relative_to(out).as_posix() for path in saved.files()}
            hashes |= {name: checksum(path) for name, path in written.items() if name not in of_map}
            text = sidecar_bytes(updated | {"update": report.model_dump(mode="json")}, hashes)
            journal.add("files", [(SIDECAR, content_of(out / SIDECAR), text)])
        base.rename(out / BASE)
        folder.commit()
        with transaction(out / BASE) as database:
            database.execute("DELETE FROM regions")
            database.executemany("INSERT INTO regions VALUES (?, ?)", regions.items())
        if was_unplayed:
            _record_as_unplayed(saved)
    return report
