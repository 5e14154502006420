"""What lies within a few cells of each cell. Each filter runs along one axis and then the other."""

import numpy as np

from worldbake_pipeline.base.jit import Array


def _separable_min(values: Array, costs: list[int]) -> Array:
    """The least of the [z, x] values around each cell, each with the cost of its distance along both axes added."""
    for lead in ((), (slice(None),)):
        least = values.copy()
        for apart, cost in enumerate(costs, 1):
            further = values + values.dtype.type(cost) if cost else values
            earlier, later = (*lead, slice(None, -apart)), (*lead, slice(apart, None))
            np.minimum(least[later], further[earlier], out=least[later])
            np.minimum(least[earlier], further[later], out=least[earlier])
        values = least
    return values


def focal_min(values: Array, radius: int) -> Array:
    """The least value in the square around each cell."""
    return _separable_min(values, [0] * radius)


def focal_any(mask: Array, radius: int) -> Array:
    return ~focal_min(~mask, radius)


def squared_distance(mask: Array, radius: int) -> Array:
    """Uint8 [z, x]: the square of the cells to the nearest true one, up to `radius`², where `radius` is at most 9."""
    far = np.where(mask, np.uint8(0), np.uint8(radius * radius))
    return _separable_min(far, [apart * apart for apart in range(1, radius)])
