"""Reading voxels. Chunks are deflate streams, which are read by their offsets, without h5py's global lock."""

import os
import threading
import weakref
from collections.abc import Iterable
from pathlib import Path

import cachetools
import numpy as np

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import REPAIR, verify_once
from worldbake_pipeline.store.hdf5 import open_file, reading, stored_chunks
from worldbake_pipeline.store.layers import CHUNK, VOXELS
from worldbake_pipeline.store.manifest import RegionFile
from worldbake_pipeline.store.packing import compress, digest, inflate

MOST_INDEXED_FILES = 256
ZEROS = np.frombuffer(bytes(CHUNK**3), np.uint8).reshape(CHUNK, CHUNK, CHUNK)
AIR, EMPTY = compress(ZEROS), digest(ZEROS)  # the stream and the hash of a chunk of zeros


class RegionIndex:
    """Where each chunk lies in one region's file. The file stays open for as long as anyone holds this."""

    def __init__(self, folder: Path, region: RegionFile, shape: tuple[int, int, int]) -> None:
        verify_once(folder, region)
        self.path, self._corner = folder / region.file, (region.x // CHUNK, region.z // CHUNK)
        self._tables: dict[str, Array] = {}  # uint64 [y, z, x, 3] of hash, offset and length
        with open_file(self.path) as file, reading(self.path):
            for layer in VOXELS:
                if (file[layer].shape, file[layer].dtype, file[layer].chunks) != (shape, np.uint8, ZEROS.shape):
                    raise StoreError(f"{self.path}: {layer} has the wrong type or shape. {REPAIR}")
                hashes = file[f"hashes/{layer}"][()]
                table = self._tables[layer] = np.zeros((*hashes.shape, 3), np.uint64)
                table[..., 0] = hashes
                rows = [(*corner, offset, length) for corner, _, offset, length in stored_chunks(file[layer])]
                found = np.array(rows, np.int64).reshape(-1, 5)
                table[*(found[:, :3] // CHUNK).T, 1:] = found[:, 3:]
            self._file = self.path.open("rb", buffering=0)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def read(self, layer: str, cx: int, cy: int, cz: int) -> tuple[int, bytes]:
        """A chunk's hash and its zlib stream, which is `AIR` itself where none is stored."""
        key, offset, length = self._tables[layer][cy, cz - self._corner[1], cx - self._corner[0]].tolist()
        if not length:
            return key, AIR
        if hasattr(os, "pread"):
            return key, os.pread(self._file.fileno(), length, offset)
        with self._lock:
            self._file.seek(offset)
            return key, self._file.read(length)


class ChunkIndexes:
    """The indexes last used. Files never change, so revisions and worlds can share an index by its file's hash."""

    def __init__(self, most: int = MOST_INDEXED_FILES) -> None:
        self._indexes = cachetools.LRUCache[str, RegionIndex](most)
        self._lock, self._building = threading.Lock(), threading.Lock()

    def ready(self, region: RegionFile) -> RegionIndex | None:
        """The index, if it can be had without reading the file."""
        with self._lock:
            return self._indexes.get(region.sha256)

    def load(self, folder: Path, region: RegionFile, shape: tuple[int, int, int]) -> RegionIndex:
        if index := self.ready(region):
            return index
        with self._building:
            index = self.ready(region) or RegionIndex(folder, region, shape)
            with self._lock:
                self._indexes[region.sha256] = index
            return index

    def clear(self) -> None:
        with self._lock:
            self._indexes.clear()


class ChunkReader:
    """The voxels of a set of region files. Threads may share it. Its callers check that a chunk is in the world."""

    def __init__(
        self,
        folder: Path,
        regions: Iterable[RegionFile],
        region_size: int,
        whole: Window,
        voxel_height: int,
        shared: ChunkIndexes | None = None,
    ) -> None:
        self._folder, self._side, self._whole, self._height = folder, region_size, whole, voxel_height
        self._regions = {(region.x, region.z): region for region in regions}
        self._own = ChunkIndexes(32)
        self._indexes = shared or self._own

    def _region(self, cx: int, cz: int) -> RegionFile:
        return self._regions[cx * CHUNK // self._side * self._side, cz * CHUNK // self._side * self._side]

    def _index(self, cx: int, cz: int) -> RegionIndex:
        if index := self._indexes.ready(region := self._region(cx, cz)):
            return index
        cells = Window(region.x, region.z, self._side, self._side).clipped(self._whole)
        return self._indexes.load(self._folder, region, (self._height, *cells.shape))

    def is_ready(self, cx: int, cz: int) -> bool:
        """Whether a column of chunks can be read without opening and verifying a file."""
        return self._indexes.ready(self._region(cx, cz)) is not None

    def stream(self, layer: str, cx: int, cy: int, cz: int) -> tuple[int, bytes]:
        """A chunk's hash and its zlib stream, which is `AIR` itself where none is stored."""
        return self._index(cx, cz).read(layer, cx, cy, cz)

    def _values(self, stream: bytes, cx: int, cz: int) -> Array:
        if stream is AIR:
            return ZEROS
        try:
            return np.frombuffer(inflate(stream), np.uint8).reshape(ZEROS.shape)
        except StoreError as error:
            raise StoreError(f"{self._index(cx, cz).path}: {error}") from None

    def chunk(self, layer: str, cx: int, cy: int, cz: int) -> Array:
        """A chunk as read-only uint8 [y, z, x], with air past the world's edge."""
        return self._values(self.stream(layer, cx, cy, cz)[1], cx, cz)

    def read(self, layer: str, window: Window) -> Array:
        """A window at full height, as uint8 [y, z, x]."""
        out = np.zeros((self._height, *window.shape), np.uint8)
        inflated = cachetools.LRUCache[bytes, Array](32)  # buried rock and open sea repeat a few chunks
        for column in window.tiles(CHUNK):
            cx, cz, inside = column.x // CHUNK, column.z // CHUNK, column.within(column.snapped(CHUNK))
            index, target = self._index(cx, cz), out[:, *column.within(window)]
            for cy in range(self._height // CHUNK):
                if (stream := index.read(layer, cx, cy, cz)[1]) is not AIR:
                    if (values := inflated.get(stream)) is None:
                        values = inflated[stream] = self._values(stream, cx, cz)
                    target[cy * CHUNK : (cy + 1) * CHUNK] = values[:, *inside]
        return out

    def close(self) -> None:
        self._own.clear()
