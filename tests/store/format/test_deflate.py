"""Our own compressor and inflater of voxel chunks, against zlib itself."""

import zlib

import numpy as np
import pytest

from worldbake_pipeline.store.format.compression import compress, inflate
from worldbake_pipeline.store.format.deflate import LONGEST, MAX_STREAM, SIZE, deflate_rows
from worldbake_pipeline.store.format.inflate import MEANINGS, ROW, inflate_chunks


def inflated(streams):
    """Each in a row of its own, between rows that must stay as they are."""
    ends, out = np.cumsum([0, *map(len, streams)]), np.full((2 * len(streams) + 1, ROW), 77, np.uint8)
    inflate_chunks(b"".join(streams), np.column_stack([ends[:-1], ends[1:], range(1, len(out), 2)]), out)
    assert (out[::2] == 77).all()
    return out[1::2, :SIZE]


def streams_of(chunks):
    streams = deflate_rows(np.reshape(chunks, (-1, SIZE)).astype(np.uint8), np.arange(len(chunks)))
    for stream, chunk in zip(streams, chunks, strict=True):
        assert zlib.decompress(stream) == inflate(stream) == chunk.astype(np.uint8).tobytes()
    assert np.array_equal(inflated(streams), np.reshape(chunks, (-1, SIZE)))
    return streams


def test_each_byte_fills_a_chunk():
    streams = streams_of([np.full(SIZE, byte) for byte in range(256)])
    assert max(map(len, streams)) < 250


def test_noise_of_the_dearest_bytes_fits_the_room_that_is_kept():
    random = np.random.default_rng(1)
    streams = streams_of([random.integers(55, 256, SIZE) for _ in range(13)])
    assert 0.99 * MAX_STREAM < max(map(len, streams)) <= MAX_STREAM - 8  # a word is written past the last byte


@pytest.mark.parametrize("apart", [1, 32, 1024])
def test_repeats_of_every_length_at_the_start_the_middle_and_the_end(apart):
    random, chunks = np.random.default_rng(apart), []
    for length in range(1, LONGEST + 70):
        chunk = random.integers(256, size=SIZE)
        for first in (apart, 5000 + length, SIZE - length):
            chunk[first : first + length] = np.resize(chunk[first - apart : first], length)
        chunks.append(chunk)
    streams_of(chunks)


def test_nothing_is_taken_from_the_chunk_before():
    """Those of a batch lie end to end, and share their scratch space."""
    chunk = np.tile(np.random.default_rng(2).integers(4, size=1024), 32)
    first, *others = streams_of([chunk] * 3)
    assert others == [first, first]


def test_real_chunks_are_no_larger_than_the_general_compressor_makes_them(island):
    chunks = [island.chunk(cx, cy, 6) for cx in range(2, 14) for cy in range(3)]
    assert sum(map(len, streams_of(chunks))) < sum(len(compress(np.ascontiguousarray(chunk))) for chunk in chunks)


def test_nonsense_is_inflated_in_bounded_time_and_within_its_own_row():
    assert (MEANINGS & 15).min() > 0  # so every token uses up some input
    random, (longest,) = np.random.default_rng(3), streams_of([np.zeros(SIZE)])
    noise = [random.bytes(length) for length in range(0, 9000, 45)]
    inflated([*noise, *(bytes([byte]) * 5000 for byte in range(256)), *(longest[:-9] + more for more in noise)])
