"""A river of 8 cells runs east over built ground."""

import numpy as np
import pytest

from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.terrain.hydrology.centrelines import Centrelines, begin_in_hollows
from worldbake_pipeline.terrain.hydrology.channels.meanders import migrate

COUNT, MIDDLE, WIDTH = 1900, 500, 8.0


def recipe(**keys):
    return load_recipe("island", {"size": 4096} | keys)


def straight(inflow=1e5):
    nodes = np.arange(COUNT)
    receivers = np.minimum(nodes + 1, COUNT - 1).astype(np.int32)
    return Centrelines(100 + 2.0 * nodes, np.full(COUNT, float(MIDDLE)), receivers, inflow * (nodes == 0), nodes)


def valley(floor):
    return lambda x, z: (20 - 0.002 * x + (np.abs(z - MIDDLE) - floor).clip(0)).astype(np.float32)


def migrated(floor=400, limit=np.inf, **keys):
    lines, cutoffs = migrate(recipe(**keys), straight(), np.full(COUNT, WIDTH), valley(floor), np.full(COUNT, limit))
    return lines.x + 1j * lines.z, cutoffs


def sinuosity(points):
    return np.abs(np.diff(points)).sum() / abs(points[-1] - points[0])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_on_a_plain_bends_are_uneven_and_some_are_cut_off(seed):
    points, cutoffs = migrated(seed=seed)
    assert points[[0, -1]].tolist() == [100 + 1j * MIDDLE, 100 + 2 * (COUNT - 1) + 1j * MIDDLE]
    assert 1.3 < sinuosity(points) < 2.6
    bends = np.split(points, np.flatnonzero(np.diff(points.imag > MIDDLE)) + 1)
    for sizes in ([bend.size for bend in bends], [np.abs(bend.imag - MIDDLE).max() for bend in bends]):
        assert np.std(sizes) > 0.35 * np.mean(sizes)
    assert cutoffs and all(sinuosity(cutoff.loop) > 2.5 for cutoff in cutoffs)


def test_bends_keep_to_the_valleys_floor_and_to_a_limit():
    for points, most in ((migrated(floor=6)[0], 6 + WIDTH), (migrated(limit=5)[0], 7)):
        assert 2 < np.abs(points.imag - MIDDLE).max() < most


def test_the_key_sets_how_far_a_river_swings():
    none, little, usual = (np.abs(migrated(**{"rivers.meander": key})[0].imag - MIDDLE).mean() for key in (0, 0.4, 1))
    assert none == 0 < little < 0.6 * usual


def test_a_tributary_follows_its_junction_and_loses_no_water():
    main, nodes = straight(), np.arange(100)
    lines = Centrelines(
        np.append(main.x, np.full(100, main.x[900])),
        np.append(main.z, MIDDLE - 200 + 2.0 * nodes),
        np.concatenate([main.receivers, COUNT + nodes[1:], [900]]).astype(np.int32),
        np.append(main.inflow, np.full(100, 50.0)),
        np.arange(COUNT + 100),
    )
    width = np.append(np.full(COUNT, WIDTH), np.full(100, 2.0))
    moved, _ = migrate(recipe(), lines, width, valley(400), np.full(width.size, np.inf))
    points = moved.x + 1j * moved.z
    assert np.abs(points[moved.receivers] - points).max() < 3.5
    assert moved.drained().max() == pytest.approx(lines.inflow.sum())


def test_a_stream_begins_where_a_hollow_does():
    def ground(x, z):
        return (valley(0)(x, z) * (x >= 700) + valley(400)(x, z) * (x < 700)).astype(np.float32)

    def source(inflow, needed):
        return begin_in_hollows(recipe(), straight(inflow), ground, 3500, np.arange(COUNT) < needed).x.min()

    assert source(4000, needed=0) == 700
    assert source(4000, needed=1) == source(40_000, needed=0) == 100, "unless it is drawn, or large already"
