"""Opening the barriers that a survey puts across valleys: embankments, bridges, and gorges narrower than its cells.

From each pit, Dijkstra's search finds the way to lower ground that needs the least digging, as in Lindsay's least-cost
breaching. Only the surface that water is routed over is lowered. The ground itself is cut where a river then runs.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.heap import pop, push

# A search gives up after so many cells above its pit.
MAX_SEARCHED = 60_000
# The cost of a step that needs no digging, as a share of the survey's noise. It keeps a way short.
STEP_COST = 0.02
# A cut that is still deep at the map's edge would go on beyond it, so its last cell counts so many times.
# Without that, the cheapest way out of a gorge is often back up its own valley.
EDGE_PENALTY = 50.0


@kernel
def breach(
    heights: Array, outlets: Array, water: Array, unknown: Array, width: int, pits: Array, longest: Array, noise: float
) -> None:
    """In place, lower a way from each pit to the pit's own height. Arrays are flat, and the border must be `outlets`.

    A way ends on lower ground or on an outlet. It may cut deeper than `noise` in at most `longest`, [pits], cells.
    Ground that is `unknown` costs little to cut, and does not count. No way passes `water` that stands above its pit:
    that is the level of any water at or beside a cell, or −inf.
    """
    count = heights.size
    seen, before, deep = np.full(count, -1, np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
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
                    heights[cell], cell = min(heights[cell], level), before[cell]
                break
            searched += heights[cell] > level
            # A cell's cost is its own digging, whichever side it is entered from, so its first way is its best.
            for index in range(8):
                near = cell + steps[index]
                if seen[near] == search or water[near] > level:
                    continue
                dug = max(heights[near] - level, 0.0)
                deep[near] = deep[cell] + (dug > noise and not unknown[near])
                if deep[near] <= longest[search]:
                    stride = STEP_COST * noise * (1.0 if index < 4 else 1.41)
                    seen[near], before[near] = search, cell
                    weight = (0.1 if unknown[near] else 1.0) * (EDGE_PENALTY if outlets[near] else 1.0)
                    costs[near] = costs[cell] + stride + dug * weight
                    size = push(heap, size, costs[near], near)
