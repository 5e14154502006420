"""Burning rivers into the ground: the cells that each segment wets, and its bed.

`segments` is float64 [segments, 10]. A row is (x, z, surface, radius, depth) at the segment's upper end, and then the
same at its lower. x, z and radius are in world cells; surface and depth are in metres. A cell under several segments
takes the lowest surface, which depends on no order or region.

For burning, a row goes on with the cross-section at its upper end: the columns of `channel_forms`, in cells.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.channels.channel_forms import POOL, RAPIDS, form_columns

# Just over half a cell's diagonal: every cell that the line touches is wet, so the channel is
# joined through sides, as voxel water needs.
MIN_RADIUS = 0.72
# A plain channel's valley's width beyond the water, in cells: VALLEY + VALLEY_PER_RADIUS · radius.
VALLEY, VALLEY_PER_RADIUS = 6.0, 1.0
FORM, BEND, BANK, SHELF, BAR, VALLEY_WIDTH = range(10, 16)
# The values of a map of alluvium. Where two meet, the higher wins.
GRAVEL_BED, SAND_BED = 1, 2
SANDY_RADIUS = 1.8  # cells; a smaller stream has a stony bed even in its pools
CLEAR = 1.7  # cells beside a river's line, and inside its banks, that have no boulders
# The current, in metres a second.
SLOWEST, FASTEST, CHEZY = 0.4, 3.8, 7.0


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
        upper, lower = rivers["edges"].T
        widest = radii(np.maximum(rivers["width"][upper], rivers["width"][lower]), cell_size).astype(np.float32)
        shaped = sum(rivers[name][upper] for name in ("bar", "valley") if name in rivers) / np.float32(cell_size)
        reach = widest + np.maximum(VALLEY_PER_RADIUS * widest, shaped) + (VALLEY + 4) * stride
        north = np.minimum(rivers["z"][upper], rivers["z"][lower]) - reach
        self._by_north = order = np.argsort(north).astype(np.int32)
        # The box that each segment may affect, from north to south.
        self._north, self._south, self._west, self._east = (
            (end(rivers[axis][upper], rivers[axis][lower]) + side * reach).astype(np.float32)[order]
            for axis in "zx"
            for end, side in ((np.minimum, -1), (np.maximum, 1))
        )
        self._tallest = float((self._south - self._north).max(initial=0))

    def near(self, window: Window) -> Array:
        """The table of all segments that may affect a window, and possibly more, in the river table's order."""
        rivers, stride, cells = self._rivers, self._stride, window.scaled(self._stride)
        band = slice(*self._north.searchsorted(np.array([cells.z - self._tallest, cells.south], np.float32)))
        beside = (self._south[band] >= cells.z) & (self._east[band] >= cells.x) & (self._west[band] <= cells.east)
        if not (nodes := rivers["edges"][np.sort(self._by_north[band][beside])].ravel()).size:
            return np.empty((0, VALLEY_WIDTH + 1))
        x, z, surface, width, depth = (rivers[name][nodes] for name in ("x", "z", "surface", "width", "depth"))
        segments = segment_table(x, z, surface, radii(width, self._cell_size), depth, np.arange(nodes.size))
        for end in (0, 5) if stride > 1 else ():
            segments[:, end : end + 2] = (segments[:, end : end + 2] + 0.5) / stride - 0.5
            segments[:, end + 3] = np.maximum(segments[:, end + 3] / stride, MIN_RADIUS * 0.75)
        segments = np.column_stack([segments, *form_columns(rivers, nodes[::2]).values()])
        segments[:, BAR:] /= self._cell_size * stride
        return segments


@inlined
def cell_span(segments: Array, index: int, axis: int, margin: float, origin: int, size: int) -> tuple[int, int]:
    """The start and stop of a map's cells, along x (axis 0) or z (1), within `margin` cells of a segment."""
    start, end = segments[index, axis], segments[index, axis + 5]
    return max(int(min(start, end) - margin) - origin, 0), min(int(max(start, end) + margin) + 1 - origin, size)


@inlined
def alluvium_of(segments: Array, index: int) -> np.float32:
    """What a segment's bed and bars are made of, or 0 for a plain channel."""
    is_sandy = segments[index, FORM] <= POOL and segments[index, 3] > SANDY_RADIUS
    return np.float32((SAND_BED if is_sandy else GRAVEL_BED) if segments[index, VALLEY_WIDTH] else 0)


@kernel
def burn_water(segments: Array, x0: int, z0: int, cell_size: float, out: Array) -> None:
    """Write the water into maps 0, 1 and 4 to 8 of `out`, as in `burn_channels`. Their first cell is (x0, z0)."""
    surface, bed = out[0], out[1]
    for index in range(segments.shape[0]):
        widest = max(segments[index, 3], segments[index, 8]) + 1
        west, east = cell_span(segments, index, 0, widest, x0, bed.shape[1])
        north, south = cell_span(segments, index, 1, widest, z0, bed.shape[0])
        run_x, run_z = segments[index, 5] - segments[index, 0], segments[index, 6] - segments[index, 1]
        run = np.sqrt(run_x * run_x + run_z * run_z) + 1e-9
        # Chézy's law, kept within what a game shows well.
        speed = min(
            SLOWEST + CHEZY * np.sqrt((segments[index, 2] - segments[index, 7]) / run / cell_size * segments[index, 4]),
            FASTEST,
        )
        bend, laid = segments[index, BEND], alluvium_of(segments, index)
        for z in range(north, south):
            for x in range(west, east):
                distance, radius, t = project_point(segments, index, float(x0 + x), float(z0 + z))
                if distance <= radius:
                    depth = segments[index, 4] + t * (segments[index, 9] - segments[index, 4])
                    surface[z, x] = min(surface[z, x], surface_at(segments, index, t))
                    # The deepest line lies toward the outside of a bend, and the bed shelves up to the inside.
                    aside = (
                        (run_x * (z0 + z - segments[index, 1]) - run_z * (x0 + x - segments[index, 0])) / run / radius
                    )
                    off = aside + 0.45 * bend
                    share = abs(off) / (1 + 0.45 * bend * (1 if off > 0 else -1))
                    shelving = abs(bend) if off * bend > 0 else 0.0
                    shoal = share * (share + 0.8 * shelving * (1 - share)) + (distance / radius) ** 2 - aside**2
                    bed[z, x] = max(bed[z, x], depth * max(1 - (0.75 + 0.22 * shelving) * shoal, 0.03))
                    out[7, z, x] = max(out[7, z, x], laid)
                    if distance < CLEAR:
                        out[8, z, x] = -np.inf
                    elif segments[index, FORM] == RAPIDS and distance < radius - CLEAR:
                        out[8, z, x] += 1
                    weight = 1.05 - (distance / radius) ** 2
                    pull = weight * speed * (0.5 + 0.5 * weight) / run  # slower by the banks
                    out[4, z, x] += pull * run_x
                    out[5, z, x] += pull * run_z
                    out[6, z, x] += weight
