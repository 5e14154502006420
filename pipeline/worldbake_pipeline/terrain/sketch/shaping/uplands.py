"""The upland that holds drawn water at its level, and the sides of drawn valleys.

A high lake would be tapped by the first stream to reach it from below. So the land around it stands on a base, which
every stream must climb besides its own slope. The base falls away on all sides, and hills grow on its flanks.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid, laplace_fill

# Cells from the water within which all land falls toward it, and the least slope of that.
RING, RING_SLOPE = 20.0, 0.025
CATCHMENT = 30.0  # about how far the base stays level beyond that
FLANK_SLOPE = 0.24  # its mean slope from there
FLANK_UPLIFT, MAX_UPLIFT = 30.0, 8.0  # of the hills on it: for each unit of its slope, and the most
DAM_SLOPE = 0.6  # of the outer side of a ring that had to be raised
FLOOR = 0.3  # the share of a valley's width that is level
BASE_SHARE = 0.45  # the share of a valley's depth that the base gives. Hills add the rest.
NO_CEILING = 1e6


class Upland(NamedTuple):
    """Float32 [z, x]."""

    base: Array
    uplift: Array
    least: Array  # the lowest that the ground may be
    most: Array
    openness: Array  # near 0 on a valley's floor, and 1 where hills may grow

    @classmethod
    def level(cls, shape: tuple[int, int]) -> "Upland":
        """For land with no drawn water."""
        nothing = np.zeros(shape, np.float32)
        return cls(nothing, nothing, nothing, nothing + NO_CEILING, nothing + 1)


class NearestWater(NamedTuple):
    """Float32 [z, x]: for each cell, the nearest drawn water."""

    apart: Array
    level: Array
    half_width: Array  # of its drawn valley, or 0
    depth: Array


def upland(grid: SketchGrid, sea: Array, water: NearestWater, headroom: Array) -> Upland:
    """Away from the water, the base keeps below `headroom`."""
    apart, level, half_width, depth = water
    passes, lobes = max(int(300 / grid.step**2), 2), grid.noise("uplands", 190)
    level, half_width, depth = (blur(field, passes) for field in (level.clip(0), half_width, depth))
    side = ((apart / (1 + 0.3 * lobes) / np.maximum(half_width, 1) - FLOOR) / (1 - FLOOR)).clip(0)
    top = level + BASE_SHARE * depth * smoothstep(0, 1, side)
    behind = apart - np.maximum(RING + CATCHMENT * (1 + lobes), 1.4 * half_width)
    flank = (RING + top / FLANK_SLOPE) * (1 + 0.4 * grid.noise("uplands' feet", 240))
    base = laplace_fill(top * (behind < 0) * ~sea, (behind < 0) | (behind > flank) | sea)
    base *= smoothstep(1.6, 0, behind / flank)  # or it would stay level up to the map's edge
    base = blur(
        np.minimum(base, np.maximum(headroom, top * np.exp(-DAM_SLOPE * behind.clip(0) / top.clip(1)))), 2 * passes
    )
    slopes = blur(np.hypot(*np.gradient(base, grid.step)), 3 * passes)
    uplift = np.minimum(FLANK_UPLIFT * slopes + 0.03 * base, MAX_UPLIFT) * (
        0.9 + 0.85 * grid.noise("uplands' hills", 220)
    )
    least = (level + RING_SLOPE * np.minimum(apart, RING) - DAM_SLOPE * (apart - RING).clip(0)) * ~sea
    # A stream in soft rock would otherwise cut through the base, beside the water and below it.
    uncut = base * (1 - 0.25 * smoothstep(0, 3 * RING, behind))
    least = np.maximum(least, uncut + RING_SLOPE * np.minimum(apart, base.clip(0, 3 * RING)))
    valley = smoothstep(0, 4, depth)
    most = level + RING_SLOPE * apart + depth * side.clip(0, 1) ** 1.3 + half_width * (side - 1).clip(0) ** 2
    most = np.where(valley > 0, most + 1e3 * (1 - valley) ** 2, NO_CEILING)
    fields = base, uplift, least, most, 1 - 0.9 * valley * smoothstep(0.25, 0, side)
    return Upland(*(field.astype(np.float32) for field in fields))
