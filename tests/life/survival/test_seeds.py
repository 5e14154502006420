"""What a play-through cannot do without is there on any seed."""

import os
from collections import Counter

import pytest

from worldbake import bake

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(4, 4 + int(os.environ.get("WORLDBAKE_TEST_SEEDS", 3))))
def test_even_a_small_island_has_a_portal_room_and_villagers(seed, tmp_path):
    with bake("survival", tmp_path, overrides={"seed": seed, "size": 512}, workers=1) as world:
        marks = Counter(mark["kind"] for one in world.structures(0, 0, *world.size) for mark in one["markers"])
    assert marks["portal"] >= 1 and marks["villager"] >= 2
