"""Which biome each cell has, and what that does to its ground."""

import functools
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import get_args

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.life.climate import COLDEST, FOOT, PEAK, QUARTERS, encode_temperature, potential_evaporation
from worldbake_pipeline.recipe.life_definitions import Biome, BiomeSite
from worldbake_pipeline.recipe.model import SplatSettings
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, SEA
from worldbake_pipeline.terrain.surface.sediments import GRAVEL, MUD, SAND, WETNESS, ramp
from worldbake_pipeline.terrain.surface.splat import DIRT, GRASS, SNOW, splat_map

SITES = get_args(BiomeSite)
LAND, MARSH, BEACH, OCEAN, FRESH = range(len(SITES))
# The biome table's rainfall axis: its steps per unit of √rainfall, and its length.
RAIN_STEPS, WETTEST = 48, 128
# The scales of temperature (°C) and of log moisture, in the distance from a climate to a biome.
DEGREES, LOG_MOISTURE = 9.0, 0.7
# The standard deviation of the noise that separates woods from clearings.
WOODS_SPREAD = 0.5
# `vegetation` has full grass where this share of the cells hold a tuft.
MAX_TUFT_DENSITY = 0.5


def biome_table(biomes: Sequence[Biome]) -> Array:
    """Uint8 [site, temperature, √rainfall]: the nearest biome."""
    return _nearest_biomes(tuple((biome.site, biome.temperature, biome.moisture) for biome in biomes))


@functools.lru_cache(maxsize=1)
def _nearest_biomes(biomes: tuple[tuple[str, float, float], ...]) -> Array:
    degrees, rain = np.arange(256)[:, None] / QUARTERS + COLDEST, ((np.arange(WETTEST) + 0.5) / RAIN_STEPS) ** 2
    moisture = np.log(1000 * rain / potential_evaporation(degrees))
    distances = np.array(
        [
            ((degrees - own_degrees) / DEGREES) ** 2 + ((moisture - np.log(own_moisture)) / LOG_MOISTURE) ** 2
            for _, own_degrees, own_moisture in biomes
        ]
    )
    members = [np.flatnonzero([own == site for own, _, _ in biomes]) for site in SITES]
    return np.array([numbers[distances[numbers].argmin(axis=0)] for numbers in members], np.uint8)


@kernel
def classify_biomes(
    table: Array, temperature: Array, rainfall: Array, marsh: Array, noise: Array, soil: Array, kind: Array
) -> Array:
    """The layer `biome`. `rainfall` and `marsh` are the environment's, and `noise` makes their borders ragged."""
    out = np.empty(kind.shape, np.uint8)
    for z in range(kind.shape[0]):
        for x in range(kind.shape[1]):
            site = MARSH if marsh[z, x] + np.float32(0.22) * noise[z, x] > np.float32(0.55) else LAND
            site = BEACH if site == LAND and soil[z, x] > np.float32(1.5) else site
            site = site if kind[z, x] == DRY else OCEAN if kind[z, x] == SEA else FRESH
            rain = rainfall[z, x] * (np.float32(1) + np.float32(0.08) * noise[z, x]) * np.float32(RAIN_STEPS)
            out[z, x] = table[site, temperature[z, x], min(max(int(rain), 0), WETTEST - 1)]
    return out


def biome_values(biomes: Sequence[Biome], key: str) -> Array:
    """Float32 [256]: each biome's value of `key`, for the layer `biome` to index."""
    return np.pad(np.array([getattr(biome, key) for biome in biomes], np.float32), (0, 256 - len(biomes)))


@kernel
def _add_snow(splat: Array, biome: Array, shares: Array) -> None:
    for z in range(biome.shape[0]):
        for x in range(biome.shape[1]):
            for channel in range(GRASS, DIRT + 1 if shares[biome[z, x]] else 0):
                covered = np.uint8(splat[z, x, channel] * shares[biome[z, x]])
                splat[z, x, channel] -= covered
                splat[z, x, SNOW] += covered


def unworn_splat(
    maps: Mapping[str, Array], land_range: tuple[float, float], settings: SplatSettings, biomes: Sequence[Biome]
) -> Array:
    """`splat` before any weather. `maps` holds `slopes`, `water_kind`, and what the rules follow."""
    slopes, kind = maps["slopes"], maps["water_kind"]
    if settings.follows == "height":
        return splat_map(maps["height"], slopes, kind, land_range, settings.rules)
    foot_and_peak = encode_temperature(FOOT), encode_temperature(PEAK)
    splat = splat_map(maps["temperature"].astype(np.float32), slopes, kind, foot_and_peak, settings.rules)
    _add_snow(splat, np.ascontiguousarray(maps["biome"]), biome_values(biomes, "snow"))
    return splat


@kernel
def _cover(biome: Array, woods: Array, table: Array) -> tuple[Array, Array]:
    grassy, wooded = np.empty(biome.shape, np.float32), np.empty(biome.shape, np.float32)
    for z in range(biome.shape[0]):
        for x in range(biome.shape[1]):
            number = biome[z, x]
            grassy[z, x] = table[number, 0]
            wooded[z, x] = max(ramp(-0.13, 0.13, woods[z, x] - table[number, 1]), table[number, 2])
    return grassy, wooded


def plant_cover(biome: Array, woods: Array, biomes: Sequence[Biome], trees: float) -> tuple[Array, Array]:
    """The cover of grass and of trees that each cell can reach, as float32 [z, x]. Woods lie where `woods` is high."""
    table = np.zeros((256, 3), np.float32)
    for number, one in enumerate(biomes):
        share = min(one.trees * trees, 0.999)
        edge = NormalDist(0, WOODS_SPREAD).inv_cdf(1 - share) if share else 1e9
        lone_trees = 0.25 * share * (1 - share)  # outside the woods
        table[number] = min(one.grass / MAX_TUFT_DENSITY, 1), edge, lone_trees
    return _cover(biome, woods, table)


@kernel
def lay_sediments(sediments: Array, splat: Array, biome: Array, patches: Array, sand: Array, mud: Array) -> Array:
    """A copy of `splat2` with the biomes' sand and mud on their grass and dirt, which may be in patches."""
    out = sediments.copy()
    for z in range(biome.shape[0]):
        for x in range(biome.shape[1]):
            for channel in (SAND, MUD):
                share = sand[biome[z, x]] if channel == SAND else mud[biome[z, x]]
                if share:
                    noise = min(max(patches[z, x], np.float32(-1)), np.float32(1))
                    threshold = np.float32(0.5) + np.float32(0.4) * noise
                    free = 255 - np.int64(out[z, x, 0]) - np.int64(out[z, x, 1]) - np.int64(out[z, x, 2])
                    soil = (np.float32(splat[z, x, GRASS]) + np.float32(splat[z, x, DIRT])) / np.float32(255)
                    out[z, x, channel] += np.uint8(free * soil * ramp(-0.08, 0.08, share - threshold))
    return out


@kernel
def _lay_patches(words: Array, biome: Array, noise: Array, edges: Array) -> None:
    """`words` is `splat2` as uint32 [z, x]. `edges` is [biome, 3]: where sand, gravel and mud begin."""
    for z in range(biome.shape[0]):
        for x in range(biome.shape[1]):
            own, high, word = biome[z, x], noise[z, x], np.int64(words[z, x])
            wetness = word & 255 << 8 * WETNESS
            word = wetness | 255 << 8 * SAND if -high > edges[own, 0] else word
            word = wetness | 255 << 8 * GRAVEL if high > edges[own, 1] else word
            words[z, x] = wetness | 255 << 8 * MUD if -high > edges[own, 2] else word


def vary_sea_floor(sediments: Array, biome: Array, noise: Array, biomes: Sequence[Biome]) -> None:
    """In place, lay each sea's share of gravel where the noise is high, and of sand and then mud where it is low."""
    shares = [[min(share, 0.999) * (one.site == "sea") for share in (one.sand, one.gravel, one.mud)] for one in biomes]
    edges = [[NormalDist(0, WOODS_SPREAD).inv_cdf(1 - share) if share else np.inf for share in row] for row in shares]
    _lay_patches(sediments.view(np.uint32).reshape(biome.shape), biome, noise, np.array(edges, np.float32))
