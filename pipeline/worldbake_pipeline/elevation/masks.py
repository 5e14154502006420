"""Painted masks: images that say how much of something there is, from 0 (black) to 1 (white)."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.gdal_formats import PICTURES, open_gdal
from worldbake_pipeline.elevation.raster import Elevation, check_readable
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.elevation.regrid import resampler
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.land import Mask
from worldbake_pipeline.recipe.read_options import ReadOptions


@contextmanager
def open_mask(path: Path, options: ReadOptions | None = None) -> Iterator[Elevation]:
    """Any picture by its brightness, or a file of another kind whose values run from 0 to 1."""
    if path.suffix.lower() not in PICTURES:
        with open_elevation(path, options) as file:
            yield file
        return
    check_readable(path)
    with open_gdal(path, ReadOptions(), painted=True) as image:
        yield Elevation(path, image.grid, None, lambda window: (image.samples(window) / image.white).astype(np.float32))


def read_mask(path: Path, shape: tuple[int, ...]) -> Array:
    """A mask stretched over a [z, x] grid, as float32 from 0 to 1."""
    grid = Window.from_shape(shape)
    with open_mask(path) as file:
        return resampler(file, grid)(grid).clip(0, 1)


def painted_mask(mask: Mask | None, shape: tuple[int, ...]) -> Array | None:
    """The mask resampled to `shape`, as float32 [z, x] from 0 to 1. None where the recipe has no such mask."""
    if mask is None:
        return None
    values = read_mask(mask.file, shape)
    return 1 - values if mask.invert else values
