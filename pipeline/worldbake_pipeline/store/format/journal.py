"""The journal of the cells that are not at rest."""

from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.files import put
from worldbake_pipeline.store.format.hdf5 import file_image, hdf5_errors, read_all
from worldbake_pipeline.store.format.manifest import Journal, Manifest

FOLDER = "changes"


def write_journal(folder: Path, cells: Array, tick: int) -> Journal | None:
    """`cells` has a row of x, y and z for each cell. If it is empty, no journal is written."""
    if not len(cells):
        return None
    stored = put(folder, f"{FOLDER}/journal", file_image({"cells": cells.astype(np.int32)}))
    return Journal(**stored.model_dump(), cells=len(cells), tick=tick)


def read_journal(folder: Path, manifest: Manifest) -> Array:
    if manifest.journal is None:
        return np.empty((0, 3), np.int64)
    with hdf5_errors(folder / manifest.journal.file):
        return read_all(folder, manifest.journal)[0]["cells"].astype(np.int64).reshape(-1, 3)
