import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from worldbake import HeightMap, SplatMapper, SplatRule
from worldbake_pipeline.terrain.surface.splat import splat_map

RULES = [
    SplatRule(height=(0, 0.4), slope=(0, 0.3), sharpness=4),
    SplatRule(height=(0.2, 0.7), slope=(0.1, 0.6), sharpness=0.5),
    SplatRule(height=(0, 0.5), slope=(0.4, 0.7), sharpness=2.5),
    SplatRule(height=(0.6, 1), slope=(0, 0.35), sharpness=1),
]
HEIGHTS, SLOPES = np.random.default_rng(1).random((2, 40, 53), np.float32)


def slow_weights(heights, slopes):
    def fit(values, span, sharpness):
        half = (span[1] - span[0]) / 2
        fade = half / (1 + sharpness)
        return np.clip((half + fade - np.abs(values.astype(float) - np.mean(span))) / fade, 0, 1) ** sharpness

    weights = np.stack([fit(heights, r.height, r.sharpness) * fit(slopes, r.slope, r.sharpness) for r in RULES], -1)
    weights[weights.sum(axis=-1) == 0] = 0, 0, 1, 0
    return weights / weights.sum(axis=-1, keepdims=True)


def test_bytes_follow_the_formula_and_sum_to_255():
    splat = splat_map(100 + 50 * HEIGHTS, SLOPES, np.zeros(HEIGHTS.shape, np.uint8), (100, 150), RULES)
    assert_allclose(splat, 255 * slow_weights(HEIGHTS, SLOPES), atol=1.01)
    assert (splat.sum(axis=-1) == 255).all()


def test_grass_and_snow_are_dirt_under_water():
    splat = splat_map(HEIGHTS, SLOPES, np.ones(HEIGHTS.shape, np.uint8), (0, 1), RULES)
    assert not splat[..., [0, 3]].any()
    assert_allclose(splat[..., 2], 255 * slow_weights(HEIGHTS, SLOPES)[..., 2], atol=1.01)


def test_rock_lies_where_no_rule_applies_and_ties_go_to_the_lowest_channel():
    mapper, low, high = SplatMapper([SplatRule(height=(0, 1))] * 2), HeightMap([[0.5]]), HeightMap([[9]])
    assert_array_equal(mapper.generate(high), [[(0, 0, 255, 0)]])
    assert_array_equal(mapper.weights_at(low, 0, 0), (0.5, 0.5, 0, 0))
    assert (mapper.biome_at(low, 0, 0), mapper.biome_at(high, 0, 0)) == (0, 2)
