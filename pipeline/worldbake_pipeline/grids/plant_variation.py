"""Each plant's shape and rotation. Both are hashed from its cell, so a world need not store them.

Stored worlds rely on these numbers: never change them.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.randomness import scramble, subkey

# Shapes that a species has, from the smallest to the largest.
SHAPES = 12


def variant_key(seed: int) -> int:
    return subkey(seed, "looks")


@inlined
def plant_variant(key: int, x: int, z: int) -> tuple[int, int]:
    """A plant's shape, below `SHAPES`, and its rotation about the vertical, in 65,536ths of a circle."""
    bits = np.int64(scramble(key, x, z) >> np.uint64(32))
    return int((bits & 0xFFFF) * SHAPES >> 16), int(bits >> 16)


@kernel
def plant_variants(key: int, xs: Array, zs: Array) -> Array:
    """`plant_variant` for each of some cells, as int64 [cell, 2]."""
    out = np.empty((xs.size, 2), np.int64)
    for index in range(xs.size):
        out[index, 0], out[index, 1] = plant_variant(key, xs[index], zs[index])
    return out
