"""Carrying what was eroded, and laying it down as aprons, fans and valley fill. Heights are in cells.

A stream carries its load until its slope is too low for it, and drops the excess there. That heap then spreads until it
is no steeper than its stream can leave it: steep below a gully, and nearly level below a river. None is lost but what
reaches an outlet.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.bands import in_bands
from worldbake_pipeline.grids.flow_routing import drained_cells, route
from worldbake_pipeline.grids.resample import blur, halve, smoothstep, upsample
from worldbake_pipeline.grids.window import Window

PITCH = 8  # cells across the finest grid on which it spreads
# By the cells that a stream drains, the slope at which it leaves its sediment: from an apron's 14° to a floodplain's.
REPOSE = {300: 0.25, 2500: 0.13, 30_000: 0.06, 200_000: 0.02, 2_000_000: 0.004}
SPREADING = 160  # steps, in which it gets about 12 cells of that grid
COLLUVIAL = 2  # passes of blur
ZERO = np.float32(0)


@kernel
def _drop_load(heights: Array, receivers: Array, order: Array, supply: Array, repose: Array) -> Array:
    """The thickness that each cell is left. All are flat, and `repose` is the fall from one cell to the next."""
    load, laid = supply.copy(), np.zeros(heights.size, np.float32)
    for cell in order:
        fall = heights[cell] - heights[receivers[cell]]
        laid[cell] = load[cell] * min(max(np.float32(1) - fall / repose[cell], ZERO), np.float32(1)) * np.float32(0.3)
        load[receivers[cell]] += load[cell] - laid[cell]
    return laid


@kernel
def spread(rock: Array, loose: Array, repose: Array, steps: int) -> None:
    """In place, let `loose` slide over `rock` wherever it falls by more than `repose` a cell. All are [z, x]."""
    depth, width = rock.shape
    surface, mobility = np.empty_like(rock), np.zeros_like(rock)
    for _ in range(steps):
        for z in range(depth):
            for x in range(width):
                surface[z, x] = rock[z, x] + loose[z, x]
        for z in range(1, depth - 1):
            north, line, south = surface[z - 1, 1:], surface[z], surface[z + 1, 1:]
            out, held, least = mobility[z, 1:], loose[z, 1:], repose[z, 1:]
            for x in range(width - 2):
                here = line[x + 1]
                west, east = max(here - line[x], ZERO), max(here - line[x + 2], ZERO)
                up, down = max(here - north[x], ZERO), max(here - south[x], ZERO)
                across, along = max(west, east), max(up, down)
                steep = np.sqrt(across * across + along * along) + np.float32(1e-9)
                falls = west + east + up + down + np.float32(1e-9)
                out[x] = min(np.float32(0.22) * max(np.float32(1) - least[x] / steep, ZERO), held[x] / falls)
        for z in range(1, depth - 1):
            north, line, south, held = surface[z - 1, 1:], surface[z], surface[z + 1, 1:], loose[z, 1:]
            above, own, below = mobility[z - 1, 1:], mobility[z], mobility[z + 1, 1:]
            for x in range(width - 2):
                here, mine, gain = line[x + 1], own[x + 1], ZERO
                fall = line[x] - here
                gain += fall * (own[x] if fall > 0 else mine)
                fall = line[x + 2] - here
                gain += fall * (own[x + 2] if fall > 0 else mine)
                fall = north[x] - here
                gain += fall * (above[x] if fall > 0 else mine)
                fall = south[x] - here
                gain += fall * (below[x] if fall > 0 else mine)
                held[x] = max(held[x] + gain, ZERO)


def colluvium(heights: Array) -> Array:
    """The thickness of the soil that has crept into each gully, which gives it a round floor. Cells are 2 wide."""
    return (blur(heights, COLLUVIAL) - heights).clip(0)


def deposit(key: int, heights: Array, outlets: Array, eroded: Array, spacing: int, scale: float = 1.0) -> Array:
    """The float32 [z, x] thickness of sediment, once a layer as thick as `eroded` has been carried off each cell.

    `scale`, up to 1, shrinks the streams to which `REPOSE` refers.
    """
    rock, supply, water, stride = heights, eroded, outlets.astype(np.float32), 1
    while spacing * stride < PITCH * scale and min(rock.shape) >= 8:
        rock, supply, water, stride = halve(rock), halve(supply), halve(water), 2 * stride
    flow, pitch = route(rock, water > 0.5, 0.5, key), spacing * stride
    area = np.log(drained_cells(flow) * np.float32((pitch / scale) ** 2))
    repose = (np.interp(area, np.log(list(REPOSE)), list(REPOSE.values())) * pitch).astype(np.float32)
    laid = _drop_load(flow.filled.ravel(), flow.receivers, flow.order, supply.ravel(), repose).reshape(rock.shape)
    weights = laid + np.float32(1e-4)
    broad = blur(weights * repose.reshape(rock.shape), 12) / blur(weights, 12)
    floor, steps = rock - np.float32(1e3) * (water > 0.5), int(SPREADING * min(PITCH / pitch, 1)) + 20

    def slide(rows: slice) -> Array:
        spread(floor[rows], loose := laid[rows].copy(), broad[rows], steps)
        return loose

    laid = in_bands(slide, laid.shape, reach=2 * steps)
    laid *= water <= 0.5
    if stride == 1:
        return laid
    grid = Window.from_shape(heights.shape)
    buried = smoothstep(0, 0.5 * scale, upsample(laid, stride, grid))
    return (upsample(rock + laid, stride, grid) - heights).clip(0) * buried * ~outlets
