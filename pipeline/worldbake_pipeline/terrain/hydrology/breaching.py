"""Breaching the false barriers in a DEM: embankments, bridges, and gorges narrower than a cell.

From each pit, Dijkstra's search finds the path to lower ground that needs the least digging, as in Lindsay's least-cost
breaching. Only the surface that water is routed over is lowered. The ground itself is cut where a river then runs.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.heap import pop, push

# A search gives up after visiting this many cells above its pit.
MAX_SEARCHED = 60_000
# The cost of a step that needs no digging, as a share of the DEM's vertical error. It keeps paths short.
STEP_COST = 0.02
# A cut that is still deep at the map's edge would continue beyond it, so its last cell's cost is multiplied.
# Without that, the cheapest way out of a gorge is often back up its own valley.
EDGE_PENALTY = 50.0


@kernel
def breach(
    heights: Array, outlets: Array, water: Array, unknown: Array, width: int, pits: Array, longest: Array, noise: float
) -> None:
    """In place, cut a path from each pit down to the pit's height. Arrays are flat; the border must be `outlets`.

    A path ends on lower ground or on an outlet. It may cut deeper than `noise` in at most `longest`, [pits], cells.
    Ground that is `unknown` costs little to cut, and does not count. No path crosses `water` that stands above its pit.
    `water` is the level of any water at or beside a cell, or −inf.
    """
    count = heights.size
    seen, previous, deep = np.full(count, -1, np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
    costs, heap = np.empty(count, np.float32), np.empty(count + 1, np.int64)
    steps = (-1, 1, -width, width, -width - 1, -width + 1, width - 1, width + 1)
    for search in range(pits.size):
        pit, level, searched = pits[search], heights[pits[search]], 0
        seen[pit], costs[pit], deep[pit] = search, 0, 0
        size = push(heap, 0, np.float32(0), pit)
        while size and searched < MAX_SEARCHED:
            cell, size = pop(heap, size)
            if heights[cell] < level or outlets[cell]:
                while cell != pit:
                    heights[cell], cell = min(heights[cell], level), previous[cell]
                break
            searched += heights[cell] > level
            # A cell costs the same from any side, so the first path to reach it is the cheapest.
            for index in range(8):
                near = cell + steps[index]
                if seen[near] == search or water[near] > level:
                    continue
                dug = max(heights[near] - level, 0.0)
                deep[near] = deep[cell] + (dug > noise and not unknown[near])
                if deep[near] <= longest[search]:
                    step_cost = STEP_COST * noise * (1.0 if index < 4 else 1.41)
                    seen[near], previous[near] = search, cell
                    weight = (0.1 if unknown[near] else 1.0) * (EDGE_PENALTY if outlets[near] else 1.0)
                    costs[near] = costs[cell] + step_cost + dug * weight
                    size = push(heap, size, costs[near], near)
