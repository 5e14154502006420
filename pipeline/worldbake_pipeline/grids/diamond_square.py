"""Diamond-square (Fournier, Fussell and Carpenter, 1982) on an endless lattice.

Each displacement is a hash of its level and position, and a window refines only the coarse points
around itself, so any two windows agree where they overlap.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey
from worldbake_pipeline.grids.window import Window

QUARTER, HALF = np.float32(0.25), np.float32(0.5)


@kernel
def _refine(coarse: Array, x0: int, z0: int, key: int, spread: np.float32) -> Array:
    """Halve the spacing of float32 [n + 1, m + 1] corners, whose first is at (x0, z0) on their lattice.

    Returns float32 [2n − 1, 2m − 1]: the points from the first square's centre to the last one's. One hash displaces
    three of them.
    """
    depth, width = coarse.shape[0] - 1, coarse.shape[1] - 1
    fine = np.empty((2 * depth - 1, 2 * width - 1), np.float32)
    centres, above = np.empty(width, np.float32), np.empty(width, np.float32)
    bits = np.empty(width, np.uint64)
    for z in range(depth):
        north, south, middle = coarse[z], coarse[z + 1], fine[2 * z]
        for x in range(width):
            bits[x] = scramble(key, x0 + x, z0 + z)
        for x in range(width):
            mean = (north[x] + north[x + 1] + south[x] + south[x + 1]) * QUARTER
            centres[x] = mean + (fraction(bits[x], 0) - HALF) * spread
        for x in range(width - 1):
            mean = (north[x + 1] + south[x + 1] + centres[x] + centres[x + 1]) * QUARTER
            middle[2 * x], middle[2 * x + 1] = centres[x], mean + (fraction(bits[x], 1) - HALF) * spread
        middle[2 * width - 2] = centres[width - 1]
        if z:
            edge = fine[2 * z - 1]
            for x in range(width):
                mean = (north[x] + north[x + 1] + above[x] + centres[x]) * QUARTER
                above[x] = mean + (fraction(bits[x], 2) - HALF) * spread
            for x in range(width - 1):
                edge[2 * x], edge[2 * x + 1] = above[x], north[x + 1]
            edge[2 * width - 2] = above[width - 1]
        above, centres = centres, above
    return fine


@kernel
def _corners(x0: int, z0: int, key: int, spread: np.float32, out: Array) -> None:
    for z in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[z, x] = HALF + (fraction(scramble(key, x0 + x, z0 + z), 0) - HALF) * spread


def diamond_square(seed: int, window: Window, levels: int, roughness: float) -> tuple[Array, Window]:
    """Float32 [z, x] heights from 0 to 1, and the window that they cover, which contains `window`.

    The coarsest corners are 2^`levels` cells apart.
    """
    amplitudes = [roughness * 0.5 ** ((1.5 - roughness) * level) for level in range(levels)]
    unit = 1 / (1 + 2 * sum(amplitudes))
    windows = [window]
    for _ in range(levels):
        x, z = (windows[-1].x - 1) // 2, (windows[-1].z - 1) // 2
        windows.append(Window(x, z, (windows[-1].east + 1) // 2 + 1 - x, (windows[-1].south + 1) // 2 + 1 - z))
    area = windows.pop()
    heights = np.empty(area.shape, np.float32)
    _corners(area.x, area.z, subkey(seed, "corners"), np.float32(unit), heights)
    for level, amplitude in enumerate(amplitudes):
        heights = _refine(heights, area.x, area.z, subkey(seed, f"level {level}"), np.float32(2 * amplitude * unit))
        area = Window(2 * area.x + 1, 2 * area.z + 1, heights.shape[1], heights.shape[0])
        if len(windows) > 1:
            wanted = windows.pop()
            heights, area = np.ascontiguousarray(heights[wanted.within(area)]), wanted
    return heights, area
