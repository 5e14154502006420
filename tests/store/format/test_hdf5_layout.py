"""Files laid out without h5py, and hashes taken without xxhash, against those libraries."""

import io

import h5py
import numpy as np
import pytest

from worldbake_pipeline.store.format.compression import Packed, compress, digest, pack_map
from worldbake_pipeline.store.format.digests import digest_rows
from worldbake_pipeline.store.format.hdf5 import file_image, patched_image, stored_chunks
from worldbake_pipeline.store.format.hdf5_layout import chunk_places, numeric_image


def sparse_chunks(random, counts, stored):
    packed = Packed(tuple(32 * count - 5 for count in counts), np.dtype(np.uint8), (32, 32, 32))
    for number in random.permutation(np.prod(counts))[:stored]:
        offset = tuple(32 * int(at) for at in np.unravel_index(number, counts))
        packed.chunks[offset] = compress(np.resize(random.integers(9, size=50, dtype=np.uint8), 32**3))
    return packed


def samples(random):
    datasets = {"empty": np.empty((0, 3)), "scalar": np.array(7), "a/b/strided": random.random((6, 4))[::2, 1]}
    datasets |= {"n" * length: random.random(length) < 0.5 for length in range(1, 14)}  # checksums of every length
    datasets["höhe"] = np.array([(1, b"ab")], [("x", "<i2"), ("name", "S3")])
    for dtype in ("uint8", "int16", "float32", "float64"):
        for shape in ((9, 300), (256, 256), (300, 520, 3)):
            datasets[f"maps/{dtype}-{shape[0]}"] = pack_map((random.random(shape) * 9).astype(dtype))[0]
    for counts, stored in (((2, 2, 2), 0), ((1, 32, 32), 9), ((1, 25, 41), 1025), ((9, 31, 33), 40)):
        datasets[f"voxels/{stored}"] = sparse_chunks(random, counts, stored)
    return datasets


def described(image):
    found = {}

    def add(name, item):
        if isinstance(item, h5py.Dataset):
            streams = [item.id.read_direct_chunk(at) + at for at, *_ in stored_chunks(item)] if item.chunks else []
            values = item[()].tobytes() if item.size < 1e7 else None
            filters = item.shuffle, item.compression, item.compression_opts
            found[name] = item.shape, item.maxshape, item.dtype, item.chunks, filters, streams, values

    with h5py.File(io.BytesIO(image)) as file:
        file.visititems(add)
        return found, dict(file.attrs)


def test_h5py_reads_what_it_would_have_written():
    datasets, attributes = samples(np.random.default_rng(1)), {"x": 1 << 40, "z": -3}
    assert described(numeric_image(datasets, attributes)) == described(file_image(datasets, attributes))


def test_h5py_patches_it_as_it_does_its_own(tmp_path):
    datasets, patch = (samples(np.random.default_rng(seed)) for seed in (1, 2))
    patch |= {
        "new": np.arange(3),
        "maps/new": np.arange(4),
        "voxels/0": sparse_chunks(np.random.default_rng(3), (2, 2, 2), 8),
    }
    patched = []
    for write in (numeric_image, file_image):
        (path := tmp_path / write.__name__).write_bytes(write(datasets, {"x": 1}))
        patched.append(described(patched_image(path, patch, max_slack=9)))
    assert patched[0] == patched[1] and len(patched[0][0]) == len(datasets) + 2


@pytest.mark.parametrize("counts", [(1, 1, 2), (1, 32, 32), (1, 25, 41), (2, 32, 32), (9, 31, 33)])
def test_chunks_are_found_where_h5py_finds_them(counts, tmp_path):
    first, patch = ({"blocks": sparse_chunks(np.random.default_rng(seed), counts, 30)} for seed in (1, 2))
    (path := tmp_path / "file").write_bytes(numeric_image(first))
    for image in (path.read_bytes(), patched_image(path, patch, max_slack=9)):
        with h5py.File(stream := io.BytesIO(image)) as file:
            expected = np.zeros((*counts, 2), np.uint64)
            for offset, _, *place in stored_chunks(file["blocks"]):
                expected[tuple(at // 32 for at in offset)] = place
            found = chunk_places(lambda at, size: stream.getvalue()[at : at + size], file["blocks"], np.prod(counts))
        assert np.array_equal(found, expected.reshape(-1, 2))


@pytest.mark.parametrize("size", [1024, 2048, 32**3])
def test_rows_hash_as_they_do_singly(size):
    rows = np.random.default_rng(size).integers(256, size=(9, size), dtype=np.uint8)
    rows[0], rows[1] = 0, 255
    assert digest_rows(rows).tolist() == list(map(digest, rows))
