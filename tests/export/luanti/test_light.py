"""The light kernels against the rule in plain numpy. test_luanti.py compares them with the real server."""

from types import SimpleNamespace

import numpy as np
import pytest

from worldbake_pipeline.export.luanti.light import SUN, light_box

AIR, GLASS, LEAVES, WATER, LAVA, EMBERS, STONE = 0, 1, 2, 3, 5, 7, 9
NODES = SimpleNamespace(
    first_shady=LEAVES,
    first_liquid=WATER,
    first_opaque=STONE,
    liquids=np.array([[8, 1, 0], [3, 0, 13], [3, 0, 5]]),
    light=np.zeros(256, np.uint8),
)


def spread(light, box):
    for _ in range(SUN):
        around = np.pad(light, 1)
        best = np.max([np.roll(around, way, axis) for axis in range(3) for way in (-1, 1)], axis=0)[1:-1, 1:-1, 1:-1]
        light = np.maximum(light, (best - 1) * (box < STONE))
    return light


@pytest.mark.parametrize("seed", range(4))
def test_day_and_night_follow_the_rule(seed):
    random = np.random.default_rng(seed)
    box = random.choice([AIR, GLASS, LEAVES, WATER, STONE], (48, 48, 64), p=[0.66, 0.02, 0.01, 0.01, 0.3])
    box[32:], box[30, 10:, 5:] = AIR, STONE  # sky, over a roof
    for node in (LAVA, LAVA + 1, EMBERS)[:seed]:
        box[random.integers(28, size=3), *random.integers(16, 32, size=(2, 3))] = node
    sky = np.minimum.accumulate(box[::-1] < LEAVES)[::-1]
    night = spread(13 * np.isin(box, (LAVA, LAVA + 1)) + 5 * (box == EMBERS), box)
    expected = np.maximum(spread(SUN * sky, box), night) | night << 4
    inside = np.s_[:, 15:-15, 15:-15]
    assert np.array_equal(light_box(box.astype(np.uint8), NODES)[inside], expected[inside])
    assert expected[inside].min() == 0 and len(np.unique(expected[inside] & 15)) > 10
