"""Ice on the water, and reefs and kelp under it, seen from above."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.unbaked import read_map
from worldbake_pipeline.store.reading.life import world_life, world_species
from worldbake_pipeline.store.reading.world import World

# How much of each form's own colour shows.
OPACITY = {"iceberg": 1.0, "floe": 0.9, "floating": 0.6, "reef": 0.2, "seaweed": 0.08}


def paint_sea_life(world: World, picture: Array, window: Window, step: int, wet: Array) -> None:
    """In place, on the pixels that are `wet`. `picture` has one for each `step`² cells."""
    blocks, colours, opacity = world_life(world.manifest).blocks, np.zeros((256, 3)), np.zeros(256, np.float32)
    for number, plant in enumerate(world_species(world.manifest), 1):
        colours[number], opacity[number] = blocks[plant.block].colour, OPACITY.get(plant.form, 0)
    if opacity.any() and wet.any():
        plants = read_map(world, "plants", window, step)
        shown = np.nonzero(wet & (plants > 0))
        picture[shown] = picture[shown] + (colours[plants[shown]] - picture[shown]) * opacity[plants[shown], None]
