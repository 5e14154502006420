"""Adaptive triangulation of a grid of heights, within a maximum error.

The worst sample of each triangle is inserted into a Delaunay triangulation, until none is too far off (Garland and
Heckbert's greedy insertion). Every sample is measured, so the error is a bound and not an estimate.

A sample is its flat index in the grid. Triangle t has the edges 3t to 3t + 2. Edge e starts at the sample
`corners[e]`, and `twins[e]` is the same edge in the triangle beside it, or −1 on the grid's border.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from worldbake_pipeline.base.jit import Array, kernel

# A sample's role: it is never a vertex, is one where the error needs it, or always is one.
IGNORED, FREE, PINNED = range(3)
PINNED_ERROR = 1e30  # the error of a pinned sample that is not a vertex yet
# Simplification measures perpendicular distance. With x stretched this much, that equals the error in height.
STRETCH = 1e9


@kernel
def _max_error(heights: Array, roles: Array, a: int, b: int, c: int) -> tuple[float, int]:
    """The greatest error in the triangle of three samples, and the sample that has it."""
    width = heights.shape[1]
    az, ax, bz, bx, cz, cx = a // width, a % width, b // width, b % width, c // width, c % width
    area, worst, found = (bz - az) * (cx - ax) - (bx - ax) * (cz - az), 0.0, a
    if area == 0:
        return worst, found
    ha, hb, hc = heights[az, ax] / area, heights[bz, bx] / area, heights[cz, cx] / area
    for z in range(min(az, bz, cz), max(az, bz, cz) + 1):
        entered = False
        for x in range(min(ax, bx, cx), max(ax, bx, cx) + 1):
            wa, wb = (cz - bz) * (x - bx) - (cx - bx) * (z - bz), (az - cz) * (x - cx) - (ax - cx) * (z - cz)
            wc = area - wa - wb
            if min(wa, wb, wc) < 0:
                if entered:
                    break
                continue
            entered = True
            if roles[z, x] == IGNORED or max(wa, wb, wc) == area:
                continue
            error = abs(wa * ha + wb * hb + wc * hc - heights[z, x])
            if roles[z, x] == PINNED:  # the most central first, which halves the rest
                error = PINNED_ERROR * (1 + (wa * wb + wb * wc + wc * wa) / (area * area))
            if error > worst:
                worst, found = error, z * width + x
    return worst, found


@kernel
def _set_edge(corners: Array, twins: Array, edge: int, start: int, twin: int) -> None:
    corners[edge], twins[edge] = start, twin
    if twin >= 0:
        twins[twin] = edge


@kernel
def _in_circle(a: int, b: int, c: int, point: int, width: int) -> bool:
    """Whether a sample lies inside a triangle's circumcircle. Whole numbers make it exact."""
    z, x = point // width, point % width
    az, ax, bz, bx = a // width - z, a % width - x, b // width - z, b % width - x
    cz, cx = c // width - z, c % width - x
    return (
        (ax * ax + az * az) * (bz * cx - bx * cz)
        + (bx * bx + bz * bz) * (cz * ax - cx * az)
        + (cx * cx + cz * cz) * (az * bx - ax * bz)
    ) > 0


@kernel
def _insert(corners: Array, twins: Array, errors: Array, triangle: int, point: int, count: int, width: int) -> None:
    """Split a triangle in three at a sample, as itself, `count` and `count + 1`, and flip edges until all is Delaunay.

    Each triangle that changes has the sample as its last corner, and gets an error of −1 for unknown.
    """
    fan = [triangle, count, count + 1]
    for part in range(2, -1, -1):  # the first overwrites the triangle, so it comes last
        first, old = 3 * fan[part], 3 * triangle
        corners[first + 1] = corners[old + (part + 1) % 3]
        _set_edge(corners, twins, first, corners[old + part], twins[old + part])
    for part in range(3):
        _set_edge(corners, twins, 3 * fan[part] + 2, point, 3 * fan[(part + 2) % 3] + 1)
    while fan:
        near = fan.pop()
        edge, errors[near] = 3 * near, -1
        a, b, twin = corners[edge], corners[edge + 1], twins[edge]
        if twin < 0:
            if a // width == b // width == point // width or a % width == b % width == point % width:
                # A sample on the border leaves a triangle of no area. It is detached, and collapsed to a point.
                twins[twins[edge + 1]] = twins[twins[edge + 2]] = -1
                corners[edge] = corners[edge + 1] = point
            continue
        far = twin - twin % 3
        after, before = far + (twin + 1) % 3, far + (twin + 2) % 3
        d, outer_a, outer_b, inner = corners[before], twins[after], twins[before], twins[edge + 1]
        if _in_circle(b, a, d, point, width):
            _set_edge(corners, twins, edge, a, outer_a)
            _set_edge(corners, twins, far, d, outer_b)
            _set_edge(corners, twins, far + 1, b, inner)
            _set_edge(corners, twins, far + 2, point, edge + 1)
            corners[edge + 1] = d
            fan.append(near)
            fan.append(far // 3)


@kernel
def _refine(
    heights: Array, roles: Array, corners: Array, twins: Array, errors: Array, points: Array, count: int, limit: float
) -> int:
    """Insert samples until no triangle's error is over `limit`, and return the new count of triangles."""
    while True:
        top = 0.0
        for triangle in range(count):
            if errors[triangle] < 0:
                a, b, c = corners[3 * triangle], corners[3 * triangle + 1], corners[3 * triangle + 2]
                errors[triangle], points[triangle] = _max_error(heights, roles, a, b, c)
            top = max(top, errors[triangle])
        if top <= limit:
            return count
        # Insert all with over half the worst error at once. That is nearly as good as one by one, and needs no heap.
        for triangle in range(count):
            if errors[triangle] > max(limit, top / 2):
                _insert(corners, twins, errors, triangle, points[triangle], count, heights.shape[1])
                count += 2


def _pin_border(heights: Array, roles: Array, error: float) -> None:
    """Pin the samples that each side needs. They depend on that side alone, so two grids that share it meet exactly."""
    for side in (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]):
        line = shapely.linestrings(np.arange(len(heights[side])) * STRETCH, heights[side])
        kept = shapely.get_coordinates(shapely.simplify(line, error, preserve_topology=False))[:, 0]
        border = roles[side]
        border[border == FREE] = IGNORED
        border[np.rint(kept / STRETCH).astype(np.int64)] = PINNED


def triangulate(heights: Array, errors: Sequence[float], roles: Array | None = None) -> Iterator[Array]:
    """Yield int64 [triangles, 3] for each of the decreasing `errors`: upward faces within it of the [z, x] heights.

    Every level has the border of the finest, so it joins any level of a neighbouring grid without cracks.
    """
    heights = np.ascontiguousarray(heights, np.float64)
    roles = np.full(heights.shape, FREE, np.uint8) if roles is None else np.array(roles, np.uint8, order="C")
    _pin_border(heights, roles, errors[-1])
    capacity, east, south = 2 * heights.size, heights.shape[1] - 1, heights.size - heights.shape[1]
    corners, twins, points = (np.empty(size, np.int64) for size in (3 * capacity, 3 * capacity, capacity))
    corners[:6], twins[:6] = (0, south, east, east, south, south + east), (-1, 3, -1, 1, -1, -1)
    known, count = np.full(capacity, -1.0), 2
    for error in errors:
        count = _refine(heights, roles, corners, twins, known, points, count, float(error))
        faces = corners[: 3 * count].reshape(-1, 3)
        yield faces[faces[:, 0] != faces[:, 1]]
