"""Mosaicking tiles into one grid. The first tile wins an overlap, and gaps are voids."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.placement import union_bounds
from worldbake_pipeline.elevation.projections import parse_crs
from worldbake_pipeline.elevation.raster import Elevation, check_cells
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window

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


def _read_part(tile: Elevation, extent: Window, part: Window) -> Array:
    """The heights of `part` of the joined grid, in which the tile covers `extent`."""
    if extent.shape == tile.grid.shape:
        return tile.read(part._replace(x=part.x - extent.x, z=part.z - extent.z))
    rows, columns = (
        ((np.arange(index.start, index.stop) + 0.5) * samples / cells - 0.5).clip(0, samples - 1)
        for index, samples, cells in zip(part.within(extent), tile.grid.shape, extent.shape, strict=True)
    )
    x, z = int(columns[0]), int(rows[0])
    source = tile.read(Window(x, z, int(columns[-1]) + 2 - x, int(rows[-1]) + 2 - z).clipped(tile.grid))
    positions = np.meshgrid(rows - z, columns - x, indexing="ij")
    return scipy.ndimage.map_coordinates(source, positions, order=1, mode="nearest")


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
    grid = Window(0, 0, max(extent.east for extent in extents), max(extent.south for extent in extents))
    check_cells(tiles[0].path, grid.width, grid.depth)
    if sum(tile.grid.width * tile.grid.depth for tile in tiles) < MIN_COVER * grid.width * grid.depth:
        raise InputError(f"{tiles[0].path}: the tiles lie too far apart to be one world; leave some out, or set box")

    def read(window: Window) -> Array:
        heights = np.full(window.shape, np.nan, np.float32)
        for tile, extent in zip(tiles, extents, strict=True):
            if all((part := window.clipped(extent)).shape):
                known = heights[part.within(window)]
                np.copyto(known, _read_part(tile, extent, part), where=np.isnan(known))
        return heights

    tiles[0].assumed.add(f"{len(tiles)} tiles are joined.")
    east, south = west + grid.width * across, north - grid.depth * down
    georef = Georeference(crs=georefs[0].crs, bounds=(west, south, east, north))
    return replace(tiles[0], grid=grid, read=read, georeference=georef, terraced=any(tile.terraced for tile in tiles))
