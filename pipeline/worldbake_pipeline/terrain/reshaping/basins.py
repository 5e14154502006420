"""A local lake: its level, its bed, and the rim that holds it."""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.recipe.features.landforms import Lake
from worldbake_pipeline.terrain.reshaping.extent import MARGIN, SHORE
from worldbake_pipeline.terrain.reshaping.forms import smoothed
from worldbake_pipeline.terrain.reshaping.local_land import LocalLand, place_of, refusal
from worldbake_pipeline.terrain.reshaping.local_rivers import LARGE
from worldbake_pipeline.terrain.sketch.geometry import shape_of

APART = 12  # cells from other standing water
RIM, RIM_HEIGHT = 5.0, 0.6  # cells across the rim, and grains over the water
LOW_SHORE = 15  # the percentile of its shore's ground at which a lake stands, unless it has a level
DEEPEST = 9.0  # grains


class Basin(NamedTuple):
    level: float
    ashore: Array  # world cells from its shore, negative in the water
    heights: Array  # the ground with the basin in it

    @property
    def is_wet(self) -> Array:
        return self.ashore < 0

    @property
    def zone(self) -> Array:
        """The cells that it wets, if their ground is under its level."""
        return self.ashore < RIM / 2

    def hold(self, land: LocalLand, heights: Array) -> Array:
        """Other heights, with its bed and its rim."""
        rim = self.level + RIM_HEIGHT * land.grain * smoothstep(-1, 3, self.ashore)
        heights = np.where(self.ashore < RIM, np.maximum(heights, rim), heights)
        return (heights + (self.heights - heights) * smoothstep(RIM, 0, self.ashore)).astype(np.float32)


def _level(feature: Lake, land: LocalLand, ashore: Array) -> float:
    """A large river that crosses it must come in from above it, and leave below it."""
    rivers, shore = land.rivers, land.ground[np.abs(ashore) < 2]
    away, level = land.at(ashore, rivers.points), float(np.percentile(shore, LOW_SHORE)) - RIM_HEIGHT * land.grain
    crossing = (away < rivers.radius) & (rivers.radius >= LARGE)
    lowest, highest, near = -np.inf, np.inf, away < SHORE
    # On low ground it must still stand over some water that it can drain to.
    waters = np.append(land.water_levels[ashore < SHORE + MARGIN], rivers.surface[away < SHORE + MARGIN])
    if (waters := waters[np.isfinite(waters)]).size:
        level = max(level, float(waters.min()) + RIM_HEIGHT * land.grain)
    if crossing.any():
        largest = rivers.mask(int((rivers.drained * crossing).argmax()))
        inlets = rivers.inlets(near)
        inlets = inlets[rivers.above(largest)[inlets]][:1]
        highest = float(rivers.surface[inlets].min(initial=np.inf))
        lowest = float(rivers.surface[rivers.below(largest) & (near | largest)].min())
    if feature.level is None:
        return float(np.float32(np.clip(level, lowest, highest)))
    if not lowest - 0.05 <= feature.level <= highest + 0.05:
        raise refusal(
            feature,
            f"lies on the river at {place_of(rivers.points[largest][0])}, so its level must be from {lowest:.1f} to "
            f"{highest:.1f} m, or the river would change beyond its reach. Leave the level unset, or move the lake.",
        )
    return float(np.float32(np.clip(feature.level, lowest, highest)))


def dig_basin(feature: Lake, land: LocalLand) -> Basin:
    """Its shore strays from the outline: out into low ground, and in around high ground."""
    outside, size = land.outside(shape_of(feature)), land.recipe.cell_size
    if (radius := -float(outside.min())) < 3:
        raise refusal(feature, "is too narrow for a local lake, which is at least 8 cells across")
    stray, relief = min(0.35 * radius, 12.0), land.ground - smoothed(land.ground, radius / 2 + 4)
    relief /= 2 * float(relief[np.abs(outside) < stray + 2].std()) + 0.1 * land.grain
    ashore = outside + stray * np.tanh(1.3 * land.noise("shores", min(radius, 60)) + relief)
    parts = scipy.ndimage.label(ashore < 0)[0]
    water = parts == np.bincount(parts[parts > 0]).argmax()
    ashore = smoothed(np.where(water, 1 - land.distance_to(~water), land.distance_to(water) - 1), 2)
    if (touched := land.is_wet & (ashore < APART)).any():
        place = place_of(land.points[touched][0])
        raise refusal(feature, f"is within {APART} cells of a lake or the sea, at {place}. Keep it further off.")
    level = _level(feature, land, ashore)
    depth = min(1.5 + 0.1 * radius, DEEPEST) * land.grain * (1 + 0.25 * land.noise("beds", radius, 2))
    bed = level - depth * np.tanh(-ashore / (0.4 * radius)) - 0.1 * land.grain
    # The shore eases up to higher ground, and a rim eases down to lower ground, each as far as its height needs.
    rim = level + RIM_HEIGHT * land.grain * smoothstep(-1, 3, ashore) + 0.03 * size * ashore.clip(0, 12)
    offset = land.ground - rim
    run = (6 + smoothed(np.abs(offset), 6) / size * 3.5).clip(0, SHORE + 12 - RIM)
    run *= 1 - 0.2 * land.noise("banks", 40).clip(0, 1)
    kept = smoothstep(0, 1, (ashore - RIM * (offset < 0)) / run)
    return Basin(level, ashore, np.where(ashore < 0, bed, rim + offset * kept).astype(np.float32))
