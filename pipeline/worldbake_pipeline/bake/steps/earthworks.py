"""The steps of a recipe's local features. Where none is near, each leaves its maps unchanged."""

import numpy as np

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import encode_temperature
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT
from worldbake_pipeline.terrain.sketch.earthworks import bridge_decks, move_earth, paint_zones, pave, spare_summits
from worldbake_pipeline.voxels.runs import NO_RUNS, VoxelRuns, pack_runs

# °C by which a zone may be colder or warmer than its biome usually is.
ZONE_TEMPERATURE_MARGIN = 4


def earthworks(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    place = values["earthworks"], window, values["stride"]
    heights = spare_summits(values["height"], values["base"], *place)
    return {"height": move_earth(heights, *place, recipe.seed, recipe.cell_size)}


def paving(window: Window, values: Values, _: SizedRecipe) -> Values:
    height, drawn = pave(values["height"], values["water_kind"] != DRY, values["earthworks"], window, values["stride"])
    return {"height": height, "drawn": drawn}


def zones(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    warmth = {
        name: np.clip(
            [encode_temperature(biome.temperature + side * ZONE_TEMPERATURE_MARGIN) for side in (-1, 1)], 0, 255
        )
        for name, biome in recipe.life.biomes.items()
    }
    return paint_zones(values, values["earthworks"], window, values["stride"], recipe.seed, warmth)


def bridges(window: Window, values: Values, _: SizedRecipe) -> Values:
    """A deck of stone, one block thick, wherever a road passes over water."""
    built = values["drawn"][..., BUILT]
    if not any(values["earthworks"].near(window)) or not (built == BRIDGE).any():
        return {"decks": NO_RUNS}
    tops = values["scale"].top_blocks(bridge_decks(built, values["earthworks"], window)).astype(np.int64)
    z, x = np.nonzero(tops >= 0)
    return {"decks": VoxelRuns(window, pack_runs(x, z, tops[z, x], tops[z, x], values["palette"]["stone"], 0))}
