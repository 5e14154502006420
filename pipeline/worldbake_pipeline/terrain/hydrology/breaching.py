"""Breaching the false barriers in a DEM: embankments, bridges, and gorges narrower than a cell.

From each pit, Dijkstra's search finds the path to lower ground that needs the least digging, as in Lindsay's least-cost
breaching, within the depths and lengths of `survey_limits`. Only the surface that water is routed over is lowered. The
ground itself is cut where a river then runs.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.heap import pop, push

# A search gives up after visiting this many cells above its level.
MAX_SEARCHED = 60_000
# The cost of a step that needs no digging, as a share of the DEM's vertical error. It keeps paths short.
STEP_COST = 0.02
# A cut that is still deep at the map's edge would continue beyond it, so its last cell's cost is multiplied.
# Without that, the cheapest way out of a gorge is often back up its own valley.
EDGE_PENALTY = 50.0
# Nor does anything show that a barrier at the survey's edge is thin, so it may be only this share as thick.
THIN_AT_EDGE = 0.25


class Barriers(NamedTuple):
    """What a search reads of the grid. The arrays are flat, and heights are in metres."""

    width: int
    surveyed: Array  # the heights before any cut
    notches: Array  # see `notch_depth`
    filled: Array  # the level at which each cell drains as it is
    water: Array  # the level of any water at or beside a cell, or −inf. No path crosses water above its own level.
    outlets: Array  # bool, and true on all the border
    unknown: Array  # bool: ground that was not surveyed, which costs little to cut and has no limits


class CutLimits(NamedTuple):
    roughness: float  # metres of cut that are not counted
    error: float  # metres of cut, besides a notch's, that need no thin barrier
    thin: int  # the most cells that are cut deeper than that
    longest: float  # the most cells of open ground that are cut


@kernel
def breach(heights: Array, grid: Barriers, limits: CutLimits, pits: Array, levels: Array, in_notch: Array) -> None:
    """In place, cut a path from each pit at its level, if one within the limits reaches lower ground or an outlet.

    `heights` is flat, and the last three arrays are [pits]. A cell that a notch explains counts as `in_notch` of a cell
    toward the longest cut.
    """
    width, surveyed, notches, filled, water, outlets, unknown = grid
    count = heights.size
    seen, previous, thick = np.full(count, -1, np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
    costs, lengths, heap = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count + 1, np.int64)
    steps = (-1, 1, -width, width, -width - 1, -width + 1, width - 1, width + 1)
    for search in range(pits.size):
        pit, level, searched = pits[search], levels[search], 0
        seen[pit], costs[pit], thick[pit], lengths[pit] = search, 0, 0, 0
        size = push(heap, 0, np.float32(0), pit)
        while size and searched < MAX_SEARCHED:
            cell, size = pop(heap, size)
            if heights[cell] < heights[pit] or filled[cell] <= level or outlets[cell]:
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
                depth = surveyed[near] - level if dug > 0 and not unknown[near] else 0.0
                thick[near], lengths[near] = thick[cell] + (depth - notches[near] > limits.error), lengths[cell]
                if depth > limits.roughness:
                    lengths[near] += 1.0 if depth > notches[near] else in_notch[search]
                leaves = dug > limits.error and (outlets[near] or unknown[near])
                if thick[near] <= limits.thin * (THIN_AT_EDGE if leaves else 1.0) and lengths[near] <= limits.longest:
                    step_cost = STEP_COST * limits.error * (1.0 if index < 4 else 1.41)
                    seen[near], previous[near] = search, cell
                    weight = (0.1 if unknown[near] else 1.0) * (EDGE_PENALTY if outlets[near] else 1.0)
                    costs[near] = costs[cell] + step_cost + dug * weight
                    size = push(heap, size, costs[near], near)
