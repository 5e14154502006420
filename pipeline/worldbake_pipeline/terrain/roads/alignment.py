"""A drawn road's heights along one line, and how well they suit the ground."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.recipe.features.built import Road
from worldbake_pipeline.terrain.roads.laying import LongSection, graded_heights, long_section, meetings
from worldbake_pipeline.terrain.roads.profiles import climbing_length
from worldbake_pipeline.terrain.roads.routing import STATIONS_APART, earth_limit, overlaps, stations_along
from worldbake_pipeline.terrain.roads.ways import Way, stations_of_points
from worldbake_pipeline.terrain.sketch.earthworks import Earthwork
from worldbake_pipeline.terrain.sketch.geometry import box_around, chainage
from worldbake_pipeline.terrain.sketch.surveying import Surveyor

# Roads are laid at this share of their grade, since cells off the centreline see a steeper one.
GRADE_SHARE = 0.85
STEP = 0.25  # blocks by which a road may miss the height of a site or a road that it meets
# In stations far from the ground, the costs of one more station, and of one that misses what it should meet.
LENGTHENING, MISSED = 0.02, 50.0
LEGS_APART = 1.5  # cells that benching leaves between the legs of a hairpin


class Alignment(NamedTuple):
    line: Array
    section: LongSection
    heights: Array
    fixed: Array  # and `met`, as from `meetings`
    met: list[tuple[Way | Earthwork, Array]]
    off: Array  # its distance from the ground, as a share of the limit of cut and fill
    is_missed: Array  # bool: it cannot have its `fixed` height

    @property
    def faults(self) -> Array:
        """Bool [stations]: where it is missed, or far from the ground and not merely high enough to clear water."""
        is_deck = np.abs(self.heights - scipy.ndimage.maximum_filter1d(self.section.deck, 5)) < 0.5
        return np.asarray(self.is_missed | ((self.off > 0.9) & ~is_deck))

    @property
    def cost(self) -> float:
        straying = np.clip(4 * self.off - 3, 0, 1) + 0.3 * np.maximum(self.off - 1, 0) ** 2
        return float(np.sum(straying + MISSED * self.is_missed + LENGTHENING))


def drawn_heights(road: Road, line: Array) -> Array:
    """At each station, or NaN. A road that is not routed keeps one grade between two points that both have one."""
    drawn, along = np.full(len(line), np.nan), climbing_length(line)
    if road.heights:
        stations, heights = stations_of_points(road, line), np.array(road.heights, float)
        drawn = drawn if road.routed else np.interp(along, along[stations], heights)
        drawn[stations] = heights
    return drawn


def align(road: Road, line: Array, surveyor: Surveyor, earlier: Iterable[Way], ends: Array | None = None) -> Alignment:
    """If the line is only a part of the road, `ends` has the heights at which it starts and ends."""
    section, box, block = long_section(surveyor, line, road.widest / 2), box_around(line, road.widest), surveyor.block
    fixed, met = meetings(surveyor, line, road.widest / 2, [way for way in earlier if way.box.overlaps(box)])
    steepest = road.grade * surveyor.cell_size
    # Where it shares another road's line, it may climb as that does, up to its whole grade.
    shared = np.minimum(np.nan_to_num(np.abs(np.diff(fixed))), steepest * np.diff(chainage(line)))
    climb = np.append(0, np.cumsum(np.maximum(np.diff(climbing_length(line)) * steepest * GRADE_SHARE, shared)))
    drawn = drawn_heights(road, line) if ends is None else np.r_[ends[0], np.full(len(line) - 2, np.nan), ends[1]]
    fixed = np.where(np.isnan(fixed), drawn, fixed)
    if ends is None and road.path[0] == road.path[-1] and np.isnan(fixed[0]):  # a ring meets itself
        fixed[0] = fixed[-1] = graded_heights(section, fixed, climb, block)[[0, -1]].max()
    heights = graded_heights(section, fixed, climb, block)
    off = np.abs(heights - section.ground) / earth_limit(surveyor.cell_size)
    return Alignment(line, section, heights, fixed, met, off, np.abs(heights - fixed) > STEP * block)


def benched(laid: Alignment, width: float, surveyor: Surveyor) -> Array:
    """The line, moved up to a cell across each hillside toward where the ground has the road's own height."""
    whole, normals = surveyor.earthworks.whole, np.gradient(laid.line, axis=0)[:, ::-1] * (1, -1)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
    sides = ((laid.line + side * normals).clip(0, (whole.width - 1, whole.depth - 1)) for side in (1, -1))
    left, right = (long_section(surveyor, line, 0).ground for line in sides)
    slope, fill = (left - right) / (2 * surveyor.cell_size), (laid.heights - laid.section.ground) / surveyor.cell_size
    shifts = np.clip(fill * slope / (slope**2 + 0.1), -1, 1) * np.isinf(laid.section.water) * np.isnan(laid.fixed)
    shifts = scipy.ndimage.gaussian_filter1d(shifts, 1.0)
    shifts[[0, -1]] = 0
    for _ in range(3):
        one, other = overlaps(line := laid.line + shifts[:, None] * normals, width + LEGS_APART).T
        closes = np.hypot(*(line[one] - line[other]).T) < np.hypot(*(laid.line[one] - laid.line[other]).T)
        shifts[one[closes]] = shifts[other[closes]] = 0
    line = (laid.line + shifts[:, None] * normals).clip(0, (whole.width - 1, whole.depth - 1))
    steps = np.diff(chainage(line)) / STATIONS_APART
    # Resampling cuts corners, which costs a road at its grade some height.
    return line if ((steps > 0.5) & (steps < 1.35)).all() else stations_along(line, 0.3, whole)
