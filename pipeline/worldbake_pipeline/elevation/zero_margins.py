"""Telling a margin of zeros, which warping or clipping leaves around a survey, from a sea at 0 m.

A margin reaches the map's edge, and the ground beside it jumps to its full height as no coast does. Resampling may
have smeared that jump, or made it ring, so the samples within it are no more surveyed than the zeros are.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.elevation.nodata_detection import NEARLY_ALL
from worldbake_pipeline.elevation.raster import SCAN_SIDE, overview_step
from worldbake_pipeline.elevation.water_detection import SQUARE
from worldbake_pipeline.grids.flow_routing import border
from worldbake_pipeline.grids.focal import focal_any, focal_max
from worldbake_pipeline.grids.resample import as_blocks
from worldbake_pipeline.grids.window import Window

FRINGE = 3  # samples over which a Lanczos filter spreads a jump
REACH = 2 * FRINGE + 1
# Zeros that join a real sea are a margin if this share of their shore is under steps of SHEER times a cliff.
SHEER, SHEER_SHARE = 3.0, 0.25
# A sample beside a margin is a part of the jump if it is under this share of the ground behind it, and a cliff lower.
FULL_HEIGHT = 0.8


def _jumps(values: Array) -> Array:
    """The greatest rise from one sample to the next, within `FRINGE` of each."""
    known = np.nan_to_num(values)
    rise = np.where(np.isnan(values), 0, focal_max(known, 1) - known)
    return focal_max(rise, FRINGE)


@dataclass
class ZeroMargins:
    """Replaces margins of zeros by NaN. The file is scanned only once a window has a zero."""

    samples: Callable[[Window], Array]
    grid: Window
    cliff: float  # in the samples' own unit
    assumed: Assumptions
    declared: bool  # whether 0 is the nodata value. The margin is then a void already, but its fringe is not.

    def _stored(self, samples: Array) -> Array:
        return np.nan_to_num(samples) if self.declared else samples

    @functools.cached_property
    def _margins(self) -> Array:
        """Bool [z, x], on the overview's blocks."""
        step = overview_step(self.grid)
        coarse = self.grid.reduced(step)
        zeros, shores, cliffs, sheer = found = np.zeros((4, *coarse.shape), np.bool_)
        for tile in self.grid.tiles(SCAN_SIDE):
            around = tile.grown(REACH).clipped(self.grid)
            if (zero := (values := self._stored(self.samples(around))) == 0).any():
                shore, jumps = zero & focal_any(np.abs(values) > 0, 1), _jumps(values)
                masks = zero, shore, shore & (jumps > self.cliff), shore & (jumps > SHEER * self.cliff)
                for blocks, mask in zip(found, masks, strict=True):
                    blocks[tile.reduced(step).within(coarse)] = as_blocks(mask[tile.within(around)], step).any((1, 3))
        labels, count = scipy.ndimage.label(zeros, SQUARE)
        edge, shore, under_cliffs, under_sheer = (
            np.bincount(labels[cells], minlength=count + 1)
            for cells in (zeros & border(zeros.shape), shores, cliffs, sheer)
        )
        chosen = (
            (edge > 0) & (shore > 0) & ((under_cliffs >= NEARLY_ALL * shore) | (under_sheer >= SHEER_SHARE * shore))
        )
        if chosen.any() and not self.declared:
            self.assumed.add(
                "Samples of 0 lie under cliffs at the edge, and are taken for voids. "
                "If they are sea, set landscape.sea=true."
            )
        margins = chosen[labels]
        if (margins & shores & ~cliffs).any():  # what lies nearer to a low shore is a real sea
            nearest = scipy.ndimage.distance_transform_edt(~shores, return_distances=False, return_indices=True)
            margins &= cliffs[tuple(nearest)] | (under_cliffs >= NEARLY_ALL * shore)[labels]
        return np.asarray(margins)

    def read(self, window: Window) -> Array:
        around, step = window.grown(REACH).clipped(self.grid), overview_step(self.grid)
        samples = self.samples(around)
        if ((values := self._stored(samples)) == 0).any() and self._margins.any():
            rows, columns = (np.arange(part.start, part.stop) // step for part in around.within(self.grid))
            margin = (values == 0) & self._margins[np.ix_(rows, columns)]
            under_cliff = margin & (_jumps(values) > self.cliff)
            behind = focal_max(np.nan_to_num(values), FRINGE)
            is_smeared = values < np.minimum(FULL_HEIGHT * behind, behind - self.cliff)
            samples[margin | (focal_any(under_cliff, FRINGE) & is_smeared)] = np.nan
        return np.ascontiguousarray(samples[window.within(around)])
