"""Undoing erosion where a mask protects the land, and cutting or filling what dams a river. Heights are in cells."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.flow_routing import Routing
from worldbake_pipeline.grids.resample import blur, halve, upsample
from worldbake_pipeline.grids.window import Window

SILT_SLOPE = 0.003


def uneroded(heights: Array, step: int) -> Array:
    """The land's broad form, without the valleys that erosion cut into it."""
    coarse, stride = heights, 1
    while step * stride < 16:
        coarse, stride = halve(coarse), 2 * stride
    return upsample(blur(coarse, 6), stride, Window.from_shape(heights.shape))


@kernel
def _cut_downstream(heights: Array, receivers: Array, order: Array) -> None:
    for cell in order:
        heights[receivers[cell]] = min(heights[receivers[cell]], heights[cell])


def breach_dams(heights: Array, flow: Routing) -> Array:
    """New heights that never rise along `flow`: each river has cut through whatever stood in its way."""
    cut = heights.copy()
    _cut_downstream(cut.ravel(), flow.receivers, flow.order)
    return cut


@kernel
def _raise_upstream(heights: Array, receivers: Array, order: Array, rise: np.float32) -> None:
    for cell in order[::-1]:
        if heights[cell] <= heights[receivers[cell]]:
            heights[cell] = heights[receivers[cell]] + rise


def silt_up(heights: Array, flow: Routing, step: int) -> Array:
    """New heights that always fall along `flow`: each hollow has filled with a gently sloping floor."""
    filled = heights.copy()
    _raise_upstream(filled.ravel(), flow.receivers, flow.order, np.float32(SILT_SLOPE * step))
    return filled
