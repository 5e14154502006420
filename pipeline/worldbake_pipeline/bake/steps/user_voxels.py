"""The voxels that users' steps place. Their columns count as altered, as those of an edit do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.voxels.blocks import SOURCE
from worldbake_pipeline.voxels.runs import NO_RUNS, VoxelRuns, unpack_runs, voxel_runs

# What a user's step writes in order to place voxels, and what it may read besides layers.
VOXELS_KEY, TOPS = "voxels", ("ground_top", "water_top")
PLACED, PLANTED = "placed:", "planted:"  # before a step's name, the table's values that say what it has altered
PLACED_ORDER = 50  # a `paint_order` after all the built-in ones
SQUARE = 64  # cells across the squares in which the settle stage looks for fluid to move
MAX_COORDINATE = 1 << 31


@dataclass(frozen=True)
class Voxels:
    """Voxels of one block, such as `oak_stairs[facing=east]`, `air` or a fluid's source, for a `Step` to place.

    `x`, `y` and `z` are world positions: whole numbers, or arrays of them that broadcast. With `top`, each is a
    column from `y` up to that.
    """

    block: str
    x: Any
    y: Any
    z: Any
    top: Any = None


def _checked(voxels: Voxels) -> list[Array]:
    given = {"x": voxels.x, "y": voxels.y, "z": voxels.z, "top": voxels.y if voxels.top is None else voxels.top}
    try:
        arrays = dict(zip(given, np.broadcast_arrays(*given.values()), strict=True))
    except ValueError:
        raise InputError("x, y, z and top: must be numbers, or arrays that broadcast together") from None
    for axis, values in arrays.items():
        if values.size and (values.dtype.kind not in "iu" or np.abs(values.astype(float)).max() > MAX_COORDINATE):
            raise InputError(f"{axis}: must be whole numbers (got {values.dtype}). Use .astype(int).")
    return list(arrays.values())


def _runs_of(voxels: Voxels, window: Window, palette: BlockIds, fluids: Iterable[str]) -> VoxelRuns:
    block, state = palette.require(str(voxels.block))
    x, y, z, top = _checked(voxels)
    placed = voxel_runs(window, x, y, z, block, state, top)
    return placed._replace(runs=placed.runs | SOURCE * (palette.names[block] in fluids))


def placed_runs(placed: object, window: Window, palette: BlockIds, fluids: Iterable[str]) -> VoxelRuns:
    """Check what a step has returned as its voxels. Of two in one place, the later stays."""
    listed = [placed] if isinstance(placed, Voxels) else placed
    if not isinstance(listed, list | tuple) or not all(isinstance(one, Voxels) for one in listed):
        raise InputError(f"must be a list of worldbake.Voxels (got {placed!r:.60})")
    parts = [_runs_of(one, window, palette, fluids)[1:] for one in listed]
    return VoxelRuns(window, *map(np.concatenate, zip(*parts, strict=True))) if parts else NO_RUNS


def altered_columns(changes: Iterable[VoxelRuns | Array], region: Window) -> Array:
    """The layer `altered` of a region, from the runs that users' steps placed and bool maps of where they planted."""
    altered = np.zeros(region.shape, np.uint8)
    for change in changes:
        if isinstance(change, np.ndarray):
            altered |= change
            continue
        x, z, *_ = unpack_runs(change)
        inside = region.holds(x, z)
        altered[z[inside] - region.z, x[inside] - region.x] = 1
    return altered


def altered_squares(altered: Array, region: Window) -> list[Window]:
    squares = region.tiles(SQUARE) if altered.any() else ()
    return [square for square in squares if altered[square.within(region)].any()]
