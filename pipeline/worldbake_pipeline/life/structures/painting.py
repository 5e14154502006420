"""Structures as voxel runs, with their foundations. Nothing is painted that would set water moving."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.blueprint import LEAVE
from worldbake_pipeline.life.structures.placed import Placed, near
from worldbake_pipeline.voxels.blocks import level_of
from worldbake_pipeline.voxels.runs import COLUMN, NO_RUNS, VoxelRuns, pack_runs, run_voxels

WATER_REACH = 2  # a Manhattan distance: a game's water leaks past the corners of a thinner bank
SEAL = 3  # blocks of ground that stay under a bed
DRY_BED = np.int16(4096)
SIDES = scipy.ndimage.generate_binary_structure(2, 1)
NEAR_WATER = scipy.ndimage.iterate_structure(SIDES, WATER_REACH)


class Voxel(NamedTuple):
    """What a blueprint's block is in one world."""

    block: int
    level: int  # of a fluid
    state: int
    holds_water: bool


def _near_water(ground: Array, water: Array, y: Array) -> tuple[Array, Array]:
    """Bool [y, z, x]: the voxels that must hold water back, and those at a fall, which must not change at all."""

    def highest(values: Array, shape: Array) -> Array:
        return np.asarray(scipy.ndimage.maximum_filter(values, footprint=shape, mode="nearest"))

    bed = -highest(-np.where(water >= 0, ground, DRY_BED), NEAR_WATER)
    lowest, top = -highest(-np.where(water >= 0, water, DRY_BED), SIDES), highest(water, SIDES)
    holding = (bed - SEAL < y) & (y <= highest(water, NEAR_WATER))
    return holding, (water >= 0) & (lowest < top) & (lowest <= y) & (y <= top)


def _near_pools(pools: VoxelRuns, area: Window, bottom: int, height: int) -> Array | None:
    """Bool [y, z, x]: the voxels in or beside the caves' fluids, if any are near. Their runs are sorted."""
    band = slice(*pools.runs.searchsorted([(x - pools.window.x) << COLUMN for x in (area.x, area.east)]))
    x, y, z, *_ = run_voxels(VoxelRuns(pools.window, pools.runs[band]), area)
    if not (inside := (bottom - 1 <= y) & (y <= bottom + height)).any():
        return None
    wet = np.zeros((height + 2, *area.shape), np.bool_)
    wet[y[inside] - bottom + 1, z[inside] - area.z, x[inside] - area.x] = True
    return np.asarray(scipy.ndimage.binary_dilation(wet)[1:-1])


def _with_foundation(one: Placed, part: Window, ground: Array) -> tuple[Array, int]:
    """A part of a structure's cells, and their lowest y. One past the palette's last number is the foundation."""
    cells = one.blueprint.cells[:, *part.within(one.window)]
    if one.foundation is None:
        return cells.copy(), one.y
    lowest = (cells[: one.floor + 1] != LEAVE).argmax(axis=0)
    is_solid = np.array([text not in ("", "air") for text in one.blueprint.palette])
    bears = is_solid[np.take_along_axis(cells, lowest[None], 0)[0]]
    bottom = int(ground[bears].min(initial=one.y - 1)) + 1
    cells = np.concatenate([np.zeros((one.y - bottom, *part.shape), cells.dtype), cells])
    y = np.arange(bottom, bottom + len(cells))[:, None, None]
    cells[bears & (ground < y) & (y < one.y + lowest)] = len(is_solid)
    return cells, bottom


def _runs(cells: Array, voxels: Array, x: int, y: int, z: int) -> tuple[Array, Array]:
    """Run-length encode each column of cells whose corner is (x, y, z). `voxels` has a `Voxel` for each number."""
    row, column = np.nonzero(cells.any(axis=0))
    columns = np.zeros((len(row), len(cells) + 2), cells.dtype)
    columns[:, 1:-1] = cells[:, row, column].T
    which, first = np.nonzero(columns[:, 1:] != columns[:, :-1])
    numbers, last = columns[which, first + 1], np.roll(first, -1) - 1
    which, first, last, numbers = (values[numbers != LEAVE] for values in (which, first, last, numbers))
    block, level, state, _ = voxels[numbers].T
    return pack_runs(x + column[which], z + row[which], y + first, y + last, block, level), state.astype(np.uint8)


def paint_structures(
    placed: Sequence[Placed],
    maps: Mapping[str, Array],
    hollows: VoxelRuns,
    window: Window,
    voxel_height: int,
    voxel_of: Callable[[str], Voxel],
) -> VoxelRuns:
    """`maps` holds `ground_top` and `water_top`. A later structure is painted over an earlier one."""
    if not (placed := [one for one in near(placed, window, 0) if not one.is_listing]):
        return NO_RUNS
    pools, runs = VoxelRuns(hollows.window, np.sort(hollows.runs[level_of(hollows.runs) > 0])), []
    for one in placed:
        part = one.window.clipped(window)
        area = part.grown(WATER_REACH).clipped(window)
        (ground, water), inner = (
            (maps[f"{top}_top"][area.within(window)] for top in ("ground", "water")),
            part.within(area),
        )
        texts = "air", *one.blueprint.palette[1:], one.foundation or "air"
        voxels = np.array([voxel_of(text) for text in texts], np.int64)
        cells, bottom = _with_foundation(one, part, ground[inner])
        y = np.arange(bottom, bottom + len(cells))[:, None, None]
        cells[((y < 1) | (y >= voxel_height)).ravel()] = LEAVE
        if one.is_tree:  # it neither digs nor dams
            cells[(y <= np.maximum(ground, water)[inner]) & (y > one.y + (one.sunk or 0) - 1)] = LEAVE
        if water.max() >= bottom:
            holding, falling = (mask[:, *inner] for mask in _near_water(ground, water, y))
            cells[falling | (holding & (voxels[:, -1] == 0)[cells])] = LEAVE
        if bottom <= ground.max() and (wet := _near_pools(pools, area, bottom, len(cells))) is not None:
            cells[wet[:, *inner]] = LEAVE
        runs.append(_runs(cells, voxels, part.x - window.x, bottom, part.z - window.z))
    return VoxelRuns(window, *map(np.concatenate, zip(*runs, strict=True)))


def open_to_fluids(one: Placed, voxel_of: Callable[[str], Voxel]) -> tuple[Array, Array, Array]:
    """The x, y and z of the voxels into which a structure's own fluids might flow."""
    blocks = [voxel_of(text or "air") for text in one.blueprint.palette]
    if not any(block.level for block in blocks):
        return np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64)
    voxels, cells = np.array(blocks, np.int64), np.pad(one.blueprint.cells, 1)
    y, z, x = np.nonzero(scipy.ndimage.binary_dilation((voxels[:, 1] > 0)[cells]) & (voxels[:, -1] == 0)[cells])
    return x + one.x - 1, y + one.y - 1, z + one.z - 1
