"""Lake basins. Rivers leave no depressions, so each lake has something that dams its valley. Heights are in cells.

- Mostly it is a sill: a hard bed or a fault that crosses the valley, behind which the floor is scoured or has
  sunk. That keeps the relief that it lowers, so the water backs up the side valleys.
- Under steep walls it is a landslide, which leaves a scar on one side and its debris across the floor.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import ahead
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.flow_routing import flow_path, main_donors
from worldbake_pipeline.grids.focal import square_max
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.geology.rock_model import RockModel
from worldbake_pipeline.terrain.landscape.sediment import spread

# The radius of a basin in world cells, from a tarn to a lowland lake.
RADII = (34.0, 100.0)
# How many cells up its valley a basin runs for each cell of its radius.
LENGTH = 1.9
COARSEST = 32  # on a grid of a larger step, basins grow with it, or none would span enough of its cells
CANDIDATES = 60
DEEPEST = 18.0
LOW_SILL, HIGH_SILL, LANDSLIDE = range(3)
KINDS = LOW_SILL, HIGH_SILL, LANDSLIDE, LOW_SILL  # in turn
LIKELY = 0.12  # the share of the streams' cells, best first, at which a dam of each kind may stand
UPLAND = 0.22  # of the peak's height, from which a sill is a high one
NAVIGABLE = 0.3  # of the largest river's area: no dam stands where more drains, so boats get far inland
DEBRIS_SLOPE = 0.2


class Valleys(NamedTuple):
    """Flat arrays over the grid."""

    receivers: Array
    area: Array  # in world cells
    sills: Array  # from 0 to 1: how well the rock would hold a lake just upstream


def find_valleys(model: RockModel, heights: Array, receivers: Array, area: Array, step: int) -> Valleys:
    def third_donors() -> Array:
        donors = main_donors(receivers, area)
        return donors[donors[donors]]

    donors, structure = ahead(third_donors), model.structure(Window.from_shape(heights.shape), step)
    hardness, upstream = model.hardness_at(structure, heights), donors()
    faults = np.abs(structure.offset - blur(structure.offset, 1)).ravel() / np.float32(0.1 * model.bed_spacing)
    return Valleys(receivers, area, np.maximum(hardness.ravel() - hardness.ravel()[upstream], faults).clip(0, 1))


def _sink_floor(heights: Array, course: list[int], radius: float, depth: float, key: int) -> None:
    """In place, lower the valley's floor along `course`, flat indices from its sill up. `radius` is in grid cells."""
    rows, columns = np.divmod(course, heights.shape[1])
    box = Window(int(columns.min()), int(rows.min()), int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1)
    grid = Window.from_shape(heights.shape)
    box = box.grown(int(1.5 * radius) + 1).clipped(grid)
    along = np.zeros(box.shape, np.float32)
    along[rows - box.z, columns - box.x] = np.linspace(0.01, 1, len(course))
    distance, nearest = nearest_true(along > 0)
    distance = distance.astype(np.float32) / np.float32(radius)
    distance *= 1 + 0.33 * np.clip(fractal(key, box, radius * 0.8, 4, 0.6), -1, 1)
    ground, passes = heights[box.within(grid)], int(min(radius * radius / 12, 120)) + 1
    # Spurs sink less and side valleys more, even where the relief is low. The valley's walls stay where they are.
    spurs = blur(np.ascontiguousarray(ground), passes // 8 + 1)  # the least of them would make a crumbly shore
    spurs -= blur(spurs, passes)
    spurs /= np.abs(spurs[distance < 1]).mean() + np.float32(1e-3)
    resistance = 0.75 * spurs / (1 + np.abs(spurs))
    distance *= 1 + 0.5 * resistance
    floor = smoothstep(4 * depth, 0, ground - heights.flat[course[0]])
    behind = smoothstep(0.05, 0.4, blur(along.take(nearest), passes // 4 + 1))
    ground -= np.float32(depth) * smoothstep(1, 0, distance) * (1 - resistance) * floor * behind


def _slide(heights: Array, cell: int, radius: float, depth: float, step: int, key: int) -> None:
    """In place, tear a bowl out of the highest side of a valley, and let its debris come to rest below."""
    grid, (z, x) = Window.from_shape(heights.shape), divmod(cell, heights.shape[1])
    box = Window(x, z, 1, 1).grown(int(1.5 * radius) + 1).clipped(grid)
    ground, (south, east) = heights[box.within(grid)], np.ogrid[box.z - z : box.south - z, box.x - x : box.east - x]
    top = np.unravel_index(np.argmax(np.where(np.hypot(east, south) < 0.6 * radius, ground, -np.inf)), ground.shape)
    apart = np.hypot(east - east[0, top[1]], south - south[top[0], 0]) / (0.5 * radius)
    apart *= 1 + 0.3 * fractal(key, box, max(0.5 * radius, 2), 3)
    scar = (depth * (1 - apart * apart).clip(0)).astype(np.float32)
    heap = smoothstep(0.3 * radius + 1, 0, np.hypot(east, south).astype(np.float32))
    debris, rock = heap * (scar.sum() / heap.sum()), ground - scar
    spread(rock, debris, np.full(box.shape, DEBRIS_SLOPE * step, np.float32), int(2 * radius))
    ground[:] = rock + debris * (1 + 0.08 * fractal(key + 1, box, 4, 2))  # it is hummocky


def _likely(seed: int, streams: Array, scores: Array, share: float) -> Array:
    order = np.argsort(-(scores + 0.05 * uniform(seed, streams, np.zeros_like(streams))), kind="stable")
    return streams[order[: int(share * streams.size) + 1]]


def dam_valleys(
    seed: int, heights: Array, valleys: Valleys, step: int, count: int, scale: float, protected: Array | None
) -> None:
    """Make up to `count` basins in `heights`, [z, x], in place.

    `scale`, up to 1, shrinks them. None is put near a cell where `protected`, [z, x], is over 0.5.
    """
    (receivers, area, sills), flat, width = valleys, heights.ravel(), heights.shape[1]
    streams = np.flatnonzero((area > 4000 * scale**2) & (area < NAVIGABLE * area.max()) & (flat > 1.5 * scale))
    if not streams.size:
        return
    scaled_step, donors, above = min(step, COARSEST), main_donors(receivers, area), streams
    reach = max(round(RADII[0] * scale / scaled_step), 1)
    for _ in range(reach):
        above = donors[above]
    gentle = 1 / (1 + (flat[above] - flat[streams]).clip(0) / (4 * scale))
    walls = (square_max(heights, reach + 1).ravel()[streams] - flat[streams]) / (RADII[0] * scale)
    is_high, held = flat[streams] > UPLAND * flat.max(), gentle * (0.3 + sills[streams])
    scores = {LOW_SILL: held, HIGH_SILL: gentle * (1 + sills[streams]) + 2 * is_high, LANDSLIDE: gentle * (walls > 0.4)}
    shares = {LOW_SILL: LIKELY, HIGH_SILL: 2 * LIKELY * float(is_high.mean()), LANDSLIDE: LIKELY}
    sites = {kind: _likely(seed, streams, score, shares[kind]) for kind, score in scores.items()}
    taken: list[tuple[int, int, float]] = []
    for lake in range(count):
        kind = KINDS[lake % len(KINDS)]
        for attempt in range(CANDIDATES):
            key = subkey(seed, f"basin {lake} {attempt}")
            pick, size = (key & 0xFFFFFF) / 0x1000000, (key >> 24 & 0xFFFF) / 0x10000
            size = 0.25 * size if kind != LOW_SILL else 1.0 if lake == 0 else size * size
            radius = (RADII[0] + (RADII[1] - RADII[0]) * size) * scale * (1 - 0.5 * attempt / CANDIDATES) / scaled_step
            course = flow_path(donors, int(sites[kind][int(pick * sites[kind].size)]), int(LENGTH * radius))
            z, x = divmod(course[0 if kind == LANDSLIDE else len(course) // 2], width)
            margin = int(1.5 * radius) + 1
            if radius < 2 or min(x, z, width - 1 - x, heights.shape[0] - 1 - z) < margin:
                continue
            if any((x - u) ** 2 + (z - v) ** 2 < (1.6 * (radius + r)) ** 2 for u, v, r in taken):
                continue
            around = slice(z - margin, z + margin), slice(x - margin, x + margin)
            if heights[around].min() <= 0 or (protected is not None and protected[around].max() > 0.5):
                continue
            fall = float(flat[course[len(course) // 2]] - flat[course[0]])
            depth = min((4 + 4 * size) * scale + 1.1 * fall, DEEPEST * scale)
            # A landslide needs a high wall, and on a coarse grid it would be a cell or two.
            is_walled = heights[around].max() - flat[course[0]] > 0.8 * radius * scaled_step
            if kind == LANDSLIDE and radius >= 6 and is_walled:
                _slide(heights, course[0], radius, 1.3 * depth, scaled_step, key)
            else:
                _sink_floor(heights, course, radius, depth, key)
            taken.append((x, z, radius))
            break
