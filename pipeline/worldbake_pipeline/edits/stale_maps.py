"""Mending the maps of a world whose edits were made by a release that updated fewer of them."""

from contextlib import closing
from pathlib import Path

import numpy as np

from worldbake_pipeline.edits.boxes import Edit
from worldbake_pipeline.edits.editor import Editor
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.format.patches import window_cells
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import prepare_for_commits, publish_compacted


def mend_stale_maps(folder: Path) -> bool:
    """Derive the maps under every logged edit again, and publish them if they differ. Needs the writer's lock."""
    manifest = read_manifest(folder)
    passes = (one for entry in edit_log.read_log(folder, manifest) for one in entry or ())
    edits = (Edit.model_validate(keys) for one in passes for keys in one["edits"])
    boxes = {edit.columns.clipped(manifest.window) for edit in edits}
    if not (cells := [window_cells(box) for box in boxes if min(box.shape) > 0]):
        return False
    with closing(Editor(folder, manifest)) as editor:
        if not (layers := editor.stale_maps(np.unique(np.concatenate(cells)))):
            return False
        editor.move_to(prepare_for_commits(folder))
        editor.commit_maps(layers, publish_compacted)
    return True
