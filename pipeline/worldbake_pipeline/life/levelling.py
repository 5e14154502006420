"""Beaches at full resolution, where the environment asks for them."""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel

BEACH_SAND = np.float32(2.1)  # metres
ZERO, ONE = np.float32(0), np.float32(1)


@inlined
def _smoothstep(low: float, high: float, value: np.float32) -> np.float32:
    t = min(max((value - np.float32(low)) * np.float32(1 / (high - low)), ZERO), ONE)
    return t * t * (np.float32(3) - t - t)


@kernel
def lower_beaches(ground: Array, base: Array, beach: Array, grain: np.float32) -> Array:
    """A copy of `ground`, in metres, that slopes gently to the shore. Only land changes, by its `base`."""
    out = np.empty_like(ground)
    for z in range(ground.shape[0]):
        for x in range(ground.shape[1]):
            height, land, shore = ground[z, x], base[z, x], min(max(beach[z, x], ZERO), ONE)
            sand = min(land, grain * (np.float32(1.5) - np.float32(1.4) * shore))
            out[z, x] = height + (_smoothstep(0, 0.45, shore) if land > ZERO else ZERO) * (sand - height)
    return out


@kernel
def lay_beaches(soil: Array, beach: Array, slopes: Array) -> None:
    """Deepen `soil`, in place, to sand on the beaches."""
    for z in range(soil.shape[0]):
        for x in range(soil.shape[1]):
            soil[z, x] += (
                (BEACH_SAND - soil[z, x]) * _smoothstep(0.1, 0.3, beach[z, x]) * _smoothstep(0.16, 0.06, slopes[z, x])
            )
