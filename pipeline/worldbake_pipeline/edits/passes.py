"""A pass over a published world: edit, settle, and publish the chunks and the journal in one step."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.edits.boxes import Edits, read_edits
from worldbake_pipeline.edits.editor import Editor, Settlement
from worldbake_pipeline.fluids.frames import Watch
from worldbake_pipeline.fluids.rule import distinct, unpack_keys
from worldbake_pipeline.fluids.settling import FluidRun
from worldbake_pipeline.fluids.stored import StoredVolume, is_active, restless_cells
from worldbake_pipeline.fluids.volume import NO_KEYS
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.format.manifest_files import require_world
from worldbake_pipeline.store.history.compaction import compact, prepare_for_commits, publish_compacted
from worldbake_pipeline.store.writer import open_for_writing

MAX_TICKS = 1 << 40


def check_integer(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise InputError(f"{name}: must be a whole number from {least} to {most:,} (got {value!r:.60})")
    return operator.index(value)


def tick_budget(ticks: int | None) -> float:
    return math.inf if ticks is None else check_integer("ticks", ticks, 0, MAX_TICKS)


def journal_cells(volume: StoredVolume, run: FluidRun) -> Array:
    """Int64 [cells, 3]: the x, y and z of the run's pending cells inside the volume."""
    return np.stack(unpack_keys(run.pending[volume.contains(run.pending)]), axis=1)


@contextmanager
def lock_world(folder: Path) -> Iterator[None]:
    """Take the writer's lock on a published world. Any other folder is refused and left untouched."""
    require_world(folder)
    with open_for_writing(folder, create=False):
        yield


def _find_restless(editor: Editor) -> Array:
    """The keys of all the world's restless cells, found by reading every baked tile."""
    voxels, tiles = editor.regions.voxels, editor.regions.coverage.tiles(editor.manifest.window, TILE)
    return distinct(*(restless_cells(editor.volume, editor.rules, voxels, tile) for tile in tiles))


def run_pass(
    folder: Path,
    edits: Edits = (),
    ticks: int | None = None,
    *,
    search: bool = False,
    watch: Watch | None = None,
    before_saving: Callable[[], None] = lambda: None,
) -> Settlement:
    """Apply edits, settle from their neighbours and the journal, and publish it compacted. Needs the writer's lock.

    In a static world only the edits are applied. With `search`, a world without a journal is scanned for restless
    cells, which another program may have left.
    """
    validated, budget = read_edits(edits), tick_budget(ticks)
    with closing(Editor(folder, manifest := compact(folder, prepare_for_commits(folder)))) as editor:
        searching = search and is_active(manifest) and not manifest.journal
        editor.run(validated, budget, watch=watch, restless=_find_restless(editor) if searching else NO_KEYS)
        before_saving()
        return editor.commit(publish_compacted)[0]
