"""Unconfined droplet erosion of one bounded map, with the pools and underwater fans that it leaves.

The rain falls in showers. After each, the sediment on land is spread as it is in a patch, and that
under water is fanned out. Borders are closed, so mass is conserved.
"""

import math

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.terrain.erosion.droplets import LANES, SPREAD, DropletParams, run_droplets

# Droplets for each cell in one shower. They do not see each other's sediment until it ends.
SHOWER = 0.25
# A shower crosses the map in squares of about this side, whose heights then stay in cache.
SQUARE = 96
# Droplets in lockstep do not see each other's cuts, so a small map gets fewer at once.
CELLS_PER_LANE = 64
GRAVITY = 9.8


@kernel
def _shower(layers: Array, pooled: Array, key: int, drops: int, stall_energy: float, params: DropletParams) -> None:
    """Run `drops` droplets over `layers`, which is a `patch` as in `run_droplets`, in place.

    A droplet that ends with less than `stall_energy` adds the water that it has left to `pooled`, [z, x].
    """
    depth, width = pooled.shape
    across, down = max(width // SQUARE, 1), max(depth // SQUARE, 1)
    wide, deep = (width - 1) / across, (depth - 1) / down
    lanes, left = min(LANES, 1 + pooled.size // CELLS_PER_LANE), (1 - params.evaporation) ** params.steps
    start_x, start_z = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    for first in range(0, drops, lanes):
        count = min(lanes, drops - first)
        for lane in range(LANES):
            bits = scramble(key, first + lane, 0)
            row, column = divmod(int((first + lane + fraction(bits, 2)) / drops * across * down), across)
            start_x[lane], start_z[lane] = (column + fraction(bits, 0)) * wide, (row + fraction(bits, 1)) * deep
        x, z, energy = run_droplets(layers, width, start_x, start_z, count, params, False)
        for lane in range(count):
            if energy[lane] < stall_energy:
                pooled[int(z[lane] + 0.5), int(x[lane] + 0.5)] += left


def _fan(sediment: Array, radius: int) -> Array:
    """The sediment, blurred by weights of exp(−distance² / radius). What would cross the border is folded back."""
    weights = np.exp(-(np.arange(-radius, radius + 1) ** 2) / max(radius, 1))
    for axis in (0, 1):
        sediment = scipy.ndimage.correlate1d(sediment, weights / weights.sum(), axis, mode="reflect")
    return sediment


def rain_on(
    heights: Array, seed: int, drops: int, params: DropletParams, stall_speed: float, radius: int
) -> tuple[Array, Array]:
    """The eroded heights, and the water that pooled on each cell. Both are new float32 [z, x] arrays.

    A droplet pools if it ends slower than `stall_speed`, and a new droplet holds 1 unit of water. Sediment under water
    fans out over `radius` cells.
    """
    layers, pooled = np.zeros((2, *heights.shape), np.float32), np.zeros(heights.shape, np.float32)
    ground, sediment = layers
    ground[:] = heights
    showers = min(math.ceil(drops / max(SHOWER * heights.size, LANES)), 4096) if min(heights.shape) > 1 else 0
    for shower in range(showers):
        count = (drops + shower) // showers
        _shower(layers.ravel(), pooled, subkey(seed, f"shower {shower}"), count, stall_speed**2 / GRAVITY, params)
        under = ground <= params.water_level
        if under.any():
            ground += _fan(sediment * under, radius)
            sediment *= ~under
        ground += blur(sediment, SPREAD)
        sediment[:] = 0
    return ground.copy(), pooled


def pool_depths(heights: Array, water: Array, water_level: float) -> Array:
    """Float32 [z, x]: the depth of the pools once `water`, a depth on each cell, has levelled out.

    Water stays in the depression that it lies in, up to the rim. The rest drains away, at the border and wherever the
    ground is at or below `water_level`.
    """
    rims = fill(heights, heights <= water_level)
    labels, count = scipy.ndimage.label(rims > heights, np.ones((3, 3)))
    volumes = np.bincount(labels.ravel(), water.ravel(), count + 1)
    volumes[0] = 0
    cells = np.flatnonzero(volumes[labels])
    depths = np.zeros(heights.size, np.float32)
    if cells.size:
        cells = cells[np.lexsort((heights.ravel()[cells], labels.ravel()[cells]))]
        basins, beds = labels.ravel()[cells], heights.ravel()[cells].astype(np.float64)
        starts = np.flatnonzero(np.diff(basins, prepend=0))
        sizes, totals = np.diff(starts, append=cells.size), np.cumsum(beds)
        totals -= np.repeat(totals[starts] - beds[starts], sizes)
        # For each n, the level if the water covered a basin's n lowest cells. The least of these is the true level.
        levels = (volumes[basins] + totals) / (np.arange(1, cells.size + 1) - np.repeat(starts, sizes))
        levels = np.minimum(np.repeat(np.minimum.reduceat(levels, starts), sizes), rims.ravel()[cells])
        depths[cells] = np.maximum(levels - beds, 0)
    return depths.reshape(heights.shape)
