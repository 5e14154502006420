"""The files of local reshaping's patches. A world that grows keeps them in `land/`."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.compression import pack_map
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.terrain.reshaping.patches import LandPatch

MAPS, LISTS, TABLES = ("change", "weight", "zone"), ("removed", "links", "buried"), ("rivers", "lake", "environment")
CACHED_BYTES = 128 << 20


def patch_image(patch: LandPatch) -> bytes:
    maps = {name: pack_map(getattr(patch, name))[0] for name in MAPS}
    tables = {f"{group}/{name}": column for group in TABLES for name, column in getattr(patch, group).items()}
    lists = {name: getattr(patch, name) for name in LISTS}
    return file_image(maps | tables | lists | {"window": np.array(patch.window)})


@cached(
    LRUCache(CACHED_BYTES, getsizeof=lambda patch: min(4 * patch.change.nbytes, CACHED_BYTES)),
    condition=threading.Condition(),
)
def read_patch(folder: Path, stored: StoredFile) -> LandPatch:
    datasets = read_all(folder, stored)[0]
    tables: dict[str, Any] = {
        group: {name.partition("/")[2]: column for name, column in datasets.items() if name.startswith(f"{group}/")}
        for group in TABLES
    }
    arrays: dict[str, Any] = {name: datasets[name] for name in (*MAPS, *LISTS)}
    return LandPatch(window=Window(*datasets["window"].tolist()), **arrays, **tables)
