"""Maps as compressed tiles, against zlib itself."""

import zlib

import numpy as np
import pytest

from worldbake_pipeline.store.format.compression import compress, pack_map, unpack


@pytest.mark.parametrize("noisy_bytes", range(5))
def test_floats_with_any_number_of_noisy_bytes_are_ordinary_streams_and_no_larger(noisy_bytes):
    words = np.random.default_rng(noisy_bytes).integers(256**noisy_bytes, size=(256, 256)).astype("<u4")
    packed, planes = pack_map(words.view(np.float32))[0], words.reshape(-1, 1).view(np.uint8).T.copy()
    assert zlib.decompress(stream := packed.chunks[0, 0]) == planes.tobytes()
    assert (planes[0, :1000].tobytes() in stream) == bool(noisy_bytes)
    assert len(stream) <= 1.001 * len(compress(planes))
    assert unpack(packed, np.empty(words.shape, np.float32)).tobytes() == words.tobytes()
