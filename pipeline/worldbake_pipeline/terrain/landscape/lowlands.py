"""Soil creep and valley fill: rounded hills and flat valley floors. Heights are in cells."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.flow_routing import Routing
from worldbake_pipeline.grids.resample import blur, halve, smoothstep, upsample
from worldbake_pipeline.grids.window import Window

# How far soil creeps on gentle ground, in world cells.
CREEP = 3.5
# The thickness of the sediment under a stream that drains 10,000 cells, and the most anywhere.
FILL, MAX_FILL = 0.9, 2.6
# The slope of a valley floor toward its stream.
FLOOR_SLOPE = 0.012


def round_hills(heights: Array, uplift: Array, step: int) -> Array:
    """Blur the land where uplift is too slow to keep its crests sharp."""
    rounded = blur(heights, int(np.clip(2 * (CREEP / step) ** 2, 1, 16)))
    return rounded + (heights - rounded) * (0.1 + 0.9 * smoothstep(0.03, 0.4, uplift))


def uneroded(heights: Array, step: int) -> Array:
    """The land's broad form, without the valleys that erosion cut into it."""
    coarse, stride = heights, 1
    while step * stride < 16:
        coarse, stride = halve(coarse), 2 * stride
    return upsample(blur(coarse, 6), stride, Window.from_shape(heights.shape))


@kernel
def _sediment_surface(heights: Array, receivers: Array, order: Array, area: Array, rise: float, scale: float) -> Array:
    """The flat heights with sediment on them. From the outlets upstream, each stream buries its bed.

    The fill backs up the valley's sides, climbing by up to `rise` from one grid cell to the next.
    """
    surface = heights.copy()
    for index in range(order.size - 1, -1, -1):
        cell = order[index]
        root = np.sqrt(area[cell] / 10_000)
        thickness = scale * min(FILL * root, FILL * np.sqrt(root), MAX_FILL)
        surface[cell] = max(heights[cell] + thickness, surface[receivers[cell]] + rise / (1 + 4 * root))
    return surface


@kernel
def _cut_downstream(heights: Array, receivers: Array, order: Array) -> None:
    for cell in order:
        heights[receivers[cell]] = min(heights[receivers[cell]], heights[cell])


def breach_dams(heights: Array, flow: Routing) -> Array:
    """New heights that never rise along `flow`: each river has cut through whatever stood in its way."""
    cut = heights.copy()
    _cut_downstream(cut.ravel(), flow.receivers, flow.order)
    return cut


def fill_valleys(heights: Array, flow: Routing, area: Array, step: int, scale: float) -> Array:
    """New heights, in which each valley has a floor that widens with its stream.

    `area` is flat. `scale`, up to 1, thins the fill in low relief.
    """
    surface = _sediment_surface(heights.ravel(), flow.receivers, flow.order, area, FLOOR_SLOPE * step, scale)
    surface = surface.reshape(heights.shape)
    buried = smoothstep(0.15 * scale, 0.6 * scale, blur(surface - heights, 2))
    return surface + (blur(surface, 2) - surface) * buried
