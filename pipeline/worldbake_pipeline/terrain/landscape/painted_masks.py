"""A recipe's painted masks, on a grid."""

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import read_mask
from worldbake_pipeline.recipe.land import Mask


def painted_mask(mask: Mask | None, shape: tuple[int, ...]) -> Array | None:
    """The mask resampled to `shape`, as float32 [z, x] from 0 to 1. None where the recipe has no such mask."""
    if mask is None:
        return None
    values = read_mask(mask.file, shape)
    return 1 - values if mask.invert else values
