"""A drawn river's widths, heights and waterfall, as they are baked."""

import numpy as np
import pytest
from scipy import ndimage

from worldbake import bake
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.terrain.hydrology.channels.channel_forms import FALL
from worldbake_pipeline.terrain.hydrology.water_kinds import RIVER
from worldbake_pipeline.voxels.scale import world_scale

pytestmark = pytest.mark.slow

PATH = [[150, 40], [170, 110], [140, 190], [165, 260], [160, 340]]
HEIGHTS, WIDTHS = [40, 34, 12, 4, None], [4, 3, 9, 22, 14]  # both in cells
LIP, DROP = [155, 150], 14


@pytest.fixture(scope="module", params=[(1, 1, None), (2, 4, 64)], ids=["fine", "refined"])
def world(request, tmp_path_factory):
    seed, metres, resolution = request.param
    features = [
        {"kind": "land", "outline": [[0, 0], [319, 0], [319, 335], [0, 335]]},
        {"kind": "river", "path": PATH, "heights": [one and one * metres for one in HEIGHTS], "widths": WIDTHS},
        {"kind": "waterfall", "at": LIP, "height": DROP * metres},
        {"kind": "site", "at": PATH[1], "radius": 18},
    ]
    recipe = {"seed": seed, "size": [320, 384], "cell_size": metres, "landscape": {"resolution": resolution}}
    return bake(recipe | {"features": features, "voxels": {"bare": True}}, tmp_path_factory.mktemp("fall") / "world")


def nearest_node(world, point):
    rivers = world.rivers
    apart = np.hypot(rivers["x"] - point[0], rivers["z"] - point[1])
    return np.where(rivers["width"] > 2.6 * world.cell_size, apart, np.inf).argmin()


@pytest.mark.parametrize("point", [1, 2, 3])
def test_a_river_has_its_heights_and_widths_in_the_table_the_maps_and_the_voxels(world, point):
    node, metres, is_wet = nearest_node(world, PATH[point]), world.cell_size, world.read("water_kind") > 0
    x, z, surface, width = (world.rivers[name][node] for name in ("x", "z", "surface", "width"))
    assert surface / metres == pytest.approx(HEIGHTS[point], abs=0.05)
    assert width / metres == pytest.approx(WIDTHS[point], rel=0.1)
    x, z = round(x), round(z)
    channel = ndimage.binary_fill_holes(is_wet)  # with its boulders
    across = 2 * ndimage.distance_transform_edt(channel)[z - 2 : z + 3, x - 2 : x + 3].max()
    assert across == pytest.approx(WIDTHS[point], abs=1.5, rel=0.1)
    assert world.read("water_surface")[z, x] / metres == pytest.approx(HEIGHTS[point], abs=0.6)
    top = world_scale(world.manifest).top_blocks(world.read("water_surface", x, z, 1, 1)).item()
    assert world.palette[world.read("blocks", x, z, 1, 1)[top].item()] == "water"


def test_a_waterfall_is_one_sheer_drop_into_a_pool(world):
    rivers, metres, (upper, lower) = world.rivers, world.cell_size, world.rivers["edges"].T
    near = np.hypot(rivers["x"] - LIP[0], rivers["z"] - LIP[1]) < 40
    (edge,) = np.flatnonzero((near & (rivers["form"] == FALL) & (rivers["width"] > 2.6 * metres))[upper])
    lip, pool = upper[edge], lower[edge]
    assert np.hypot(rivers["x"][lip] - LIP[0], rivers["z"][lip] - LIP[1]) < 12
    assert (rivers["surface"][lip] - rivers["surface"][pool]) / metres == pytest.approx(DROP, abs=0.01)
    assert rivers["width"][pool] > 1.3 * rivers["width"][lip] and rivers["depth"][pool] > 4 * metres
    surface = world.read("water_surface", round(rivers["x"][lip]) - 10, round(rivers["z"][lip]) - 10, 21, 21)
    assert np.nanmax(np.abs(np.diff(surface, axis=0))) / metres > DROP - 0.01, "from one cell to the next"


def test_the_water_is_at_rest_and_a_drawn_river_stays_on_a_site(world):
    assert check_world(world.path) == []
    x, z = PATH[1]
    assert (world.read("water_kind", x - 12, z - 12, 25, 25) == RIVER).any(axis=1).all()
