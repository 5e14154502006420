"""Growing a landscape from a blockout.

python3 run.py python -m tests.terrain.landscape.blockout.test_blockouts N    # checks N random ones
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from tests.support import write_geotiff
from tests.terrain.landscape.blockout.samples import STYLES, level, random_blockout, recipe_for
from worldbake import InputError, bake
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, SEA
from worldbake_pipeline.terrain.landscape.blockout.recognition import is_blockout

pytestmark = pytest.mark.slow


def longest_ruled_reach(world):
    """In cells, the longest stretch of a river that keeps within half a cell of a line along the grid or a diagonal."""
    rivers, longest = world.rivers, 0.0
    points, below = np.column_stack([rivers["x"], rivers["z"]]), np.arange(rivers["x"].size)
    below[rivers["edges"][:, 0]] = rivers["edges"][:, 1]
    for angle in np.radians([0, 45, 90, 135]):
        along, across = points @ [np.cos(angle), np.sin(angle)], points @ [-np.sin(angle), np.cos(angle)]
        starts = nodes = np.arange(below.size)
        while nodes.size:
            goes_on = (below[nodes] != nodes) & (np.abs(across[below[nodes]] - across[starts]) < 0.5)
            starts, nodes = starts[goes_on], below[nodes[goes_on]]
            longest = max(longest, np.abs(along[nodes] - along[starts]).max(initial=0))
    return longest


def assert_grown(world, drawn, summits, basin):
    heights, kind, side = world.read("height"), world.read("water_kind"), len(drawn)
    broad = [ndimage.gaussian_filter(one.clip(0), side / 40).ravel() for one in (heights, drawn)]
    assert np.corrcoef(*broad)[0, 1] > 0.93, "the layout"
    assert ((kind == SEA) == (drawn <= 0)).mean() > 0.9, "the coast"
    z, x = np.indices(drawn.shape)
    for east, south, height in summits:
        away = np.hypot(x - east, z - south) / side
        if drawn[away < 0.16].max() < 1.01 * height:  # or it is only a shoulder of a higher one
            assert heights[away < 0.07].max() == pytest.approx(height, rel=0.05)
    assert heights.max() < 1.03 * drawn.max()
    assert (kind[np.hypot(x - basin[0], z - basin[1]) < 0.03 * side] == LAKE).any() and len(world.lakes["level"]) == 1
    # A terrace would be a spike in the histogram of the mountains' heights. A top may be a mesa.
    counts, edges = np.histogram(heights, 30, (0.25 * drawn.max(), 0.85 * drawn.max()))
    is_top = np.any([np.abs(edges[1:] - height) < 0.05 * drawn.max() for *_, height in summits], axis=0)
    assert (counts < 1.6 * ndimage.median_filter(counts, 7, mode="nearest") + 20)[~is_top].all(), "a terrace"
    assert longest_ruled_reach(world) < 50
    assert check_world(world.path) == []


def check_random(seed, folder):
    random, style = np.random.default_rng(seed), STYLES[seed % len(STYLES)]
    side, cell_size = int(random.choice([200, 256, 384])), float(random.choice([1, 4, 16]))
    drawn, summits, basin = random_blockout(seed, style, side, side * cell_size * random.uniform(0.1, 0.22))
    recipe = recipe_for(folder, drawn, style, cell_size) | {"seed": seed, "rivers": {"oxbows": 0}}
    with bake(recipe, folder / "world") as world:
        assert_grown(world, drawn, summits, basin)


@pytest.mark.parametrize("seed", range(len(STYLES)))
def test_random_blockouts_keep_their_layout_summits_and_basins(seed, tmp_path):
    check_random(seed, tmp_path)


@pytest.mark.parametrize("erosion", [{}, {"strength": 3, "iterations": 20}])
def test_a_level_keeps_its_summit_its_high_lake_and_its_mesas(erosion, tmp_path):
    recipe = recipe_for(tmp_path, level(), "boxes", None)  # not even a cell size
    with bake(recipe, tmp_path / "w", overrides={"landscape.stream_power": erosion, "rivers.oxbows": 0}) as world:
        assert_grown(world, level(), [(105, 105, 850)], (210, 182))
        assert world.cell_size == 8 and 200 < world.lakes["level"][0] < 250
        assert any("(landscape.blockout)" in line for line in world.summary["assumptions"])
        for box, height in (((400, 40, 70, 60), 160), ((430, 130, 60, 50), 140)):
            assert (
                (np.abs(world.read("height", *box) - height) < 8) & (world.read("water_kind", *box) == DRY)
            ).mean() > 0.5


def test_with_blockout_off_the_file_stays_as_it_is(tmp_path):
    drawn = level()[::2, ::2]
    with bake(
        recipe_for(tmp_path, drawn, "boxes", 16), tmp_path / "w", overrides={"landscape.blockout": False}
    ) as world:
        assert np.median(np.abs(world.read("height") - drawn)) < 1 and longest_ruled_reach(world) > 50


def test_eroded_ground_is_no_blockout_however_it_is_saved(island):
    ground = island.read("height")
    flooded, plain = np.maximum(ground, np.quantile(ground, 0.7)), np.rint(ground.clip(0) / ground.max() * 6) + 2
    for heights in (ground, np.rint(ground), flooded, plain, ndimage.zoom(ground[::4, ::4], 4)):
        assert not is_blockout(heights.astype(np.float32), is_painted=True)


def test_a_crowd_of_small_boxes_is_a_blockout():
    random, heights = np.random.default_rng(1), np.full((256, 256), 5, np.float32)
    for x, z, width, depth, height in random.integers((0, 0, 6, 6, 2), (240, 240, 40, 40, 40), (60, 5)):
        heights[z : z + depth, x : x + width] = height
    assert is_blockout(heights)


def test_a_level_plain_can_be_grown_too(tmp_path):
    np.save(tmp_path / "plain.npy", np.full((64, 64), 10, np.float32))
    with bake(tmp_path / "plain.npy", tmp_path / "w", overrides={"landscape.blockout": True}) as world:
        assert np.abs(world.read("height") - 10).max() < 3


def test_a_georeferenced_file_is_a_blockout_only_if_the_recipe_says_so(tmp_path):
    file = write_geotiff(tmp_path / "level.tif", level(), 8)
    assert load_recipe(file).landscape.surveyed
    assert load_recipe(file, {"landscape.blockout": "true"}).detail == load_recipe("island").detail
    with pytest.raises(InputError, match="blockout needs a file"):
        load_recipe("island", {"landscape.blockout": True})


def test_a_small_oblong_picture_is_grown_to_any_size(tmp_path):
    shades = np.zeros((24, 48), np.uint8)
    shades[3:21, 4:44], shades[7:17, 9:21], shades[10:14, 13:17] = 30, 140, 255
    Image.fromarray(shades).save(tmp_path / "sketch.png")
    keys = {"size": 384, "landscape.relief": 50, "landscape.resolution": 96, "voxels.bare": True}
    with bake(tmp_path / "sketch.png", tmp_path / "w", overrides=keys) as world:
        assert world.size == (384, 192) and world.read("height", 90, 66, 60, 60).max() == pytest.approx(50, rel=0.05)
    assert check_world(tmp_path / "w") == []


if __name__ == "__main__":
    for number in range(int(sys.argv[1])):
        with tempfile.TemporaryDirectory() as scratch:
            check_random(number, Path(scratch))
