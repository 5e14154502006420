"""The splat map: how much grass, dirt, rock and snow covers each cell.

A rule's weight is f(height)·f(slope). With d the distance from a range's middle, r its half-width,
k the sharpness and e = r/(1 + k), f = clamp((r + e − d)/e, 0, 1)^k. Where no rule applies, the
ground is rock.
"""

from collections.abc import Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.normals import normal_row
from worldbake_pipeline.recipe.model import SplatRule

GRASS, DIRT, ROCK, SNOW = range(4)
ZERO, ONE = np.float32(0), np.float32(1)


def rule_table(rules: Sequence[SplatRule]) -> Array:
    """The rules as float32 [4, 7], a row for each channel.

    A row holds the middle, r + e and 1/e of the range of heights, the same three for slopes, and the sharpness.
    """
    table = []
    for rule in rules:
        row = []
        for low, high in (rule.height, rule.slope):
            fade = (high - low) / 2 / (1 + rule.sharpness)
            row += [(low + high) / 2, (high - low) / 2 + fade, 1 / fade]
        table.append([*row, rule.sharpness])
    nowhere = [0, -1, 1, 0, -1, 1, 1]  # for channels that have no rule
    return np.array(table + [nowhere] * (4 - len(table))).clip(-1e30, 1e30).astype(np.float32)


@kernel
def weigh(heights: Array, slopes: Array, table: Array, out: Array) -> None:
    """Fill `out`, float32 [4, x], with the weights of a row of cells. Each cell's four sum to 1.

    `heights` and `slopes` are [x], with the heights scaled as the rules' are. `table` is from `rule_table`.
    """
    count, fit = heights.size, np.empty(heights.size, np.float32)
    for channel in range(4):
        middle, extent, steep, slope_middle, slope_extent, slope_steep, sharpness = table[channel]
        weights = out[channel]
        for x in range(count):
            by_height = min(max((extent - abs(heights[x] - middle)) * steep, ZERO), ONE)
            by_slope = min(max((slope_extent - abs(slopes[x] - slope_middle)) * slope_steep, ZERO), ONE)
            fit[x] = weights[x] = by_height * by_slope
        if sharpness == np.floor(sharpness):  # multiplying vectorises, and pow does not
            for _ in range(int(sharpness) - 1):
                for x in range(count):
                    weights[x] *= fit[x]
        else:
            for x in range(count):
                weights[x] = fit[x] ** sharpness
    grass, dirt, rock, snow = out[GRASS], out[DIRT], out[ROCK], out[SNOW]
    for x in range(count):
        total = grass[x] + dirt[x] + rock[x] + snow[x]
        bare = total < np.float32(1e-30)
        scale = ZERO if bare else ONE / total
        grass[x], dirt[x], snow[x] = grass[x] * scale, dirt[x] * scale, snow[x] * scale
        rock[x] = ONE if bare else rock[x] * scale


@kernel
def encode(weights: Array, out: Array) -> None:
    """Pack [4, x] weights into `out`, uint32 [x], a byte each with grass lowest.

    The running totals are rounded, not the weights, so that the bytes sum to 255.
    """
    full, half = np.float32(255), np.float32(0.5)
    for x in range(out.size):
        grass = weights[GRASS, x]
        dirt = grass + weights[DIRT, x]
        rock = dirt + weights[ROCK, x]
        first = np.int32(grass * full + half)
        second = np.int32(dirt * full + half)
        third = np.int32(rock * full + half)
        out[x] = first | (second - first) << 8 | (third - second) << 16 | (255 - third) << 24


@kernel
def _splat(
    heights: Array, slopes: Array, water_kind: Array, low: np.float32, per_metre: np.float32, table: Array
) -> Array:
    depth, width = heights.shape
    out = np.empty((depth, width), np.uint32)
    scaled = np.empty(width, np.float32)
    weights = np.empty((4, width), np.float32)
    for z in range(depth):
        for x in range(width):
            scaled[x] = min(max((heights[z, x] - low) * per_metre, ZERO), ONE)
        weigh(scaled, slopes[z], table, weights)
        grass, dirt, snow, kind = weights[GRASS], weights[DIRT], weights[SNOW], water_kind[z]
        for x in range(width):
            dry = ONE if kind[x] == 0 else ZERO
            dirt[x] += (grass[x] + snow[x]) * (ONE - dry)
            grass[x] *= dry
            snow[x] *= dry
        encode(weights, out[z])
    return out


def splat_map(
    heights: Array, slopes: Array, water_kind: Array, land_range: tuple[float, float], rules: Sequence[SplatRule]
) -> Array:
    """The `splat` layer, uint8 [z, x, 4], from [z, x] maps. Under water, grass and snow become dirt.

    `land_range` gives the heights, in metres, that the rules call 0 and 1. It is the same for a whole world.
    """
    low, high = land_range
    heights, slopes, water_kind = map(np.ascontiguousarray, (heights, slopes, water_kind))
    packed = _splat(heights, slopes, water_kind, np.float32(low), np.float32(1 / (high - low)), rule_table(rules))
    return packed.view(np.uint8).reshape(*heights.shape, 4)


@kernel
def splat_dry(heights: Array, cell_size: np.float32, low: np.float32, per_unit: np.float32, table: Array) -> Array:
    """The splat map of [z, x] heights that have no water, as uint32 [z, x], packed as by `encode`.

    The rules see (height − `low`) · `per_unit`. Each row's normals are used while they are in cache.
    """
    depth, width = heights.shape
    out, weights = np.empty((depth, width), np.uint32), np.empty((4, width), np.float32)
    normals, scaled, slopes = np.empty((3, width), np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for z in range(depth):
        normal_row(heights, z, cell_size, normals)
        line, up = heights[z], normals[1]
        for x in range(width):
            scaled[x], slopes[x] = (line[x] - low) * per_unit, ONE - up[x]
        weigh(scaled, slopes, table, weights)
        encode(weights, out[z])
    return out
