"""Structural landforms: tablelands, cliffs of hard beds, and a volcano. Heights are in cells."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.flow_routing import drained_cells, route
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.grids.window import Window

# The slope of a canyon's walls before beds terrace them, and the number of stream sizes that cut canyons.
WALL_SLOPE, CANYON_RANKS = 0.85, 9
# The crater's radius and the cone's, as multiples of the cone's height.
CRATER, CONE = 0.22, 2.9
# The crater's depth as a multiple of its radius, and the slope of its floor toward the breach.
DEPTH, FLOOR_SLOPE = 0.6, 0.36


def cut_tableland(seed: int, heights: Array, land: Array, step: int, plateau: float) -> Array:
    """Raise the land to one table, and cut its streams back in as canyons, the deeper the larger they are.

    `land` is bool [z, x]. Returns the heights blended toward that form by `plateau`, from 0 to 1.
    """
    peak, grid = float(heights.max()), Window.from_shape(heights.shape)
    if not plateau or peak <= 0:
        return heights
    area = drained_cells(route(heights, ~land, 0.5, subkey(seed, "canyons"))).reshape(heights.shape)
    ragged = fractal(subkey(seed, "walls"), grid, 0.6 * peak / step, 4, 0.5).clip(-1.5, 1.5)
    slope, top = WALL_SLOPE * step * (1 + 0.28 * ragged), 0.94 * peak
    table = np.full(heights.shape, top, np.float32)
    for rank in range(CANYON_RANKS):
        floors = (area >= area.max() * 0.3 * 0.6**rank) | ~land
        width = 0.14 * peak / step * 0.7**rank
        aside = np.maximum(distance_to(floors).astype(np.float32) - width, 0)
        table = np.minimum(table, top * (rank / CANYON_RANKS) ** 1.5 + aside * slope)
    # A trace of the old relief keeps the rivers falling, and gives the walls their gullies.
    walls = smoothstep(0, 0.1 * peak, table) * smoothstep(top, 0.85 * top, table)
    table += 0.06 * heights + 0.35 * walls * (heights - blur(heights, 24))
    return heights + np.float32(plateau) * (table - heights) * land


def expose_beds(seed: int, heights: Array, uplift: Array, step: int, cliffs: float, beds: int) -> Array:
    """The heights, steepened where they cross a hard bed of rock and eased between the beds.

    `beds` is the number of beds up to the peak, and `cliffs`, from 0 to 1, is how strongly they show.
    """
    peak, grid = float(heights.max()), Window.from_shape(heights.shape)
    if not cliffs or peak <= 0:
        return heights
    # Beds fold gently and come and go, except where the whole land is terraced.
    folds = fractal(subkey(seed, "folds"), grid, 260 / step, 4) * np.float32(1.9 - 1.75 * cliffs)
    outcrops = fractal(subkey(seed, "outcrops"), grid, 70 / step, 3)
    patches = smoothstep(-0.1, 0.7, outcrops) * smoothstep(0.15, 0.5, uplift)
    strength = min(2 * cliffs, 1) * (patches + (1 - patches) * max(2 * cliffs - 1, 0))
    strength = strength * smoothstep(0, 0.5 * peak / beds, heights)
    position = heights * np.float32(beds / peak) + folds
    within = position - np.floor(position)
    stepped = 0.4 * within + 0.6 * smoothstep(0.52, 0.82, within)
    return heights + (stepped - within) * strength * np.float32(peak / beds)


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
