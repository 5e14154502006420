"""The blocks of roads: the slabs and stairs by which they climb, and their decks over water."""

from collections.abc import Mapping, Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.corridors import trace_corridor
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.terrain.hydrology.shores import BANK_REACH, highest_water_near
from worldbake_pipeline.terrain.roads.ways import Way
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, FORD, ROAD, SITE
from worldbake_pipeline.terrain.sketch.geometry import centres
from worldbake_pipeline.voxels.bridges import SLAB, STAIRS, Bricklayer, Roadway, bridges_of, build_bridge
from worldbake_pipeline.voxels.runs import VoxelRuns
from worldbake_pipeline.voxels.scale import Scale

ROADS_REACH = BANK_REACH + 1  # a deck lies above the water that a bank would, and a slab looks one cell further
SIDES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # x and z, in the order of the stairs in `TREADS`


def treads(tops: Array, built: Array) -> Array:
    """Uint8 [z, x]: a road's top block, as an index into `TREADS`. It is a slab where the paving beside it is one block
    lower, and stairs where that on another side is also one higher.

    `tops` is the y of each cell's top block, or its deck's, and `built` the first channel of `drawn`.
    """
    z, x = np.nonzero((built >= ROAD) & (built <= BRIDGE))
    out: Array = np.zeros(built.shape, np.uint8)
    rows, columns = (z + SIDES[:, 1:]).clip(0, out.shape[0] - 1), (x + SIDES[:, :1]).clip(0, out.shape[1] - 1)
    rises = (tops[rows, columns] - tops[z, x]) * ((built[rows, columns] >= SITE) & (built[rows, columns] <= BRIDGE))
    climbs = (rises == 1) * (1 + (np.roll(rises, 2, axis=0) == -1))  # best straight on from the lower side
    out[z, x] = (rises == -1).any(axis=0) * np.where(climbs.any(axis=0), STAIRS + climbs.argmax(axis=0), SLAB)
    return out


def road_voxels(
    ways: Sequence[Way], maps: Mapping[str, Array], window: Window, scale: Scale, palette: BlockIds
) -> VoxelRuns:
    """`maps` has `drawn`, `ground_top` and `water_top`. Nothing is put where water flows."""
    bricks, segments = Bricklayer(window, palette), np.vstack([way.segments for way in ways])
    found, built = trace_corridor(segments, *centres(window, 1), 1.5), maps["drawn"][..., BUILT]
    found = found.where((built[found.cells] >= ROAD) & (built[found.cells] <= BRIDGE))
    is_draped = np.repeat([way.bed.is_draped for way in ways], [len(way.segments) for way in ways])[found.segment]
    kind, ground, water = built[found.cells], maps["ground_top"][found.cells], np.full(len(found.rows), -1)
    if (kind > ROAD).any():
        water = highest_water_near(maps["water_top"].astype(np.float32))[found.cells].astype(int)
    has_deck = (kind == BRIDGE) | ((kind == FORD) & ~is_draped)
    y = np.where(has_deck, np.maximum(scale.top_blocks(found.level[None].astype(np.float32))[0], water + 1), ground)
    tops, is_paved = maps["ground_top"].copy(), built.copy()
    tops[found.cells], is_paved[found.where((found.apart > 0) & has_deck & (kind == BRIDGE)).cells] = y, 0
    tread, x, z = treads(tops, is_paved)[found.cells], found.columns + window.x, found.rows + window.z
    columns = Roadway(x, z, y, ground, water, tread)
    bricks.lay("stone", columns.where(has_deck & is_draped))
    bricks.lay("cobblestone", columns.where(has_deck & ~is_draped))
    bricks.lay_treads("cobblestone", columns.where((has_deck & ~is_draped) | (kind == ROAD)))
    first = 0
    for way in ways:
        for bridge in bridges_of(way):
            own = (found.segment >= first + bridge.first) & (found.segment < first + bridge.last) & (kind == BRIDGE)
            near = found.where(own)
            along = np.interp(near.segment - first - bridge.first + near.share, range(len(bridge.along)), bridge.along)
            build_bridge(bricks, bridge, columns.where(own), along, near.apart > 0)
        first += len(way.segments)
    return bricks.runs()
