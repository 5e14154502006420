"""Mosaicking tiles into one grid. The first tile wins an overlap, and gaps are voids."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.placement import union_bounds
from worldbake_pipeline.elevation.projections import parse_crs
from worldbake_pipeline.elevation.raster import Elevation, check_cells
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window, enclosing

# Tiles must cover this share of the rectangle around them.
MIN_COVER = 0.02


def _georeferences(tiles: Sequence[Elevation]) -> list[Georeference]:
    georefs = list[Georeference]()
    for tile in tiles:
        if not (georef := tile.georeference):
            raise InputError(f"{tile.path}: does not say where it lies, so it cannot be joined to other tiles")
        crs = georefs[0].crs if georefs else georef.crs
        same = crs == georef.crs or (crs and georef.crs and parse_crs(crs).to_dict() == parse_crs(georef.crs).to_dict())
        if not same:
            raise InputError(f"{tile.path}: has another CRS than {tiles[0].path}; bring them into one with gdalwarp")
        georefs.append(georef)
    return georefs


def _read_part(tile: Elevation, stretched: Window, part: Window) -> Array:
    """The heights of `part` of a tile that is stretched over a finer grid."""
    if stretched == tile.grid:
        return tile.read(part)
    rows, columns = (
        ((np.arange(index.start, index.stop) + 0.5) * samples / cells - 0.5).clip(0, samples - 1)
        for index, samples, cells in zip(part.within(stretched), tile.grid.shape, stretched.shape, strict=True)
    )
    x, z = int(columns[0]), int(rows[0])
    source = tile.read(Window(x, z, int(columns[-1]) + 2 - x, int(rows[-1]) + 2 - z).clipped(tile.grid))
    positions = np.meshgrid(rows - z, columns - x, indexing="ij")
    return scipy.ndimage.map_coordinates(source, positions, order=1, mode="nearest")


def check_cover(path: Path, extents: Sequence[Window]) -> Window:
    """The grid around the tiles. Raises `InputError` if it is too large, or nearly empty."""
    grid = enclosing(extents)
    check_cells(path, grid.width, grid.depth)
    if sum(extent.width * extent.depth for extent in extents) < MIN_COVER * grid.width * grid.depth:
        raise InputError(f"{path}: the tiles lie too far apart to be one world; leave some out, or set box")
    return grid


def mosaic(readers: Sequence[Callable[[Window], Array]], extents: Sequence[Window]) -> Callable[[Window], Array]:
    """A reader of the joined grid. Each of the `readers` counts from the corner of its extent."""

    def read(window: Window) -> Array:
        heights = np.full(window.shape, np.nan, np.float32)
        for reader, extent in zip(readers, extents, strict=True):
            if all((part := window.clipped(extent)).shape):
                known, own = heights[part.within(window)], part._replace(x=part.x - extent.x, z=part.z - extent.z)
                np.copyto(known, reader(own), "unsafe", np.isnan(known))
        return heights

    return read


def merge_tiles(tiles: Sequence[Elevation]) -> Elevation:
    """Mosaic the tiles at the finest resolution among them. The result keeps the first tile's `spacing`."""
    if len(tiles) == 1:
        return tiles[0]
    georefs = _georeferences(tiles)
    bounds = [georef.bounds for georef in georefs]
    west, _, _, north = union_bounds(bounds)
    sides = [
        ((right - left) / tile.grid.width, (top - bottom) / tile.grid.depth)
        for (left, bottom, right, top), tile in zip(bounds, tiles, strict=True)
    ]
    across, down = map(min, zip(*sides, strict=True))
    extents = [
        Window(
            round((left - west) / across),
            round((north - top) / down),
            round((right - left) / across),
            round((top - bottom) / down),
        )
        for left, bottom, right, top in bounds
    ]
    grid = check_cover(tiles[0].path, extents)
    readers = [
        functools.partial(_read_part, tile, Window.from_shape(extent.shape))
        for tile, extent in zip(tiles, extents, strict=True)
    ]
    if (count := len({tile.path for tile in tiles})) > 1:
        tiles[0].assumed.add(f"{count} tiles are joined.")
    east, south = west + grid.width * across, north - grid.depth * down
    georef = Georeference(crs=georefs[0].crs, bounds=(west, south, east, north))
    return replace(
        tiles[0],
        grid=grid,
        read=mosaic(readers, extents),
        georeference=georef,
        terraced=any(tile.terraced for tile in tiles),
        guessed_metres=any(tile.guessed_metres for tile in tiles),
        doubts=tuple(doubt for tile in tiles for doubt in tile.doubts),
    )
