"""A pass over a published world: edit, settle, and publish the chunks and the journal in one step."""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.catalogue import compile_rules
from worldbake_pipeline.fluids.edits import Edit, Edits, apply_edits, read_edits
from worldbake_pipeline.fluids.rule import Rules, distinct, pack, unpack
from worldbake_pipeline.fluids.settlement import Run, run_to_rest
from worldbake_pipeline.fluids.stored import StoredVolume, is_active, restless, world_catalogue
from worldbake_pipeline.fluids.volume import NOTHING
from worldbake_pipeline.store.folder import writing
from worldbake_pipeline.store.journal import logged, read_journal, write_journal
from worldbake_pipeline.store.layers import TILE, VOXELS
from worldbake_pipeline.store.manifest import Manifest, publish, read_manifest
from worldbake_pipeline.store.world import World

MOST_TICKS = 1 << 40


@dataclass(frozen=True)
class Settlement:
    """What a pass did to a world."""

    revision: int  # the one that holds the result: a new one only if something changed
    chunks: tuple[tuple[int, int, int], ...]  # the (cx, cy, cz) of those that changed
    voxels: int  # how many differ
    at_rest: bool
    pending: int  # cells in the journal, from which the next pass goes on
    ticks: int
    spilled: int  # dry columns that became wet
    renewed: int  # cells that renewal made sources
    repeats: bool  # the fluids have entered a cycle, and will not come to rest


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise InputError(f"{name}: must be a whole number from {least} to {most:,} (got {value!r:.60})")
    return operator.index(value)


def tick_budget(ticks: int | None) -> float:
    return math.inf if ticks is None else whole_number("ticks", ticks, 0, MOST_TICKS)


def journal_keys(folder: Path, manifest: Manifest) -> Array:
    """The keys of the cells in the world's journal."""
    return pack(*read_journal(folder, manifest).T)


def journal_cells(volume: StoredVolume, run: Run) -> Array:
    """Int64 [cells, 3]: the x, y and z of the run's pending cells that lie in the volume."""
    return np.stack(unpack(run.pending[volume.contains(run.pending)]), axis=1)


def commit(
    folder: Path, manifest: Manifest, volume: StoredVolume, run: Run, edits: Sequence[Edit], ticks: int
) -> Settlement:
    """Write the changed chunks, the journal and the log, and publish them. Needs the writer's lock.

    Until the manifest is swapped, no revision refers to any of the new files.
    """
    saved, cells = volume.save(caves=False), journal_cells(volume, run)
    changes: dict[str, Any] = {"regions": saved.regions, "journal": write_journal(folder, cells, run.clock)}
    if saved.chunks:
        made = [edit.model_dump(mode="json", exclude_defaults=True) for edit in edits]
        changes["log"] = logged(folder, manifest.log, made, saved.chunks)
    revision = publish(folder, manifest.model_copy(update=changes)).revision
    return Settlement(
        revision=revision,
        chunks=tuple(saved.chunks),
        voxels=saved.voxels,
        at_rest=not len(cells),
        pending=len(cells),
        ticks=ticks,
        spilled=saved.spilled,
        renewed=run.renewed,
        repeats=run.repeats,
    )


def locked(folder: Path) -> AbstractContextManager[None]:
    """The writer's lock on a published world. A folder that is not one is left untouched."""
    read_manifest(folder)
    return writing(folder)


def _search(world: World, volume: StoredVolume, rules: Rules) -> Array:
    """The keys of all the world's restless cells, found by reading every tile."""
    found, whole = [], volume.window
    for tile in (tile for region in whole.tiles(world.manifest.region_size) for tile in region.tiles(TILE)):
        around = tile.grown(1).clipped(whole)
        found.append(restless(volume, rules, tile, around, *(world.read(name, *around) for name in VOXELS)))
    return distinct(*found)


def run_pass(
    folder: Path,
    edits: Edits = (),
    ticks: int | None = None,
    *,
    search: bool = False,
    most_updates: float = math.inf,
    before_saving: Callable[[], None] = lambda: None,
) -> Settlement:
    """Make some edits, and go on from their neighbours and the journal. Needs the writer's lock.

    A world whose fluids are not active gets only the edits. With `search`, a world that has no journal
    is read whole, in case another program has left it restless.
    """
    made, budget, manifest = read_edits(edits), tick_budget(ticks), read_manifest(folder)
    with World(folder, manifest) as world:
        volume, catalogue = StoredVolume.of(world), world_catalogue(manifest)
        start = manifest.journal.tick if manifest.journal else 0
        woken, run = apply_edits(volume, catalogue, made), Run(clock=start)
        if is_active(manifest):
            rules = compile_rules(catalogue)
            found = _search(world, volume, rules) if search and not manifest.journal else NOTHING
            woken = np.concatenate([woken, found, journal_keys(folder, manifest)])
            run = run_to_rest(volume, rules, woken, start, budget, most_updates)
        before_saving()
        return commit(folder, manifest, volume, run, made, run.clock - start)
