"""Voids that touch a DEM's edge, or its sea. They become sea, except beyond a land border, where ground is made up.

The rim is the measured cells beside such a void. Along a coast the rim comes down to the sea, or falls toward it
steeply. A land border is a long, high stretch that does neither, and faces the map's edge across open ground.
"""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.inpainting import inpaint
from worldbake_pipeline.elevation.water_detection import FLATNESS, MIN_SEA, SQUARE, dry_below_sea
from worldbake_pipeline.grids.flow_routing import border, components_with
from worldbake_pipeline.grids.focal import focal_any, focal_max
from worldbake_pipeline.grids.resample import blur

# A cell's origin: measured, an inner void filled as land, a void that is sea, or land outside the DEM's coverage.
MEASURED, FILLED, OPEN_SEA, OUTSIDE = range(4)
# A rim cell's evidence of a coast: if it is at a quarter of the shore's height, if it is under the shore's height, and
# if its slope would bring it there within STEEP_RUN cells. A land border is that steep too where it crosses a gorge.
AT_SEA_LEVEL, LOW, STEEP, STEEP_RUN = 4.0, 1.0, 0.67, 1.5
COAST = 0.4  # the mean evidence along a stretch of coast
STRETCH = 0.1  # of the map's longer side
INLET = 0.08  # a narrower part of a void is an inlet; also of the map's longer side
INLET_WEIGHT = 0.1  # an inlet's high shores count this much toward the length of a rim
# A land border has at least this share of its void's rim, this many times the shore's height, and this much of the
# map's edge for each cell of its length.
BORDER_SHARE, BORDER_HEIGHT, BORDER_OPENNESS = 1 / 3, 3.0, 0.25
FALL = 0.02  # the most that the ground outside falls away, as a share of the DEM's relief
FALL_CELLS = 30.0  # the distance from the rim at which half of that fall is reached


def _parts_with(mask: Array, cells: Array) -> Array:
    """Like `components_with`, but joined through corners too, as the samples of a narrow channel may be."""
    labels, _ = scipy.ndimage.label(mask, SQUARE)
    return mask & np.isin(labels, np.unique(labels[cells & mask]))


def _without_inlets(void: Array) -> Array:
    """A morphological opening, with void all round the map."""
    side = max(int(INLET * max(void.shape)), 4) | 1
    cores = scipy.ndimage.minimum_filter(np.pad(void, side, constant_values=True), side)
    return np.asarray(scipy.ndimage.maximum_filter(cores, side)[side:-side, side:-side])


def _evidence(heights: Array, shore: float) -> Array:
    """Float32 [z, x]: each measured cell's evidence of a coast, were it on a rim."""
    rise = focal_max(np.nan_to_num(heights, nan=-np.inf), 1) - heights
    kinds = heights <= shore / 4, heights <= shore, heights - STEEP_RUN * rise <= shore
    return np.select(kinds, np.array([AT_SEA_LEVEL, LOW, STEEP], np.float32), np.float32(0))


class _Rims:
    """The parts of a void, numbered from 1, and sums over the rim of each."""

    def __init__(self, void: Array, heights: Array) -> None:
        self.labels, self._count = scipy.ndimage.label(void, SQUARE)
        self.beside = focal_max(self.labels, 1)
        self.rim = (self.beside > 0) & ~np.isnan(heights)

    def total(self, values: Array) -> Array:
        return np.bincount(self.beside[self.rim], values[self.rim], self._count + 1)


def _outer_sea(heights: Array, outer: Array, beyond: Array, edge: Array, shore: float, nearest: Array) -> Array:
    """Bool [z, x]: the sea in the `outer` voids. `nearest` is the flat index of each cell's nearest measured one."""
    voids, evidence, wide = _Rims(outer, heights), _evidence(heights, shore), _without_inlets(outer | beyond) & outer
    length = np.where(focal_any(wide, 1) | (evidence >= LOW), np.float32(1), np.float32(INLET_WEIGHT)) * voids.rim
    side = int(STRETCH * max(outer.shape)) | 1
    margin = scipy.ndimage.uniform_filter(length * (evidence - np.float32(COAST)), side, mode="constant")
    coast = voids.rim & (margin > 0)

    stretches, count = scipy.ndimage.label(voids.rim & ~coast, SQUARE)
    faced, whole = stretches.ravel()[nearest], voids.total(length)[voids.beside[voids.rim]]
    own, height, share = (
        np.bincount(stretches[voids.rim], length[voids.rim] * values, count + 1)
        for values in (1, heights[voids.rim], 1 / whole)
    )
    openness = np.bincount(faced[edge & wide], minlength=count + 1)
    is_border = (
        (share >= BORDER_SHARE) & (height > min(BORDER_HEIGHT * shore, 1e6) * own) & (openness >= BORDER_OPENNESS * own)
    )
    is_border[0] = False
    sea = _parts_with(outer & ~(wide & is_border[faced]), coast.ravel()[nearest])
    return sea if sea.mean() >= MIN_SEA else np.zeros_like(sea)


def _inner_sea(heights: Array, filled: Array, inner: Array, low: Array, shore: float) -> Array:
    """Bool [z, x]: the `inner` voids that open on the `low` ground of a measured sea, and have a coast of their own.

    Those without one are radar shadows on a mountain. A gap in the sea's floor is left to be filled too.
    """
    if not (touching := _parts_with(inner, focal_any(low & ~inner, 1))).any():
        return touching
    touching = _parts_with(touching, focal_any(low & ~inner & ~dry_below_sea(filled, low), 1))
    voids = _Rims(touching, heights)
    has_coast = voids.total(np.minimum(_evidence(heights, shore), LOW) - COAST) > 0
    return touching & (has_coast & (voids.total(heights > FLATNESS) > 0))[voids.labels]


def _ground_outside(heights: Array, filled: Array, sea: Array, distance: Array, nearest: Array) -> Array:
    """Ground that is never above the nearest measured cell, and slopes away from it, so that it dams nothing."""
    ground = np.minimum(filled, blur(heights.ravel()[nearest], 2))
    fall = np.float32(FALL * (np.nanmax(heights) - np.nanmin(heights)))
    ground -= np.where(ground > 0, np.minimum(fall, ground / 2), fall) * distance / (distance + np.float32(FALL_CELLS))
    if sea.any():  # it also slopes down to the sea beside it
        ashore = scipy.ndimage.distance_transform_edt(~sea).astype(np.float32)
        ground *= ashore / np.maximum(ashore + distance, 1)
    return np.asarray(ground)


def fill_voids(heights: Array, void: Array, beyond: Array, shore: float) -> tuple[Array, Array]:
    """The [z, x] heights with all their NaNs filled, and each cell's origin, as uint8.

    `void` is true wherever any of a cell is a void. `beyond` is true past the edge of a reprojected file, where the
    land and the sea at that edge go on. Ground up to `shore` metres is low enough for a coast.
    """
    unknown, filled = np.isnan(heights), inpaint(heights)
    edge = border(void.shape) | focal_any(beyond, 1)
    outer, sea = _parts_with(void, edge), np.zeros_like(void)
    if (outer | beyond).any():
        distance, indices = scipy.ndimage.distance_transform_edt(unknown, return_indices=True)
        distance, nearest = distance.astype(np.float32), indices[0] * void.shape[1] + indices[1]
    if shore > -np.inf:
        sea = _outer_sea(heights, outer, beyond, edge, shore, nearest) if outer.any() else sea
        level = np.where(sea & unknown, np.float32(0), filled)
        low = components_with((level <= FLATNESS) & ~beyond, edge)
        if low.mean() >= MIN_SEA:
            sea |= _inner_sea(heights, level, void & ~outer, low, shore)
            sea |= beyond & (inpaint(np.where(beyond & unknown, np.nan, low | sea).astype(np.float32)) >= 0.5)
    if (outside := (outer | beyond) & unknown & ~sea).any():
        filled = np.where(outside, _ground_outside(heights, filled, sea, distance, nearest), filled)
    origins = np.select([sea, outside, unknown], [OPEN_SEA, OUTSIDE, FILLED], MEASURED).astype(np.uint8)
    # A measured sea floor is extended seaward.
    return np.where(sea & unknown, np.minimum(filled, 0), filled).astype(np.float32), origins
