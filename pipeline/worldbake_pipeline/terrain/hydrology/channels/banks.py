"""Shaping the ground beside a river: cut banks, bars, slip-off slopes, and the walls of gorges."""

from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.terrain.hydrology.stream_burning import (
    BANK,
    BAR,
    BEND,
    SHELF,
    VALLEY,
    VALLEY_PER_RADIUS,
    VALLEY_WIDTH,
    alluvium_of,
    cell_span,
)

SPOIL_SLOPE = 0.06  # the gentlest that built-up ground falls away
# Noise moves a shaped bank's contours by this share of their distance from the water, up to so many cells of that.
RAGGED, RAGGED_BAND = 0.45, np.float32(7)
BRIM = 0.12  # of the freeboard, for each cell of radius: a shaped stream's bank at the water's edge
HEADWALL = 0.7  # the slope that a cut gains upstream, so that it spares the banks of the higher water there
SOFTENING = np.float32(0.35)  # of that slope with each cell ashore, so that a step leaves no scarp across the valley
SCROLL = 1.2  # of the freeboard: the ridges that a bar leaves behind as it advances
LEDGE = 3.6  # cells from one ledge of a gorge to the next
PER_LEDGE = np.float32(1 / LEDGE)
TILE_WIDTH, TILE_DEPTH = 8, 2  # cells that are shaped or passed over together: rows of one vector
HIGHEST, LOWEST, ROUGHEST = range(3)  # of a tile: two heights, and the noise that brings the contours furthest out
ZERO, ONE, TINY = np.float32(0), np.float32(1), np.float32(1e-6)


@inlined
def _zigzag(phase: np.float32) -> np.float32:
    """The distance to the nearest whole number."""
    return np.float32(abs(phase - np.floor(phase + np.float32(0.5))))


@kernel
def _tile_extremes(ground: Array, noise: Array) -> Array:
    """Float32 [row, column, 3] for each tile, from `HIGHEST` to `ROUGHEST`."""
    depth, width = ground.shape
    out = np.empty((-(-depth // TILE_DEPTH), -(-width // TILE_WIDTH), 3), np.float32)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            highest, lowest, roughest = np.float32(-np.inf), np.float32(np.inf), ZERO
            for down in range(TILE_DEPTH):
                z = np.uint64(min(row * TILE_DEPTH + down, depth - 1))
                for across in range(TILE_WIDTH):
                    x = np.uint64(min(column * TILE_WIDTH + across, width - 1))
                    highest, lowest = max(highest, ground[z, x]), min(lowest, ground[z, x])
                    roughest = max(roughest, -noise[z, x])
            out[row, column, HIGHEST], out[row, column, LOWEST], out[row, column, ROUGHEST] = highest, lowest, roughest
    return out


@kernel
def _is_spared(extremes: tuple[Any, ...], ashore: float, form: tuple[Any, ...]) -> bool:
    """Whether a segment surely leaves a tile as it is, which lies at least `ashore` cells from its water.

    It bounds the terms of `burn_banks`: the gentlest bank, the widest bar, and neither ledges nor ridges.
    """
    (highest, lowest, roughest), (top, fall, spoil, bar, valley, bank, curl, ragged) = extremes, form
    beyond, rounding = ashore - bar - 0.05, 1e-5 * (abs(top) + abs(highest))
    back = beyond - ragged * roughest * min(beyond, RAGGED_BAND)
    is_uncut = highest - top + fall + rounding < bank * back * (1 + curl * back)
    is_unbuilt = top - lowest + rounding < (spoil + fall) * (ashore - 0.05)
    return bool((beyond > valley) | (beyond > 0) & (fall >= 0) & (ragged * roughest < 1) & is_uncut & is_unbuilt)


@kernel
def burn_banks(
    segments: Array, x0: int, z0: int, cell_size: float, freeboard: float, ground: Array, noise: Array, out: Array
) -> None:
    """Write the ground to cut and to add, and the bars, into maps 2, 3 and 7 of `out`, as `burn_channels` lists them.

    Positions are measured from the segment's first cell, so float32 is enough and rows vectorise. A row's loop
    covers whole tiles, from the first to the last that may change.
    """
    spoil, tiles = np.float32(SPOIL_SLOPE * cell_size), _tile_extremes(ground, noise)
    for index in range(segments.shape[0]):
        start_x, start_z, upper, radius, _, end_x, end_z, lower, end_radius = segments[index, :9]
        bend, steep, shelf, valley = (
            segments[index, BEND],
            segments[index, BANK],
            segments[index, SHELF],
            segments[index, VALLEY_WIDTH],
        )
        ragged, curl = np.float32(RAGGED if valley else 0), np.float32(1.6 / valley if valley else 0.25)
        brim = freeboard * (min(BRIM * radius, 1.0) if valley else 1.0)
        valley = valley if valley else VALLEY + VALLEY_PER_RADIUS * max(radius, end_radius)
        reach = max(radius, end_radius) + segments[index, BAR] + valley + 1
        west, east = cell_span(segments, index, 0, reach, x0, ground.shape[1])
        north, south = cell_span(segments, index, 1, reach, z0, ground.shape[0])
        if east <= west:
            continue
        run_x, run_z, inside = np.float32(end_x - start_x), np.float32(end_z - start_z), np.float32(start_x % 1)
        per_run, per_valley = ONE / max(run_x * run_x + run_z * run_z, np.float32(1e-12)), np.float32(1 / valley)
        top, fall, low_bank = np.float32(upper + brim), np.float32(upper - lower), np.float32(0.8 * brim)
        shore, widening = np.float32(radius), np.float32(end_radius - radius)
        bank, easing = np.float32(steep * cell_size), np.float32((shelf - steep) * cell_size)
        bar, laid = np.float32(segments[index, BAR]), alluvium_of(segments, index)
        to_right, to_left = np.sqrt(per_run) * np.float32(bend >= 0), -np.sqrt(per_run) * np.float32(bend <= 0)
        scroll, per_scroll = (
            np.float32(2 * SCROLL * freeboard * min(float(bar / 3), 1.0)),
            np.float32(1 / (4 + 0.4 * radius)),
        )
        headwall = np.float32(HEADWALL * cell_size / np.sqrt(per_run) if ragged else 0)
        ledge = np.float32(LEDGE * cell_size * min(max(shelf - 1.5, 0.0) * 1.5, 0.95 * shelf))  # on a gorge's walls
        form = top, fall, spoil, bar, np.float32(valley), np.float32(min(steep, shelf) * cell_size), curl, ragged
        left, right = min(start_x, end_x) - x0 - (TILE_WIDTH - 1), max(start_x, end_x) - x0
        first = count = 0
        for z in range(north, south):
            if z == north or z % TILE_DEPTH == 0:
                row, count = z // TILE_DEPTH, 0
                corner = z0 + row * TILE_DEPTH
                gap_z = max(min(start_z, end_z) - corner - (TILE_DEPTH - 1), corner - max(start_z, end_z), 0.0)
                for tile in range(west // TILE_WIDTH, (east - 1) // TILE_WIDTH + 1):
                    gap_x = max(left - tile * TILE_WIDTH, tile * TILE_WIDTH - right, 0.0)
                    extremes = tiles[row, tile, HIGHEST], tiles[row, tile, LOWEST], tiles[row, tile, ROUGHEST]
                    if not _is_spared(extremes, np.sqrt(gap_x**2 + gap_z**2) - max(radius, end_radius), form):
                        first = first if count else tile * TILE_WIDTH
                        count = min((tile + 1) * TILE_WIDTH, ground.shape[1]) - first
            if not count:
                continue
            heights, rough, from_z = ground[z, first:], noise[z, first:], np.float32(z0 + z - start_z)
            cut, built, bars = out[2, z, first:], out[3, z, first:], out[7, z, first:]
            column = np.int32(x0 + first - int(np.floor(start_x)))
            for x in range(count):
                from_x = np.float32(np.int32(column + x)) - inside
                onward = (from_x * run_x + from_z * run_z) * per_run
                t = min(max(onward, ZERO), ONE)
                across, down = from_x - t * run_x, from_z - t * run_z
                distance, aside = np.sqrt(across * across + down * down), run_x * from_z - run_z * from_x
                ashore = max(distance - (shore + t * widening), ZERO)
                # 1 abreast of the segment on the inside of its bend, and 0 outside, ahead and behind.
                inner = max(aside * to_right, aside * to_left) / (distance + TINY)
                inner = (inner * inner) * (inner * inner)
                uneven = ragged * rough[x]
                bare = bar * inner + min(uneven, ZERO) * min(bar * inner, RAGGED_BAND)
                beyond, on_bar = max(ashore - bare, ZERO), max(bare - ashore, ZERO) / (bare + TINY)
                # Both limits ease back to the ground as it is, so that the valley has no edge.
                fade = max(ONE - (beyond * per_valley) * (beyond * per_valley), ZERO)
                above = heights[x] - top + t * fall + low_bank * on_bar
                back = beyond + uneven * min(beyond, RAGGED_BAND)
                limit = (bank + easing * inner) * back * (ONE + curl * back) + ledge * _zigzag(back * PER_LEDGE)
                limit += scroll * inner * _zigzag(beyond * per_scroll)
                limit -= headwall * min(onward, ZERO) / (ONE + SOFTENING * ashore)
                cut[x] = max(cut[x], (above - limit) * fade * fade)
                # Ground is built up beside a segment, never ahead of it, where the stream itself falls.
                built[x] = max(built[x], (-above - (spoil + fall) * ashore) * fade * fade)
                bars[x] = max(bars[x], laid if bare - ashore > np.float32(0.3) else ZERO)
