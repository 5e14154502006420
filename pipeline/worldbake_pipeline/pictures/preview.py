"""A picture of any layer over any window, drawn tile by tile."""

import copy
import io
import threading
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import spread_anywhere
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.builds import find_builds
from worldbake_pipeline.pictures.fluid_colours import paint_fluids
from worldbake_pipeline.pictures.ground import (
    biome_swatches,
    draw_trees,
    read_maps,
    tint_forests,
    unlit_ground,
    world_colours,
)
from worldbake_pipeline.pictures.png import png
from worldbake_pipeline.pictures.pyramid import RELIEF, value_range
from worldbake_pipeline.pictures.relief import COVER_LAYERS, MATERIALS, shaded_relief
from worldbake_pipeline.pictures.sea_life import paint_sea_life
from worldbake_pipeline.pictures.unbaked import baked_parts, read_map, veil_unbaked
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.format.layers import CHUNK, LAYERS, TILE
from worldbake_pipeline.store.reading.life import block_table, world_life
from worldbake_pipeline.store.reading.world import World, checked_window, regions_of
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY
from worldbake_pipeline.terrain.landscape.global_grid import grain
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT

PREVIEW_SIDE = 1024
# Metres. On wider cells a tree of blocks would hide whole valleys, so woods are drawn as a tint.
WIDEST_TREE_CELLS = 8
LARGEST_PICTURE = 16_384
THREADS = 4

KIND_COLOURS = ((226, 222, 208), (24, 70, 130), (40, 150, 170), (90, 150, 250), (230, 110, 40))
MOUTH_COLOURS = (KIND_COLOURS[0], (0, 0, 0))
GROUND_COLOURS = (*(MATERIALS[n] for n in (2, 0, 4, 5)), (90, 92, 104), (170, 150, 104), (52, 110, 190))
COLOURS_BY_VALUE = {"water_kind": KIND_COLOURS, "ground_type": GROUND_COLOURS, "cave_mouth": MOUTH_COLOURS}
# A zone alone, a site, a road, a bridge and a ford.
BUILT_COLOURS = ((190, 200, 140), (230, 170, 60), (90, 80, 70), (200, 60, 50), (70, 140, 220), (120, 60, 140))
# By level: none, flowing in warm colours so that it stands out, source.
LEVEL_COLOURS = ((226, 222, 208), *((255, 60 + 20 * level, 30) for level in range(1, 8)), (52, 110, 190))


def _top_voxels(world: World, layer: str, window: Window, step: int) -> Array:
    """Int [2, z, x]: the y of the top voxel of every `step`th column, and a layer's value there. Zeros if unbaked."""
    pixels = window.reduced(step)
    found = np.zeros((2, *pixels.shape), np.int16)
    for tile in regions_of(world).coverage.tiles(window, TILE):
        if not (tile.x % step or tile.z % step):  # or else none of those columns is in it
            blocks = world.read("blocks", *tile)[:, ::step, ::step]
            top = world.voxel_height - 1 - np.argmax(blocks[::-1] != 0, axis=0)
            values = blocks if layer == "blocks" else world.read(layer, *tile)[:, ::step, ::step]
            found[:, *tile.reduced(step).within(pixels)] = top, np.take_along_axis(values, top[None], 0)[0]
    return found


def _top_voxel_colours(world: World, layer: str, window: Window, step: int) -> Array:
    top, values = _top_voxels(world, layer, window, step)
    if layer != "blocks":
        return np.array(LEVEL_COLOURS)[np.minimum(values, 8)]
    rise = top - np.pad(top, ((1, 0), (1, 0)), mode="edge")[:-1, :-1]
    light = 1 + 0.16 * np.clip(rise / step, -2, 1.5)
    return np.take(block_table(world.manifest).colours, values, axis=0, mode="clip") * light[..., None]


@cached(LRUCache(8), key=id, condition=threading.Condition())
def _recipe_and_grain(recipe: dict[str, Any]) -> tuple[object, float]:
    """Validating takes as long as a tile does. A recipe's id is safe while the cache holds it."""
    return recipe, grain(SizedRecipe.model_validate(copy.deepcopy(recipe)))


def _with_neighbours(world: World, window: Window, step: int) -> tuple[Window, tuple[slice, slice]]:
    """A window and one more pixel on each side, which shading looks at; and the window's own pixels in that."""
    around = window.grown(step).snapped(step).clipped(world.manifest.window)
    return around, window.reduced(step).within(around.reduced(step))


def _paint_relief(world: World, window: Window, step: int) -> Array:
    """Only heights are read beyond the window, since one more pixel of a layer inflates eight more stored tiles."""
    maps, colours = read_maps(world, COVER_LAYERS, window, step), world_colours(world)
    ground, unit = unlit_ground(maps, colours), _recipe_and_grain(world.manifest.recipe)[1]
    if builds := find_builds(world, window, step):
        ground[builds.rows, builds.columns] = builds.colours
        maps["water_kind"][builds.rows[builds.over_water], builds.columns[builds.over_water]] = DRY
    if not (world.species and step <= 2 and world.cell_size <= WIDEST_TREE_CELLS and baked_parts(world, window, step)):
        ground = tint_forests(ground, maps, colours)
    else:
        if (unbaked := regions_of(world).coverage.unbaked(window)) is not None:
            ground = np.where(unbaked[::step, ::step, None], tint_forests(ground, maps, colours), ground)
        draw_trees(world, ground, window, step, builds)
    around, (rows, columns) = _with_neighbours(world, window, step)
    maps["height"] = read_map(world, "height", around, step)
    picture = shaded_relief(maps, ground, world.cell_size * step, unit, (rows.start, columns.start))
    paint_sea_life(world, picture, maps, window, step)
    return paint_fluids(world, picture, maps["water_kind"], window, step)


def _paint_layer(world: World, layer: str, window: Window, step: int) -> Array:
    """RGB, from 0 to 255, for a window whose corner lies on a multiple of `step`."""
    if layer == RELIEF:
        return _paint_relief(world, window, step)
    if world.manifest.find_layer(layer).voxels:
        around, inside = _with_neighbours(world, window, step)
        return _top_voxel_colours(world, layer, around, step)[inside]
    values = read_map(world, layer, window, step)
    if layer in COLOURS_BY_VALUE:
        return np.take(COLOURS_BY_VALUE[layer], values, axis=0, mode="clip")
    if layer == "biome":
        return np.take(biome_swatches(world), values, axis=0, mode="clip")
    if layer == "plants":
        life = world_life(world.manifest)
        blocks = (life.species[name].leaves or life.species[name].block for name in world.species)
        return np.take([KIND_COLOURS[0], *(life.blocks[name].colour for name in blocks)], values, axis=0, mode="clip")
    if layer == "drawn":
        built = np.take(BUILT_COLOURS, values[..., BUILT], axis=0, mode="clip")
        return np.where(values.any(axis=2, keepdims=True), built, KIND_COLOURS[0])
    if layer == "splat":
        return values @ np.array(MATERIALS[:4]) / 255
    if layer == "splat2":
        return values[..., :3] @ np.array(MATERIALS[4:]) / 255 + values[..., 3:] * np.array([0, 0, 0.3])
    if layer == "current":
        return np.dstack([128 + 3 * (values - 128.0), np.full(values.shape[:2], 128)])
    grey = values.reshape(*values.shape[:2], -1)
    if layer not in LAYERS or values.dtype != np.uint8:
        low, high = value_range(world, layer)
        grey = 255 * (grey - np.float32(low)) / (high - low)
    # One channel is grey, and more are red, green and blue.
    grey = grey.repeat(3, axis=2) if values.ndim == 2 else np.pad(grey, ((0, 0), (0, 0), (0, 1)))[..., :3]
    return np.where(np.isnan(grey), np.array([60, 0, 60]), grey)


def paint_tile(world: World, layer: str, tile: Window, step: int) -> Array:
    """As `_paint_layer`, for any window, and with its unbaked land veiled."""
    tile = tile.snapped(step).clipped(world.manifest.window)
    return veil_unbaked(world, _paint_layer(world, layer, tile, step), tile, step)


def _step(window: Window, longest: int) -> int:
    """Cells per pixel: the smallest power of two at which the window fits in `longest` pixels."""
    return 1 << ((max(window.shape) - 1) // longest).bit_length()


def _draw(world: World, layer: str, window: Window, step: int) -> Array:
    whole, pixels = world.manifest.window, window.reduced(step)
    picture = np.empty((*pixels.shape, 3), np.uint8)

    def draw(tile: Window) -> None:
        painted = paint_tile(world, layer, tile, step)
        picture[tile.reduced(step).within(pixels)] = painted if painted.dtype == np.uint8 else painted.clip(0, 255)

    tiles = window.snapped(step).clipped(whole).tiles(2 * TILE * step)
    spread_anywhere(draw, tiles, THREADS)
    return picture


def render(world: World, layer: str = RELIEF, window: Window | None = None, longest: int = 4096) -> Array:
    """RGB bytes at one pixel a cell, or halved as often as it takes to fit `longest` pixels."""
    window = checked_window(world.manifest.window, *(window or world.manifest.window))
    if not 16 <= longest <= LARGEST_PICTURE:
        raise InputError(f"pixels: must be from 16 to {LARGEST_PICTURE} (got {longest})")
    return _draw(world, layer, window, _step(window, longest))


def update_preview(world: World, preview: bytes, changed: Window) -> bytes:
    """Redraw the `changed` window of an earlier preview. Raises ValueError if its size is not this world's."""
    from PIL import Image  # no bake needs it

    whole = world.manifest.window
    step = _step(whole, PREVIEW_SIDE)
    # A change shows in the shading of the next pixel, and as far as a tree's shadow falls, which is under a chunk.
    picture, part = np.array(Image.open(io.BytesIO(preview))), changed.grown(max(step, CHUNK)).clipped(whole)
    if picture.shape != (*whole.reduced(step).shape, 3):
        raise ValueError("the picture is not this world's preview")
    picture[part.reduced(step).within(whole.reduced(step))] = _draw(world, RELIEF, part, step)
    return png(picture)


def render_png(world: World, layer: str = RELIEF, window: Window | None = None, longest: int = 4096) -> bytes:
    return png(render(world, layer, window, longest))
