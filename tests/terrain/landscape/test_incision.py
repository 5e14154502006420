"""Rivers wearing into beds, and the sediment that they lay down, on ground whose answer is known."""

import numpy as np
import pytest

from worldbake_pipeline.grids.flow_routing import drained_cells, route
from worldbake_pipeline.terrain.geology.rock_model import PILE
from worldbake_pipeline.terrain.landscape.incision import OFFSET, PLATEAU, RATE, SLIDING, TALUS, Bedrock, incise
from worldbake_pipeline.terrain.landscape.sediment import PITCH, deposit, spread

SHAPE = 120, 41
SOUTH, EAST = np.mgrid[: SHAPE[0], : SHAPE[1]].astype(np.float32)
RIVER = np.s_[1:-1, 20]


def settled(resistance=None, dip=0.0, floor_width=0.0, uplift=2.0):
    """A valley that drains north, worn until it no longer changes; and the area that each cell drains."""
    heights = 0.3 * SOUTH + 2 * np.abs(EAST - 20)
    flow = route(heights, SOUTH == 0, 0.0)
    area = drained_cells(flow).astype(np.float32)
    ground, beds = np.zeros((*SHAPE, 6), np.float32), np.ones((1, PILE, 2), np.float32)
    ground[..., [TALUS, SLIDING, RATE, PLATEAU]], ground[..., OFFSET] = (100, 100, 5, np.inf), dip * SOUTH
    beds[0, :, 0] = 1 if resistance is None else resistance
    rock = Bedrock(1, ground, beds, np.zeros(SHAPE), np.zeros(SHAPE), floor_width)
    for _ in range(40):
        incise(heights, flow, area, np.float32(uplift) / np.sqrt(area), rock)
    return heights, area.reshape(SHAPE)


def test_in_one_rock_a_river_settles_at_the_slope_of_the_stream_power_law():
    heights, area = settled()
    assert np.diff(heights[RIVER]) == pytest.approx(2 / np.sqrt(area[RIVER][1:]), rel=0.01)


@pytest.mark.parametrize("dip", [0, 0.05])
def test_a_river_steepens_exactly_where_it_crosses_a_hard_bed(dip):
    heights, area = settled(np.where((np.arange(PILE) >= 3) & (np.arange(PILE) < 7), 6, 1), dip)
    steepness = np.diff(heights[RIVER]) * np.sqrt(area[RIVER][1:]) / 2
    position = (heights + dip * SOUTH)[RIVER]
    in_bed, clear = (position[:-1] > 3) & (position[1:] < 7), (position[1:] < 2.9) | (position[:-1] > 7.1)
    assert in_bed.sum() >= 5 and steepness[in_bed] == pytest.approx(6, rel=0.02)
    assert steepness[clear] == pytest.approx(1, rel=0.02)


def test_a_floor_widens_with_its_river_and_narrows_to_a_gorge_in_hard_rock():
    def floors(resistance):
        heights, _ = settled(resistance, floor_width=0.2, uplift=1.0)
        return (heights - heights[:, 20:21] < 0.4)[:, 1:-1].sum(axis=1)

    soft, hard = floors(1), floors(6)
    assert soft[10:30].mean() > 1.3 * soft[90:110].mean()
    assert soft[10:30].mean() > 3 * hard[10:30].mean()


def test_a_heap_spreads_into_a_cone_at_its_angle_of_repose_and_none_is_lost():
    rock, loose = np.zeros((2, 61, 61), np.float32)
    loose[30, 30] = 1000
    spread(rock, loose, np.full(rock.shape, 0.25, np.float32), 6000)
    assert loose.sum() == pytest.approx(1000, rel=1e-3)
    assert loose.max() == pytest.approx(np.cbrt(3 * 1000 * 0.25**2 / np.pi), rel=0.1)
    assert -np.diff(loose[30, 33:42]) == pytest.approx(0.25, rel=0.15)


def test_what_a_range_sheds_lies_as_a_fan_where_its_stream_leaves_it():
    south, east = np.mgrid[:120, :81].astype(np.float32) * PITCH
    upland = np.clip(300 - south, 0, None)
    heights = 0.002 * (960 - south) + 0.3 * upland + 0.4 * np.minimum(upland, np.abs(east - 320))
    shed = (2.0 * (upland > 0)).astype(np.float32)
    shed[[0, -1]] = shed[:, [0, -1]] = 0
    laid = deposit(1, heights, south == south.max(), shed, PITCH)
    assert 0.9 * shed.sum() < laid.sum() <= 1.001 * shed.sum()
    apex = np.unravel_index(laid.argmax(), laid.shape)
    assert abs(south[apex] - 300) < 60 and abs(east[apex] - 320) < 40
    assert laid[south < 200].sum() < 0.01 * laid.sum(), "steep streams keep none"
    assert 1 < np.degrees(np.median(np.hypot(*np.gradient(heights + laid, PITCH))[(laid > 1) & (upland == 0)])) < 10
