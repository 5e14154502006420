"""`export`: from a baked world to the files that a game host imports."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import cast

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.update.report import UpdateReport
from worldbake_pipeline.export.writing import (
    export_settings,
    require_revision,
    undo_last_update,
    update_export,
    write_export,
)
from worldbake_pipeline.recipe.exports import GAMES
from worldbake_pipeline.store.files import resolve
from worldbake_pipeline.store.files.paths import parse_location
from worldbake_pipeline.store.reading.world import World, world_folder


def export(
    world: World | str | os.PathLike[str],
    format: str,
    out: str | os.PathLike[str],
    *,
    window: tuple[int, int, int, int] | None = None,
    mapping: str | os.PathLike[str] | Mapping[str, str] | None = None,
    endless: bool = False,
    live: str | None = None,
    tile_size: int | None = None,
    step: int | None = None,
    url: str | None = None,
    to_scale: bool = False,
    layers: Sequence[str] | None = None,
    max_error: float | None = None,
    fit: bool = False,
    revision: int | None = None,
    discard_changes: bool = False,
    update: bool = False,
    reset: bool = False,
    dry_run: bool = False,
    undo: bool = False,
    report: Callable[[UpdateReport], None] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Write a world, or its `window` of (x, z, width, depth) cells, into the folder `out`, and return that.

    `format` is luanti, minecraft, unity, unreal, godot, gltf, geotiff, hdf5 or tiles. For the first two,
    `mapping` is a mapping file, or a dictionary from our blocks' names to the host's, and for
    luanti it may be a game's name: minetest, voxelibre or mineclonia. With `endless`, the game's own
    generator goes on beyond the export. With `live`, the URL of a service, a Luanti server generates its map from it.

    `tile_size` is the side of a tile for unity, unreal and godot, and `step` the cells to a vertex
    for gltf. Those four and geotiff also write each of `layers`, where "erosion" stands for all that `ErosionMaps` can
    give. With `fit`, unity and unreal take the tiles that need the least padding. `max_error` is the metres by which
    adaptive meshes may miss a height. `url` is where tiles will be served,
    and with `to_scale` a web map draws them at their true size.

    `revision` picks an earlier one. `progress` is called with the parts done and the parts in all.

    `out` is a folder or an s3:// URL, and must be new, empty or an earlier export. One that has been
    changed since, as a world that was played in has, is replaced only with `discard_changes`. Files that
    were added to it then stay, and changed ones are moved to a backup.

    With `update`, the revision is merged into an earlier luanti or minecraft export, and what players built there
    stays. `reset` also restores mined and felled wilderness, and `dry_run` changes nothing. `undo` takes the last
    update back. `report` is called with what any of these did.
    """
    for name, given in (("reset", reset), ("dry_run", dry_run)):
        if given and not update:
            raise InputError(f"{name}: is part of an update, so add --update")
    if update and (undo or discard_changes):
        raise InputError(f"update: keeps what was played, so leave out --{'undo' if undo else 'discard-changes'}")
    key = "blocks" if isinstance(mapping, Mapping) else "base" if str(mapping).strip().lower() in GAMES else "file"
    changes = None if mapping is None else {key: str(mapping) if key == "base" else mapping}
    options = {"window": window, "mapping": changes, "endless": endless or None, "tile_size": tile_size, "step": step}
    more = {"url": url, "to_scale": to_scale or None, "layers": layers or None, "max_error": max_error}
    settings = export_settings({"format": format, "fit": fit or None, "live": live} | options | more)
    folder, tell = resolve(parse_location(out)), report or (lambda _: None)
    if undo:
        tell(undo_last_update(settings, folder, discard_changes))
        return folder
    is_open = isinstance(world, World) and revision in (None, world.revision)
    with nullcontext(cast(World, world)) if is_open else require_revision(world_folder(world), revision) as opened:
        if not update:
            return write_export(opened, settings, folder, progress, discard_changes)
        tell(update_export(opened, settings, folder, progress, reset, dry_run))
    return folder
