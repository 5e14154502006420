"""Plain HDF5 files, built in memory from chunks that were compressed outside h5py's global lock."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import h5py
import numpy as np

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.sharing import spread
from worldbake_pipeline.store.files import REPAIR, StoredFile, on_disk, seekable, verify_once
from worldbake_pipeline.store.format.compression import LEVEL, DamagedChunk, Packed, unpack

# HDF5 1.10 indexes chunks in a plain array, which takes half as long to write as a B-tree.
LIBRARY = ("v110", "v110")
BLOCK = 1 << 22  # bytes by which a file in memory grows


def _create(file: h5py.File, name: str, content: Array | Packed) -> None:
    """Uses h5py's low-level calls, which hold the GIL a third as long as `create_dataset` does."""
    links, layout = h5py.h5p.create(h5py.h5p.LINK_CREATE), h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    links.set_create_intermediate_group(True)
    layout.set_obj_track_times(False)
    largest = content.shape
    if isinstance(content, Packed):
        largest = tuple(map(max, content.shape, content.chunk_shape))  # HDF5 refuses a chunk larger than this
        layout.set_chunk(content.chunk_shape)
        if content.dtype.itemsize > 1:
            layout.set_shuffle()
        layout.set_deflate(LEVEL)
    kind, space = h5py.h5t.py_create(content.dtype, logical=True), h5py.h5s.create_simple(content.shape, largest)
    _overwrite(h5py.h5d.create(file.id, name.encode(), kind, space, dcpl=layout, lcpl=links), content)


def _overwrite(dataset: h5py.h5d.DatasetID, content: Array | Packed) -> None:
    """The dataset keeps the chunks that `content` leaves out."""
    if not isinstance(content, Packed):
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ascontiguousarray(content))
        return
    write = dataset.write_direct_chunk
    for offset in sorted(content.chunks):
        write(offset, content.chunks[offset])


def file_image(datasets: Mapping[str, Array | Packed], attributes: Mapping[str, Any] | None = None) -> bytes:
    """Build a file in memory, so that a full disk cannot cause a failure inside HDF5."""
    with h5py.File.in_memory(block_size=BLOCK, libver=LIBRARY) as file:
        file.attrs.update(attributes or {})
        for name, content in datasets.items():
            _create(file, name, content)
        file.flush()
        return file.id.get_file_image()


@contextmanager
def hdf5_errors(path: Path) -> Iterator[None]:
    """Turn HDF5's errors into a `StoreError` that names the file."""
    try:
        yield
    except DamagedChunk as error:
        raise StoreError(f"{path}: {error}") from None
    except (OSError, KeyError, RuntimeError) as error:
        raise StoreError(f"{path}: the file is damaged: {error}. {REPAIR}") from None


def open_file(path: Path) -> h5py.File:
    """Open with h5py's default locking, since a process must always open a file in the same way.

    Where locking fails, as in some network folders, open without it. That is safe because files are immutable.
    """
    source = seekable(path)
    with suppress(OSError):
        return h5py.File(source, "r", rdcc_nbytes=0)
    with hdf5_errors(path):
        return h5py.File(source, "r", locking=False, rdcc_nbytes=0)


def patched_image(path: Path, datasets: Mapping[str, Array | Packed], max_slack: float) -> bytes | None:
    """The bytes of a file with some datasets and chunks overwritten, or None if dead space would pass `max_slack`.

    This costs one copy, while rebuilding the file costs a call for each chunk. HDF5 does not reuse the space of a
    replaced chunk, so the file's `slack` attribute keeps an estimate of it.
    """
    slack = sum(len(chunk) for part in datasets.values() if isinstance(part, Packed) for chunk in part.chunks.values())
    with open_file(path) as file, hdf5_errors(path):
        if (slack := slack + int(file.attrs.get("slack", 0))) > max_slack * on_disk(path).stat().st_size:
            return None
    with hdf5_errors(path), h5py.File.in_memory(on_disk(path).read_bytes(), block_size=BLOCK, libver=LIBRARY) as file:
        for name, content in datasets.items():
            if name in file:
                _overwrite(file[name].id, content)
            else:
                _create(file, name, content)
        file.attrs.modify("slack", slack)
        file.flush()
        return file.id.get_file_image()


def stored_chunks(dataset: h5py.Dataset) -> list[tuple[tuple[int, ...], int, int, int]]:
    """Each chunk's offset in the dataset, its skipped filters, and its position and length in the file."""
    found: list[tuple[tuple[int, ...], int, int, int]] = []
    dataset.id.chunk_iter(found.append)
    return found


def read_datasets(path: Path, names: Iterable[str]) -> dict[str, Array]:
    """Read datasets from a verified file, skipping those that it lacks."""
    found = {}
    with open_file(path) as file, hdf5_errors(path):
        for name in names:
            try:
                dataset = h5py.h5d.open(file.id, name.encode())  # a third of the time of `file[name][()]`
            except KeyError:
                continue
            found[name] = np.empty(dataset.shape, dataset.dtype)
            dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, found[name])
    return found


def read_all(
    folder: Path, stored: StoredFile, names: Iterable[str] | None = None
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Read the named datasets or groups of a small file, by default all, and its attributes."""
    datasets, attributes = read_packed(folder, stored, names)
    packed = {name: part for name, part in datasets.items() if isinstance(part, Packed)}
    maps = spread(lambda part: unpack(part, np.empty(part.shape, part.dtype)), packed.values())
    return cast(dict[str, Array], datasets | dict(zip(packed, maps, strict=True))), attributes


def read_packed(
    folder: Path, stored: StoredFile, names: Iterable[str] | None = None
) -> tuple[dict[str, Array | Packed], dict[str, Any]]:
    """As `read_all`, but the chunks stay compressed, for `file_image`."""
    verify_once(folder, stored)
    path, datasets = folder / stored.file, dict[str, Array | Packed]()

    def add(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.chunks:
            chunks = {offset: image[start : start + length] for offset, _, start, length in stored_chunks(item)}
            datasets[name] = Packed(item.shape, item.dtype, item.chunks, chunks)
        elif isinstance(item, h5py.Dataset):
            datasets[name] = item[()]

    with open_file(path) as file, hdf5_errors(path):
        image = on_disk(path).read_bytes()
        if names is None:
            file.visititems(add)
        for name in names or ():
            for member in [f"{name}/{key}" for key in file[name]] if isinstance(file[name], h5py.Group) else [name]:
                add(member, file[member])
        return datasets, dict(file.attrs)
