"""Reading voxels. Chunks are deflate streams, which are read by their offsets, without h5py's global lock."""

import copy
import itertools
import os
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import cachetools
import numpy as np
import xxhash

from worldbake_pipeline.base.errors import NotBakedError, StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import REPAIR, exists, on_disk, verify_once
from worldbake_pipeline.store.format.compression import compress, digest, inflate
from worldbake_pipeline.store.format.hdf5 import hdf5_errors, open_file, stored_chunks
from worldbake_pipeline.store.format.hdf5_layout import chunk_places
from worldbake_pipeline.store.format.layers import BLOCK_STATE, CHUNK, VOXEL_LAYERS
from worldbake_pipeline.store.format.manifest import RegionFile
from worldbake_pipeline.store.format.patches import PIECE, Overlay, Patch, piece_start
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE

MAX_INDEXED_FILES = 256
CHECKSUM_BUFFER = 1 << 18
ZEROS = np.frombuffer(bytes(CHUNK**3), BLOCK_TYPE).reshape(CHUNK, CHUNK, CHUNK)
AIR, EMPTY = compress(ZEROS), digest(ZEROS)  # the stream and the hash of a chunk of zeros


class _ChunkMismatch(StoreError):
    """A chunk whose hash does not match its file's index."""


class RegionIndex:
    """Where each chunk lies in one region's file. The file stays open for as long as anyone holds this."""

    def __init__(self, folder: Path, region: RegionFile, shape: tuple[int, int, int], checksums: bool) -> None:
        identity = verify_once(folder, region)
        self.path, self._corner = folder / region.file, (region.x // CHUNK, region.z // CHUNK)
        self._tables: dict[str, Array] = {}  # uint64 [y, z, x, 4] of hash, offset, length and checksum
        self.opened = on_disk(self.path)
        with open_file(self.path) as file, hdf5_errors(self.path):
            self._file, self._lock = self.opened.open("rb", buffering=0), threading.Lock()
            weakref.finalize(self, self._file.close)
            for layer in VOXEL_LAYERS:
                if layer == BLOCK_STATE and layer not in file:
                    self._tables[layer] = np.full_like(self._tables["blocks"], np.array([EMPTY, 0, 0, 0], np.uint64))
                    continue
                dataset = file[layer]
                if (dataset.shape, dataset.dtype, dataset.chunks) != (shape, BLOCK_TYPE, ZEROS.shape):
                    raise StoreError(f"{self.path}: {layer} has the wrong type or shape. {REPAIR}")
                hashes = file[f"hashes/{layer}"][()]
                table = self._tables[layer] = np.zeros((*hashes.shape, 4), np.uint64)
                table[..., 0] = hashes
                if (places := chunk_places(self.read_bytes, dataset, hashes.size)) is not None:
                    table.reshape(-1, 4)[:, 1:3] = places
                else:
                    rows = ((*corner, offset, length) for corner, _, offset, length in stored_chunks(dataset))
                    found = np.fromiter(itertools.chain.from_iterable(rows), np.int64).reshape(-1, 5)
                    table[*(found[:, :3] // CHUNK).T, 1:3] = found[:, 3:]
        if checksums:
            self._take_checksums()
        self.has_checksums = checksums and verify_once(folder, region) == identity  # the file did not change meanwhile

    def _take_checksums(self) -> None:
        """Reads through a large buffer, since a read for each chunk would wait for the GIL thousands of times."""
        with hdf5_errors(self.path), open(self._file.fileno(), "rb", CHECKSUM_BUFFER, closefd=False) as file:
            for table in self._tables.values():
                rows = table.reshape(-1, 4)
                stored = np.flatnonzero(rows[:, 2])
                in_order, checksums = stored[rows[stored, 1].argsort()], []
                for offset, length in zip(rows[in_order, 1].tolist(), rows[in_order, 2].tolist(), strict=True):
                    file.seek(offset)
                    checksums.append(xxhash.xxh3_64_intdigest(file.read(length)))
                rows[in_order, 3] = np.array(checksums, np.uint64)

    def hashes(self, layer: str, cx: int, cz: int) -> list[int]:
        """The stored hashes of a column of chunks, from the bottom."""
        return self._tables[layer][:, cz - self._corner[1], cx - self._corner[0], 0].tolist()

    def entries(self, layer: str, cx: Array, cz: Array) -> Array:
        """Uint64 [cy, column, 3]: the hash, offset and length of each chunk in some columns."""
        return self._tables[layer][:, cz - self._corner[1], cx - self._corner[0], :3]

    def read(self, layer: str, cx: int, cy: int, cz: int) -> tuple[int, bytes, int]:
        """A chunk's hash, its zlib stream, and the stream's recorded checksum. An unstored chunk is `AIR`."""
        key, offset, length, checksum = self._tables[layer][cy, cz - self._corner[1], cx - self._corner[0]].tolist()
        if not length or key == EMPTY:
            return key, AIR, 0
        return key, self.read_bytes(offset, length), checksum

    def read_bytes(self, offset: int, length: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), length, offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)


class ChunkIndexes:
    """An LRU cache of indexes. Files are immutable, so revisions and worlds can share an index by its file's hash.

    With `checksums` an index takes longer to build, and then `ChunkReader.stream` need not inflate to find damage.
    """

    def __init__(self, most: int = MAX_INDEXED_FILES, checksums: bool = False) -> None:
        self._checksums = checksums
        self._indexes = cachetools.LRUCache[str, RegionIndex](most)
        self._lock, self._building = threading.Lock(), threading.Lock()

    def ready(self, region: RegionFile) -> RegionIndex | None:
        """The index, if it is cached."""
        with self._lock:
            return self._indexes.get(region.sha256)

    def load(self, folder: Path, region: RegionFile, shape: tuple[int, int, int]) -> RegionIndex:
        if index := self.ready(region):
            return index
        with self._building:
            index = self.ready(region) or RegionIndex(folder, region, shape, self._checksums)
            with self._lock:
                self._indexes[region.sha256] = index
            return index

    def forget(self, region: RegionFile) -> None:
        with self._lock:
            self._indexes.pop(region.sha256, None)

    def forget_deleted(self) -> None:
        """Close the files that have been deleted, so that their space is freed."""
        with self._lock:
            for key in [key for key, index in self._indexes.items() if not exists(index.opened)]:
                del self._indexes[key]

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
        self.shared, self._indexes = shared, shared or self._own
        self._overlay: Overlay = {}
        self.levels = voxel_height // CHUNK

    def with_overlay(self, overlay: Overlay) -> "ChunkReader":
        """A reader that shares these open files, and applies an overlay."""
        reader = copy.copy(self)
        reader._overlay = overlay
        return reader

    def _corner(self, cx: int, cz: int) -> tuple[int, int]:
        return cx * CHUNK // self._side * self._side, cz * CHUNK // self._side * self._side

    def is_baked(self, cx: int, cz: int) -> bool:
        return self._corner(cx, cz) in self._regions

    def _region(self, cx: int, cz: int) -> RegionFile:
        if region := self._regions.get(self._corner(cx, cz)):
            return region
        raise NotBakedError(column := Window(cx * CHUNK, cz * CHUNK, CHUNK, CHUNK).clipped(self._whole), column)

    def region_numbers(self, cx: Array, cz: Array) -> Array:
        """A number for each column that identifies its region file."""
        return cz * CHUNK // self._side * self._whole.width + cx * CHUNK // self._side

    def index(self, cx: int, cz: int) -> RegionIndex:
        if index := self._indexes.ready(region := self._region(cx, cz)):
            return index
        cells = Window(region.x, region.z, self._side, self._side).clipped(self._whole)
        return self._indexes.load(self._folder, region, (self._height, *cells.shape))

    def is_ready(self, cx: int, cz: int) -> bool:
        """Whether a column of chunks can be read without opening and verifying a file."""
        return self._indexes.ready(self._region(cx, cz)) is not None

    def _verified(self, layer: str, cx: int, cy: int, cz: int) -> tuple[int, bytes, Array]:
        index = self.index(cx, cz)
        with suppress(StoreError, ValueError, OSError):
            key, stream, _ = index.read(layer, cx, cy, cz)
            values = ZEROS if stream is AIR else np.frombuffer(inflate(stream), BLOCK_TYPE).reshape(ZEROS.shape)
            if stream is AIR or digest(values) == key:
                return key, stream, values
        self._indexes.forget(self._region(cx, cz))
        raise _ChunkMismatch(f"{index.path}: a stored chunk is damaged. {REPAIR}")

    def _stored(self, layer: str, cx: int, cy: int, cz: int) -> tuple[int, bytes, Array]:
        """A chunk's hash, stream and values. A mismatch is retried, since the file may have been repaired."""
        try:
            return self._verified(layer, cx, cy, cz)
        except _ChunkMismatch:
            return self._verified(layer, cx, cy, cz)

    def has_edits(self, layer: str) -> bool:
        return layer in self._overlay

    def _edits(self, layer: str, cx: int, cy: int, cz: int) -> Patch | None:
        return patch.piece(cx, cy, cz) if (patch := self._overlay.get(layer)) else None

    def occupied(self, cx: int, cz: int) -> list[bool]:
        """For a column of chunks, from the bottom: whether each may hold anything but air."""
        nonempty = [key != EMPTY for key in self.index(cx, cz).hashes("blocks", cx, cz)]
        if patch := self._overlay.get("blocks"):
            edges = patch.cells.searchsorted(piece_start(cx, 0, cz) + PIECE * np.arange(len(nonempty) + 1)).tolist()
            return [stored or first < end for stored, first, end in zip(nonempty, edges, edges[1:], strict=False)]
        return nonempty

    def keys(self, layer: str, cx: int, cz: int) -> list[int]:
        """The hashes of a column of chunks, from the bottom. Only those that have been edited are read."""
        return [
            digest(self.chunk(layer, cx, cy, cz)) if self._edits(layer, cx, cy, cz) else key
            for cy, key in enumerate(self.index(cx, cz).hashes(layer, cx, cz))
        ]

    def stream(self, layer: str, cx: int, cy: int, cz: int) -> tuple[int, bytes]:
        """A chunk's hash and its verified zlib stream. For all zeros, the stream is the object `AIR`."""
        if self._edits(layer, cx, cy, cz):
            key = digest(values := self.chunk(layer, cx, cy, cz))
            return key, AIR if key == EMPTY else compress(values)
        index = self.index(cx, cz)
        if index.has_checksums:
            with suppress(OSError):
                key, stream, checksum = index.read(layer, cx, cy, cz)
                if stream is AIR or xxhash.xxh3_64_intdigest(stream) == checksum:
                    return key, stream
        return self._stored(layer, cx, cy, cz)[:2]

    def chunk(self, layer: str, cx: int, cy: int, cz: int) -> Array:
        """A chunk as read-only uint8 [y, z, x], with air past the world's edge."""
        values = self._stored(layer, cx, cy, cz)[2]
        if edits := self._edits(layer, cx, cy, cz):
            values = values.copy()
            values.reshape(-1)[edits.cells % PIECE] = edits.values
        return values

    def read(self, layer: str, window: Window, skip_unbaked: bool = False) -> Array:
        """A window at full height, as uint8 [y, z, x]. With `skip_unbaked`, what is not baked is left as zeros."""
        out = np.zeros((self._height, *window.shape), BLOCK_TYPE)
        inflated = cachetools.LRUCache[int, Array](32)  # buried rock and open sea repeat a few chunks
        for column in window.tiles(CHUNK):
            cx, cz, inside = column.x // CHUNK, column.z // CHUNK, column.within(column.snapped(CHUNK))
            if skip_unbaked and not self.is_baked(cx, cz):
                continue
            target = out[:, *column.within(window)]
            for cy, key in enumerate(self.index(cx, cz).hashes(layer, cx, cz)):
                if self._edits(layer, cx, cy, cz):
                    values = self.chunk(layer, cx, cy, cz)
                elif key == EMPTY:
                    continue
                else:
                    values = inflated[key] = inflated[key] if key in inflated else self.chunk(layer, cx, cy, cz)
                target[cy * CHUNK : (cy + 1) * CHUNK] = values[:, *inside]
        return out

    def close(self) -> None:
        self._own.clear()
