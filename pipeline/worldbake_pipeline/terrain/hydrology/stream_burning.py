"""Burning rivers into the ground: the cells that each segment wets, and its bed, banks and valley.

`segments` is float64 [segments, 10]. A row is (x, z, surface, radius, depth) at the segment's upper end, and then the
same at its lower. x, z and radius are in world cells; surface and depth are in metres. A cell under several segments
takes the lowest surface, which depends on no order or region.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.window import Window

# Just over half a cell's diagonal: every cell that the line touches is wet, so the channel is
# joined through sides, as voxel water needs.
MIN_RADIUS = 0.72
# The valley's width beyond the water, in cells: VALLEY + VALLEY_PER_RADIUS · radius.
VALLEY, VALLEY_PER_RADIUS = 6.0, 1.0
# Slopes: the steepest that a bank is cut, and the gentlest that built-up ground falls away.
BANK_SLOPE, SPOIL_SLOPE = 0.3, 0.06
# The current, in metres a second.
SLOWEST, FASTEST, CHEZY = 0.4, 3.8, 7.0
ZERO, ONE = np.float32(0), np.float32(1)


@inlined
def project_point(segments: Array, index: int, x: float, z: float) -> tuple[float, float, float]:
    """Project a point onto a segment. Returns the distance, the radius there, and the fraction along it."""
    from_x, from_z = x - segments[index, 0], z - segments[index, 1]
    run_x, run_z = segments[index, 5] - segments[index, 0], segments[index, 6] - segments[index, 1]
    t = min(max((from_x * run_x + from_z * run_z) / max(run_x * run_x + run_z * run_z, 1e-12), 0.0), 1.0)
    distance = np.sqrt((from_x - t * run_x) ** 2 + (from_z - t * run_z) ** 2)
    return distance, segments[index, 3] + t * (segments[index, 8] - segments[index, 3]), t


@inlined
def surface_at(segments: Array, index: int, t: float) -> np.float32:
    """The water's height, in metres, at the share `t` of the way down a segment."""
    return np.float32(max(segments[index, 2] + t * (segments[index, 7] - segments[index, 2]), segments[index, 7]))


def radii(widths: Array, cell_size: float) -> Array:
    """Half of each width, in cells and at least `MIN_RADIUS`, as float64. The widths are in metres."""
    return np.maximum(widths.astype(np.float64) / (2 * cell_size), MIN_RADIUS)


def segment_table(x: Array, z: Array, surface: Array, radius: Array, depth: Array, edges: Array) -> Array:
    """The segments, float64 [edges, 10], from five [nodes] arrays and the [edges, 2] pairs of nodes."""
    ends = np.empty((edges.size, 5))
    for column, values in enumerate((x, z, surface, radius, depth)):  # one at a time, to spare memory
        ends[:, column] = values[edges.ravel()]
    segments = ends.reshape(-1, 10)
    # Limit the lower end's radius and depth, so that a brook does not swell to the size of the river that it joins.
    np.minimum(segments[:, 8:], 1.25 * segments[:, 3:5], out=segments[:, 8:])
    return segments


class SegmentIndex:
    """A spatial index of a world's river segments. A full table of them would be too large to hold or search.

    With a `stride`, each map cell is that many world cells wide.
    """

    def __init__(self, rivers: dict[str, Array], cell_size: float, stride: int = 1) -> None:
        self._rivers, self._cell_size, self._stride = rivers, cell_size, stride
        north = rivers["z"][rivers["edges"]].min(axis=1)
        self._by_north = np.argsort(north).astype(np.int32)
        self._north = north[self._by_north]
        self._tallest = float(np.abs(np.diff(rivers["z"][rivers["edges"]])).max(initial=0))
        widest = float(radii(rivers["width"].max(initial=0), cell_size))
        self._margin = (1 + VALLEY_PER_RADIUS) * widest + (VALLEY + 4) * stride

    def near(self, window: Window) -> Array:
        """The table of all segments that may affect a window, and possibly more, in the river table's order."""
        rivers, stride, margin = self._rivers, self._stride, self._margin
        rows = np.array([stride * window.z - margin - self._tallest, stride * window.south + margin], np.float32)
        band = self._by_north[slice(*np.searchsorted(self._north, rows))]
        across = rivers["x"][rivers["edges"][band]]
        west, east = stride * window.x - margin, stride * window.east + margin
        beside = (across.max(axis=1) >= west) & (across.min(axis=1) <= east)
        nodes = rivers["edges"][np.sort(band[beside])].ravel()
        x, z, surface, width, depth = (rivers[name][nodes] for name in ("x", "z", "surface", "width", "depth"))
        segments = segment_table(x, z, surface, radii(width, self._cell_size), depth, np.arange(nodes.size))
        for end in (0, 5) if stride > 1 else ():
            segments[:, end : end + 2] = (segments[:, end : end + 2] + 0.5) / stride - 0.5
            segments[:, end + 3] = np.maximum(segments[:, end + 3] / stride, MIN_RADIUS * 0.75)
        return segments


@inlined
def _span(segments: Array, index: int, axis: int, margin: float, origin: int, size: int) -> tuple[int, int]:
    """The start and stop of a map's cells, along x (axis 0) or z (1), within `margin` cells of a segment."""
    start, end = segments[index, axis], segments[index, axis + 5]
    return max(int(min(start, end) - margin) - origin, 0), min(int(max(start, end) + margin) + 1 - origin, size)


@kernel
def _burn_water(segments: Array, x0: int, z0: int, cell_size: float, out: Array) -> None:
    """Write the water into maps 0, 1 and 4 to 6 of `out`, as in `burn_channels`. Their first cell is (x0, z0)."""
    surface, bed = out[0], out[1]
    for index in range(segments.shape[0]):
        widest = max(segments[index, 3], segments[index, 8]) + 1
        west, east = _span(segments, index, 0, widest, x0, bed.shape[1])
        north, south = _span(segments, index, 1, widest, z0, bed.shape[0])
        run_x, run_z = segments[index, 5] - segments[index, 0], segments[index, 6] - segments[index, 1]
        run = np.sqrt(run_x * run_x + run_z * run_z) + 1e-9
        # Chézy's law, kept within what a game shows well.
        speed = min(
            SLOWEST + CHEZY * np.sqrt((segments[index, 2] - segments[index, 7]) / run / cell_size * segments[index, 4]),
            FASTEST,
        )
        for z in range(north, south):
            for x in range(west, east):
                distance, radius, t = project_point(segments, index, float(x0 + x), float(z0 + z))
                if distance <= radius:
                    depth = segments[index, 4] + t * (segments[index, 9] - segments[index, 4])
                    surface[z, x] = min(surface[z, x], surface_at(segments, index, t))
                    bed[z, x] = max(bed[z, x], depth * (1 - 0.75 * (distance / radius) ** 2))
                    weight = 1.05 - (distance / radius) ** 2
                    pull = weight * speed * (0.5 + 0.5 * weight) / run  # slower by the banks
                    out[4, z, x] += pull * run_x
                    out[5, z, x] += pull * run_z
                    out[6, z, x] += weight


@kernel
def _burn_valleys(
    segments: Array, x0: int, z0: int, cell_size: float, freeboard: float, ground: Array, out: Array
) -> None:
    """Write the ground to cut and to add into maps 2 and 3 of `out`, as `burn_channels` lists them.

    Positions are measured from the segment's first cell, so float32 is enough and rows vectorise. A row's loop is
    rounded up to 8 cells. The extra cells lie outside the valley, and do not change.
    """
    bank, spoil = np.float32(BANK_SLOPE * cell_size), np.float32(SPOIL_SLOPE * cell_size)
    for index in range(segments.shape[0]):
        start_x, start_z, upper, radius, _, end_x, end_z, lower, end_radius, _ = segments[index]
        valley = VALLEY + VALLEY_PER_RADIUS * max(radius, end_radius)
        west, east = _span(segments, index, 0, max(radius, end_radius) + valley + 1, x0, ground.shape[1])
        north, south = _span(segments, index, 1, max(radius, end_radius) + valley + 1, z0, ground.shape[0])
        if east <= west:
            continue
        count = min((east - west + 7) & -8, ground.shape[1] - west)
        column = np.int32(x0 + west - int(np.floor(start_x)))
        run_x, run_z, inside = np.float32(end_x - start_x), np.float32(end_z - start_z), np.float32(start_x % 1)
        per_run, per_valley = ONE / max(run_x * run_x + run_z * run_z, np.float32(1e-12)), np.float32(1 / valley)
        top, fall = np.float32(upper + freeboard), np.float32(upper - lower)
        shore, widening = np.float32(radius), np.float32(end_radius - radius)
        for z in range(north, south):
            heights, cut, built = ground[z, west:], out[2, z, west:], out[3, z, west:]
            from_z = np.float32(z0 + z - start_z)
            for x in range(count):
                from_x = np.float32(np.int32(column + x)) - inside
                t = min(max((from_x * run_x + from_z * run_z) * per_run, ZERO), ONE)
                across, down = from_x - t * run_x, from_z - t * run_z
                ashore = max(np.sqrt(across * across + down * down) - (shore + t * widening), ZERO)
                # Both limits ease back to the ground as it is, so that the valley has no edge.
                fade = max(ONE - (ashore * per_valley) * (ashore * per_valley), ZERO)
                above = heights[x] - top + t * fall
                cut[x] = max(cut[x], (above - bank * ashore * (ONE + np.float32(0.25) * ashore)) * fade * fade)
                # Ground is built up beside a segment, never ahead of it, where the stream itself falls.
                built[x] = max(built[x], (-above - (spoil + fall) * ashore) * fade * fade)


def burn_channels(segments: Array, window: Window, ground: Array, cell_size: float, freeboard: float) -> Array:
    """Draw the segments over a window, as seven maps: float32 [7, z, x].

    `ground` is the window's heights, and `freeboard` the height of a bank above its water, both in metres.

    - 0: the rivers' surface in metres, or inf where there is none.
    - 1: their depth in metres.
    - 2 and 3: the metres to cut from the ground, and to add to it.
    - 4 and 5: weighted sums of the current east and south, in metres a second.
    - 6: the sum of those weights.
    """
    out = np.zeros((7, *window.shape), np.float32)
    out[0] = np.inf
    _burn_water(segments, window.x, window.z, cell_size, out)
    _burn_valleys(segments, window.x, window.z, cell_size, freeboard, ground, out)
    return out


def current_map(rivers: Array) -> Array:
    """The `current` layer from `burn_channels`: uint8 [z, x, 2], east and south, as 128 + 127 · (m/s) / 4."""
    current, cells = np.full((rivers[0].size, 2), 128, np.uint8), np.flatnonzero(rivers[0] < np.inf)
    for axis in range(2):
        current[cells, axis] = np.rint(128 + 127 / 4 * rivers[4 + axis].ravel()[cells] / rivers[6].ravel()[cells])
    return current.reshape(*rivers.shape[1:], 2)
