"""Where a road has blocks of its own in place of the ground's or the air's. Its bridges are listed structures."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, FORD, ROAD
from worldbake_pipeline.voxels.roads import treads


def allow_road_blocks(spans: Array, built: Array, ground: Array, water: Array, inner: tuple[slice, slice]) -> None:
    """In place, widen `structure_spans` for slabs and fords' decks. `spans` covers the maps' `inner` cells."""
    may_be_slab = (treads(ground, built) > 0) | focal_any((built == FORD) | (built == BRIDGE), 1)
    is_slab, is_ford = (may_be_slab & (built == ROAD))[inner], (built == FORD)[inner]
    np.minimum(spans[0], np.where(is_slab, ground[inner], water[inner] + 1), out=spans[0], where=is_slab | is_ford)
    np.maximum(spans[1], ground[inner], out=spans[1], where=is_slab)
    spans[1, is_ford] = np.iinfo(spans.dtype).max
