import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from tests.support import real_data
from worldbake import HeightMap, bake, flow_accumulation
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.resample import as_blocks, blur
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA

pytestmark = pytest.mark.slow


def baked(recipe, folder, **overrides):
    with bake(recipe, folder, overrides={"voxels.bare": True} | overrides) as world:
        assert check_world(world.path) == []
        return world.read("height"), world.read("water_kind")


@pytest.mark.parametrize(
    ("name", "size", "low", "high"),
    [
        ("N44W072.hgt", (1201, 1678), 115, 1908),
        ("hugo_site.asc", (76, 55), 1660, 1711),
        ("west_bijou_gully.asc", (43, 89), 1680.8, 1725.4),
    ],
)
def test_real_files_bake_and_pass_the_check(tmp_path, name, size, low, high):
    heights, _ = baked(real_data(name), tmp_path)
    assert heights.shape == size[::-1]
    assert low - 25 < heights.min() < low + 3 and heights.max() == pytest.approx(high, rel=0.002)
    if name.endswith("hgt"):
        assert_allclose(np.unravel_index(heights.argmax(), heights.shape), (875 * 1678 / 1201, 836), atol=2)


@pytest.mark.parametrize(
    ("heights", "sea"),
    [
        (np.full((20, 30), 250.0), 0),
        (np.zeros((20, 30)), 1),
        (np.full((16, 16), -40.0), 1),
        (np.arange(300.0).reshape(15, 20)[::-1] + 5, 0),
        (np.array([[5.0, 9], [7, 20]]), 0),
        (np.array([[5.0]]), 0),
    ],
    ids=["flat land", "flat at 0", "all sea", "all land", "2 × 2", "1 × 1"],
)
@pytest.mark.parametrize("amplify", [1, 16])
def test_flat_tiny_all_sea_and_all_land(tmp_path, heights, sea, amplify):
    np.save(tmp_path / "a.npy", heights)
    recipe = {"landscape": {"file": tmp_path / "a.npy", "amplify": amplify}, "size": 32}
    ground, kinds = baked(recipe, tmp_path / "world")
    assert (kinds == SEA).mean() == sea
    assert ground.max() <= heights.max() + 0.2 * np.ptp(heights) + 0.5


def test_an_image_takes_its_scale_from_the_recipe(tmp_path):
    Image.fromarray(np.tile(np.linspace(0, 65535, 60).astype(np.uint16), (40, 1))).save(tmp_path / "a.png")
    for overrides, size, cell_size in [
        ({}, (60, 40), 1),
        ({"cell_size": 4}, (60, 40), 4),
        ({"size": 120}, (120, 80), 1),
        ({"size": [30, 20], "cell_size": 3}, (30, 20), 3),
        ({"landscape.amplify": 2, "cell_size": 5}, (120, 80), 5),
        ({"landscape.spacing": [2, 4]}, (60, 80), 2),
    ]:
        recipe = load_recipe(tmp_path / "a.png", overrides)
        assert (recipe.size, recipe.cell_size) == (size, cell_size)
    assert baked(tmp_path / "a.png", tmp_path / "one", **{"landscape.relief": 30})[0].max() == pytest.approx(
        30, abs=0.5
    )
    heights, _ = baked(tmp_path / "a.png", tmp_path / "two", **{"landscape.height_range": [100, 140]})
    assert_allclose(heights[20], np.linspace(100, 140, 60), atol=0.5)


def test_amplifying_adds_valleys_and_keeps_the_measured_ground(tmp_path):
    np.save(tmp_path / "peak.npy", dem := HeightMap.read(real_data("N44W072.hgt")).data[1190:1254, 800:864])
    settings = {"landscape.spacing": 66, "rivers.catchment": 1e9}
    plain, _ = baked(tmp_path / "peak.npy", tmp_path / "plain", size=256, **settings)
    rich, _ = baked(tmp_path / "peak.npy", tmp_path / "rich", **settings, **{"landscape.amplify": 4})
    assert rich.shape == (256, 256)
    assert np.abs(as_blocks(rich, 4).mean(axis=(1, 3)) - dem).mean() < 0.01 * np.ptp(dem)
    added, streams = (rich - plain)[8:-8, 8:-8], flow_accumulation(rich)[8:-8, 8:-8] > 50
    assert (rich - blur(rich, 2))[8:-8, 8:-8].std() > 1.5 * (plain - blur(plain, 2))[8:-8, 8:-8].std()
    assert added[streams].mean() < -0.5 * added.std()
    # Gullies run down the measured slopes, so what was added changes less along them than across.
    (down_z, down_x), (change_z, change_x) = np.gradient(plain[8:-8, 8:-8]), np.gradient(added)
    along, across = down_x * change_x + down_z * change_z, down_x * change_z - down_z * change_x
    assert np.abs(along).mean() < 0.7 * np.abs(across).mean()
