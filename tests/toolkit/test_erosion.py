import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from worldbake import FbmNoise, HeightMap, HydraulicErosion, ThermalErosion, fill_depressions
from worldbake_pipeline.terrain.erosion.free_droplets import _fan, pool_depths

SQUARE = np.ones((3, 3))


def hills(relief=1.0, side=129):
    ground = HeightMap.zeros(side)
    FbmNoise(seed=3, frequency=3).generate(ground)
    return HeightMap(ground.data * relief, scale=2)


@pytest.mark.parametrize("relief", [1, 400])
@pytest.mark.parametrize(
    "erosion",
    [
        ThermalErosion(talus=0.002),
        HydraulicErosion(seed=1),
        HydraulicErosion(seed=1, drops=5000, water_level=0.5, delta_radius=6),
        HydraulicErosion(drops=5000, steps=8, deposition=0),
        HydraulicErosion(drops=20_000, capacity=64, erosion=1, deposition=1, inertia=0, evaporation=0),
    ],
)
def test_mass_is_conserved_and_the_ground_stays_in_its_range(erosion, relief):
    ground, again = hills(relief), hills(relief)
    before = ground.data
    erosion.erode(ground)
    erosion.erode(again)
    assert_array_equal(ground.data, again.data)
    assert np.abs(ground.data - before).mean() > 1e-5 * relief
    assert ground.data.sum(dtype=float) == pytest.approx(before.sum(dtype=float), rel=1e-6)
    assert before.min() - 0.1 * relief < ground.data.min() and ground.data.max() < before.max() + 0.1 * relief


def test_droplets_carry_ground_downhill_and_follow_their_seed():
    ground, other = hills(), hills()
    before = ground.data
    HydraulicErosion(seed=1, drops=4000).erode(ground)
    HydraulicErosion(seed=2, drops=4000).erode(other)
    change = ground.data - before
    assert change[before > np.quantile(before, 0.8)].mean() < 0 < change[before < np.quantile(before, 0.2)].mean()
    assert not np.array_equal(ground.data, other.data)


@pytest.mark.parametrize("then", [None, ThermalErosion(talus=0.002)])
def test_pools_are_level_and_no_higher_than_their_rims(then):
    ground = hills()
    HydraulicErosion(drops=4000).erode(ground)
    if then:
        then.erode(ground)
    depths = ground.lake_depths()
    surface, (labels, count) = ground.data + depths, ndimage.label(depths > 0, SQUARE)
    assert count > 3 and len(ground.lakes) > 100
    assert (surface <= fill_depressions(ground.data) + 1e-6).all()
    for label in range(1, count + 1):
        pool = labels == label
        assert np.ptp(surface[pool]) < 1e-6
        assert surface[ndimage.binary_dilation(pool, SQUARE)].min() > surface[pool].max() - 1e-6
    assert all(cell.depth == depths.flat[cell.index] > 0 and cell.area == 4 for cell in ground.lakes)
    FbmNoise().generate(ground)
    assert ground.lakes == ()


def test_a_pool_holds_its_water_until_it_spills():
    bowl, water = np.full((5, 7), 9, np.float32), np.zeros((5, 7), np.float32)
    bowl[2, 1:6], bowl[2, 6] = (3, 1, 2, 4, 5), 6
    for volume, depths in ((0.5, (0, 0.5, 0, 0, 0)), (4.5, (0.5, 2.5, 1.5, 0, 0)), (99, (3, 5, 4, 2, 1))):
        water[2, 4] = volume
        assert_allclose(pool_depths(bowl, water, 0)[2, 1:6], depths)
    assert not pool_depths(bowl, water, water_level=1).any()


def test_droplets_that_never_stall_leave_no_pools():
    ground = hills()
    HydraulicErosion(drops=4000, stall_speed=0).erode(ground)
    assert ground.lakes == ()


def test_sediment_fans_out_under_water():
    point = np.zeros((9, 9), np.float32)
    point[4, 4] = 1
    z, x = np.mgrid[-4:5, -4:5]
    weights = np.exp(-(x * x + z * z) / 2) * (np.maximum(abs(x), abs(z)) <= 2)
    assert_allclose(_fan(point, 2), weights / weights.sum(), atol=1e-7)

    def sea_floor(radius):
        ground = HeightMap(np.linspace(1, -1, 96)[:, None] + 0.1 * hills(side=96).data)
        before = ground.data
        HydraulicErosion(drops=1500, delta_radius=radius).erode(ground)
        return (ground.data - before)[before < -0.1]

    narrow, wide = sea_floor(0), sea_floor(8)
    assert wide.min() >= 0 and wide.sum() > 1
    assert wide.max() < narrow.max() / 2


def test_a_map_under_water_is_left_alone():
    ground = hills()
    HydraulicErosion(drops=2000, water_level=2).erode(ground)
    assert_array_equal(ground.data, hills().data)
    assert ground.lakes == ()
