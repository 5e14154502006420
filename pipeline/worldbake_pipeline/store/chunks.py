"""Voxel chunks as they are stored: deflate streams, read by their offsets without h5py's global lock."""

import os
import threading
import weakref
from collections import OrderedDict
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.store.files import verify_once
from worldbake_pipeline.store.hdf5 import open_file, reading, stored_chunks
from worldbake_pipeline.store.layers import CHUNK, VOXELS
from worldbake_pipeline.store.manifest import RegionFile
from worldbake_pipeline.store.packing import compress

MOST_INDEXED_FILES = 256
AIR = compress(np.zeros(CHUNK**3, np.uint8))


class RegionChunks:
    """Where each chunk lies in one region's file. The file stays open for as long as anyone holds this."""

    def __init__(self, folder: Path, region: RegionFile) -> None:
        verify_once(folder, region)
        path = folder / region.file
        self._corner = region.x // CHUNK, region.z // CHUNK
        self._tables: dict[str, Array] = {}  # [y, z, x] of hash, offset and length
        with open_file(path) as file, reading(path):
            for layer in VOXELS:
                hashes = file[f"hashes/{layer}"][()]
                table = self._tables[layer] = np.zeros((*hashes.shape, 3), np.uint64)
                table[..., 0] = hashes
                for (y, z, x), _, offset, length in stored_chunks(file[layer]):
                    table[y // CHUNK, z // CHUNK, x // CHUNK, 1:] = offset, length
            self._file = path.open("rb", buffering=0)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def read(self, layer: str, cx: int, cy: int, cz: int) -> tuple[int, bytes]:
        """A chunk's hash and its zlib stream, which is `AIR` itself where every value is 0."""
        digest, offset, length = self._tables[layer][cy, cz - self._corner[1], cx - self._corner[0]].tolist()
        if not length:
            return digest, AIR
        if hasattr(os, "pread"):
            return digest, os.pread(self._file.fileno(), length, offset)
        with self._lock:
            self._file.seek(offset)
            return digest, self._file.read(length)


class ChunkIndexes:
    """The indexes last used. Files never change, so revisions and worlds share an index by its file's hash."""

    def __init__(self) -> None:
        self._indexes: OrderedDict[str, RegionChunks] = OrderedDict()
        self._lock, self._building = threading.Lock(), threading.Lock()

    def ready(self, region: RegionFile) -> RegionChunks | None:
        """The index, if it can be had without reading the file."""
        with self._lock:
            if index := self._indexes.get(region.sha256):
                self._indexes.move_to_end(region.sha256)
            return index

    def load(self, folder: Path, region: RegionFile) -> RegionChunks:
        if index := self.ready(region):
            return index
        with self._building:
            index = self.ready(region) or RegionChunks(folder, region)
            with self._lock:
                self._indexes[region.sha256] = index
                if len(self._indexes) > MOST_INDEXED_FILES:
                    self._indexes.popitem(last=False)
            return index

    def clear(self) -> None:
        with self._lock:
            self._indexes.clear()
