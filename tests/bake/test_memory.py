"""What keeps a large bake's memory down changes none of its bits."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import assert_same_world
from worldbake import bake
from worldbake_pipeline.bake.stages import environment
from worldbake_pipeline.base.memory import cache_last

pytestmark = pytest.mark.slow


def test_an_environment_that_stays_compressed_gives_the_same_world(tmp_path, monkeypatch):
    overrides = {"size": [1500, 200], "region_size": 256}
    unpacked = bake("island", tmp_path / "unpacked", overrides=overrides)
    monkeypatch.setattr(environment, "MAX_UNPACKED", 0)
    assert_same_world(unpacked, bake("island", tmp_path / "packed", overrides=overrides))


def test_threads_that_ask_together_share_one_copy():
    @cache_last
    def read(name):
        time.sleep(0.05)
        return [name]

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(read, "aaaa")
    assert all(other is first for other in others)
    assert read("b") == ["b"]
