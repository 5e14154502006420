"""How high generated land stands, and how large its forms are, for the size of the world."""

import numpy as np

from worldbake_pipeline.recipe.model import SizedRecipe

# The default height of the peak, in cells. With the default detail, sea level and voxel height, a block stays a cube.
RELIEF = 175.0
# A world wider than this many cells gets more ranges, not broader and flatter ones.
RANGE_SPAN = 2048


def smallness(recipe: SizedRecipe) -> float:
    """1 for a world of full-sized features, and less for one too small to hold them."""
    return min(1.0, float(np.sqrt(min(recipe.size) / RANGE_SPAN)))


def relief(recipe: SizedRecipe) -> float:
    """The height of generated land's peak, in metres."""
    return recipe.landscape.relief or RELIEF * smallness(recipe) ** 1.6 * recipe.cell_size
