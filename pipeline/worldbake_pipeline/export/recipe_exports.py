"""The exports that a recipe lists, written inside the world's own folder."""

import logging
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from worldbake_pipeline.base.errors import InputError, WorldbakeError
from worldbake_pipeline.export.common.destination import changed_files
from worldbake_pipeline.export.common.host_files import is_editors
from worldbake_pipeline.export.common.sidecar import SIDECAR, read_sidecar
from worldbake_pipeline.export.common.uploading import survey_objects
from worldbake_pipeline.export.writing import update_export, write_export
from worldbake_pipeline.recipe.exports import NAME_PATTERN, Exports, ExportSettings
from worldbake_pipeline.store.files import capabilities, names, resolve
from worldbake_pipeline.store.reading.world import World

EXPORTS = "exports"


def written_exports(folder: Path) -> dict[str, dict[str, Any]]:
    """The sidecar of each export in a world's folder, by name."""
    found = sorted(names(folder / EXPORTS, NAME_PATTERN))
    return {name: sidecar for name in found if (sidecar := read_sidecar(folder / EXPORTS / name))}


def changed_exports(folder: Path) -> list[str]:
    """The files among a world's exports that a game or a person has added or changed, relative to the world."""
    exports = folder / EXPORTS
    changed = changed_files if capabilities(folder).renames_folders else lambda out: survey_objects(out).changed
    found = ((export, name) for export in names(exports, r"[^.].*") for name in changed(exports / export))
    return sorted(f"{EXPORTS}/{export}/{name}" for export, name in found if not is_editors(name))


def _write_or_update(world: World, settings: ExportSettings, out: Path, made: dict[Hashable, Any] | None) -> Path:
    """No game plays in an object store, so an export there is only ever replaced."""
    if not (settings.update and capabilities(out).renames_folders and read_sidecar(out)):
        return write_export(world, settings, out, made=made)
    report = update_export(world, settings, out, reset=bool(settings.reset))
    conflicts = sum(build.conflicts > 0 for build in report.builds)
    if conflicts or report.unreadable:
        logging.getLogger("worldbake").warning(
            "warning: in %s, the new land gave way to %d builds, and %d unreadable %s were left alone. See its %s.",
            *(out, conflicts, len(report.unreadable), report.unit, SIDECAR),
        )
    return resolve(out)


def write_recipe_exports(
    world: World, exports: Exports, made: dict[str, dict[Hashable, Any]] | None = None
) -> list[Path]:
    """Export a world to exports/NAME for each entry. One that fails stops no other. `made` has head starts by name."""
    written, failures = [], []
    for settings in exports:
        name = settings.folder_name
        try:
            written.append(_write_or_update(world, settings, world.path / EXPORTS / name, (made or {}).get(name)))
        except WorldbakeError as error:
            message = f"the world is baked, but its export {name} failed: {error}"
            failures.append((InputError if isinstance(error, InputError) else type(error))(message))
    if failures:
        raise type(failures[0])("\n".join(map(str, failures)))
    return written
