"""GeoTIFF and PNG, read by window through GDAL, and OpenEXR."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.raster import RELATIVE, Raster, array_raster, check_cells, metres_per_unit, white_of
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.reading import Reading

FEET = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 1200 / 3937, "us-ft": 1200 / 3937}
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
# Deflate cannot shrink anything further than this.
BEST_DEFLATE = 1032
# The library reads an EXR whole.
MOST_EXR_CELLS = 16_385**2


@contextmanager
def _dataset(path: Path, driver: str, kind: str) -> Iterator[Any]:
    import rasterio  # takes a fifth of a second, and most bakes never need it

    # GDAL's block cache would otherwise grow to a twentieth of the machine's memory,
    # and its fast path for whole PNGs reads a damaged one without a word.
    with rasterio.Env(GDAL_CACHEMAX=128 << 20, GDAL_PNG_WHOLE_IMAGE_OPTIM="NO"):
        try:
            with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
                # The driver is named, so that a file of another kind cannot point GDAL at further files.
                dataset = rasterio.open(path.absolute(), driver=driver)
        except rasterio.errors.RasterioError:
            raise InputError(f"{path}: not a {kind}, or its header is damaged") from None
        with dataset:
            yield dataset


def _bands(path: Path, dataset: Any, window: Window) -> Array:
    """Float64 [band, z, x] without any alpha band, and NaN where a cell is nodata or transparent."""
    from rasterio.errors import RasterioError

    wanted = [1, 2, 3] if dataset.count >= 3 else [1]
    try:
        bands = dataset.read(wanted, window=((window.z, window.south), (window.x, window.east)), masked=True)
    except RasterioError:
        raise InputError(f"{path}: rows from {window.z} cannot be read; the file is cut short or damaged") from None
    with np.errstate(invalid="ignore"):
        return bands.astype(np.float64).filled(np.nan)


def _grey(path: Path, bands: Array) -> Array:
    if len(bands) > 1 and (np.ptp(bands, axis=0) > 0).any():
        raise InputError(f"{path}: is in colour, and heights need one band or a grey image")
    return bands[0]


@contextmanager
def open_geotiff(path: Path, _: Reading) -> Iterator[Raster]:
    with _dataset(path, "GTiff", "GeoTIFF") as dataset:
        transform, grid, kind = dataset.transform, Window(0, 0, dataset.width, dataset.height), dataset.dtypes[0]
        if dataset.count > 4 or kind.startswith("complex"):
            raise InputError(f"{path}: has {dataset.count} bands of {kind}; heights need one real band")
        if transform.b or transform.d or not transform.a or not transform.e:
            raise InputError(f"{path}: the grid is rotated; warp it to north-up first, as gdalwarp does")
        unit = FEET.get((dataset.units[0] or "").lower(), 1.0)
        to_metres = dataset.scales[0] * unit, dataset.offsets[0] * unit

        def samples(window: Window) -> Array:
            if transform.a > 0:
                return _grey(path, _bands(path, dataset, window))
            return _grey(path, _bands(path, dataset, window._replace(x=grid.width - window.east)))[:, ::-1]

        if transform.is_identity:  # a plain image, as a terrain editor saves it
            relative = RELATIVE[np.dtype(kind).kind] if to_metres == (1, 0) else False
            yield Raster(grid, samples, white_of(kind), relative, to_metres=to_metres)
            return
        east, north = metres_per_unit(path, dataset.crs, transform.f + transform.e * grid.depth / 2)
        (west, far_east), (south, far_north) = sorted(dataset.bounds[::2]), sorted(dataset.bounds[1::2])
        crs = dataset.crs.to_wkt() if dataset.crs else None
        yield Raster(
            grid,
            samples,
            white_of(kind),
            spacing=(abs(transform.a) * east, abs(transform.e) * north),
            georeference=Georeference(crs=crs, bounds=(west, south, far_east, far_north)),
            south_up=transform.e > 0,
            to_metres=to_metres,
        )


@contextmanager
def open_png(path: Path, _: Reading, painted: bool = False) -> Iterator[Raster]:
    """A PNG of heights, which must be grey. With `painted` it is a mask: colour counts by its brightness.

    A mask is black where it is transparent.
    """
    with _dataset(path, "PNG", "PNG") as dataset:
        grid, white = Window(0, 0, dataset.width, dataset.height), white_of(dataset.dtypes[0])
        check_cells(path, grid.width, grid.depth)
        bits = int(dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8 if white == 255 else 16))
        if grid.width * grid.depth * bits / 8 > BEST_DEFLATE * path.stat().st_size:
            raise InputError(f"{path}: is too small for its {grid.width:,} × {grid.depth:,} cells, so it is cut short")
        palette = None
        if dataset.colorinterp[0].name == "palette":
            colours = dataset.colormap(1)
            palette = np.array([colours.get(index, (0, 0, 0, 0)) for index in range(256)], np.float64).T
        elif bits < 8:
            white = 2.0**bits - 1

        def samples(window: Window) -> Array:
            bands, cover = _bands(path, dataset, window), 1.0
            if palette is not None:
                entries = palette[:, np.nan_to_num(bands[0]).astype(np.intp)]
                bands, cover = np.where(np.isnan(bands), np.nan, entries[:3]), entries[3] / white
            elif painted and dataset.count in (2, 4):
                cover = dataset.read(dataset.count, window=((window.z, window.south), (window.x, window.east))) / white
            if not painted:
                return _grey(path, bands)
            return np.nan_to_num(np.tensordot(LUMINANCE, bands, 1) if len(bands) == 3 else bands[0]) * cover

        yield Raster(grid, samples, white, relative=True)


@contextmanager
def open_exr(path: Path, _: Reading) -> Iterator[Raster]:
    import OpenEXR

    try:
        low, high = OpenEXR.File(str(path), header_only=True).header()["dataWindow"]
        width, depth = int(high[0]) - int(low[0]) + 1, int(high[1]) - int(low[1]) + 1
        check_cells(path, width, depth, MOST_EXR_CELLS)
        channels = OpenEXR.File(str(path), separate_channels=True).channels()
    except InputError:
        raise
    except (RuntimeError, ValueError, IndexError):
        raise InputError(f"{path}: not an OpenEXR image, or it is cut short or damaged") from None
    name = next((name for name in ("Y", "R", "Z") if name in channels), next(iter(channels), None))
    if name is None or channels[name].pixels.shape != (depth, width) or channels[name].pixels.dtype == object:
        raise InputError(f"{path}: has no channel with one number for each cell")
    yield array_raster(channels[name].pixels, None)
