"""A region's file: its maps and their overviews, its voxel chunks, and a hash of each tile and chunk."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.files import put, verify_once
from worldbake_pipeline.store.format import overviews
from worldbake_pipeline.store.format.compression import Packed, compress, digest, inflate, pack_map
from worldbake_pipeline.store.format.deflate import Deflater
from worldbake_pipeline.store.format.hdf5 import file_image, open_file, patched_image, read_datasets, read_packed
from worldbake_pipeline.store.format.layers import (
    BLOCK_STATE,
    CHUNK,
    CHUNK_SHAPE,
    EDIT_LAYERS,
    TILE,
    VOXEL_LAYERS,
    ChunkIndex,
    Layer,
)
from worldbake_pipeline.store.format.manifest import RegionFile
from worldbake_pipeline.store.reading.chunks import EMPTY
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE

# Pairs of some chunk indexes and the content that they share: [layer, y, z, x] of the first `VOXEL_LAYERS`.
Chunks = Iterable[tuple[Sequence[ChunkIndex], Array]]
Datasets = dict[str, Array | Packed]

# A patched file is built afresh when this share of it may be dead space.
MAX_SLACK = 0.25


def _chunk_datasets(x0: int, z0: int, hashes: Mapping[str, Array], shape: tuple[int, ...], chunks: Chunks) -> Datasets:
    """Compress the chunks whose hashes differ from `hashes`, and update those. Equal chunks are compressed once."""
    tables = {name: hashes[f"hashes/{name}"].tolist() for name in VOXEL_LAYERS}
    keys = {name: dict[tuple[int, ...], int]() for name in VOXEL_LAYERS}  # of the chunks that change, by their offsets
    targets, west, north = [(keys[name], tables[name]) for name in VOXEL_LAYERS], x0 // CHUNK, z0 // CHUNK
    deflater = Deflater()
    for indexes, chunk in chunks:
        for raw, (changed, table) in zip(chunk, targets, strict=False):
            key = digest(raw)
            for y, z, x in indexes:
                if (row := table[y][z - north])[x - west] != key:
                    deflater.add(key, raw)
                    row[x - west] = changed[y * CHUNK, z * CHUNK - z0, x * CHUNK - x0] = key
    streams, datasets = deflater.finish(), Datasets()
    for name in VOXEL_LAYERS:
        stored = {offset: streams[key] for offset, key in keys[name].items()}
        datasets[name] = Packed(shape, np.dtype(BLOCK_TYPE), (CHUNK,) * 3, stored)
        datasets[f"hashes/{name}"] = np.array(tables[name], np.uint64)
    return datasets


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


def _image(x: int, z: int, datasets: Datasets) -> bytes:
    return file_image(dict(sorted(datasets.items())), {"x": x, "z": z})


def write_region(
    folder: Path,
    window: Window,
    maps: Mapping[Layer, Array],
    voxel_height: int,
    chunks: Chunks,
    tables: Mapping[str, Array] | None = None,
) -> RegionFile:
    """`tables` are stored as they are, and every later copy of the file keeps them."""
    datasets: Datasets = {**(tables or {})}
    for layer, values in maps.items():
        datasets |= _map_datasets(layer, values)
    air = np.full((voxel_height // CHUNK, *window.reduced(CHUNK).shape), EMPTY, np.uint64)  # which is not stored
    hashes = {f"hashes/{name}": air for name in VOXEL_LAYERS}
    datasets |= _chunk_datasets(window.x, window.z, hashes, (voxel_height, *window.shape), chunks)
    return _store(folder, window.x, window.z, _image(window.x, window.z, datasets))


def _write_patched(folder: Path, region: RegionFile, patch: Datasets) -> RegionFile:
    if (image := patched_image(folder / region.file, patch, MAX_SLACK)) is None:
        datasets, _ = read_packed(folder, region)
        for name, content in patch.items():
            if isinstance(content, Packed) and isinstance(kept := datasets.get(name), Packed):
                kept.chunks |= content.chunks
            else:
                datasets[name] = content
        image = _image(region.x, region.z, datasets)
    return _store(folder, region.x, region.z, image)


def _pad_with_air(chunks: Chunks, occupied: Array, corner: ChunkIndex) -> Chunks:
    """Yield the chunks, then air for every other one that is `occupied`: bool [y, z, x] from `corner`."""
    left = set(map(tuple, (np.argwhere(occupied) + corner).tolist()))
    for indexes, chunk in chunks:
        left.difference_update(indexes)
        yield indexes, chunk
    yield sorted(left), np.zeros(CHUNK_SHAPE, BLOCK_TYPE)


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
    all_chunks: bool = False,
) -> RegionFile:
    """Write a copy of a region file with some chunks and whole maps replaced.

    With `all_chunks`, a chunk that is not among `chunks` becomes air.
    """
    verify_once(folder, region)
    path, maps = folder / region.file, maps or {}
    hashes = read_datasets(path, (f"hashes/{name}" for name in (*VOXEL_LAYERS, *(layer.name for layer in maps))))
    if all_chunks:
        chunks = _pad_with_air(chunks, hashes["hashes/blocks"] != EMPTY, (0, region.z // CHUNK, region.x // CHUNK))
    shape: tuple[int, ...] = ()  # only for a dataset that is new
    if f"hashes/{BLOCK_STATE}" not in hashes:
        hashes[f"hashes/{BLOCK_STATE}"] = np.full_like(hashes["hashes/blocks"], EMPTY)
        with open_file(path) as file:
            shape = file["blocks"].shape
    patch = _chunk_datasets(region.x, region.z, hashes, shape, chunks)
    for layer, values in maps.items():
        patch |= _map_datasets(layer, values, hashes.get(f"hashes/{layer.name}"))
    differs = any(part.chunks for part in patch.values() if isinstance(part, Packed))
    return _write_patched(folder, region, patch) if differs else region
