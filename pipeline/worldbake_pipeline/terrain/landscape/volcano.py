"""A volcano's cone, with a breached crater. Heights are in cells."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window

# The crater's radius and the cone's, as multiples of the cone's height.
CRATER, CONE = 0.22, 2.9
# The crater's depth as a multiple of its radius, and the slope of its floor toward the breach.
DEPTH, FLOOR_SLOPE = 0.6, 0.36


def raise_volcano(seed: int, heights: Array, coast: Array, step: int, peak: float) -> tuple[Array, tuple[int, int]]:
    """Bury the middle of the land under a cone, `peak` cells high, that keeps a trace of the valleys.

    `coast` is above 0 on land. Returns the new heights, and the vent's (x, z) in world cells.
    """
    rows, columns = np.nonzero(coast > 0)
    middle = np.argmin((rows - rows.mean()) ** 2 + (columns - columns.mean()) ** 2)
    z, x, grid = int(rows[middle]), int(columns[middle]), Window.from_shape(heights.shape)
    east = (np.arange(grid.width, dtype=np.float32)[None, :] - x) * step
    south = (np.arange(grid.depth, dtype=np.float32)[:, None] - z) * step
    distance, rim = np.sqrt(east * east + south * south), max(CRATER * peak, 3.0 * step)
    outward = np.maximum(distance, 1e-3)
    bearing_x, bearing_z = east / outward, south / outward
    distance = distance * (1 + 0.13 * fractal(subkey(seed, "cone"), grid, 0.7 * peak / step, 4))
    # Noise read around a circle gives ribs that run down the flanks.
    ribs = fractal(subkey(seed, "ribs"), Window(0, 0, 512, 512), 60, 3, 0.6, ridged=True)
    radius = 110 + 140 * np.minimum(distance / (CONE * peak), 1)
    rib = ribs[(256 + radius * bearing_z).astype(np.int64), (256 + radius * bearing_x).astype(np.int64)]
    up = np.clip(1 - (distance - rim) / (CONE * peak), 0, 1)
    cone = peak * up * up * (1 + 0.2 * rib * (1 - up))
    flank = heights * 0.45 * (1 - up) ** 2 + cone * np.maximum(smoothstep(0, 0.3, coast), smoothstep(0.6, 0.9, up))
    # The breach faces a seeded side. Its floor falls all the way, so the crater holds no lake.
    toward_x, toward_z = ((0.8, 0.6), (-0.6, 0.8), (-0.8, -0.6), (0.6, -0.8))[subkey(seed, "breach") % 4]
    along = east * toward_x + south * toward_z
    aside = np.abs(east * toward_z - south * toward_x)
    floor = peak - DEPTH * rim - FLOOR_SLOPE * along
    away_from_breach = smoothstep(1, 0.2, bearing_x * toward_x + bearing_z * toward_z)
    bowl = floor + (DEPTH + FLOOR_SLOPE) * rim * (distance / rim) ** 3 * away_from_breach
    hollow = np.where(distance < CONE * peak / 3, np.maximum(bowl, floor + 0.6 * aside), np.inf)
    return (np.minimum(flank, hollow) * (coast > 0)).astype(np.float32), (x * step, z * step)
