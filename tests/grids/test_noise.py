import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from worldbake_pipeline.grids.noise import add_octave, fractal
from worldbake_pipeline.grids.randomness import fraction, scramble
from worldbake_pipeline.grids.window import Window


def share(key, x, z, part):
    return float(fraction(np.uint64(scramble(key, x, z)), part))


def slow_noise(key, x, z, gradient):
    total = 0
    for column in (int(np.floor(x)), int(np.floor(x)) + 1):
        for row in (int(np.floor(z)), int(np.floor(z)) + 1):
            u, v = x - column, z - row
            weight = np.prod([1 - (6 * t**5 - 15 * t**4 + 10 * t**3) for t in (abs(u), abs(v))])
            a, b = share(key, column, row, 0) - 0.5, share(key, column, row, 1) - 0.5
            total += weight * (4 * (a * u + b * v) if gradient else 2 * a)
    return total


@pytest.mark.parametrize("gradient", [True, False])
@pytest.mark.parametrize("frequency", [0.07, 1.7])
def test_an_octave_equals_its_slow_twin(gradient, frequency):
    out = np.ones((19, 23), np.float32)
    add_octave(out, -9, -5, frequency, 0.5, 77, False, gradient)
    xs, zs = np.arange(-9, 14) * frequency + share(77, -1, -1, 0), np.arange(-5, 14) * frequency + share(77, -1, -1, 1)
    assert_allclose(out, [[1 + 0.5 * slow_noise(77, x, z, gradient) for x in xs] for z in zs], atol=1e-5)


@pytest.mark.parametrize("ridged", [False, True])
def test_windows_agree_where_they_overlap(ridged):
    whole, part = Window(-70, -50, 200, 130), Window(-13, 7, 61, 29)
    assert_array_equal(
        fractal(5, part, 40, 6, ridged=ridged), fractal(5, whole, 40, 6, ridged=ridged)[part.within(whole)]
    )


def test_noise_is_centred_and_mostly_within_one():
    noise = fractal(1, Window(0, 0, 400, 400), 16, 3)
    assert abs(noise.mean()) < 0.05 and noise.std() > 0.2 and (np.abs(noise) < 1).mean() > 0.9
