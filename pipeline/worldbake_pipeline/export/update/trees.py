"""Which trunk each log and leaf belongs to, so that a tree stays or goes whole."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.update.palette import GROUND, LEAVES, WOOD

CROWN = 8  # cells from its root that a tree may reach
INSIDE, OUTSIDE = 1, 2


@kernel
def rooted(box: Array, kinds: Array, columns: Array) -> Array:
    """Uint8 [y, z, x]: for each part of a tree, whether its root is `INSIDE` or `OUTSIDE` the bool [z, x] `columns`.

    A breadth-first search from every root at once, through the wood and then through the leaves.
    """
    tall, depth, width = box.shape
    labels, parts = np.zeros(box.shape, np.uint8), [(0, 0, 0, 0, 0)][:0]
    for y in range(1, tall):
        for z in range(depth):
            for x in range(width):
                if kinds[box[y, z, x]] == WOOD and kinds[box[y - 1, z, x]] >= GROUND:
                    labels[y, z, x] = INSIDE if columns[z, x] else OUTSIDE
                    parts.append((y, z, x, z, x))
    for kind in (WOOD, LEAVES):
        done = 0
        while done < len(parts):
            (y, z, x, root_z, root_x), done = parts[done], done + 1
            for level in range(max(y - 1, 0), min(y + 2, tall)):
                for row in range(max(z - 1, root_z - CROWN, 0), min(z + 2, root_z + CROWN + 1, depth)):
                    for column in range(max(x - 1, root_x - CROWN, 0), min(x + 2, root_x + CROWN + 1, width)):
                        if not labels[level, row, column] and kinds[box[level, row, column]] == kind:
                            labels[level, row, column] = labels[y, z, x]
                            parts.append((level, row, column, root_z, root_x))
    return labels
