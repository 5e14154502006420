"""Voronoi terraces: each cell takes the height of its nearest point. A tie goes to the earlier point."""

import math

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.randomness import fraction, scramble
from worldbake_pipeline.grids.window import Window

BLOCK, GROUP = 32, 256


@kernel
def _candidates(points: Array, among: Array, west: int, north: int, side: int) -> Array:
    """The indices, out of `among`, of the points that can be the nearest to some cell of a square."""
    distances = np.empty(among.size)
    for index in range(among.size):
        across, down = points[among[index], 0] - (west + side / 2), points[among[index], 1] - (north + side / 2)
        distances[index] = np.sqrt(across * across + down * down)
    cutoff, kept, count = distances.min() + 1.4143 * side, np.empty(among.size, np.int64), 0
    for index in range(among.size):
        kept[count] = among[index]
        count += distances[index] <= cutoff
    return kept[:count]


@kernel
def _paint(points: Array, x0: int, z0: int, out: Array) -> None:
    """Fill `out`, [z, x] from the cell (x0, z0), with the nearest point's height. `points` is [n, 3]: x, z, height.

    It is fast because groups of cells, and then blocks, first rule out nearly every point.
    """
    depth, width = out.shape
    every, nearest = np.arange(len(points)), np.empty(BLOCK)
    for top in range(0, depth, GROUP):
        for left in range(0, width, GROUP):
            near = _candidates(points, every, x0 + left, z0 + top, GROUP)
            for north in range(top, min(top + GROUP, depth), BLOCK):
                for west in range(left, min(left + GROUP, width), BLOCK):
                    candidates = _candidates(points, near, x0 + west, z0 + north, BLOCK)
                    for z in range(north, min(north + BLOCK, depth)):
                        line = out[z, west : west + BLOCK]
                        nearest[:] = np.inf
                        for point in candidates:
                            offset, down = x0 + west - points[point, 0], z0 + z - points[point, 1]
                            height = np.float32(points[point, 2])
                            for x in range(line.size):
                                across = offset + np.float64(np.int32(x))
                                distance = across * across + down * down
                                line[x] = height if distance < nearest[x] else line[x]
                                nearest[x] = min(distance, nearest[x])


@kernel
def _scatter(key: int, x0: int, z0: int, out: Array) -> None:
    """Fill `out`, [z, x, 3], with three random numbers in [0, 1) for each square of a lattice."""
    for z in range(out.shape[0]):
        for x in range(out.shape[1]):
            for part in range(3):
                out[z, x, part] = fraction(scramble(key, x0 + x, z0 + z), part)


def _terraces(xs: Array, zs: Array, heights: Array, window: Window) -> Array:
    out = np.zeros(window.shape, np.float32)
    # On sixteenths of a cell, offsets are exact, and so the same from any window.
    points = np.stack([np.rint(xs * 16) / 16, np.rint(zs * 16) / 16, heights], axis=-1)
    _paint(points.reshape(-1, 3), window.x, window.z, out)
    return out


def counted_terraces(key: int, window: Window, count: int, terraces: int) -> Array:
    """Float32 [z, x] terraces around `count` points, which lie anywhere in a map that starts at (0, 0).

    With T `terraces`, point i has the height min(⌊T·i / (count − 1)⌋, T − 1) / T.
    """
    shares = np.empty((1, count, 3))
    _scatter(key, 0, 0, shares)
    levels = np.minimum(terraces * np.arange(count) // max(count - 1, 1), terraces - 1)
    xs, zs = shares[0, :, 0] * (window.width - 1), shares[0, :, 1] * (window.depth - 1)
    return _terraces(xs, zs, levels / terraces, window)


def lattice_terraces(key: int, window: Window, pitch: float, terraces: int) -> Array:
    """Float32 [z, x] terraces in [0, 1), around one random point in each square of `pitch` cells."""
    (west, east), (north, south) = (
        (math.floor(first / pitch) - 2, math.floor(last / pitch) + 3)
        for first, last in ((window.x, window.east), (window.z, window.south))
    )
    shares = np.empty((south - north, east - west, 3))
    _scatter(key, west, north, shares)
    xs = (np.arange(west, east)[None, :] + shares[..., 0]) * pitch
    zs = (np.arange(north, south)[:, None] + shares[..., 1]) * pitch
    return _terraces(xs, zs, np.floor(shares[..., 2] * terraces) / terraces, window)
