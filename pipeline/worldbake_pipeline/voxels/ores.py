"""Veins of ore. Each chunk draws its own from a hash of its position, so no chunk tells anything about another."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.intrinsics import fill_where
from worldbake_pipeline.base.jit import Array, inlined
from worldbake_pipeline.base.memory import cache_last
from worldbake_pipeline.grids.randomness import scramble, subkey, uniform
from worldbake_pipeline.recipe.life_definitions import Ore
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.voxels.scale import Scale

SHAPES = 32  # of each ore's veins; a power of two
FRACTION_BITS = 16  # of the number of veins in a chunk


class Veins(NamedTuple):
    # Int64 [ore, 8]: its lowest and highest y, block, key, veins a chunk, widest vein, rows a vein, first row.
    ores: Array
    shapes: Array  # int32 [row, 3]: y and z from a vein's corner, and a bit for each x


NO_VEINS = Veins(np.empty((0, 8), np.int64), np.empty((0, 3), np.int32))


def ore_band(ore: Ore, scale: Scale) -> tuple[int, int]:
    """The lowest and the highest y of an ore."""
    under, over = scale.sea_level - 1, scale.voxel_height - 1 - scale.sea_level
    top, bottom = (round(scale.sea_level - depth * (under if depth > 0 else over)) for depth in ore.depth)
    return bottom, top


def _shapes(key: int, size: int) -> Array:
    """[SHAPES, size, 3]: the voxels that are nearest to the centres of ragged ellipsoids."""
    reach = min(int(1.6 * (3 * size / (4 * np.pi)) ** (1 / 3)) + 2, CHUNK // 2 - 1)
    cube, numbers = np.indices([2 * reach + 1] * 3).reshape(3, -1), np.arange(SHAPES)[:, None]
    stretch, centre = (uniform(key + part, numbers, np.arange(3))[..., None] for part in (1, 2))
    y, z, x = np.square((np.arange(2 * reach + 1) - reach - centre + 0.5) / (0.7 + 0.7 * stretch)).transpose(1, 0, 2)
    squares = (y[:, :, None, None] + z[:, None, :, None] + x[:, None, None, :]).reshape(SHAPES, -1)
    distance = np.sqrt(squares) + 0.5 * uniform(key, numbers, np.arange(cube.shape[1]))
    furthest = np.partition(distance, size - 1)[:, size - 1, None]
    is_nearer, is_tied = distance < furthest, distance == furthest
    chosen = is_nearer | is_tied & (is_tied.cumsum(axis=1, dtype=np.int16) <= size - is_nearer.sum(axis=1)[:, None])
    voxels = cube.T[np.flatnonzero(chosen).reshape(SHAPES, size) % cube.shape[1]]
    return np.asarray(voxels - voxels.min(axis=1, keepdims=True), np.uint8)


def _rows(voxels: Array) -> Array:
    """Shapes as rows along x, [SHAPES, row, 3]. Those that have fewer rows end in empty ones."""
    y, z, x = voxels.astype(np.int32).transpose(2, 0, 1)
    row = np.cumsum(np.diff(y * CHUNK + z, prepend=-1) != 0, axis=1) - 1
    rows, shape = np.zeros((SHAPES, row.max() + 1, 3), np.int32), np.arange(SHAPES)[:, None]
    rows[shape, row, 0], rows[shape, row, 1] = y, z
    np.bitwise_or.at(rows[..., 2], (shape, row), 1 << x)
    return rows


@cache_last
def vein_tables(seed: int, scale: Scale, ores: tuple[tuple[str, Ore, int], ...]) -> Veins:
    """`ores` has each one's name, definition and block id."""
    rows, shapes = [], [NO_VEINS.shapes]
    for name, ore, block in (entry for entry in ores if entry[1].share):
        voxels = _shapes(key := subkey(seed, f"ore {name}") >> 1, ore.size)
        lines, first = _rows(voxels), sum(map(len, shapes))
        count = round(ore.share * CHUNK**3 / ore.size * (1 << FRACTION_BITS))
        rows.append([*ore_band(ore, scale), block, key, count, int(voxels.max()) + 1, lines.shape[1], first])
        shapes.append(lines.reshape(-1, 3))
    return Veins(np.array(rows, np.int64).reshape(-1, 8), np.concatenate(shapes))


@inlined
def add_veins(ores: Array, shapes: Array, cx: int, cy: int, cz: int, levels: int, rock: Array) -> None:
    """Set the veins in the lowest `levels` of a chunk's flat `rock`, with those that reach in from its neighbours.

    `rock` has one more row, which takes what falls outside: a branch there could not be predicted.
    """
    for number in range(len(ores)):
        bottom, top, block, key, count, width, size, first = ores[number]
        low, high = max(bottom - CHUNK * cy, 0), min(top - CHUNK * cy, levels - 1)
        for corner in range(8 if low <= high else 0):
            down, north, west = corner >> 2, corner >> 1 & 1, corner & 1
            chunk = ((cz - north << 20) + cx - west << 10) + cy - down
            veins = count + (np.int64(scramble(key, chunk, -1)) & (1 << FRACTION_BITS) - 1) >> FRACTION_BITS
            for vein in range(veins):
                bits = np.int64(scramble(key, chunk, vein))
                y0, z0, x0 = (
                    (bits & 31) - CHUNK * down,
                    (bits >> 5 & 31) - CHUNK * north,
                    (bits >> 10 & 31) - CHUNK * west,
                )
                if (min(y0 - low, z0, x0) <= -width) | (y0 > high):
                    continue
                start = first + (bits >> 15 & SHAPES - 1) * size
                for row in range(np.uint64(start), np.uint64(start + size)):
                    y, z = y0 + shapes[row, 0], z0 + shapes[row, 1]
                    outside = (y - low | high - y | z | 31 - z) >> 63
                    place = (y << 10 | z << 5) & ~outside | CHUNK**3 & outside
                    fill_where(rock, place, np.int64(shapes[row, 2]) << CHUNK >> CHUNK - x0, block)
