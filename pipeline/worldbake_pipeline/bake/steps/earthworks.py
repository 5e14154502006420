"""The steps of a recipe's local features. Where none is near, each leaves its maps unchanged."""

import functools

import numpy as np

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.climate import encode_temperature
from worldbake_pipeline.life.structures.placed import Placed
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.reading.roads import road_rows
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY
from worldbake_pipeline.terrain.roads.paving import grade_roads, pave_roads
from worldbake_pipeline.terrain.sketch.geometry import box_around
from worldbake_pipeline.terrain.sketch.mounds import heap_mounds, spare_summits
from worldbake_pipeline.terrain.sketch.sites import level_sites, pave_sites
from worldbake_pipeline.terrain.sketch.zones import paint_zones
from worldbake_pipeline.voxels.bridges import LAMP_HEIGHT, Bridge, bridges_of
from worldbake_pipeline.voxels.roads import road_voxels
from worldbake_pipeline.voxels.runs import NO_RUNS
from worldbake_pipeline.voxels.scale import Scale

# °C by which a zone may be colder or warmer than its biome usually is.
ZONE_TEMPERATURE_MARGIN = 4


def earthworks(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    place = values["earthworks"], window, (stride := values["stride"])
    heights = heap_mounds(spare_summits(values["height"], values["base"], *place), *place, recipe.seed)
    heights, ways = level_sites(heights, *place, recipe.cell_size), values["ways"].near(window.scaled(stride))
    return {"height": grade_roads(heights, ways, window, stride, recipe.cell_size)}


def paving(window: Window, values: Values, _: SizedRecipe) -> Values:
    wet, stride = values["water_kind"] != DRY, values["stride"]
    heights, drawn = pave_roads(values["height"], wet, values["ways"].near(window.scaled(stride)), window, stride)
    return {"height": pave_sites(heights, drawn, wet, values["earthworks"], window, stride), "drawn": drawn}


def ground_relief(window: Window, values: Values, recipe: SizedRecipe, part: Window) -> Array:
    """Over a part of the window, the cells of height by which the ground stands over the land around it."""
    around = values["environment"].over(values["environment"].smooth, part, values["stride"])
    return np.asarray(values["base"][part.within(window)] - around) / recipe.cell_size


def zones(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    warmth = {
        name: np.clip(
            [encode_temperature(biome.temperature + side * ZONE_TEMPERATURE_MARGIN) for side in (-1, 1)], 0, 255
        )
        for name, biome in recipe.life.biomes.items()
    }
    relief = functools.partial(ground_relief, window, values, recipe)
    return paint_zones(values, values["earthworks"], window, values["stride"], recipe.seed, warmth, relief)


def _listing(bridge: Bridge, scale: Scale) -> Placed:
    """Its box starts at its deck. What lies under that is its foundation."""
    box, decks = (
        box_around(bridge.stations, bridge.way.half_width + 1),
        scale.top_blocks(bridge.stations[None, :, 2].astype(np.float32)),
    )
    low, facts = int(decks.min()), {"material": "stone" if bridge.is_stone else "timber"}
    size = box.width, int(decks.max()) + LAMP_HEIGHT + 1 - low, box.depth
    return Placed.listing("bridge", box.x, low, box.z, size, facts | {"length": round(float(bridge.along[-1]))})


def roadworks(window: Window, values: Values, _: SizedRecipe) -> Values:
    """The roads' slabs and bridges, which it adds to the list of structures. `road_lines` is the region's table."""
    if not (ways := [way for way in values["ways"].near(window) if way.bed.shoulder]):
        return {"decks": NO_RUNS, "placed": values["placed"], "road_lines": []}
    bridges = [_listing(bridge, values["scale"]) for way in ways for bridge in bridges_of(way)]
    decks = road_voxels(ways, values, window, values["scale"], values["palette"])
    lines = road_rows([way for way in ways if way.box.overlaps(values["region"])])
    return {"decks": decks, "placed": [*values["placed"], *bridges], "road_lines": lines}
