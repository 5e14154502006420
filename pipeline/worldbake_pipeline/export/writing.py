"""One export, from its settings to a finished folder."""

import importlib
import json
import logging
from collections.abc import Hashable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import to_input_error
from worldbake_pipeline.export.common.context import Export, ProgressCallback, SidecarFields
from worldbake_pipeline.export.common.destination import staged_folder
from worldbake_pipeline.export.common.named_layers import NamedLayers
from worldbake_pipeline.export.common.sidecar import SIDECAR, read_sidecar, write_sidecar
from worldbake_pipeline.export.common.uploading import upload_folder
from worldbake_pipeline.export.update.base import base_fields, record_base
from worldbake_pipeline.export.update.earlier import Earlier
from worldbake_pipeline.export.update.host import Host, SavedMap
from worldbake_pipeline.export.update.land_hashes import hashing_ahead
from worldbake_pipeline.export.update.report import UpdateReport
from worldbake_pipeline.export.update.running import run_update
from worldbake_pipeline.export.update.undoing import undo_update
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import PLAYED_FORMATS, ExportOptions
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.history.revisions import open_revision
from worldbake_pipeline.store.reading.coverage import Coverage, as_option
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.sketch.geojson import to_feature_collection

# The module that writes each format. It is imported on use, since most load a library of their own.
WRITERS = {
    "luanti": "luanti",
    "minecraft": "minecraft",
    "godot": "godot",
    "unity": "unity",
    "unreal": "unreal",
    "gltf": "formats.gltf",
    "geotiff": "formats.geotiff",
    "hdf5": "formats.hdf5",
    "tiles": "formats.static_tiles",
}
SPARSE_FORMATS = ("luanti", "minecraft", "tiles")  # these write the baked part of any window
MAX_WORKERS = 8  # each holds a few tiles of voxels or strips of maps, and more would only wait for the disk
MAX_UPDATE_WORKERS = 2  # a merge holds some 600 MB of boxes, and its decoding holds the GIL
FEATURES = "features.geojson"
FEATURE_AXES = "x east and z south in cells from the world's first, not the window's; heights in metres"


def export_settings(keys: Mapping[str, Any]) -> ExportOptions:
    try:
        return ExportOptions.model_validate(dict(keys))
    except ValidationError as error:
        raise to_input_error(error, "export", ExportOptions) from None


def writer_module(name: str) -> ModuleType:
    """It also imports what records a game's base, so that nothing is left to load once the map is written."""
    if name in PLAYED_FORMATS:
        _played_host(name)
    return importlib.import_module(f"worldbake_pipeline.export.{WRITERS[name]}")


def require_revision(folder: Path, revision: int | None) -> World:
    """Open a revision of a world, or with None the current one."""
    if revision is not None and (isinstance(revision, bool) or not hasattr(revision, "__index__") or revision < 0):
        raise InputError(f"revision: must be a whole number, from 0 (got {revision!r})")
    if not (world := open_revision(folder, None if revision is None else int(revision))):
        raise InputError(f"revision: {folder} has no revision {revision}, or it has been pruned")
    return world


def check_layers(world: World, settings: ExportOptions) -> None:
    NamedLayers(world, settings.layers)


def export_window(manifest: Manifest, settings: ExportOptions) -> Window:
    """By default all of the world, or its largest baked rectangle for a format that can have no gaps."""
    whole, coverage, has_gaps = manifest.window, Coverage.of(manifest), settings.format in SPARSE_FORMATS
    window = Window(*settings.window) if settings.window else whole if has_gaps else coverage.largest_window()
    if min(window.shape) < 2 or window.clipped(whole) != window:
        raise InputError(
            f"window: {window.width} × {window.depth} cells from x={window.x}, z={window.z} must be "
            f"at least 2 × 2, and inside the world's {whole.width} × {whole.depth}"
        )
    if not (settings.live or (has_gaps and coverage.parts(window))):
        coverage.require(window)
    return window


def _warn_of_land_left_out(world: World, window: Window) -> None:
    if left_out := sum(region.clipped(window) != region for region in world.baked):
        logging.getLogger("worldbake").warning(
            "warning: the export holds the world's largest baked rectangle, %s, and leaves out %d of its %d regions. "
            "Choose another with --window, or fill the gaps with `worldbake grow`.",
            *(as_option(window), left_out, len(world.baked)),
        )


def _write_features(export: Export) -> SidecarFields:
    """Write the drawn features, if there are any, as GeoJSON, so that a game can place towns and traffic."""
    manifest = export.world.manifest
    if not (features := manifest.recipe.get("features")):
        return {}
    export.put(FEATURES, json.dumps(to_feature_collection(features, manifest.surveys)).encode())
    return {"features": {"file": FEATURES, "axes": FEATURE_AXES}}


def _describe(export: Export) -> SidecarFields:
    """Write what every format has, and return those fields of the sidecar."""
    world = export.world
    about = {"format": export.settings.format, "world": world.path.name, "revision": world.revision}
    return about | {"window": export.window._asdict(), "cell_size": world.cell_size} | _write_features(export)


def _played_host(name: str) -> type[Host]:
    return importlib.import_module(f"worldbake_pipeline.export.{name}.updating").HOST


def _write_with_base(export: Export, writer: ModuleType) -> SidecarFields:
    """Write the export. For a game, also keep what was written, which an update will merge against."""
    if export.settings.format not in PLAYED_FORMATS or export.settings.live:
        return _describe(export) | dict(writer.write(export))
    with hashing_ahead(export.world, export.window) as hashes:
        fields: SidecarFields = _describe(export) | writer.write(export) | base_fields(export)
        host = _played_host(export.settings.format)
        record_base(host(export, host.saved_map(export.folder), fields), dict(hashes))
    return fields


def write_export(
    world: World,
    settings: ExportOptions,
    out: Path,
    listener: ProgressCallback | None = None,
    discard_changes: bool = False,
    made: dict[Hashable, Any] | None = None,
) -> Path:
    """Write the folder `out`, and return its full path. `made` is the parts of a `HeadStart`."""
    window, out = export_window(world.manifest, settings), files.resolve(out)
    if not settings.window:
        _warn_of_land_left_out(world, window)
    check_layers(world, settings)
    writer = writer_module(settings.format)
    destination = staged_folder if files.capabilities(out).renames_folders else upload_folder
    with destination(out, discard_changes) as (folder, is_unchanged):
        workers = min(usable_cores(), MAX_WORKERS)
        export = Export(world, window, settings, folder, workers, listener or (lambda *_: None), is_unchanged)
        export.made = made or {}
        write_sidecar(folder, _write_with_base(export, writer), export.hashes)
    return out


def _saved_map(settings: ExportOptions, out: Path, option: str) -> SavedMap:
    if settings.format not in PLAYED_FORMATS:
        raise InputError(f"{option}: applies to {', '.join(PLAYED_FORMATS)}, and not to {settings.format}")
    if settings.live:
        raise InputError(f"{option}: a live world updates itself while the game runs")
    if not files.capabilities(out).renames_folders:
        raise InputError(f"{option}: needs the world's folder on a disk, and {out} is in an object store")
    if (sidecar := read_sidecar(out)) is None:
        raise InputError(f"{out}: is not an export, since it has no readable {SIDECAR}")
    Earlier.of(out, sidecar, settings.format)
    return _played_host(settings.format).saved_map(out)


def update_export(
    world: World,
    settings: ExportOptions,
    out: Path,
    listener: ProgressCallback | None = None,
    reset: bool = False,
    dry_run: bool = False,
) -> UpdateReport:
    """Merge a revision into an earlier export for a game, played or not."""
    window, saved = export_window(world.manifest, settings), _saved_map(settings, files.resolve(out), "update")
    workers = min(usable_cores(), MAX_UPDATE_WORKERS)
    export = Export(world, window, settings, saved.folder, workers, listener or (lambda *_: None))
    return run_update(export, saved, _played_host(settings.format), _describe, reset, dry_run)


def undo_last_update(settings: ExportOptions, out: Path, discard_changes: bool) -> UpdateReport:
    return undo_update(_saved_map(settings, files.resolve(out), "undo"), discard_changes)
