"""Reading the user's water mask (`landscape.water`), from GeoJSON polygons or a raster."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.gdal_formats import PICTURES
from worldbake_pipeline.elevation.masks import open_mask
from worldbake_pipeline.elevation.projections import DEGREES, parse_crs
from worldbake_pipeline.elevation.raster import SCAN_SIDE, Elevation, check_readable
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window

OUTLINES = (".geojson", ".json")
MAX_OUTLINE_BYTES = 64 << 20


def _polygons(node: Any) -> Iterator[list[Array]]:
    """Each polygon's rings, as [points, 2]. Lines and points hold no water."""
    kind = node["type"] if node else None
    if kind in ("Polygon", "MultiPolygon"):
        for rings in [node["coordinates"]] if kind == "Polygon" else node["coordinates"]:
            points = [np.array(ring, np.float64)[:, [0, 1]] for ring in rings]
            if points and all(len(ring) >= 3 and np.isfinite(ring).all() for ring in points):
                yield [np.vstack([ring, ring[:1]]) for ring in points]
    elif kind:
        for part in (*node.get("features", ()), *node.get("geometries", ()), node.get("geometry")):
            yield from _polygons(part)


def _read_polygons(path: Path) -> list[list[Array]]:
    check_readable(path)
    if path.stat().st_size > MAX_OUTLINE_BYTES:
        raise InputError(f"{path}: is over the limit of {MAX_OUTLINE_BYTES >> 20} MiB for outlines")
    try:
        polygons = list(_polygons(json.loads(path.read_bytes())))
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError) as error:
        where = f": line {error.lineno}: {error.msg}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path}: not GeoJSON{where}") from None
    if not polygons:
        raise InputError(f"{path}: holds no polygon")
    return polygons


def _reproject(path: Path, source: str, target: str, xs: Array, ys: Array) -> tuple[Array, Array]:
    from rasterio import Env, warp
    from rasterio._err import CPLE_BaseError

    if source == target:
        return xs, ys
    try:
        with Env():
            east, north = warp.transform(parse_crs(source), parse_crs(target), xs.ravel(), ys.ravel())
    except (CPLE_BaseError, ValueError):
        raise InputError(f"{path}: its coordinates cannot be turned into those of the elevation file") from None
    return np.reshape(east, xs.shape), np.reshape(north, ys.shape)


def _rasterize(path: Path, world: Window, step: int, georeference: Georeference | None) -> Array:
    from rasterio import Affine, features

    polygons = _read_polygons(path)
    points = np.vstack([ring for rings in polygons for ring in rings])
    if georeference:
        if georeference.crs and (np.abs(points) <= (360, 90)).all():
            points = np.column_stack(_reproject(path, DEGREES, georeference.crs, *points.T))
        west, south, east, north = georeference.bounds
        points = (points - (west, north)) / (east - west, south - north) * (world.width, world.depth)
    rings = iter(np.split(points / step, np.cumsum([len(ring) for rings in polygons for ring in rings])))
    shapes = [{"type": "Polygon", "coordinates": [next(rings).tolist() for _ in polygon]} for polygon in polygons]
    return features.rasterize(shapes, world.reduced(step).shape, transform=Affine.identity(), dtype="uint8") > 0


def _sample_nearest(mask: Elevation, columns: Array, rows: Array) -> Array:
    """The mask's nearest samples at [z, x] positions that run from 0 to 1 across it, and 0 beyond it."""
    x, z = np.floor(columns * mask.grid.width), np.floor(rows * mask.grid.depth)
    values = np.zeros(x.shape, np.float32)
    for tile in mask.grid.tiles(SCAN_SIDE):
        if (inside := (x >= tile.x) & (x < tile.east) & (z >= tile.z) & (z < tile.south)).any():
            values[inside] = mask.read(tile)[z[inside].astype(np.intp) - tile.z, x[inside].astype(np.intp) - tile.x]
    return np.nan_to_num(values)


def read_water_mask(path: Path, world: Window, step: int, georeference: Georeference | None) -> Array:
    """Bool [z, x]: the water mask, on blocks of `step`² world cells.

    Polygons are in degrees or the world's CRS, or in cells if the world has no georeference. A georeferenced raster is
    reprojected, and any other is stretched over the world.
    """
    if path.suffix.lower() in OUTLINES:
        return _rasterize(path, world, step, georeference)
    shares = (
        np.minimum((np.arange(count) + 0.5) * step, cells - 0.5) / cells
        for count, cells in zip(world.reduced(step).shape, world.shape, strict=True)
    )
    rows, columns = np.meshgrid(*shares, indexing="ij")
    with open_mask(path) as mask:
        if georeference and (own := mask.georeference):
            west, south, east, north = georeference.bounds
            xs, ys = west + columns * (east - west), north + rows * (south - north)
            if georeference.crs and own.crs:
                xs, ys = _reproject(path, georeference.crs, own.crs, xs, ys)
            west, south, east, north = own.bounds
            columns, rows = (xs - west) / (east - west), (ys - north) / (south - north)
        values = _sample_nearest(mask, columns, rows)
    # A raster may mark its water with 1, with 255, or with a number for each kind.
    return values > (values.max() / 2 if path.suffix.lower() in PICTURES or values.max() <= 1 else 0.5)
