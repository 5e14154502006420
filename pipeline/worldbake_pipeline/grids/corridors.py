"""The cells near some lines that have heights, and the cut and fill that brings the ground to those heights."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.resample import smoothstep

# The first columns of a table of segments: x, z and height at each end; the half width; and 1 if earth fills up to it.
X, Z, HEIGHT, END_X, END_Z, END_HEIGHT, HALF_WIDTH, FILLS = range(8)


class Corridor(NamedTuple):
    """Each is [cells]."""

    rows: Array
    columns: Array
    segment: Array  # the nearest
    share: Array  # how far along that segment its nearest spot lies, from 0 to 1
    apart: Array  # cells beyond its edge; 0 or less within its width
    level: Array  # its height at that spot
    floor: Array  # the lowest and the highest ground that the cut and fill slopes allow
    ceiling: Array

    @property
    def cells(self) -> tuple[Array, Array]:
        return self.rows, self.columns

    def where(self, chosen: Array) -> "Corridor":
        return Corridor(*(values[chosen] for values in self))


@kernel
def _trace(
    segments: Array, spans: Array, margin: float, batter: float, xs: Array, zs: Array, slots: Array, out: Array
) -> int:
    """Fill rows of `out` with the fields of `Corridor`, and return their count. `slots` is zeros, as [z, x].

    Only the cells near a segment are ever touched, so the cost follows the lines' length and not the window's area.
    """
    count = 0
    for index in range(len(segments)):
        x, z, height = segments[index, X], segments[index, Z], segments[index, HEIGHT]
        run_x, run_z = segments[index, END_X] - x, segments[index, END_Z] - z
        per_run = 1 / max(run_x * run_x + run_z * run_z, 1e-12)
        for row in range(spans[index, 2], spans[index, 3]):
            for column in range(spans[index, 0], spans[index, 1]):
                across, down = xs[column] - x, zs[row] - z
                t = min(max((across * run_x + down * run_z) * per_run, 0.0), 1.0)
                apart = np.sqrt((across - t * run_x) ** 2 + (down - t * run_z) ** 2) - segments[index, HALF_WIDTH]
                if apart >= margin:
                    continue
                if not slots[row, column]:
                    out[count, 0], out[count, 1], out[count, 4] = row, column, margin
                    out[count, 6], out[count, 7] = -np.inf, np.inf
                    slots[row, column] = count = count + 1
                slot = slots[row, column] - 1
                level, beyond = height + t * (segments[index, END_HEIGHT] - height), max(apart - 1, 0.0)
                slack = batter * beyond * (1 + beyond / 16)  # steeper further out, so that it meets any hillside
                if segments[index, FILLS]:
                    out[slot, 6] = max(out[slot, 6], level - slack)
                out[slot, 7] = min(out[slot, 7], level + slack)
                if apart < out[slot, 4]:
                    out[slot, 2], out[slot, 3], out[slot, 4], out[slot, 5] = index, t, apart, level
    return count


def segments_of(line: Array, half_width: float) -> Array:
    """The table of segments of a line that is [points, 3]: x, z and height."""
    return np.column_stack([line[:-1, :3], line[1:, :3], np.tile([half_width, 1.0], (len(line) - 1, 1))])


def trace_corridor(segments: Array, xs: Array, zs: Array, margin: float, batter: float = 0.0) -> Corridor:
    """The cells within `margin` of the segments' edges. `xs` and `zs` are the positions of the columns and the rows.

    `batter` is the height that a cutting or an embankment gains in its first cell.
    """
    reach, xs, zs = segments[:, HALF_WIDTH] + margin, xs.ravel(), zs.ravel()
    ends = ((xs, np.sort(segments[:, [X, END_X]]).T), (zs, np.sort(segments[:, [Z, END_Z]]).T))
    spans = np.column_stack([np.searchsorted(along, at) for along, (a, b) in ends for at in (a - reach, b + reach)])
    most = min(xs.size * zs.size, int(((spans[:, 1] - spans[:, 0]) * (spans[:, 3] - spans[:, 2])).sum()))
    slots, out = np.zeros((zs.size, xs.size), np.int32), np.empty((most, len(Corridor._fields)))
    table = np.ascontiguousarray(segments)
    fields = out[: _trace(table, spans, float(margin), float(batter), xs, zs, slots, out)].T
    return Corridor(*fields[:3].astype(np.intp), *fields[3:])


def cut_and_fill(ground: Array, found: Corridor, shoulder: float, fills: Array | bool = True) -> Array:
    """The height that the ground of a corridor's cells rises by. It fades out at `shoulder` cells from the edge."""
    floor, ceiling = found.floor, found.ceiling
    # Between the legs of a hairpin both slopes cannot hold, and the ground takes the middle.
    held = (np.minimum(np.maximum(ground, floor), ceiling) + np.maximum(np.minimum(ground, ceiling), floor)) / 2
    wanted = np.where((found.apart <= 1) & fills, found.level, held)
    return (wanted - ground) * smoothstep(shoulder, shoulder / 2, found.apart)
