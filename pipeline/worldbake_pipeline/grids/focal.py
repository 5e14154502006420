"""Focal (moving-window) filters. Each is separable: it runs along one axis and then the other."""

import numpy as np

from worldbake_pipeline.base.jit import Array


def _separable_min(values: Array, costs: list[int]) -> Array:
    """The focal minimum of [z, x] values, with `costs[n − 1]` added for an offset of n cells along each axis."""
    for lead in ((), (slice(None),)):
        least = values.copy()
        for offset, cost in enumerate(costs, 1):
            further = values + values.dtype.type(cost) if cost else values
            earlier, later = (*lead, slice(None, -offset)), (*lead, slice(offset, None))
            np.minimum(least[later], further[earlier], out=least[later])
            np.minimum(least[earlier], further[later], out=least[earlier])
        values = least
    return values


def focal_min(values: Array, radius: int) -> Array:
    """The minimum over the square window around each cell."""
    return _separable_min(values, [0] * radius)


def focal_max(values: Array, radius: int) -> Array:
    return -focal_min(-values, radius)


def focal_any(mask: Array, radius: int) -> Array:
    return ~focal_min(~mask, radius)


def squared_distance(mask: Array, radius: int) -> Array:
    """Uint8 [z, x]: the squared distance to the nearest true cell, capped at `radius`². `radius` is at most 9."""
    far = np.where(mask, np.uint8(0), np.uint8(radius * radius))
    return _separable_min(far, [offset * offset for offset in range(1, radius)])
