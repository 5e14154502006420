"""The file of a world's towns: all of them, whether their land is baked or not."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.memory import cache_last
from worldbake_pipeline.store.files import StoredFile, put
from worldbake_pipeline.store.format.hdf5 import file_image, read_all


class TownSite(NamedTuple):
    name: str
    x: int
    z: int
    kind: str  # harbour, confluence, ford, lake, mountain or drawn
    radius: int  # cells from its square to its last house or field


def write_towns(folder: Path, sites: Sequence[TownSite]) -> StoredFile:
    """The file holds `json`: the bytes of a list with an object for each town."""
    text = json.dumps([site._asdict() for site in sites])
    return put(folder, "towns", file_image({"json": np.frombuffer(text.encode(), np.uint8)}))


@cache_last
def read_towns(folder: Path, stored: StoredFile) -> tuple[TownSite, ...]:
    listed = json.loads(read_all(folder, stored)[0]["json"].tobytes())
    return tuple(TownSite(*(town[name] for name in TownSite._fields)) for town in listed)
