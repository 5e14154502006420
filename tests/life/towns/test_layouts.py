"""Seeded towns on made-up land: by the sea, by a river, on a mountainside, and on a small drawn site."""

import os
from collections import Counter

import numpy as np
import pytest
import scipy

from tests.life.towns.made_up import RADII, SCALE, land, shapes, town_on
from tests.walking import OPEN, WATER, Walker
from worldbake_pipeline.terrain.hydrology.shores import highest_water_near

SEEDS = range(2 * int(os.environ.get("WORLDBAKE_TEST_SEEDS", 1)))
BIOMES = ("grassland", "rainforest", "desert", "taiga", "savanna")
LEAST_BUILDINGS = {"harbour": 22, "ford": 15, "mountain": 9, "drawn": 4}


class Sample:
    def __init__(self, kind, seed):
        self.kind, self.survey = kind, land(kind, seed, BIOMES[seed % len(BIOMES)])
        self.town = town_on(self.survey, kind, seed)
        self.shapes, self.before = shapes(self.town, self.survey), self.survey(self.town.window)
        self.names = Counter(one.name for one in self.town.placed)

    def marks(self, *kinds):
        moved = (mark.moved(one.x, one.y, one.z) for one in self.town.placed for mark in one.blueprint.markers)
        return [mark[1:4] for mark in moved if mark.kind in kinds]


@pytest.fixture(scope="module", params=[(kind, seed) for kind in RADII for seed in SEEDS], ids=str)
def sample(request):
    return Sample(*request.param)


def test_every_door_and_pier_is_reached_from_the_square_without_a_jump(sample):
    window, (square,) = sample.town.window, sample.marks("square")
    reached = Walker(step=0.5).add(sample.shapes, (window.x, 0, window.z)).reached(square)
    assert len(sample.marks("door")) >= LEAST_BUILDINGS[sample.kind]
    assert [mark for mark in sample.marks("door", "villager", "pier") if not reached.has(*mark)] == []


def test_nothing_floats(sample):
    parts, _ = scipy.ndimage.label(sample.shapes > WATER, np.ones((3, 3, 3)))
    floating = np.argwhere(parts > 1)[:, [2, 0, 1]] + (sample.town.window.x, 0, sample.town.window.z)
    assert floating.tolist() == []


def test_the_land_is_not_flattened(sample):
    moved = np.abs(SCALE.top_blocks(sample.town.height) - sample.before.ground)[sample.town.share == 255]
    assert np.mean(moved > 1) < (0.3 if sample.kind == "mountain" else 0.1) and moved.max() <= 5
    if sample.kind == "mountain":
        assert len({y for _, y, _ in sample.marks("door")}) >= 7


def test_banks_and_troughs_hold_their_water(sample):
    surface = sample.survey.sample(sample.town.window, ["water_surface"])["water_surface"]
    dry = np.isnan(surface)
    assert (sample.town.height >= highest_water_near(np.ascontiguousarray(surface)))[dry].all()
    assert not sample.town.share[~dry].any()
    beside = scipy.ndimage.binary_dilation((sample.shapes == WATER) & dry, [[[0, 1, 0], [1, 1, 1], [0, 1, 0]]])
    assert not (beside & (sample.shapes == OPEN)).any()


def test_a_town_has_what_its_place_calls_for(sample):
    blocks = {text for one in sample.town.placed for text in one.blueprint.palette}
    assert len(sample.marks("villager")) >= 2 and "lantern" in blocks
    if sample.kind == "harbour":
        assert sample.marks("pier") and sample.names["lighthouse"] == 1 and sample.names["boathouse"]
    if sample.kind != "drawn":
        assert {text.split(",")[0] for text in blocks} >= {f"crop[plant={one}" for one in ("wheat", "potato", "carrot")}
