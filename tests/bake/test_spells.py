"""Weather on a published world."""

import numpy as np
import pytest

from tests.support import SMALL, assert_same_world, worldbake
from worldbake import InputError, bake, open_world, run_weather
from worldbake_pipeline.check.world import check_world


def mud_on_land(world):
    dry = world.read("water_kind") == 0
    return int((world.read("blocks")[:, dry] == world.palette.index("mud")).sum())


def test_rain_makes_mud_and_sun_dries_it(island_copy):
    wet = run_weather(island_copy.path, "rain", steps=16, amount=0.2)
    dry = run_weather(island_copy.path, steps=96, amount=0.3)
    assert (wet.revision, dry.revision) == (2, 3)
    assert mud_on_land(wet) > 3 * max(mud_on_land(island_copy), mud_on_land(dry))
    for layer, channel in (("puddles", ...), ("saturation", ...), ("splat2", (..., 1)), ("splat2", (..., 3))):
        before, after, later = (world.read(layer)[channel].mean() for world in (island_copy, wet, dry))
        assert before < after > later, layer
    grass = [world.read("vegetation")[..., 0].mean() for world in (island_copy, wet, dry)]
    assert grass[1] < 0.8 * grass[0] < grass[2]
    assert np.array_equal(dry.read("height"), island_copy.read("height"))
    assert check_world(dry.path) == []


def test_a_spell_is_the_same_for_any_region_size(island_copy, tmp_path):
    other = bake("island", tmp_path / "other", overrides=SMALL | {"region_size": 1024})
    assert_same_world(*(run_weather(world, "rain", steps=20) for world in (island_copy, other)))


def test_a_rebake_drops_weather_only_when_told_to(island, island_copy):
    assert "revision 2" in worldbake("weather", island_copy.path, "--sky", "rain").stdout
    with pytest.raises(InputError, match=r"weather.*--discard-changes"):
        bake("island", island_copy.path, overrides=SMALL)
    assert_same_world(bake("island", island_copy.path, overrides=SMALL, discard_changes=True), island)


def test_a_bad_spell_changes_nothing(island_copy):
    with pytest.raises(InputError, match="sky: should be 'rain' or 'sun'"):
        run_weather(island_copy.path, "snow")
    assert open_world(island_copy.path).revision == 1
