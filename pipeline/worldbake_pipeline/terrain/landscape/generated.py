"""A landscape made from nothing but a recipe: uplift, erosion, sediment and the sea."""

import functools

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.flow_routing import drained_cells, joined_to_border, route
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import relief
from worldbake_pipeline.terrain.landscape import cliffs, glaciers, lowlands, sea_floor
from worldbake_pipeline.terrain.landscape.dissection import dissect
from worldbake_pipeline.terrain.landscape.evolution import PeakSteering, evolve
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, Landscape, feature_scale, grid_step, sink_lakes
from worldbake_pipeline.terrain.landscape.guided import SketchGuide
from worldbake_pipeline.terrain.landscape.precipitation import rainfall
from worldbake_pipeline.terrain.landscape.sediment import deposit
from worldbake_pipeline.terrain.landscape.swales import swales
from worldbake_pipeline.terrain.landscape.uplift import tectonics
from worldbake_pipeline.terrain.landscape.volcano import raise_volcano

# The share of their usual retreat that cliffs have on a drawn or painted coast.
DRAWN_COAST_WAVES = 0.25
LAGOON_FILL = 0.05  # cells above the sea to which a sketch's closed lagoons silt up
# Since the ice melted or the volcano rose: the steps of erosion, and the cells of rock that they shed.
LAST_STEPS, LAST_SHED = 4, 0.1


def _rain(recipe: SizedRecipe, heights: Array, land: Array) -> Array:
    # Even a desert's valleys were cut by some rain. The rain's mask is left out, or dry land would grow into mountains.
    return np.maximum(rainfall(heights, land, recipe.climate, None), 0.1)


def generate(recipe: SizedRecipe) -> Landscape:
    geology, seed, step = recipe.geology, recipe.seed, grid_step(recipe)
    shape = Window(0, 0, *recipe.size).reduced(step).shape
    shape = max(shape[0], 2), max(shape[1], 2)
    peak, scale = relief(recipe) / recipe.cell_size, feature_scale(recipe)
    guide = SketchGuide(recipe, shape, step) if recipe.shaping or recipe.masks.land or recipe.masks.uplift else None
    fields = guide.fields if guide else tectonics(recipe, shape, step)
    land, crater = fields.coast > 0, (-1, -1)
    has_drawn_coast = guide is not None and guide.has_coast
    drowning = scale * (sea_floor.DRAWN_DROWNING if has_drawn_coast else sea_floor.DROWNING) * (not land.all())

    steering = guide or PeakSteering(fields, step, peak, geology)
    cells, sediment = evolve(recipe, fields, step, functools.partial(_rain, recipe), steering, drowning)
    if geology.volcano and land.any():
        cells, crater = raise_volcano(seed, cells, fields.coast, step, peak)
        sediment[:] = 0  # under its lava
    if (protected := painted_mask(recipe.masks.protected, shape)) is not None:
        cells += protected * (lowlands.uneroded(cells, step) - cells) * land
        sediment *= 1 - protected
    unworn = cells.copy()

    def shielded(before: Array, after: Array) -> Array:
        after = after + guide.shield * (before - after) if guide else after
        return after if protected is None else after + protected * (before - after)

    flow = route(cells, ~land, 0.5, subkey(seed, "valley floors"))
    area = drained_cells(flow) * np.float32(step * step)
    cells = shielded(flow.filled, lowlands.breach_dams(cells, flow))
    if not land.all():
        cells = sea_floor.flood(seed, cells, land, step, scale, drowning)
    cells = shielded(cells, glaciers.glaciate(seed, cells, land, step, geology.glaciers, geology.snow_line, scale))
    if geology.glaciers or geology.volcano:  # streams have since cut into the troughs' walls and the cone
        key, standing = subkey(seed, "last gullies"), cells < 0
        cells = shielded(cells, dissect(recipe, key, cells, standing, step, LAST_STEPS))
        shed = np.full(shape, LAST_SHED * geology.fans * scale, np.float32)
        laid = shielded(cells, cells + deposit(key, cells, standing, shed, step, scale)) - cells
        cells, sediment = cells + laid, sediment + laid
        if step <= FINEST:
            cells = shielded(cells, cells - scale * swales(cells, route(cells, standing, 0.5, key), step))
    if not land.all():
        shore = joined_to_border(cells < 0)
        waves = geology.waves * (DRAWN_COAST_WAVES if has_drawn_coast else 1)
        cells = shielded(cells, cliffs.cut_cliffs(recipe, cells, shore, step, waves, scale))
    sea, worn = joined_to_border(cells < 0) & (not land.all()), (unworn - cells).clip(0) * land
    lakes = np.full(shape, np.nan, np.float32)
    if guide:
        lakes, sea = guide.finish(cells, sea)
        outlets = sea | guide.held | (cells < lakes)
        if outlets.any() and not geology.glaciers:  # fill what the drawn banks have dammed
            ashore = np.where(outlets, cells, cells.clip(LAGOON_FILL))
            silted = lowlands.silt_up(ashore, route(ashore, outlets, 0.5, subkey(seed, "silt")), step)
            cells, sediment = silted, sediment + silted - cells
    if not recipe.has_only_drawn_lakes:
        unsunk = cells.copy()
        sink_lakes(recipe, cells, flow.receivers, area, step)
        cells += guide.shield * (unsunk - cells) if guide else 0
    heights = (cells * np.float32(recipe.cell_size)).astype(np.float32)
    return Landscape(
        heights,
        change=np.zeros(shape, np.float32),
        sea=sea,
        flat_lakes=lakes * np.float32(recipe.cell_size),
        lowest=np.full((*shape, 2), (step - 1) / 2, np.float32),
        step=step,
        low=float(heights.min()),
        high=float(heights.max()),
        worn=worn * np.float32(recipe.cell_size),
        sediment=sediment * land * np.float32(recipe.cell_size),
        crater_x=crater[0],
        crater_z=crater[1],
        springs=guide.places(guide.springs) if guide else None,
        mouths=guide.places(guide.mouths) if guide else None,
    )
