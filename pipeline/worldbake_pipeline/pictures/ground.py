"""The colours of the ground and its plants, from the same blocks that the voxels have."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.plant_variation import SHAPES, plant_variants, variant_key
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.builds import Builds
from worldbake_pipeline.pictures.unbaked import baked_parts, read_map
from worldbake_pipeline.recipe.life import LifeSettings
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN, Biome
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.voxels.columns import GRASSY, MUDDY, SANDY, SNOWY, strata_of

GROUND_LAYERS = ("splat", "splat2", "biome")
# Trees per cell in the densest forest.
TREES_PER_CELL = 0.027
CROWN = 0.8  # the share of a tree's height above which a roof hides it
WATERS = {"sea": np.array([24, 70, 130]), "fresh_water": np.array([70, 140, 220])}
ICE = np.array([186, 216, 244])
# For a world that has no biomes.
PLAIN = Biome(temperature=0, moisture=1, species={"oak": 1})


class BiomeColours(NamedTuple):
    materials: Array  # float32 [biome, material, RGB]
    canopy: Array  # float32 [biome, 4]: the RGB of its leaves, and the share of a wood that they hide


def biome_colours(life: LifeSettings, names: Iterable[str], trees: bool = True) -> BiomeColours:
    materials, canopy = np.zeros((256, 7, 3), np.float32), np.zeros((256, 4), np.float32)
    for number, biome in enumerate([life.biomes[name] for name in names] or [PLAIN]):
        materials[number] = [life.blocks[top].colour for top, _ in strata_of(biome)]
        plants = [(life.species[name], weight) for name, weight in biome.species.items() if weight]
        leafy = [(plant, weight) for plant, weight in plants if plant.leaves and not plant.wetness[0]]
        if leafy and trees:
            areas = np.array([weight * np.pi * np.mean(plant.radius) ** 2 for plant, weight in leafy])
            leaves = np.average([life.blocks[plant.leaves or ""].colour for plant, _ in leafy], axis=0, weights=areas)
            hidden = min(TREES_PER_CELL * areas.sum() / sum(weight for _, weight in leafy), 0.92)
            canopy[number] = *(0.88 * leaves), hidden
    return BiomeColours(materials, canopy)


@kernel
def _mix(splat: Array, sediments: Array, biome: Array, materials: Array) -> Array:
    out = np.empty((biome.shape[0], biome.shape[1], 3), np.float32)
    for z in range(biome.shape[0]):
        for x in range(biome.shape[1]):
            bare = 1 - (np.int32(sediments[z, x, 0]) + sediments[z, x, 1] + sediments[z, x, 2]) / 255
            for band in range(3):
                colour = 0.0
                for channel in range(4):
                    colour += splat[z, x, channel] * bare * materials[biome[z, x], channel, band]
                for channel in range(3):
                    colour += sediments[z, x, channel] * materials[biome[z, x], 4 + channel, band]
                out[z, x, band] = colour / 255 * (1 - sediments[z, x, 3] * (0.1 / 255))  # wet ground is darker
    return out


def unlit_ground(maps: Mapping[str, Array], colours: BiomeColours) -> Array:
    """Float32 [z, x, RGB], from 0 to 255, of the `GROUND_LAYERS`."""
    splat, sediments, biome = (np.ascontiguousarray(maps[name]) for name in GROUND_LAYERS)
    return _mix(splat, sediments, biome, colours.materials)


def tint_forests(ground: Array, maps: Mapping[str, Array], colours: BiomeColours) -> Array:
    """Blend the canopy's colour into the ground, as forests look from far above."""
    canopy = colours.canopy[maps["biome"]]
    return ground + (canopy[..., :3] - ground) * (canopy[..., 3] * maps["vegetation"][..., 1] / 255)[..., None]


def read_maps(
    world: World, names: Iterable[str], window: Window, step: int, baked_only: bool = False
) -> dict[str, Array]:
    """Read layers by name. In a world without biomes, `biome` is zeros."""

    def read(name: str) -> Array:
        if name == "biome" and not world.biomes:
            return np.zeros(window.reduced(step).shape, np.uint8)
        return world.read(name, *window, step=step) if baked_only else read_map(world, name, window, step)

    return {name: read(name) for name in names}


def world_colours(world: World) -> BiomeColours:
    return biome_colours(world_life(world.manifest), world.biomes, not world.manifest.recipe["voxels"].get("bare"))


def biome_swatches(world: World) -> list[Array]:
    """An RGB for each biome: that of its usual ground, under its share of woods."""
    life, (materials, canopy), swatches = world_life(world.manifest), world_colours(world), []
    for number, biome in enumerate(life.biomes[name] for name in world.biomes):
        material = SNOWY if biome.snow > 0.5 else SANDY if biome.sand > 0.5 or biome.site == "beach" else GRASSY
        ground = WATERS.get(biome.site, materials[number, MUDDY if biome.mud else material])
        if biome.site in WATERS:  # colder water is paler
            ground = ground + (ICE - ground) * np.clip((25 - biome.temperature) / 60, 0, 1)
        swatches.append(ground + (canopy[number, :3] - ground) * canopy[number, 3] * biome.trees)
    return swatches


def ground_colours(world: World, window: Window, step: int = 1) -> Array:
    """Uint8 [z, x, RGB]: the ground without light, plants or water, with a pixel for each `step`² cells."""
    maps = read_maps(world, GROUND_LAYERS, window, step, baked_only=True)
    return np.rint(unlit_ground(maps, world_colours(world))).astype(np.uint8)


@kernel
def _draw_crowns(picture: Array, trees: Array, roofs: Array) -> None:
    """Draw each row of (x, z, radius, height, red, green, blue, top) as a lit dome with a shadow.

    The first three are in pixels. A tree is hidden where `roofs` is above its `top`; both are in metres.
    """
    depth, width = picture.shape[:2]
    tops, light = np.zeros((depth, width), np.float32), np.ones((depth, width), np.float32)
    for index in range(len(trees)):
        x0, z0, radius, height, red, green, blue, top = trees[index]
        for z in range(max(int(z0 - radius), 0), min(int(z0 + 1.7 * radius) + 2, depth)):
            for x in range(max(int(x0 - radius), 0), min(int(x0 + 1.7 * radius) + 2, width)):
                if roofs[z, x] > top:
                    continue
                east, south = (x - x0) / radius, (z - z0) / radius
                apart = east * east + south * south
                if apart < 1 and height - radius * apart + 9 > tops[z, x]:
                    tops[z, x], light[z, x] = height - radius * apart + 9, 1 - 0.2 * (east + south) - 0.14 * apart
                    picture[z, x, 0], picture[z, x, 1], picture[z, x, 2] = red, green, blue
                elif not tops[z, x] and (east - 0.5) ** 2 + (south - 0.5) ** 2 < 1:
                    light[z, x] = 0.74
    for z in range(depth):
        for x in range(width):
            for band in range(3):
                picture[z, x, band] *= light[z, x]


def draw_trees(world: World, ground: Array, window: Window, step: int, builds: Builds | None) -> None:
    """Draw the world's trees and boulders on `ground`, in place, except where `builds` cover them.

    Some of the window must be baked.
    """
    life = world_life(world.manifest)
    around = window.grown(2 * WIDEST_CROWN).clipped(world.manifest.window)
    parts = [world.instances(*part) for part in baked_parts(world, around, step)]
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    species = [life.species[name] for name in world.species]
    table = np.array(
        [(*plant.radius, plant.height[1], *life.blocks[plant.leaves or plant.block].colour) for plant in species]
    )
    order = np.lexsort((found["x"], found["z"]))
    x, z, rows = found["x"][order].astype(np.int64), found["z"][order].astype(np.int64), table[found["species"][order]]
    size = plant_variants(variant_key(world.manifest.recipe["seed"]), x, z)[:, 0] / (SHAPES - 1)
    radius = np.maximum(rows[:, 0] + (rows[:, 1] - rows[:, 0]) * size, 0.6) / step
    places = (x + 0.5 - window.x) / step - 0.5, (z + 0.5 - window.z) / step - 0.5
    heights, colours = rows[:, 2] * (0.7 + 0.3 * size), rows[:, 3:] * (1.04 - 0.12 * size[:, None])
    tops, roofs = found["y"][order] + CROWN * heights * world.block_height, np.full(ground.shape[:2], -np.inf, "f4")
    if builds:
        roofs[builds.rows, builds.columns] = builds.tops
    _draw_crowns(ground, np.column_stack([*places, radius, heights, colours, tops]), roofs)
