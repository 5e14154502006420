"""Made-up land for towns to stand on, and towns as voxels, without a bake."""

import numpy as np
import scipy

from tests.walking import _shape_of
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.survey import LandSurvey
from worldbake_pipeline.life.towns.town import Town, build_town
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.recipe.life import built_in_life
from worldbake_pipeline.recipe.towns import wild
from worldbake_pipeline.store.format.towns import TownSite
from worldbake_pipeline.terrain.hydrology.shores import highest_water_near
from worldbake_pipeline.terrain.hydrology.water_kinds import RIVER, SEA
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import Scale

BLOCKS, BIOMES = built_in_life().blocks, built_in_life().biomes
PALETTE = BlockIds(list(BLOCKS), BLOCKS)
WHOLE, MIDDLE, SCALE = Window(0, 0, 181, 181), (90, 90), Scale(46, 0.0, 1.0, 256)
RADII = {"harbour": 70, "ford": 54, "mountain": 48, "drawn": 28}


def land(kind, seed, biome="grassland"):
    """Hills that rise from the sea, lie beside a river, or tilt steeply, in a direction that the seed decides."""
    random, (south, east) = np.random.default_rng(seed), np.mgrid[-90:91, -90:91]
    hills = scipy.ndimage.gaussian_filter(random.normal(size=WHOLE.shape), 11)
    hills, angle = 1.5 * (hills - hills[MIDDLE]) / hills.std(), random.uniform(0, 2 * np.pi)
    uphill, across = east * np.cos(angle) + south * np.sin(angle), south * np.cos(angle) - east * np.sin(angle)
    height, water = hills + 8, np.full(WHOLE.shape, np.nan)
    if kind == "harbour":
        height = 0.17 * (uphill + 24) + hills * np.abs(uphill + 24).clip(0, 40) / 40
        water[height < 0] = 0
    elif kind == "ford":
        apart = np.abs(uphill + 20 + 7 * np.sin(across / 14))
        water[apart < 4] = np.floor(20 + across / 25)[apart < 4]
        height = np.where(apart < 4, water - 2, 20.3 + across / 25 + (0.12 + hills / 40) * (apart - 4))
    elif kind == "mountain":
        height = 90 + 0.6 * uphill + 2 * hills
    height, water = height.astype(np.float32), water.astype(np.float32)
    maps = {
        "height": np.where(np.isnan(water), np.maximum(height, highest_water_near(water)), height),
        "water_surface": water,
        "water_kind": np.isfinite(water) * np.uint8(SEA if kind == "harbour" else RIVER),
        "drawn": np.zeros((*WHOLE.shape, 3), np.uint8),
        "biome": np.full(WHOLE.shape, list(BIOMES).index(biome)),
    }
    return LandSurvey(
        lambda part, names: {name: maps[name][part.within(WHOLE)] for name in names}, WHOLE, SCALE, [*BIOMES]
    )


def town_on(survey, kind, seed):
    return Town.from_arrays(
        build_town(TownSite("Test", *MIDDLE, kind, RADII[kind]), MIDDLE, survey, wild(), BIOMES, seed)
    )


def looked_up(blueprint, value, leave=0):
    """[y, z, x]: `value(name, block, properties)` of each voxel."""
    found = [(PALETTE.names[number], state) for number, state in map(PALETTE.require, blueprint.palette[1:])]
    values = [value(name, BLOCKS[name], BLOCKS[name].properties[state]) for name, state in found]
    return np.array([leave, *values], np.uint8)[blueprint.cells]


def voxels(town, survey, value):
    """[y, z, x] over the town's window: `value` of each voxel of its ground, its water and all that it builds."""
    ground, water = column_tops(SCALE, town.height, survey.sample(town.window, ["water_surface"])["water_surface"])
    y = np.arange(ground.max() + 40)[:, None, None]
    stone, sea, air = (np.uint8(value(name, BLOCKS[name], {})) for name in ("stone", "water", "air"))
    out = np.where(y <= ground, stone, np.where(y <= water, sea, air))
    for one in town.placed:
        cells, columns = one.blueprint.cells, one.window.within(town.window)
        np.copyto(out[one.y : one.y + len(cells), *columns], looked_up(one.blueprint, value), where=cells > 0)
        if one.foundation:
            out[:, *columns][(ground[columns] < y) & (y < one.y) & (cells[0] > 0)] = stone
    return out


def shapes(town, survey):
    return voxels(town, survey, _shape_of)
