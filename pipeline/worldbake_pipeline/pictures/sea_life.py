"""Ice on the water, and reefs and kelp under it, seen from above."""

from collections.abc import Mapping

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import ICE
from worldbake_pipeline.pictures.unbaked import baked_parts, read_map
from worldbake_pipeline.store.reading.life import world_life, world_species
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY

# How much of each form's own colour shows.
OPACITY = {"iceberg": 1.0, "floe": 0.9, "floating": 0.6, "reef": 0.2, "seaweed": 0.08}


def _paint_plants(world: World, picture: Array, plants: Array, wet: Array) -> None:
    blocks, colours, opacity = world_life(world.manifest).blocks, np.zeros((256, 3)), np.zeros(256, np.float32)
    for number, plant in enumerate(world_species(world.manifest), 1):
        colours[number], opacity[number] = blocks[plant.block].colour, OPACITY.get(plant.form, 0)
    shown = np.divmod(np.flatnonzero(wet & (plants > 0)), wet.shape[1])
    picture[shown] = picture[shown] + (colours[plants[shown]] - picture[shown]) * opacity[plants[shown], None]


def _tint_ice(world: World, picture: Array, biomes: Array, wet: Array) -> None:
    """The backdrop has no `plants`, so its water is as pale as its biome's share of floes."""
    life, shares = world_life(world.manifest), np.zeros(256, np.float32)
    for number, name in enumerate(world.biomes):
        floes = (share for plant, share in life.biomes[name].species.items() if life.species[plant].form == "floe")
        shares[number] = OPACITY["floe"] * min(sum(floes), 1)
    picture[wet] = picture[wet] + (ICE - picture[wet]) * shares[biomes[wet], None]


def paint_sea_life(world: World, picture: Array, maps: Mapping[str, Array], window: Window, step: int) -> None:
    """In place. `picture` and the `maps` have a pixel for each `step`² cells."""
    wet = maps["water_kind"] != DRY
    if not wet.any() or not any(plant.form in OPACITY for plant in world_species(world.manifest)):
        return
    parts, unbaked = baked_parts(world, window, step), wet.copy()
    if parts:
        _paint_plants(world, picture, read_map(world, "plants", window, step), wet)
    for part in parts:
        unbaked[part.reduced(step).within(window.reduced(step))] = False
    if unbaked.any():
        _tint_ice(world, picture, maps["biome"], unbaked)
