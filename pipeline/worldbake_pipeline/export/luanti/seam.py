"""The skirt of an endless world: plain ground that leads from our edge to the height of the game's own land."""

import numpy as np
from scipy import ndimage

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.skirt import edge_heights
from worldbake_pipeline.export.luanti.generator import ground_heights
from worldbake_pipeline.export.luanti.layout import Layout
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World

SEAM = 80  # cells from our edge to where the ground is the game's
SMOOTHING = 12  # cells; the radius of a box filter over the edge's heights, which would otherwise draw straight ribs
REACH = SEAM + SMOOTHING


def _edge_profile(world: World, layout: Layout, area: Window) -> tuple[Array, Array]:
    """Over an area, [z, x]: the distance to the land, and the height of its nearest cell, sharp only close to it."""
    around = area.grown(REACH + SMOOTHING)
    land, heights = np.zeros(around.shape, np.bool_), np.zeros(around.shape, np.int32)
    for part in layout.parts(around):
        land[part.within(around)], heights[part.within(around)] = True, edge_heights(world, part)
    distance, nearest = nearest_true(land)
    sharp = heights.reshape(-1)[nearest].astype(np.float64)
    # Rounding removes the filter's error, which depends on where the area starts.
    smooth = ndimage.uniform_filter(sharp, 2 * SMOOTHING + 1).round(4)
    share = ((distance - 1) / SMOOTHING).clip(0, 1)
    return distance[area.within(around)], (sharp + (smooth - sharp) * share)[area.within(around)]


def seam_heights(world: World, layout: Layout, area: Window, outside: Array) -> Array:
    """The world's y of the ground in each column of an area where the bool [z, x] `outside` is true."""
    distance, ours = (values[outside] for values in _edge_profile(world, layout, area))
    z, x = np.nonzero(outside)
    west, floor, north = layout.place(area.x, 0, area.z)
    seed = int(world.recipe.get("seed", 0)) & 0xFFFFFFFF  # the engine uses these bits
    theirs = ground_heights(seed, west + x, north - z) - floor
    along = ((distance - 1) / (SEAM - 1)).clip(0, 1)
    share = (along + along * along * (3 - 2 * along)) / 2  # half of an S: a whole one is steep in the middle
    return np.rint(ours + (theirs - ours) * share).astype(np.int64).clip(1)
