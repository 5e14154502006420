"""The game's generator, v7: its settings, and the height of the land that it will make.

Games switch off their biomes, mobs and other dimensions under `singlenode`, so even a walled world uses v7, with its
ground sunk under ours. The heights follow the engine's documented value noise, and tests compare them with its maps.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.export.luanti.layout import CHUNK_SIZE, MAPCHUNK, WATER_LEVEL

SKY = 528  # no mountain of v7's is higher
RIVER_WIDTH, RIVER_BED = 0.2, -17  # in units of `ridge_uwater`, and the y under which no channel is cut
# The mountains' noise is hardly ever larger than this, and hardly ever changes faster from a node to the one above it.
DENSEST, STEEPEST = 1.4, 0.03


class Noise(NamedTuple):
    offset: float
    scale: float
    spread: float
    vertical_spread: float
    seed: int
    octaves: int
    persistence: float

    def setting(self) -> str:
        spread = f"({self.spread}, {self.vertical_spread}, {self.spread})"
        return f"{self.offset}, {self.scale}, {spread}, {self.seed}, {self.octaves}, {self.persistence}, 2.0"


# The engine's defaults. They are written to the map, so that no server's own settings move the land off our skirt.
NOISES = {
    "terrain_base": Noise(4.0, 70.0, 600.0, 600.0, 82341, 5, 0.6),
    "terrain_alt": Noise(4.0, 25.0, 600.0, 600.0, 5934, 5, 0.6),
    "terrain_persist": Noise(0.6, 0.1, 2000.0, 2000.0, 539, 3, 0.6),
    "height_select": Noise(-8.0, 16.0, 500.0, 500.0, 4213, 6, 0.7),
    "mount_height": Noise(256.0, 112.0, 1000.0, 1000.0, 72449, 3, 0.6),
    "ridge_uwater": Noise(0.0, 1.0, 1000.0, 1000.0, 85039, 5, 0.6),
    "mountain": Noise(-0.6, 1.0, 250.0, 350.0, 5333, 5, 0.63),
    "ridge": Noise(0.0, 1.0, 100.0, 100.0, 6467, 4, 0.75),
}
BASE, ALT, PERSIST, SELECT, MOUNT_HEIGHT, RIVERS, MOUNTAIN, RIDGE = NOISES.values()


def generator_settings(endless: bool, bottom: int) -> dict[str, str]:
    """Keys of map_meta.txt. Unless it is `endless`, v7 makes only sea and sky from the y `bottom` up."""
    settings: dict[str, object] = {"mg_name": "v7", "chunksize": CHUNK_SIZE, "water_level": WATER_LEVEL}
    if endless:
        noises = NOISES
        settings |= {"mgv7_spflags": "mountains, ridges, nofloatlands, caverns", "mgv7_mount_zero_level": 0}
    else:
        noises = dict.fromkeys(("terrain_base", "terrain_alt"), BASE._replace(offset=bottom - 1, scale=0, octaves=1))
        settings["mgv7_spflags"] = "nomountains, noridges, nofloatlands, caverns"
        # These reach a mapblock past their own mapchunk.
        settings |= dict.fromkeys(("mgv7_large_cave_depth", "mgv7_dungeon_ymax"), bottom - MAPCHUNK - 1)
    settings |= {f"mgv7_np_{name}": noise.setting() for name, noise in noises.items()}
    return {name: str(value) for name, value in settings.items()}


@inlined
def _lattice(x: int, y: int, z: int, seed: int) -> float:
    bits = (1619 * x + 31337 * y + 52591 * z + 1013 * seed) & 0x7FFFFFFF
    bits ^= bits >> 13
    return 1 - ((bits * (bits * bits * 60493 + 19990303) + 1376312589) & 0x7FFFFFFF) / 0x40000000


@inlined
def _bilinear(x: int, y: int, z: int, seed: int, across: float, up: float) -> float:
    low, high = _lattice(x, y, z, seed), _lattice(x, y + 1, z, seed)
    low += (_lattice(x + 1, y, z, seed) - low) * across
    high += (_lattice(x + 1, y + 1, z, seed) - high) * across
    return low + (high - low) * up


@inlined
def _ease(t: float) -> float:
    return t * t * t * (t * (6 * t - 15) + 10)


@kernel
def _noise_2d(noise: Noise, seed: int, x: int, z: int, persistence: float) -> float:
    total, weight, u, v = 0.0, 1.0, x / noise.spread, z / noise.spread
    for octave in range(noise.octaves):
        i, j = int(np.floor(u)), int(np.floor(v))
        total += weight * _bilinear(i, j, 0, seed + noise.seed + octave, _ease(u - i), _ease(v - j))
        weight, u, v = weight * persistence, 2 * u, 2 * v
    return noise.offset + noise.scale * total


@kernel
def _noise_3d(noise: Noise, seed: int, x: int, y: int, z: int) -> float:
    total, weight, u, v, w = 0.0, 1.0, x / noise.spread, y / noise.vertical_spread, z / noise.spread
    for octave in range(noise.octaves):
        i, j, k, key = int(np.floor(u)), int(np.floor(v)), int(np.floor(w)), seed + noise.seed + octave
        near = _bilinear(i, j, k, key, u - i, v - j)
        total += weight * (near + (_bilinear(i, j, k + 1, key, u - i, v - j) - near) * (w - k))
        weight, u, v, w = weight * noise.persistence, 2 * u, 2 * v, 2 * w
    return noise.offset + noise.scale * total


@kernel
def _is_river(seed: int, x: int, y: int, z: int, channel: float) -> bool:
    """`channel` is positive in a river's valley."""
    altitude = y - WATER_LEVEL
    ridge = _noise_3d(RIDGE, seed, x, y, z) * altitude / 7 if altitude > 0 else 0.0
    return ridge + channel * (altitude - RIVER_BED) / 2.5 >= 0.6


@kernel
def rock_runs(seed: int, xs: Array, zs: Array) -> tuple[Array, Array]:
    """The y of v7's ground in some columns of the host, and the overhangs above it.

    Those are int64 [overhangs, 3]: the index of a column, the y of the air under the rock, and that of the rock's top.
    """
    heights, overhangs = np.empty(len(xs), np.int64), [0][:0]
    for index in range(len(xs)):
        x, z = xs[index], zs[index]
        persistence = _noise_2d(PERSIST, seed, x, z, PERSIST.persistence)
        high, low = _noise_2d(BASE, seed, x, z, persistence), _noise_2d(ALT, seed, x, z, persistence)
        share = min(max(_noise_2d(SELECT, seed, x, z, SELECT.persistence), 0.0), 1.0) if high > low else 0.0
        base = int(low + (high - low) * share)  # the height without mountains and rivers
        peak = max(_noise_2d(MOUNT_HEIGHT, seed, x, z, MOUNT_HEIGHT.persistence), 1.0)
        channel = RIVER_WIDTH - 2 * abs(_noise_2d(RIVERS, seed, x, z, RIVERS.persistence))
        y, was_rock, is_ground = (min(base, RIVER_BED) if channel >= 0 else base) + 1, True, True
        while was_rock or y <= max(base, DENSEST * peak):
            density = _noise_3d(MOUNTAIN, seed, x, y, z) - y / peak if y > base else 0.0
            is_cut = density >= 0 and channel >= 0
            is_rock = density >= 0 and not (is_cut and _is_river(seed, x, y, z, channel))
            if is_rock != was_rock:
                if is_ground:
                    heights[index] = y - 1
                else:
                    overhangs.extend([index, y - 1] if is_rock else [y - 1])
                was_rock, is_ground = is_rock, False
            y += 1 if is_cut else max(int(abs(density) / STEEPEST), 1)  # no nearer node can differ
    return heights, np.array(overhangs, np.int64).reshape(-1, 3)
