"""Joining new regions to a world that has edits or weather."""

import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from worldbake_pipeline.edits.editor import Editor
from worldbake_pipeline.edits.replay import apply_unpublished
from worldbake_pipeline.fluids.borders import borders, restless_at_borders
from worldbake_pipeline.fluids.rule import distinct
from worldbake_pipeline.fluids.stored import is_active
from worldbake_pipeline.fluids.volume import NO_KEYS
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.patches import window_cells
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import flatten
from worldbake_pipeline.store.reading.coverage import Coverage


def _mend_shading(editor: Editor, added: Sequence[Window]) -> None:
    """Recompute `normal` and `splat` on both sides of the borders, wherever an edited column is near."""
    stale = [NO_KEYS]
    for own, other in borders(editor.regions.coverage, added):
        if editor.edited_columns(window_cells(other.grown(1).clipped(editor.manifest.window))).any():
            stale += map(window_cells, (own, other))
    if layers := editor.shading.recompute(distinct(*stale)):
        editor.commit_maps(layers, apply_unpublished)


def join_regions(folder: Path, manifest: Manifest, added: Sequence[Window]) -> Manifest:
    """Let fluid cross into and out of some regions that a compacted revision has just got. No log is written.

    In a world that is not at rest, the cells on the borders only join the journal.
    """
    with closing(Editor(folder, manifest)) as editor:
        _mend_shading(editor, added)
        if is_active(manifest) and len(restless := restless_at_borders(editor.volume, editor.rules, added)):
            editor.run((), 0 if manifest.journal else math.inf, restless=restless)
            editor.commit(apply_unpublished)
        joined = flatten(folder, editor.manifest)
    log = edit_log.count_entry(manifest.log, edit_log.growth_entry(added))
    return manifest.copy_with(None, regions=joined.regions, journal=joined.journal, summary=joined.summary, log=log)


def join_growth(folder: Path, before: Manifest, grown: Manifest) -> Manifest:
    """The revision to publish after `before`, given `grown`: the same with more regions. Needs the writer's lock.

    A world with changes logs its growth, since its earlier edits and spells must be replayed without those regions.
    """
    if not (name := edit_log.log_name(before)) or not (added := Coverage.of(grown).beyond(Coverage.of(before))):
        return grown
    joined = join_regions(folder, grown, added)
    edit_log.append(folder, name, edit_log.edit_counts(before.log)["passes"], [edit_log.growth_entry(added)])
    return joined
