"""Where a player starts: under open sky on a level, dry plot, near trees and fresh water, and toward the middle."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.focal import focal_any, focal_min
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, RIVER
from worldbake_pipeline.voxels.scale import world_scale

MAX_SAMPLES = 512  # along a side
MAX_TRIES = 16
PLOT = 17  # cells a side, with the spawn in the middle
MAX_RISE = 2  # blocks from a plot's lowest column to its highest
NEAR_TREES, NEAR_WATER = 16, 32  # cells
SEARCH_RADIUS = 56  # cells around a promising place whose voxels are read
WOODED = 64  # of the trees' 255 in the layer `vegetation`
# Penalties. Each block of excess rise also costs 3, and a lack of trees or water up to 4 and 2.
WET, COVERED, DAMP = 1000, 100, 20

Candidate = tuple[float, tuple[int, int, int]]  # its penalty, and its x, y and z


def _rise(tops: Array, side: int) -> Array:
    return -focal_min(-tops, side // 2) - focal_min(tops, side // 2)


def _distance_penalty(wanted: Array, near: float) -> Array:
    """0 within `near` samples of a true one in `wanted`, rising to 2 beyond."""
    if not wanted.any():
        return np.full(wanted.shape, 2.0)
    return (distance_to(wanted) / near - 1).clip(0, 2)


def _top(mask: Array) -> Array:
    """The y of the highest true voxel in each column of a [y, z, x] mask, or 0."""
    return np.where(mask.any(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0), 0)


def _best_candidate(world: World, area: Window, trees: bool, water: bool) -> Candidate:
    """The best column of an area, judged by its voxels, since those include edits and cave mouths."""
    table, blocks = block_table(world.manifest), world.read("blocks", *area)
    top = _top(blocks > 0)
    blocks = blocks[: top.max() + 1]
    ground, kind = _top(table.terrain[blocks]), world.read("water_kind", *area)
    wet = _top((table.kinds == "fluid")[blocks]) > ground
    sunken = ground < world_scale(world.manifest).top_blocks(world.read("height", *area)) - 1
    border = np.pad(np.zeros_like(wet), 1, constant_values=True)  # a plot must lie wholly in the area
    penalty = (
        WET * wet
        + COVERED * ((top > ground) | focal_any(sunken, 2))
        + DAMP * focal_any(wet, PLOT // 2)
        + DAMP * focal_any(border, PLOT // 2)[1:-1, 1:-1]
        + 0.5 * focal_any(top > ground + 1, 3)  # a clearing is better than a gap between bushes
        + 3.0 * (_rise(ground, PLOT) - MAX_RISE).clip(0)
    )
    if trees:
        penalty += 2 * _distance_penalty((table.kinds == "wood")[blocks].sum(axis=0) > 2, NEAR_TREES)
    if water:
        penalty += _distance_penalty(np.isin(kind, (LAKE, RIVER)), NEAR_WATER)
    # Break ties by the distance to a worse place.
    clearance = distance_to(penalty > penalty.min())
    z, x = map(int, np.unravel_index(clearance.argmax(), clearance.shape))
    return float(penalty[z, x]), (area.x + x, int(top[z, x]) + 1, area.z + z)


def find_spawn(world: World, window: Window) -> tuple[int, int, int]:
    """The spawn's (x, y, z): the air above a column's top block. With no land, it is above the water."""
    step = 1 << ((max(window.shape) - 1) // MAX_SAMPLES).bit_length()
    kind, height = (world.read(name, *window, step=step) for name in ("water_kind", "height"))
    fresh, side = np.isin(kind, (LAKE, RIVER)), max(PLOT // step | 1, 3)
    rows, columns = np.indices(kind.shape)
    rise = _rise(height, side) / world.block_height * PLOT / (side * step)
    cost = np.hypot(rows / kind.shape[0] - 0.5, columns / kind.shape[1] - 0.5) + (rise - MAX_RISE + 0.5).clip(0)
    cost += WET * (kind != DRY) + _distance_penalty(fresh, max(NEAR_WATER / step, 1))
    if step < PLOT:
        cost += DAMP * focal_any(kind != DRY, side // 2)
    trees = "plants" in world.layers and bool(world.read("plants", *window, step=step).any())
    if trees:
        wooded = world.read("vegetation", *window, step=step)[..., 1] >= WOODED
        cost += _distance_penalty(wooded, max(NEAR_TREES / step, 1))

    corner, apart, tried = window.snapped(step), max(SEARCH_RADIUS // step, 2), list[Candidate]()
    while len(tried) < MAX_TRIES and np.isfinite(cost.min()) and not (tried and tried[-1][0] == 0):
        row, column = map(int, np.unravel_index(np.argmin(cost), cost.shape))
        cost[(abs(rows - row) < apart) & (abs(columns - column) < apart)] = np.inf
        x = min(corner.x + column * step + step // 2, window.east)
        z = min(corner.z + row * step + step // 2, window.south)
        area = Window(max(x, window.x), max(z, window.z), 1, 1).grown(SEARCH_RADIUS).clipped(window)
        tried.append(_best_candidate(world, area, trees, bool(fresh.any())))
    return min(tried)[1]
