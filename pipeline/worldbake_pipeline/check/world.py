"""Checking a whole world, tile by tile, in memory that does not grow with it."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.check.edited import check_edited
from worldbake_pipeline.check.map_window import MapWindow
from worldbake_pipeline.check.maps import MapCheck
from worldbake_pipeline.check.rivers import RiverCheck
from worldbake_pipeline.check.survey import SurveyCheck
from worldbake_pipeline.check.violations import Violations
from worldbake_pipeline.check.voxels import VoxelCheck
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SplatSettings
from worldbake_pipeline.store.files import REPAIR, StoredFile, mark_verified, verify
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, Manifest, input_files, named_files
from worldbake_pipeline.store.format.manifest_files import ACCEPT_LOSS, lease_current
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.log_recovery import describe_gaps, filled_log, is_gap_damage
from worldbake_pipeline.store.history.recovery import damaged_history
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.world import World

# Each thread holds the maps of a batch, and the voxels of a tile.
THREADS = 4
# Cells across a batch: the square of tiles that a thread reads together. Only its halo is read twice.
BATCH_SIDE = 4 * TILE


def _check_files(folder: Path, manifest: Manifest, window: Window, pool: Executor) -> list[str]:
    """One line for each damaged file. A window skips the regions that it does not touch, the inputs and history."""

    def damage(stored: StoredFile) -> str | None:
        try:
            verify(folder.absolute(), stored)
        except StoreError as error:
            return str(error)
        mark_verified(folder.absolute(), stored)
        return None

    near = window.snapped(manifest.region_size)
    far = {one.file for one in manifest.regions if not (near.x <= one.x < near.east and near.z <= one.z < near.south)}
    inputs, history = (input_files(manifest), damaged_history(folder)) if window == manifest.window else ([], [])
    lines = list(pool.map(damage, (stored for stored in named_files(manifest) + inputs if stored.file not in far)))
    lines += (f"{path}: the file is damaged. {REPAIR}" for path in history)
    if None in edit_log.read_log(folder, manifest) and is_gap_damage(folder, manifest):
        entries = filled_log(folder, manifest)
        advice = f"No other file has {describe_gaps(entries)}. {ACCEPT_LOSS}" if None in entries else REPAIR
        lines.append(f"{folder / edit_log.FOLDER}: a part of the log of edits is missing or damaged. {advice}")
    return list(dict.fromkeys(filter(None, lines)))


def _batches(coverage: Coverage, window: Window) -> list[Window]:
    """The baked parts of a window: whole squares of `BATCH_SIDE` in row order, or else each region's part of one."""
    squares = {tile.snapped(BATCH_SIDE).clipped(window) for tile in coverage.tiles(window, BATCH_SIDE)}
    in_rows = sorted(squares, key=lambda square: (square.z, square.x))
    return [part for square in in_rows for part in ([square] if coverage.covers(square) else coverage.parts(square))]


def _check_batch(
    world: World, maps: MapCheck, survey: SurveyCheck, voxels: VoxelCheck, rivers: RiverCheck, batch: Window
) -> dict[Window, Violations]:
    """The violations in each tile of a batch. An unreadable tile does not stop the others from being checked."""
    found = {tile: Violations() for tile in batch.tiles(TILE)}
    try:
        area = MapWindow.read(world, batch)
    except StoreError:
        area = None
    reader = voxels.reader(found)
    for window, here in found.items():
        try:
            tile = area.part(window) if area else MapWindow.read(world, window)
            baked = check_edited(here, world, tile)
            maps.check(here, baked)
            survey.check(here, baked)
            voxels.check(here, tile, reader)
            rivers.sample(baked)
        except StoreError as error:
            here.add(str(error))
    return found


def _merge(found: Violations, tiles: Iterable[tuple[Window, Violations]], region_size: int) -> None:
    """Merge region by region, and row by row within each. This order decides which location a line reports."""
    for _, here in sorted(tiles, key=lambda at: (at[0].z // region_size, at[0].x // region_size, at[0].z, at[0].x)):
        found.merge(here)


def check_world(
    folder: Path, progress: Callable[[int, int], None] | None = None, window: Window | None = None
) -> list[str]:
    """One line for each damaged file and each kind of violation. A valid world gives none.

    With a `window`, only the baked tiles that it touches are checked, with their regions' files and all that is not in
    a region, such as the river graph. `progress` is called with the work done and the total, in regions.
    """
    (manifest, lease), found = lease_current(folder), Violations()
    window = (window or manifest.window).snapped(TILE).clipped(manifest.window)
    if not (window.width and window.depth):
        raise InputError(f"window: has none of the world's {manifest.size[0]} × {manifest.size[1]} cells")
    if not (coverage := Coverage.of(manifest)).parts(window):
        coverage.require(window)
    with World(folder, manifest, lease) as world, ThreadPoolExecutor(min(THREADS, usable_cores())) as pool:
        if damaged := _check_files(folder, manifest, window, pool):
            return damaged
        try:
            SplatSettings.model_validate(manifest.recipe.get("splat", {}))
        except ValidationError:
            return [f"{folder / MANIFEST_FILE}: recipe.splat: not valid rules"]
        try:
            rivers, levels = RiverCheck(world.rivers, manifest.window), world.lakes["level"]
        except KeyError as error:
            return [f"{folder / manifest.network.file}: has no column {error}"]
        try:
            maps, survey = MapCheck(manifest, levels), SurveyCheck(folder, manifest)
            check = partial(_check_batch, world, maps, survey, VoxelCheck(world), rivers)
        except StoreError as error:
            return [str(error)]

        batches, side, broken = _batches(coverage, window), manifest.region_size, list[tuple[Window, Violations]]()
        regions = len(coverage.parts(window))
        for done, (batch, tiles) in enumerate(zip(batches, pool.map(check, batches), strict=True), 1):
            broken += [(tile, here) for tile, here in tiles.items() if here.by_message]
            below = batches[done].z if done < len(batches) else None
            if below is None or (below > batch.z and below % math.lcm(side, BATCH_SIDE) == 0):  # a row of regions ends
                _merge(found, broken, side)
                broken.clear()
            if progress:
                progress(done * regions // len(batches), regions)
    rivers.finish(found)
    return found.lines()
