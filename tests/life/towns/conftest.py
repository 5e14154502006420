import os

import pytest

from worldbake import bake

COAST = {"kind": "land", "outline": [[60, 70], [400, 40], [700, 90], [710, 420], [380, 470], [50, 430]]}
SITE = {"kind": "site", "name": 'Ye <b>"Crossing"</b>', "at": [256, 256], "radius": 44, "town": True}
KEYS = {"size": [768, 512], "region_size": 256, "landscape.relief": 40, "towns.spacing": 340, "features": [COAST, SITE]}
SEEDS = range(1, 1 + int(os.environ.get("WORLDBAKE_TEST_SEEDS", 1)))


@pytest.fixture(scope="session", params=SEEDS)
def settled(request, tmp_path_factory):
    """An island with a drawn town where four regions of 256 would meet, and others. Tests must not change it."""
    keys = KEYS | {"seed": request.param, "region_size": 768}
    with bake("island", tmp_path_factory.mktemp("towns") / "whole", overrides=keys) as world:
        yield world
