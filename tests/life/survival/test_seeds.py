"""What a play-through cannot do without is there on any seed."""

import os
from collections import Counter

import numpy as np
import pytest

from worldbake import bake

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(4, 4 + int(os.environ.get("WORLDBAKE_TEST_SEEDS", 3))))
def test_even_a_small_island_has_a_portal_room_and_villagers(seed, tmp_path):
    with bake("survival", tmp_path, overrides={"seed": seed, "size": 512}, workers=1) as world:
        marks = Counter(mark["kind"] for one in world.structures(0, 0, *world.size) for mark in one["markers"])
    assert marks["portal"] >= 1 and marks["villager"] >= 2


def test_a_portal_room_on_a_steep_islet_lies_under_the_ground(tmp_path):
    keys = {"size": [415, 346], "area": "all", "seed": 5}
    with bake("frontier", tmp_path, overrides=keys) as world:
        (room,) = (one for one in world.structures() if one["name"] == "portal_room")
        box = room["x"], room["z"], room["size"][0], room["size"][2]
        y, z, x = np.nonzero(world.read("blocks", *box) == world.palette.index("end_portal_frame"))
        assert y.size == 12 and (y + 6 < world.sea_level + world.read("height", *box)[z, x]).all()
