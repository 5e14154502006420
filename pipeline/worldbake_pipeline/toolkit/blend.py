"""A recipe's layers as one function of a window: the sum of weight × mask × pattern."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import open_mask
from worldbake_pipeline.elevation.raster import SCAN_SIDE
from worldbake_pipeline.elevation.readers import open_elevation
from worldbake_pipeline.elevation.regrid import resampler
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.terms import Pattern, Term, TermMask
from worldbake_pipeline.toolkit.generators import DiamondSquare, FbmNoise, Generator, VoronoiTerracing

# Gives the values of a window, as float32 [z, x].
HeightFunction = Callable[[Window], Array]
GENERATORS: dict[str, type[Generator]] = {"fbm": FbmNoise, "diamond_square": DiamondSquare, "voronoi": VoronoiTerracing}


def _island_falloff(world: Window, falloff: float, window: Window) -> Array:
    east = ((np.arange(window.x, window.east) + 0.5) * (2 / world.width) - 1).astype(np.float32)
    south = ((np.arange(window.z, window.south) + 0.5) * (2 / world.depth) - 1).astype(np.float32)[:, None]
    return smoothstep(0, falloff, 1 - np.sqrt(east * east + south * south))


def _open_file_pattern(pattern: Pattern, world: Window, files: ExitStack) -> HeightFunction:
    """A mask's values as painted, or a layer's heights normalized to 0 to 1."""
    assert pattern.file
    if isinstance(pattern, TermMask):
        return resampler(files.enter_context(open_mask(pattern.file, pattern)), world)
    file = files.enter_context(open_elevation(pattern.file, pattern))
    file.warn_of_terraces()
    low, high, read = np.inf, -np.inf, resampler(file, world)
    for tile in file.grid.tiles(SCAN_SIDE):
        heights = file.read(tile)
        low, high = np.fmin.reduce(heights, None, initial=low), np.fmax.reduce(heights, None, initial=high)
    return lambda window: (read(window) - np.float32(low)) / np.float32(high - low or 1)


def _open_pattern(pattern: Pattern, seed: int, world: Window, files: ExitStack) -> HeightFunction:
    if pattern.file:
        return _open_file_pattern(pattern, world, files)
    if island := pattern.island:
        return lambda window: _island_falloff(world, island.falloff, window)
    name = next(name for name in GENERATORS if getattr(pattern, name))
    generator = GENERATORS[name](seed=seed if pattern.seed is None else pattern.seed, **dict(getattr(pattern, name)))
    return lambda window: generator._sample(window, world.width)


def blend(layers: Sequence[Term], seed: int, world: Window, files: ExitStack) -> HeightFunction:
    """Generators take the world's width as their span, and files stay open as long as `files` does."""
    terms = [
        (
            layer,
            _open_pattern(layer, subkey(seed, f"layer {index}"), world, files),
            layer.mask and _open_pattern(layer.mask, subkey(seed, f"mask {index}"), world, files),
        )
        for index, layer in enumerate(layers)
    ]

    def total(window: Window) -> Array:
        heights = np.zeros(window.shape, np.float32)
        for layer, pattern, mask in terms:
            term = pattern(window) * np.float32(layer.weight)
            if layer.mask and mask:
                cover = smoothstep(*layer.mask.range, mask(window)) if layer.mask.range else mask(window).clip(0, 1)
                term *= 1 - cover if layer.mask.invert else cover
            heights += term
        return heights

    return total
