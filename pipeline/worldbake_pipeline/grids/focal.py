"""Focal (moving-window) filters. Each is separable: it runs along one axis and then the other."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.bands import in_bands


def _extreme(pick: np.ufunc, values: Array, side: int) -> Array:
    """Each pass doubles the span that a cell stands for. Rows lie end to end, so that a pass is one long loop."""
    if side == 1 or not values.size:
        return values.copy()
    (depth, width), before = values.shape, side // 2
    padded = np.empty((depth + side, pitch := width + side - 1), values.dtype)
    inner, end = padded[before : before + depth], before + width
    inner[:, :before], inner[:, before:end], inner[:, end:] = values[:, :1], values, values[:, -1:]
    padded[:before], padded[before + depth :] = inner[0], inner[-1]
    line, spare = padded.ravel(), np.empty(padded.size, values.dtype)
    for stride in (1, pitch):
        span = 1
        while span < side:
            shift = min(span, side - span)
            length, span = len(line) - shift * stride, span + shift
            line, spare = pick(line[:length], line[-length:], out=spare[:length]), line
    return np.ascontiguousarray(line[: depth * pitch].reshape(depth, pitch)[:, :width])


def focal_min(values: Array, radius: int) -> Array:
    """The minimum over the square window around each cell of [z, x] values."""
    return in_bands(lambda rows: _extreme(np.minimum, values[rows], 2 * radius + 1), values.shape, radius)


def focal_max(values: Array, radius: int) -> Array:
    return square_max(values, 2 * radius + 1)


def square_max(values: Array, side: int) -> Array:
    """`focal_max` by the window's side. An even one reaches further north and west."""
    return in_bands(lambda rows: _extreme(np.maximum, values[rows], side), values.shape, side // 2)


def focal_any(mask: Array, radius: int) -> Array:
    return focal_max(mask.view(np.uint8), radius).view(np.bool_)


def squared_distance(mask: Array, radius: int) -> Array:
    """Uint8 [z, x]: the squared distance to the nearest true cell, capped at `radius`². `radius` is at most 9."""
    far = ~mask * np.uint8(radius * radius)
    for lead in ((), (slice(None),)) if mask.any() else ():
        least = far.copy()
        for offset in range(1, radius):
            further = far + np.uint8(offset * offset)
            earlier, later = (*lead, slice(None, -offset)), (*lead, slice(offset, None))
            np.minimum(least[later], further[earlier], out=least[later])
            np.minimum(least[earlier], further[later], out=least[earlier])
        far = least
    return far
