"""What covers a world's ground: its soil, its plants, the effects of weather, and the second splat map.

All that a later spell of weather needs is in the stored layers, so it uses these same functions.
"""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA
from worldbake_pipeline.terrain.landscape.global_grid import grain
from worldbake_pipeline.terrain.surface.saturation import (
    DRAINS,
    GRASS,
    GROUND,
    LOOSE,
    MAPS,
    RAIN,
    TREES,
    UNIT,
    WATER,
    advance,
    capacity,
    state_maps,
)
from worldbake_pipeline.terrain.surface.sediments import ramp, scree, sediment_map

# The reach, in cells, of the dampness around fresh water.
DAMP_REACH = 5
WEATHER_LAYERS = ("sediment", "saturation", "puddles", "ground_type", "vegetation", "splat2")
ZERO, ONE, HALF, FULL = np.float32(0), np.float32(1), np.float32(0.5), np.float32(255)


@kernel
def _initial_soil(heights: Array, slopes: Array, laid: Array, coastal: Array, per_grain: np.float32) -> Array:
    """Metres of loose ground: deep on flats and where erosion `laid` it, none on cliffs, and sand on beaches."""
    soil = np.empty(heights.shape, np.float32)
    for z in range(heights.shape[0]):
        for x in range(heights.shape[1]):
            slope, moved = slopes[z, x], min(max(laid[z, x] * per_grain, -ONE), ONE)
            depth = np.float32(0.62) * (ONE - ramp(0.2, 0.42, slope)) + np.float32(0.3) * (ONE - ramp(0.0, 0.03, slope))
            gained = np.float32(0.6) * moved * (ONE - ramp(0.3, 0.45, slope))
            depth = min(depth + (gained if moved > ZERO else np.float32(0.45) * moved * depth), np.float32(1.1))
            beach = ramp(0.004, 0.05, coastal[z, x]) * (ONE - ramp(0.45, 1.0, heights[z, x] * per_grain))
            soil[z, x] = depth + (np.float32(2.1) - depth) * beach * (ONE - ramp(0.06, 0.16, slope))
    return soil


@kernel
def _initial_state(
    waters: tuple[Array, Array, Array],
    slopes: Array,
    splat: Array,
    soil: Array,
    rain: Array,
    damp: Array,
    grassy: Array,
    wooded: Array,
) -> Array:
    """The state before any weather: ground as wet as its climate, and plants at the cover that it allows."""
    (heights, surface, kind), (depth, width) = waters, soil.shape
    state = np.empty((MAPS, depth, width), np.float32)
    for z in range(depth):
        ground, drains, rainfall = state[GROUND, z], state[DRAINS, z], state[RAIN, z]
        water, loose = state[WATER, z], state[LOOSE, z]
        for x in range(width):
            dry, wet = heights[z, x], surface[z, x]
            ground[x], drains[x] = wet if kind[z, x] else dry, ONE if kind[z, x] else ZERO
        for x in range(width):
            rainfall[x], loose[x] = np.sqrt(rain[z, x]), soil[z, x]
        for x in range(width):
            soaked = min(rain[z, x], np.float32(1.1)) * (
                np.float32(0.56) - np.float32(0.2) * ramp(0, 0.008, slopes[z, x])
            )
            water[x] = (soaked + np.float32(0.4) * damp[z, x]) * capacity(soil[z, x])
        grass, trees = state[GRASS, z], state[TREES, z]
        for x in range(width):
            green, brown = np.float32(np.int32(splat[z, x] & 255)), np.float32(np.int32(splat[z, x] >> 8 & 255))
            fertile = (green + np.float32(0.45) * brown) / FULL * (ONE - drains[x])
            fertile *= ramp(0.0, 0.12, soil[z, x])
            grass[x], trees[x] = fertile * grassy[z, x], fertile * wooded[z, x]
        for plant in (GRASS, TREES):
            now, full = state[plant, z], state[plant + 1, z]
            for x in range(width):
                full[x] = now[x]
    return state


@inlined
def _byte(value: np.float32) -> np.int32:
    return np.int32(min(value + HALF, FULL))


@kernel
def _vegetation(grass: Array, trees: Array, soil: Array, slopes: Array, splat: Array, kind: Array) -> Array:
    """Boulders lie on rocky ground that is not too steep to keep them, and on scree."""
    out = np.empty((soil.shape[0], soil.shape[1] * 3), np.uint8)
    for z in range(soil.shape[0]):
        for x in range(soil.shape[1]):
            rocky = max(np.float32(splat[z, x] >> 16 & 255) / FULL, ONE - ramp(0.1, 0.4, soil[z, x]))
            boulders = max(rocky * (ONE - ramp(0.25, 0.4, slopes[z, x])), scree(slopes[z, x], soil[z, x]))
            out[z, 3 * x], out[z, 3 * x + 1] = _byte(FULL * grass[z, x]), _byte(FULL * trees[z, x])
            out[z, 3 * x + 2] = _byte(FULL * boulders) if kind[z, x] == 0 else 0
    return out.reshape(soil.shape[0], soil.shape[1], 3)


@kernel
def _bytes(values: Array, scale: int) -> Array:
    out = np.empty(values.shape, np.uint8)
    for z in range(values.shape[0]):
        for x in range(values.shape[1]):
            out[z, x] = _byte(values[z, x] * np.float32(scale))
    return out


def apply_weather(
    maps: Mapping[str, Array],
    rain: Array,
    window: Window,
    recipe: SizedRecipe,
    amounts: Array,
    rounding: int | None = None,
) -> dict[str, Array]:
    """The `WEATHER_LAYERS` after some steps of weather. It continues from those in `maps`, if present.

    `maps` holds the ground, its water, `splat`, `slopes`, `soil`, and the cover that plants can reach as `grassy` and
    `wooded`. `rain` is float32 [z, x], in metres a year, and `amounts` has the water that each step adds or takes.
    Water leaves at rivers, lakes and the sea, and wherever the optional map `outflow` is true.

    With a key as `rounding`, amounts are rounded to bytes stochastically. Rounding to the nearest would undo
    the many small losses of a short spell and keep its few large gains, and so make soil out of nothing.
    """
    height, surface, kind = maps["height"], maps["water_surface"], maps["water_kind"]
    slopes, soil = maps["slopes"], maps["soil"]
    splat = np.ascontiguousarray(maps["splat"]).view(np.uint32)[..., 0]
    damp = blur((kind > SEA).astype(np.float32), DAMP_REACH)
    state = _initial_state((height, surface, kind), slopes, splat, soil, rain, damp, maps["grassy"], maps["wooded"])
    if "saturation" in maps:
        state[WATER] = maps["saturation"] / FULL * capacity(soil) + maps["puddles"] * (np.float32(0.01) / UNIT)
        state[GRASS], state[TREES] = (maps["vegetation"][..., plant] / FULL for plant in (0, 1))
    if "outflow" in maps:
        state[DRAINS][maps["outflow"]] = 1
    if not kind.all():
        advance(state, amounts)
    saturation, standing, ground_type = state_maps(state)
    soil = np.where(kind, soil, state[LOOSE])  # what reaches a river is carried away
    held = {"sediment": (soil, 100), "saturation": (saturation, 255), "puddles": (standing, 100)}
    if rounding is not None:
        cells = np.arange(window.x, window.east), np.arange(window.z, window.south)[:, None]
        for name, (values, scale) in held.items():
            # Short of a whole unit, so that an amount which has not changed keeps its byte.
            held[name] = values + (uniform(subkey(rounding, name), *cells) - HALF) * np.float32(0.998 / scale), scale
    return {name: _bytes(values, scale) for name, (values, scale) in held.items()} | {
        "ground_type": ground_type,
        "vegetation": _vegetation(state[GRASS], state[TREES], soil, slopes, splat, kind),
        "splat2": sediment_map(height, slopes, surface, kind, soil, saturation, standing, damp, splat, grain(recipe)),
    }


def initial_soil(recipe: SizedRecipe, heights: Array, slopes: Array, laid: Array, coastal: Array) -> Array:
    """Metres of loose ground before any weather. `laid` is the metres of sediment that erosion has left."""
    return _initial_soil(heights, slopes, laid, coastal, np.float32(1 / grain(recipe)))
