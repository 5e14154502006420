"""Placing a raster: flipping it north up, telling degrees from metres, and cropping it to a bounding box."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.projections import DEGREES, MERCATOR_EXTENT, WEB_MERCATOR, circumference, parse_crs
from worldbake_pipeline.elevation.raster import Raster
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.read_options import ReadOptions

Bounds = tuple[float, float, float, float]  # west, south, east and north
SURELY_DEGREES = 0.009  # with no CRS, finer cells than this are in degrees
PERHAPS_DEGREES = 0.5  # so are cells up to this, if metres would make the relief implausibly steep
PROBE_SIDE = 128


def north_up(raster: Raster, options: ReadOptions) -> Raster:
    if not (raster.south_up if options.south_up is None else options.south_up):
        return raster

    def samples(window: Window) -> Array:
        return raster.samples(window._replace(z=raster.grid.depth - window.south))[::-1]

    return replace(raster, samples=samples, south_up=False)


def xyz_tile_georeference(path: Path) -> Georeference | None:
    """The Web Mercator bounds of an XYZ tile whose path ends in zoom/x/y or zoom-x-y."""
    found = re.search(r"(?<![0-9A-Za-z])(\d\d?)[-_/](\d+)[-_/](\d+)(@\dx)?$", path.with_suffix("").as_posix())
    if not found or max(int(found[2]), int(found[3])) >= 2 ** int(found[1]):
        return None
    side = 2 * MERCATOR_EXTENT / 2 ** int(found[1])
    west, north = int(found[2]) * side - MERCATOR_EXTENT, MERCATOR_EXTENT - int(found[3]) * side
    return Georeference(crs=WEB_MERCATOR, bounds=(west, north - side, west + side, north))


def looks_like_degrees(raster: Raster) -> bool:
    """Whether a raster has coordinates but no CRS, and they make sense only as longitude and latitude."""
    if not raster.georeference or raster.georeference.crs:
        return False
    west, south, east, north = raster.georeference.bounds
    cell = max((east - west) / raster.grid.width, (north - south) / raster.grid.depth)
    if not (-181 <= west < east <= 361 and -91 <= south < north <= 91):
        return False
    if cell < SURELY_DEGREES or (359 < east - west < 362 and north - south > 100):
        return True
    if cell >= PERHAPS_DEGREES or (west == 0 and 0 in (south, north)):  # a site's own grid starts at 0, 0
        return False
    probe = Window(raster.grid.width // 2, raster.grid.depth // 2, 0, 0).grown(PROBE_SIDE // 2).clipped(raster.grid)
    heights = np.asarray(raster.samples(probe), np.float64) * raster.scaling[0]
    heights = heights[np.abs(heights) < 9000]
    return not heights.size or bool(np.ptp(np.percentile(heights, (5, 95))) > 2 * cell * max(probe.shape))


def union_bounds(places: Sequence[Bounds]) -> Bounds:
    west, south, east, north = zip(*places, strict=True)
    return min(west), min(south), max(east), max(north)


def _overlap(one: Bounds, other: Bounds) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _bounds(raster: Raster) -> Bounds:
    return raster.georeference.bounds if raster.georeference else (0, 0, raster.grid.width, raster.grid.depth)


def _turn(raster: Raster) -> float | None:
    return circumference(raster.georeference.crs) if raster.georeference else None


def _shifted(raster: Raster, east: float) -> Raster:
    if not (east and (place := raster.georeference)):
        return raster
    bounds = place.bounds[0] + east, place.bounds[1], place.bounds[2] + east, place.bounds[3]
    return replace(raster, georeference=Georeference(crs=place.crs, bounds=bounds))


def gather_across_antimeridian(rasters: Sequence[Raster]) -> Sequence[Raster]:
    """The tiles, moved by whole turns of the globe so that together they are narrowest."""
    if len(rasters) == 1 or not (turn := _turn(rasters[0])):
        return rasters
    wests, _, easts, _ = np.array([_bounds(raster) for raster in rasters]).T
    # The first row moves nothing, and each other starts the map at one of the tiles.
    shifts = np.vstack([np.zeros(len(rasters)), -turn * np.floor((wests - wests[:, None]) / turn + 1e-6)])
    widths = (easts + shifts).max(axis=1) - (wests + shifts).min(axis=1)
    best = shifts[np.argmax(widths <= widths.min() + 1e-6 * turn)]
    return [_shifted(raster, float(east)) for raster, east in zip(rasters, best, strict=True)]


def _from_degrees(box: Bounds, crs: str) -> list[Bounds]:
    """The box in a CRS's units. A geographic CRS gives three candidates, shifted by 0° and ±360°."""
    from rasterio import Env, warp
    from rasterio._err import CPLE_BaseError

    if parse_crs(crs).is_geographic:
        return [(box[0] + turn, box[1], box[2] + turn, box[3]) for turn in (0, 360, -360)]
    try:
        with Env():
            found = warp.transform_bounds(parse_crs(DEGREES), parse_crs(crs), *box)
        if turn := circumference(crs):
            found = box[0] / 360 * turn, found[1], box[2] / 360 * turn, found[3]
    except (CPLE_BaseError, ValueError):
        return []
    return [found] if all(map(math.isfinite, found)) else []


def box_in_file_crs(path: Path, rasters: Sequence[Raster], options: ReadOptions) -> Bounds:
    """The options' `box` in the rasters' coordinates. Raises `InputError` if it overlaps none of them."""
    assert options.box
    whole, georeference = union_bounds([_bounds(raster) for raster in rasters]), rasters[0].georeference
    crs, candidates = georeference and georeference.crs, [] if options.box_units == "degrees" else [options.box]
    if options.box_units == "degrees" and not crs:
        raise InputError(f"{path}: box: the file has no CRS, so the box cannot be in degrees")
    if crs and options.box_units != "file" and max(map(abs, options.box[1::2])) <= 90:
        candidates += _from_degrees(options.box, crs)
    for box in candidates:
        if any(_overlap(box, _bounds(raster)) for raster in rasters):
            return box
    covered = ", ".join(f"{side:.10g}" for side in whole)
    raise InputError(f"{path}: box: lies outside the file, which covers [{covered}] in its own units")


def parts_in_box(raster: Raster, box: Bounds) -> list[Raster]:
    """A raster cropped to the box. If the box lies across 180°, a map of the whole globe has two parts in it."""
    turns = (0.0, turn, -turn) if (turn := _turn(raster)) else (0.0,)
    return [part for east in turns if (part := _crop(_shifted(raster, east), box))]


def _crop(raster: Raster, box: Bounds) -> Raster | None:
    """Crop a north-up raster to the box, or return None. With no georeference, the box is in columns and rows."""
    (west, south, east, north), georeference = _bounds(raster), raster.georeference
    across, down = (east - west) / raster.grid.width, (north - south) / raster.grid.depth
    columns = (box[0] - west) / across, (box[2] - west) / across
    rows = ((north - box[3]) / down, (north - box[1]) / down) if georeference else box[1::2]
    (x, far_x), (z, far_z) = (
        (math.floor(max(first, 0) + 1e-6), math.ceil(min(last, count) - 1e-6))
        for (first, last), count in ((columns, raster.grid.width), (rows, raster.grid.depth))
    )
    if far_x <= x or far_z <= z:
        return None
    bounds = west + x * across, north - far_z * down, west + far_x * across, north - z * down
    return replace(
        raster,
        grid=Window(0, 0, far_x - x, far_z - z),
        samples=lambda window: raster.samples(window._replace(x=window.x + x, z=window.z + z)),
        georeference=georeference and Georeference(crs=georeference.crs, bounds=bounds),
    )
