"""Cutting gorges into the finished land, as a river does whose outlet has dropped. Side valleys are left hanging."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid

# By the share of the way from the river to the rim, the share of the depth: a floor, scree, and two cliffs.
WALL = {0: 0.0, 0.26: 0.02, 0.55: 0.24, 0.66: 0.6, 0.82: 0.7, 0.93: 1.0}
UPPER_SLOPE = 0.9  # of higher ground behind the rim


def cut_gorges(heights: Array, grid: SketchGrid, apart: Array, floor: Array, half_width: Array, depth: Array) -> None:
    """In place. The arrays give the distance to the nearest drawn channel, its height, and its gorge there."""
    if not (is_cut := depth > 0).any():
        return
    width = 2 * float(np.median(half_width[is_cut & (apart == 0)]))
    # Blurred, or each cell of a steep channel would rule a step across the walls.
    floor, depth = (field + smoothstep(0, 4 * grid.step, apart) * (blur(field, 6) - field) for field in (floor, depth))
    buttresses = 0.42 * grid.noise("gorge bays", 1.1 * width, 3) + 0.2 * grid.noise("gorge buttresses", 0.25 * width, 3)
    across = apart * (1 + buttresses) / np.maximum(half_width, grid.step)
    ledges = across + 0.1 * grid.noise("gorge ledges", 0.4 * width, 3) * across * (1 - across).clip(0) * 4
    wall = floor + depth * np.interp(ledges, list(WALL), list(WALL.values()))
    wall += UPPER_SLOPE * half_width * (across - 0.93).clip(0) * np.maximum(across, 1)
    heights -= (heights - wall).clip(0) * smoothstep(0, 0.4 * float(np.median(depth[is_cut])), depth) * is_cut
