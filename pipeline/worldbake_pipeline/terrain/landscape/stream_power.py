"""Ridges and branching valleys, by the stream-power law run from coarse to fine.

Where erosion balances uplift U, a channel that drains an area A has the slope U/√A
(Braun and Willett, 2013), and no ground is steeper than its talus. Each step routes the flow
and then, from the outlets upstream, moves every cell part of the way to that slope above its
receiver. Coarse grids settle the large valleys cheaply, and finer ones add their branches
(Tzathas and others, 2024). Outlets keep their height. The scheme drains every basin and lays
down no sediment, so lakes and valley floors are made afterwards.

Heights are in world cells.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.flow_routing import accumulate, border, route
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, halve, upsample, warp
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.landscape.uplift import Tectonics

COARSEST_SIDE = 96
# Steps on the coarsest grid, on the next, and so on; the last figure serves all finer ones.
STEPS = (30, 12, 7, 4)
RELAXATION = 0.45
TALUS = 1.3
# Each step rounds the ground a little, which lets neighbouring rills merge into valleys.
CREEP = 0.12
# Random weights on the eight slopes, which keep valleys off the grid's directions.
JITTER = 2.0


class Steering(Protocol):
    """Steers erosion toward a sketch, instead of toward one peak height. Heights are relative to a base surface."""

    def begin(self, halvings: int) -> tuple[Array, Array]:
        """Start a grid. Returns a bool mask of extra outlets, and the base surface."""

    def steer(self, heights: Array) -> Array:
        """The uplift for the next step. It may raise the heights in place."""

    def grown(self, heights: Array) -> Array:
        """The final heights, relative to sea level."""


@kernel
def relax(
    heights: Array,
    receivers: Array,
    order: Array,
    area: Array,
    uplift: Array,
    width: int,
    spacing: float,
    rate: float,
    alluvial: float = 160_000.0,
) -> None:
    """One step of erosion, which changes `heights` in place. All arrays are flat, over a grid `width` cells wide.

    Each cell moves by the share `rate` toward its steady slope. `area` is in world cells, and so is `spacing`, the
    width of a grid cell. A river that drains more than `alluvial` cells runs on its own sediment, so it lies flatter,
    and reaches its slope sooner.
    """
    for index in range(order.size - 1, -1, -1):
        cell = order[index]
        receiver = receivers[cell]
        apart = abs(receiver - cell)
        distance = spacing if apart == 1 or apart == width else spacing * 1.41421356
        slope = uplift[cell] / np.sqrt(area[cell] * np.sqrt(1 + area[cell] / alluvial))
        slope /= 1 + slope / TALUS  # a hard cap would plane the mountains into facets
        floor = heights[receiver]
        rise = max(heights[cell] - floor, 0.0)
        heights[cell] = floor + distance * slope + (1 - rate) / (1 + area[cell] / alluvial) * (rise - distance * slope)


def _bend(heights: Array, key: int, amount: float) -> Array:
    grid = Window.from_shape(heights.shape)
    return warp(heights, *(fractal(subkey(key, axis), grid, 13, 3, 0.45) * np.float32(amount) for axis in "xz"))


def _refine(heights: Array, shape: tuple[int, ...], key: int, spacing: int) -> Array:
    """Double the grid. Bending and roughening it keeps the coarse grid's straight lines out."""
    grid = Window.from_shape(shape)
    fine = _bend(upsample(heights, 2, grid), key, 1.7)
    relief = blur(np.abs(fine - blur(fine, 2)), 2) + np.float32(0.004 * spacing)
    return np.maximum(fine + 1.6 * relief * fractal(subkey(key, "roughness"), grid, 5, 2, 0.7), 0)


def _edge_outlets(coast: Array, uplift: Array) -> list[tuple[float, float]]:
    """Two outlets for land that has no sea, each as (z, x) from 0 to 1. With a sea, there are none.

    One is the border cell of least uplift. The other is the one of least uplift among those far from the first.
    """
    if (coast <= 0).any():
        return []
    rows, columns = np.nonzero(border(coast.shape))
    corner = np.minimum(rows, coast.shape[0] - 1 - rows) + np.minimum(columns, coast.shape[1] - 1 - columns) < 2
    lift = np.where(corner, np.inf, blur(uplift, 16)[rows, columns])
    first = np.argmin(lift)
    apart = np.hypot(rows - rows[first], columns - columns[first])
    second = np.argmin(np.where(apart > 0.7 * apart.max(), lift, np.inf))
    return [(rows[cell] / (coast.shape[0] - 1), columns[cell] / (coast.shape[1] - 1)) for cell in (first, second)]


def erode(
    seed: int,
    fields: Tectonics,
    step: int,
    relief: float,
    alluvial: float,
    rain: Callable[[Array, Array], Array],
    steering: Steering | None = None,
) -> Array:
    """Float32 [z, x] heights, which are 0 at the sea and `relief` cells at the highest peak.

    `rain` takes a grid's heights and its bool land, and returns its rain. For `alluvial`, see `relax`. Where land meets
    the map's edge it goes on beyond it, so the edge is a wall and no outlet.
    """
    levels = [fields]
    while max(levels[-1].coast.shape) > 1.5 * COARSEST_SIDE and min(levels[-1].coast.shape) >= 16:
        levels.append(Tectonics(*map(halve, levels[-1])))
    coarsest = levels[-1]
    grid, edge_outlets = Window.from_shape(coarsest.coast.shape), _edge_outlets(*coarsest)
    start = coarsest.uplift + 0.3 * np.clip(coarsest.coast, 0, 1)
    heights = np.maximum(start + 0.05 * fractal(subkey(seed, "first relief"), grid, 12, 3), 0) * np.float32(relief / 2)
    gain = 13.0
    for level, (coast, uplift) in enumerate(reversed(levels)):
        spacing, (depth, width) = step << (len(levels) - 1 - level), coast.shape
        if level:
            heights = _refine(heights, coast.shape, subkey(seed, f"refine {level}"), spacing)
        held, base = steering.begin(len(levels) - 1 - level) if steering else (False, None)
        outlets = (coast <= 0) | held
        for z, x in edge_outlets:
            outlets[round(z * (depth - 1)), round(x * (width - 1))] = True
        wall = border(coast.shape) & ~outlets
        inside = tuple(np.clip(index, 1, side - 2) for index, side in zip(np.nonzero(wall), coast.shape, strict=True))
        heights[outlets] = 0
        water = rain(heights, ~outlets).ravel() * np.float32(spacing * spacing)
        for turn in range(STEPS[min(level, len(STEPS) - 1)]):
            rock = (steering.steer(heights) if steering else uplift * np.float32(gain)).ravel()
            heights[wall] = 100 * relief if min(coast.shape) > 2 else 0
            surface = heights if base is None else heights + base
            flow = route(surface, outlets, JITTER, subkey(seed, f"routing {level} {turn}"))
            heights[wall] = 0  # in case a wall is all that some cell can drain to
            area = accumulate(flow.receivers, flow.order, water)
            relax(heights.ravel(), flow.receivers, flow.order, area, rock, width, float(spacing), RELAXATION, alluvial)
            heights[wall] = heights[inside]
            heights += np.float32(CREEP) * (blur(heights, 1) - heights)
            heights *= ~outlets
            # Steer the uplift toward the wanted peak: rescaling at the end would change the talus.
            gain *= float(np.clip(np.sqrt(relief / max(float(heights.max()), 1e-6)), 0.85, 1.15))
    heights = _bend(heights, subkey(seed, "last bend"), 1.0) * ~outlets
    return steering.grown(heights) if steering else heights * np.float32(relief / max(float(heights.max()), 1e-6))
