"""Painted masks: images that say how much of something there is, from 0 (black) to 1 (white)."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.memory import cache_last
from worldbake_pipeline.elevation import pictures
from worldbake_pipeline.elevation.formats.gdal_formats import PICTURES
from worldbake_pipeline.elevation.raster import Elevation, check_readable
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.elevation.regrid import resampler
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.land import Mask
from worldbake_pipeline.recipe.read_options import ReadOptions

Shades = Mapping[str, float | str]  # a legend, once loading a recipe has turned its words into numbers


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURES or (path.suffix.lower() in pictures.TIFFS and pictures.is_painted_tiff(path))


@cache_last
def _classified(path: Path, _content: int, colours: tuple[str, ...]) -> Array:
    """One picture gives the land and each of its biomes, in every region."""
    return pictures.classify_colours(path, pictures.read_pixels(path), colours)


@contextmanager
def open_mask(path: Path, options: ReadOptions | None = None, legend: Shades | None = None) -> Iterator[Elevation]:
    """A picture by its legend or its brightness, or a file of another kind whose values run from 0 to 1."""
    has_options = options and any(
        getattr(options, key) != key_of.default for key, key_of in ReadOptions.model_fields.items()
    )
    if not legend and (not is_picture(path) or (has_options and path.suffix.lower() in pictures.TIFFS)):
        with open_elevation(path, options) as file:
            yield file
        return
    check_readable(path)
    if legend:
        colours = tuple(sorted(legend))
        pixels = _classified(path, hash(path.read_bytes()), colours)
        shades = np.array([*(legend[colour] for colour in colours), 0], np.float32)
    elif pictures.is_silhouette(pixels := pictures.read_pixels(path)):
        pixels = pixels[..., 3:]
    grid = Window.from_shape(pixels.shape[:2])

    def read(window: Window) -> Array:
        part = pixels[window.within(grid)]
        return shades[part] if legend else pictures.brightness(part).astype(np.float32)

    yield Elevation(path, grid, None, read)


def read_mask(path: Path, shape: tuple[int, ...], legend: Shades | None = None) -> Array:
    """A mask stretched over a [z, x] grid, as float32 from 0 to 1."""
    grid = Window.from_shape(shape)
    with open_mask(path, legend=legend) as file:
        return resampler(file, grid)(grid).clip(0, 1)


def painted_mask(mask: Mask | None, shape: tuple[int, ...]) -> Array | None:
    """The mask resampled to `shape`, as float32 [z, x] from 0 to 1. None where the recipe has no such mask."""
    if mask is None:
        return None
    values = read_mask(mask.file, shape, mask.legend)
    return 1 - values if mask.invert else values
