"""Converting between a world's cells and real coordinates, such as longitude and latitude.

Positions here are continuous: (0, 0) is the map's north-west corner, and the middle of the first cell is (0.5, 0.5).
Coordinates are always east first and north second, whatever order their CRS names.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.projections import DEGREES, circumference, parse_crs
from worldbake_pipeline.grids.georeference import Georeference


def transform(source: str, target: str, xs: Array, ys: Array) -> tuple[Array, Array]:
    """Points of one CRS in another, as float64 of the same shape. Raises `ValueError` if PROJ cannot convert one."""
    from rasterio import Env, warp
    from rasterio._err import CPLE_BaseError

    xs, ys = np.asarray(xs, np.float64), np.asarray(ys, np.float64)
    if source == target or not xs.size:
        return xs, ys
    try:
        with Env():
            points = np.array(warp.transform(parse_crs(source), parse_crs(target), xs.ravel(), ys.ravel()))
    except CPLE_BaseError as error:
        raise ValueError(str(error)) from None
    if not np.isfinite(points).all():
        raise ValueError("a point lies outside the projection")
    return points[0].reshape(xs.shape), points[1].reshape(ys.shape)


def wrap_longitudes(longitudes: Array, middle: float, turn: float = 360.0) -> Array:
    """The same meridians, within half a `turn` of `middle`."""
    return np.asarray(longitudes - turn * np.round((longitudes - middle) / turn))


def to_cells(
    place: Georeference, size: tuple[int, int], xs: Array, ys: Array, crs: str | None = DEGREES
) -> tuple[Array, Array]:
    """The x and z of points on a map of `size` cells. If the points or the map have no CRS, they share the other's."""
    west, south, east, north = place.bounds
    xs, ys = np.asarray(xs, np.float64), np.asarray(ys, np.float64)
    if place.crs:
        xs, ys = transform(crs or place.crs, place.crs, xs, ys)
        xs = wrap_longitudes(xs, (west + east) / 2, turn) if (turn := circumference(place.crs)) else xs
    return (xs - west) / (east - west) * size[0], (north - ys) / (north - south) * size[1]


def from_cells(
    place: Georeference, size: tuple[int, int], x: Array, z: Array, crs: str | None = DEGREES
) -> tuple[Array, Array]:
    """The inverse of `to_cells`. Longitudes run from −180° to 180°."""
    west, south, east, north = place.bounds
    xs = west + np.asarray(x, np.float64) / size[0] * (east - west)
    ys = north - np.asarray(z, np.float64) / size[1] * (north - south)
    if not (place.crs and crs):
        return xs, ys
    xs, ys = transform(place.crs, crs, xs, ys)
    return wrap_longitudes(xs, 0) if parse_crs(crs).is_geographic else xs, ys
