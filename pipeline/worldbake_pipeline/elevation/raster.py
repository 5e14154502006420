"""`Raster`, the stored samples that each format's reader gives, and `Elevation`, the same in metres."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window

MAX_CELLS = 2**34
SCAN_SIDE = 2048
OVERVIEW_SIDE = 2048
# Where a file has no unit, by numpy's kind: unsigned samples are shades of grey, and signed ones metres.
RELATIVE = {"u": True, "i": False, "f": None}


@dataclass(frozen=True)
class Raster:
    """A file's samples as they are stored."""

    grid: Window
    samples: Callable[[Window], Array]  # [z, x] over a window of `grid`; NaN where the file itself declares a void
    white: float  # the sample that `height_range` takes to its upper end
    relative: bool | None = False  # whether samples are shares of white, not heights; None if only their range tells
    spacing: tuple[float, float] | None = None  # metres between samples, east and south, with no georeference
    georeference: Georeference | None = None
    south_up: bool = False  # whether row 0 is the southern edge
    scaling: tuple[float, float] = (1.0, 0.0)  # a factor and an offset, from samples to heights in `unit`
    unit: str | None = None  # of heights, as the file spells it
    nodata: float | None = None  # the stored value that the file declares a void
    above_sea: bool = False  # whether the format says that heights are above the sea, and not an ellipsoid
    doubts: tuple[str, ...] = ()  # messages that refuse the file wherever its true scale matters


@dataclass(frozen=True)
class Elevation:
    """A file's heights in metres, with north at row 0."""

    path: Path
    grid: Window  # the file's size, in samples
    spacing: tuple[float, float] | None  # metres between samples, east and south, where that is known
    read: Callable[[Window], Array]  # float32 [z, x] over a window of `grid`; NaN for a void
    georeference: Georeference | None = None
    terraced: bool = False  # whether it is an image of 256 shades or fewer
    white: float | None = None  # the metres of white, if heights are shades
    assumed: Assumptions = field(default_factory=Assumptions)  # grows as the file is read
    white_sample: float = 1.0  # the stored value of white
    guessed_metres: bool = False  # whether neither the file nor an option gives the heights a unit
    above_sea: bool = False  # as in `Raster`
    doubts: tuple[str, ...] = ()  # as in `Raster`
    file_crs: str | None = None  # the CRS that it was stored in, before any reprojection
    can_reproject: bool = False  # whether another projection is much truer than the one that it was stored in
    covers: Callable[[Window], Array] | None = None  # once reprojected, bool [z, x]: false beyond the file's own edge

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


def overview_step(grid: Window) -> int:
    """Samples across a block of a file's overview: a power of two."""
    return 1 << ((max(grid.shape) - 1) // OVERVIEW_SIDE).bit_length()


def white_level(dtype: Any) -> float:
    return float(np.iinfo(dtype).max) if np.dtype(dtype).kind in "iu" else 1.0


def array_raster(samples: Array, relative: bool | None, **facts: Any) -> Raster:
    """A raster over a [z, x] array, which may be mapped from the disk."""
    grid = Window.from_shape(samples.shape)
    return Raster(grid, lambda window: samples[window.within(grid)], white_level(samples.dtype), relative, **facts)


def check_cells(path: Path, width: int, depth: int, most: int = MAX_CELLS) -> None:
    if not 0 < width * depth <= most:
        raise InputError(f"{path}: {width:,} × {depth:,} cells; a file of this kind may have from 1 to {most:,}")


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
