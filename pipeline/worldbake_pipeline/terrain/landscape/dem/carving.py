"""Incising valleys into a DEM, by the stream-power law from coarse to fine.

The ground's own steepness stands in for uplift: a stream that drains `HILLSLOPE` grid cells keeps
the slope around it, and a larger one flattens its bed. Nothing rises above the original ground, so
ridges stay where they were. Heights are in world cells.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import drained_cells, route
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, halve, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.landscape.stream_power import relax

COARSEST_SIDE = 192
HILLSLOPE = 10.0
RATE, CREEP, JITTER = 0.4, 0.2, 2.0
# Noise added to the ground, as a share of the fall across a cell.
# On smooth ground, streams would run in parallel lines.
ROUGHNESS = 0.5
# Outlets keep their height, so the slopes are continued this far past the edge, which would otherwise be a dike.
MARGIN = 16


def _steepness(heights: Array, spacing: float) -> Array:
    down, across = np.gradient(heights, spacing)
    return blur(np.sqrt(down * down + across * across).astype(np.float32), 12)


def carve(seed: int, heights: Array, water: Array, step: int, iterations: int, finest: int | None = None) -> Array:
    """What erosion adds to `heights`: float32 [z, x], in world cells, and 0 where the bool `water` is true.

    It runs `iterations` times on each of a series of ever finer grids. `finest` limits how many grids are used.
    """
    heights, water = np.pad(heights, MARGIN, "reflect", reflect_type="odd"), np.pad(water, MARGIN, "edge")
    grids = [(heights, water.astype(np.float32))]
    while max(grids[-1][0].shape) > COARSEST_SIDE and min(grids[-1][0].shape) >= 16 and len(grids) != finest:
        grids.append((halve(grids[-1][0]), halve(grids[-1][1])))
    change: Array = np.zeros(grids[-1][0].shape, np.float32)
    for level, (original, wet) in reversed(list(enumerate(grids))):
        grid, spacing, outlets = Window.from_shape(original.shape), float(step << level), wet > 0.5
        change = change if change.shape == original.shape else upsample(change, 2, grid)
        steepness = _steepness(original + change, spacing)
        rough = fractal(subkey(seed, f"carving {level}"), grid, 7, 2, 0.7) * steepness * np.float32(ROUGHNESS * spacing)
        ceiling = np.where(outlets, original, original + rough)
        ground = np.where(outlets, original, ceiling + change)
        root = np.sqrt(HILLSLOPE) * spacing
        uplift = (steepness * np.float32(root / np.sqrt(np.sqrt(root)))).ravel()
        for iteration in range(iterations):
            flow = route(ground, outlets, JITTER, subkey(seed, f"carving {level} {iteration}"))
            area = drained_cells(flow) * np.float32(spacing * spacing)
            relax(ground.ravel(), flow.receivers, flow.order, area, uplift, grid.width, spacing, RATE)
            change = np.minimum(ground, ceiling) - original
            change = np.where(outlets, 0, change + np.float32(CREEP) * (blur(change, 1) - change))
            ground = original + change
    return change[MARGIN:-MARGIN, MARGIN:-MARGIN].copy()
