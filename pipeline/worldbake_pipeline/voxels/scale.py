"""How metres become blocks."""

import math
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.terrain.hydrology.river_table import DEEPEST, MAX_INCISION
from worldbake_pipeline.terrain.landscape.global_grid import grain

# The ground's minimum y: a bed may lie one block under it, and bedrock under that.
LOWEST_GROUND = 2
# Blocks from the lowest land of real elevation data to its highest. In 600 m cubes, a country would be 2 blocks high.
MIN_RELIEF = 24


@kernel
def _top_blocks(heights: Array, sea_level: int, datum: float, block_height: float) -> Array:
    out = np.empty(heights.shape, np.int16)
    for z in range(heights.shape[0]):
        for x in range(heights.shape[1]):
            y = sea_level + np.rint((heights[z, x] - datum) / block_height)
            out[z, x] = np.int32(min(max(y, -1.0), 32767.0) if y == y else -1.0)
    return out


class Scale(NamedTuple):
    sea_level: int  # the y of the top block of a surface at the datum
    datum: float  # metres
    block_height: float  # metres
    voxel_height: int  # the world's height, in blocks

    def top_blocks(self, heights: Array) -> Array:
        """Int16 [z, x]: the y of the top voxel for each height in metres, and −1 for NaN."""
        return _top_blocks(np.ascontiguousarray(heights), self.sea_level, self.datum, self.block_height)


def world_scale(manifest: Manifest) -> Scale:
    return Scale(manifest.sea_level, manifest.datum, manifest.block_height, manifest.voxel_height)


def fit_scale(recipe: SizedRecipe, low: float, high: float, has_sea: bool, is_real: bool = False) -> Scale:
    """The scale at which a landscape from `low` to `high` metres fits, with room for detail and river beds.

    Blocks are cubes where that fits, unless they would flatten real elevation data.
    """
    datum = recipe.datum
    if datum is None:
        datum = 0.0 if has_sea else float(math.floor(low / grain(recipe)) * grain(recipe))
    detail = recipe.detail.limit * recipe.cell_size
    bottom = low - max(detail, (MAX_INCISION + DEEPEST) * grain(recipe))
    top = max(high + detail + 1.2 * grain(recipe), 0.0 if has_sea else -math.inf)
    below, above = recipe.sea_level - LOWEST_GROUND, recipe.voxels.height - 1 - recipe.sea_level
    least = max((datum - bottom) / below, (top - datum) / above)
    if recipe.block_height is not None and recipe.block_height < least:
        remedy = "raise sea_level" if (datum - bottom) / below == least else "raise voxels.height"
        raise InputError(
            f"block_height: ground from {bottom:.0f} to {top:.0f} m does not fit in {recipe.voxels.height} blocks of "
            f"{recipe.block_height:g} m. "
            f"Set it to {math.ceil(least * 1000) / 1000:g} or more, leave it unset, or {remedy}."
        )
    wanted = recipe.cell_size
    if is_real:
        wanted = min(wanted, max((high - (0 if has_sea else low)) / MIN_RELIEF, grain(recipe)))
    return Scale(recipe.sea_level, datum, recipe.block_height or max(wanted, least), recipe.voxels.height)
