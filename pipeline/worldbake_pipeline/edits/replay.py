"""Replaying logged passes on a revision that is not published yet."""

import math
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.edits.boxes import Edit, check_edit
from worldbake_pipeline.edits.editor import Editor
from worldbake_pipeline.store.format.commits import Commit
from worldbake_pipeline.store.format.manifest import Manifest, with_commits
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.compaction import flatten, needs_compaction


def apply_unpublished(folder: Path, manifest: Manifest, commit: Commit) -> Manifest:
    manifest = with_commits(manifest, [commit])
    return flatten(folder, manifest) if needs_compaction(manifest) else manifest


def replay_passes(folder: Path, manifest: Manifest, entries: Iterable[edit_log.Entry]) -> Manifest:
    """The compacted result of entries that hold no spell. Edits that do not fit the world are skipped."""
    with closing(Editor(folder, manifest)) as editor:
        for entry in entries:
            for logged in entry:
                fitting = list[Edit]()
                for edit in map(Edit.model_validate, logged["edits"]):
                    with suppress(InputError):
                        check_edit(edit, editor.volume, editor.catalogue)
                        fitting.append(edit)
                editor.run(fitting, logged.get("ticks", math.inf), watch=logged.get("watch"))
            editor.commit(apply_unpublished)
        return flatten(folder, editor.manifest)
