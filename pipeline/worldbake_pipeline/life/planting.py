"""Where plants stand: the layer `plants`.

Trees and boulders need space. Each square of a world-aligned lattice has one candidate, which is kept if it outranks
all others nearby. These are then thinned by the local density, so changing a density moves no tree.
"""

import math
from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array, borrowing, inlined, kernel
from worldbake_pipeline.grids.focal import squared_distance
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.biomes import MAX_TUFT_DENSITY
from worldbake_pipeline.life.climate import QUARTERS, encode_temperature
from worldbake_pipeline.recipe.life import LifeSettings
from worldbake_pipeline.recipe.life_definitions import WATER_FORMS, WIDEST_BOULDER, WIDEST_CROWN
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, RIVER
from worldbake_pipeline.voxels.columns import ROCKY, SANDY, SNOWY, STONY

LATTICE, SPACING = 4, 4  # cells across a square, and the minimum between two trunks
# Cells from fresh water at which `wetness` reaches 0, and its minimum in a marsh.
WET_REACH, MARSH_WETNESS = 7, 0.6
# Trees thin out over this many °C above their lower limit.
TREE_LINE = 2.5
# Centimetres of standing rain in which a tree drowns.
DROWNING_DEPTH = 20
# Species compete within their class.
WOODY, STONES, TUFTS, REEDS, IN_WATER = range(5)
CLASSES = {"boulder": STONES, "tuft": TUFTS, "reed": REEDS} | dict.fromkeys(WATER_FORMS, IN_WATER)
# The columns of the table of species, in the units of the maps.
CLASS, STEEPEST, THINNEST, DEEPEST, DRIEST, WETTEST, COLDEST, WARMEST, PATCHES, ALONE = range(10)
# The rows of a stack of maps.
BIOME, TEMPERATURE, MATERIAL, SEDIMENT, KIND, MOUTH, PUDDLES, WATER_DISTANCE = range(8)


@inlined
def _candidate(key: int, column: int, row: int) -> tuple[int, int, int]:
    """A square's candidate: its cell's x and z, and its rank."""
    bits = int(np.int64(scramble(key, column, row) >> np.uint64(1)))
    return column * LATTICE + (bits & 3), row * LATTICE + (bits >> 2 & 3), bits >> 4


@borrowing
def _choose_species(
    maps: Array, z: int, x: int, slope: float, drift: float, group: int, species: Array, weights: Array, bits: np.uint64
) -> int:
    """Draw a species of the class `group` that suits a cell, by the biome's weights. Returns its index + 1, or 0."""
    biome, temperature, material = maps[BIOME, z, x], maps[TEMPERATURE, z, x], maps[MATERIAL, z, x]
    soil = 200 if material == SANDY else min(maps[SEDIMENT, z, x], 150)
    wetness = max(1 - np.sqrt(np.float32(maps[WATER_DISTANCE, z, x])) / WET_REACH, weights[biome, 0, 2])
    chosen, total, draw = 0, 0.0, fraction(bits, 2) + 0.5 / 65536
    for place in range(1, int(weights[biome, 0, 0]) + 1):
        number = int(weights[biome, place, 0])
        if species[number, CLASS] != group or slope > species[number, STEEPEST]:
            continue
        suits = species[number, THINNEST] <= soil <= species[number, DEEPEST]
        suits &= species[number, DRIEST] <= wetness <= species[number, WETTEST]
        hardiness = TREE_LINE * QUARTERS * fraction(bits, 3) if group == WOODY else 0.0
        if not (suits and species[number, COLDEST] + hardiness <= temperature <= species[number, WARMEST]):
            continue
        weight = weights[biome, place, 1]
        if species[number, PATCHES]:  # each has a band of the noise to itself
            weight *= 7.0 if (drift * 0.9 + number * 0.382) % 1 < 0.13 else 0.1
        # Reservoir sampling with one draw, which is rescaled to be uniform again after each choice.
        total += weight
        if draw * total < weight:
            chosen, draw = number + 1, draw * total / weight
        elif total > weight:
            draw = (draw * total - weight) / (total - weight)
    return chosen


@kernel
def _place_trees(
    maps: Array, slopes: Array, density: Array, ground: Array, species: Array, weights: Array, area: Array, key: int
) -> Array:
    """A map of the trees and boulders. `area` is the window's x and z, and the world's width and depth."""
    depth, width = ground.shape
    out = np.zeros((depth, width), np.uint8)
    for row in range(area[1] // LATTICE, (area[1] + depth) // LATTICE + 1):
        for column in range(area[0] // LATTICE, (area[0] + width) // LATTICE + 1):
            east, south, rank = _candidate(key, column, row)
            x, z = east - area[0], south - area[1]
            if not (WIDEST_BOULDER <= x < width - WIDEST_BOULDER and WIDEST_BOULDER <= z < depth - WIDEST_BOULDER):
                continue
            clear = (
                min(east, south, area[2] - 1 - east, area[3] - 1 - south) >= WIDEST_CROWN and maps[KIND, z, x] == DRY
            )
            for other in range(9 if clear else 0):
                their_east, their_south, their_rank = _candidate(key, column + other % 3 - 1, row + other // 3 - 1)
                clear &= their_rank <= rank or (their_east - east) ** 2 + (their_south - south) ** 2 >= SPACING**2
            if not clear:
                continue
            bits, material = scramble(key + 1, east, south), maps[MATERIAL, z, x]
            rooted = material != ROCKY and material != STONY and maps[PUDDLES, z, x] < DROWNING_DEPTH
            if rooted and fraction(bits, 0) * 255 < density[z, x, 1]:
                group, radius = WOODY, 1
            elif fraction(bits, 1) < 0.035 + density[z, x, 2] * (0.3 / 255):
                group, radius = STONES, WIDEST_BOULDER
            else:
                continue
            highest = 0
            for south in range(z - radius, z + radius + 1):
                for east in range(x - radius, x + radius + 1):
                    clear &= maps[KIND, south, east] == DRY and not maps[MOUTH, south, east]
                    highest = max(highest, ground[south, east])
            chosen = _choose_species(maps, z, x, slopes[z, x], 0.0, group, species, weights, bits) if clear else 0
            out[z, x] = 0 if chosen and species[chosen - 1, ALONE] and highest > ground[z, x] else chosen
    return out


@kernel
def _place_tufts(
    maps: Array,
    slopes: Array,
    density: Array,
    ground: Array,
    water: Array,
    drifts: Array,
    species: Array,
    weights: Array,
    area: Array,
    key: int,
    out: Array,
) -> None:
    """Add tufts and reeds to `out`, where nothing stands on or beside the cell."""
    standing = out.copy()
    for z in range(1, out.shape[0] - 1):
        for x in range(1, out.shape[1] - 1):
            material = maps[MATERIAL, z, x]
            if maps[KIND, z, x] or material == ROCKY or material == SNOWY or material == STONY:
                continue
            bits, bank = scramble(key + 2, area[0] + x, area[1] + z), False
            if maps[WATER_DISTANCE, z, x] == 1:
                for south, east in ((z, x - 1), (z, x + 1), (z - 1, x), (z + 1, x)):
                    bank |= maps[WATER_DISTANCE, south, east] == 0 and water[south, east] == ground[z, x]
            share = density[z, x, 0] * (MAX_TUFT_DENSITY / 255) * (1 + 0.6 * drifts[z, x])
            if fraction(bits, 0) >= (0.2 + 0.5 * drifts[z, x] if bank else share) or maps[MOUTH, z, x]:
                continue
            if not (standing[z, x] | standing[z, x - 1] | standing[z, x + 1] | standing[z - 1, x] | standing[z + 1, x]):
                group = REEDS if bank else TUFTS
                out[z, x] = _choose_species(
                    maps, z, x, slopes[z, x], np.float64(drifts[z, x]), group, species, weights, bits
                )


def _tables(life: LifeSettings) -> tuple[Array, Array]:
    """The species table, and weights for each biome: a row (count, 0, minimum wetness), then (species, weight, 0)."""
    species = [
        (
            CLASSES.get(plant.form, WOODY),
            1 - math.cos(math.radians(plant.slope)),
            *(100 * metres for metres in plant.soil),
            *plant.wetness,
            *map(encode_temperature, plant.temperature),
            plant.patches,
            plant.form == "cactus",  # a game breaks a cactus that has a block beside it
        )
        for plant in life.species.values()
    ]
    numbers, weights = list(life.species), np.zeros((len(life.biomes), len(life.species) + 1, 3))
    for biome, rows in zip(life.biomes.values(), weights, strict=True):
        listed = [(numbers.index(name), weight, 0) for name, weight in sorted(biome.species.items()) if weight]
        rows[: len(listed) + 1] = [(len(listed), 0, MARSH_WETNESS * (biome.site == "marsh")), *listed]
    return np.array(species, np.float64), weights


def squared_water_distance(kind: Array) -> Array:
    """Uint8 [z, x]: the squared distance in cells to fresh water, up to `WET_REACH`."""
    return squared_distance((kind == LAKE) | (kind == RIVER), WET_REACH)


def plant_map(maps: Mapping[str, Array], window: Window, size: tuple[int, int], seed: int, life: LifeSettings) -> Array:
    """The layer `plants` on dry land. The outer 3 cells of the window are not valid."""
    names = ("biome", "temperature", "material", "sediment", "water_kind", "cave_mouth", "puddles", "water_apart")
    stack, tables = np.stack([maps[name] for name in names]), _tables(life)
    ground = stack, maps["slopes"], maps["vegetation"], maps["ground_top"]
    area, key = np.array([window.x, window.z, *size]), subkey(seed, "plants") >> 1
    plants = _place_trees(*ground, *tables, area, key)
    _place_tufts(*ground, maps["water_top"], fractal(subkey(seed, "drifts"), window, 26, 2), *tables, area, key, plants)
    return plants
