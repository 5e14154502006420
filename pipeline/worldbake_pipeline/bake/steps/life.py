"""The steps of a living world: climate, biomes and plants."""

import numpy as np

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.aquatic import water_plants
from worldbake_pipeline.life.biomes import biome_table, classify_biomes, plant_cover
from worldbake_pipeline.life.climate import temperature_map
from worldbake_pipeline.life.foliage import plant_voxels
from worldbake_pipeline.life.planting import plant_map, squared_water_distance
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, CLEARED, clear_plants
from worldbake_pipeline.voxels.runs import NO_RUNS

# Noise wavelengths in cells: the size of a wood, and of the largest bend in a biome's border.
WOODS_WAVELENGTH, BORDER_WAVELENGTH = 110, 56


def _noise(name: str, wavelength: int, window: Window, values: Values, recipe: SizedRecipe) -> Array:
    return fractal(subkey(recipe.seed, name), window, wavelength / values["stride"], 5, 0.62)


def climate(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    noise = _noise("warmth", BORDER_WAVELENGTH, window, values, recipe)
    return {"temperature": temperature_map(values["warmth"], values["height"], noise, window, values["stride"])}


def biomes(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    environment, table = values["environment"], biome_table(tuple(recipe.life.biomes.values()))
    rainfall, marsh = (
        environment.over(field, window, values["stride"]) for field in (environment.rainfall, environment.marsh)
    )
    noise = _noise("moisture", BORDER_WAVELENGTH, window, values, recipe)
    biome = classify_biomes(table, values["temperature"], rainfall, marsh, noise, values["soil"], values["water_kind"])
    return {"biome": biome}


def cover(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """The share of each cell that grass and trees can cover, before the effects of soil and weather."""
    woods = _noise("woods", WOODS_WAVELENGTH, window, values, recipe)
    grassy, wooded = plant_cover(values["biome"], woods, list(recipe.life.biomes.values()), recipe.life.trees)
    if (drawn := values["drawn"]).any():
        grassy *= 1 - drawn[..., CLEARED] / np.float32(255)
        wooded *= (1 - drawn[..., CLEARED] / np.float32(255)) * (drawn[..., BUILT] == 0)
    return {"grassy": grassy, "wooded": wooded}


def wetness(_: Window, values: Values, __: SizedRecipe) -> Values:
    return {"water_apart": squared_water_distance(values["water_kind"])}


def plants(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    if recipe.voxels.bare:
        return {"plants": np.zeros(window.shape, np.uint8)}
    standing = water_plants(values, window, recipe.seed, recipe.life) * (values["drawn"][..., BUILT] == 0)
    if not values["water_kind"].all():
        standing |= plant_map(values, window, recipe.size, recipe.seed, recipe.life)
    standing, earlier = clear_plants(standing, values["drawn"], recipe.life.species.values()), values["earlier_edges"]
    return {"plants": earlier.fit_plants(standing, window) if earlier else standing}


def foliage(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    if not values["plants"].any():
        return {"foliage": NO_RUNS}
    species, tall = recipe.life.species.values(), values["scale"].voxel_height
    return {"foliage": plant_voxels(values, window, recipe.seed, species, values["palette"], tall)}
