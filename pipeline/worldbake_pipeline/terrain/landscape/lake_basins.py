"""Lake basins. Stream-power erosion leaves no depressions, so the ground is lowered afterwards.

Subsidence keeps the relief that it lowers, so the water backs up the side valleys and the shore
branches like a real one. Heights are in cells.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.flow_routing import flow_path
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.grids.window import Window

# The radius of a basin in world cells, from a tarn to a lowland lake.
RADII = (38.0, 130.0)
# How many cells down its valley a basin runs for each cell of its radius.
LENGTH = 1.3
COARSEST = 32  # on a grid of a larger step, basins grow with it, or none would span enough of its cells
CANDIDATES = 60
DEEPEST = 18.0


def _subside(heights: Array, course: list[int], radius: float, depth: float, key: int) -> None:
    """In place, lower a ragged trough along `course`, a list of flat indices. `radius` is in grid cells."""
    rows, columns = np.divmod(course, heights.shape[1])
    box = Window(int(columns.min()), int(rows.min()), int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1)
    grid = Window.from_shape(heights.shape)
    box = box.grown(int(1.5 * radius) + 1).clipped(grid)
    inside = np.zeros(box.shape, np.bool_)
    inside[rows - box.z, columns - box.x] = True
    distance = distance_to(inside).astype(np.float32) / np.float32(radius)
    distance *= 1 + 0.33 * np.clip(fractal(key, box, radius * 0.8, 4, 0.6), -1, 1)
    ground = heights[box.within(grid)]
    # Spurs sink less and side valleys more, even where the relief is low.
    spurs = ground - blur(np.ascontiguousarray(ground), int(min(radius * radius / 12, 120)) + 1)
    spurs /= np.abs(spurs[distance < 1]).mean() + np.float32(1e-3)
    resistance = 0.75 * spurs / (1 + np.abs(spurs))
    trough = np.float32(depth) * (1 - smoothstep(0, 1, distance))
    ground -= trough * (1 - resistance) * (1 - 0.5 * np.minimum(distance, 1))


def sink_basins(
    seed: int,
    heights: Array,
    receivers: Array,
    area: Array,
    step: int,
    count: int,
    scale: float,
    protected: Array | None,
) -> None:
    """Lower up to `count` basins in place, in turn in the lowlands and in the high valleys.

    `heights` is [z, x]. `receivers` and `area` are flat, and give the valleys that the basins follow. `scale`, up to
    1, shrinks the basins. None is put near a cell where `protected`, [z, x], is over 0.5.
    """
    flat, width = heights.ravel(), heights.shape[1]
    streams = np.flatnonzero((area > 1200 * scale**2) & (flat > 1.5 * scale))
    if not streams.size:
        return
    streams = streams[np.argsort(flat[streams], kind="stable")]
    scaled_step = min(step, COARSEST)
    taken: list[tuple[int, int, float]] = []
    for lake in range(count):
        for attempt in range(CANDIDATES):
            key = subkey(seed, f"basin {lake} {attempt}")
            pick, size = (key & 0xFFFFFF) / 0x1000000, (key >> 24 & 0xFFFF) / 0x10000
            if lake % 2:
                pick, size = 0.9 + 0.095 * pick, 0.25 * size
            else:
                pick, size = 0.75 * pick, 1.0 if lake == 0 else size * size
            radius = (RADII[0] + (RADII[1] - RADII[0]) * size) * scale * (1 - 0.5 * attempt / CANDIDATES) / scaled_step
            cell = int(streams[int(pick * streams.size)])
            course = flow_path(receivers, cell, max(1, int(LENGTH * radius)))
            z, x = divmod(course[len(course) // 2], width)
            margin = int(1.5 * radius) + 1
            if radius < 2 or min(x, z, width - 1 - x, heights.shape[0] - 1 - z) < margin:
                continue
            if any((x - u) ** 2 + (z - v) ** 2 < (1.6 * (radius + r)) ** 2 for u, v, r in taken):
                continue
            around = slice(z - margin, z + margin), slice(x - margin, x + margin)
            if heights[around].min() <= 0 or (protected is not None and protected[around].max() > 0.5):
                continue
            fall = float(flat[cell] - flat[course[-1]])
            _subside(heights, course, radius, min((3 + 3 * size) * scale + 1.1 * fall, DEEPEST * scale), key)
            taken.append((x, z, radius))
            break
