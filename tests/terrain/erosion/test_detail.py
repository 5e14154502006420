import numpy as np
import pytest
from scipy import ndimage

from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.erosion.detail import erode_detail

WHOLE = Window(-70, -33, 331, 290)


def cone(window):
    z, x = np.mgrid[window.z : window.south, window.x : window.east]
    return (200 - 0.7 * np.hypot(x - 90, z - 100)).astype(np.float32)


def eroded(window=WHOLE, ground=cone, **overrides):
    return erode_detail(load_recipe("island", overrides), ground, 2, True, window, window)


def test_any_window_equals_the_same_cells_of_a_larger_one():
    whole, drops = eroded()
    parts = [(tile, *eroded(tile)) for tile in WHOLE.tiles(113)]
    for tile, heights, _ in parts:
        assert np.array_equal(heights, whole[tile.within(WHOLE)])
    assert sum(count for *_, count in parts) == drops


def test_droplets_cut_gullies_that_run_downhill_and_leave_no_spikes_or_pits():
    change = eroded()[0] - eroded(**{"droplets.density": 0})[0]
    assert np.quantile(change, 0.02) < -0.5
    flank = change[Window(150, 85, 90, 30).within(WHOLE)]  # here the ground falls to the east
    assert np.abs(np.diff(flank, axis=0)).mean() > 2 * np.abs(np.diff(flank, axis=1)).mean()
    assert change.max() < 1
    heights = eroded()[0]
    ring = np.pad([[0]], 1, constant_values=1)
    assert (heights < ndimage.minimum_filter(heights, footprint=ring))[1:-1, 1:-1].mean() < 1e-3


def test_no_patch_shows():
    change = np.abs(
        eroded(Window(0, 0, 512, 512), lambda window: cone(window) + 400, **{"detail.noise": 0})[0]
        - 400
        - cone(Window(0, 0, 512, 512))
    )
    by_column = change.reshape(512, 16, 32).mean(axis=(0, 1))
    assert by_column.max() < 1.35 * by_column.min()


def test_thermal_erosion_lays_a_cliff_back():
    def cliff(window):
        return np.tile(np.where(np.arange(window.x, window.east) < 50, 20, 12), (window.depth, 1)).astype(np.float32)

    bare = {"droplets.density": 0, "detail.noise": 0, "detail.limit": 64}
    heights, _ = eroded(ground=cliff, **bare, **{"thermal.iterations": 32, "thermal.angle": 45})
    assert np.abs(np.diff(heights, axis=1)).max() == pytest.approx(1, abs=0.35)
    assert heights.mean() == pytest.approx(cliff(WHOLE).mean(), abs=1e-3)


def test_the_ground_moves_no_further_than_its_limit():
    heights, _ = eroded(**{"detail.noise": 10, "detail.limit": 0.5})
    assert 0.45 < np.abs(heights - cone(WHOLE)).max() <= 0.5001
