"""A world still grows after an upgrade, and its new regions meet the old ones."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.support import ROOT, assert_same_regions
from worldbake import bake, grow, open_world
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.terrain.hydrology.water_kinds import RIVER

pytestmark = pytest.mark.slow

KEYS = {"size": 768, "region_size": 256, "landscape.resolution": 64, "landscape.relief": 90, "landscape.land": 0.7}
MIDDLE, NORTH = (256, 256, 256, 256), ("0,0,256,256", "512,0,256,256", "256,0,256,256")
SEEDS = range(1, 1 + int(os.environ.get("WORLDBAKE_TEST_SEEDS", 1)))


def grow_as(release, folder, *areas):
    subprocess.run([sys.executable, "-m", "tests.bake.upgrading", folder, release, *areas], cwd=ROOT, check=True)


def steps_across(heights, line):
    """The mean bend of the ground across a column and across a row. A step in the ground is a sharp bend."""
    return max(np.abs(np.diff(part[line - 2 : line + 2], 2, axis=0)).mean() for part in (heights, heights.T))


@pytest.fixture(scope="module", params=SEEDS)
def worlds(request, tmp_path_factory):
    """The whole bake of the first release, and a folder in which it has baked only the middle."""
    folder, keys = tmp_path_factory.mktemp("upgrades"), KEYS | {"seed": request.param}
    with bake("island", folder / "whole", overrides=keys) as whole:
        bake("island", folder / "middle", overrides=keys, area=MIDDLE).close()
        yield whole, folder / "middle"


def assert_seamless(world, whole):
    assert check_world(world.path) == []  # no dry or broken river, no restless water, and true normals
    assert_same_regions(world, whole, [MIDDLE])
    heights, before = world.read("height"), whole.read("height")
    assert np.abs(heights - before).max() > 2, "the release makes other ground"
    for line in (256, 512):
        assert steps_across(heights, line) < 1.25 * max(steps_across(heights, line + aside) for aside in (-24, 24))
    around = np.s_[254:514, 254:514]
    assert np.array_equal(heights[around], before[around])
    rivers = world.read("water_kind")[around] == RIVER
    assert np.array_equal(rivers, whole.read("water_kind")[around] == RIVER)
    assert rivers[[0, -1]].sum() + rivers[:, [0, -1]].sum() > 4, "streams cross the border"


def test_other_erosion_and_then_other_streams_leave_no_seam(worlds, tmp_path):
    whole, middle = worlds
    folder = shutil.copytree(middle, tmp_path / "world")
    grow_as("erosion", folder, *NORTH)
    with open_world(folder) as world:
        assert world.manifest.land.earlier_edges and not world.manifest.land.earlier_streams
    grow_as("streams", folder, "0,256,256,512", "512,512,1,1")
    with open_world(folder) as world:
        assert world.manifest.land.earlier_streams
    assert check_world(folder) == []
    with grow(folder, "all") as world:  # as the first release again
        assert_seamless(world, whole)


def test_after_an_upgrade_the_order_of_growth_still_does_not_show(worlds, tmp_path):
    whole, middle = worlds
    one, other = (shutil.copytree(middle, tmp_path / name) for name in ("one", "other"))
    grow_as("streams", one, "all")
    grow_as("streams", other, *NORTH)
    with open_world(one) as world, open_world(other) as part:
        assert_seamless(world, whole)
        assert_same_regions(part, world)
        assert world.summary["river_length"] == pytest.approx(whole.summary["river_length"], rel=0.2)
