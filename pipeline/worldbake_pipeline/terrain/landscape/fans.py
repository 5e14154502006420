"""Alluvial fans: cones of gravel where a steep stream leaves its valley. Heights are in cells."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import distance_to
from worldbake_pipeline.grids.flow_routing import Routing, main_donors
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.grids.window import Window

# The cells that a stream drains: a smaller one brings too little, and a larger one carries its load away.
CATCHMENTS = (2500.0, 120_000.0)
# The slope of the smallest fan and of the largest: 9° and 3°.
SLOPES = (0.16, 0.055)
RADIUS = 0.7  # times the root of the catchment
# In cells: how far upstream a fan buries its valley, and how far downstream its accommodation space is measured.
BACKFILL, LOOKAHEAD = 16.0, 36.0
TOE_SLOPE = 0.14  # the slope of a toe that a larger river or the sea has cut
MAX_FANS = 3000  # a larger world gets those with the most gravel


def _cone(box: Window, x: int, z: int, radius: float, ribs: Array) -> Array:
    """The distance from the apex over a box, as a share of the radius, with the ribs of old channels.

    `ribs` is 128² of noise. It is read around a circle, so that they run down the fan.
    """
    south, east = np.ogrid[box.z - z : box.south - z, box.x - x : box.east - x]
    distance = np.hypot(east, south).astype(np.float32)
    rib = ribs[(64 + 60 * south / (distance + 1)).astype(np.intp), (64 + 60 * east / (distance + 1)).astype(np.intp)]
    return distance / np.float32(radius) * (1 + 0.06 * rib)


def _follow(links: Array, cells: Array, steps: float) -> Array:
    for _ in range(max(round(steps), 1)):
        cells = links[cells]
    return cells


def spread_fans(seed: int, heights: Array, flow: Routing, area: Array, step: int, amount: float, scale: float) -> Array:
    """New heights, nowhere lower. `amount` multiplies the fans' area, and `scale`, up to 1, shrinks them.

    `area` is flat. A fan's apex is no higher than the bed a little way upstream, and a larger river trims its toe, so
    it dams neither.
    """
    grid, bed, donors = Window.from_shape(heights.shape), heights.ravel(), main_donors(flow.receivers, area)
    streams = np.flatnonzero((area >= CATCHMENTS[0] * scale**2) & (area <= CATCHMENTS[1] * scale**2))
    radii = RADIUS * np.sqrt(amount * area[streams])
    slopes = np.interp(np.log(area[streams] / scale**2), np.log(CATCHMENTS), SLOPES)
    # Where the bed turns from steeper than a fan to flatter, the stream drops its load. There is most space for it
    # where a fan from a little way upstream would stand highest above the bed further down.
    apexes = bed[_follow(donors, streams, BACKFILL * scale / step)]
    space = apexes - slopes * 1.2 * LOOKAHEAD * scale - bed[_follow(flow.receivers, streams, LOOKAHEAD * scale / step)]
    space *= apexes - slopes * radii * 1.3 < bed[_follow(flow.receivers, streams, 2 * LOOKAHEAD * scale / step)]
    out, taken, sizes = heights.copy(), np.zeros(heights.shape, np.bool_), area.reshape(heights.shape)
    ribs = fractal(subkey(seed, "fans"), Window(0, 0, 128, 128), 22, 3, 0.6)
    count = 0
    for index in np.argsort(-space * radii, kind="stable")[: np.count_nonzero(space > 0.4 * scale)]:
        z, x = divmod(int(streams[index]), grid.width)
        if taken[z, x] or (radius := radii[index] / step) < 2:
            continue
        box = Window(x, z, 1, 1).grown(int(1.3 * radius) + 1).clipped(grid)
        part, away = box.within(grid), _cone(box, x, z, radius, np.roll(ribs, x + z))
        cone = apexes[index] - slopes[index] * radii[index] * away * (1.2 - 0.2 * np.minimum(away, 1.3))
        buried, _ = scipy.ndimage.label(cone > heights[part])  # it spills over no ridge into the next valley
        added = (cone - heights[part]).clip(0) * (buried == buried[z - box.z, x - box.x]) * smoothstep(1.25, 0.8, away)
        if (larger := (sizes[part] > 3 * sizes[z, x]) | (heights[part] <= 0)).any():
            added = np.minimum(added, TOE_SLOPE * step * (distance_to(larger) - 2).clip(0))
        # The gullies that it blocks fill up to its edge.
        raised = np.maximum(out[part], heights[part] + added)
        out[part] = fill(raised, larger)
        taken[part] |= away < 0.9
        if (count := count + 1) == MAX_FANS:
            break
    return out
