"""Edits and weather in a world that grows."""

import numpy as np
import pytest

from tests.fluids.scenes import box
from tests.store.scenes import commit
from tests.support import SMALL, assert_same_regions
from worldbake import bake, fluids, grow, open_world, run_weather
from worldbake_pipeline.base.errors import NotBakedError
from worldbake_pipeline.check.world import check_world

pytestmark = pytest.mark.slow

NORTH_WEST = (0, 0, 256, 256)  # the region that these tests grow
X, Z, HIGH = 256, 100, 200  # a column on its east border, and a y above the land


def ground(world, x, z):
    return world.sea_level + round((world.read("height", x, z, 1, 1).item() - world.datum) / world.block_height)


def test_an_edit_may_not_reach_into_unbaked_land(partial_folder):
    with pytest.raises(NotBakedError, match="x=255, z=100 is not baked"):
        fluids.edit(partial_folder, [box(X, HIGH, Z), box(X - 1, HIGH, Z, size=(3, 1, 1))])
    assert open_world(partial_folder).revision == 2


def test_growth_keeps_edits_and_weather_and_changes_no_baked_cell(island, partial_folder):
    fluids.edit(partial_folder, [box(300, HIGH, 40, size=(4, 2, 4))])
    run_weather(partial_folder, "rain").close()
    commit(partial_folder, [box(X, 3, Z, block="air", size=(2, 2, 2))])  # as the service leaves it: not compacted
    assert check_world(partial_folder) == []
    with open_world(partial_folder) as before, grow(partial_folder, NORTH_WEST) as after:
        assert before.manifest.uncompacted and after.revision == before.revision + 1
        assert_same_regions(before, after)
        assert_same_regions(after, island, [NORTH_WEST])
    assert check_world(partial_folder) == []


def test_fluid_waits_at_unbaked_land_and_then_runs_on_as_in_a_whole_world(island, island_copy, partial_folder):
    edits = [box(X, ground(island, X, Z) + 6, Z, block="water"), box(X, ground(island, X, 60) - 2, 60, size=(3, 9, 3))]
    assert fluids.edit(partial_folder, edits).at_rest
    assert check_world(partial_folder) == []
    assert not fluids.settle(partial_folder).voxels
    fluids.edit(island_copy, edits)
    with grow(partial_folder, NORTH_WEST) as grown, open_world(island_copy.path) as whole:
        beyond = (X - 8, Z - 8, 8, 16)
        assert grown.read("water_meta", *beyond).sum() > island.read("water_meta", *beyond).sum()
        assert_same_regions(grown, whole)
    assert check_world(partial_folder) == []


def test_weather_away_from_unbaked_land_is_that_of_a_whole_world(island, island_copy, partial_folder):
    inner = (330, 0, 110, 467)
    with run_weather(partial_folder, "sun", steps=24) as part, run_weather(island_copy, "sun", steps=24) as whole:
        assert not np.array_equal(part.read("saturation", *inner), island.read("saturation", *inner))
        assert_same_regions(part, whole, [inner])
    assert check_world(partial_folder) == []


def test_a_rebake_keeps_the_land_and_replays_each_change_on_the_regions_that_it_had(island, partial_folder):
    fluids.edit(partial_folder, [box(X, ground(island, X, Z) + 6, Z, block="water")])
    run_weather(partial_folder, "sun").close()
    grow(partial_folder, NORTH_WEST).close()
    fluids.edit(partial_folder, [box(X - 2, HIGH, Z, size=(4, 1, 1))])
    with (
        open_world(partial_folder) as before,
        bake("island", partial_folder, overrides=SMALL, keep_changes=True) as after,
    ):
        assert (after.baked, after.revision) == (before.baked, before.revision + 1)
        assert_same_regions(before, after)
    assert check_world(partial_folder) == []


def test_a_rebake_in_other_regions_keeps_the_edits(partial_folder):
    fluids.edit(partial_folder, [box(300, HIGH, 40)])
    grow(partial_folder, NORTH_WEST).close()
    fluids.edit(partial_folder, [box(10, HIGH, 10)])
    with bake("island", partial_folder, overrides=SMALL | {"region_size": 512}, keep_changes=True) as world:
        assert world.baked == ((0, 0, 512, 467),)
        assert all(world.read("blocks", x, z, 1, 1)[HIGH] for x, z in ((300, 40), (10, 10)))
