"""Python objects among a recipe's layers, turned into plain keys.

One of the toolkit's generators becomes its settings. Anything else is run once the world's size is
known, and becomes a file in the cache that is named after its content. The plan is then keyed by what
the code produced, other processes can run it, and the manifest stays JSON.
"""

import contextlib
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.base.kernel_cache import cache_root
from worldbake_pipeline.base.open_files import replace_file
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import TEMPORARY, hash_file
from worldbake_pipeline.toolkit.arguments import check_heights
from worldbake_pipeline.toolkit.blend import GENERATORS
from worldbake_pipeline.toolkit.heightmap import HeightMap
from worldbake_pipeline.toolkit.user_generators import run_generator, sample_function

KEY = "generator"
STRIP_CELLS = 1 << 22
CACHE_SECONDS = 30 * 24 * 3600

# Tables of the recipe that still lack their file, each with the object that is to produce it.
PendingGenerators = list[tuple[dict[str, Any], Any]]


def _is_object(value: Any) -> bool:
    return callable(value) or hasattr(value, "generate") or isinstance(value, HeightMap | np.ndarray)


def _to_plain_keys(pattern: Any, pending: PendingGenerators) -> Any:
    pattern = {KEY: pattern} if _is_object(pattern) else pattern
    if not isinstance(pattern, dict):
        return pattern
    if "mask" in pattern:
        pattern["mask"] = _to_plain_keys(pattern["mask"], pending)
    if KEY in pattern:
        generator = pattern.pop(KEY)
        if not _is_object(generator) or isinstance(generator, type) or "file" in pattern:
            raise InputError(
                f"landscape.base: {KEY}: takes a Python object, and no file beside it (got {generator!r:.60}). "
                "In a recipe file, give a key such as fbm = {}."
            )
        if name := next((name for name, kind in GENERATORS.items() if type(generator) is kind), None):
            return {name: generator.model_dump(exclude={"seed"}), "seed": generator.seed} | pattern
        pattern["file"] = KEY  # a placeholder while the rest of the recipe is validated
        pending.append((pattern, generator))
    return pattern


def extract_generators(landscape: Any) -> PendingGenerators:
    """Replace the objects in `landscape.base` by keys, in place. Returns those left for `run_generators`."""
    pending: PendingGenerators = []
    if isinstance(landscape, dict) and "base" in landscape:
        base = landscape["base"]
        base = [base] if isinstance(base, dict) or _is_object(base) else base
        landscape["base"] = [_to_plain_keys(layer, pending) for layer in base] if isinstance(base, list) else base
    return pending


def _strips(generator: Any, world: Window, scale: float) -> tuple[tuple[int, ...], Iterator[Any]]:
    """The [z, x] shape of what the object produces, and its rows in strips. A function is run a strip at a time."""
    if hasattr(generator, "generate"):
        generator = run_generator(generator, world.width, world.depth, scale)
    if isinstance(generator, HeightMap | np.ndarray):
        heights = check_heights(f"landscape.base: {KEY}", generator, copy=False)
        return heights.shape, iter([heights])
    rows = max(STRIP_CELLS // world.width, 1)
    windows = (Window(0, z, world.width, rows).clipped(world) for z in range(0, world.depth, rows))
    return world.shape, (sample_function(generator, window, scale) for window in windows)


def _save_strips(shape: tuple[int, ...], strips: Iterator[Any], folder: Path) -> Path:
    temporary = folder / f"{secrets.token_hex(8)}{TEMPORARY}"
    try:
        with temporary.open("xb") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            for strip in strips:
                try:
                    file.write(strip.astype("<f4").tobytes())
                except OSError as error:
                    raise StoreError(f"{folder}: cannot be written: {error.strerror}") from None
        return replace_file(temporary, folder / f"{hash_file(temporary)[:32]}.npy")
    finally:
        temporary.unlink(missing_ok=True)


def run_generators(pending: PendingGenerators, world: Window, scale: float) -> None:
    folder = cache_root() / "generated"
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        with contextlib.suppress(OSError):
            if old.stat().st_mtime < time.time() - CACHE_SECONDS:
                old.unlink()
    for pattern, generator in pending:
        pattern["file"] = str(_save_strips(*_strips(generator, world, scale), folder))
