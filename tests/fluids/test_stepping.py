import numpy as np
import pytest

from tests.fluids.reference import dense_rest
from tests.fluids.scenes import WATER, box, finish, floor, same
from worldbake.fluids import make_catalogue


def rain(simulator, side, y, fluid="water"):
    simulator.edit(box(x, y, z, block=fluid) for x in range(1, side, 2) for z in range(1, side, 2))


def test_water_falls_all_the_way_in_one_sweep_and_spreads_one_cell():
    simulator = floor((70, 5, 5))
    simulator.set(2, 69, 2, "water")
    assert simulator.sweep().tolist() == [[2, y, 2] for y in range(68, 0, -1)]
    assert len(simulator.sweep()) == 4


def test_a_sweep_keeps_to_its_limit_and_loses_no_changes():
    simulator = floor((12, 64, 64))
    rain(simulator, 64, 11)
    expected = dense_rest(*simulator.read(), WATER)
    before, first = simulator.read()[1], simulator.sweep()
    assert len(first) == np.count_nonzero(simulator.read()[1] != before) == 2048
    assert set(first[:, 1]) == {10, 9}, "the highest go first"
    counts = finish(simulator, simulator.sweep)
    assert max(counts) == 2048 and counts.count(2048) >= 4
    assert same(simulator.read(), expected)


def test_each_fluid_steps_on_its_own_interval_and_then_sleeps():
    simulator, moved = floor((2, 1, 40)), {"water": [], "molten": []}
    simulator.edit([box(0, 1, 0, block="water"), box(39, 1, 0, block="molten")])
    while simulator.busy:
        for cell in simulator.tick().tolist():
            moved[simulator.block(*cell)].append(simulator.clock)
    assert moved == {"water": [10, 20, 30, 40, 50, 60, 70], "molten": [30, 60, 90]}
    assert simulator.queued == 0


@pytest.mark.parametrize(("budget", "slack"), [(1, 10), (16, 1)])
def test_a_busy_fluid_cannot_starve_another(budget, slack):
    simulator = floor((12, 64, 64), make_catalogue({"acid": {"flow": {"interval": 1}}}), capacity=600)
    rain(simulator, 48, 11, "acid")
    simulator.edit([box(62, 1, 0, (1, 1, 64)), box(63, 1, 0, block="molten")])
    for _ in range(90 + slack):
        assert len(simulator.tick(budget)) <= budget
        assert simulator.queued <= 600
    assert simulator.queued >= 100, "acid is still busy"
    assert simulator.surface(63, 1, 3).variant == "molten:2"


@pytest.mark.parametrize("method", ["tick", "sweep"])
def test_a_full_queue_loses_no_work(method):
    simulator = floor((5, 40, 40), capacity=256)
    rain(simulator, 40, 4)
    expected = dense_rest(*simulator.read(), WATER)
    while simulator.busy:
        assert simulator.queued <= 256
        getattr(simulator, method)()
    assert same(simulator.read(), expected)


def test_settling_takes_over_from_a_full_queue():
    simulator = floor((5, 40, 40), capacity=16)
    rain(simulator, 40, 4)
    expected = dense_rest(*simulator.read(), WATER)
    simulator.settle()
    assert same(simulator.read(), expected)


def test_an_unloaded_chunk_is_not_air_and_flow_waits_for_it():
    simulator = floor((3, 1, 64))
    simulator.unload(1, 0, 0)
    simulator.set(28, 1, 0, "water")
    finish(simulator, simulator.tick)
    assert not simulator.at_rest
    assert [simulator.block(x, 1, 0) for x in (30, 31, 32)] == ["water", "air", None]
    simulator.load(1, 0, 0)
    finish(simulator, simulator.tick)
    assert simulator.at_rest and simulator.surface(35, 1, 0).level == 1

    simulator.unload(0, 0, 0)
    simulator.set(32, 2, 0, "stone")
    finish(simulator, simulator.tick)
    assert simulator.surface(32, 1, 0).level == 4, "it keeps a supply that it cannot see"
