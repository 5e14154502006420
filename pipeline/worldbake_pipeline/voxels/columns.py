"""Strata: what each column of blocks is made of, from the maps."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.life_definitions import Biome
from worldbake_pipeline.terrain.surface.sediments import GRAVEL, MUD, SAND
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE
from worldbake_pipeline.voxels.scale import Scale

# The values of a map of materials: the four channels of `splat`, then three of `splat2`.
GRASSY, EARTHY, ROCKY, SNOWY, SANDY, MUDDY, STONY = range(7)
# Blocks of a biome's own rock under its bare ground. Where that is `stone`, the beds and their ores show instead.
OUTCROP = 14


class Columns(NamedTuple):
    """[z, x] maps over `window`. Water, all of it sources, fills each column from above `ground` to `water`."""

    window: Window
    ground: Array  # int16: the y of the top solid block
    water: Array  # int16: the y of the top source, or −1
    cover: Array  # the top block's id
    soil: Array  # the id of the blocks under it
    depth: Array  # the soil's depth, in blocks


@kernel
def top_materials(splat: Array, sediments: Array) -> Array:
    """Each column's material, as uint8 [z, x], from the two splat maps.

    The heaviest sediment wins where sediments cover half the cell or more, as they always do under water. Elsewhere the
    heaviest channel of `splat` wins. Ties go to the lower channel.
    """
    materials = np.empty(splat.shape[:2], np.uint8)
    for z in range(splat.shape[0]):
        for x in range(splat.shape[1]):
            sand, mud, gravel = sediments[z, x, SAND], sediments[z, x, MUD], sediments[z, x, GRAVEL]
            if np.int32(sand) + mud + gravel >= 128:
                best = SANDY if sand >= max(mud, gravel) else MUDDY if mud >= gravel else STONY
            else:
                best = 0
                for channel in range(1, 4):
                    best = channel if splat[z, x, channel] > splat[z, x, best] else best
            materials[z, x] = best
    return materials


def strata_of(biome: Biome) -> list[tuple[str, str]]:
    """The top block and the one under it, for each material."""
    ground = [(biome.turf, biome.soil), (biome.soil, biome.soil), (biome.rock, biome.rock), ("snow", "stone")]
    return [*ground, (biome.sand_block, biome.sand_block), ("mud", biome.soil), ("gravel", "gravel")]


@kernel
def _column_strata(materials: Array, biomes: Array, sediment: Array, strata: Array, blocks_per_metre: int) -> Array:
    """[3, z, x]: `Columns.cover`, `.soil` and `.depth`. `strata` is [biome, material, 3], with the minimum depth."""
    out = np.empty((3, materials.shape[0], materials.shape[1]), BLOCK_TYPE)
    for z in range(materials.shape[0]):
        for x in range(materials.shape[1]):
            biome, material = biomes[z, x], materials[z, x]
            out[0, z, x], out[1, z, x] = strata[biome, material, 0], strata[biome, material, 1]
            out[2, z, x] = max((sediment[z, x] * blocks_per_metre + 50) // 100, strata[biome, material, 2])
    return out


def column_tops(scale: Scale, heights: Array, water_surface: Array) -> tuple[Array, Array]:
    """The y of the top solid block and of the top water (−1 if dry), as int16 [z, x], from heights in metres.

    Where both round to the same block, the ground is lowered by one, so that shallow water is kept.
    """
    ground, water = scale.top_blocks(heights), scale.top_blocks(water_surface)
    return ground - (ground == water), water


def checked_tops(window: Window, maps: Mapping[str, Array], scale: Scale) -> tuple[Array, Array]:
    """`column_tops` of a window's `height` and `water_surface`, or an error if they do not fit the voxels."""
    ground, water = column_tops(scale, maps["height"], maps["water_surface"])
    if ground.min() < 1 or max(ground.max(), water.max()) >= scale.voxel_height:
        raise WorldbakeError(f"the ground near x={window.x}, z={window.z} does not fit the voxels; raise block_height")
    return ground, water


def build_columns(
    window: Window,
    maps: Mapping[str, Any],
    biomes: Iterable[Biome],
    block_ids: Mapping[str, int],
    blocks_per_metre: int,
) -> Columns:
    """`maps` holds `ground_top`, `water_top`, `material`, `biome`, `sediment` and the `rock`."""
    strata = np.zeros((256, STONY + 1, 3), BLOCK_TYPE)  # a row for each value of `biome`
    for number, biome in enumerate(biomes):
        strata[number, :, :2] = [(block_ids[top], block_ids[soil]) for top, soil in strata_of(biome)]
        strata[number, ROCKY, 2] = OUTCROP * (biome.rock != "stone")
    cover, soil, depth = _column_strata(maps["material"], maps["biome"], maps["sediment"], strata, blocks_per_metre)
    depth *= soil != block_ids["stone"]
    z, x = np.divmod(np.flatnonzero(cover == block_ids["stone"]), window.width)
    cover[z, x] = maps["rock"].blocks_at(x + window.x, maps["ground_top"][z, x], z + window.z)
    return Columns(window, maps["ground_top"], maps["water_top"], cover, soil, depth)
