"""Maps at a half, a quarter and so on of their resolution, for views of a whole world."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.store.format.compression import pad_edges
from worldbake_pipeline.store.format.layers import Layer

# Every second power of two is stored, which adds a fifteenth to a map; the others are one halving away.
STORED_STEPS = (4, 16, 64, 256)


@kernel
def _mean(values: Array) -> Array:
    out = np.empty((values.shape[0] // 2, values.shape[1] // 2), np.float32)
    for z in range(out.shape[0]):
        north, south = values[2 * z], values[2 * z + 1]
        for x in range(out.shape[1]):
            out[z, x] = ((north[2 * x] + north[2 * x + 1]) + (south[2 * x] + south[2 * x + 1])) * np.float32(0.25)
    return out


@kernel
def _mean_bytes(values: Array, shares: bool) -> Array:
    """The mean of each 2 × 2 cells. With `shares`, four channels round their running total, which keeps their sum.

    The sums are taken for every cell, which vectorises whatever the channels, and half of them are kept.
    """
    depth, width, channels = values.shape
    out, rows = np.empty((depth // 2, width // 2 * channels), np.uint8), values.reshape(depth, width * channels)
    sums = np.empty((width - 1) * channels, np.uint16)
    for z in range(depth // 2):
        north, south, line = rows[2 * z], rows[2 * z + 1], out[z]
        north_east, south_east = north[channels:], south[channels:]
        for index in range(sums.size):
            sums[index] = north[index] + south[index] + north_east[index] + south_east[index]
        if shares:
            for x in range(width // 2):
                total = given = 0
                for channel in range(4):
                    total += int(sums[8 * x + channel])
                    line[4 * x + channel], given = ((total + 2) >> 2) - given, (total + 2) >> 2
            continue
        for channel in range(channels):
            into, stride = np.uint64(channel), np.uint64(channels)
            for x in range(np.uint64(width // 2)):
                line[x * stride + into] = (sums[(x + x) * stride + into] + 2) >> 2
    return out.reshape(depth // 2, width // 2, channels)


@kernel
def _level(values: Array) -> Array:
    """The lowest water level, if at least two of the four cells are wet. So a river one cell wide stays visible."""
    out, far = np.empty((values.shape[0] // 2, values.shape[1] // 2), np.float32), np.float32(np.inf)
    for z in range(out.shape[0]):
        north, south = values[2 * z], values[2 * z + 1]
        for x in range(out.shape[1]):
            a, b, c, d = north[2 * x], north[2 * x + 1], south[2 * x], south[2 * x + 1]
            lowest = min(a if a == a else far, b if b == b else far, c if c == c else far, d if d == d else far)
            out[z, x] = lowest if (a == a) + (b == b) + (c == c) + (d == d) >= 2 else np.float32(np.nan)
    return out


@kernel
def _kind(values: Array) -> Array:
    out = np.empty((values.shape[0] // 2, values.shape[1] // 2), np.uint8)
    for z in range(out.shape[0]):
        north, south = values[2 * z], values[2 * z + 1]
        for x in range(out.shape[1]):
            a, b, c, d = north[2 * x], north[2 * x + 1], south[2 * x], south[2 * x + 1]
            out[z, x] = max(a, b, c, d) if (a > 0) + (b > 0) + (c > 0) + (d > 0) >= 2 else np.uint8(0)
    return out


def reduce(layer: Layer, values: Array, step: int) -> Array:
    """Halve a map until one value stands for `step`² of its cells. An odd edge is repeated."""
    for _ in range(step.bit_length() - 1):
        depth, width = values.shape[:2]
        values = np.ascontiguousarray(pad_edges(values, (depth + depth % 2, width + width % 2)))
        if layer.reduction == "level":
            values = _level(values)
        elif layer.reduction == "kind":
            values = _kind(values)
        elif layer.reduction == "sample":
            values = np.ascontiguousarray(values[::2, ::2])
        elif layer.dtype == "float32" and not layer.channels:
            values = _mean(values)
        elif layer.dtype != "uint8":
            means = sum(values[z::2, x::2] / np.float64(4) for z in (0, 1) for x in (0, 1))
            values = np.asarray(means if layer.dtype == "float32" else np.floor(means + 0.5), layer.dtype)
        else:
            means = _mean_bytes(values.reshape(*values.shape[:2], -1), layer.reduction == "shares")
            values = means.reshape(*means.shape[:2], *layer.channel_shape)
    return values
