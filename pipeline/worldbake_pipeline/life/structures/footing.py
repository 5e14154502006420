"""Preparing the ground for structures: levelling it, and keeping plants and caves' mouths away."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.placed import Placed, near
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN
from worldbake_pipeline.terrain.hydrology.shores import highest_water_near
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, CLEARED, ROAD, STRUCTURE, VERGE
from worldbake_pipeline.voxels.scale import Scale

VERGE_WIDTH = WIDEST_CROWN + 2  # cells without trees, so that no crown is cut


def _distances(one: Placed, mask: Array, reach: int, window: Window) -> tuple[Window, Array]:
    """The part of a window within `reach` of a structure's box, and the cells from each cell there to `mask`."""
    part = (around := one.window.grown(reach)).clipped(window)
    return part, scipy.ndimage.distance_transform_edt(~np.pad(mask, reach))[part.within(around)].astype(np.float32)


def level_ground(maps: Mapping[str, Array], placed: Sequence[Placed], window: Window, scale: Scale) -> Array:
    """`height`, with each structure's ground at its level. Beds, roads and the banks that hold water stay."""
    levelled = [one for one in near(placed, window) if one.apron is not None and one.sunk is not None]
    before = maps["height"]
    heights = before.copy() if levelled else before
    for with_aprons in (True, False):  # footprints come last, so that no neighbour's apron moves one
        for one in levelled:
            if not (one.footprint.any() and one.window.grown(apron := one.apron or 0).overlaps(window)):
                continue
            level = np.float32(scale.datum + (one.y + (one.sunk or 0) - 1 - scale.sea_level) * scale.block_height)
            part, apart = _distances(one, one.footprint, apron, window)
            cells, around = part.within(window), part.grown(2).clipped(window)
            share = 1 - smoothstep(1, apron + 1, apart) if apron and with_aprons else np.float32(apart == 0)
            wanted = heights[cells] + share * ((level if apron else heights[cells].clip(max=level)) - heights[cells])
            water = np.ascontiguousarray(maps["water_surface"][around.within(window)])
            wanted = np.fmax(wanted, highest_water_near(water)[part.within(around)])
            built = maps["drawn"][cells][..., BUILT]
            movable = np.isnan(maps["water_surface"][cells]) & ((built < ROAD) | (apart == 0))
            np.copyto(heights[cells], wanted, "same_kind", movable & (share > 0))
    return heights


def clear_ground(drawn: Array, placed: Sequence[Placed], window: Window) -> Array:
    """The layer `drawn`, with each structure's outline and the verge around it."""
    standing = [one for one in near(placed, window, VERGE_WIDTH) if one.sunk is not None and one.outline.any()]
    drawn = drawn.copy() if standing else drawn
    for one in standing:
        part, apart = _distances(one, one.footprint if one.is_tree else one.outline, VERGE_WIDTH, window)
        built, cleared = (drawn[part.within(window)][..., channel] for channel in (BUILT, CLEARED))
        built[(apart < (3 if one.is_tree else VERGE_WIDTH)) & (built == 0)] = VERGE
        built[(apart == 0) & (built < ROAD)] = STRUCTURE
        cleared[apart <= (not one.is_tree)] = 255
    return drawn
