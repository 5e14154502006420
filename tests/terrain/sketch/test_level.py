"""The preset `level` is what its brief says."""

import numpy as np
import pytest
import shapely
from scipy import ndimage

from tests.terrain.sketch.drawing import cells_on, unwalked
from tests.terrain.sketch.test_shaping import out_of_bounds
from worldbake import ErosionMaps, bake
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.reading.roads import town_roads

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def level(tmp_path_factory):
    with bake("level", tmp_path_factory.mktemp("level")) as world:
        yield world


def named(world, name):
    return next(feature for feature in world.recipe["features"] if feature["name"] == name)


def slopes_in(world, name):
    inside = shapely.intersects_xy(shapely.Polygon(named(world, name)["outline"]), *np.indices(world.size)[::-1])
    return np.hypot(*np.gradient(world.read("height"), world.cell_size))[inside]


def test_it_comes_out_as_drawn_with_its_water_at_rest(level):
    assert out_of_bounds(level) == {}
    assert level.lakes["level"].tolist() == pytest.approx([300], abs=0.01)
    assert check_world(level.path) == []


def test_its_river_falls_into_a_gorge(level):
    (x, z), gorge = map(int, named(level, "The Fall")["at"]), named(level, "The Gorge")
    surface = level.read("water_surface", x - 16, z - 16, 32, 32)
    surface = np.where(level.read("water_kind", x - 16, z - 16, 32, 32) == 3, surface, np.nan)
    drops = ndimage.maximum_filter(np.nan_to_num(surface, nan=-1e4), 5) - surface
    assert np.nanmax(drops) == pytest.approx(110, rel=0.1)
    height, (rows, columns) = level.read("height"), cells_on(gorge["path"][:2])
    for row, column in zip(rows[40::20], columns[40::20], strict=True):
        west, east = height[row, column - 50 : column], height[row, column : column + 50]
        assert min(west.max(), east.max()) - min(west.min(), east.min()) > 0.7 * gorge["depth"]


def test_it_has_gentle_farmland_and_mesas(level):
    assert (slopes_in(level, "Farmland") < 0.25).mean() > 0.9
    assert (slopes_in(level, "Mesas") > 1).mean() > 0.05
    maps = ErosionMaps(level)
    rocks = {maps.rocks[number] for number in np.unique(maps.read("rock", 820, 40, 200, 200))}
    assert rocks <= {"sandstone", "red_sandstone", "basalt", "shale", "mudstone"}  # the tableland's


def test_a_road_leads_over_the_pass_and_both_can_be_walked(level):
    x, z = map(int, named(level, "The Pass")["at"])
    assert level.read("height", x, z, 1, 1).item() == pytest.approx(340, abs=8)
    assert level.read("drawn", x - 3, z - 3, 7, 7)[..., 0].any()
    assert list(unwalked(level)) == [[], []]
    assert town_roads(level.path, level.manifest) == [], "its towns have a drawn road between them"
