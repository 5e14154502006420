"""The one model of beds, folds and faults, and the height that the land may reach."""

import numpy as np
import pytest

from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.geology.relief import relief
from worldbake_pipeline.terrain.geology.rock_model import HARD, rock_model

PROVINCES = list(bundled_table("provinces"))


@pytest.fixture(scope="module")
def model():
    return rock_model(load_recipe("island"))


@pytest.mark.parametrize("spacing", [1, 2, 32])
def test_the_rock_is_the_same_in_any_window(model, spacing):
    whole, part = Window(-40, 90, 200, 160), Window(13, 131, 70, 59)
    for all_of_it, some in zip(model.structure(whole, spacing), model.structure(part, spacing), strict=True):
        assert np.array_equal(all_of_it[part.within(whole)], some)


def test_a_wide_land_has_every_province_and_each_dips_as_its_row_says(model):
    offset, suite = model.structure(Window(0, 0, 1024, 1024), 8)
    dips = np.hypot(*np.gradient(offset, 8))
    assert (np.bincount(suite.ravel()) > 0.03 * suite.size).sum() == len(PROVINCES)
    folded, scarps, table = (
        np.median(dips[suite == PROVINCES.index(name)]) for name in ("fold_belt", "scarplands", "tableland")
    )
    assert folded > 2 * scarps and scarps > table and table < 0.1


def test_faults_break_the_beds_along_lines(model):
    jumps = np.abs(np.diff(model.structure(Window(0, 0, 2048, 2048)).offset, axis=1)) > 3
    assert 500 < jumps.sum() < 0.005 * jumps.size


def test_hard_and_soft_beds_alternate_and_differ_in_thickness(model):
    for is_hard in model.hardness > HARD:
        thickness = np.diff(np.flatnonzero(np.diff(is_hard)))[::2]
        assert 0.05 < is_hard.mean() < 0.6 and thickness.size >= 8
        assert thickness.std() > 0.15 * thickness.mean()


def test_ranges_grow_with_the_world_as_far_as_the_recipe_or_its_host_allows():
    def peak(preset, **keys):
        recipe = load_recipe(preset, {key.replace("__", "."): value for key, value in keys.items()})
        assert recipe.sea_level + relief(recipe) < recipe.voxels.height
        return relief(recipe)

    peaks = [peak("island", size=size) for size in (1024, 2048, 4096, 16_384, 65_536)]
    assert peaks == sorted(set(peaks)) and peaks[1] == 175 and peaks[-1] > 500
    assert peak("island", size=65_536, voxels__height=320) < 240
    assert load_recipe("island", {"size": 65_536, "exports": [{"format": "minecraft"}]}).voxels.height == 320
    assert peak("island", size=65_536, landscape__relief=120) == 120
    assert peak("frontier") > 500
