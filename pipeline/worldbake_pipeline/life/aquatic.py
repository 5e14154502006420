"""What grows and floats in the water: kelp, seagrass, reefs, lilies and ice.

Each cell holds at most one species, which fills only that column. So a cell of `plants` and its two tops give its
voxels, and no halo is needed. Beds follow noise, and reefs, floes and icebergs a Voronoi pattern of their own.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.focal import focal_max, focal_min
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import COLDEST, QUARTERS
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.recipe.life import LifeSettings
from worldbake_pipeline.recipe.life_definitions import WATER_FORMS, Species
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER, SEA
from worldbake_pipeline.voxels.runs import VoxelRuns, voxel_runs

# Cells of level water around a plant. Beside a step it would replace a source that feeds the fall, or be washed away.
CALM = 3
BED_WAVELENGTH, BED_SPREAD = 44, 0.52  # the noise of the beds: cells, and its standard deviation
THINNING = 3.0  # °C inside its range of temperature over which a species thins out
WIDEST_LEAD = 2.2  # cells of open water between two floes, where ice begins
ICE = ("floe", "iceberg")  # the forms that lie in no beds
CAPPED = 0.45  # the share of a reef's columns that have its cap
KEEL = 1.3  # an iceberg's depth under water, over its height
# The least depth of each form: it leaves a block of water over seaweed, and over a reef's cap.
SHALLOWEST, DEEPEST = {"seaweed": 2, "reef": 3}, 2048


class Heads(NamedTuple):
    """For each of some cells, the nearest of the points that are scattered one to a lattice square."""

    distance: Array  # cells
    margin: Array  # how much further the next one is
    size: Array  # these three are from 0 to 1, and the same for all cells of a head
    chance: Array
    variant: Array


@kernel
def _nearest_heads(key: int, xs: Array, zs: Array, pitch: int) -> Array:
    """[5, cell], as in `Heads`. Cells come in rows, so the nine points around one lattice square serve several."""
    out, points = np.empty((5, len(xs)), np.float32), np.empty((5, 9), np.float32)
    west = north = -2 * pitch
    for index in range(len(xs)):
        x, z = xs[index], zs[index]
        if not (west <= x < west + pitch and north <= z < north + pitch):
            column, row = x // pitch, z // pitch
            west, north = column * pitch, row * pitch
            for point in range(9):
                bits = scramble(key, column + point % 3 - 1, row + point // 3 - 1)
                points[0, point] = (point % 3 - 1 + fraction(bits, 0)) * pitch
                points[1, point] = (point // 3 - 1 + fraction(bits, 1)) * pitch
                points[2, point], points[3, point] = fraction(bits, 2), fraction(bits, 3)
                points[4, point] = fraction(bits >> np.uint64(16) << np.uint64(8), 0)  # the bits that move it least
        nearest, second, chosen = np.float32(1e9), np.float32(1e9), 0
        for point in range(9):
            across, down = points[0, point] - np.float32(x - west), points[1, point] - np.float32(z - north)
            apart = across * across + down * down
            chosen = point if apart < nearest else chosen
            nearest, second = min(nearest, apart), min(second, max(nearest, apart))
        out[0, index], out[1, index] = np.sqrt(nearest), np.sqrt(second) - np.sqrt(nearest)
        out[2, index], out[3, index], out[4, index] = points[2, chosen], points[3, chosen], points[4, chosen]
    return out


def _key(seed: int, plant: Species, use: str) -> int:
    return subkey(seed, f"{use} of {plant.form} {plant.block}")


def _heads(seed: int, plant: Species, x: Array, z: Array) -> Heads:
    x, z = x.astype(np.int32, copy=False), z.astype(np.int32, copy=False)
    return Heads(*_nearest_heads(_key(seed, plant, "heads"), x, z, max(round(1.5 * plant.radius[1]), 2)))


def _between(span: tuple[float, float], share: Array) -> Array:
    return span[0] + (span[1] - span[0]) * share


@kernel
def _suited(
    cells: Array, taken: Array, maps: tuple[Array, Array], covers: Array, span: tuple[int, int], beds: Array, mix: Array
) -> tuple[Array, Array, Array]:
    """Those of some flat `cells` that a species may take, with its cover and the rank of its beds at each.

    They are not `taken`, within its `span` of depths, and inside its beds: its own `mix` of two fields of noise.
    `maps` has the depths and the temperatures. Without `beds`, all the water is one.
    """
    (depths, warmth), count = maps, 0
    found, shares = np.empty(len(cells), np.int32), np.empty((2, len(cells)), np.float32)
    for index in range(len(cells)):
        cell, rank = np.uint64(cells[index]), np.float32(0)
        if not span[0] <= depths[cell] <= span[1] or not covers[warmth[cell]]:
            continue
        if beds.size:
            noise = mix[0] * beds[0, cell] + mix[1] * beds[1, cell]
            rank = np.float32(0.5) + noise * np.float32(0.3 / BED_SPREAD)
            rank = min(max(rank, np.float32(0)), np.float32(0.999))  # about even from 0 to 1
        found[count], shares[0, count], shares[1, count] = cell, covers[warmth[cell]], rank
        count += (not taken[cell]) & (rank < shares[0, count])
    return found[:count], shares[0, :count], shares[1, :count]


def _takes(seed: int, plant: Species, x: Array, z: Array, cover: Array, rank: Array) -> Array:
    """Which of the cells from `_suited` a species takes."""
    if plant.form not in (*ICE, "reef"):  # a bed thins toward its rim
        return np.asarray(
            uniform(_key(seed, plant, "cells"), x, z) < plant.density * np.minimum(4 * (1 - rank / cover), 1)
        )
    heads = _heads(seed, plant, x, z)
    if plant.form == "floe":
        return np.asarray((heads.chance < 1.5 * cover) & (heads.margin >= WIDEST_LEAD * (1 - cover)))
    chance = cover if plant.form == "iceberg" else plant.density
    return np.asarray((heads.chance < chance) & (heads.distance < _between(plant.radius, heads.size)))


def _covers(plant: Species, share: float) -> Array:
    """The share of the water that its beds cover, for each value of `temperature`."""
    degrees, (coldest, warmest) = np.arange(256) / QUARTERS + COLDEST, plant.temperature
    vigour = (np.minimum(degrees - coldest, warmest - degrees) / THINNING).clip(0, 1)
    return np.asarray(min(share, 1) * vigour, np.float32)


def _calm_water(maps: Mapping[str, Array]) -> Array:
    kind, water = maps["water_kind"], maps["water_top"]
    wet = (kind != DRY) & (kind != OTHER)
    if kind.max() > SEA:
        wet &= focal_max(water, CALM) == focal_min(np.where(wet, water, np.iinfo(water.dtype).max), CALM)
    return np.asarray(wet)


def water_plants(maps: Mapping[str, Array], window: Window, seed: int, life: LifeSettings) -> Array:
    """The layer `plants` in the water. The outer `CALM` cells of the window are not valid."""
    out, calm, depths = np.zeros(window.shape, np.uint8), _calm_water(maps), maps["water_top"] - maps["ground_top"]
    if not calm.any():
        return out
    beds = np.stack([fractal(subkey(seed, f"beds {name}"), window, BED_WAVELENGTH, 3).ravel() for name in "ab"])
    flat = depths.ravel(), maps["temperature"].ravel()
    numbers = {name: number + 1 for number, name in enumerate(life.species)}
    for number, biome in enumerate(life.biomes.values()):
        names = [name for name, weight in biome.species.items() if weight and life.species[name].form in WATER_FORMS]
        if not names or not len(cells := np.flatnonzero(calm & (maps["biome"] == number))):
            continue
        for name in sorted(names, key=lambda name: (WATER_FORMS.index(life.species[name].form), name)):
            plant, covers = life.species[name], _covers(life.species[name], biome.species[name])
            shallowest = math.ceil(max(plant.depth[0], SHALLOWEST.get(plant.form, 1)))
            span = min(shallowest, DEEPEST), min(int(plant.depth[1]), DEEPEST)
            angle, own = _key(seed, plant, "beds") % 3600 * math.tau / 3600, beds[:0] if plant.form in ICE else beds
            mix = np.array([math.cos(angle), math.sin(angle)], np.float32)
            at, cover, rank = _suited(cells, out.ravel(), flat, covers, span, own, mix)
            z, x = np.divmod(at, np.int32(window.width))
            takes = _takes(seed, plant, x + np.int32(window.x), z + np.int32(window.z), cover, rank)
            out.ravel()[at[takes]] = numbers[name]
    return out


def plant_feet(species: Sequence[Species], plants: Array, ground: Array, water: Array) -> Array:
    """The y of the block that each of some values of `plants` is sure to have."""
    lifts = {"floe": 0, "iceberg": 0, "floating": 1}  # over the water's top block
    lift = np.array([-1, *(lifts.get(plant.form, -1) for plant in species)])[plants]
    return np.where(lift < 0, ground.astype(np.int64) + 1, water + lift)


def variant_states(palette: BlockIds, block: str, variants: Sequence[str]) -> Array:
    """The states of a block that have these values of its first property, or state 0 alone."""
    first = next(iter(palette.blocks[block].states), "")
    return np.array([palette.find(f"{block}[{first}={value}]")[1] for value in variants or [""]])


def _columns(
    seed: int, plant: Species, x: Array, z: Array, ground: Array, water: Array, palette: BlockIds
) -> list[tuple[Array | int, ...]]:
    """Runs as (bottom, block, state, top). One whose top is under its bottom is empty."""
    block, states = palette[plant.block], variant_states(palette, plant.block, plant.variants)

    def one_of(choices: Array, shares: Array) -> Array:
        return choices[(shares * len(choices)).astype(np.intp)]

    if plant.form == "floe":
        return [(water, block, states[0], water)]
    own = uniform(_key(seed, plant, "looks"), x, z)
    if plant.form == "floating":
        return [(water + 1, block, one_of(states, own), water + 1)]
    if plant.form == "seaweed":
        top = np.minimum(ground + one_of(np.arange(plant.height[0], plant.height[1] + 1), own), water - 1)
        lower, upper = (palette.find(f"{plant.block}[part={part}]")[1] for part in ("lower", "upper"))
        tip = np.where(top > ground + 1, upper, one_of(states, uniform(_key(seed, plant, "variants"), x, z)))
        return [(ground + 1, block, lower, top - 1), (top, block, tip, top)]
    heads = _heads(seed, plant, x, z)
    dome = np.sqrt((1 - (heads.distance / _between(plant.radius, heads.size)) ** 2).clip(0))
    height, state = _between(plant.height, heads.size**2) * dome + own - 0.5, one_of(states, heads.variant)
    if plant.form == "iceberg":
        bottom = np.maximum(water - np.rint(KEEL * height.clip(0)).astype(np.int64), ground + 1)
        return [(bottom, block, state, water + np.rint(height * dome).clip(0).astype(np.int64))]
    top = np.clip(ground + np.rint(height).astype(np.int64), ground + 1, water - 2)
    runs: list[tuple[Array | int, ...]] = [(ground + 1, block, state, top)]
    if plant.cap and palette.exact(plant.cap) and palette.blocks[plant.cap].aquatic:
        luck = uniform(_key(seed, plant, "caps"), x, z) / CAPPED
        caps = one_of(variant_states(palette, plant.cap, plant.variants), luck % 1)
        runs.append((top + 1, palette[plant.cap], caps, top + (luck < 1)))
    return runs


def water_plant_voxels(
    maps: Mapping[str, Array], window: Window, seed: int, plant: Species, cells: Array, palette: BlockIds
) -> list[VoxelRuns]:
    """The voxels of a species that stands on some flat indices of a window."""
    z, x = np.divmod(cells, window.width)
    x, z, (ground, water) = x + window.x, z + window.z, (maps[name].take(cells) for name in ("ground_top", "water_top"))
    columns = _columns(seed, plant, x, z, ground, water, palette)
    return [voxel_runs(window, x, bottom, z, block, state, top) for bottom, block, state, top in columns]
