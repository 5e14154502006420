"""Refusing shapes whose sides crowd or cross so much that repairing or cutting them would take quadratic time."""

from collections.abc import Sequence

import numpy as np
import shapely

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array

# For each side, the most others whose boxes overlap its own, and that cross it. Real outlines have 2 to 4, and none.
OVERLAPS, CROSSINGS = 24, 0.05
SPARE_OVERLAPS, SPARE_CROSSINGS = 200, 4
CHUNK = 64  # sides that are looked up at once
SMALL_RING = 256  # points; one valid ring of no more is cheap however it winds


def _straddles(ones: Array, others: Array) -> Array:
    """Whether the ends of each of the `others` lie on opposite sides of a line. Both are [sides, 2, 2]."""
    run, ends = (ones[:, 1] - ones[:, 0])[:, None], others - ones[:, :1]
    return np.sign(run[..., 0] * ends[..., 1] - run[..., 1] * ends[..., 0]).prod(axis=1) < 0


def refuse_tangles(lines: Sequence[Array], origin: str) -> None:
    if len(lines) == 1 and 1 < len(lines[0]) <= SMALL_RING and shapely.LineString(lines[0]).is_simple:
        return
    sides = np.vstack([np.empty((0, 2, 2)), *(np.stack([line[:-1], line[1:]], axis=1) for line in lines)])
    tree = shapely.STRtree(shapes := shapely.linestrings(sides))
    overlaps, crossings = SPARE_OVERLAPS + OVERLAPS * len(sides), 2 * (SPARE_CROSSINGS + CROSSINGS * len(sides))
    for first in range(0, len(sides), CHUNK):
        asked, found = tree.query(shapes[first : first + CHUNK])
        if (overlaps := overlaps - len(found)) >= 0:
            ones, others = sides[first + asked], sides[found]
            crossings -= int((_straddles(ones, others) & _straddles(others, ones)).sum())
        if min(overlaps, crossings) < 0:
            raise InputError(f"{origin}: too many of its sides cross or crowd together. Repair or simplify it.")
