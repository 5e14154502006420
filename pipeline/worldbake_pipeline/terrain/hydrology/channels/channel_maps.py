"""The maps that a window's river segments give."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.channels.banks import burn_banks
from worldbake_pipeline.terrain.hydrology.stream_burning import VALLEY_WIDTH, burn_water


def burn_channels(segments: Array, window: Window, ground: Array, cell_size: float, freeboard: float) -> Array:
    """Draw the segments over a window, as nine maps: float32 [9, z, x].

    `ground` is the window's heights, and `freeboard` the height of a bank above its water, both in metres.

    - 0: the rivers' surface in metres, or inf where there is none.
    - 1: their depth in metres.
    - 2 and 3: the metres to cut from the ground, and to add to it.
    - 4 and 5: weighted sums of the current east and south, in metres a second.
    - 6: the sum of those weights.
    - 7: the alluvium of beds and bars, or 0.
    - 8: positive in rapids, where a boulder would block neither the river's line nor its banks.
    """
    out = np.zeros((9, *window.shape), np.float32)
    out[0] = np.inf
    noise = fractal(subkey(0, "banks"), window, 13, 2 * bool(segments[:, VALLEY_WIDTH].any()), 0.6)
    burn_water(segments, window.x, window.z, cell_size, out)
    burn_banks(segments, window.x, window.z, cell_size, freeboard, ground, noise, out)
    return out


def current_map(rivers: Array) -> Array:
    """The `current` layer from `burn_channels`: uint8 [z, x, 2], east and south, as 128 + 127 · (m/s) / 4."""
    current, cells = np.full((rivers[0].size, 2), 128, np.uint8), np.flatnonzero(rivers[0] < np.inf)
    for axis in range(2):
        current[cells, axis] = np.rint(128 + 127 / 4 * rivers[4 + axis].ravel()[cells] / rivers[6].ravel()[cells])
    return current.reshape(*rivers.shape[1:], 2)
