"""Each leaf's `distance` from a log. The game lets a leaf decay once that is 7."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel

FURTHEST = 6
LOG, LEAF = 1, 2  # in `States.woody`
AROUND = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))


@kernel
def mark_leaves(box: Array, woody: Array, first_log: int, last_log: int) -> None:
    """In place, add to each leaf's state its distance through leaves to a log. One too far from any is unchanged.

    It is exact `FURTHEST` blocks or more inside the box's sides. Only states from `first_log` to `last_log` are logs.
    """
    tall, depth, width = box.shape
    cells, low, span = [(0, 0, 0)][:0], np.uint8(first_log), np.uint8(last_log - first_log)
    for y in range(tall):
        for z in range(depth):
            row, found = box[y, z], False
            for x in range(width):
                found |= bool(np.uint8(row[x] - low) <= span)
            for x in range(width if found else 0):
                if woody[row[x]] == LOG:
                    cells.append((y, z, x))
    for distance in range(1, FURTHEST + 1):
        next_cells = cells[:0]
        for level, line, column in cells:
            for up, south, east in AROUND:
                y, z, x = level + up, line + south, column + east
                if 0 <= y < tall and 0 <= z < depth and 0 <= x < width and woody[box[y, z, x]] == LEAF:
                    box[y, z, x] += distance
                    next_cells.append((y, z, x))
        cells = next_cells
