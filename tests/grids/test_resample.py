import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from worldbake_pipeline.grids.resample import at_points, blur, halve, smoothstep, stretch, upsample, upsample_at, warp
from worldbake_pipeline.grids.window import Window

FIELD = np.random.default_rng(1).random((14, 19), np.float32)


def bilinear(x, z):
    return ndimage.map_coordinates(FIELD, [z, x], order=1, mode="nearest")


@pytest.mark.parametrize("step", [1, 2, 8])
def test_upsampling_keeps_a_parabola_and_any_window_agrees(step):
    z, x = (np.indices((12, 12), np.float32) + 0.5) * step
    fine_z, fine_x = np.indices((8 * step, 8 * step)) + 2 * step + 0.5
    inside = Window(2 * step, 2 * step, 8 * step, 8 * step)
    assert_allclose(upsample(x * x + 3 * z, step, inside), fine_x**2 + 3 * fine_z, rtol=1e-5)
    whole, part = Window(-20, -20, 200, 170), Window(-7, 3, 45, 31)
    assert_array_equal(upsample(FIELD, step, part), upsample(FIELD, step, whole)[part.within(whole)])


def test_bilinear_readers_agree_with_scipy():
    z, x = np.indices(FIELD.shape)
    shifts = np.random.default_rng(2).normal(0, 5, (2, *FIELD.shape)).astype(np.float32)
    expected = bilinear(x + shifts[0], z + shifts[1])
    assert_allclose(warp(FIELD, *shifts), expected, atol=1e-6)
    assert_allclose(at_points(FIELD, (x + shifts[0]).ravel(), (z + shifts[1]).ravel()), expected.ravel(), atol=1e-6)
    out = np.empty((27, 37), np.float32)
    stretch(FIELD, 0.5, out)
    assert_allclose(out, bilinear(*np.indices(out.shape)[::-1] / 2), atol=1e-6)


@pytest.mark.parametrize("shape", [(14, 19), (1, 1), (1, 5), (5, 1), (2, 2), (128, 256), (301, 170), (3, 20_000)])
def test_blur_is_a_1_2_1_filter_that_keeps_the_sum(shape):
    field = np.random.default_rng(3).random(shape, np.float32)
    expected, weights = field, np.outer([1, 2, 1], [1, 2, 1]) / 16
    for _ in range(3):
        expected = ndimage.convolve(expected, weights, mode="nearest")
    assert_allclose(blur(field, 3), expected, atol=1e-6)
    assert blur(field, 9).sum() == pytest.approx(field.sum(), rel=1e-5)


def test_halving_repeats_an_odd_edge():
    assert_array_equal(halve(np.array([[0, 2, 9], [4, 6, 1]], np.float32)), [[3, 5]])


def test_smoothstep():
    assert_allclose(smoothstep(2, 6, np.array([0, 2, 3, 4, 6, 9], np.float32)), [0, 0, 0.15625, 0.5, 1, 1])


@pytest.mark.parametrize("step", [1, 2, 32])
def test_upsampling_at_scattered_cells_gives_the_bits_of_the_whole(step):
    whole = upsample(FIELD, step, Window(0, 0, 19 * step, 14 * step))
    z, x = np.indices(whole.shape).reshape(2, -1)
    assert_array_equal(upsample_at(FIELD, step, x, z), whole.ravel())
