import numpy as np
import pytest

from tests.fluids.reference import CellByCell, dense_rest, dense_step
from tests.fluids.scenes import (
    DEFAULT_FLUIDS,
    METHODS,
    MOLTEN,
    STONE,
    WATER,
    box,
    caves,
    every_method,
    finish,
    floor,
    same,
)
from worldbake import InputError
from worldbake.fluids import Simulator, decode_level, encode_level, make_catalogue


@every_method
@pytest.mark.parametrize(("fluid", "levels"), [("water", [8, 7, 6, 5, 4, 3, 2, 1]), ("molten", [8, 6, 4, 2])])
def test_reach_on_a_floor_and_retraction(rest, fluid, levels):
    simulator = floor()
    simulator.set(10, 1, 10, fluid)
    rest(simulator)
    distance = np.abs(np.indices((21, 21)) - 10).sum(axis=0)
    meta = simulator.read()[1]
    assert np.array_equal(meta[1], np.array(levels + [0] * 21)[distance])
    assert not meta[2:].any()
    simulator.edit([{"x": 0, "y": 0, "z": 0, "size": (21, 6, 21), "remove_sources": True}])
    rest(simulator)
    assert same(simulator.read(), floor().read())


@every_method
def test_a_cell_over_a_gap_never_spreads(rest):
    simulator = floor()
    simulator.set(10, 5, 10, "water")
    rest(simulator)
    meta = simulator.read()[1]
    assert np.argwhere(meta[2:]).tolist() == [[y, 10, 10] for y in range(4)]
    assert meta[1, 10, 10:18].tolist() == [7, 6, 5, 4, 3, 2, 1, 0]


@every_method
def test_a_fall_merges_into_a_lake_but_spreads_over_another_fluid(rest):
    for lake, cells in (("water", 1), ("oil", 85)):
        simulator = floor(catalogue=make_catalogue({"oil": {}}))
        simulator.edit([box(0, 1, 0, (21, 1, 21), lake), box(10, 4, 10, block="water")])
        rest(simulator)
        assert np.count_nonzero(simulator.read()[1][2]) == cells


@every_method
def test_a_cell_that_two_reach_at_once_goes_to_the_first_by_name(rest):
    simulator = floor((2, 1, 5), make_catalogue({"zinc": {}, "acid": {}}))
    simulator.edit([box(0, 1, 0, block="zinc"), box(4, 1, 0, block="acid")])
    rest(simulator)
    assert [simulator.block(x, 1, 0) for x in range(5)] == ["zinc", "zinc", "acid", "acid", "acid"]


@every_method
@pytest.mark.parametrize(("renewal", "level"), [(None, 7), (2, 8), (3, 7)])
def test_renewal(rest, renewal, level):
    simulator = floor(catalogue=make_catalogue({"water": {"flow": {"renewal": renewal}}}))
    simulator.edit([box(9, 1, 10, block="water"), box(11, 1, 10, block="water")])
    rest(simulator)
    assert simulator.surface(10, 1, 10).level == level


@pytest.mark.parametrize("seed", range(6))
def test_one_fluid_reaches_the_same_rest_by_every_method(seed):
    fluid = (MOLTEN, 2, 6) if seed % 3 == 2 else (WATER, 1, 7)
    scene = caves(seed, fluid[:1])
    expected = dense_rest(*scene, *fluid)
    assert np.count_nonzero(expected[1]) > 200
    limited = {
        "sweep of 150": lambda simulator: finish(simulator, lambda: simulator.sweep(150)),
        "ticks of 40": lambda simulator: finish(simulator, lambda: simulator.tick(40)),
    }
    for name, rest in (METHODS | limited).items():
        simulator = Simulator.from_arrays(*scene)
        rest(simulator)
        assert simulator.at_rest and same(simulator.read(), expected), name


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_several_fluids_follow_plain_synchronous_ticks(seed):
    reactions = [
        {"id": "fall", "with": "water", "other_state": "falling", "result": "mud", "priority": 1},
        {"id": "melt", "with": "molten", "self_state": "flowing", "result": "sand", "priority": seed - 2},
    ]
    catalogue = make_catalogue(
        {"acid": {"flow": {"interval": 15, "max_loss": 4}, "reactions": reactions}, "water": {"flow": {"renewal": 2}}}
    )
    scene = caves(seed, [catalogue.palette.index(name) for name in catalogue.fluids], (9, 11, 11), 24, 10)
    expected = CellByCell(*scene, catalogue).run()
    assert ((expected[0] != scene[0]) & (expected[0] != 0) & (expected[1] == 0)).any(), "nothing reacted"
    for name in ("ticks", "settle"):
        simulator = Simulator.from_arrays(*scene, catalogue)
        METHODS[name](simulator)
        assert same(simulator.read(), expected), name


def test_the_two_references_agree():
    scene = caves(1, [WATER], (9, 11, 11), 4, 10)
    assert same(CellByCell(*scene, make_catalogue()).run(), dense_rest(*scene, WATER))


def test_one_more_step_changes_no_voxel_of_the_island(island):
    blocks, meta = island.read("blocks"), island.read("water_meta")
    top = np.flatnonzero(meta.any(axis=(1, 2))).max() + 2
    assert ((meta > 0) & (meta < 8)).any(), "the island has no flowing water to test"
    assert same(
        dense_step(blocks[:top], meta[:top], WATER, plants=DEFAULT_FLUIDS.plant_ids), (blocks[:top], meta[:top])
    )


def test_evicted_chunks_keep_their_changes(monkeypatch):
    monkeypatch.setattr("worldbake_pipeline.fluids.volume.MAX_CHUNKS", 1)
    monkeypatch.setattr("worldbake_pipeline.fluids.volume.BATCH", 300)
    scene = caves(0, [WATER])
    simulator = Simulator.from_arrays(*scene)
    simulator.settle()
    assert same(simulator.read(), dense_rest(*scene, WATER))


def test_levels_encode_and_decode():
    assert [encode_level(0), encode_level(5), encode_level(3, source=True)] == [0, 5, 8]
    assert [decode_level(meta) for meta in (0, 7, 8)] == [(0, False), (7, False), (8, True)]
    for call, value in ((encode_level, 8), (encode_level, -1), (decode_level, 9), (decode_level, 1.5)):
        with pytest.raises(InputError):
            call(value)


@pytest.mark.parametrize(("block", "level"), [(WATER, 0), (STONE, 3), (WATER, 9), (200, 0)])
def test_arrays_that_contradict_themselves_are_refused(block, level):
    with pytest.raises(InputError):
        Simulator.from_arrays(np.full((2, 2, 2), block), np.full((2, 2, 2), level))
