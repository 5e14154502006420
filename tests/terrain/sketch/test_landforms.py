"""Sketches hold on any land, and each kind of landform comes out as drawn.

`python -m tests.terrain.sketch.test_landforms 40` measures more random sketches.
"""

import sys
import tempfile

import numpy as np
import pytest
import shapely
from scipy import ndimage

from tests.support import real_data
from tests.terrain.sketch.drawing import cells_on, measure
from tests.terrain.sketch.landforms import crest_faults, longest_straight_scarp
from tests.terrain.sketch.random_sketches import random_sketch
from tests.terrain.sketch.test_shaping import BOUNDS
from worldbake import InputError, bake
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.grids.resample import halve
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.rock_model import rock_model
from worldbake_pipeline.terrain.landscape.generated import generate

pytestmark = pytest.mark.slow

LIMITS = BOUNDS | {"undrawn lakes": 0, "moat": 0.03, "sunk": 0.7, "straight scarp": 100}
COAST = {"kind": "land", "outline": [[0, 0], [511, 0], [511, 470], [250, 455], [0, 475]]}


def figures_of(recipe, folder):
    with bake(recipe, folder, overrides={"voxels.bare": True}) as world:
        recipe = SizedRecipe.model_validate(world.recipe)
        heights = halve(world.read("height")) / np.float32(world.cell_size)
        return (
            measure(world)
            | crest_faults(recipe, heights, world.read("water_kind")[::2, ::2] > 0, 2)
            | {"undrawn lakes": len(world.lakes["x"]) - 1, "straight scarp": longest_straight_scarp(heights, 2)}
        )


def land_of(sketch):
    return sketch | {"features": [one for one in sketch["features"] if one["kind"] not in ("site", "road")]}


def faults(figures):
    return {name: figure for name, figure in figures.items() if figure > LIMITS[name]}


def grown(*features, **keys):
    """The heights, at each of the world's cells, of a mainland with some features."""
    recipe = {"seed": 2, "size": 512, "landscape": {"mountains": 0.05}, "features": [COAST, *features]} | keys
    return generate(load_recipe(recipe)).heights.repeat(2, 0).repeat(2, 1)


def slopes(heights):
    return np.hypot(*np.gradient(heights[::2, ::2], 2)).repeat(2, 0).repeat(2, 1)


def inside(outline, margin):
    return shapely.intersects_xy(shapely.Polygon(outline).buffer(-margin), *np.indices((512, 512))[::-1])


@pytest.mark.parametrize("seed", range(6))
def test_a_random_sketch_has_its_one_lake_and_no_moat_or_straight_scarp(seed, tmp_path):
    assert faults(figures_of(land_of(random_sketch(seed)), tmp_path)) == {}


def test_the_mainlands_three_ridges_stand_above_the_land(tmp_path):
    assert faults(figures_of(real_data("../cases/sketches/mainland.toml"), tmp_path)) == {}


def test_a_small_peak_by_a_lake_has_its_height(tmp_path):
    with bake(real_data("../cases/sketches/small_peak.json"), tmp_path) as world:
        assert world.read("height", 185, 66, 17, 17).max() == pytest.approx(8.3, rel=0.05)


def test_a_preview_with_larger_cells_keeps_its_heights():
    case = real_data("../cases/sketches/half_size.json")
    with pytest.warns(UserWarning, match="scaled by 0.5.* set drawn_cell_size = 4"):
        assert load_recipe(case).features[1].height == 450
    assert generate(load_recipe(case, {"drawn_cell_size": 4})).high == pytest.approx(900, rel=0.02)
    assert load_recipe("level", {"size": 512, "cell_size": 8}).features[1].height == 900


def test_a_ridge_has_the_height_and_the_width_of_each_point():
    path, heights = [[90, 200], [250, 180], [420, 210]], [30, "auto", 80]
    land = grown({"kind": "ridge", "path": path, "heights": heights, "widths": [70, "auto", 300]})
    assert ndimage.maximum_filter(land, 17)[(200, 210), (90, 420)] == pytest.approx([30, 80], rel=0.06)
    narrow, wide = ((land[60:340, x] > 0.4 * land[60:340, x].max()).sum() for x in (100, 410))
    assert wide > 1.7 * narrow


@pytest.mark.parametrize("on_a_ridge", (True, False))
def test_a_pass_is_the_lowest_way_over_higher_ground(on_a_ridge):
    ridge = {"kind": "ridge", "path": [[60, 200], [450, 200]], "height": 90, "width": 220}
    land = grown({"kind": "pass", "at": [250, 200], "height": 40, "width": 60}, *[ridge] * on_a_ridge)
    assert land[200, 250] == pytest.approx(40, abs=1.5)
    around = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    z, x = np.rint([200 + 36 * np.sin(around), 250 + 36 * np.cos(around)]).astype(int)
    ring = ndimage.gaussian_filter1d(land[z, x], 3, mode="wrap") > land[200, 250]
    assert (ring != np.roll(ring, 1)).sum() == 4  # up, down, up and down again


def test_a_plateau_is_level_and_has_cliffs_and_a_river_that_rises_on_it_stays_on_top():
    outline = [[140, 110], [340, 100], [360, 250], [150, 270]]
    river = {"kind": "river", "path": [[230, 150], [250, 300], [250, 460]]}
    land = grown({"kind": "plateau", "outline": outline, "height": 45}, river)
    assert np.quantile(land[inside(outline, 16)], [0.1, 0.5, 0.95]) == pytest.approx([45] * 3, rel=0.1)
    edge = inside(outline, -50) & ~inside(outline, 10)
    assert (slopes(land)[edge] > 1.2).mean() > 0.04
    assert np.median(land[inside(outline, -130) & ~inside(outline, -100)]) < 15
    assert land[150:180, 220:250].min() > 38


@pytest.mark.parametrize(("kind", "width", "walls"), [("valley", 140, (0.3, 1.5)), ("gorge", 40, (2, 20))])
@pytest.mark.parametrize("has_river", (True, False))
def test_a_valley_and_a_gorge_have_their_depth_and_width(kind, width, walls, has_river):
    path = [[250, 60], [250, 380]]
    river = {"kind": "river", "path": [[250, 40], [250, 460]]}
    land = grown({"kind": kind, "path": path, "width": width, "depth": 30}, *[river] * has_river)
    reach = land[170:270, 238 - width // 2 : 262 + width // 2]  # its line sways
    above = reach - reach.min(axis=1, keepdims=True)
    for side in np.array_split(above, 2, axis=1):
        assert np.median(side.max(axis=1)) == pytest.approx(30, rel=0.25)
    assert 0.2 * width < np.median((above < 4).sum(axis=1)) < 0.5 * width  # its floor
    assert walls[0] < np.quantile(slopes(land)[170:270, 250 - width // 2 : 250 + width // 2], 0.9) < walls[1]
    assert (np.diff(land[80:380:10, 230:270].min(axis=1)) < 0.2).all()


def test_a_river_passes_its_drawn_heights():
    path = [[250, 60], [260, 180], [240, 300], [250, 460]]
    land = grown({"kind": "river", "path": path, "heights": [50, 42, 6, "auto"]})
    beds = [land[z, x - 10 : x + 11].min() for x, z in path[:3]]
    assert beds[1:] == pytest.approx([42, 6], abs=1.5)
    assert ndimage.minimum_filter(land, 21)[cells_on(path[:2])].min() > 38  # and no valley beside it lies lower


@pytest.mark.parametrize(
    ("features", "words"),
    [
        (
            [{"kind": "waterfall", "at": [250, 200], "height": 40}],
            r"waterfall at \[250, 200\] is higher than the whole",
        ),
        ([{"kind": "lake", "at": [250, 330], "radius": 12, "level": 35}], r"river .* drains into the lake"),
    ],
)
def test_heights_that_a_river_cannot_keep_are_refused(features, words):
    with pytest.raises(InputError, match=words):
        grown({"kind": "river", "path": [[250, 60], [250, 460]], "heights": [30, "auto"]}, *features)


def test_each_kind_of_land_has_its_own_slopes_and_rock():
    outline = [[110, 90], [400, 90], [400, 350], [110, 350]]
    zones = {
        land: {"kind": "zone", "outline": outline, "land": land} for land in ("plains", "hills", "mountains", "mesas")
    }
    found = {land: slopes(grown(zone))[inside(outline, 30)] for land, zone in zones.items()}
    assert np.mean(found["plains"]) < 0.04 < np.mean(found["hills"]) < 0.2 < np.mean(found["mountains"])
    assert np.quantile(found["hills"], 0.99) < 0.5  # rolling
    assert (found["mesas"] > 1).mean() > 0.03  # cliffs,
    assert (found["mesas"] < 0.15).mean() > 0.5  # between level ground
    rocks = rock_model(load_recipe({"size": 512, "features": [zones["mesas"]]}))
    suites = rocks.structure(Window(0, 0, 512, 512)).suite
    assert (suites[inside(outline, 10)] == 4).all()  # the tableland
    assert (suites[200:300, 330:500] == rocks.structure(Window(330, 200, 170, 100)).suite).all()


def test_mountains_that_would_not_fit_in_memory_are_refused():
    peaks = [{"kind": "peak", "at": [100 + 20 * x, 1000], "height": 100, "radius": 2000} for x in range(50)]
    with pytest.raises(InputError, match=r"peaks and ridges cover .* over the limit"):
        generate(load_recipe({"size": 2048, "features": peaks}))


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        with tempfile.TemporaryDirectory() as scratch:
            figures = figures_of(land_of(random_sketch(seed)), scratch)
        print(seed, faults(figures) or "as drawn", {name: figures[name] for name in LIMITS.keys() - BOUNDS})
