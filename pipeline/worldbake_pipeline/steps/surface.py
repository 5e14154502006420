"""The steps that say what lies on the ground."""

from worldbake_pipeline.grids.normals import normal_map
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.steps.declared import Values
from worldbake_pipeline.steps.sources import Waterways
from worldbake_pipeline.surface.cover import DAMP_REACH, first_soil, weathered
from worldbake_pipeline.surface.splat import splat_map
from worldbake_pipeline.surface.weather import spell_amounts

CELLS_A_STEP = 2  # the reach of one step of weather


def normals(_: Window, values: Values, recipe: SizedRecipe) -> Values:
    """`slopes` is float32 [z, x]: 1 less the normal's upward part."""
    normal, slopes = normal_map(values["height"], recipe.cell_size * values["stride"])
    return {"normal": normal, "slopes": slopes}


def splat(_: Window, values: Values, recipe: SizedRecipe) -> Values:
    maps = values["height"], values["slopes"], values["water_kind"]
    return {"splat": splat_map(*maps, values["land_range"], recipe.splat.rules)}


def soil(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Metres of loose ground before any weather, as float32 [z, x]."""
    waterways: Waterways = values["network"]
    coastal = upsample(waterways.network.coastal, waterways.step, window)
    return {"soil": first_soil(recipe, values["height"], values["slopes"], values["laid"], coastal)}


def weather_reach(recipe: SizedRecipe) -> int:
    return DAMP_REACH + CELLS_A_STEP * recipe.weather.spells * recipe.weather.steps


def weather(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """The recipe's spells of rain and sun."""
    amounts = spell_amounts(recipe.seed, 0, **recipe.weather.model_dump())
    return weathered(values, values["rain"](window), window, values["stride"], recipe, amounts)
