"""Least-cost paths over a grid, by Dijkstra's algorithm."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.heap import pop, push

# Steps as (x, z), in order round the compass.
EIGHT = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
CLIMB = 0.3  # what a step at the greatest grade costs more than a level one, as a share of that


@kernel
def _dijkstra(heights: Array, costs: Array, goals: Array, starts: Array, moves: Array) -> Array:
    """The flat cells of the path, from its goal back."""
    (depth, width), count, size = costs.shape, costs.size, 0
    spent, previous, done = np.full(count, np.inf, np.float32), np.full(count, -1, np.int32), np.zeros(count, np.bool_)
    heap = np.empty(count * len(moves) + starts.size + 2, np.int64)
    for start in starts:
        spent[start] = 0
        size = push(heap, size, np.float32(0), start)
    while size:
        cell, size = pop(heap, size)
        if done[cell]:
            continue
        done[cell], z, x = True, cell // width, cell % width
        if goals[z, x]:
            path = [cell]
            while previous[path[-1]] >= 0:
                path.append(int(previous[path[-1]]))
            return np.array(path)
        for move in range(len(moves)):
            east, south = x + moves[move, 0], z + moves[move, 1]
            if 0 <= east < width and 0 <= south < depth:
                run, rise = (
                    np.sqrt(moves[move, 0] ** 2 + moves[move, 1] ** 2),
                    abs(heights[south, east] - heights[z, x]),
                )
                total = np.float32(spent[cell] + (max(run, rise) + CLIMB * rise) * costs[south, east])
                if total < spent[south * width + east]:
                    spent[south * width + east], previous[south * width + east] = total, cell
                    size = push(heap, size, total, south * width + east)
    return np.empty(0, np.int64)


def least_cost_path(costs: Array, starts: Array, goals: Array, heights: Array | None = None) -> Array:
    """The flat cells of a path from a start to a goal, or none. All are [z, x], and a cell that costs inf is barred.

    `heights` is in units of the most that the path should rise in one cell. A steeper step counts as long as the
    switchbacks that would replace it.
    """
    heights = np.zeros(costs.shape, np.float32) if heights is None else heights.astype(np.float32, "C")
    return _dijkstra(heights, costs.astype(np.float32, "C"), goals, np.flatnonzero(starts), EIGHT)[::-1]
