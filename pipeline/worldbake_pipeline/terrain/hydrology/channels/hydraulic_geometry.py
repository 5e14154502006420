"""How wide and how deep a river is for its water, before pools, riffles and gorges vary that."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.model import SizedRecipe

# In cells. Past GREAT, a generated river widens more slowly, so that one bank can still be seen from the other.
GREAT, WIDEST_GENERATED, WIDEST = 40.0, 128.0, 64.0
DEEPEST = 5.0  # grains: the deepest bed, unless the world has lower ground elsewhere


def widths(recipe: SizedRecipe, drained: Array) -> Array:
    """The rivers' widths in metres, float32 [nodes]. Width grows as the root of `drained`."""
    cells = recipe.rivers.width * np.sqrt(drained) / 1000
    if recipe.landscape.generated:
        cells = np.minimum(np.minimum(cells, np.sqrt(GREAT * cells)), WIDEST_GENERATED)
    else:
        cells = np.minimum(cells, WIDEST)
    return (cells * recipe.cell_size).astype(np.float32)


def depths(width: Array, unit: float) -> Array:
    """The rivers' depths in metres. Depth grows as width^0.75, which is about discharge^0.4."""
    root = np.sqrt(width / np.float32(unit))
    return (np.clip(0.42 * root * np.sqrt(root), 0.5, DEEPEST) * unit).astype(np.float32)
