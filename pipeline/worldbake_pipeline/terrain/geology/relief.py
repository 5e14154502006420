"""How high generated land stands, and how large its forms are, for the size of the world."""

import numpy as np

from worldbake_pipeline.recipe.model import SizedRecipe

# The default height of the peak, in cells, up to a side of RANGE_SPAN. From there it grows as the side^GROWTH.
RELIEF, GROWTH = 175.0, 0.33
HEADROOM = 46  # blocks between a peak that has grown and the top of the world
# A world up to this side is kept within a height that Minecraft holds with its sea where the game has it.
MINECRAFT_SIDE, MINECRAFT_HEIGHT = 8192, 320
# A world wider than this many cells gets more ranges, and higher ones.
RANGE_SPAN = 2048


def smallness(recipe: SizedRecipe) -> float:
    """1 for a world of full-sized features, and less for one too small to hold them."""
    return min(1.0, float(np.sqrt(min(recipe.size) / RANGE_SPAN)))


def natural_relief(size: tuple[int, int]) -> float:
    """The peak, in cells, of a world of at least full size that nothing limits."""
    return RELIEF * float(max(np.sqrt(np.prod(size, dtype=float)) / RANGE_SPAN, 1) ** GROWTH)


def relief(recipe: SizedRecipe) -> float:
    """The height of generated land's peak, in metres."""
    room = recipe.voxels.height - recipe.sea_level - HEADROOM
    cells = max(min(natural_relief(recipe.size), room), RELIEF) if recipe.landscape.generated else RELIEF
    return recipe.landscape.relief or cells * smallness(recipe) ** 1.6 * recipe.cell_size


def fitted_voxel_height(recipe: SizedRecipe) -> int:
    """The default of `voxels.height`: room for the natural relief, unless the world may go to Minecraft."""
    wanted = -(-int(natural_relief(recipe.size) + recipe.sea_level + HEADROOM) // 32) * 32
    for_minecraft = max(recipe.size) <= MINECRAFT_SIDE or any(one.format == "minecraft" for one in recipe.exports)
    if max(recipe.size) <= RANGE_SPAN or not recipe.landscape.generated or recipe.landscape.relief:
        return recipe.voxels.height
    return max(min(wanted, MINECRAFT_HEIGHT if for_minecraft else 2048), recipe.voxels.height)
