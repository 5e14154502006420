"""Transverse dunes, with a long stoss slope and a slip face at the angle of repose."""

import math

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window

STOSS, LEE = math.tan(math.radians(12)), math.tan(math.radians(33))


def dune_field(seed: int, window: Window, wind: float, tallest: float) -> Array:
    """Float32 [z, x], from 0 between the dunes to 1 on the highest crests, which are `tallest` cells high.

    `wind` is where it comes from, in degrees clockwise from north. Noise in the phase bends the crests into crescents,
    and makes them fork and end.
    """
    wavelength, angle = tallest * (1 / STOSS + 1 / LEE), math.radians(wind)

    def noise(name: str, waves: float, octaves: int) -> Array:
        return fractal(subkey(seed, f"dune {name}"), window, max(waves * wavelength, 2), octaves, 0.4)

    south, east = np.ogrid[window.z : window.south, window.x : window.east]
    downwind = (south * math.cos(angle) - east * math.sin(angle)) / wavelength + 0.9 * noise("drift", 6, 2)
    sets: list[Array] = []
    for name in ("one", "other"):  # where two sets of crests cross, the higher one shows
        phase = ((downwind + 0.36 * noise(f"{name} bends", 1.25, 2) + 0.5 * len(sets)) % 1).astype(np.float32)
        stoss, lee = phase * np.float32(1 + STOSS / LEE), (1 - phase) * np.float32(1 + LEE / STOSS)
        sets.append(np.minimum(0.5 * (stoss + smoothstep(0, 1, stoss)), lee))
    first = smoothstep(-0.7, 0.7, noise("sets", 2.6, 2))
    return np.maximum(sets[0] * smoothstep(0, 0.8, first), sets[1] * smoothstep(1, 0.2, first))
