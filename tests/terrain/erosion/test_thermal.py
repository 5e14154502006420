import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from worldbake_pipeline.terrain.erosion.thermal import slide


def slow_slide(heights, steps, talus, fraction, level, wet_talus):
    ground = heights.astype(np.float64)
    for _ in range(steps):
        old = ground.copy()
        for z, x in np.ndindex(old.shape):
            for other in ((z - 1, x), (z + 1, x), (z, x - 1), (z, x + 1)):
                if 0 <= other[0] < old.shape[0] and 0 <= other[1] < old.shape[1]:
                    limit = wet_talus if max(old[z, x], old[other]) <= level else talus
                    moved = fraction * max(old[z, x] - old[other] - limit, 0)
                    ground[z, x] -= moved
                    ground[other] += moved
    return ground


@pytest.mark.parametrize("shape", [(13, 21), (1, 9), (9, 1), (2, 2)])
@pytest.mark.parametrize("level", [-np.inf, 0.1, 0.45, 9])
def test_sliding_equals_its_slow_twin(shape, level):
    heights = np.random.default_rng(1).random(shape, np.float32)
    expected = slow_slide(heights, 11, 0.1, 0.2, level, 0.01)
    slide(heights, 11, 0.1, 0.2, level, 0.01)
    assert_allclose(heights, expected, atol=1e-5)


def test_a_spike_settles_into_a_symmetric_heap_at_its_talus():
    heights = np.zeros((31, 31), np.float32)
    heights[15, 15] = 100
    slide(heights, 2000, 0.5)
    assert np.abs(np.diff(heights)).max() == pytest.approx(0.5, abs=1e-3)
    assert heights.sum() == pytest.approx(100, rel=1e-5)
    assert_allclose(heights, heights.T[::-1], atol=1e-5)


def test_the_reach_is_a_cell_an_iteration():
    whole = np.random.default_rng(1).random((60, 70), np.float32)
    part = whole[10:45, 13:50].copy()
    slide(whole, 6, 0.05)
    slide(part, 6, 0.05)
    assert_array_equal(part[6:-6, 6:-6], whole[16:39, 19:44])
