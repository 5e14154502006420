"""Windowed reading of GDAL's formats. Drivers are explicit, so that no file can point GDAL at other files."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.bands import band_index, list_bands, named_as_heights
from worldbake_pipeline.elevation.formats.sidecars import find_sidecar
from worldbake_pipeline.elevation.placement import xyz_tile_georeference
from worldbake_pipeline.elevation.projections import read_prj
from worldbake_pipeline.elevation.raster import RELATIVE, Raster, check_cells, white_level
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.read_options import ReadOptions

# By suffix: the format's name in messages, then its GDAL drivers.
PICTURES = {
    ".png": ("PNG", "PNG"),
    ".jpg": ("JPEG", "JPEG"),
    ".jpeg": ("JPEG", "JPEG"),
    ".bmp": ("BMP", "BMP"),
    ".tga": ("TGA", "TGA"),
}
GRIDS = {
    ".tif": ("GeoTIFF", "GTiff"),
    ".tiff": ("GeoTIFF", "GTiff"),
    ".bil": ("BIL grid", "EHdr", "ENVI"),
    ".flt": ("float grid", "EHdr"),
    ".xyz": ("regular grid of x, y and z, sorted in rows", "XYZ"),
    ".nc": ("NetCDF grid", "netCDF"),
    ".grd": ("GMT or Surfer grid", "netCDF", "GSAG", "GSBG", "GS7BG"),
    ".img": ("grid in Erdas Imagine's format", "HFA"),
    ".dem": ("USGS DEM", "USGSDEM", "EHdr"),
    ".ter": ("Terragen terrain", "Terragen"),
    ".bt": ("VTP terrain", "BT"),
    **dict.fromkeys((".dt0", ".dt1", ".dt2"), ("DTED tile", "DTED")),
}
FORMATS = PICTURES | GRIDS
# A rotation is only rounding if it moves no corner of the grid by this share of a cell.
ROUNDING = 0.25
# Metres for each step of red, green and blue, and metres at black.
ENCODINGS = {"terrain-rgb": ((6553.6, 25.6, 0.1), -10_000.0), "terrarium": ((256.0, 1.0, 1 / 256), -32_768.0)}
# A picture is grey if its channels differ by no more than this share of white, as compression and dithering leave them.
NEARLY_GREY = 0.05
# Deflate cannot shrink anything further than this.
MAX_DEFLATE_RATIO = 1032


def _try_drivers(name: str | Path, drivers: list[str]) -> Any:
    """The dataset, or None if none of the drivers can read it."""
    import rasterio

    for driver in drivers:
        try:
            with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
                return rasterio.open(name, driver=driver)
        except (rasterio.errors.RasterioError, UnicodeDecodeError):
            continue
    return None


def _netcdf_heights(path: Path, container: Any, band: int | str | None) -> Any:
    """The heights among the variables of a NetCDF file."""
    names = [name.rpartition(":")[2] for name in container.subdatasets]
    chosen = band_index(path, names, band) if band else named_as_heights(names)
    if chosen is not None and (dataset := _try_drivers(f'NETCDF:"{path.absolute()}":{names[chosen]}', ["netCDF"])):
        return dataset
    raise InputError(f"{path}: none of its variables is known to hold heights; set band to one of {list_bands(names)}")


@contextmanager
def _open_container(path: Path) -> Iterator[Any]:
    """The file as a rasterio dataset, which has no band if it holds several variables."""
    import rasterio  # takes a fifth of a second, and most bakes never need it

    kind, *drivers = FORMATS[path.suffix.lower()]
    # GDAL's block cache would otherwise grow to a twentieth of the machine's memory,
    # and it would read a damaged PNG or JPEG without an error.
    with rasterio.Env(GDAL_CACHEMAX=128 << 20, GDAL_PNG_WHOLE_IMAGE_OPTIM="NO", GDAL_ERROR_ON_LIBJPEG_WARNING="YES"):
        dataset = _try_drivers(path.absolute(), drivers)
        if dataset is None and drivers[0] == "EHdr" and not find_sidecar(path, ".hdr"):
            raise InputError(f"{path}: needs its .hdr file beside it, or with it in one zip")
        if dataset is None:
            raise InputError(f"{path}: not a {kind}, or its header is damaged")
        with dataset:
            yield dataset


@contextmanager
def open_dataset(path: Path) -> Iterator[Any]:
    """The file as a rasterio dataset with at least one band. Of several variables it is the largest."""
    with _open_container(path) as container, ExitStack() as stack:
        variables = [_try_drivers(name, ["netCDF"]) for name in container.subdatasets if not container.count]
        datasets = [stack.enter_context(one) for one in variables if one] or [container]
        yield max(datasets, key=lambda dataset: dataset.width * dataset.height)


@contextmanager
def _open_heights(path: Path, band: int | str | None) -> Iterator[tuple[Any, int | None]]:
    """A dataset, and the number of its band of heights. That is None for a picture, whose colours may hold them."""
    with _open_container(path) as dataset:
        if not dataset.count:
            with _netcdf_heights(path, dataset, band) as variable:
                yield variable, 1
            return
        names = [
            name or dataset.tags(number).get("NETCDF_VARNAME") for number, name in enumerate(dataset.descriptions, 1)
        ]
        chosen = band_index(path, names, band) if band else named_as_heights(names) if dataset.count > 1 else None
        if chosen is None and dataset.count > 4:
            raise InputError(f"{path}: has {dataset.count} bands; set band to the one of heights: {list_bands(names)}")
        yield dataset, None if chosen is None else chosen + 1


class _BandReader:
    """A dataset's colours or values."""

    def __init__(self, path: Path, dataset: Any, band: int | None) -> None:
        self._path, self._dataset, self._palette = path, dataset, None
        self.bands = [band] if band else [1, 2, 3] if dataset.count >= 3 else [1]
        kind, roles = dataset.dtypes[0], [role.name for role in dataset.colorinterp]
        if kind.startswith("complex"):
            raise InputError(f"{path}: has samples of {kind}; heights are real numbers")
        self.white, self._alpha = white_level(kind), roles.index("alpha") + 1 if "alpha" in roles[1:] else None
        self.bits = int(dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8 * np.dtype(kind).itemsize))
        if path.suffix.lower() in PICTURES and roles[0] == "palette":
            colours = dataset.colormap(1)
            self._palette = np.array([colours.get(index, (0, 0, 0, 0)) for index in range(256)], np.float64).T
        elif path.suffix.lower() in PICTURES and self.bits < 8 and dataset.count < 3:
            self.white = 2.0**self.bits - 1

    def read(self, window: Window) -> Array:
        """Float64 [band, z, x] with NaN where a cell is nodata or transparent."""
        from rasterio.errors import RasterioError

        dataset, part = self._dataset, ((window.z, window.south), (window.x, window.east))
        try:
            stored = dataset.read(self.bands, window=part, masked=True)
            opacity = dataset.read(self._alpha, window=part) / self.white if self._alpha else 1.0
        except RasterioError:
            raise InputError(
                f"{self._path}: rows from {window.z} cannot be read; the file is cut short or damaged"
            ) from None
        with np.errstate(invalid="ignore"):
            bands = stored.astype(np.float64).filled(np.nan)
        if self._palette is not None:
            entries = self._palette[:, np.nan_to_num(bands[0]).astype(np.intp)]
            bands, opacity = np.where(np.isnan(bands), np.nan, entries[:3]), entries[3] / self.white
        if isinstance(opacity, np.ndarray):
            bands[:, opacity == 0] = np.nan
        return bands

    def grey(self, window: Window) -> Array:
        bands = self.read(window)
        if len(bands) == 1 or not ((spread := np.ptp(bands, axis=0)) > 0).any():
            return bands[0]
        if (spread > NEARLY_GREY * self.white * (self.white in (1, 255, 65535))).any():
            choice = f"set band to the one of heights: {list_bands(self._dataset.descriptions)}"
            if self.white != 255:
                raise InputError(f"{self._path}: has {self._dataset.count} bands that differ; {choice}")
            raise InputError(
                f"{self._path}: is in colour, and heights need one band or a grey image. "
                f"If its colours stand for heights, set encoding to {' or '.join(ENCODINGS)}. Otherwise {choice}."
            )
        return np.median(bands, axis=0)

    def decoded(self, window: Window, encoding: str) -> Array:
        bands, (steps, black) = self.read(window), ENCODINGS[encoding]
        if len(bands) != 3 or self.white != 255:
            raise InputError(f"{self._path}: encoding: {encoding} needs red, green and blue of 8 bits each")
        heights = np.tensordot(steps, bands, 1)
        return np.where(heights == 0, np.nan, heights + black)  # black is how such tiles show a void


def _georeferenced(path: Path, dataset: Any, raster: Raster) -> Raster:
    """The raster with the dataset's geotransform and CRS applied."""
    transform, stored = dataset.transform, raster.samples
    shift_x, shift_y = transform.b * dataset.height, transform.d * dataset.width
    if not (abs(shift_x) < ROUNDING * abs(transform.a) and abs(shift_y) < ROUNDING * abs(transform.e)):
        raise InputError(f"{path}: the grid is rotated; warp it to north-up first, as gdalwarp does")
    if dataset.driver == "Terragen":  # has a scale but no origin, and is north up whatever its transform says
        return replace(raster, spacing=(abs(transform.a), abs(transform.e)))

    def mirrored(window: Window) -> Array:
        return stored(window._replace(x=raster.grid.width - window.east))[:, ::-1]

    west, east = sorted((transform.c, transform.c + transform.a * dataset.width))
    south, north = sorted((transform.f, transform.f + transform.e * dataset.height))
    crs, unit = read_prj(path)
    return replace(
        raster,
        samples=stored if transform.a > 0 else mirrored,
        georeference=Georeference(crs=dataset.crs.to_wkt() if dataset.crs else crs, bounds=(west, south, east, north)),
        south_up=transform.e > 0,
        nodata=dataset.nodata,
        unit=raster.unit or unit,
    )


@contextmanager
def open_gdal(path: Path, options: ReadOptions) -> Iterator[Raster]:
    """Heights, which must be grey or encoded."""
    with _open_heights(path, options.band) as (dataset, band):
        grid, pixels = Window(0, 0, dataset.width, dataset.height), _BandReader(path, dataset, band)
        check_cells(path, grid.width, grid.depth)
        pixel_bytes = grid.width * grid.depth * pixels.bits / 8
        if dataset.driver == "PNG" and pixel_bytes > MAX_DEFLATE_RATIO * path.stat().st_size:
            raise InputError(f"{path}: is too small for its {grid.width:,} × {grid.depth:,} cells, so it is cut short")
        index, has_transform = pixels.bands[0] - 1, not dataset.transform.is_identity
        scaling, unit = (dataset.scales[index], dataset.offsets[index]), dataset.units[index] or None
        raster = Raster(grid, pixels.grey, pixels.white, scaling=scaling, unit=unit, above_sea=dataset.driver == "DTED")
        if encoding := options.encoding:
            raster = Raster(grid, lambda window: pixels.decoded(window, encoding), 1.0, unit="m", above_sea=True)
            raster = replace(raster, georeference=xyz_tile_georeference(path))
        elif path.suffix.lower() in PICTURES:
            raster = replace(raster, relative=True)
        elif not has_transform and scaling == (1, 0):  # a plain image, as a terrain editor saves it
            raster = replace(raster, relative=RELATIVE[np.dtype(dataset.dtypes[0]).kind])
        yield _georeferenced(path, dataset, raster) if has_transform else raster
