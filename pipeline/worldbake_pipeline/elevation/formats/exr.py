"""OpenEXR images."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.bands import band_index
from worldbake_pipeline.elevation.raster import Raster, array_raster, check_cells
from worldbake_pipeline.recipe.read_options import ReadOptions

# The library reads an EXR whole.
MAX_EXR_CELLS = 16_385**2
# Matched against the end of a channel's name, as in ViewLayer.Combined.R, in order of preference.
HEIGHT_CHANNELS, ALPHA = ("height", "elevation", "y", "r", "z", "v"), ("a", "alpha")


def _channel_rank(name: str) -> tuple[int, int]:
    layer, _, last = name.lower().rpartition(".")
    if last in ALPHA:
        return 3, 0
    # The Y of a layer such as Normal is a direction, not a brightness.
    return (int(bool(layer) and last == "y"), HEIGHT_CHANNELS.index(last)) if last in HEIGHT_CHANNELS else (2, 0)


@contextmanager
def open_exr(path: Path, options: ReadOptions) -> Iterator[Raster]:
    import OpenEXR

    try:
        low, high = OpenEXR.File(str(path), header_only=True).header()["dataWindow"]
        width, depth = int(high[0]) - int(low[0]) + 1, int(high[1]) - int(low[1]) + 1
        check_cells(path, width, depth, MAX_EXR_CELLS)
        channels = OpenEXR.File(str(path), separate_channels=True).channels()
    except InputError:
        raise
    except (RuntimeError, ValueError, IndexError):
        raise InputError(f"{path}: not an OpenEXR image, or it is cut short or damaged") from None
    names = list(channels)
    name = names[band_index(path, names, options.band)] if options.band else min(names, key=_channel_rank, default=None)
    if name is None or channels[name].pixels.shape != (depth, width) or channels[name].pixels.dtype == object:
        raise InputError(f"{path}: has no channel with one number for each cell")
    heights, alpha = channels[name].pixels, channels.get(name[: name.rfind(".") + 1] + "A")
    if alpha and alpha is not channels[name] and alpha.pixels.shape == heights.shape and alpha.pixels.any():
        heights = heights if alpha.pixels.all() else np.where(alpha.pixels == 0, np.float32(np.nan), heights)
    yield array_raster(heights, None)
