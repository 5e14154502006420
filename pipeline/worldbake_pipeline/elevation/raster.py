"""What the reader of each format provides."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window

MOST_CELLS = 2**34
# Where a file has no unit, by numpy's kind: unsigned samples are shades of grey, and signed ones metres.
RELATIVE = {"u": True, "i": False, "f": None}


@dataclass(frozen=True)
class Raster:
    """A file's samples as they are stored."""

    grid: Window
    samples: Callable[[Window], Array]  # [z, x] over a window of `grid`; NaN where the file itself declares a void
    white: float  # the sample that `height_range` takes to its upper end
    relative: bool | None = False  # whether samples are shares of white, not metres; None if only their range tells
    spacing: tuple[float, float] | None = None  # metres between samples, east and south
    georeference: Georeference | None = None
    south_up: bool = False  # whether row 0 is the southern edge
    to_metres: tuple[float, float] = (1.0, 0.0)  # a factor and an offset


def white_of(dtype: Any) -> float:
    return float(np.iinfo(dtype).max) if np.dtype(dtype).kind in "iu" else 1.0


def array_raster(samples: Array, relative: bool | None, **facts: Any) -> Raster:
    """A raster over a [z, x] array, which may be mapped from the disk."""
    grid = Window(0, 0, *samples.shape[::-1])
    return Raster(grid, lambda window: samples[window.within(grid)], white_of(samples.dtype), relative, **facts)


def check_cells(path: Path, width: int, depth: int, most: int = MOST_CELLS) -> None:
    if not 0 < width * depth <= most:
        raise InputError(f"{path}: {width:,} × {depth:,} cells; a file of this kind may have from 1 to {most:,}")


def metres_per_degree(latitude: float) -> tuple[float, float]:
    """East and north, on the WGS 84 ellipsoid."""
    radius, eccentricity_squared, angle = 6_378_137.0, 0.00669437999014, math.radians(latitude)
    curve = 1 - eccentricity_squared * math.sin(angle) ** 2
    return (
        math.radians(radius) * math.cos(angle) / math.sqrt(curve),
        math.radians(radius) * (1 - eccentricity_squared) / curve**1.5,
    )


def metres_per_unit(path: Path, crs: Any, middle: float) -> tuple[float, float]:
    """East and north, for a rasterio CRS or None. `middle` is the northing or latitude of the file's middle."""
    if crs and crs.is_geographic:
        if abs(middle) >= 90:
            raise InputError(f"{path}: its CRS is in degrees, but its middle is at latitude {middle:g}")
        return metres_per_degree(middle)
    if crs and crs.to_epsg() == 3857:  # web maps stretch the ground by 1 / cos(latitude)
        return (1 / math.cosh(min(abs(middle) / 6_378_137.0, 10)),) * 2
    return (crs.linear_units_factor[1] if crs and crs.is_projected else 1.0,) * 2
