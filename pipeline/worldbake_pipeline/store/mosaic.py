"""Reading windows from a lattice of files. HDF5's virtual datasets would read a lost file as zeros."""

import functools
import itertools
import math
import operator
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cachetools
import numpy as np

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import REPAIR, StoredFile, verify_once
from worldbake_pipeline.store.hdf5 import open_file, reading, stored_chunks
from worldbake_pipeline.store.packing import Packed, unpack

MOST_OPEN_FILES = 16
# A read of a smaller share of a dataset's chunks is not worth listing them for.
LEAST_SHARE = 0.002


class _Dataset:
    def __init__(self, dataset: Any) -> None:
        self._dataset, self.shape, self.dtype = dataset, dataset.shape, dataset.dtype
        self._sides = dataset.chunks
        self._counts = [-(-length // side) for length, side in zip(self.shape, self._sides or (), strict=False)]

    @functools.cached_property
    def _stored(self) -> Array:
        stored, offsets = np.zeros(self._counts, np.bool_), [chunk[0] for chunk in stored_chunks(self._dataset)]
        stored[tuple((np.array(offsets, int).reshape(-1, stored.ndim) // self._sides).T)] = True
        return stored

    def fetch(self, part: list[slice]) -> Array | Packed:
        """A part's values, or the chunks that hold them, which can be inflated faster and outside the lock."""
        spans = [
            range(at.start // side, -(-at.stop // side)) for at, side in zip(part, self._sides or (), strict=False)
        ]
        if not spans or math.prod(map(len, spans)) < LEAST_SHARE * math.prod(self._counts):
            return self._dataset[tuple(part)]
        packed, read = Packed(self.shape, self.dtype, self._sides), self._dataset.id.read_direct_chunk
        for place in itertools.product(*spans):
            if self._stored[place]:
                offset = tuple(map(operator.mul, place, self._sides))
                packed.chunks[offset] = read(offset)[1]
        return packed


class _OpenFiles(cachetools.LRUCache[str, tuple[Any, dict[str, _Dataset]]]):
    """Files with their datasets. One that is dropped is closed."""

    def popitem(self) -> tuple[str, tuple[Any, dict[str, _Dataset]]]:
        name, (file, datasets) = super().popitem()
        file.close()
        return name, (file, datasets)


class Mosaic:
    """The maps in files of `side`² cells, by their first cell. Each is verified when first read. Thread-safe."""

    def __init__(self, folder: Path, files: Mapping[tuple[int, int], StoredFile], side: int, whole: Window) -> None:
        self._folder, self._files, self._side, self._whole = folder, files, side, whole
        self._open, self._lock = _OpenFiles(MOST_OPEN_FILES), threading.Lock()

    def _dataset(self, stored: StoredFile, name: str) -> _Dataset:
        if stored.file not in self._open:
            verify_once(self._folder, stored)
            self._open[stored.file] = open_file(self._folder / stored.file), {}
        file, datasets = self._open[stored.file]
        if name not in datasets:
            datasets[name] = _Dataset(file[name])
        return datasets[name]

    def read(self, name: str, window: Window, out: Array, step: int = 1) -> Array:
        """Fill `out` from a dataset that holds a value for every `step`² cells; `window` counts those."""
        side = self._side // step
        for part in window.tiles(side):
            tile = Window(part.x - part.x % side, part.z - part.z % side, side, side).clipped(self._whole.reduced(step))
            stored = self._files[tile.x * step, tile.z * step]
            target, box = out[part.within(window)], list(part.within(tile))
            box += [slice(0, channels) for channels in target.shape[len(box) :]]
            with self._lock, reading(self._folder / stored.file):
                dataset, expected = self._dataset(stored, name), (*tile.shape, *out.shape[2:])
                if dataset.shape != expected or dataset.dtype != out.dtype:
                    raise StoreError(f"{self._folder / stored.file}: {name} has the wrong type or shape. {REPAIR}")
                values = dataset.fetch(box)
            if isinstance(values, Packed):
                with reading(self._folder / stored.file):
                    unpack(values, target, tuple(along.start for along in box))
            else:
                target[...] = values
        return out

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()
