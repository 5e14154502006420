"""The tile pyramid: zoom 0 fits the world's longer side in one tile, and each zoom doubles the last."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import TILE
from worldbake_pipeline.store.format.overviews import STORED_STEPS
from worldbake_pipeline.store.reading.world import World, regions_of

RELIEF = "relief"
RANGE_SAMPLES = 4096  # along a side
_ranges = WeakKeyDictionary[World, dict[str, tuple[float, float]]]()


def _sampled_range(world: World, layer: str) -> tuple[float, float]:
    coverage = regions_of(world).coverage
    side = max(world.size) if coverage.complete else math.isqrt(coverage.cells)
    step = next(step for step in (1, *STORED_STEPS) if side <= RANGE_SAMPLES * step)
    parts = (world.read(layer, *region, step=step) for region in coverage.windows)
    spans = [(finite.min(), finite.max()) for values in parts if (finite := values[np.isfinite(values)]).size]
    return (float(np.min(spans)), float(np.max(spans))) if spans else (0, 1)


def value_range(world: World, layer: str) -> tuple[float, float]:
    """A map's minimum and maximum, so that all tiles share a scale. In a large world they come from an overview."""
    known = _ranges.setdefault(world, {})
    if layer not in known:
        if layer in ("height", "water_surface"):
            low, high = world.manifest.height_range
        else:
            low, high = _sampled_range(world, layer)
        known[layer] = low, high if high > low else low + 1
    return known[layer]


def deepest_zoom(size: tuple[int, int]) -> int:
    """The zoom at which a pixel is a cell."""
    return ((max(size) - 1) // TILE).bit_length()


def tile_window(size: tuple[int, int], zoom: int, x: int, z: int) -> tuple[Window, int] | None:
    """A tile's cells, and the cells across one of its pixels. None if the tile is outside the world."""
    if not 0 <= zoom <= deepest_zoom(size):
        return None
    step = 1 << (deepest_zoom(size) - zoom)
    side = TILE * step
    window = Window(x * side, z * side, side, side).clipped(Window(0, 0, *size))
    return (window, step) if min(window.shape) else None
