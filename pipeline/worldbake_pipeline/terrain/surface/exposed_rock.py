"""Ground that has lost its soil shows as rock."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel

# Centimetres of loose ground: at the first it is all rock, and from the second none shows.
BARE, COVERED = 14, 20


@kernel
def expose_rock(splat: Array, sediment: Array, water_kind: Array) -> Array:
    """A copy of `splat` in which grass and dirt give way to rock, on dry cells with thin soil."""
    out = splat.copy()
    for z in range(splat.shape[0]):
        for x in range(splat.shape[1]):
            if sediment[z, x] < COVERED and not water_kind[z, x]:
                for channel in range(2):
                    kept = splat[z, x, channel] * max(np.int64(sediment[z, x]) - BARE, 0) // (COVERED - BARE)
                    out[z, x, channel], out[z, x, 2] = kept, out[z, x, 2] + splat[z, x, channel] - kept
    return out
