"""Small plants are no obstacle to a fluid or a ray."""

import json

import numpy as np
import pytest

from tests.fluids.reference import CellByCell, dense_rest
from tests.fluids.scenes import DEFAULT_FLUIDS, METHODS, MOLTEN, STONE, WATER, box, caves, every_method, floor, same
from worldbake import bake, fluids, open_world
from worldbake.fluids import Simulator, make_catalogue
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.edits.editor import Editor
from worldbake_pipeline.fluids.catalogue import compile_rules
from worldbake_pipeline.fluids.rule import SOLID

REEDS = DEFAULT_FLUIDS.palette.index("reeds")
TINY = {"size": 64, "voxels.height": 128, "life.blocks.clover": {"kind": "plant", "shape": "cross", "fallback": "air"}}


def overgrown(blocks, meta):
    """Reeds of up to three blocks on half of the floors."""
    foot = (blocks[1:] == 0) & (blocks[:-1] == STONE) & (np.random.default_rng(0).random(blocks[1:].shape) < 0.5)
    blocks[1:][foot] = REEDS
    for _ in range(2):
        blocks[1:][(blocks[1:] == 0) & (blocks[:-1] == REEDS)] = REEDS
    return blocks, meta


@every_method
@pytest.mark.parametrize(("fluid", "reach"), [("water", 7), ("molten", 3)])
def test_a_flow_crosses_a_meadow_as_it_does_a_floor_and_takes_tall_plants_whole(rest, fluid, reach):
    bare, meadow = floor(), floor()
    meadow.edit([box(0, 1, 0, (21, 3, 21), "reeds"), box(0, 1, 0, (21, 3, 8), "air")])
    meadow.edit([box(0, 1, 0, (21, 1, 8), "red_flower")])
    planted = meadow.read()[0]
    for simulator in (bare, meadow):
        simulator.set(10, 1, 10, fluid)
        rest(simulator)
    reached = np.abs(np.indices((21, 21)) - 10).sum(axis=0) <= reach
    assert same(meadow.read(), (np.where(reached, bare.read()[0], planted), bare.read()[1]))


@every_method
def test_a_plant_holds_up_no_fluid_and_a_cactus_does(rest):
    for block, wet in (("fern", 0), ("cactus", 4)):
        simulator = floor()
        simulator.edit([box(10, 1, 10, block=block), box(10, 2, 10, block="water")])
        rest(simulator)
        assert np.count_nonzero(simulator.read()[1][2]) == 1 + wet


@pytest.mark.parametrize("fluid", [(WATER, 1, 7), (MOLTEN, 2, 6)])
def test_every_method_washes_away_the_same_plants_as_the_plain_rule(fluid):
    scene = overgrown(*caves(2, fluid[:1], strays=0))
    expected = dense_rest(*scene, *fluid, DEFAULT_FLUIDS.plant_ids)
    assert ((scene[0] == REEDS) & (expected[0] == 0)).sum() > 20 and (expected[0] == REEDS).any()
    for name, rest in METHODS.items():
        rest(simulator := Simulator.from_arrays(*scene))
        assert simulator.at_rest and same(simulator.read(), expected), name


def test_several_fluids_with_renewal_follow_plain_ticks_among_plants():
    catalogue = make_catalogue({"water": {"flow": {"renewal": 2}}})
    scene = overgrown(*caves(3, [WATER, MOLTEN], (9, 11, 11), 12, 10))
    expected = CellByCell(*scene, catalogue).run()
    assert ((scene[0] == REEDS) & (expected[0] != REEDS)).any()
    for name in ("ticks", "settle"):
        METHODS[name](simulator := Simulator.from_arrays(*scene, catalogue))
        assert same(simulator.read(), expected), name


def test_a_step_reports_all_of_a_tall_plant_and_waits_until_all_of_it_is_loaded():
    simulator = floor((40, 1, 2))
    simulator.edit([box(0, 0, 0, (2, 30, 1)), box(1, 30, 0, (1, 3, 1), "reeds")])
    simulator.unload(0, 1, 0)
    simulator.set(0, 30, 0, "water")
    assert not len(simulator.sweep()) and not simulator.at_rest
    simulator.load(0, 1, 0)
    assert simulator.sweep().tolist() == [[1, 30, 0], [1, 31, 0], [1, 32, 0]]


def test_rays_and_currents_pass_through_a_tuft():
    simulator = floor()
    simulator.edit([box(5, 1, 5, block="tall_grass"), box(4, 1, 5, block="water", level=3)])
    down = (5.5, 4, 5.5), (0, -1, 0)
    assert simulator.ray(*down).cell == simulator.ray(*down, fluids=True).cell == (5, 0, 5)
    assert simulator.ray(*down, plants=True).block == "tall_grass"
    assert simulator.current(4, 1, 5) == (0, 0, 0)


@pytest.fixture
def tiny(tmp_path):
    with bake("island", tmp_path / "world", overrides=TINY) as world:
        return world.path


RING = [box(9, 110, 9, (19, 1, 19)), box(17, 111, 17, (3, 1, 3), "clover"), box(18, 111, 18, block="water")]


def wet_cells(folder):
    with open_world(folder) as world:
        return np.count_nonzero(world.read("water_meta")[111])


@pytest.mark.slow
@pytest.mark.parametrize("watch", [None, "ticks", "sweeps"])
def test_an_edit_washes_away_a_recipes_own_plant(tiny, watch):
    assert fluids.edit(tiny, RING, watch=watch).at_rest
    assert wet_cells(tiny) == 113 and check_world(tiny) == []


@pytest.mark.slow
@pytest.mark.parametrize("earlier_release", [False, True])
def test_dammed_water_is_at_rest_only_in_a_world_of_an_earlier_release(tiny, monkeypatch, earlier_release):
    def with_solid_plants(catalogue):
        rules = compile_rules(catalogue)
        rules.kinds[catalogue.plant_ids] = SOLID
        return rules

    if earlier_release:
        for path in (tiny / "world.json", *tiny.glob("revisions/*.json")):
            manifest = json.loads(path.read_text())
            del manifest["fluids"]["washes_plants"]
            path.write_text(json.dumps(manifest))
    with monkeypatch.context() as patch:
        patch.setattr(f"{Editor.__module__}.compile_rules", with_solid_plants)
        fluids.edit(tiny, RING)
    assert wet_cells(tiny) == 1
    if earlier_release:
        assert check_world(tiny) == [] and fluids.settle(tiny).voxels == 0
        fluids.edit(tiny, [box(19, 111, 18, block="air")])
    else:
        assert "water is not at rest" in str(check_world(tiny))
        fluids.settle(tiny)
    assert wet_cells(tiny) > 50 and check_world(tiny) == []
