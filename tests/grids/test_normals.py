import numpy as np
import pytest
from numpy.testing import assert_allclose

from worldbake_pipeline.grids.normals import normal_map, unit_normals


@pytest.mark.parametrize("shape", [(17, 37), (1, 5), (5, 1), (2, 2)])
def test_normals_equal_central_differences(shape):
    heights = np.random.default_rng(1).normal(size=shape).astype(np.float32) * 3
    down, across = (slope[1:-1, 1:-1] for slope in np.gradient(np.pad(heights, 1, mode="edge").astype(float), 2.5))
    expected = np.stack([-across, np.ones(shape), -down], axis=-1)
    expected /= np.linalg.norm(expected, axis=-1, keepdims=True)
    encoded, slopes = normal_map(heights, 2.5)
    assert_allclose(unit_normals(heights, np.float32(2.5)), expected, atol=1e-6)
    assert_allclose(encoded, 127.5 * (expected + 1), atol=0.501)
    assert_allclose(slopes, 1 - expected[..., 1], atol=1e-6)
