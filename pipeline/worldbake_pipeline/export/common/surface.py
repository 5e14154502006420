"""One weight for each of the seven materials, as hosts take them."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.recipe.features.drawn import MATERIALS


@kernel
def material_weights(splat: Array, sediments: Array) -> Array:
    """Uint8 [material, z, x] in the order of `MATERIALS`, from the `splat` and `splat2` layers.

    Sand, mud and gravel keep their weights, and the four of `splat` share the rest. The running totals are rounded, not
    the weights, so that the sum stays 255.
    """
    out = np.empty((len(MATERIALS), splat.shape[0], splat.shape[1]), np.uint8)
    for z in range(splat.shape[0]):
        for x in range(splat.shape[1]):
            bare = 255
            for channel in range(3):
                out[4 + channel, z, x] = covered = min(int(sediments[z, x, channel]), bare)
                bare -= covered
            total, given = 0, 0
            for channel in range(4):
                total += splat[z, x, channel]
                share = (total * bare + 127) // 255
                out[channel, z, x], given = share - given, share
    return out
