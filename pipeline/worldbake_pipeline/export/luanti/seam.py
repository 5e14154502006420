"""The skirt of an endless world: plain ground that leads from our edge to the height of the game's own land."""

import numpy as np
from scipy import ndimage

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.skirt import Ground, edge_heights
from worldbake_pipeline.export.luanti.generator import rock_runs
from worldbake_pipeline.export.luanti.layout import WATER_LEVEL, Layout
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


def seam_ground(world: World, layout: Layout, area: Window, outside: Array) -> Ground:
    """The ground in the columns of an area where the bool [z, x] `outside` is true.

    It is the game's, squeezed towards the height of our edge, so that its overhangs thin out along with its hills.
    """
    distance, ours = (values[outside] for values in _edge_profile(world, layout, area))
    z, x = np.nonzero(outside)
    west, floor, north = layout.place(area.x, 0, area.z)
    seed = int(world.recipe.get("seed", 0)) & 0xFFFFFFFF  # the engine uses these bits
    theirs, overhangs = rock_runs(seed, west + x, north - z)
    along = ((distance - 1) / (SEAM - 1)).clip(0, 1)
    share = (along + along * along * (3 - 2 * along)) / 2  # half of an S: a whole one is steep in the middle

    def squeezed(y: Array, columns: Array | slice) -> Array:
        return np.rint(ours[columns] + (y - floor - ours[columns]) * share[columns]).astype(np.int64).clip(1)

    overhangs[:, 1:] = squeezed(overhangs[:, 1:], overhangs[:, :1])
    kept = overhangs[overhangs[:, 2] > overhangs[:, 1]]
    return Ground(outside, squeezed(theirs, slice(None)), WATER_LEVEL - floor, kept)
