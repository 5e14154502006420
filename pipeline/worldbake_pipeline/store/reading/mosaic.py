"""Reading windows from a lattice of files. HDF5's virtual datasets would read a lost file as zeros."""

import functools
import itertools
import math
import operator
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cachetools
import numpy as np

from worldbake_pipeline.base.errors import NotBakedError, StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import REPAIR, StoredFile, verify_once
from worldbake_pipeline.store.format.compression import Packed, unpack
from worldbake_pipeline.store.format.hdf5 import hdf5_errors, open_file, stored_chunks
from worldbake_pipeline.store.format.layers import EDIT_LAYERS

MAX_OPEN_FILES = 16
# A read of a smaller share of a dataset's chunks goes through h5py, since listing the chunks would cost more.
MIN_SHARE = 0.002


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
        if not spans or math.prod(map(len, spans)) < MIN_SHARE * math.prod(self._counts):
            return self._dataset[tuple(part)]
        packed, read = Packed(self.shape, self.dtype, self._sides), self._dataset.id.read_direct_chunk
        for place in itertools.product(*spans):
            if self._stored[place]:
                offset = tuple(map(operator.mul, place, self._sides))
                packed.chunks[offset] = read(offset)[1]
        return packed


class _OpenFile(NamedTuple):
    file: Any
    identity: object  # from `verify_once`
    datasets: dict[str, _Dataset | None]


class _OpenFiles(cachetools.LRUCache[str, _OpenFile]):
    """Closes each file that it evicts."""

    def popitem(self) -> tuple[str, _OpenFile]:
        name, opened = super().popitem()
        opened.file.close()
        return name, opened


class Mosaic:
    """The maps in files of `side`² cells, by their first cell. Each is verified when first read. Thread-safe."""

    def __init__(self, folder: Path, files: Mapping[tuple[int, int], StoredFile], side: int, whole: Window) -> None:
        self._folder, self._files, self._side, self._whole = folder, files, side, whole
        self._open, self._lock = _OpenFiles(MAX_OPEN_FILES), threading.Lock()

    def _fetch(self, stored: StoredFile, name: str, box: list[slice], shape: tuple[int, ...], out: Array) -> object:
        """Fill `out` with a part of a dataset. Returns the identity that the file had when it was opened."""
        path = self._folder / stored.file
        with hdf5_errors(path):
            with self._lock:
                if not (opened := self._open.get(stored.file)):
                    identity = verify_once(self._folder, stored)
                    opened = self._open[stored.file] = _OpenFile(open_file(path), identity, {})
                if name not in opened.datasets:
                    absent = name in EDIT_LAYERS and name not in opened.file
                    opened.datasets[name] = None if absent else _Dataset(opened.file[name])
                dataset = opened.datasets[name]
                if dataset and (dataset.shape != shape or dataset.dtype != out.dtype):
                    raise StoreError(f"{path}: {name} has the wrong type or shape. {REPAIR}")
                values = dataset.fetch(box) if dataset else 0
            if isinstance(values, Packed):
                unpack(values, out, tuple(along.start for along in box))
            else:
                out[...] = values
        return opened.identity

    def _read_part(self, stored: StoredFile, *part: Any) -> None:
        """Reopen and read again if the file has changed: one that is damaged while open can read as zeros."""
        first_error = None
        try:
            if self._fetch(stored, *part) == verify_once(self._folder, stored):
                return
        except StoreError as error:
            first_error = error
        with self._lock:
            if opened := self._open.pop(stored.file, None):
                opened.file.close()
        try:
            self._fetch(stored, *part)
        except StoreError as error:
            raise first_error or error from None

    def read(self, name: str, window: Window, out: Array, step: int = 1) -> Array:
        """Fill `out` from a dataset that holds a value for every `step`² cells; `window` counts those."""
        side = self._side // step
        for part in window.tiles(side):
            tile = Window(part.x - part.x % side, part.z - part.z % side, side, side).clipped(self._whole.reduced(step))
            target, box = out[part.within(window)], list(part.within(tile))
            box += [slice(0, channels) for channels in target.shape[len(box) :]]
            try:
                stored = self._files[tile.x * step, tile.z * step]
            except KeyError:
                raise NotBakedError(part.scaled(step), window.scaled(step).clipped(self._whole)) from None
            self._read_part(stored, name, box, (*tile.shape, *out.shape[2:]), target)
        return out

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()
