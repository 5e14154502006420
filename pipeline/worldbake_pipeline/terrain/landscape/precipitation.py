"""Orographic precipitation: more on high ground and windward slopes, and less in the rain shadow."""

import math

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, halve, upsample, warp
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.land import ClimateSettings
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.provinces import largeness

# Weather is broad, so it is worked out on a grid of at most this side, or the larger where shadows are short.
SIDE, MAX_SIDE = 160, 512
# The rain shadow's length as a share of the map, and the number of distances at which it is sampled.
SHADOW, SAMPLES = 0.3, 8
# On a large world the air dries downwind. These are the e-folding distances, as shares of the map.
OVER_LAND, OVER_PEAKS = 0.85, 0.13
WETTEST = 1.3  # times the mean; it levels off above that, or the windward plains would all be mud
# Relative rain by degrees from the equator: wet tropics, subtropical deserts, wet westerlies, and dry poles.
RAIN_BELTS = {0: 1.45, 10: 1.22, 23: 0.56, 30: 0.58, 41: 0.88, 52: 0.85, 65: 0.6, 90: 0.45}
PATCH_CONTRAST = 0.55  # the logarithm of rain, for each unit of noise


def rainfall(
    heights: Array, land: Array, climate: ClimateSettings, mask: Array | None, large: float = 0, maps: float = 1
) -> Array:
    """Float32 [z, x]: rain as a multiple of its mean over `land`, which is bool [z, x].

    A `mask`, from 0 to 1, multiplies the rain by 0 to 2. The heights may be in any unit. `large` is from 0 to 1, as
    `provinces.largeness` gives it. Shadows are as long as if `maps` maps lay side by side across this one.
    """
    floor = heights[land].min() if land.any() else 0
    relief, step = np.maximum(heights - floor, 0).astype(np.float32), 1
    while max(relief.shape) > min(SIDE * maps, MAX_SIDE):
        relief, step = halve(relief), 2 * step
    relief = blur(relief, 8 if maps == 1 else 2)
    relief /= max(float(relief.max()), 1e-9)
    east, south = math.sin(math.radians(climate.wind)), -math.cos(math.radians(climate.wind))

    def upwind(share: float, field: Array = relief) -> Array:
        cells = np.full(relief.shape, share * max(relief.shape) / maps, np.float32)
        return warp(field, cells * np.float32(east), cells * np.float32(south))

    crest = np.max([upwind(SHADOW * k / SAMPLES) * (1 - 0.6 * k / SAMPLES) for k in range(1, SAMPLES + 1)], axis=0)
    lifted, sheltered = np.maximum(upwind(-0.05) - relief, 0), np.maximum(crest - relief, 0)
    pattern = blur((1 + 0.8 * relief + 2.5 * lifted) / (1 + 3.5 * sheltered), 4)
    if large:
        ashore, shares = np.clip(relief * 100, 0, 1), np.linspace(0.02, 0.7, 24)
        crossed = (upwind(share, ashore / OVER_LAND + relief / OVER_PEAKS) for share in shares)
        pattern *= np.exp(-large * float(shares[1] - shares[0]) * blur(sum(crossed, np.zeros_like(relief)), 12))
        pattern /= np.average(pattern, weights=ashore + np.float32(1e-6))
        pattern -= large * 0.8 * np.maximum(pattern - WETTEST, 0)
    rain = upsample(1 + climate.orographic * (pattern - 1), step, Window.from_shape(heights.shape))
    rain /= np.float32(rain[land].mean(dtype=np.float64) if land.any() else 1)
    return rain if mask is None else rain * 2 * mask


def world_rainfall(recipe: SizedRecipe, heights: Array, land: Array, step: int) -> Array:
    """`rainfall` on the finished global grid, with the recipe's mask, its belts of latitude and its patches."""
    climate, grid = recipe.climate, Window.from_shape(heights.shape)
    mask, patch = painted_mask(recipe.masks.rain, grid.shape), climate.patch_size
    if patch:
        rain = rainfall(heights, land, climate, None, maps=max(SHADOW * max(recipe.size) / patch, 1))
        rain *= np.exp(PATCH_CONTRAST * fractal(subkey(recipe.seed, "rain patches"), grid, patch / step, 3).clip(-1, 1))
    else:
        rain = rainfall(heights, land, climate, None, largeness(recipe) * recipe.landscape.generated)
    if climate.latitudes:
        sway = 5 * fractal(subkey(recipe.seed, "rain belts"), grid, max(grid.shape) / 5, 2)  # degrees
        degrees = np.abs(np.linspace(*climate.latitudes, grid.depth, dtype=np.float32)[:, None] + sway)
        rain *= np.interp(degrees, list(RAIN_BELTS), list(RAIN_BELTS.values()))
    if climate.drying > 1:
        (z, x), wind = np.ogrid[: grid.depth, : grid.width], math.radians(climate.wind)
        upwind = math.sin(wind) * x / grid.width - math.cos(wind) * z / grid.depth
        upwind = upwind + 0.1 * fractal(subkey(recipe.seed, "drying"), grid, max(grid.shape) / 4, 2)
        rain *= climate.drying**upwind
    if (patch or climate.latitudes or climate.drying > 1) and land.any():
        rain /= np.float32(rain[land].mean(dtype=np.float64))
    return rain if mask is None else rain * 2 * mask
