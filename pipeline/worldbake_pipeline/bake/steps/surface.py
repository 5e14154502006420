"""The steps that compute the surface: normals, soil, weather and materials."""

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.normals import normal_map
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.biomes import biome_values, lay_sediments, unworn_splat, vary_sea_floor
from worldbake_pipeline.life.levelling import lay_beaches
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA
from worldbake_pipeline.terrain.sketch.drawn_layer import lay_paint
from worldbake_pipeline.terrain.surface.cover import DAMP_REACH, apply_weather, initial_soil
from worldbake_pipeline.terrain.surface.exposed_rock import expose_rock
from worldbake_pipeline.terrain.surface.saturation import spell_amounts
from worldbake_pipeline.voxels.columns import top_materials

CELLS_PER_STEP = 2  # the reach of one step of weather


def normals(_: Window, values: Values, recipe: SizedRecipe) -> Values:
    """`slopes` is float32 [z, x]: 1 minus the normal's y component."""
    normal, slopes = normal_map(values["height"], recipe.cell_size * values["stride"])
    return {"normal": normal, "slopes": slopes}


def splat(_: Window, values: Values, recipe: SizedRecipe) -> Values:
    return {"splat": unworn_splat(values, values["land_range"], recipe.splat, list(recipe.life.biomes.values()))}


def soil(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Metres of loose ground before any weather, as float32 [z, x]."""
    network, _, step = values["network"]
    depth = initial_soil(
        recipe, values["height"], values["slopes"], values["laid"], upsample(network.coastal, step, window)
    )
    lay_beaches(depth, values["beach"], values["slopes"])
    return {"soil": depth}


def weather_reach(recipe: SizedRecipe) -> int:
    return DAMP_REACH + CELLS_PER_STEP * recipe.weather.spells * recipe.weather.steps


def weather(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """The recipe's spells of rain and sun."""
    amounts = spell_amounts(recipe.seed, 0, **recipe.weather.model_dump())
    return apply_weather(values, values["rain"](window), window, recipe, amounts)


def materials(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Apply the weather's wear and the biomes' sand and mud. `material` is then each cell's dominant material."""
    biomes = list(recipe.life.biomes.values())
    splat = expose_rock(values["splat"], values["sediment"], values["water_kind"])
    patches = fractal(subkey(recipe.seed, "patches"), window, 18 / values["stride"], 3)
    sediments = lay_sediments(
        values["splat2"], splat, values["biome"], patches, biome_values(biomes, "sand"), biome_values(biomes, "mud")
    )
    if (values["water_kind"] == SEA).any():
        banks = fractal(subkey(recipe.seed, "sea floor patches"), window, 52 / values["stride"], 4, 0.55)
        vary_sea_floor(sediments, values["biome"], banks, biomes)
    lay_paint(splat, sediments, values["drawn"])
    return {"splat": splat, "splat2": sediments, "material": top_materials(splat, sediments)}
