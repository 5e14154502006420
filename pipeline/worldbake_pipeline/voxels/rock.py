"""The rock under the soil: bedrock, a basement of deepslate, and the rock model's beds, with their ores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.voxels.beds import BedTable
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE
from worldbake_pipeline.voxels.ores import NO_VEINS, Veins, add_veins
from worldbake_pipeline.voxels.scale import Scale

# Deepslate reaches this share of the way from bedrock to the sea's level.
DEEPSLATE = 1 / 3
AREA = CHUNK * CHUNK


class Rock(NamedTuple):
    """Above the basement, the block at height y of a column is `beds[start + y]`."""

    window: Window
    starts: Array  # int32 [z, x]. A column off the window takes the nearest.
    beds: Array
    basement: Array  # the block at each y, up to the last that is the same everywhere
    voxel_height: int
    veins: Veins = NO_VEINS

    @property
    def tables(self) -> tuple[Any, ...]:
        """What `fill_rock` takes."""
        return self.window.x, self.window.z, self.starts, self.beds, self.basement, *self.veins

    def blocks_at(self, x: Array, y: Array, z: Array) -> Array:
        """The rock at world positions, without its ores."""
        (west, north, width, depth), last = self.window, len(self.basement) - 1
        beds = self.beds[self.starts[(z - north).clip(0, depth - 1), (x - west).clip(0, width - 1)] + y]
        return np.where(y > last, beds, self.basement[y.clip(0, last)])


def plain_rock(scale: Scale, block_ids: Mapping[str, int]) -> Rock:
    """Bedrock, deepslate and stone, without beds or ores."""
    basement = np.full(int(scale.sea_level * DEEPSLATE) + 1, block_ids["deepslate"], BLOCK_TYPE)
    basement[0], stone = block_ids["bedrock"], np.full(scale.voxel_height, block_ids["stone"], BLOCK_TYPE)
    return Rock(Window(0, 0, 1, 1), np.zeros((1, 1), np.int32), stone, basement, scale.voxel_height)


def bedded_rock(window: Window, starts: Array, table: BedTable, scale: Scale, block_ids: Mapping[str, int]) -> Rock:
    """`starts` is the table's for the window."""
    beds = np.array([block_ids[name] for name in table.model.blocks], BLOCK_TYPE)[table.rocks]
    return plain_rock(scale, block_ids)._replace(window=window, starts=starts, beds=beds)


@kernel
def fill_rock(tables: tuple[Any, ...], x0: int, y0: int, z0: int, levels: int, out: Array) -> None:
    """Fill the lowest `levels` of `out`, [y, z·32 + x], for the chunk whose corner is at (x0, y0, z0) in the world.

    `out` needs a 33rd level, which is spoilt.

    A chunk's columns are shifted against each other by a few blocks, so a level crosses few beds. Each is one select on
    vectors of bytes, which is several times as fast as looking every voxel up. Only a province's border needs that.
    """
    west, north, starts, beds, basement, ores, shapes = tables
    own, shifts, (depth, width) = np.empty(AREA, np.int32), np.empty(AREA, np.uint8), starts.shape
    for z in range(CHUNK if y0 + levels > len(basement) else 0):
        row = np.uint64(min(max(z0 + z - north, 0), depth - 1))
        if 0 <= x0 - west <= width - CHUNK:
            for x in range(CHUNK):
                own[np.uint64(z * CHUNK + x)] = starts[row, np.uint64(x0 - west + x)]
        else:
            for x in range(CHUNK):
                own[np.uint64(z * CHUNK + x)] = starts[row, np.uint64(min(max(x0 + x - west, 0), width - 1))]
    least = most = own[0]
    for place in range(AREA):
        least, most = min(least, own[place]), max(most, own[place])
    for place in range(AREA):
        shifts[place] = own[place] - least
    for level in range(levels):
        y, blocks = y0 + level, out[level]
        if y < len(basement):
            blocks.fill(basement[y])
        elif most - least > 255:
            for place in range(AREA):
                blocks[place] = beds[np.uint64(own[place] + y)]
        else:
            blocks.fill(beds[least + y])
            for shift in range(1, most - least + 1):
                block, first = beds[least + y + shift], np.uint8(shift)
                for place in range(AREA if block != beds[least + y + shift - 1] else 0):
                    below = blocks[place]
                    blocks[place] = block if shifts[place] >= first else below
    add_veins(ores, shapes, x0 // CHUNK, y0 // CHUNK, z0 // CHUNK, levels, out.reshape(-1))
