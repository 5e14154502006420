"""A voxel's block id, fluid level and variant (its `block_state`): their widths, and how they pack into one state.

A block id indexes the world's palette. The functions take integers or arrays, and kernels can call them too.
This module imports nothing of the engine, so any package may use it.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

BLOCK_TYPE = np.uint8
BLOCK_BITS = 8 * np.dtype(BLOCK_TYPE).itemsize
BLOCK_IDS = 1 << BLOCK_BITS  # the length of a table that a block id indexes
NO_BLOCK = BLOCK_IDS - 1  # reserved, as for what lies outside the world
MAX_PALETTE = NO_BLOCK

# The values of `water_meta`: 0 is no fluid, and 1 to 7 are flowing levels.
FALLING, SOURCE = 7, 8
LEVEL_BITS = 4
LEVELS = 1 << LEVEL_BITS  # the length of a table that a level indexes

STATE_BITS = BLOCK_BITS + LEVEL_BITS
STATE_MASK = (1 << STATE_BITS) - 1


@register_jitable  # type: ignore[untyped-decorator]
def state_of(block: Any, level: Any) -> Any:
    """An array of blocks must be of a type that holds `STATE_BITS`."""
    return block << LEVEL_BITS | level


@register_jitable  # type: ignore[untyped-decorator]
def block_of(state: Any) -> Any:
    return state >> LEVEL_BITS & (BLOCK_IDS - 1)


@register_jitable  # type: ignore[untyped-decorator]
def level_of(state: Any) -> Any:
    return state & (LEVELS - 1)


@register_jitable  # type: ignore[untyped-decorator]
def with_variant(state: Any, variant: Any) -> Any:
    """The fluid rule never sees a variant, and a cell that it changes has none."""
    return variant << STATE_BITS | state


@register_jitable  # type: ignore[untyped-decorator]
def variant_of(state: Any) -> Any:
    return state >> STATE_BITS
