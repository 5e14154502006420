"""Applying roads to a window. None moves any water.

Earth is moved before the ground is fitted to its water, so that streams keep their banks. Roads are paved after that,
at levels that the survey has set above all the water near them.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.corridors import END_X, END_Z, FILLS, HALF_WIDTH, X, Z, cut_and_fill, trace_corridor
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.roads.ways import DECK, DRAPED, MATERIAL, ROADBEDS, SPAN, SUPPORT, Roadbed, Way
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, CLEARED, FORD, PAINT, ROAD, VERGE
from worldbake_pipeline.terrain.sketch.geometry import centres

DRAPED_DEPTH = 10.0  # the most metres by which a draped road moves the ground
THICKEST_FILL = 5.0  # cells of height


def _by_roadbed(ways: Sequence[Way], stride: int) -> Iterator[tuple[Roadbed, Array]]:
    """Each kind's segments. On a coarse map they are widened to a cell."""
    for bed in ROADBEDS:
        if tables := [way.segments for way in ways if way.bed == bed]:
            segments = np.vstack(tables)
            segments[:, HALF_WIDTH] = np.maximum(segments[:, HALF_WIDTH], 0.6 * stride)
            yield bed, segments


def railing_widths(segments: Array) -> Array:
    """The cells beside each segment that a railing needs in order to be joined through its sides."""
    across, down = np.abs(segments[:, [END_X, END_Z]] - segments[:, [X, Z]]).T
    return (across + down) / np.maximum(np.hypot(across, down), 1e-9)


def grade_roads(heights: Array, ways: Sequence[Way], window: Window, stride: int, cell_size: float) -> Array:
    """The heights with the roads' cuttings and embankments."""
    heights = heights.copy() if ways else heights
    for bed, segments in _by_roadbed([way for way in ways if way.bed.shoulder], stride):
        found = trace_corridor(segments, *centres(window, stride), bed.shoulder, bed.batter * cell_size)
        fills = segments[found.segment, FILLS] > 0
        moved = cut_and_fill(heights[found.cells], found, bed.shoulder, fills)
        # An embankment thins out by itself too, or it would run down a steep hillside, and fill a gorge under a bridge.
        thickest = (np.where(fills, THICKEST_FILL, 2.0) - bed.batter / 2 * found.apart).clip(0) * cell_size
        heights[found.cells] += (
            moved.clip(-DRAPED_DEPTH, DRAPED_DEPTH) if bed.is_draped else np.minimum(moved, thickest)
        )
    return heights


def pave_roads(heights: Array, wet: Array, ways: Sequence[Way], window: Window, stride: int) -> tuple[Array, Array]:
    """The heights with the roads at their levels, and the layer `drawn`. Under a bridge the ground stays."""
    heights, drawn = heights.copy() if ways else heights, np.zeros((*window.shape, 3), np.uint8)
    for bed, segments in _by_roadbed(ways, stride):
        found = trace_corridor(segments, *centres(window, stride), bed.verge)
        drawn[*found.cells, BUILT] = np.maximum(drawn[*found.cells, BUILT], VERGE)
        railings = np.where(segments[:, SUPPORT] == SPAN, railing_widths(segments), 0)
        found = found.where(found.apart <= railings[found.segment])
        supports, is_wet, ground = segments[found.segment, SUPPORT], wet[found.cells], heights[found.cells]
        built = np.select([supports == SPAN, ~is_wet, supports == DECK], [BRIDGE, ROAD, BRIDGE], FORD)
        drawn[*found.cells, BUILT], drawn[*found.cells, CLEARED] = built, 255
        drawn[*found.cells, PAINT] = (1 + segments[found.segment, MATERIAL]) * (built == ROAD)
        level = found.level.astype(np.float32)
        if bed == DRAPED:  # it is only raised, since a bank that the water needs may stand above it
            level = level.clip(ground, ground + np.float32(DRAPED_DEPTH))
        if bed.shoulder:
            heights[found.cells] = np.select(
                [is_wet | (found.apart > 0), built == ROAD], [ground, level], np.minimum(ground, level)
            )
    return heights, drawn
