"""The column layout: 16 × 512 × 16 voxels at index (x·512 + y)·16 + z, as block ids and then as water_meta."""

from typing import Annotated

import numpy as np
import scipy
from pydantic import Field

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.export.common.mappings import built_in_mapping, host_blocks, merge_mapping, user_documents
from worldbake_pipeline.export.common.voxels import UNMAPPED, HostVoxels
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import MappingSettings
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.voxels.blocks import SOURCE

SIDE, HEIGHT = 16, 512


class ColumnMapping(Settings):
    blocks: dict[str, Annotated[int, Field(ge=0, lt=UNMAPPED)]]


def encode_column(world: World, cx: int, cz: int, changes: MappingSettings | None) -> bytes:
    """Encode a column that overlaps the world. Cells past the edge are air.

    Every source uses up some of such a host's update budget, so only one that touches flowing water is sent as a
    source. The rest is still water, with a water_meta of 0.
    """
    named = merge_mapping(ColumnMapping, built_in_mapping("columns"), user_documents(changes)).blocks
    ids = host_blocks(world, named)

    def block_id(block: str, level: int) -> int | None:
        """A fluid that the layout lacks becomes its fallback at a source, and air where it flows."""
        return ids["air"] if block in ids and block not in named and 0 < level < SOURCE else ids.get(block)

    whole, area = Window(0, 0, *world.size), Window(cx * SIDE, cz * SIDE, SIDE, SIDE)
    inside, around = area.clipped(whole), area.grown(1).clipped(whole)
    voxels, coverage = HostVoxels(world, "the column layout", block_id), regions_of(world).coverage
    coverage.require(inside)
    if (ceiling := max(map(voxels.ceiling, parts := coverage.parts(around)))) > HEIGHT:
        raise InputError(f"column: ({cx}, {cz}) has blocks above y={HEIGHT - 1}, the top of the column layout")
    out = np.zeros((2, HEIGHT, SIDE, SIDE), np.uint8)
    blocks, levels = out[0, :ceiling], out[1, :ceiling, *inside.within(area)]
    voxels.fill(inside, blocks, area)

    meta = np.zeros((ceiling, *around.shape), np.uint8)
    fluids = HostVoxels(world, "", lambda block, level: level * (block in named))
    for part in parts:
        fluids.fill(part, meta, around)
    meta *= scipy.ndimage.binary_dilation((meta > 0) & (meta < SOURCE))
    levels[...] = meta[(slice(None), *inside.within(around))]
    return out.transpose(0, 3, 1, 2).tobytes()
