"""Shaded relief: the ground's own materials under a north-west sun, and water by its depth."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.terrain.hydrology.water_kinds import RIVER, SEA

# Grass, dirt, rock, snow; then sand, mud, gravel.
MATERIALS = (
    (118, 152, 80),
    (150, 130, 98),
    (146, 140, 136),
    (246, 248, 252),
    (222, 206, 156),
    (108, 106, 74),
    (160, 154, 142),
)
SHALLOW_SEA, DEEP_SEA, FRESH = (64, 164, 186), (20, 58, 112), (48, 116, 168)
ESTUARY = 0.5  # grains above the sea, within which a river takes on its colour
# Toward the sun, 40° up.
SUN = (-0.54, 0.645, -0.54)
# Light from the sky is bluer than the sun's, which keeps shadows from going muddy.
SKYLIGHT, SUNLIGHT = (0.28, 0.32, 0.43), (0.96, 0.9, 0.74)


@kernel
def _shade(
    heights: Array, row: int, column: int, surface: Array, kind: Array, ground: Array, per_cell: float, per_grain: float
) -> Array:
    depth, width = kind.shape
    out = np.empty((depth, width, 3), np.uint8)
    for z in range(depth):
        north, south = max(z + row - 1, 0), min(z + row + 1, heights.shape[0] - 1)
        for x in range(width):
            west, east = max(x + column - 1, 0), min(x + column + 1, heights.shape[1] - 1)
            across = (heights[z + row, west] - heights[z + row, east]) * per_cell / max(east - west, 1)
            down = (heights[north, x + column] - heights[south, x + column]) * per_cell / max(south - north, 1)
            up = 1 / np.sqrt(across * across + down * down + 1)
            sun = (across * SUN[0] + SUN[1] + down * SUN[2]) * up
            sun = 0.5 * (sun + np.sqrt(sun * sun + 0.16))  # a soft edge, so that shaded slopes keep their form
            if not kind[z, x]:
                for band in range(3):
                    colour = ground[z, x, band] * (SKYLIGHT[band] * (0.6 + 0.4 * up) + SUNLIGHT[band] * sun)
                    out[z, x, band] = min(colour + 0.5, 255.0)
                continue
            under = max((surface[z, x] - heights[z + row, x + column]) * per_grain, 0.0)
            far, clear, bed = min(under / 30, 1.0), 1 / (1 + 0.4 * under), 0.5 / ((1 + under) * np.sqrt(1 + under))
            salt = max(1 - abs(surface[z, x]) * per_grain / ESTUARY, 0.0) if kind[z, x] == RIVER else kind[z, x] == SEA
            for band in range(3):
                colour = ground[z, x, band] * (SKYLIGHT[band] * (0.6 + 0.4 * up) + SUNLIGHT[band] * sun)
                water = SHALLOW_SEA[band] + (DEEP_SEA[band] - SHALLOW_SEA[band]) * far * (2 - far)
                sea = water + (colour - water) * bed
                water = FRESH[band] * (0.78 + 0.45 * clear)
                fresh = water + (colour - water) * 0.2 * clear
                out[z, x, band] = min(fresh + (sea - fresh) * salt + 0.5, 255.0)
    return out


COVER_LAYERS = ("water_surface", "water_kind", "splat", "splat2", "biome", "vegetation")
RELIEF_LAYERS = ("height", *COVER_LAYERS)


def shaded_relief(
    maps: Mapping[str, Array], ground: Array, spacing: float, grain: float, corner: tuple[int, int] = (0, 0)
) -> Array:
    """Uint8 [z, x, RGB] from the unlit `ground`, which is float32 of that shape. Cells are `spacing` metres apart.

    The heights may reach further than the other maps, whose first cell is then their [z, x] `corner`.
    """
    height, surface, kind = (np.ascontiguousarray(maps[name]) for name in RELIEF_LAYERS[:3])
    return _shade(height, *corner, surface, kind, ground, 1 / spacing, 1 / grain)
