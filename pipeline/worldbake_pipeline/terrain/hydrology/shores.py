"""Fitting a region's ground to the water levels that the network fixed: beds, shores and banks."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.channels.channel_maps import burn_channels, current_map
from worldbake_pipeline.terrain.hydrology.lakes import SEA_BODY, zones
from worldbake_pipeline.terrain.hydrology.network import Network
from worldbake_pipeline.terrain.hydrology.river_table import FREEBOARD, MAX_INCISION
from worldbake_pipeline.terrain.hydrology.stream_burning import GRAVEL_BED
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, RIVER, SEA

# A dry cell stands as high as all water within this Manhattan distance. At 1, a game's own
# flowing water leaks past the corners of a bank.
BANK_REACH = 2
# Detail may raise the bed of a lake or the sea by at most this share of its depth.
MAX_SHOALING = np.float32(0.7)
# In grains: the most that surveyed ground is cut or raised to make a river's valley, which it already has.
SURVEYED_BANKS = MAX_INCISION
# Each square of this side in rapids may hold one boulder, of up to 2² cells, so that water passes all round it.
BOULDER_SQUARE, BOULDER_CHANCE = 4, 0.6


class WaterMaps(NamedTuple):
    height: Array  # float32 [z, x], metres
    water_surface: Array  # float32 [z, x], metres; NaN where dry
    water_kind: Array  # uint8 [z, x]: a value from `water_kinds`
    current: Array  # uint8 [z, x, 2]: see `current_map`
    alluvium: Array  # uint8 [z, x]: `GRAVEL_BED` or `SAND_BED` on a shaped river's bed and bars, and else 0


@kernel
def _fill_water(
    eroded: Array, base: Array, zone: Array, levels: Array, rivers: Array, film: np.float32
) -> tuple[Array, Array, Array]:
    """The first three arrays of `WaterMaps`. `rivers` is from `burn_channels`, and `film` is the least depth.

    `base`, not `eroded`, decides where a shore runs, so no speckle grows along it.
    """
    heights, surface = np.empty(eroded.shape, np.float32), np.empty(eroded.shape, np.float32)
    kind = np.empty(eroded.shape, np.uint8)
    for z in range(eroded.shape[0]):
        for x in range(eroded.shape[1]):
            level, river, height = levels[zone[z, x]], rivers[0, z, x], eroded[z, x]
            standing = SEA if zone[z, x] == SEA_BODY else LAKE
            shore = base[z, x] + MAX_SHOALING * (level - base[z, x])
            if base[z, x] < level:
                height, water, cell_kind = min(height, shore, level - film), level, standing
            else:
                height = max(height - rivers[2, z, x] + rivers[3, z, x], level)
                water, cell_kind = np.float32(np.inf), DRY
            if river < np.inf:
                if river < water:
                    water, cell_kind = river, standing if river == level else RIVER
                bed = water - rivers[1, z, x]
                height = min(height, bed) if base[z, x] < level else bed
            heights[z, x], surface[z, x], kind[z, x] = height, water if cell_kind else np.nan, cell_kind
    return heights, surface, kind


@kernel
def highest_water_near(surface: Array) -> Array:
    """Float32 [z, x]: the highest water within `BANK_REACH` of each cell, or −inf. `surface` is NaN where dry."""
    depth, width = surface.shape
    near, spread = np.empty((depth, width), np.float32), np.empty((depth, width), np.float32)
    for z in range(depth):
        for x in range(width):
            near[z, x] = surface[z, x] if surface[z, x] == surface[z, x] else np.float32(-np.inf)
    for _ in range(BANK_REACH):
        for z in range(depth):
            north, line, south, out = near[max(z - 1, 0)], near[z], near[min(z + 1, depth - 1)], spread[z]
            inner = out[1:]
            for x in range(width - 2):
                inner[x] = max(north[x + 1], south[x + 1], line[x], line[x + 1], line[x + 2])
            for x in (0, width - 1):
                out[x] = max(north[x], south[x], line[max(x - 1, 0)], line[x], line[min(x + 1, width - 1)])
        near, spread = spread, near
    return near


def _boulders(allowed: Array, window: Window) -> tuple[Array, Array]:
    """The rows and columns of the boulders' cells, among those where the bool [z, x] `allowed` is true."""
    rows, columns = np.divmod(np.flatnonzero(allowed), window.width)
    (square_x, x), (square_z, z) = (
        np.divmod(columns + window.x, BOULDER_SQUARE),
        np.divmod(rows + window.z, BOULDER_SQUARE),
    )
    chance, west, north, width, depth = (uniform(subkey(part, "boulders"), square_x, square_z) for part in range(5))
    x, z = x - (west < 0.5), z - (north < 0.5)
    is_rock = (chance < BOULDER_CHANCE) & (x >= 0) & (x <= (width < 0.5)) & (z >= 0) & (z <= (depth < 0.5))
    return rows[is_rock], columns[is_rock]


def fit_to_water(
    eroded: Array,
    base: Array,
    window: Window,
    network: Network,
    segments: Array,
    step: int,
    cell_size: float,
    grain: float,
    surveyed: bool = False,
) -> WaterMaps:
    """A window's final ground and its water. All but the outer `BANK_REACH` cells are exact.

    `base` is the landscape's heights over the window, and `eroded` the same with their detail. Both are float32 [z, x]
    in metres, and neither is changed. `segments` is from `SegmentIndex.near`.
    """
    rivers = burn_channels(segments, window, eroded, cell_size, FREEBOARD * grain)
    if surveyed:
        np.minimum(rivers[2:4], np.float32(SURVEYED_BANKS * grain), out=rivers[2:4])
    zone = zones(network.bodies, step, window)
    heights, surface, kind = _fill_water(eroded, base, zone, network.bodies.levels, rivers, np.float32(0.02 * grain))
    rocks = _boulders((rivers[8] > 0) & (kind == RIVER), window)
    heights[rocks], surface[rocks], kind[rocks] = surface[rocks] + np.float32(0.8 * grain), np.nan, DRY
    rivers[0][rocks], rivers[7][rocks] = np.inf, GRAVEL_BED
    np.maximum(heights, highest_water_near(surface), out=heights, where=kind == DRY)
    return WaterMaps(heights, surface, kind, current_map(rivers), rivers[7].astype(np.uint8))
