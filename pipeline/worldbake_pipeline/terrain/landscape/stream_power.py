"""The stream-power law in uniform rock, for carving land that is given. Generated land uses `incision`.

Where erosion balances uplift U, a channel that drains an area A has the slope U/√A (Braun and Willett, 2013), and no
ground is steeper than its talus. From the outlets upstream, each step moves every cell part of the way to that slope
above its receiver. Outlets keep their height. The scheme drains every basin. Heights are in world cells.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel

TALUS = 1.3
# Each step rounds the ground a little, which lets neighbouring rills merge into valleys.
CREEP = 0.12
# Random weights on the eight slopes, which keep valleys off the grid's directions.
JITTER = 2.0


@kernel
def relax(
    heights: Array,
    receivers: Array,
    order: Array,
    area: Array,
    uplift: Array,
    width: int,
    spacing: float,
    rate: float,
    alluvial: float = 160_000.0,
) -> None:
    """One step of erosion, which changes `heights` in place. All arrays are flat, over a grid `width` cells wide.

    Each cell moves by the share `rate` toward its steady slope. `area` is in world cells, and so is `spacing`, the
    width of a grid cell. A river that drains more than `alluvial` cells runs on its own sediment, so it lies flatter,
    and reaches its slope sooner.
    """
    for index in range(order.size - 1, -1, -1):
        cell = order[index]
        receiver = receivers[cell]
        apart = abs(receiver - cell)
        distance = spacing if apart == 1 or apart == width else spacing * 1.41421356
        slope = uplift[cell] / np.sqrt(area[cell] * np.sqrt(1 + area[cell] / alluvial))
        slope /= 1 + slope / TALUS  # a hard cap would plane the mountains into facets
        floor = heights[receiver]
        rise = max(heights[cell] - floor, 0.0)
        heights[cell] = floor + distance * slope + (1 - rate) / (1 + area[cell] / alluvial) * (rise - distance * slope)
