"""Features as geometry."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Mound
from worldbake_pipeline.recipe.features.drawn import Disc, DrawnFeature, OutlinedFeature
from worldbake_pipeline.recipe.features.landforms import Pass, Peak, Ridge, Waterfall

Shape = Any  # a geometry of shapely's
# Cells from a summit to its foot, for each cell of its height.
FOOT = 2.0


def shape_of(feature: DrawnFeature) -> Shape:
    """An area as a polygon, a path as a line, and the rest as points. A zone that has a mask is empty."""
    if isinstance(feature, Disc | Mound) and feature.at and feature.radius:
        return shapely.Point(feature.at).buffer(feature.radius * 1.002)  # its sides lie just outside the circle
    if isinstance(feature, OutlinedFeature):
        return shapely.Polygon(feature.outline, feature.holes)
    return (
        shapely.Point(feature.at)
        if isinstance(feature, Peak | Pass | Waterfall)
        else shapely.LineString(feature.points)
    )


def foot_radius(feature: Peak | Ridge, cell_size: float) -> float:
    """Cells from a summit or a crest to the foot."""
    given = feature.radius if isinstance(feature, Peak) else feature.width and feature.width / 2
    return given or float(np.clip(FOOT * feature.height / cell_size, 24, 8192))


def box_around(points: Array, margin: float) -> Window:
    """The cells that may lie within `margin` of some points, [points, 2 or more]."""
    (west, north), (east, south) = (
        np.floor(end(points[:, :2], axis=0)).astype(int).tolist() for end in (np.min, np.max)
    )
    return Window(west, north, east - west + 2, south - north + 2).grown(int(np.ceil(margin)))


def bounding_box(shape: Shape, margin: float) -> Window:
    return box_around(np.reshape(shape.bounds, (2, 2)), margin)


def centres(window: Window, stride: int) -> tuple[Array, Array]:
    """The world's x, as [1, x], and z, as [z, 1], of a window whose cells are `stride` of the world's across."""
    south, east = np.ogrid[window.z : window.south, window.x : window.east]
    return (east + 0.5) * stride - 0.5, (south + 0.5) * stride - 0.5


def covered(shape: Shape, window: Window, stride: int) -> Array:
    """Bool [z, x]: the cells whose middles lie in a polygon."""
    return shapely.intersects_xy(shape, *centres(window, stride))


def filled(rings: Sequence[Array], window: Window, stride: int) -> Array:
    """Like `covered`, for a polygon's closed rings, and far faster on a detailed one. It fills between crossings."""
    xs, zs = (along.ravel() for along in centres(window, stride))
    starts, ends = np.vstack([ring[:-1] for ring in rings]), np.vstack([ring[1:] for ring in rings])
    first, last = np.sort(np.searchsorted(zs, [starts[:, 1], ends[:, 1]]), axis=0)
    sides = np.repeat(np.arange(len(first)), last - first)
    rows = first[sides] + np.arange(sides.size) - np.searchsorted(sides, sides)
    (x, z), (run, fall) = starts[sides].T, (ends - starts)[sides].T
    crossings = np.zeros((window.depth, window.width + 1), np.uint8)
    np.add.at(crossings, (rows, np.searchsorted(xs, x + (zs[rows] - z) * run / fall)), 1)
    return crossings.cumsum(axis=1, dtype=np.uint8)[:, :-1] & 1 > 0


def chainage(line: Array) -> Array:
    """Cells along a line to each of its points."""
    return np.append(0, np.cumsum(np.hypot(*np.diff(line[:, :2], axis=0).T)))


def resample_line(line: Array, spacing: float) -> Array:
    """The line through points at equal distances along it, which are at most `spacing` apart."""
    along = chainage(line)
    wanted = np.linspace(0, along[-1], int(along[-1] / spacing) + 2)
    return np.column_stack([np.interp(wanted, along, column) for column in line.T])


def smooth_line(line: Array, cells: float, spacing: float) -> Array:
    """Resample a line evenly, and smooth it by a Gaussian of `cells` cells. Its ends stay."""
    line = resample_line(line, spacing)
    margin = int(4 * cells / spacing) + 1
    mirrored = np.pad(line, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    return resample_line(scipy.ndimage.gaussian_filter1d(mirrored, cells / spacing, axis=0)[margin:-margin], spacing)
