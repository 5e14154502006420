"""Several tiles as one file. Where they overlap the first one counts, and where none lies is a void."""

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
    places = list[Georeference]()
    for tile in tiles:
        if not (place := tile.georeference):
            raise InputError(f"{tile.path}: does not say where it lies, so it cannot be joined to other tiles")
        crs = places[0].crs if places else place.crs
        if crs != place.crs and not (crs and place.crs and parse_crs(crs).to_dict() == parse_crs(place.crs).to_dict()):
            raise InputError(f"{tile.path}: has another CRS than {tiles[0].path}; bring them into one with gdalwarp")
        places.append(place)
    return places


def _read_part(tile: Elevation, spot: Window, part: Window) -> Array:
    """The heights of `part` of the joined grid, in which the tile covers `spot`."""
    if spot.shape == tile.grid.shape:
        return tile.read(part._replace(x=part.x - spot.x, z=part.z - spot.z))
    rows, columns = (
        ((np.arange(index.start, index.stop) + 0.5) * samples / cells - 0.5).clip(0, samples - 1)
        for index, samples, cells in zip(part.within(spot), tile.grid.shape, spot.shape, strict=True)
    )
    x, z = int(columns[0]), int(rows[0])
    source = tile.read(Window(x, z, int(columns[-1]) + 2 - x, int(rows[-1]) + 2 - z).clipped(tile.grid))
    positions = np.meshgrid(rows - z, columns - x, indexing="ij")
    return scipy.ndimage.map_coordinates(source, positions, order=1, mode="nearest")


def merge_tiles(tiles: Sequence[Elevation]) -> Elevation:
    """On the cells of the finest tile. Its spacing is the first tile's."""
    if len(tiles) == 1:
        return tiles[0]
    places = _georeferences(tiles)
    west, _, _, north = union_bounds([place.bounds for place in places])
    sides = [
        ((place.bounds[2] - place.bounds[0]) / tile.grid.width, (place.bounds[3] - place.bounds[1]) / tile.grid.depth)
        for place, tile in zip(places, tiles, strict=True)
    ]
    across, down = map(min, zip(*sides, strict=True))
    spots = [
        Window(
            round((left - west) / across),
            round((north - top) / down),
            round((right - left) / across),
            round((top - bottom) / down),
        )
        for left, bottom, right, top in (place.bounds for place in places)
    ]
    grid = Window(0, 0, max(spot.east for spot in spots), max(spot.south for spot in spots))
    check_cells(tiles[0].path, grid.width, grid.depth)
    if sum(tile.grid.width * tile.grid.depth for tile in tiles) < MIN_COVER * grid.width * grid.depth:
        raise InputError(f"{tiles[0].path}: the tiles lie too far apart to be one world; leave some out, or set box")

    def read(window: Window) -> Array:
        heights = np.full(window.shape, np.nan, np.float32)
        for tile, spot in zip(tiles, spots, strict=True):
            if all((part := window.clipped(spot)).shape):
                known = heights[part.within(window)]
                np.copyto(known, _read_part(tile, spot, part), where=np.isnan(known))
        return heights

    tiles[0].assumed.add(f"{len(tiles)} tiles are joined.")
    place = Georeference(crs=places[0].crs, bounds=(west, north - grid.depth * down, west + grid.width * across, north))
    return replace(tiles[0], grid=grid, read=read, georeference=place, terraced=any(tile.terraced for tile in tiles))
