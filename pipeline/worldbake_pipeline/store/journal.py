"""What a world keeps of its changes: the journal of cells that are not at rest, and the log of edits."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.files import put
from worldbake_pipeline.store.hdf5 import file_image, read_all, reading
from worldbake_pipeline.store.manifest import Journal, Manifest

FOLDER, KIND = "changes", "edit"


def write_journal(folder: Path, cells: Array, tick: int) -> Journal | None:
    """`cells` has a row of x, y and z for each. With none there is no journal."""
    if not len(cells):
        return None
    stored = put(folder, f"{FOLDER}/journal", file_image({"cells": cells.astype(np.int32)}))
    return Journal(**stored.model_dump(), cells=len(cells), tick=tick)


def read_journal(folder: Path, manifest: Manifest) -> Array:
    if manifest.journal is None:
        return np.empty((0, 3), np.int64)
    with reading(folder / manifest.journal.file):
        return read_all(folder, manifest.journal)[0]["cells"].astype(np.int64).reshape(-1, 3)


def logged(
    folder: Path, log: Sequence[dict[str, Any]], edits: Sequence[Mapping[str, Any]], chunks: Sequence[Sequence[int]]
) -> tuple[dict[str, Any], ...]:
    """The log after a pass. All passes share one entry, whose `last` file has the latest one's edits and chunks."""
    text = np.frombuffer(json.dumps(list(edits)).encode(), np.uint8)
    image = file_image({"edits": text, "chunks": np.array(chunks, np.int32).reshape(-1, 3)})
    place = next((number for number, entry in enumerate(log) if entry.get("kind") == KIND), len(log))
    before = log[place] if place < len(log) else {"passes": 0, "edits": 0}
    entry = {"kind": KIND, "passes": before["passes"] + 1, "edits": before["edits"] + len(edits)}
    return *log[:place], entry | {"last": put(folder, f"{FOLDER}/pass", image).model_dump()}, *log[place + 1 :]
