"""Each landform, beside the same land without it."""

import functools

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.realism import maps_of, measure, prepared
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.grids.flow_routing import drained_cells, route
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.erosion.dunes import dune_field
from worldbake_pipeline.terrain.geology.rock_model import HARD, rock_model
from worldbake_pipeline.terrain.landscape.cliffs import FETCH, exposure
from worldbake_pipeline.terrain.landscape.generated import generate
from worldbake_pipeline.terrain.landscape.glaciers import glaciate
from worldbake_pipeline.terrain.landscape.lake_basins import Valleys, dam_valleys

pytestmark = pytest.mark.slow


@functools.cache
def land(preset, size=1024, resolution=None, **geology):
    keys = {"size": size, "lakes.count": 0, "landscape.resolution": resolution}
    return generate(load_recipe(preset, keys | {f"geology.{key}": value for key, value in geology.items()}))


def slopes(landscape):
    return np.hypot(*np.gradient(landscape.heights, landscape.step))


def test_ice_turns_a_v_shaped_valley_into_a_parabolic_trough():
    south, east = np.mgrid[:400, :161]
    valley = (30 + 0.25 * (400 - south) + 1.0 * np.abs(east - 80)).astype(np.float32)
    trough = glaciate(1, valley, south < 399, 2, 1.0, 0.1, 1.0)
    section, aside = (trough - trough.min(axis=1, keepdims=True))[200:380].mean(axis=0), np.arange(8, 22)
    assert 1.5 < np.polyfit(np.log(aside), np.log(section[80 + aside] + section[80 - aside]), 1)[0] < 2.5
    assert (valley - trough)[200:380, 80].mean() > 5


def test_ice_leaves_tarns_high_up_and_ribbon_lakes_below():
    def lakes(landscape):
        filled = fill(landscape.heights, landscape.sea)
        labels, count = ndimage.label(filled > landscape.heights + 1)
        return np.bincount(labels.ravel())[1:], ndimage.maximum(filled, labels, np.arange(1, count + 1))

    (sizes, levels), peak = lakes(land("alpine", 2048, 512)), land("alpine", 2048, 512).high
    assert ((sizes > 3) & (levels > 0.4 * peak)).sum() >= 3
    assert sizes.max() > 300 and levels[sizes.argmax()] < 0.4 * peak
    assert lakes(land("alpine", 2048, 512, glaciers=0))[0].sum() < 0.02 * sizes.sum()


def test_fjords_take_deep_water_far_inland():
    before, after = land("fjords", glaciers=0), land("fjords")
    inland = ndimage.distance_transform_edt(~before.sea) * before.step
    assert inland[after.sea & (after.heights < -8)].max() > 150


def test_waves_cut_cliffs_platforms_and_stacks_only_on_exposed_coasts():
    calm, worn = land("fjords", glaciers=0, waves=0), land("fjords", glaciers=0, waves=2)

    def cliffs(landscape):
        return ((slopes(landscape) > 2) & ndimage.binary_dilation(landscape.sea, iterations=2)).sum()

    assert cliffs(worn) > 200 + 5 * cliffs(calm)
    platform = ndimage.binary_erosion(worn.sea & ~calm.sea, iterations=2)
    assert 1 < np.degrees(np.median(slopes(worn)[platform])) < 3
    assert ndimage.label(~worn.sea)[1] >= ndimage.label(~calm.sea)[1] + 3, "stacks"
    calm, worn = land("island", waves=0), land("island")
    shore, exposed = ndimage.binary_dilation(calm.sea) & ~calm.sea, exposure(calm.sea, 260, FETCH * 0.7 / 2)
    assert exposed[shore & worn.sea].mean() > exposed[shore & ~worn.sea].mean() + 0.03


def test_sediment_lies_low_slopes_gently_and_dams_nothing():
    bare, buried = (land("island", 2048, fans=fans, waves=0) for fans in (0, 2))
    fans = buried.sediment > 1
    assert ndimage.label(fans)[1] >= 8 and fans.sum() > 3 * (bare.sediment > 1).sum()
    assert np.median(buried.heights[fans]) < 0.2 * buried.high
    gentler, median = np.degrees(np.arctan(np.quantile(slopes(buried)[ndimage.binary_erosion(fans)], [0.25, 0.5])))
    assert 1 < gentler < 10 and median < 15, "fans, and the aprons above them"
    assert (fill(buried.heights, buried.sea) > buried.heights + 1).sum() < 0.02 * fans.sum()


def test_hard_beds_stand_steeper_than_soft_ones():
    landscape, model = land("island", 2048, fans=2, waves=0), rock_model(load_recipe("island"))
    hardness = model.hardness_at(model.structure(Window.from_shape(landscape.sea.shape), 2), landscape.heights)
    relative = slopes(landscape) / ndimage.uniform_filter(slopes(landscape), 25).clip(1e-3)  # to the land around
    hard, soft = (relative[(landscape.heights > 10) & which] for which in (hardness > HARD, hardness < 0.2))
    assert np.median(hard) > 1.3 * np.median(soft)


def test_a_lake_lies_behind_the_hard_bed_that_crosses_its_valley():
    south, east = np.mgrid[:400, :161].astype(np.float32)
    valley = 2 + 0.01 * south + 0.15 * np.abs(east - 80)
    flow = route(valley, south == 0)
    area = np.where(east.ravel() == 80, 100 * drained_cells(flow), 0).astype(np.float32)
    area[80] *= 10  # a great river beyond it, so that this one is not the one for boats
    for sill in (110, 220):
        heights, sills = valley.copy(), ((south >= sill - 50) & (south < sill)).astype(np.float32).ravel()
        dam_valleys(1, heights, Valleys(flow.receivers, area, sills), 2, 1, 1.0, None)
        rows = np.nonzero(fill(heights, south == 0) > heights + 1)[0]
        assert rows.size > 500 and sill - 50 <= rows.min() < sill + 20


@pytest.mark.parametrize("preset", ["alpine", "fjords"])
def test_glaciated_land_has_the_valleys_of_real_ground(preset, tmp_path):
    maps = maps_of(prepared(preset, tmp_path, {}), Window(768, 512, 1024, 1024))
    figures = measure([(maps["height"], maps["water_kind"] == 0)], 0)
    assert figures.valleys >= 0.07 and figures.turning >= 24 and figures.pits <= 5.7


@pytest.mark.parametrize("wind", [270, 180])
def test_a_dune_has_a_long_back_and_a_slip_face_downwind(wind):
    sand = 8 * dune_field(1, Window(-300, 40, 600, 600), wind, 8)
    downwind = np.degrees(np.arctan(np.diff(sand, axis=1) if wind == 270 else -np.diff(sand, axis=0)))
    assert 8 < np.quantile(downwind[downwind > 0], 0.7) < 15
    assert 27 < np.quantile(-downwind[downwind < 0], 0.75) < 38
    assert (downwind > 0).sum() > 2 * (downwind < 0).sum()


def test_dunes_cover_dry_plains_with_sand_and_leave_the_water_alone(tmp_path):
    keys, names = {"size": 768, "landscape.relief": 50}, ("height", "water_surface", "splat2")
    plans = [prepared("desert", tmp_path, keys | {"ground.dunes": dunes}) for dunes in (0, 1)]
    bare, sandy = (maps_of(plan, plan.window, names) for plan in plans)
    dunes = sandy["height"] > bare["height"] + 1
    assert dunes.mean() > 0.1
    assert sandy["splat2"][..., 0][dunes].mean() > 200
    assert np.array_equal(sandy["water_surface"], bare["water_surface"], equal_nan=True)


def test_a_large_world_has_a_few_great_ranges_among_wide_plains():
    def ranges_and_plains(landscape):
        relief = ndimage.maximum_filter(landscape.heights, 17) - ndimage.minimum_filter(landscape.heights.clip(0), 17)
        high, _ = ndimage.label(ndimage.maximum_filter(landscape.heights, 9) > 0.5 * landscape.high)
        return high.max(), (relief < 0.08 * landscape.high)[~landscape.sea].mean()

    divided, even = (ranges_and_plains(land("island", 16384, 512, provinces=share)) for share in (None, 0))
    assert divided[0] < 0.6 * even[0]
    assert divided[1] > 1.5 * even[1]
