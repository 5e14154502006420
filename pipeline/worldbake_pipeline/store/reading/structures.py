"""The structures of a stored world. A region's file lists, as JSON, each that touches the region."""

import functools
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import REPAIR, verify_once
from worldbake_pipeline.store.format.hdf5 import read_datasets
from worldbake_pipeline.store.format.manifest import Manifest, RegionFile

DATASET = "structures"
Listed = dict[str, Any]


def structure_tables(entries: list[Listed]) -> dict[str, Array]:
    """The datasets that a region's file needs for its structures."""
    return {DATASET: np.frombuffer(zlib.compress(json.dumps(entries).encode()), np.uint8)} if entries else {}


def window_of(entry: Listed) -> Window:
    return Window(entry["x"], entry["z"], entry["size"][0], entry["size"][2])


@functools.lru_cache(maxsize=64)
def _read_table(folder: Path, file: RegionFile) -> tuple[Array, list[str]]:
    """The west, north, east and south of each entry, and its JSON."""
    verify_once(folder, file)
    stored = read_datasets(folder / file.file, [DATASET])
    try:
        entries = json.loads(zlib.decompress(stored[DATASET].tobytes())) if stored else []
        bounds = [(box.x, box.z, box.east, box.south) for box in map(window_of, entries)]
    except (zlib.error, ValueError, LookupError, TypeError):
        raise StoreError(f"{folder / file.file}: its list of structures is damaged. {REPAIR}") from None
    return np.array(bounds, np.int64).reshape(-1, 4), list(map(json.dumps, entries))


def read_structures(folder: Path, manifest: Manifest, window: Window) -> list[Listed]:
    """Those that touch the baked part of a window, from north to south. The caller may change the entries."""
    texts, around = set[str](), window.snapped(manifest.region_size)
    for file in manifest.regions:
        if around.holds(file.x, file.z):
            bounds, entries = _read_table(folder, file)
            touches = (bounds[:, :2] < (window.east, window.south)) & (bounds[:, 2:] > (window.x, window.z))
            texts.update(entries[row] for row in np.flatnonzero(touches.all(axis=1)))
    return sorted(map(json.loads, sorted(texts)), key=lambda entry: (entry["z"], entry["x"], entry["y"]))


def markers_in(entries: Iterable[Listed], window: Window) -> list[Listed]:
    """The markers of some structures that lie in a window, each with its `kind`, `x`, `y`, `z` and `value`."""
    return [marker for entry in entries for marker in entry["markers"] if window.holds(marker["x"], marker["z"])]
