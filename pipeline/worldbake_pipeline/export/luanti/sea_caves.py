"""The water in sea caves and under arches is the sea's, though their columns are dry on the map."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.deepslate import has_beds
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, SEA
from worldbake_pipeline.voxels.blocks import SOURCE
from worldbake_pipeline.voxels.sea_caves import SEA_CAVE_DEPTH, SEA_CAVE_LENGTH


def _joined_to_sea(world: World, window: Window) -> Array:
    """Bool [z, x]: the sea, and the sources at its level that are a short way from it by water."""
    regions, wet = regions_of(world), np.zeros(window.shape, np.bool_)
    for cells in (cells for part in regions.coverage.parts(window) for cells in part.tiles(CHUNK)):
        meta = regions.voxels.chunk("water_meta", cells.x // CHUNK, world.sea_level // CHUNK, cells.z // CHUNK)
        wet[cells.within(window)] = meta[world.sea_level % CHUNK, *cells.within(cells.snapped(CHUNK))] == SOURCE
    sea = regions.read_around("water_kind", window) == SEA
    return np.asarray(scipy.ndimage.binary_dilation(sea, np.ones((3, 3)), SEA_CAVE_LENGTH, wet))


def mark_sea_caves(world: World, part: Window, kinds: Array, nodes: Array, water: int, sea_water: int) -> None:
    """In place, for `water_kind` and nodes over `part`, from y = 0. No other cave has water at the sea's level."""
    if len(nodes) <= world.sea_level or not has_beds(world):
        return
    if (caves := (nodes[world.sea_level] == water) & (kinds == DRY)).any():
        z, x = (np.flatnonzero(caves.any(axis=axis)).tolist() for axis in (1, 0))
        near = Window(part.x + x[0], part.z + z[0], x[-1] + 1 - x[0], z[-1] + 1 - z[0])
        around = near.grown(SEA_CAVE_LENGTH)
        caves[near.within(part)] &= _joined_to_sea(world, around)[near.within(around)]
        levels = nodes[world.sea_level + 1 - SEA_CAVE_DEPTH : world.sea_level + 1]
        np.copyto(levels, np.uint8(sea_water), where=caves & (levels == water))
