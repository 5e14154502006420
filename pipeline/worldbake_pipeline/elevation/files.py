"""Elevation files, read by window with north at row 0 and NaN for voids."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.ascii_grid import open_ascii
from worldbake_pipeline.elevation.binary import open_hgt, open_npy, open_raw
from worldbake_pipeline.elevation.images import open_exr, open_geotiff, open_png
from worldbake_pipeline.elevation.raster import Raster, check_cells
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.reading import Reading

# No ground on any surveyed planet lies outside these, so such values are undeclared voids.
LOWEST, HIGHEST = -12_000.0, 100_000.0
VOID_MARK = -9999.0
# Rounds of smoothing for an 8-bit image, and passes of blur in each. Every pass widens the margin read by a cell.
SMOOTHING_ROUNDS, PASSES = 12, 2
SCAN_SIDE = 2048

Opener = Callable[[Path, Reading], AbstractContextManager[Raster]]
_OPENERS: dict[str, Opener] = {
    ".tif": open_geotiff,
    ".tiff": open_geotiff,
    ".hgt": open_hgt,
    ".asc": open_ascii,
    ".png": open_png,
    ".raw": open_raw,
    ".r16": open_raw,
    ".r32": open_raw,
    ".exr": open_exr,
    ".npy": open_npy,
}
SUFFIXES = tuple(_OPENERS)


@dataclass(frozen=True)
class Elevation:
    path: Path
    grid: Window  # the file's size, in samples
    spacing: tuple[float, float] | None  # metres between samples, east and south, where that is known
    read: Callable[[Window], Array]  # float32 [z, x] over a window of `grid`, in metres; NaN for a void
    georeference: Georeference | None = None
    terraced: bool = False  # whether it is an image of 8 bits or fewer

    @property
    def extent(self) -> tuple[float, float]:
        """Metres east and south, at a metre to a sample where the file has no scale."""
        across, down = self.spacing or (1.0, 1.0)
        return self.grid.width * across, self.grid.depth * down

    def warn_of_terraces(self) -> None:
        if self.terraced:
            warnings.warn(
                f"{self.path}: an 8-bit image has only 256 heights, so its terraces are smoothed. "
                "Save it with 16 bits to keep its detail.",
                stacklevel=3,
            )


def _samples(raster: Raster, options: Reading, window: Window) -> Array:
    """The stored values as float32 [z, x], north up, with NaN where they are nodata or `VOID_MARK`."""
    turned = raster.south_up if options.south_up is None else options.south_up
    stored = raster.samples(window._replace(z=raster.grid.depth - window.south) if turned else window)
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.array(stored[:: -1 if turned else 1], np.float32, order="C")
        if options.nodata is not None:
            values[values == np.float32(options.nodata)] = np.nan
    values[values == VOID_MARK] = np.nan
    return values


def _without_terraces(raster: Raster, options: Reading, window: Window) -> Array:
    """Smooth ground that still rounds to the stored levels. Black stays black, since it is often the sea."""
    around = window.grown(SMOOTHING_ROUNDS * PASSES).clipped(raster.grid)
    smooth = levels = _samples(raster, options, around)
    play = np.where(levels > 0, np.float32(0.5), np.float32(0))
    lowest, highest = levels - play, levels + play
    for _ in range(SMOOTHING_ROUNDS):
        blurred = blur(smooth, PASSES)
        smooth = np.where(np.isnan(blurred), smooth, blurred.clip(lowest, highest))
    return np.ascontiguousarray(smooth[window.within(around)])


def _from_0_to_1(raster: Raster, options: Reading) -> bool:
    """Whether all the floats lie from 0 to 1, as terrain editors save them. Voids do not count."""
    for tile in raster.grid.tiles(SCAN_SIDE):
        values = _samples(raster, options, tile)
        if (((values < -0.001) & (values > LOWEST)) | ((values > 1.001) & (values < HIGHEST))).any():
            return False
    return True


def check_readable(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a file")
        with path.open("rb") as file:
            empty = not file.read(1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if empty:
        raise InputError(f"{path}: the file is empty")


@contextmanager
def open_elevation(path: Path, options: Reading | None = None, white: float = 1.0) -> Iterator[Elevation]:
    """Open a file of any known format. `white` is the metres of white in an image that has no unit.

    A `height_range` in the options overrides it.
    """
    options = options or Reading()
    if path.suffix.lower() not in _OPENERS:
        raise InputError(f"{path}: not an elevation file; the name must end in one of {', '.join(SUFFIXES)}")
    check_readable(path)
    with _OPENERS[path.suffix.lower()](path, options) as raster:
        check_cells(path, raster.grid.width, raster.grid.depth)
        spacing = options.spacing or raster.spacing
        if spacing and not all(1e-6 < metres < 1e7 for metres in spacing):
            raise InputError(f"{path}: its cells measure {spacing[0]:g} × {spacing[1]:g} m; set spacing")
        factor, offset = raster.to_metres
        if options.height_range or raster.relative or (raster.relative is None and _from_0_to_1(raster, options)):
            offset, top = options.height_range or (0.0, white)
            factor = (top - offset) / raster.white
        terraced = bool(raster.relative) and raster.white <= 255

        def read(window: Window) -> Array:
            heights = (_without_terraces if terraced else _samples)(raster, options, window)
            with np.errstate(over="ignore", invalid="ignore"):
                if (factor, offset) != (1, 0):
                    heights[heights <= LOWEST if raster.white == 1 else heights <= -32_767] = np.nan
                    heights = (heights.astype(np.float64) * factor + offset).astype(np.float32)
                heights[~((heights > LOWEST) & (heights <= HIGHEST))] = np.nan
            return heights

        yield Elevation(path, raster.grid, spacing, read, raster.georeference, terraced)
