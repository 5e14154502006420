import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from worldbake import fill_depressions, flow_accumulation
from worldbake_pipeline.grids.flow_routing import (
    border,
    drained_cells,
    find_outlets,
    flow_path,
    joined_to_border,
    route,
)
from worldbake_pipeline.grids.heap import pop, push
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.grids.window import Window

RANDOM = np.random.default_rng(1)
GROUNDS = {
    "hills": fractal(1, Window(0, 0, 150, 111), 40, 5),
    "terraces": np.rint(4 * fractal(2, Window(0, 0, 70, 90), 25, 3)),
    "static": RANDOM.normal(size=(61, 47)).astype(np.float32),
    "few levels": RANDOM.integers(-1, 2, (40, 40)).astype(np.float32),
    "flat": np.zeros((9, 30), np.float32),
    "narrow": RANDOM.normal(size=(50, 3)).astype(np.float32),
    "all border": RANDOM.normal(size=(2, 9)).astype(np.float32),
}
each_ground = pytest.mark.parametrize("heights", GROUNDS.values(), ids=GROUNDS)


def slow_fill(heights, outlets):
    """Flood everything, and let the water down until nothing changes."""
    water = np.where(outlets | border(heights.shape), heights, np.inf)
    while not np.array_equal(lower := np.maximum(heights, ndimage.minimum_filter(water, 3)), water):
        water = lower
    return water


@each_ground
def test_fill_equals_its_slow_twin(heights):
    for outlets in (np.zeros(heights.shape, bool), np.random.default_rng(2).random(heights.shape) < 0.01, heights < 0):
        assert_array_equal(fill(heights, outlets), slow_fill(heights, outlets))


@pytest.mark.slow
def test_fill_agrees_with_pyflwdir():
    from pyflwdir.dem import fill_depressions as theirs

    for name in ("hills", "terraces", "static"):
        heights = np.rint(GROUNDS[name] * 1024)  # it adds depths to heights, which is exact only for these
        assert_array_equal(fill_depressions(heights), theirs(heights)[0])


def test_fill_returns_a_new_array_and_rounds_nothing():
    heights = np.asfortranarray(1000 + np.random.default_rng(3).random((30, 20)) * 1e-7)
    before, filled = heights.copy(), fill_depressions(heights)
    assert_array_equal(heights, before)
    assert_array_equal(filled, slow_fill(heights, False))
    assert_array_equal(fill_depressions([[5, 5, 5], [5, 1, 5], [5, 5, 3]]), [[5, 5, 5], [5, 3, 5], [5, 5, 3]])


@each_ground
@pytest.mark.parametrize("jitter", [0.0, 2.0])
def test_every_cell_flows_to_a_neighbour_and_down_to_an_outlet(heights, jitter):
    outlets = (heights < -1) | border(heights.shape)
    flow, cells, width = route(heights, outlets, jitter, 7), np.arange(heights.size), heights.shape[1]
    assert_array_equal(flow.receivers == cells, outlets.ravel())
    assert np.abs(np.subtract(np.divmod(flow.receivers, width), np.divmod(cells, width))).max() <= 1
    assert (flow.filled.flat[flow.receivers] <= flow.filled.ravel()).all()
    assert_array_equal(np.sort(flow.order), cells[~outlets.ravel()])
    turn = np.full(heights.size, heights.size)
    turn[flow.order] = np.arange(flow.order.size)
    assert (turn[flow.receivers[flow.order]] > turn[flow.order]).all()

    walked, walkers = np.zeros(heights.size), cells
    while walkers.size:
        np.add.at(walked, walkers, 1)
        walkers = flow.receivers[walkers[flow.receivers[walkers] != walkers]]
    assert_array_equal(drained_cells(flow), walked)


def test_without_jitter_a_cell_takes_its_steepest_way_down():
    flow = route(GROUNDS["hills"], border(GROUNDS["hills"].shape))
    filled, width = flow.filled.ravel(), flow.filled.shape[1]
    ways = [(dz * width + dx, np.hypot(dx, dz)) for dz in (-1, 0, 1) for dx in (-1, 0, 1) if dx or dz]
    slopes = {step: (filled[flow.order] - filled[flow.order + step]) / length for step, length in ways}
    taken = sum(slope * (flow.receivers[flow.order] - flow.order == step) for step, slope in slopes.items())
    np.testing.assert_allclose(taken, np.max(list(slopes.values()), axis=0), rtol=1e-6)


def test_accumulation_crosses_a_pit_and_counts_every_cell_once():
    valley = 3 * np.abs(np.arange(7) - 3)[None, :] + np.arange(9, 0, -1)[:, None] * 0.5
    valley[4, 3] = -5
    drained = flow_accumulation(valley)
    assert drained[8, 3] == 7 * 5 + 1
    assert flow_accumulation(GROUNDS["hills"])[border(GROUNDS["hills"].shape)].sum() == GROUNDS["hills"].size


def test_a_flow_path_ends_at_its_outlet_or_its_limit():
    flow = route(GROUNDS["hills"], border(GROUNDS["hills"].shape))
    outlets = find_outlets(flow.receivers)
    for cell in flow.order[::97]:
        path = flow_path(flow.receivers, cell, outlets.size)
        assert path[-1] == outlets[cell] == flow.receivers[path[-1]]
        assert flow_path(flow.receivers, cell, 3) == path[:3]


def test_only_side_neighbours_join_a_mask_to_the_border():
    mask = np.array([[1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]], bool)
    assert np.argwhere(joined_to_border(mask)).tolist() == [[0, 0], [0, 1], [1, 1]]


def test_the_heap_sorts_by_height_and_then_by_cell():
    heights = np.rint(RANDOM.normal(size=200) * 9).astype(np.float32) + 0.5
    heap = np.empty(201, int)
    size = 0
    popped = []
    for cell, height in enumerate(heights):
        size = push(heap, size, height, cell)
    while size:
        cell, size = pop(heap, size)
        popped.append(cell)
    assert_array_equal(popped, np.argsort(heights, kind="stable"))
