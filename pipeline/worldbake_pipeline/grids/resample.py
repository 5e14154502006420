"""Moving fields between grids.

A coarse cell stands for a block of `step`² fine cells and is sampled at the block's centre.
Beyond a grid's edge, the edge's value repeats.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.base.sharing import spread
from worldbake_pipeline.grids.bands import in_bands, row_bands
from worldbake_pipeline.grids.window import Window

# Cells that are blurred at once, and stay in cache between the two directions.
BAND = 16_384


@inlined
def _cubic_weights(position: float) -> tuple[int, np.float32, np.float32, np.float32, np.float32]:
    """The first of four samples around a position, and their Catmull-Rom weights."""
    whole = np.floor(position)
    t = position - whole
    return (
        int(whole) - 1,
        np.float32(t * (t * (1 - 0.5 * t) - 0.5)),
        np.float32(t * t * (1.5 * t - 2.5) + 1),
        np.float32(t * (t * (2 - 1.5 * t) + 0.5)),
        np.float32(t * t * (0.5 * t - 0.5)),
    )


@kernel
def _upsample(field: Array, step: int, x0: int, z0: int, out: Array) -> None:
    """Separable: each coarse row is stretched once, and each fine row blends the last four of them.

    To stretch a row in vectors, its values are first repeated, so that a cell's four samples lie `step` apart.
    """
    (depth, width), last_row = out.shape, field.shape[0] - 1
    columns, weights = np.empty(width + 3 * step, np.uint32), np.empty((4, width + 3 * step), np.float32)
    for x in range(columns.size):
        start, weights[0, x], weights[1, x], weights[2, x], weights[3, x] = _cubic_weights((x0 + x + 0.5) / step - 0.5)
        columns[x] = min(max(start, 0), field.shape[1] - 1)
    repeated, stretched, ready = np.empty(columns.size, np.float32), np.empty((4, width), np.float32), -(1 << 62)
    for z in range(depth):
        start, a, b, c, d = _cubic_weights((z0 + z + 0.5) / step - 0.5)
        for row in range(max(start, ready), start + 4):
            source, line = field[min(max(row, 0), last_row)], stretched[row & 3]
            for x in range(columns.size):
                repeated[x] = source[columns[x]]
            second, third, fourth = repeated[step:], repeated[2 * step :], repeated[3 * step :]
            for x in range(width):
                total = np.float32(0) + weights[0, x] * repeated[x] + weights[1, x] * second[x]
                line[x] = total + weights[2, x] * third[x] + weights[3, x] * fourth[x]
        one = stretched[start & 3]
        two = stretched[start + 1 & 3]
        three = stretched[start + 2 & 3]
        four = stretched[start + 3 & 3]
        line, ready = out[z], start + 4
        for x in range(width):
            line[x] = a * one[x] + b * two[x] + c * three[x] + d * four[x]


def upsample(field: Array, step: int, window: Window) -> Array:
    """Float32 [z, x] over a window of fine cells, by cubic interpolation of a whole coarse float32 field."""
    out = np.empty(window.shape, np.float32)
    spread(lambda rows: _upsample(field, step, window.x, window.z + rows.start, out[rows]), row_bands(out.shape))
    return out


@inlined
def _cubic_row(line: Array, x: int, step: int) -> np.float32:
    start, a, b, c, d = _cubic_weights((x + 0.5) / step - 0.5)
    last = line.size - 1
    total = np.float32(0) + a * line[min(max(start, 0), last)] + b * line[min(max(start + 1, 0), last)]
    return np.float32(total + c * line[min(max(start + 2, 0), last)] + d * line[min(max(start + 3, 0), last)])


@kernel
def upsample_at(field: Array, step: int, xs: Array, zs: Array) -> Array:
    """Float32 [cells]: exactly what `upsample` gives at some fine cells, without making those between them."""
    out, rows = np.empty(xs.size, np.float32), np.empty(4, np.float32)
    for index in range(xs.size):
        start, a, b, c, d = _cubic_weights((zs[index] + 0.5) / step - 0.5)
        for row in range(4):
            rows[row] = _cubic_row(field[min(max(start + row, 0), field.shape[0] - 1)], xs[index], step)
        out[index] = a * rows[0] + b * rows[1] + c * rows[2] + d * rows[3]
    return out


@inlined
def _bilinear(field: Array, x: float, z: float) -> float:
    depth, width = field.shape
    across, down = min(max(x, 0.0), width - 1.0), min(max(z, 0.0), depth - 1.0)
    west, north = int(across), int(down)
    east, south = min(west + 1, width - 1), min(north + 1, depth - 1)
    near = field[north, west] + (across - west) * (field[north, east] - field[north, west])
    far = field[south, west] + (across - west) * (field[south, east] - field[south, west])
    return near + (down - north) * (far - near)


@kernel
def at_points(field: Array, xs: Array, zs: Array) -> Array:
    """Float32 [points]: a [z, x] field interpolated bilinearly at positions in cells, none of which may be NaN."""
    out = np.empty(xs.size, np.float32)
    for index in range(xs.size):
        out[index] = _bilinear(field, xs[index], zs[index])
    return out


@kernel
def stretch(field: Array, ratio: float, out: Array) -> None:
    """Fill `out`, [z, x], with the field interpolated bilinearly at each cell's position times `ratio`."""
    depth, width = out.shape
    columns, shares = np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        columns[x] = min(int(x * ratio), field.shape[1] - 2)
        shares[x] = x * ratio - columns[x]
    blend = np.empty(field.shape[1], np.float32)
    for z in range(depth):
        row = min(int(z * ratio), field.shape[0] - 2)
        north, south, share, line = field[row], field[row + 1], np.float32(z * ratio - row), out[z]
        for x in range(blend.size):
            blend[x] = north[x] + share * (south[x] - north[x])
        for x in range(width):
            west = blend[columns[x]]
            line[x] = west + shares[x] * (blend[columns[x] + np.uint32(1)] - west)


@kernel
def _warp(field: Array, shift_x: Array, shift_z: Array, top: int, bottom: int, out: Array) -> None:
    for z in range(top, bottom):
        for x in range(field.shape[1]):
            out[z, x] = _bilinear(field, x + shift_x[z, x], z + shift_z[z, x])


def warp(field: Array, shift_x: Array, shift_z: Array) -> Array:
    """Float32 [z, x]: the field interpolated bilinearly at each cell's position plus its shift, [z, x] in cells."""
    out = np.empty(field.shape, np.float32)
    spread(lambda rows: _warp(field, shift_x, shift_z, rows.start, rows.stop, out), row_bands(out.shape))
    return out


def as_blocks(field: Array, step: int) -> Array:
    """The field as [z, step, x, step], its edge repeated to fill the last blocks."""
    padded = np.pad(field, ((0, -field.shape[0] % step), (0, -field.shape[1] % step)), mode="edge")
    return padded.reshape(padded.shape[0] // step, step, padded.shape[1] // step, step)


def halve(field: Array) -> Array:
    """The mean of each block of 2² cells."""
    depth, width = field.shape
    parts = as_blocks(field, 2) if depth % 2 or width % 2 else field.reshape(depth // 2, 2, width // 2, 2)
    return (parts[:, 0, :, 0] + parts[:, 0, :, 1] + parts[:, 1, :, 0] + parts[:, 1, :, 1]) * np.float32(0.25)


@kernel
def blur_whole(field: Array, passes: int) -> Array:
    """`blur` on one core, for kernels.

    For speed, a band of rows is filtered as one long line, and the cells at the rows' ends are then corrected.
    """
    depth, width = field.shape
    out, quarter = field.copy(), np.float32(0.25)
    flat, rows = out.ravel(), max(BAND // width, 1)
    across = np.empty((min(rows, depth) + 2) * width, np.float32)  # a band's rows, and one on each side
    for _ in range(passes):
        for top in range(0, depth, rows):
            count, below = min(rows, depth - top) * width, width if top + rows < depth else 0
            for x in range(width if top else 0):
                across[x] = across[rows * width + x]
            cells, result, inner = flat[top * width :], across[width:], across[width + 1 :]
            for x in range(count + below - 2):
                inner[x] = (cells[x] + cells[x + 1] + cells[x + 1] + cells[x + 2]) * quarter
            for first in range(0, count + below, width):
                last = first + width - 1
                result[first] = (cells[first] + cells[first] + cells[first] + cells[min(first + 1, last)]) * quarter
                result[last] = (cells[max(last - 1, first)] + cells[last] + cells[last] + cells[last]) * quarter
            for x in range(0 if top else width):
                across[x] = result[x]
            for x in range(width - below):
                result[count + x] = across[count + x]
            south = across[2 * width :]
            for x in range(count):
                cells[x] = (across[x] + result[x] + result[x] + south[x]) * quarter
    return out


def blur(field: Array, passes: int) -> Array:
    """A new float32 [z, x] field after `passes` of a 1-2-1 filter both ways. n of them spread a point √(n/2) cells."""
    return in_bands(lambda rows: blur_whole(field[rows], passes), field.shape, passes)


@kernel
def _smoothstep(values: Array, low: np.float32, per_span: np.float32, out: Array) -> None:
    for index in range(values.size):
        t = (values[index] - low) * per_span
        t = np.float32(0) if t < 0 else np.float32(1) if t > 1 else t
        out[index] = t * t * (np.float32(3) - np.float32(2) * t)


def smoothstep(low: float, high: float, field: Array) -> Array:
    """0 at `low`, 1 at `high`, and an S between them."""
    start, per_span = np.float32(low), np.float32(1 / (high - low))
    if np.ndim(field) == 2 and field.dtype == np.float32 and not np.ndim(start + per_span):
        out = np.empty(field.shape, np.float32)
        spread(lambda rows: _smoothstep(field[rows].ravel(), start, per_span, out[rows].ravel()), row_bands(out.shape))
        return out
    t = np.clip((field - start) * per_span, 0, 1)
    return t * t * (3 - 2 * t)
