"""Randomness as a hash of the seed, a step's name and a position.

Nothing is drawn in sequence, so a value never depends on what was computed before it.
"""

import hashlib

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel


def subkey(seed: int, name: str) -> int:
    """Derive the key for one named use of a seed or key. It has 63 bits, so numba always types it as int64."""
    return int.from_bytes(hashlib.blake2b(f"{seed}/{name}".encode(), digest_size=8).digest()) >> 1


@kernel
def scramble(key: int, a: int, b: int) -> np.uint64:
    """64 well-mixed bits for a pair of integers, by the SplitMix64 finaliser.

    A weaker mix lines consecutive counters up, which shows as diagonal streaks in the terrain.
    """
    bits = np.uint64(key) + np.uint64(a) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(b) * np.uint64(0xC2B2AE3D27D4EB4F)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def fraction(bits: np.uint64, part: int) -> np.float32:
    """One of the four 16-bit parts of `bits`, as a number in [0, 1)."""
    return np.float32((bits >> np.uint64(16 * part)) & np.uint64(0xFFFF)) * np.float32(1 / 65536)


def uniform(key: int, a: Array, b: Array) -> Array:
    """A number in [0, 1) for each pair from two arrays of integers that broadcast. It mixes as `scramble` does."""
    first, second = (np.asarray(values).astype(np.uint64) for values in (a, b))
    bits = np.uint64(key) + first * np.uint64(0x9E3779B97F4A7C15) + second * np.uint64(0xC2B2AE3D27D4EB4F)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (bits >> np.uint64(40)).astype(np.float32) * np.float32(2**-24)
