"""Land that a recipe supplies, in metres on the world's cells: its elevation file, its base, or the two added."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.raster import SCAN_SIDE
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.elevation.regrid import resampler
from worldbake_pipeline.elevation.void_filling import FilledDem
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import relief
from worldbake_pipeline.toolkit.blend import HeightFunction, blend

# In cells. A base's sea floor approaches this depth and never passes it, so it fits under the default sea level.
DEEPEST_SEA = 28.0
# The shore's height is a quantile of about this many cells along a side.
SHORE_SAMPLES = 512


def _measure(base: HeightFunction, world: Window, land: float) -> tuple[float, float, float]:
    """The base's lowest value, its shore value (the share `land` of the world lies above it), and its highest."""
    stride, low, high, samples = max(max(world.shape) // SHORE_SAMPLES, 1), np.inf, -np.inf, []
    for tile in world.tiles(SCAN_SIDE):
        values = base(tile)
        low, high = min(low, float(values.min())), max(high, float(values.max()))
        samples.append(values[::stride, ::stride].flatten())
    return low, high if land == 0 else float(np.quantile(np.concatenate(samples), 1 - land)), high


def _scale_to_metres(recipe: SizedRecipe, base: HeightFunction, world: Window) -> HeightFunction:
    settings, peak = recipe.landscape, relief(recipe)
    low, shore, high = _measure(base, world, settings.land)
    if settings.file or settings.height_range or settings.land == 1 or (low == high and settings.land):
        dry = min(recipe.cell_size, peak / 2)
        bottom, top = (0, peak) if settings.file else settings.height_range or (dry, peak)
        return lambda window: (base(window) - low) * ((top - bottom) / (high - low or 1)) + bottom
    per_unit, deepest = peak / (high - shore or high - low or 1), DEEPEST_SEA * recipe.cell_size

    def heights(window: Window) -> Array:
        metres = (base(window) - shore) * per_unit
        return metres * deepest / (deepest - np.minimum(metres, 0))

    return heights


@contextmanager
def open_supplied_land(recipe: SizedRecipe) -> Iterator[tuple[HeightFunction, FilledDem | None]]:
    """Yield a function of a window that gives the heights, and the elevation file if there is one."""
    settings, world, fields, file = recipe.landscape, Window(0, 0, *recipe.size), [], None
    with ExitStack() as files:
        if settings.file:
            file = FilledDem(files.enter_context(open_elevation(settings.file, settings, relief(recipe))), settings.sea)
            fields.append(resampler(file, world))
        if settings.base:
            fields.append(_scale_to_metres(recipe, blend(settings.base, recipe.seed, world, files), world))
        yield (lambda window: sum((field(window) for field in fields[1:]), fields[0](window))), file
