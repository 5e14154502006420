"""The exact Euclidean distance transform, by one pass along each axis (Felzenszwalb, 2012).

It gives what scipy's `distance_transform_edt` does, ties included, in a fraction of the time and without the GIL.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel

NONE = 1 << 28  # rows away, in a column that has no true cell


@kernel
def _nearest(mask: Array, cells: Array, nearest: Array) -> None:
    depth, width = mask.shape
    last = np.full(width, -NONE, np.int32)
    for z in range(depth):  # `nearest` first takes the row of the nearest true cell in each cell's own column
        for x in range(width):
            nearest[z, x] = last[x] = np.int32(z) if mask[z, x] else last[x]
    last[:] = NONE
    # The lower envelope of parabolas, from the west: each one's column, and x² + its squared distance from the row.
    columns, heights, rows = np.empty(width, np.int64), np.empty(width, np.int64), np.empty(width, np.int32)
    for z in range(depth - 1, -1, -1):
        count = 0
        for x in range(width):
            last[x] = np.int32(z) if mask[z, x] else last[x]
            rows[x] = nearest[z, x] if z - nearest[z, x] <= last[x] - z else last[x]
        for x in range(width):
            if abs(rows[x]) == NONE:
                continue
            height = x * x + (rows[x] - z) ** 2
            while count > 1:
                west, middle, level = columns[count - 2], columns[count - 1], heights[count - 1]
                if (level - heights[count - 2]) * (x - middle) <= (height - level) * (middle - west):
                    break
                count -= 1
            columns[count], heights[count], count = x, height, count + 1
        at = 0
        for x in range(width):
            while at + 1 < count and heights[at + 1] - 2 * x * columns[at + 1] < heights[at] - 2 * x * columns[at]:
                at += 1
            cells[z, x] = np.sqrt(heights[at] - 2 * x * columns[at] + x * x)
            nearest[z, x] = rows[columns[at]] * width + columns[at]


def nearest_true(mask: Array) -> tuple[Array, Array]:
    """For a bool [z, x] mask: the float64 distance in cells to the nearest true cell, and its int32 flat index.

    If no cell is true, every distance is width + depth and every index is 0.
    """
    if not mask.any():
        return np.full(mask.shape, float(sum(mask.shape))), np.zeros(mask.shape, np.int32)
    cells, nearest = np.empty(mask.shape), np.empty(mask.shape, np.int32)
    _nearest(np.ascontiguousarray(mask), cells, nearest)
    return cells, nearest


def distance_to(mask: Array) -> Array:
    return nearest_true(mask)[0]
