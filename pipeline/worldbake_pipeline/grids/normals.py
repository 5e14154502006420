"""Surface normals by central differences, with the border's heights repeated beyond it."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel


@kernel
def normal_row(heights: Array, z: int, cell_size: np.float32, out: Array) -> None:
    """Fill `out`, float32 [3, x], with the east, up and south parts of the unit normals of row `z`."""
    depth, width = heights.shape
    north, line, south = heights[max(z - 1, 0)], heights[z], heights[min(z + 1, depth - 1)]
    east, up, toward_south, inner = out[0], out[1], out[2], out[0, 1:]
    for x in range(width - 2):
        inner[x] = line[x] - line[x + 2]
    east[0] = line[0] - line[min(1, width - 1)]
    east[width - 1] = line[max(width - 2, 0)] - line[width - 1]
    span = np.float32(0.5) / cell_size
    for x in range(width):
        across, down = east[x] * span, (north[x] - south[x]) * span
        scale = np.float32(1) / np.sqrt(across * across + down * down + np.float32(1))
        east[x], up[x], toward_south[x] = across * scale, scale, down * scale


@kernel
def _encode(heights: Array, cell_size: np.float32) -> tuple[Array, Array]:
    depth, width = heights.shape
    encoded, slopes = np.empty((depth, width * 3), np.uint8), np.empty((depth, width), np.float32)
    row = np.empty((3, width), np.float32)
    for z in range(depth):
        normal_row(heights, z, cell_size, row)
        line, slope = encoded[z], slopes[z]
        for x in range(width):
            for axis in range(3):
                line[3 * x + axis] = np.int32(np.rint(np.float32(127.5) * (row[axis, x] + np.float32(1))))
            slope[x] = np.float32(1) - row[1, x]
    return encoded.reshape(depth, width, 3), slopes


def normal_map(heights: Array, cell_size: float) -> tuple[Array, Array]:
    """The normals and slopes of [z, x] heights, which are in the same unit as `cell_size`.

    The normals are uint8 [z, x, 3], round(127.5·(n + 1)). The slopes are float32 [z, x], 1 − normal.y.
    """
    return _encode(np.ascontiguousarray(heights), np.float32(cell_size))


@kernel
def unit_normals(heights: Array, cell_size: np.float32) -> Array:
    """The normals of [z, x] heights, as float32 [z, x, 3]: east, up and south."""
    depth, width = heights.shape
    out, row = np.empty((depth, width, 3), np.float32), np.empty((3, width), np.float32)
    for z in range(depth):
        normal_row(heights, z, cell_size, row)
        for x in range(width):
            out[z, x, 0], out[z, x, 1], out[z, x, 2] = row[0, x], row[1, x], row[2, x]
    return out
