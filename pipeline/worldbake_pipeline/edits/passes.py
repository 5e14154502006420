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
from worldbake_pipeline.fluids.rule import distinct, unpack
from worldbake_pipeline.fluids.settlement import Run
from worldbake_pipeline.fluids.stored import StoredVolume, is_active, restless
from worldbake_pipeline.fluids.volume import NOTHING
from worldbake_pipeline.store.format.layers import TILE, VOXELS
from worldbake_pipeline.store.format.manifest import require_world
from worldbake_pipeline.store.history.compaction import fold, fold_commit, ready_for_commits
from worldbake_pipeline.store.writer import writing

MOST_TICKS = 1 << 40


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise InputError(f"{name}: must be a whole number from {least} to {most:,} (got {value!r:.60})")
    return operator.index(value)


def tick_budget(ticks: int | None) -> float:
    return math.inf if ticks is None else whole_number("ticks", ticks, 0, MOST_TICKS)


def journal_cells(volume: StoredVolume, run: Run) -> Array:
    """Int64 [cells, 3]: the x, y and z of the run's pending cells that lie in the volume."""
    return np.stack(unpack(run.pending[volume.contains(run.pending)]), axis=1)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The writer's lock on a published world. A folder that is not one is left untouched."""
    require_world(folder)
    with writing(folder, create=False):
        yield


def _search(editor: Editor) -> Array:
    """The keys of all the world's restless cells, found by reading every tile."""
    found, whole, voxels = [], editor.manifest.window, editor.regions.voxels
    for tile in (tile for region in whole.tiles(editor.manifest.region_size) for tile in region.tiles(TILE)):
        around = tile.grown(1).clipped(whole)
        found.append(
            restless(editor.volume, editor.rules, tile, around, *(voxels.read(name, around) for name in VOXELS))
        )
    return distinct(*found)


def run_pass(
    folder: Path,
    edits: Edits = (),
    ticks: int | None = None,
    *,
    search: bool = False,
    watch: Watch | None = None,
    before_saving: Callable[[], None] = lambda: None,
) -> Settlement:
    """Make some edits, go on from their neighbours and the journal, and fold. Needs the writer's lock.

    A world whose fluids are not active gets only the edits. With `search`, a world that has no journal
    is read whole, in case another program has left it restless.
    """
    made, budget = read_edits(edits), tick_budget(ticks)
    with closing(Editor(folder, manifest := fold(folder, ready_for_commits(folder)))) as editor:
        searching = search and is_active(manifest) and not manifest.journal
        editor.run(made, budget, watch=watch, restless=_search(editor) if searching else NOTHING)
        before_saving()
        return editor.commit(fold_commit)[0]
