import numpy as np
import pytest

from worldbake import bake
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.base.bundled import presets
from worldbake_pipeline.check.world import check_world

pytestmark = pytest.mark.slow


def longest_edge(rivers):
    return np.hypot(*(np.diff(rivers[axis][rivers["edges"]]) for axis in "xz")).max(initial=0)


def shrunk(preset, size):
    """Overrides for a small world with the preset's proportions."""
    relief = load_recipe(preset).landscape.relief
    return {"size": size, "region_size": 256, "area": "all"} | ({"landscape.relief": relief * 0.3} if relief else {})


@pytest.mark.parametrize("seed", (2, 5))
@pytest.mark.parametrize("preset", presets())
def test_every_preset_passes_check(preset, seed, tmp_path):
    world = bake(preset, tmp_path, overrides=shrunk(preset, [300 + 23 * seed, 431 - 17 * seed]) | {"seed": seed})
    assert check_world(tmp_path) == []
    assert longest_edge(world.rivers) < 30


def test_no_river_of_the_canyon_runs_straight(tmp_path):
    """At its full size, one of its rivers enters a lake beside the outlet, where a delta must not be built."""
    assert longest_edge(bake("canyon", tmp_path).rivers) < 30


@pytest.mark.parametrize(
    "overrides",
    [
        {"size": 16},
        {"size": [16, 900]},
        {"size": [257, 17]},
        {"size": 130, "landscape.land": 0},
        {"size": 130, "landscape.land": 1},
        {"size": 130, "landscape.land": 0.99},
        {"size": 200, "landscape.relief": 0.01},
        {"size": 200, "landscape.relief": 3000},
        {"size": 300, "landscape.resolution": 64},
        {"size": 200, "cell_size": 250, "voxels.height": 32, "sea_level": 8},
        {"size": 200, "rivers.catchment": 16, "rivers.width": 100, "rivers.meander": 2},
        {"size": 200, "detail.noise": 10, "detail.limit": 64, "droplets.density": 8, "droplets.capacity": 32},
        {"size": 300, "weather.spells": 8, "weather.steps": 8, "weather.rain": 10, "region_size": 256},
    ],
    ids=str,
)
def test_the_ends_of_the_ranges_pass_check(overrides, tmp_path):
    world = bake("island", tmp_path, overrides=overrides)
    assert np.isfinite(world.read("height")).all()
    assert check_world(tmp_path) == []
