import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from worldbake import DiamondSquare, FbmNoise, HeightMap, VoronoiTerracing
from worldbake_pipeline.grids.diamond_square import diamond_square
from worldbake_pipeline.grids.voronoi import _terraces
from worldbake_pipeline.grids.window import Window


def made(generator, width=150, depth=90):
    ground = HeightMap.zeros(width, depth)
    generator.generate(ground)
    return ground.data


def roughness(heights):
    return np.abs(np.diff(heights)).mean() / heights.std()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (FbmNoise, {}),
        (FbmNoise, {"noise": "gradient", "octaves": 32}),
        (FbmNoise, {"ridged": True}),
        (FbmNoise, {"warp": 0.5}),
        (DiamondSquare, {}),
        (VoronoiTerracing, {}),
    ],
)
def test_the_seed_decides_a_map_within_0_and_1(kind, settings):
    heights = made(kind(2**64 - 1, **settings))
    assert heights.shape == (90, 150) and heights.dtype == np.float32
    assert 0 <= heights.min() < heights.max() <= 1
    assert_array_equal(heights, made(kind(seed=2**64 - 1, **settings)))
    assert not np.array_equal(heights, made(kind(seed=2**32 - 1, **settings)))


def test_fbm_is_its_octaves_over_the_sum_of_their_amplitudes():
    one, half, quarter = (
        made(FbmNoise(octaves=n, persistence=p, frequency=3)) for n, p in ((1, 1), (2, 0.5), (2, 0.25))
    )
    assert_allclose((1.5 * half - one) / 0.5, (1.25 * quarter - one) / 0.25, atol=1e-5)


def test_frequency_counts_cycles_across_the_width():
    assert_allclose(made(FbmNoise(octaves=3), 200, 200)[::2, ::2], made(FbmNoise(octaves=3), 100, 100), atol=1e-6)
    assert_allclose(made(FbmNoise(octaves=3, frequency=2), 200, 100)[:, :100], made(FbmNoise(octaves=3), 100, 100))


def test_ridges_are_the_folded_noise_and_warp_bends_it():
    plain = made(FbmNoise(octaves=1, frequency=5))
    assert_allclose(made(FbmNoise(octaves=1, frequency=5, ridged=True)), 1 - np.abs(2 * plain - 1), atol=1e-5)
    slight, strong = (np.abs(made(FbmNoise(octaves=1, frequency=5, warp=warp)) - plain).mean() for warp in (0.05, 0.8))
    assert 0 < slight < strong / 5


def test_diamond_square_is_normalised_and_rougher_on_request():
    smooth, jagged = made(DiamondSquare(roughness=0.4)), made(DiamondSquare(roughness=0.8))
    assert (smooth.min(), smooth.max()) == (0, 1)
    assert roughness(jagged) > 1.5 * roughness(smooth)


def test_each_midpoint_is_its_neighbours_mean_plus_the_last_amplitude():
    window, amplitudes = Window(-64, -64, 129, 129), 0.7 * 0.5 ** (0.8 * np.arange(5))
    heights, held = diamond_square(1, window, 5, 0.7)
    h, last = heights[window.within(held)], amplitudes[-1] / (1 + 2 * amplitudes.sum())
    diamonds = h[1:-1, 1:-1] - (h[:-2, :-2] + h[:-2, 2:] + h[2:, :-2] + h[2:, 2:]) / 4
    squares = h[1:-1, 1:-1] - (h[:-2, 1:-1] + h[2:, 1:-1] + h[1:-1, :-2] + h[1:-1, 2:]) / 4
    for displaced in (diamonds[::2, ::2], squares[1::2, ::2], squares[::2, 1::2]):
        assert np.abs(displaced).max() == pytest.approx(last, rel=0.01)


def test_terraces_take_their_stated_heights():
    heights = made(VoronoiTerracing(points=12, terraces=12), 300, 300)
    assert_allclose(np.unique(heights), np.arange(12) / 12, atol=1e-7)
    assert all(ndimage.label(heights == level, np.ones((3, 3)))[1] <= 2 for level in np.unique(heights))
    assert_array_equal(np.unique(made(VoronoiTerracing(terraces=4))), [0, 0.25, 0.5, 0.75])


def test_each_cell_takes_its_nearest_point():
    xs, zs = np.random.default_rng(1).integers(-1600, 4800, (2, 200)) / 16
    z, x = np.mgrid[-20:50, -40:260]
    nearest = ((x[..., None] - xs) ** 2 + (z[..., None] - zs) ** 2).argmin(axis=-1)
    assert_array_equal(_terraces(xs, zs, np.arange(200.0), Window(-40, -20, 300, 70)), nearest)
