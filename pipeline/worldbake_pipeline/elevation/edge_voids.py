"""Voids that touch a DEM's edge. They become sea beside low ground, and extrapolated land elsewhere."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.inpainting import inpaint
from worldbake_pipeline.elevation.water_detection import MIN_SEA, SQUARE
from worldbake_pipeline.grids.flow_routing import border
from worldbake_pipeline.grids.resample import blur

# A cell's origin: measured, an inner void filled as land, a void that is sea, or land outside the DEM's coverage.
MEASURED, FILLED, OPEN_SEA, OUTSIDE = range(4)
ISLAND_SHARE = 2 / 3  # a void is sea all over if this share of its rim is low
COAST_SHARE = 0.4  # otherwise it is sea off each stretch of the rim of which this share is low
COAST_WINDOW = 0.1  # such a stretch, as a share of the map's longer side
FALL = 0.02  # the most that the ground outside falls away, as a share of the DEM's relief
FALL_CELLS = 30.0  # the distance from the rim at which half of that fall is reached


def _coast(rim: Array, low: Array, voids: Array) -> Array:
    """Bool [z, x]: the cells of `rim` that face the sea. `voids` numbers the void that each touches."""
    low_cells, rim_cells = (np.bincount(voids[cells], minlength=voids.max() + 1) for cells in (low, rim))
    low_share = low_cells / rim_cells.clip(1)
    side = int(COAST_WINDOW * max(rim.shape)) | 1
    low_near, rim_near = (
        scipy.ndimage.uniform_filter(cells.astype(np.float32), side, mode="constant") for cells in (low, rim)
    )
    return rim & ((low_share[voids] >= ISLAND_SHARE) | (low_near >= COAST_SHARE * rim_near))


def fill_voids(heights: Array, void: Array, shore: float) -> tuple[Array, Array]:
    """The [z, x] heights with all their NaNs filled, and each cell's origin, as uint8.

    `void` is true wherever any of a cell is a void. Ground up to `shore` metres is low enough for a coast. The ground
    outside the coverage is never above the nearest measured cell, and slopes away from it, so it dams nothing.
    """
    unknown, filled = np.isnan(heights), inpaint(heights)
    origins = np.where(unknown, FILLED, MEASURED).astype(np.uint8)
    labels, _ = scipy.ndimage.label(void, SQUARE)
    outer = void & np.isin(labels, labels[border(void.shape)])
    if not outer.any():
        return filled, origins
    voids = scipy.ndimage.maximum_filter(labels * outer, 3)
    rim = (voids > 0) & ~unknown
    distance, nearest = scipy.ndimage.distance_transform_edt(~rim, return_indices=True)
    distance, nearest = distance.astype(np.float32), tuple(nearest)
    sea = outer & _coast(rim, rim & (heights <= shore), voids)[nearest]
    if sea.mean() < MIN_SEA:
        sea[:] = False

    ground = np.minimum(filled, blur(heights[nearest], 2))
    fall = np.float32(FALL * (np.nanmax(heights) - np.nanmin(heights)))
    ground -= np.where(ground > 0, np.minimum(fall, ground / 2), fall) * distance / (distance + np.float32(FALL_CELLS))
    if sea.any() and (outer & ~sea).any():  # the land outside slopes down to the sea beside it
        ashore = scipy.ndimage.distance_transform_edt(~sea).astype(np.float32)
        ground *= ashore / np.maximum(ashore + distance, 1)
    # Measured bathymetry is extended seaward.
    floor = np.minimum(filled, 0) * (heights[nearest] < -1)
    origins[outer & unknown], origins[sea] = OUTSIDE, OPEN_SEA
    return np.where(outer & unknown, np.where(sea, floor, ground), filled).astype(np.float32), origins
