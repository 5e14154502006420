"""The textbook form of each toolkit operator, a cell or a droplet at a time, compiled: the baselines of kernels.py."""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel


@kernel
def thermal(heights: Array, steps: int, talus: float, share: float, level: float, wet_talus: float) -> Array:
    ground, (depth, width) = heights.copy(), heights.shape
    for _ in range(steps):
        change = np.zeros_like(ground)
        for z in range(depth):
            for x in range(width):
                for row, column in ((z - 1, x), (z + 1, x), (z, x - 1), (z, x + 1)):
                    if 0 <= row < depth and 0 <= column < width:
                        here, there = ground[z, x], ground[row, column]
                        excess = here - there - (wet_talus if here <= level and there <= level else talus)
                        if excess > 0:
                            change[z, x] -= share * excess
                            change[row, column] += share * excess
        ground += change
    return ground


@inlined
def _surface(ground: Array, x: float, z: float) -> tuple[float, float, float]:
    column, row = int(x), int(z)
    u, v = x - column, z - row
    a, b, c, d = ground[row, column], ground[row, column + 1], ground[row + 1, column], ground[row + 1, column + 1]
    near, far = a + u * (b - a), c + u * (d - c)
    return near + v * (far - near), (b - a) * (1 - v) + (d - c) * v, far - near


@kernel
def droplets(heights: Array, drops: int, steps: int) -> Array:
    """Every droplet takes all its steps, as ours do."""
    ground, edge = heights.copy(), len(heights) - 1.001
    for _ in range(drops):
        x, z = np.random.random() * edge, np.random.random() * edge  # noqa: NPY002
        to_x, to_z, speed, water, load = 0.0, 0.0, 1.0, 1.0, 0.0
        for _ in range(steps):
            height, slope_x, slope_z = _surface(ground, x, z)
            to_x, to_z = 0.05 * to_x - 0.95 * slope_x, 0.05 * to_z - 0.95 * slope_z
            length = np.sqrt(to_x * to_x + to_z * to_z) + 1e-12
            to_x, to_z = to_x / length, to_z / length
            column, row, u, v = int(x), int(z), x - int(x), z - int(z)
            x, z = min(max(x + to_x, 0.0), edge), min(max(z + to_z, 0.0), edge)
            fall = height - _surface(ground, x, z)[0]
            spare = max(fall, 0.01) * speed * water * 8 - load
            taken = max(fall, -load) if fall < 0 else min(0.3 * spare, fall)
            ground[row, column] -= taken * (1 - u) * (1 - v)
            ground[row, column + 1] -= taken * u * (1 - v)
            ground[row + 1, column] -= taken * (1 - u) * v
            ground[row + 1, column + 1] -= taken * u * v
            load, speed, water = load + taken, np.sqrt(max(speed * speed + 9.8 * fall, 0.0)), water * 0.98
    return ground


@kernel
def splat(heights: Array, table: Array) -> Array:
    last, out, weights = len(heights) - 1, np.empty((*heights.shape, 4), np.uint8), np.empty(4)
    for z in range(last + 1):
        for x in range(last + 1):
            across = (heights[z, min(x + 1, last)] - heights[z, max(x - 1, 0)]) / 2
            down = (heights[min(z + 1, last), x] - heights[max(z - 1, 0), x]) / 2
            slope, total = 1 - 1 / np.sqrt(across * across + down * down + 1), 1e-30
            for rule in range(4):
                by_height = min(max((table[rule, 1] - abs(heights[z, x] - table[rule, 0])) * table[rule, 2], 0), 1)
                by_slope = min(max((table[rule, 4] - abs(slope - table[rule, 3])) * table[rule, 5], 0), 1)
                weights[rule] = (by_height * by_slope) ** table[rule, 6]
                total += weights[rule]
            for rule in range(4):
                out[z, x, rule] = round(255 * weights[rule] / total)
    return out


@kernel
def diamond_square(side: int, roughness: float) -> Array:
    """For a side that is a power of two."""
    grid, pitch, amplitude = np.zeros((side + 1, side + 1), np.float32), side, roughness
    while pitch > 1:
        half = pitch // 2
        for z in range(half, side, pitch):
            for x in range(half, side, pitch):
                corners = grid[z - half, x - half] + grid[z - half, x + half]
                corners += grid[z + half, x - half] + grid[z + half, x + half]
                grid[z, x] = corners / 4 + amplitude * (2 * np.random.random() - 1)  # noqa: NPY002
        for z in range(0, side + 1, half):
            for x in range((z + half) % pitch, side + 1, pitch):
                total, count = 0.0, 0
                for row, column in ((z - half, x), (z + half, x), (z, x - half), (z, x + half)):
                    if 0 <= row <= side and 0 <= column <= side:
                        total, count = total + grid[row, column], count + 1
                grid[z, x] = total / count + amplitude * (2 * np.random.random() - 1)  # noqa: NPY002
        pitch, amplitude = half, amplitude * 0.5 ** (1.5 - roughness)
    out, ratio = np.empty((side, side), np.float32), (side - 0.001) / (side - 1)
    for z in range(side):
        for x in range(side):
            out[z, x] = _surface(grid, x * ratio, z * ratio)[0]
    low = out.min()
    return (out - low) / (out.max() - low)


@kernel
def voronoi(side: int, count: int, terraces: int) -> Array:
    points, out = np.random.random((count, 2)) * side, np.empty((side, side), np.float32)  # noqa: NPY002
    for z in range(side):
        for x in range(side):
            least, nearest = np.inf, 0
            for index in range(count):
                distance = (points[index, 0] - x) ** 2 + (points[index, 1] - z) ** 2
                if distance < least:
                    least, nearest = distance, index
            out[z, x] = min(terraces * nearest // (count - 1), terraces - 1) / terraces
    return out
