"""Fine erosion of a region: roughness noise, then droplets, then thermal erosion, each with a finite reach."""

import math
from collections.abc import Callable

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.erosion import droplets
from worldbake_pipeline.terrain.erosion.thermal import slide

# Roughness as a share of its wavelength: on flat ground, and more for each unit of slope.
FLAT_ROUGHNESS, SLOPE_ROUGHNESS = np.float32(0.003), np.float32(0.05)
# The droplets' `capacity` of 1, in cells of sediment for a unit of slope.
CAPACITY = 17.0
# The thickest deposit, in cells. Streams remove the rest, or each depression would grow a mound.
MAX_DEPOSIT = 0.35


@kernel
def _roughen(ground: Array, noise: Array, per_cell: np.float32, wavelength: np.float32) -> None:
    """Turn `noise` into heights in cells. `ground` is in metres, and one cell larger all round."""
    for z in range(noise.shape[0]):
        north, line, south, out = ground[z], ground[z + 1], ground[z + 2], noise[z]
        for x in range(noise.shape[1]):
            across, down = line[x + 2] - line[x], south[x + 1] - north[x + 1]
            slope = min(np.sqrt(across * across + down * down) * per_cell * np.float32(0.5), np.float32(0.8))
            out[x] = line[x + 1] * per_cell + out[x] * wavelength * (FLAT_ROUGHNESS + SLOPE_ROUGHNESS * slope)


@kernel
def _limit_change(eroded: Array, ground: Array, cell_size: np.float32, limit: np.float32) -> Array:
    """Convert back to metres, soft-clamping the change from `ground` to `limit` cells."""
    out = np.empty(eroded.shape, np.float32)
    for z in range(eroded.shape[0]):
        for x in range(eroded.shape[1]):
            change = eroded[z, x] - ground[z, x] / cell_size
            eased = change * limit / np.sqrt(limit * limit + change * change + np.float32(1e-20))
            out[z, x] = ground[z, x] + eased * cell_size
    return out


def erode_detail(
    recipe: SizedRecipe, ground: Callable[[Window], Array], step: int, has_sea: bool, wanted: Window, counted: Window
) -> tuple[Array, int]:
    """The eroded heights of a window, and how many droplets fell on the land of `counted`."""
    settings = recipe.droplets
    sliding = wanted.grown(recipe.thermal.iterations)
    raining = sliding.grown(1)
    area = droplets.pass_areas(raining)[0]
    base = ground(area.grown(1))
    # The noise takes over where the global grid's own relief ends.
    wavelength = 6.0 + 3.0 * step
    heights = fractal(subkey(recipe.seed, "detail"), area, wavelength, 8 if recipe.detail.noise else 0, 0.55)
    _roughen(base, heights, np.float32(1 / recipe.cell_size), np.float32(wavelength * recipe.detail.noise))
    water_level = 0 if has_sea else -np.inf
    values = CAPACITY * settings.capacity, settings.erosion, settings.deposition, settings.inertia, water_level
    params = droplets.DropletParams(*map(np.float32, values))
    rough = heights[raining.within(area)].copy()
    drops = droplets.erode(heights, raining, counted, recipe.seed, settings.density, params)
    # A droplet's track is one cell wide. Blurring widens it into a gully.
    change = blur(heights[raining.within(area)] - rough, 1)
    change /= 1 + np.maximum(change, 0) * np.float32(1 / MAX_DEPOSIT)
    heights = np.ascontiguousarray((rough + change)[sliding.within(raining)])
    slide(heights, recipe.thermal.iterations, math.tan(math.radians(recipe.thermal.angle)))
    limit = np.float32(recipe.detail.limit)
    eroded, before = map(np.ascontiguousarray, (heights[wanted.within(sliding)], base[wanted.within(area.grown(1))]))
    return _limit_change(eroded, before, np.float32(recipe.cell_size), limit), drops
