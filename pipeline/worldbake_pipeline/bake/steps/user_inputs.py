"""What a user's step can know besides layers: the world's scale, its zones, and the water that it will have."""

from collections.abc import Sequence

import numpy as np

from worldbake_pipeline.bake.steps.earthworks import ground_relief
from worldbake_pipeline.bake.steps.ground import fit_ground_to_water
from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.bake.steps.table import GRAIN
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Zone
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.zones import zone_share

ZONE, WATER = "zone:", ("water_kind", "water_surface")  # among a step's `reads`
# The table's values that each is made from, and the recipe's keys that all of this uses.
ZONE_READS, WATER_READS = "base environment earthworks stride", "landscape network earthworks stride"
INPUT_KEYS = f"seed life.biomes life.species landscape.surveyed {GRAIN}"


class StepWindow(Window):
    """A window that also knows its world."""

    cell_size: float  # metres
    seed: int
    biomes: tuple[str, ...]  # by the values of the layer `biome`
    species: tuple[str, ...]  # by the values of the layer `plants`, less 1


def step_window(window: Window, recipe: SizedRecipe) -> StepWindow:
    known = StepWindow(*window)
    known.cell_size, known.seed = recipe.cell_size, recipe.seed
    known.biomes, known.species = tuple(recipe.life.biomes), tuple(recipe.life.species)
    return known


def _zone(name: str, window: Window, values: Values, recipe: SizedRecipe) -> Array:
    """Float32 [z, x]: 1 well inside the zones of that name, 0.5 on their border, and 0 well outside."""
    earthworks, share = values["earthworks"], np.zeros(window.shape, np.float32)
    names = [one.feature.name for one in earthworks.all if isinstance(one.feature, Zone) and one.feature.name]
    if name not in names:
        raise InputError(f"reads: the recipe has no zone called {name}. {suggest_name(name, names) if names else ''}")
    for earthwork, part in earthworks.near(window, Zone):
        if earthwork.feature.name == name:
            relief, cells = ground_relief(window, values, recipe, part), part.within(window)
            share[cells] = np.maximum(
                share[cells], zone_share(earthwork, earthworks.whole, part, 1, recipe.seed, relief)
            )
    return share


def _water(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """The landscape and the rivers decide where water lies, so no step's ground can change it."""
    network, _, step = values["network"]
    base = values["landscape"](window) + upsample(network.built, step, window)
    return fit_ground_to_water(window, {**values, "height": base, "base": base}, recipe)


def derived_maps(names: Sequence[str], window: Window, values: Values, recipe: SizedRecipe) -> dict[str, Array]:
    """Those of a step's `reads` that the table does not have: zones, and water that is not yet laid."""
    maps = {name: _zone(name.removeprefix(ZONE), window, values, recipe) for name in names if name.startswith(ZONE)}
    if early := [name for name in names if name in WATER and name not in values]:
        water = _water(window, values, recipe)
        maps |= {name: water[name] for name in early}
    return maps
