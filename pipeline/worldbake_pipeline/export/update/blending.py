"""Slope the new ground to meet the old ground that a build keeps."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.update.palette import BARRIER, GROUND, PLANT, SOURCE, StatePalette

BLEND = 12  # cells over which a step fades, at most
GENTLEST = 0.5  # blocks a cell; a small step fades at this slope, and so disturbs less of the new land
TOPSOIL = 4  # blocks that move with the surface


class GroundLevels(NamedTuple):
    """Int32 [z, x]: the y of the top of the ground, and of the liquid over it, or −1. A wall has neither."""

    ground: Array
    water: Array


@kernel
def _tops(box: Array, kinds: Array, ground: Array, water: Array) -> None:
    for y in range(box.shape[0]):
        for z in range(box.shape[1]):
            for x in range(box.shape[2]):
                kind = kinds[box[y, z, x]]
                if kind >= GROUND:
                    ground[z, x], water[z, x] = y, -1
                elif kind == SOURCE:
                    water[z, x] = y
                elif kind == BARRIER:
                    ground[z, x] = -1


def find_surface(box: Array, palette: StatePalette) -> GroundLevels:
    surface = GroundLevels(np.full(box.shape[1:], -1, np.int32), np.full(box.shape[1:], -1, np.int32))
    _tops(box, palette.kinds, *surface)
    return surface


@kernel
def _fade(steps: Array) -> Array:
    """Spread each of the [z, x] steps as a cone. Rises and drops add up, so the result has no jump."""
    depth, width = steps.shape
    up, down = np.zeros(steps.shape), np.zeros(steps.shape)
    for z in range(depth):
        for x in range(width):
            if not steps[z, x]:
                continue
            size, cone = abs(steps[z, x]), up if steps[z, x] > 0 else down
            slope = max(GENTLEST, size / (BLEND + 1))
            for row in range(max(z - BLEND, 0), min(z + BLEND + 1, depth)):
                for column in range(max(x - BLEND, 0), min(x + BLEND + 1, width)):
                    cone[row, column] = max(cone[row, column], size - slope * np.hypot(row - z, column - x))
    return up - down


def blend_offsets(old: GroundLevels, new: GroundLevels, held: Array) -> Array:
    """Int32 [z, x]: how far the new ground moves up around the `held` columns. Water that they keep gets a bank."""
    level = np.where(old.water > new.water, old.water, old.ground)
    offsets = np.rint(_fade(np.where(held & (new.ground >= 0), level - new.ground, 0)))
    return np.where(held | (new.ground < TOPSOIL), 0, offsets).astype(np.int32)


@kernel
def shift_ground(land: Array, ground: Array, offsets: Array, kinds: Array, air: int, rock: int) -> None:
    """In place, move each column's topsoil and its plant up by its offset. Water over it keeps its level."""
    tall, soil = len(land), np.empty(TOPSOIL, land.dtype)
    for z in range(land.shape[1]):
        for x in range(land.shape[2]):
            old = ground[z, x]
            if not offsets[z, x] or old + 2 > tall:
                continue
            new, cover = min(max(old + offsets[z, x], TOPSOIL), tall - 2), land[old + 1, z, x]
            for depth in range(TOPSOIL):
                state = land[old - depth, z, x]
                soil[depth] = state if kinds[state] >= GROUND else rock
            for y in range(old + 1, tall):
                if kinds[land[y, z, x]] != PLANT:
                    break
                land[y, z, x] = air
            for y in range(old - TOPSOIL + 1, new):
                land[y, z, x] = rock
            for y in range(new + 1, old + 1):
                land[y, z, x] = cover if kinds[cover] == SOURCE else air
            for depth in range(TOPSOIL):
                land[new - depth, z, x] = soil[depth]
            if kinds[cover] == PLANT:
                land[new + 1, z, x] = cover
