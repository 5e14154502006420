"""Which columns of a world have been changed since its regions were baked."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.regions import read_altered
from worldbake_pipeline.store.world import Regions


def altered_in(regions: Regions, window: Window) -> Array:
    """Bool [z, x]: the columns whose solids or sources an edit, a spring, a reaction or renewal has altered."""
    files, out = {(file.x, file.z): file for file in regions.files}, np.empty(window.shape, np.bool_)
    for part in window.tiles(regions.side):
        out[part.within(window)] = read_altered(regions.folder, files[part.snapped(regions.side)[:2]], part)
    return out
