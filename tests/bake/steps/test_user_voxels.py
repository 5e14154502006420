"""Users' steps that place voxels."""

import numpy as np
import pytest

from tests.support import assert_same_world
from worldbake import InputError, Step, Voxels, bake, fluids, run_weather
from worldbake_pipeline.check.world import check_world

pytestmark = pytest.mark.slow
RECIPE = {"size": [300, 48], "region_size": 256, "voxels": {"height": 128}, "block_height": 2}


def posts(window, maps):
    """Every 15 cells, a post with an arm that reaches 2 cells east. One arm crosses the regions' border."""
    z, x = np.mgrid[window.z : window.z + window.depth, window.x : window.x + window.width]
    chosen = (x % 15 == 0) & (z == 20)
    x, z, y = x[chosen], z[chosen], np.maximum(maps["ground_top"], maps["water_top"])[chosen] + 1
    spring = [Voxels("stone", np.arange(240, 270), 110, np.arange(20, 45)[:, None]), Voxels("water", 254, 111, 32)]
    arms = Voxels("pine_log[axis=x]", x[:, None] + [1, 2], y[:, None] + 4, z[:, None])
    return {"voxels": [Voxels("birch_fence", x, y, z, top=y + 4), arms, *spring]}


def test_they_are_the_same_in_any_region_size_their_water_is_at_rest_and_a_rebake_drops_them(tmp_path):
    step = Step("posts", posts, reads=["ground_top", "water_top"], writes=["voxels"], reach=2)
    with (
        bake(RECIPE, tmp_path / "small", steps=[step]) as world,
        bake(RECIPE | {"region_size": 512}, tmp_path / "large", steps=[step]) as other,
    ):
        assert_same_world(world, other)
        blocks, at = world.read("blocks"), fluids.Queries(world).block_state
        top = np.flatnonzero(blocks[:, 20, 255] == world.palette.index("fence"))[-1]
        assert [at(x, top, 20) for x in (255, 257)] == ["fence[material=birch]", "pine_log[axis=x]"]
        assert world.read("water_meta")[111, 32, 252:258].tolist() == [6, 7, 8, 7, 6, 5]
    run_weather(tmp_path / "large")
    assert check_world(tmp_path / "small") == check_world(tmp_path / "large") == []
    with bake(RECIPE, tmp_path / "small") as world:
        assert not (world.read("blocks") == world.palette.index("fence")).any()
    assert check_world(tmp_path / "small") == []


def test_wrong_voxels_stop_the_bake(tmp_path):
    for returned, problem in (
        ({}, "returned no voxels"),
        ({"voxels": [(1, 2, 3)]}, "voxels: must be a list of worldbake.Voxels"),
        ({"voxels": [Voxels("chest[facing=up]", 1, 2, 3)]}, "voxels: chest: facing must be one of"),
        ({"voxels": [Voxels("stone", 1, 2.5, 3)]}, r"voxels: y: must be whole numbers \(got float64\)"),
        ({"voxels": [Voxels("stone", [1, 2], 2, [1, 2, 3])]}, "arrays that broadcast"),
    ):
        step = Step("wrong", lambda *_, returned=returned: returned, writes=["voxels"])
        with pytest.raises(InputError, match=f"step wrong: .*{problem}"):
            bake(RECIPE | {"size": 32}, tmp_path, steps=[step])
