"""Towns stand where people would settle."""

import numpy as np
import pytest
import scipy

from worldbake import bake
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.runner import run_task
from worldbake_pipeline.bake.stages import spawn
from worldbake_pipeline.bake.stages.landscape import load_landscape
from worldbake_pipeline.bake.stages.rivers import load_trunks
from worldbake_pipeline.bake.stages.settlements.towns import load_sites
from worldbake_pipeline.recipe.town_definitions import SETTINGS
from worldbake_pipeline.store.reading.roads import town_roads
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, SEA_BODY
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, ROAD


def in_midstream(recipe, landscape, network, *_):
    rivers = network.rivers
    node = np.argmax(rivers["width"] * (np.hypot(rivers["x"] - 128, rivers["z"] - 128) < 40))
    return int(rivers["x"][node]), int(rivers["z"][node])


@pytest.mark.slow
def test_a_chosen_spawn_is_on_the_road_though_it_is_aimed_at_a_wide_river(tmp_path, monkeypatch):
    river = {"kind": "river", "path": [[128, 40], [128, 250]]}
    land = {"kind": "land", "outline": [[20, 20], [490, 20], [490, 236], [20, 236]]}
    monkeypatch.setattr(spawn, "aim_spawn", in_midstream)
    keys = {
        "size": [512, 256],
        "landscape.relief": 20,
        "towns": True,
        "climate.runoff": 3000,
        "rivers.width": 100,
        "features": [land, river],
    }
    with bake("island", tmp_path / "world", overrides=keys) as world:
        built, (x, _, z), aim = world.read("drawn")[..., BUILT], world.spawn, world.manifest.spawn
        assert world.read("water_kind")[aim[::-1]] and world.towns
        ends = np.vstack([road[[0, -1], :2] for road in town_roads(world.path, world.manifest)]).astype(int)
        east, south = ends[np.hypot(*(ends - aim).T).argmin()]
        assert built[z, x] == ROAD and not world.read("water_kind")[south, east], "the road ends over the river"


@pytest.mark.slow
def test_each_town_has_the_water_or_the_height_that_its_kind_names(tmp_path):
    plan = make_plan(
        load_recipe("survival", {"size": 4096, "landscape.resolution": 512, "towns.spacing": 400}), tmp_path
    )
    for stage in "landscape", "rivers", "spawn", "towns":
        run_task(plan, *plan.stages[stage].tasks)
    sites, landscape, network = load_sites(plan), load_landscape(plan), load_trunks(plan).network
    bodies, rivers = network.bodies.grid, np.column_stack([network.rivers["x"], network.rivers["z"]])
    joins, banks = np.flatnonzero(np.bincount(network.rivers["edges"][:, 1]) > 1), network.rivers["width"] / 2
    half_widths = {"ford": banks, "confluence": banks[joins]}
    waters = {
        "harbour": np.argwhere(bodies == SEA_BODY)[:, ::-1] * landscape.step,
        "lake": np.argwhere(bodies >= FIRST_LAKE)[:, ::-1] * landscape.step,
        "ford": rivers,
        "confluence": rivers[joins],
    }
    assert {site.kind for site in sites} == set(SETTINGS) and len({site.name for site in sites}) == len(sites)
    for site in sites:
        cell = site.z // landscape.step, site.x // landscape.step
        assert bodies[cell] == 0
        if site.kind == "mountain":
            assert landscape.heights[cell] > 0.25 * landscape.high
        else:
            ashore = np.hypot(*(waters[site.kind] - (site.x, site.z)).T) - half_widths.get(site.kind, 0)
            assert ashore.min() < site.radius, site
    assert scipy.spatial.distance.pdist([site[1:3] for site in sites]).min() >= 400
