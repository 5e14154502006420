"""Lesser ranges: ridges and massifs all over a large world, so that no plain is far from high ground."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.noise import fractal, warped
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window

# As shares of the spacing: a range's half-length and half-width, from the least to the most.
LENGTHS, WIDTHS = (0.22, 0.95), (0.16, 0.3)
UPLIFTS = (0.3, 0.8)  # as shares of a great range's
DISTRICT = 4.5  # ranges across a district, in which they have one strike and are of one kind


def lesser_ranges(seed: int, land: Array, spacing: float) -> Array:
    """Float32 [z, x] uplift, from 0 to 1. `land` is bool [z, x], and `spacing` is in its cells.

    Each square of a lattice that has any land gets one range, at a random place that is well inland if it can be.
    """
    grid, side = Window.from_shape(land.shape), max(round(spacing), 4)
    lattice, key, inland = grid.reduced(side), subkey(seed, "lesser ranges"), distance_to(~land)
    strike, length, height = (fractal(subkey(key, name), lattice, DISTRICT, 2) for name in ("strike", "long", "high"))
    uplift = np.zeros(grid.shape, np.float32)
    for number, square in enumerate(grid.tiles(side)):
        if not land[square.within(grid)].any():
            continue
        chances, district = uniform(key, np.full(6, number), np.arange(6)), (square.z // side, square.x // side)
        south, east = np.ogrid[: square.depth, : square.width]
        apart = np.hypot(east - side * (0.15 + 0.7 * chances[0]), south - side * (0.15 + 0.7 * chances[1]))
        z, x = divmod(int(np.argmin(apart - 4 * inland[square.within(grid)].clip(0, 0.15 * side))), square.width)
        angle = 2.2 * strike[district] + 0.7 * chances[2]
        long = side * np.interp(length[district] + chances[3], (-0.2, 1.3), LENGTHS)
        wide = side * np.interp(chances[4], (0, 1), WIDTHS)
        box = Window(square.x + x, square.z + z, 1, 1).grown(int(max(long, wide)) + 1).clipped(grid)
        south, east = np.ogrid[
            box.z - square.z - z : box.south - square.z - z, box.x - square.x - x : box.east - square.x - x
        ]
        along, across = east * np.cos(angle) + south * np.sin(angle), south * np.cos(angle) - east * np.sin(angle)
        form = smoothstep(1, 0.1, np.hypot(along / long, across / wide))
        part = uplift[box.within(grid)]
        np.maximum(part, form * np.interp(height[district] + chances[5], (0, 1.4), UPLIFTS), out=part)
    return warped(seed, "lesser range warp", uplift, 0.7 * side, 0.09 * side)
