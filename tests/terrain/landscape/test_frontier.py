"""The preset `frontier` at its full size, judged by its global grid."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks import variety
from worldbake_pipeline.bake.draft import draft_maps
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.stages.landscape import load_landscape
from worldbake_pipeline.bake.stages.rivers import load_trunks
from worldbake_pipeline.grids.flow_routing import drained_cells, flow_path, main_donors, route
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, SEA
from worldbake_pipeline.terrain.landscape.generated import generate

pytestmark = pytest.mark.slow
STEP = 32
SQUARE_KM = 1e6 / STEP**2


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return make_plan(load_recipe("frontier"), tmp_path_factory.mktemp("frontier"), refined=False)


@pytest.fixture(scope="module")
def maps(plan):
    return draft_maps(plan)


@pytest.fixture(scope="module")
def network(plan, maps):
    return load_trunks(plan).network


def main_receivers(rivers):
    """Each node's next node downstream, by the widest way."""
    receivers, edges = np.arange(rivers["x"].size), rivers["edges"]
    upper, lower = edges[np.argsort(rivers["width"][edges[:, 1]], kind="stable")].T
    receivers[upper] = lower
    return receivers


def test_it_fills_a_luanti_map_and_bakes_only_its_spawn(plan):
    assert plan.recipe.size == (61_440, 61_440) and plan.recipe.area == "spawn"
    assert len(plan.stages["regions"].tasks) <= 9


def test_it_has_continents_with_ranges_of_their_own_and_many_islands(maps):
    masses, count = ndimage.label(maps["water_kind"] != SEA)
    areas = np.bincount(masses.ravel())[1:] / SQUARE_KM
    peaks = np.array(ndimage.maximum(maps["height"], masses, range(1, count + 1)))
    assert (areas > 50).sum() == 5 and areas.max() < 0.5 * areas.sum()
    assert peaks[areas > 50].min() > 140 and (maps["height"] > 500).sum() >= 10
    assert ((areas > 0.2) & (areas < 50)).sum() >= 25


def test_it_has_every_climate_from_ice_in_the_north_to_rainforest_in_the_south(plan, maps):
    dry, rows = maps["water_kind"] == DRY, {}
    for number, (name, biome) in enumerate(plan.recipe.life.biomes.items()):
        if biome.site == "land":
            cells = dry & (maps["biome"] == number)
            assert 0.01 < cells.sum() / dry.sum() < 0.25, name
            rows[name] = np.median(np.nonzero(cells)[0])
    marshes = [number for number, biome in enumerate(plan.recipe.life.biomes.values()) if biome.site == "marsh"]
    assert 0.01 < np.isin(maps["biome"][dry], marshes).mean() < 0.25
    order = ["snowfield", "taiga", "forest", "desert", "rainforest"]
    assert sorted(order, key=rows.get) == order


def test_nearly_any_place_has_three_biomes_a_river_and_high_ground_in_reach(plan, maps):
    found = [variety.sights(plan.recipe, maps, STEP, *place) for place in variety.places(maps, 1000)]
    assert (shares := variety.shares(found))[-1] > 0.95, shares


def test_great_rivers_run_far_and_lakes_do_not_drown_them(plan, maps, network):
    rivers, kind, landscape = network.rivers, maps["water_kind"], load_landscape(plan)
    points = rivers["x"] + 1j * rivers["z"]
    assert np.abs(points - points[main_receivers(rivers)])[rivers["width"] > 50].sum() > 100_000
    flow = route(landscape.heights, landscape.sea)
    areas = drained_cells(flow)
    course = flow_path(main_donors(flow.receivers, areas), int(areas.argmax()), areas.size)
    assert areas.max() > 100 * SQUARE_KM and STEP * len(course) > 20_000
    assert 0.002 < (kind == LAKE).sum() / (kind != SEA).sum() < 0.02


def test_rivers_wind_across_great_deltas(plan, network):
    rivers, reach = network.rivers, 600
    receivers, points = main_receivers(rivers), rivers["x"] + 1j * rivers["z"]
    cells = (rivers["z"] // STEP).astype(int), (rivers["x"] // STEP).astype(int)
    on_delta, sinuosities = (load_landscape(plan).sea & (network.built > 0))[cells], []
    for node in np.flatnonzero(on_delta)[::10]:
        path = np.array(flow_path(receivers, node, reach))
        along = np.cumsum(np.abs(np.diff(points[path], prepend=points[node])))
        if along[-1] >= reach and on_delta[path := path[along <= reach]].all():
            sinuosities.append(along[path.size - 1] / abs(points[path[-1]] - points[node]))
    assert len(sinuosities) > 200 and np.median(sinuosities) > 1.15
    assert np.less(sinuosities, 1.05).mean() < 0.08, "under 1.05, a reach is classed as straight"


def test_the_spawn_is_in_mild_green_lowland_of_a_continent_by_a_river(plan, maps, network):
    x, z = plan.record("spawn").facts["spawn"]
    near = np.s_[z // STEP - 8 : z // STEP + 9, x // STEP - 8 : x // STEP + 9]
    commonest = np.bincount(maps["biome"][near][maps["water_kind"][near] == DRY]).argmax()
    assert list(plan.recipe.life.biomes)[commonest] in ("forest", "grassland")
    masses = ndimage.label(maps["water_kind"] != SEA)[0]
    assert (masses == masses[z // STEP, x // STEP]).sum() > 200 * SQUARE_KM
    assert maps["height"][z // STEP, x // STEP] < 30
    assert np.hypot(network.rivers["x"] - x, network.rivers["z"] - z).min() < STEP


@pytest.mark.parametrize(
    "keys",
    [
        {"size": 16},
        {"size": [16, 900]},
        {"geology.continents": 1},
        {"geology.continents": 32, "geology.range_spacing": 32_768},
        {"landscape.land": 0},
        {"landscape.land": 0.99},
        {"size": 131_072, "landscape.resolution": 128, "geology.range_spacing": 500, "lakes.count": 20},
    ],
    ids=str,
)
def test_the_ends_of_its_keys_ranges_give_land(keys):
    landscape = generate(load_recipe("frontier", {"size": 400, "lakes.count": 5} | keys))
    assert np.isfinite(landscape.heights).all() and landscape.sea[0].all()
