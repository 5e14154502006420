"""Least-cost paths over a grid, by Dijkstra's algorithm."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.heap import pop, push

# Steps as (x, z), in order round the compass.
EIGHT = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
SIXTEEN = np.stack([EIGHT, EIGHT + np.roll(EIGHT, -1, axis=0)], axis=1).reshape(16, 2)
# Costs, in units of one step on flat ground: of a turn, and of a step at twice the maximum grade.
TURN, TOO_STEEP = 0.6, 60.0


@kernel
def _dijkstra(heights: Array, costs: Array, goals: Array, starts: Array, moves: Array, headings: int) -> Array:
    """The states of the path, from its goal back. A state is `headings` × a cell's flat index + its heading.

    With more than one heading, a step turns by at most one of them. `heights` is scaled so that the grade is 1.
    """
    (depth, width), count = costs.shape, costs.size * headings
    spent, previous = np.full(count, np.inf, np.float32), np.full(count, -1, np.int32)
    done, choices, size = np.zeros(count, np.bool_), 3 if headings > 1 else len(moves), 0
    heap = np.empty(count * choices + starts.size + 2, np.int64)
    for start in starts:
        spent[start] = 0
        size = push(heap, size, np.float32(0), start)
    while size:
        state, size = pop(heap, size)
        if done[state]:
            continue
        done[state], z, x = True, state // headings // width, state // headings % width
        if goals[z, x]:
            path = [state]
            while previous[path[-1]] >= 0:
                path.append(int(previous[path[-1]]))
            return np.array(path)
        for choice in range(choices):
            move = (state + choice - 1) % headings if headings > 1 else choice
            east, south = x + moves[move, 0], z + moves[move, 1]
            if 0 <= east < width and 0 <= south < depth:
                run = np.sqrt(moves[move, 0] ** 2 + moves[move, 1] ** 2)
                steep = abs(heights[south, east] - heights[z, x]) / run
                cost = run * (costs[south, east] + 0.5 * steep * steep + TOO_STEEP * max(steep - 1, 0.0) ** 2)
                total = np.float32(spent[state] + cost + TURN * (headings > 1 and choice != 1))
                onward = (south * width + east) * headings + move % headings
                if total < spent[onward]:
                    spent[onward], previous[onward] = total, state
                    size = push(heap, size, total, onward)
    return np.empty(0, np.int64)


def least_cost_path(costs: Array, starts: Array, goals: Array) -> Array:
    """The flat cells of a path from a start to a goal, or none. All are [z, x], and a cell that costs inf is barred."""
    level = np.zeros(costs.shape, np.float32)
    return _dijkstra(level, costs.astype(np.float32), goals, np.flatnonzero(starts), EIGHT, 1)[::-1]


def graded_path(heights: Array, costs: Array, start: int, heading: int | None, goal: int) -> tuple[Array, int]:
    """The flat cells of a path that bends and climbs gently, and its last heading.

    `heights` is [z, x], in units of the most that it should rise in one cell.
    """
    goals, count = np.zeros(costs.shape, np.bool_), len(SIXTEEN)
    goals.flat[goal], first = True, np.arange(count) if heading is None else np.array([heading])
    starts = start * count + first
    states = _dijkstra(heights.astype(np.float32), costs.astype(np.float32), goals, starts, SIXTEEN, count)
    return states[::-1] // count, int(states[0] % count) if states.size else 0
