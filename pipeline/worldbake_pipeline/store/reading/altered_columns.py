"""Which columns of a world have been changed since its regions were baked."""

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import ALTERED
from worldbake_pipeline.store.reading.world import Regions


def altered_columns(regions: Regions, window: Window) -> Array:
    """Bool [z, x]: the columns whose solids or sources an edit, a spring, a reaction or renewal has altered."""
    return regions.read_edit_layer(ALTERED, window) > 0
