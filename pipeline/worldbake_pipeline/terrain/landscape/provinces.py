"""The physiographic provinces of a large world: mountain belts, wide plains, plateaus and basins.

Ranges, hills and lakes have sizes of their own, in cells. Without this they would only repeat across a large map.
"""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep, upsample, warp
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import RANGE_SPAN

# Provinces are broad, so they are laid out on a grid of about this side.
SIDE = 256
CONTINENT = 0.1  # the least land that gets a great range of its own, as a share of one land mass's part of the map


def largeness(recipe: SizedRecipe) -> float:
    """How far the land is divided into provinces: 0 up to 2048², and 1 from 8192², unless the recipe says."""
    if recipe.geology.provinces is not None:
        return recipe.geology.provinces
    return float(np.clip(np.log2(np.sqrt(np.prod(recipe.size, dtype=float)) / RANGE_SPAN) / 2, 0, 1))


def broad_grid(shape: tuple[int, ...]) -> tuple[Window, int, float]:
    """The grid for broad forms, its cell width in global grid cells, and its mean side."""
    stride = 1 << (max(shape) // SIDE - 1).bit_length() if max(shape) >= 2 * SIDE else 1
    grid = Window.from_shape(shape).reduced(stride)
    return grid, stride, float(np.sqrt(grid.width * grid.depth))


def land_mass_share(recipe: SizedRecipe) -> float:
    """The side of the map that one land mass has to itself, as a share of the whole map's."""
    return float((recipe.geology.continents or 1) ** -0.5)


def _layout(recipe: SizedRecipe, shape: tuple[int, ...]) -> tuple[Window, int, float]:
    """As `broad_grid`, with the side of one land mass's part. Each continent has its own ranges and plateaus."""
    grid, stride, side = broad_grid(shape)
    return grid, stride, side * land_mass_share(recipe)


def _level_continents(field: Array, land: Array, share: float, least_area: float) -> Array:
    """Shift a field so that each continent has the same `share` of its land below 0. The sea follows the nearest."""
    masses = scipy.ndimage.label(land)[0]
    areas = np.bincount(masses.ravel())
    if not (continents := np.flatnonzero(areas[1:] >= least_area) + 1).size:
        return field
    levels = np.zeros(areas.size, np.float32)
    levels[continents] = [np.quantile(field[masses == number], share) for number in continents]
    return field - blur(levels[masses.take(nearest_true(np.isin(masses, continents))[1])], 12)


def provinces(recipe: SizedRecipe, coast: Array) -> list[Array]:
    """The belts and the uplands, as float32 [z, x] from 0 to 1. `coast` is above 0 on land.

    A belt is 1 along a great range, on a zero line of broad noise, and falls through its foothills to 0. Uplands are
    the hill country between the plains.
    """
    (grid, stride, span), seed = _layout(recipe, coast.shape), recipe.seed
    inland = coast[::stride, ::stride]

    def noise(name: str, share: float, octaves: int) -> Array:
        return fractal(subkey(seed, name), grid, span * share, octaves)

    def rank(field: Array, *shares: float) -> Array:
        return np.quantile(field[inland > 0] if (inland > 0).any() else field, shares)

    lines = warp(noise("belts", 0.55, 2), *(noise(f"belt warp {axis}", 0.16, 3) * (0.022 * span) for axis in "xz"))
    aside = np.abs(lines) / (blur(np.hypot(*np.gradient(lines)).astype(np.float32), 40) * span + np.float32(0.3))
    aside += 0.05 * smoothstep(-0.1, 0.9, noise("belt ends", 0.3, 2)) + 0.03 * smoothstep(0.2, 0, inland)
    share = recipe.landscape.mountains
    if recipe.geology.continents:
        aside = _level_continents(aside, inland > 0, 0.2 * share, CONTINENT * span**2)
    crest, foot = rank(aside, 0.05 * share, 0.8 * share)
    hills = noise("uplands", 0.22, 4)
    low, high = rank(hills, 0.35, 0.9)
    whole = Window.from_shape(coast.shape)
    fields = smoothstep(foot + 1e-6, crest, aside), smoothstep(low, high + 1e-6, hills)
    return [upsample(field.astype(np.float32), stride, whole).clip(0, 1) for field in fields]


def plateaus(recipe: SizedRecipe, coast: Array) -> Array:
    """Float32 [z, x]: 1 where a large world's low country is lifted into a table, and 0 elsewhere."""
    (grid, stride, span), whole = _layout(recipe, coast.shape), Window.from_shape(coast.shape)
    place, land = fractal(subkey(recipe.seed, "plateaus"), grid, span * 0.24, 5), coast[::stride, ::stride] > 0
    edge = float(np.quantile(place[land] if land.any() else place, 0.84))
    return smoothstep(edge - 0.06, edge + 0.06, upsample(place, stride, whole))
