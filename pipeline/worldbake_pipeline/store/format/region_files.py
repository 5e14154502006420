"""A region's file: its maps and their overviews, its voxel chunks, and a hash of each tile and chunk."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.base.sharing import spread
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import put, verify_once
from worldbake_pipeline.store.format import overviews
from worldbake_pipeline.store.format.compression import Packed, compress, digest, inflate, pack_map
from worldbake_pipeline.store.format.deflate import deflate_rows
from worldbake_pipeline.store.format.digests import digest_rows
from worldbake_pipeline.store.format.hdf5 import open_file, patched_image, read_datasets, read_packed
from worldbake_pipeline.store.format.hdf5_layout import numeric_image
from worldbake_pipeline.store.format.layers import (
    BLOCK_STATE,
    CHUNK,
    CHUNK_SHAPE,
    EDIT_LAYERS,
    TILE,
    VOXEL_LAYERS,
    ChunkBatch,
    ChunkIndex,
    Layer,
)
from worldbake_pipeline.store.format.manifest import RegionFile
from worldbake_pipeline.store.reading.chunks import EMPTY
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE

# Pairs of some chunk indexes and the content that they share: [layer, y, z, x] of the first `VOXEL_LAYERS`.
Chunks = Iterable[tuple[Sequence[ChunkIndex], Array]]
Datasets = dict[str, Array | Packed]
Streams = dict[tuple[int, ...], bytes]  # by offset, as in `Packed`

# A patched file is built afresh when this share of it may be dead space.
MAX_SLACK = 0.25


def _as_batches(chunks: Chunks) -> Iterator[ChunkBatch]:
    for indexes, chunk in chunks:
        places = np.array(indexes, np.int64).reshape(-1, 3)
        yield ChunkBatch(np.ascontiguousarray(chunk)[None], places, np.zeros(len(places), np.int64))


def _voxel_datasets(hashes: Array, shape: tuple[int, ...], streams: Sequence[Streams]) -> Datasets:
    """`hashes` is [y, z, x, layer], and `streams` has those of each layer."""
    datasets = Datasets()
    for number, (name, chunks) in enumerate(zip(VOXEL_LAYERS, streams, strict=True)):
        datasets[name] = Packed(shape, np.dtype(BLOCK_TYPE), (CHUNK,) * 3, chunks)
        datasets[f"hashes/{name}"] = hashes[..., number]
    return datasets


def _pack_batch(build: Callable[[], ChunkBatch]) -> tuple[Array, Array, Array, list[bytes]]:
    """Its places and rows; the hashes of each row's layers; and the streams of those that are not empty."""
    contents, places, rows = build()
    keys = digest_rows(flat := contents.reshape(-1, CHUNK**3))
    return places, rows, keys, deflate_rows(flat, (keys != EMPTY).nonzero()[0])


def _new_voxels(window: Window, voxel_height: int, batches: Sequence[Callable[[], ChunkBatch]]) -> Datasets:
    """The bookkeeping, which holds the GIL, is done once for all batches. Air is not stored."""
    lattice, layers = window.reduced(CHUNK), len(VOXEL_LAYERS)
    hashes = np.full((voxel_height // CHUNK, *lattice.shape, layers), EMPTY, np.uint64)
    found = [Streams() for _ in VOXEL_LAYERS]
    if batches:
        all_places, all_rows, all_keys, all_streams = zip(*spread(_pack_batch, batches), strict=True)
        firsts = np.cumsum([0, *map(len, all_keys[:-1])]) // layers
        rows = np.concatenate(all_rows) + firsts.repeat([len(one) for one in all_rows])
        places, keys = np.concatenate(all_places) - (0, lattice.z, lattice.x), np.concatenate(all_keys)
        streams = np.empty(len(keys), object)
        streams[keys != EMPTY] = list(itertools.chain.from_iterable(all_streams))
        hashes[*places.T] = keys.reshape(-1, layers)[rows]
        for number, chunks in enumerate(found):
            stored = keys[cells := rows * layers + number] != EMPTY
            offsets = zip(*(CHUNK * places[stored].T).tolist(), strict=True)
            chunks.update(zip(offsets, streams[cells[stored]].tolist(), strict=True))
    return _voxel_datasets(hashes, (voxel_height, *window.shape), found)


def _changed_voxels(
    corner: ChunkIndex, hashes: Array, shape: tuple[int, ...], batches: Iterable[ChunkBatch]
) -> Datasets:
    """The chunks that differ from `hashes`, [y, z, x, layer], which it updates."""
    found = [Streams() for _ in VOXEL_LAYERS]
    for batch in batches:
        layers, flat, places = batch.contents.shape[1], batch.contents.reshape(-1, CHUNK**3), batch.places - corner
        keys, cells = digest_rows(flat).reshape(-1, layers)[batch.rows], (*places.T, slice(layers))
        changed, layer = np.nonzero(keys != hashes[cells])
        hashes[cells] = keys
        distinct = list(dict.fromkeys(rows := (batch.rows[changed] * layers + layer).tolist()))
        streams = dict(zip(distinct, deflate_rows(flat, np.array(distinct, np.int64)), strict=True))
        for number, y, z, x, row in zip(layer.tolist(), *(CHUNK * places[changed].T).tolist(), rows, strict=True):
            found[number][y, z, x] = streams[row]
    return _voxel_datasets(hashes, shape, found)


def _map_datasets(layer: Layer, values: Array, stored: Array | None = None) -> Datasets:
    name, datasets = layer.name, Datasets()
    datasets[name], hashes = pack_map(values, stored)
    if name in EDIT_LAYERS:
        return datasets
    datasets[f"hashes/{name}"] = hashes
    if stored is not None and np.array_equal(stored, hashes):
        return {}
    for finer, step in zip((1, *overviews.STORED_STEPS), overviews.STORED_STEPS, strict=False):
        values = overviews.reduce(layer, values, step // finer)
        datasets[f"overviews/{step}/{name}"] = pack_map(values)[0] if max(values.shape[:2]) > TILE // 2 else values
    return datasets


@kernel
def _look_up(values: Array, table: Array) -> Array:
    """`table[values]`, in a pass for each changed entry: comparing bytes vectorises, and indexing does not."""
    out = values.copy()
    for number in range(table.size):
        old, new = BLOCK_TYPE(number), table[number]
        for index in range(values.size if old != new else 0):
            kept = out[index]
            out[index] = new if values[index] == old else kept
    return out


def _store(folder: Path, x: int, z: int, image: bytes) -> RegionFile:
    return RegionFile(x=x, z=z, **put(folder, f"regions/{x}_{z}", image).model_dump())


def write_region(
    folder: Path,
    window: Window,
    maps: Mapping[Layer, Array],
    voxel_height: int,
    batches: Sequence[Callable[[], ChunkBatch]],
    tables: Mapping[str, Array] | None = None,
) -> RegionFile:
    """Each of `batches` builds some chunks. `tables` are stored as they are, and every later copy keeps them."""
    datasets: Datasets = {**(tables or {})}
    for layer in spread(lambda pair: _map_datasets(*pair), maps.items()):
        datasets |= layer
    datasets |= _new_voxels(window, voxel_height, batches)
    return _store(folder, window.x, window.z, numeric_image(datasets, {"x": window.x, "z": window.z}))


def _write_patched(folder: Path, region: RegionFile, patch: Datasets) -> RegionFile:
    if (image := patched_image(folder / region.file, patch, MAX_SLACK)) is None:
        datasets, _ = read_packed(folder, region)
        for name, content in patch.items():
            if isinstance(content, Packed) and isinstance(kept := datasets.get(name), Packed):
                kept.chunks |= content.chunks
            else:
                datasets[name] = content
        image = numeric_image(datasets, {"x": region.x, "z": region.z})
    return _store(folder, region.x, region.z, image)


def _pad_with_air(batches: Iterable[ChunkBatch], occupied: Array, corner: ChunkIndex) -> Iterator[ChunkBatch]:
    """Yield the batches, then air for every other chunk that is `occupied`: bool [y, z, x] from `corner`."""
    for batch in batches:
        occupied[*(batch.places - corner).T] = False
        yield batch
    yield from _as_batches([((np.argwhere(occupied) + corner).tolist(), np.zeros(CHUNK_SHAPE, BLOCK_TYPE))])


def renumber_blocks(folder: Path, region: RegionFile, numbers: Sequence[int]) -> RegionFile:
    """Write a copy of a region file with each block id n replaced by `numbers[n]`. Air must stay 0."""
    patch, table = read_packed(folder, region, ("blocks", "hashes/blocks"))[0], np.array(numbers, BLOCK_TYPE)
    blocks, hashes, done = patch["blocks"], patch["hashes/blocks"], dict[bytes, tuple[int, bytes]]()
    assert isinstance(blocks, Packed) and not isinstance(hashes, Packed)
    for (y, z, x), stream in blocks.chunks.items():
        if stream not in done:
            raw = _look_up(np.frombuffer(inflate(stream), BLOCK_TYPE), table)
            done[stream] = digest(raw), compress(raw)
        hashes[y // CHUNK, z // CHUNK, x // CHUNK], blocks.chunks[y, z, x] = done[stream]
    return _write_patched(folder, region, patch)


def rewrite_region(
    folder: Path,
    region: RegionFile,
    chunks: Chunks,
    maps: Mapping[Layer, Array] | None = None,
    all_chunks: Iterable[Callable[[], ChunkBatch]] | None = None,
) -> RegionFile:
    """Write a copy of a region file with some chunks and whole maps replaced.

    `all_chunks` builds batches in place of `chunks`, and a chunk that is in none of them becomes air.
    """
    verify_once(folder, region)
    path, maps = folder / region.file, maps or {}
    hashes = read_datasets(path, (f"hashes/{name}" for name in (*VOXEL_LAYERS, *(layer.name for layer in maps))))
    corner, batches = (0, region.z // CHUNK, region.x // CHUNK), _as_batches(chunks)
    if all_chunks is not None:
        batches = _pad_with_air((build() for build in all_chunks), hashes["hashes/blocks"] != EMPTY, corner)
    shape: tuple[int, ...] = ()  # only for a dataset that is new
    if f"hashes/{BLOCK_STATE}" not in hashes:
        hashes[f"hashes/{BLOCK_STATE}"] = np.full_like(hashes["hashes/blocks"], EMPTY)
        with open_file(path) as file:
            shape = file["blocks"].shape
    table = np.stack([hashes[f"hashes/{name}"] for name in VOXEL_LAYERS], axis=-1)
    patch = _changed_voxels(corner, table, shape, batches)
    for layer, values in maps.items():
        patch |= _map_datasets(layer, values, hashes.get(f"hashes/{layer.name}"))
    differs = any(part.chunks for part in patch.values() if isinstance(part, Packed))
    return _write_patched(folder, region, patch) if differs else region
