"""The second splat map: sand, mud and gravel where water and erosion have left them, and wetness."""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.terrain.hydrology.stream_burning import SAND_BED
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, RIVER, SEA

SAND, MUD, GRAVEL, WETNESS = range(4)
SAND_DEPTH, GRAVEL_DEPTH = 2.1, 0.15  # metres
ZERO, ONE, FULL = np.float32(0), np.float32(1), np.float32(255)


@inlined
def ramp(low: float, high: float, value: np.float32) -> np.float32:
    """0 at `low`, 1 at `high`, and a straight line between them."""
    return min(max((value - np.float32(low)) * np.float32(1 / (high - low)), ZERO), ONE)


@inlined
def scree(slope: np.float32, soil: np.float32) -> np.float32:
    """How much of a cell is scree, from 0 to 1: deep loose ground on a slope too steep for soil."""
    return ramp(0.2, 0.27, slope) * ramp(0.5, 0.7, soil)


def with_alluvium(soil: Array, alluvium: Array) -> Array:
    """A copy of `soil`, with the depths that show as gravel or as sand on the rivers' beds and bars."""
    soil, cells = soil.copy(), np.flatnonzero(alluvium > 0)
    soil.ravel()[cells] = np.where(alluvium.take(cells) == SAND_BED, SAND_DEPTH, GRAVEL_DEPTH)
    return soil


@kernel
def sediment_map(
    heights: Array,
    slopes: Array,
    surface: Array,
    kind: Array,
    soil: Array,
    saturation: Array,
    standing: Array,
    damp: Array,
    splat: Array,
    grain: float,
) -> Array:
    """The `splat2` layer, uint8 [z, x, 4]: sand, mud, gravel and wetness.

    The first three sum to at most 255, and to exactly 255 under water. The arrays are [z, x]:

    - `heights`, the water's `surface`, the depth of `soil` and that of `standing` water are in metres.
    - `kind` is the `water_kind` layer, and `splat` the first splat map as one uint32 a cell.
    - `saturation` is from 0 to 1, and so is `damp`, which grows toward rivers and lakes.
    """
    out, per_grain = np.empty(heights.shape, np.uint32), np.float32(1 / grain)
    for z in range(heights.shape[0]):
        for x in range(heights.shape[1]):
            water, slope, loose = kind[z, x], slopes[z, x], soil[z, x]
            depth, steep = (surface[z, x] - heights[z, x]) * per_grain, ramp(0.06, 0.16, slope)
            sandy = ramp(1.35, 1.65, loose)
            shingle = ramp(0.004, 0.02, damp[z, x]) * (ONE - ramp(0.22, 0.3, loose)) * (ONE - ramp(0.1, 0.2, slope))
            muddy = ramp(0.004, 0.02, standing[z, x]) * ramp(0.1, 0.2, loose) * (ONE - steep)
            bare = ONE - np.float32(splat[z, x] >> 24) / FULL  # snow lies over all of them
            cover = ONE if water else bare * max(max(sandy, shingle), max(muddy, scree(slope, loose)))
            stony = (
                max(steep, ONE - sandy) if water == RIVER else steep if water else max(steep * (ONE - sandy), shingle)
            )
            sandy = ONE - ramp(12, 20, depth) if water == SEA else sandy
            sandy = ONE - ramp(0.6, 1.6, depth) if water == LAKE else sandy
            gravel, sand = np.int32(FULL * cover * stony), np.int32(FULL * cover * (ONE - stony) * sandy)
            mud = np.maximum(np.int32(FULL * cover) - gravel - sand, 0)
            wetness = np.int32(FULL * max(ramp(0.6, 1.0, saturation[z, x]), ramp(0.0, 0.5, damp[z, x])))
            out[z, x] = sand | mud << 8 | gravel << 16 | wetness << 24
    return out.view(np.uint8).reshape(heights.shape[0], heights.shape[1], 4)
