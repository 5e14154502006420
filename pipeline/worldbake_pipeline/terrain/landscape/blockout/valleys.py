"""Eroding a blockout's large forms, from coarse grids to fine. Heights are in world cells.

Each grid cuts its own valleys, as `dissection` does. Before every step the ground is lifted by what it has lost over
several valleys' width, so the spurs between them rise as they sink, and the forms stay where they were drawn.
"""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import border, route
from worldbake_pipeline.grids.noise import fractal, warped
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, halve, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.dissection import Dissection
from worldbake_pipeline.terrain.landscape.stream_power import JITTER

COARSEST_SIDE = 48
ROUGHNESS, ROLLING = 1.0, 0.05  # of the fall across a cell; and the slope that stands for level ground's
LIFTING, LIFT = 40, 0.6  # passes of blur over what a step has worn away, and the share of it that is given back
INHERITED = 0.8  # the share of a coarser grid's valleys that the next one starts with
SPUR_REACH, KNOLL = 0.04, 0.025  # shares of the map's side and of its relief; see `_limited`
CAP_ROCK = 0.8  # the share of a step's wear that a mesa's top withstands


class Target(NamedTuple):
    """Float32 [z, x]."""

    heights: Array  # with each lake at its level
    water: Array  # 1 in the sea and the lakes
    mesas: Array  # 1 on their tops


def _erode(recipe: SizedRecipe, target: Target, start: Array, spacing: int) -> Array:
    key, grid = subkey(recipe.seed, f"blockout {spacing}"), Window.from_shape(start.shape)
    water, edge, work = target.water > 0.5, border(start.shape), Dissection(recipe, grid, spacing, start)
    roughness = (work.slopes + np.float32(ROLLING)) * np.float32(ROUGHNESS * spacing)
    ground, dry = start + roughness * fractal(key, grid, 9, 3, 0.6), (1 - 2 * blur(target.water, 4)).clip(0)
    for _ in range(recipe.landscape.stream_power.iterations):
        ground += np.float32(LIFT) * dry * blur((start - ground) * ~water, LIFTING)
        ground = np.where(water, target.heights, ground)
        before = ground.copy()
        work.erode(ground, route(ground, water, JITTER, key))
        work.rock.creep_over(ground)
        ground += np.float32(CAP_ROCK) * target.mesas * (before - ground)
        if min(grid.shape) > 2:  # the edge is an outlet, which erosion would leave standing as a dike
            ground[edge] = np.minimum(start, np.pad(ground[1:-1, 1:-1], 1, "edge") + np.float32(0.01 * spacing))[edge]
    return np.where(water, target.heights, ground)


def _limited(change: Array, heights: Array) -> Array:
    """Erosion's change, with spurs that stay below the higher ground near them. So it makes no summits of its own."""
    near = 2 * round(SPUR_REACH * max(heights.shape)) + 1
    room = blur(scipy.ndimage.maximum_filter(heights, near) - heights, 4) / 2 + np.float32(
        KNOLL * np.ptp(heights) + 0.1
    )
    broad = blur(change, 6).clip(0)  # their gullies stay
    return change - broad + room * np.tanh(broad / room)


def cut_valleys(recipe: SizedRecipe, target: Target, spacing: int) -> Array:
    """What erosion adds to the target's heights, on a grid whose cells are `spacing` world cells wide."""
    start, grid = target.heights, Window.from_shape(target.heights.shape)
    if max(grid.shape) > COARSEST_SIDE and min(grid.shape) >= 16:
        change = upsample(cut_valleys(recipe, Target(*map(halve, target)), 2 * spacing), 2, grid)
        start = start + np.float32(INHERITED) * warped(recipe.seed, f"blockout valleys {spacing}", change, 13, 1.5)
    return _limited(_erode(recipe, target, start, spacing) - target.heights, target.heights)
