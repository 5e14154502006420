"""The inputs of erosion: the land's outline, and an uplift field scaled by the rock's hardness."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.flow_routing import joined_to_border
from worldbake_pipeline.grids.noise import fractal, warped
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import RANGE_SPAN, RELIEF, relief
from worldbake_pipeline.terrain.geology.rock_model import rock_model
from worldbake_pipeline.terrain.landscape.continents import continental_coast
from worldbake_pipeline.terrain.landscape.lesser_ranges import lesser_ranges
from worldbake_pipeline.terrain.landscape.provinces import largeness, plateaus, provinces

# The uplift of the plains, as a share of that of the highest ranges.
PLAINS = 0.03
# A tableland's uplift, and about how high its top is as a share of the peak.
TABLE_UPLIFT, TABLE_HEIGHT = 0.7, 0.22
SEAWARD = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}


class Tectonics(NamedTuple):
    coast: Array  # float32 [z, x]: above 0 on land; grows by about 1 from the shore to the middle
    uplift: Array  # float32 [z, x]: from near 0 to near 1, and more in hard rock
    plateau: Array  # float32 [z, x]: the height in cells of an old, level surface, above which the land does not rise


def _quantile(field: Array, share: float) -> np.float32:
    stride = max(1, min(field.shape) // 128)
    return np.float32(np.quantile(field[::stride, ::stride], share))


def _outline(recipe: SizedRecipe, grid: Window) -> Array:
    """A lobed dome that falls away before the map's edge, or a slope to one side, cut at the wanted share of land."""
    seed, geology, span = recipe.seed, recipe.geology, min(grid.shape)
    east = np.linspace(-1, 1, grid.width, dtype=np.float32)[None, :]
    south = np.linspace(-1, 1, grid.depth, dtype=np.float32)[:, None]
    large = largeness(recipe)  # a long coast has room for bays within its bays
    octaves, persistence = 7 + round(3 * large), 0.52 + 0.07 * large
    lobes = 0.62 * fractal(subkey(seed, "coast"), grid, span * (0.36 - 0.19 * geology.scatter), octaves, persistence)
    if geology.sea == "around":
        dome = (1 - east * east - south * south) * (1 - 0.85 * geology.scatter) + lobes
        inside = (1 - np.square(np.square(east * east))) * (1 - np.square(np.square(south * south)))
        dome = warped(seed, "coast warp", dome, span * 0.3, span * 0.07) - 0.25 / (inside + np.float32(0.04))
    else:
        toward_x, toward_z = SEAWARD[geology.sea]
        dome = warped(seed, "coast warp", 0.4 * lobes - toward_x * east - toward_z * south, span * 0.3, span * 0.05)
    coast = dome - _quantile(dome, 1 - recipe.landscape.land)
    if geology.sea == "around":
        coast = np.minimum(coast, 8 * inside - 1.6)  # even where nearly all is land, the edge is sea
    return coast


def shoreline(recipe: SizedRecipe, grid: Window) -> Array:
    """A `Tectonics.coast` field, which may still have inland ponds."""
    mask = painted_mask(recipe.masks.land, grid.shape)
    if mask is not None:  # a brush's edge is too smooth for a coast
        span = min(grid.shape)
        return warped(recipe.seed, "coast warp", blur(mask, 4) - np.float32(0.5), span * 0.05, span * 0.006)
    if recipe.landscape.land >= 1:
        return np.ones(grid.shape, np.float32)
    return continental_coast(recipe, grid) if recipe.geology.continents else _outline(recipe, grid)


def without_ponds(coast: Array) -> Array:
    """The coast with land wherever its water does not reach the map's edge."""
    return np.where((coast > 0) | joined_to_border(coast <= 0), coast, np.float32(1e-3))


def _ranges(recipe: SizedRecipe, grid: Window, coast: Array, span: float) -> Array:
    mask = painted_mask(recipe.masks.uplift, grid.shape)
    if mask is not None:
        return mask
    seed, span = recipe.seed, span * recipe.geology.span
    chains = fractal(subkey(seed, "ranges"), grid, span * 0.5, 3, 0.45, ridged=True)
    chains = warped(seed, "range warp", chains, span * 0.25, span * 0.045)
    inland = np.minimum(coast, 0.6 if recipe.geology.sea == "around" else 1.6)
    chains += 0.9 * fractal(subkey(seed, "massifs"), grid, span * 0.55, 2) + 1.1 * inland
    chains = np.where(coast > 0, chains, chains.min())
    share = float((coast > 0).mean()) * recipe.landscape.mountains
    foot = float(_quantile(chains, 1 - share)) - 0.15
    return smoothstep(foot, max(float(_quantile(chains, 1 - 0.08 * share)), foot) + 0.15, chains)


def tectonics(recipe: SizedRecipe, shape: tuple[int, int], step: int, coast: Array | None = None) -> Tectonics:
    """The fields for a grid whose cells are `step` world cells wide. Unless it is given, the coast is the recipe's."""
    seed, grid = recipe.seed, Window.from_shape(shape)
    coast = without_ponds(shoreline(recipe, grid)) if coast is None else coast
    span = min(float(np.sqrt(shape[0] * shape[1])), RANGE_SPAN / step)
    hills = smoothstep(-0.2, 1.0, fractal(subkey(seed, "hills"), grid, span * 0.14, 3))
    hills *= smoothstep(-0.7, 0.3, fractal(subkey(seed, "plains"), grid, span * 0.45, 2))
    variation = np.clip(fractal(subkey(seed, "hardness"), grid, span * 0.06, 5, 0.75), -1.5, 1.5)
    ranges, peak = _ranges(recipe, grid, coast, span), relief(recipe) / recipe.cell_size
    spacing = recipe.geology.range_spacing if recipe.masks.uplift is None else None
    lesser = lesser_ranges(seed, coast > 0, spacing / step) * (0.75 + 0.25 * ranges) if spacing else None
    if (large := np.float32(largeness(recipe))) and recipe.masks.uplift is None:
        belts, uplands = provinces(recipe, coast)
        great = np.float32(max(peak / RELIEF, 1))  # only the great ranges grow with the peak
        ranges += large * (great * belts * belts * (0.5 + 0.5 * ranges) + ranges * (0.2 * belts + 0.2 * uplands - 1))
        hills += large * (np.maximum(belts, uplands) * (0.35 + hills) - 0.75 * hills)
    if lesser is not None:
        ranges = np.maximum(ranges, lesser)
    uplift = PLAINS * (1 + 4.5 * hills) + ranges
    plateau = np.full(shape, 4 * peak, np.float32)
    if not (recipe.shaping or recipe.masks.uplift):  # or a province's own hills could bury what is drawn
        model, upland = rock_model(recipe), smoothstep(-0.1, 0.5, fractal(subkey(seed, "basins"), grid, span * 0.3, 3))
        lift, table = model.traits(("uplift", "table"), grid, step)
        table = np.maximum(smoothstep(0.35, 0.65, table * upland), large * plateaus(recipe, coast) if large else 0)
        uplift += lift * upland * (1 - ranges).clip(0) + table * np.maximum(TABLE_UPLIFT - uplift, 0)
        top = model.caprock(TABLE_HEIGHT * min(peak, 1.4 * RELIEF), grid, step) + 3 * peak * np.square(ranges)
        plateau += smoothstep(0, 0.3, table) * (top - plateau)
        if planed := np.float32(recipe.geology.plateau):
            uplift += planed * (TABLE_UPLIFT * 6 - uplift)
            plateau = np.full(shape, peak * (0.94 + 0.5 * (1 - planed)), np.float32)
    uplift *= 1 + 0.5 * recipe.geology.hardness * variation
    if (hardness := painted_mask(recipe.masks.hardness, shape)) is not None:
        uplift *= 0.35 + hardness * (0.95 + 0.7 * hardness)  # 1 at middle grey, and 2 at white
    return Tectonics(coast.astype(np.float32), uplift.astype(np.float32), plateau.astype(np.float32))
