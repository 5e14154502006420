"""The rock model in whole blocks: the bed at height y of a column is entry `start + y` of one table."""

import functools
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.rock_model import PILE, ROCK_KEYS, RockModel, rock_model
from worldbake_pipeline.voxels.scale import Scale

BED_KEYS = f"{ROCK_KEYS} landscape.generated"  # what `bed_table` reads of a recipe
STARTS = 2 * PILE  # in each suite's part of the table. Another world's height of entries follows them.
SOFT = 0.6  # the most hardness of a bed that is cut back
CAP_HARDNESS, THINNEST_CAP = 0.85, 4  # the least hardness and the least blocks of a bed that can overhang it


class BedTable(NamedTuple):
    """The arrays are flat, with a part for each suite."""

    model: RockModel
    cells_per_block: float
    lift: float  # blocks from y to the height that the model takes
    rocks: Array  # uint8: an index into `model.blocks`
    to_cap: Array  # int16: blocks up to the base of the next thick, hard bed that lies on a soft one
    soft_under: Array  # int16: the thickness of that soft bed

    def starts(self, window: Window) -> Array:
        """Int32 [z, x]: each column's entry for y = 0."""
        offset, suite = self.model.structure(window)
        offset *= np.float32(1 / self.cells_per_block)
        offset += np.float32(self.lift + PILE)
        starts: Array = np.floor(offset, out=offset).astype(np.int32)
        starts &= STARTS - 1
        starts += suite * np.int32(len(self.rocks) // len(self.model.rocks))
        return starts


@functools.lru_cache(maxsize=2)
def beds_of_model(model: RockModel, cells_per_block: float, lift: float, voxel_height: int) -> BedTable:
    positions = np.floor((np.arange(STARTS + voxel_height) - PILE) * cells_per_block).astype(np.intp) & (PILE - 1)
    is_hard = (hardness := model.hardness[:, positions].ravel()) > SOFT
    entries = np.arange(len(is_hard))
    is_thick = np.lib.stride_tricks.sliding_window_view(hardness[1:] >= CAP_HARDNESS, THINNEST_CAP).all(axis=1)
    caps = np.append(np.flatnonzero(is_thick & ~is_hard[:-THINNEST_CAP]) + 1, len(is_hard))
    cap, last_hard = caps[caps.searchsorted(entries)], np.maximum.accumulate(np.where(is_hard, entries, -1))
    to_cap, soft = (blocks.clip(0, PILE).astype(np.int16) for blocks in (cap - entries, cap - 1 - last_hard[cap - 1]))
    return BedTable(model, cells_per_block, lift, model.rocks[:, positions].ravel(), to_cap, soft)


def bed_table(recipe: SizedRecipe, scale: Scale) -> BedTable:
    """Supplied land was not eroded from these beds, and its blocks may be very flat, so its beds take them as cubes."""
    if not recipe.landscape.generated:
        return beds_of_model(rock_model(recipe), 1.0, -scale.sea_level, scale.voxel_height)
    lift = scale.datum / scale.block_height - scale.sea_level
    return beds_of_model(rock_model(recipe), scale.block_height / recipe.cell_size, lift, scale.voxel_height)
