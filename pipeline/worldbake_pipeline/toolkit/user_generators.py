"""Adapts each kind of generator that a `TiledHeightMap` accepts to a function of a window."""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.toolkit.arguments import check_heights, check_numeric_array
from worldbake_pipeline.toolkit.generators import Generator
from worldbake_pipeline.toolkit.heightmap import HeightMap

# A tile's halo lies in its eight neighbours, so recently generated tiles are kept.
CACHED_CELLS = 1 << 23  # 32 MiB
MIN_KEPT, MAX_KEPT = 9, 256  # tiles


class MapGenerator(Protocol):
    def generate(self, ground: HeightMap, /) -> Any:
        """Fill the map."""


PositionFunction = Callable[[Array, Array], Any]
GeneratorFactory = Callable[[int], MapGenerator]


def _name(value: Any) -> str:
    return getattr(value, "__name__", type(value).__name__)


def sample_function(function: PositionFunction, window: Window, scale: float) -> Array:
    """A user's function of world x and z over a window, as float32 [z, x]. It is given two float64 [z, x] arrays."""
    xs, zs = np.meshgrid(np.arange(window.x, window.east) * scale, np.arange(window.z, window.south) * scale)
    name = f"the result of {_name(function)}"
    heights = check_numeric_array(name, function(xs, zs))
    if heights.shape not in ((), window.shape):
        raise InputError(f"{name}: must have the shape of x and z, {window.shape} (got {heights.shape})")
    return check_heights(name, np.broadcast_to(heights, window.shape))


def _is_generator(value: Any) -> bool:
    return not isinstance(value, type) and callable(getattr(value, "generate", None))


def run_generator(generator: MapGenerator, width: int, depth: int, scale: float) -> Array:
    """Run an object's `generate` on a flat map, and return the heights as read-only float32 [z, x]."""
    ground = HeightMap.zeros(width, depth, scale)
    result = generator.generate(ground)
    if isinstance(result, np.ndarray | HeightMap) and np.any(np.asarray(result)) and not ground.data.any():
        raise InputError(
            f"{_name(generator)}.generate: returned heights and left its map flat; write them within `ground.edit()`"
        )
    return ground.data


def _independent_tiles(factory: GeneratorFactory, seed: int, size: int, scale: float) -> Callable[[Window], Array]:
    """Tiles of `size` cells that are each generated on their own and laid side by side, so they meet in seams."""
    lock = threading.Lock()  # held while the user's code runs, which need not be thread-safe

    @functools.lru_cache(min(max(CACHED_CELLS // size**2, MIN_KEPT), MAX_KEPT))
    def tile(x: int, z: int) -> Array:
        generator = factory(subkey(seed, f"tile {x} {z}"))
        if not _is_generator(generator):
            raise InputError(
                f"the result of {_name(factory)}: a function of a seed must return an object with "
                f"generate (got {generator!r:.60})"
            )
        return run_generator(generator, size, size, scale)

    def read(window: Window) -> Array:
        heights = np.empty(window.shape, np.float32)
        for part in window.tiles(size):
            with lock:
                heights[part.within(window)] = tile(part.x // size, part.z // size)[part.within(part.snapped(size))]
        return heights

    return read


def _takes(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True


def _count_arguments(function: Any) -> int:
    """2 for a function of x and z, 1 for a function of a seed, and 0 for anything else."""
    if not callable(function) or isinstance(function, type):
        return 0
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return 2  # compiled, as NumPy's functions are
    if _takes(signature, 1) and (not _takes(signature, 2) or next(iter(signature.parameters)) == "seed"):
        return 1
    return 2 if _takes(signature, 2) else 0


def make_height_function(
    generator: Any, seed: int, tile_size: int, scale: float, span: int
) -> Callable[[Window], Array]:
    # A subclass with a `generate` of its own counts as any other object, since the unbounded form would ignore it.
    if isinstance(generator, Generator) and type(generator).generate is Generator.generate:
        return functools.partial(generator._sample, span=span)
    arguments = _count_arguments(generator)
    if arguments == 2:
        return functools.partial(sample_function, generator, scale=scale)
    if _is_generator(generator):
        return _independent_tiles(lambda _: generator, seed, tile_size, scale)
    if arguments == 1:
        return _independent_tiles(generator, seed, tile_size, scale)
    raise InputError(
        "generator: must be an object with generate, a function of x and z, or a function from a seed to a generator "
        f"(got {generator!r:.60})"
    )
