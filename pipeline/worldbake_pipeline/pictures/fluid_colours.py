"""Colour fluids other than water, seen from above. The maps say where one is, and the voxels which."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.stored import world_catalogue
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK, VOXELS
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.water_kinds import OTHER
from worldbake_pipeline.voxels.blocks import BLOCK_BITS, BLOCK_IDS, SOURCE


def paint_fluids(world: World, picture: Array, kinds: Array, window: Window, step: int) -> Array:
    """Draw each in its `depth_tint`, paler as its level rises. `picture` has a pixel for each `step`² cells.

    So has `kinds`, the `water_kind`. The window's corner lies on a multiple of `step`.
    Past a step of 32 a stream is too thin to show.
    """
    if step > CHUNK or not (other := kinds == OTHER).any():
        return picture
    catalogue, tints = world_catalogue(world.manifest), np.zeros((BLOCK_IDS, 3))
    for name, fluid in catalogue.fluids.items():
        tints[catalogue.palette.index(name)] = fluid.appearance.depth_tint
    rows, columns = np.nonzero(other)
    stacks = np.unique(np.stack([window.x + columns * step, window.z + rows * step], axis=1) // CHUNK, axis=0)
    for cx, cz in stacks.tolist():
        tile = Window(cx * CHUNK, cz * CHUNK, CHUNK, CHUNK).clipped(window)
        blocks, meta = (world.read(name, *tile) for name in VOXELS)
        top = (world.voxel_height - 1 - np.argmax(meta[::-1] > 0, axis=0))[None]
        block, level = (np.take_along_axis(values, top, 0)[0] for values in (blocks, meta))
        other_fluid = (level > 0) & (block != catalogue.palette.index("water"))
        states = np.where(other_fluid, level.astype(int) << BLOCK_BITS | block, 0)
        for axis in (0, 1):
            states = np.maximum.reduceat(states, np.arange(0, states.shape[axis], step), axis)
        tint, pixels = tints[states % BLOCK_IDS], tile.reduced(step).within(window.reduced(step))
        share = np.minimum(states >> BLOCK_BITS, SOURCE)[..., None] / SOURCE
        colour = 255 * np.minimum(tint * (0.55 + 0.6 * share) + 0.35 * np.sqrt(tint) * share**8, 1)
        shown = other[pixels] & (states > 0)
        picture[pixels][shown] = colour[shown]
    return picture
