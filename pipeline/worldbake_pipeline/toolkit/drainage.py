"""Drainage over plain arrays: eight neighbours, and a border that drains."""

import numpy as np
from numpy.typing import ArrayLike

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import accumulate, route
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.toolkit.arguments import check_heights

# The bit pattern of the smallest normal float32. Integers from here up, viewed as floats, keep their order.
FIRST_RANK = 1 << 23


def fill_depressions(heights: ArrayLike) -> Array:
    """A new [z, x] array with each depression raised to the level at which it spills.

    The result is float32 for float32 and narrower types, and otherwise float64, with no rounding.
    """
    single, given = check_heights("heights", heights, copy=False), np.asarray(heights)
    nowhere = np.zeros(single.shape, np.bool_)
    if np.can_cast(given.dtype, np.float32):
        return fill(single, nowhere)
    if np.array_equal(single, given):
        return fill(single, nowhere).astype(np.float64)
    # Filling only compares heights, so their ranks can stand in for them.
    levels, ranks = np.unique(given, return_inverse=True)
    filled = fill((ranks.reshape(single.shape) + FIRST_RANK).astype(np.int32, order="C").view(np.float32), nowhere)
    return levels[filled.view(np.int32) - FIRST_RANK].astype(np.float64)


def flow_accumulation(heights: ArrayLike) -> Array:
    """How many cells drain through each cell, itself included, as int32 [z, x].

    Each cell drains to its steepest neighbour. Depressions need no filling first: water crosses them to their spill.
    """
    single = check_heights("heights", heights, copy=False)
    flow = route(single, np.zeros(single.shape, np.bool_))
    return accumulate(flow.receivers, flow.order, np.ones(single.size, np.int32)).reshape(single.shape)
