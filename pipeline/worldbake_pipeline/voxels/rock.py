"""The rock under the soil, with its ores.

Ores would make every buried chunk different, and each would have to be made and compressed. So there are only a few
patterns of a whole column of chunks, and each column takes one by a hash of its position.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey, uniform
from worldbake_pipeline.recipe.life_definitions import Ore
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE
from worldbake_pipeline.voxels.scale import Scale

# Deepslate reaches this share of the way from bedrock to the sea's level.
DEEPSLATE = 1 / 3
PATTERNS = 24


class Rock(NamedTuple):
    patterns: Array  # block ids, [pattern, y, z·32 + x]
    key: int = 0

    def pattern_of(self, cx: Array, cz: Array) -> Array:
        return (uniform(self.key, cx, cz) * len(self.patterns)).astype(np.int64)


@kernel
def _add_veins(rock: Array, bottom: int, top: int, count: int, radius: float, block: int, key: int) -> None:
    """Set `count` lumps in one pattern, [y, z, x], between two heights.

    A small lump wraps around the sides. A large one stays away from them, since the cut would show.
    """
    inset = 0.0 if radius < 3 else min(0.7 * radius, 8.0)
    for vein in range(count):
        place, shape = scramble(key, vein, 0), scramble(key, vein, 1)
        x0, z0 = inset + fraction(place, 0) * (32 - 2 * inset), inset + fraction(place, 1) * (32 - 2 * inset)
        y0 = bottom + fraction(place, 2) * (top - bottom)
        wide, deep = 0.75 + 0.6 * fraction(shape, 0), 0.75 + 0.6 * fraction(shape, 1)
        wide, deep, tall = radius * wide, radius * deep, radius / (wide * deep)
        for y in range(max(int(y0 - tall), bottom), min(int(y0 + tall) + 1, top) + 1):
            for z in range(int(z0 - deep) - 1, int(z0 + deep) + 2):
                for x in range(int(x0 - wide) - 1, int(x0 + wide) + 2):
                    dist2 = ((x - x0) / wide) ** 2 + ((y - y0) / tall) ** 2 + ((z - z0) / deep) ** 2
                    if dist2 < 0.8 or (dist2 < 1.2 and dist2 < 0.8 + 0.4 * fraction(scramble(key, y, z * 32 + x), 0)):
                        rock[y, z & 31, x & 31] = block


def plain_rock(scale: Scale, block_ids: Mapping[str, int]) -> Rock:
    """Bedrock, deepslate and stone, without ores."""
    rock = np.full((1, scale.voxel_height, CHUNK * CHUNK), block_ids["stone"], BLOCK_TYPE)
    rock[:, : int(scale.sea_level * DEEPSLATE) + 1], rock[:, 0] = block_ids["deepslate"], block_ids["bedrock"]
    return Rock(rock)


def _depth_to_y(depth: float, scale: Scale) -> int:
    span = scale.sea_level - 1 if depth > 0 else scale.voxel_height - 1 - scale.sea_level
    return round(scale.sea_level - depth * span)


@functools.lru_cache(maxsize=1)
def rock_with_ores(
    seed: int, scale: Scale, ores: tuple[tuple[str, Ore], ...], palette: tuple[tuple[str, int], ...]
) -> Rock:
    """`ores` and `palette` are dictionary items, which are hashable, so the result is cached for the next region."""
    block_ids = dict(palette)
    patterns = plain_rock(scale, block_ids).patterns.repeat(PATTERNS, axis=0)
    for name, ore in ores:
        top, bottom = (_depth_to_y(depth, scale) for depth in ore.depth)
        veins, radius = ore.share * (top + 1 - bottom) * CHUNK**2 / ore.size, (3 * ore.size / (4 * np.pi)) ** (1 / 3)
        for number, pattern in enumerate(patterns.reshape(PATTERNS, -1, CHUNK, CHUNK)):
            count = int(veins * (number + 1)) - int(veins * number)  # a rare ore is in only some of the patterns
            _add_veins(pattern, bottom, top, count, radius, block_ids[ore.block], subkey(seed, f"ore {name} {number}"))
    return Rock(patterns, subkey(seed, "rock"))
