"""Strata: what each column of blocks is made of, from the maps."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.surface.sediments import GRAVEL, MUD, SAND
from worldbake_pipeline.voxels.scale import Scale

# The top block and the soil under it: for the four channels of `splat`, then three of `splat2`.
STRATA = (
    ("grass", "dirt"),
    ("dirt", "dirt"),
    ("stone", "stone"),
    ("snow", "stone"),
    ("sand", "sand"),
    ("mud", "dirt"),
    ("gravel", "gravel"),
)


class Columns(NamedTuple):
    """[z, x] maps over `window`. Water, all of it sources, fills each column from above `ground` to `water`."""

    window: Window
    ground: Array  # int16: the y of the top solid block
    water: Array  # int16: the y of the top source, or −1
    cover: Array  # uint8: the top block
    soil: Array  # uint8: the blocks under it


@kernel
def _materials(splat: Array, sediments: Array, strata: Array) -> tuple[Array, Array]:
    """Each column's top block and soil block, as uint8 [z, x], from the two splat maps.

    The heaviest sediment wins where sediments cover half the cell or more, as they always do under water. Elsewhere the
    heaviest channel of `splat` wins. Ties go to the lower channel.
    """
    cover, soil = np.empty(splat.shape[:2], np.uint8), np.empty(splat.shape[:2], np.uint8)
    for z in range(splat.shape[0]):
        for x in range(splat.shape[1]):
            sand, mud, gravel = sediments[z, x, SAND], sediments[z, x, MUD], sediments[z, x, GRAVEL]
            if np.int32(sand) + mud + gravel >= 128:
                best = 4 + (SAND if sand >= max(mud, gravel) else MUD if mud >= gravel else GRAVEL)
            else:
                best = 0
                for channel in range(1, 4):
                    best = channel if splat[z, x, channel] > splat[z, x, best] else best
            cover[z, x], soil[z, x] = strata[best, 0], strata[best, 1]
    return cover, soil


def column_tops(scale: Scale, heights: Array, water_surface: Array) -> tuple[Array, Array]:
    """The y of the top solid block and of the top water (−1 if dry), as int16 [z, x], from heights in metres.

    Where both round to the same block, the ground is lowered by one, so that shallow water is kept.
    """
    ground, water = scale.top_blocks(heights), scale.top_blocks(water_surface)
    return ground - (ground == water), water


def checked_tops(window: Window, maps: Mapping[str, Array], scale: Scale) -> tuple[Array, Array]:
    """`column_tops` of a window's `height` and `water_surface`, refused if they leave the voxels."""
    ground, water = column_tops(scale, maps["height"], maps["water_surface"])
    if ground.min() < 1 or max(ground.max(), water.max()) >= scale.voxel_height:
        raise WorldbakeError(f"the ground near x={window.x}, z={window.z} does not fit the voxels; raise block_height")
    return ground, water


def build_columns(window: Window, maps: Mapping[str, Array], scale: Scale, palette: Sequence[str]) -> Columns:
    ground, water = checked_tops(window, maps, scale)
    strata = np.array([[palette.index(name) for name in pair] for pair in STRATA], np.uint8)
    return Columns(window, ground, water, *_materials(maps["splat"], maps["splat2"], strata))


def soil_depths(sediment: Array, blocks_a_metre: int) -> Array:
    """Uint8 [z, x]: the blocks of soil under each top block, from the centimetres of the `sediment` layer."""
    return ((sediment.astype(np.uint16) * blocks_a_metre + 50) // 100).astype(np.uint8)
