"""Making new ground look as old as the land around it: erosion from coarse to fine, and silt in its hollows."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import route
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, halve, upsample, warp
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.landscape.dissection import Dissection
from worldbake_pipeline.terrain.landscape.sediment import colluvium
from worldbake_pipeline.terrain.landscape.stream_power import JITTER
from worldbake_pipeline.terrain.reshaping.local_land import PITCH, LocalLand

STEPS = 6  # on each level
ROUGHNESS = 0.9  # of the fall across a cell. On an even slope, streams would run side by side and never gather.
BEND = 1.2  # cells of a level, by which its valleys are bent off the grid's directions
CELLS_ACROSS = 10  # of the coarsest level, from a form's middle to its foot
SHARE = 0.8  # erosion moves the ground by at most this share of what the form did


def _erode_level(land: LocalLand, heights: Array, outlets: Array, spacing: int) -> Array:
    """The change on the land's grid, from eroding it in cells of `spacing`. Heights are in cells."""
    grid, key = land.window.reduced(spacing), subkey(land.recipe.seed, f"reshaping {spacing}")
    wet = outlets.astype(np.float32)
    for _ in range((spacing // PITCH).bit_length() - 1):
        heights, wet = halve(heights), halve(wet)
    work, outlets = Dissection(land.recipe, grid, spacing, heights), wet > 0.3
    surface = heights + ~outlets * work.slopes * np.float32(ROUGHNESS * spacing) * fractal(key, grid, 5, 2, 0.7)
    for step in range(STEPS):
        work.erode(surface, route(surface, outlets, JITTER, subkey(key, f"routing {step}")))
        work.rock.creep_over(surface)
        np.copyto(surface, heights, where=outlets)
    if spacing == PITCH:
        surface += colluvium(surface)
    change = surface - heights
    change -= blur(change, 24)  # the form keeps its bulk
    change = warp(change, *(fractal(subkey(key, axis), grid, 9, 3, 0.45) * np.float32(BEND) for axis in "xz"))
    return upsample(change, spacing // PITCH, Window.from_shape(land.ground.shape))


def erode(land: LocalLand, heights: Array, moved: Array, outlets: Array, foot: float) -> Array:
    """Cut valleys into ground that was `moved` so many metres, and leave the rest. `foot` is the form's radius."""
    size, limit = np.float32(land.recipe.cell_size), SHARE * blur(np.abs(moved).astype(np.float32), 4) * ~outlets
    if not limit.any():
        return heights
    spacing, worn = PITCH << int(np.clip(np.log2(foot / CELLS_ACROSS / PITCH), 0, 4)), np.zeros_like(heights)
    eroded = heights
    while spacing >= PITCH:
        worn += size * _erode_level(land, eroded / size, outlets, spacing)
        eroded, spacing = (
            heights + worn * limit / np.sqrt(limit * limit + worn * worn + np.float32(1e-12)),
            spacing // 2,
        )
    return eroded.astype(np.float32)


def silt(land: LocalLand, heights: Array, outlets: Array, was_wet: Array) -> Array:
    """Fill the hollows that new ground has closed. Those that the land had before stay as deep as they were."""
    before = fill(land.ground, outlets | was_wet) - land.ground
    deposit = (fill(heights, outlets) - heights - before).clip(0)
    return heights + np.maximum(deposit, blur(deposit, 3)) * ~outlets
