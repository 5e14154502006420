"""Thermal erosion: ground slides to a neighbour that lies lower by more than the talus, a difference in height."""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel

STEPS_AT_ONCE = 8


@inlined
def _excess(difference: np.float32, limit: np.float32) -> np.float32:
    """The signed part of a height difference that lies beyond a talus."""
    held = difference if difference > -limit else -limit  # one instruction, where max() also looks for NaN
    return difference - (held if held < limit else limit)


@inlined
def _slide_row(
    line: Array, below: Array, across: Array, west: Array, taluses: tuple[np.float32, ...], share: np.float32
) -> None:
    """One step for the row `line`, in place. `taluses` holds the dry talus, the wet one and the water level.

    The flow between two cells is found once, and serves both. `across` comes with the flows between this row and the
    one to its north, and leaves with those to its south. `west` is scratch, [x + 1].
    """
    (talus, wet_talus, level), east = taluses, west[1:]
    for x in range(line.size - 1):
        here, there = line[x], line[x + 1]
        east[x] = _excess(there - here, wet_talus if (here if here > there else there) <= level else talus)
    for x in range(line.size):
        here, there = line[x], below[x]
        south = _excess(there - here, wet_talus if (here if here > there else there) <= level else talus)
        line[x], across[x] = here + share * ((east[x] - west[x]) + (south - across[x])), south


@kernel
def _slide(
    heights: Array, steps: int, talus: np.float32, share: np.float32, level: np.float32, wet_talus: np.float32
) -> None:
    """The kernel of `slide`. Steps follow each other a row apart, so that a row is fetched once for several."""
    depth, width = heights.shape
    west = np.zeros(width + 1, np.float32)
    for first in range(0, steps, STEPS_AT_ONCE):
        across = np.zeros((min(STEPS_AT_ONCE, steps - first), width), np.float32)
        for front in range(depth + len(across) - 1):
            for step in range(max(front - depth + 1, 0), min(front + 1, len(across))):
                line, below, wet = heights[front - step], heights[min(front - step + 1, depth - 1)], False
                for x in range(width):
                    wet |= line[x] <= level
                if wet:
                    _slide_row(line, below, across[step], west, (talus, wet_talus, level), share)
                else:  # inlined separately, so that the choice of talus is optimized away
                    _slide_row(line, below, across[step], west, (talus, talus, level), share)


def slide(
    heights: Array,
    iterations: int,
    talus: float,
    fraction: float = 0.25,
    water_level: float = -np.inf,
    underwater_talus: float = 0.0,
) -> None:
    """Erode float32 [z, x] heights in place. The reach is one cell an iteration.

    All pairs of side neighbours move fraction·(difference − talus) at once, where that is
    positive. Borders are closed, so mass is conserved. The underwater talus applies where both
    cells are at or below the water level. With four neighbours, cones come out slightly square.
    """
    single = np.float32
    _slide(heights, iterations, single(talus), single(fraction), single(water_level), single(underwater_talus))
