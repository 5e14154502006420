"""The colours of the ground and its plants, from the same blocks that the voxels have."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.plant_variation import SHAPES, plant_variants, variant_key
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.builds import Builds
from worldbake_pipeline.pictures.unbaked import read_map
from worldbake_pipeline.recipe.life import LifeSettings
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN, Biome
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.instances import baked_heights
from worldbake_pipeline.store.reading.life import world_life
from worldbake_pipeline.store.reading.world import World, regions_of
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
            bare = 1 - (np.int32(sediments[z, x, 0]) + sediments[z, x, 1] + sediments[z, x, 2]) * (1 / 255)
            red, green, blue, own = 0.0, 0.0, 0.0, biome[z, x]
            for material in range(7):
                share = splat[z, x, material] * bare if material < 4 else sediments[z, x, material - 4]
                red += share * materials[own, material, 0]
                green += share * materials[own, material, 1]
                blue += share * materials[own, material, 2]
            scale = (1 - sediments[z, x, 3] * (0.1 / 255)) * (1 / 255)  # wet ground is darker
            out[z, x, 0], out[z, x, 1], out[z, x, 2] = red * scale, green * scale, blue * scale
    return out


def unlit_ground(maps: Mapping[str, Array], colours: BiomeColours) -> Array:
    """Float32 [z, x, RGB], from 0 to 255, of the `GROUND_LAYERS`."""
    splat, sediments, biome = (np.ascontiguousarray(maps[name]) for name in GROUND_LAYERS)
    return _mix(splat, sediments, biome, colours.materials)


def tint_forests(ground: Array, maps: Mapping[str, Array], colours: BiomeColours) -> Array:
    """Blend the canopy's colour into the ground, as forests look from far above."""
    hidden = colours.canopy[:, 3].take(maps["biome"]) * maps["vegetation"][..., 1] / 255
    return ground + (colours.canopy[:, :3].take(maps["biome"], axis=0) - ground) * hidden[..., None]


def read_maps(
    world: World, names: Iterable[str], window: Window, step: int, baked_only: bool = False
) -> dict[str, Array]:
    """Read layers by name. In a world without biomes, `biome` is zeros."""

    def read(name: str) -> Array:
        if name == "biome" and not world.biomes:
            return np.zeros(window.reduced(step).shape, np.uint8)
        return world.read(name, *window, step=step) if baked_only else read_map(world, name, window, step)

    return {name: read(name) for name in names}


@cached(LRUCache(8), key=lambda recipe, manifest: (id(recipe), manifest.biomes), lock=threading.Lock())
def _recipe_and_colours(recipe: dict[str, Any], manifest: Manifest) -> tuple[object, BiomeColours]:
    """A recipe's id is safe while the cache holds it."""
    return recipe, biome_colours(world_life(manifest), manifest.biomes, not recipe["voxels"].get("bare"))


def world_colours(world: World) -> BiomeColours:
    """Do not change them."""
    return _recipe_and_colours(world.manifest.recipe, world.manifest)[1]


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
    """Draw the world's trees and boulders on `ground`, in place, except where `builds` cover them."""
    life, read = world_life(world.manifest), regions_of(world).read_around
    around = window.grown(2 * WIDEST_CROWN).clipped(world.manifest.window)
    species, plants = [life.species[name] for name in world.species], read("plants", around)
    cells = np.flatnonzero(plants > 0)
    cells = cells[np.array([False, *(plant.is_instance for plant in species)])[plants.ravel()[cells]]]
    table = np.array(
        [(*plant.radius, plant.height[1], *life.blocks[plant.leaves or plant.block].colour) for plant in species]
    )
    (z, x), rows = np.divmod(cells, around.width), table[plants.ravel()[cells] - 1]
    feet = baked_heights(read, around, z, x) if builds else 0  # only a roof is compared with them
    x, z = x + around.x, z + around.z
    size = plant_variants(variant_key(world.manifest.recipe["seed"]), x, z)[:, 0] / (SHAPES - 1)
    radius = np.maximum(rows[:, 0] + (rows[:, 1] - rows[:, 0]) * size, 0.6) / step
    places = (x + 0.5 - window.x) / step - 0.5, (z + 0.5 - window.z) / step - 0.5
    heights, colours = rows[:, 2] * (0.7 + 0.3 * size), rows[:, 3:] * (1.04 - 0.12 * size[:, None])
    tops, roofs = feet + CROWN * heights * world.block_height, np.full(ground.shape[:2], -np.inf, "f4")
    if builds:
        roofs[builds.rows, builds.columns] = builds.tops
    _draw_crowns(ground, np.column_stack([*places, radius, heights, colours, tops]), roofs)
