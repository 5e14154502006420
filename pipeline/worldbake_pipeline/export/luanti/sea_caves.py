"""The water in sea caves and under arches is the sea's, though their columns are dry on the map."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.deepslate import has_beds
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, SEA
from worldbake_pipeline.voxels.sea_caves import SEA_CAVE_DEPTH, SEA_CAVE_LENGTH


def mark_sea_caves(world: World, part: Window, kinds: Array, nodes: Array, water: int, sea_water: int) -> None:
    """In place, for `water_kind` and nodes over `part`, from y = 0. No other cave has water at the sea's level."""
    if len(nodes) > world.sea_level and (caves := (nodes[world.sea_level] == water) & (kinds == DRY)).any():
        around = part.grown(SEA_CAVE_LENGTH)
        caves &= focal_any(regions_of(world).read_around("water_kind", around) == SEA, SEA_CAVE_LENGTH)[
            part.within(around)
        ]
        levels = nodes[world.sea_level + 1 - SEA_CAVE_DEPTH : world.sea_level + 1]
        np.copyto(levels, np.uint8(sea_water), where=caves & (levels == water) & has_beds(world))
