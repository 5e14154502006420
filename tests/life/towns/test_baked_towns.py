"""Towns in a baked world: one on a drawn site where four regions meet, and others where the land suits them."""

import shutil

import numpy as np
import pytest
import scipy

from tests.life.towns.conftest import KEYS, SITE
from tests.support import assert_same_regions, assert_same_world, write_geotiff
from tests.walking import Walker, world_shapes
from worldbake import InputError, bake, grow
from worldbake_pipeline.bake.stages import land
from worldbake_pipeline.bake.stages.settlements import town_layouts
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.towns.siting import MAX_SHIFT
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, ROAD

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def quarter(settled, tmp_path_factory):
    """A folder with one of the four regions that the drawn town stands in, and no cache."""
    folder = tmp_path_factory.mktemp("towns") / "quarter"
    bake("island", folder, overrides=KEYS | {"seed": settled.recipe["seed"]}, area=(0, 0, 1, 1)).close()
    shutil.rmtree(folder / "bake-cache")
    return folder


def window_of(world, town):
    return Window(town["x"], town["z"], 1, 1).grown(town["radius"] + MAX_SHIFT).clipped(world.manifest.window)


def marks(world, town, *kinds):
    entries = (one for one in world.structures(*window_of(world, town)) if one.get("town") == town["name"])
    return [(one["x"], one["y"], one["z"]) for entry in entries for one in entry["markers"] if one["kind"] in kinds]


def unreached(world, town, walker):
    (square,), doors = marks(world, town, "square"), marks(world, town, "door", "villager", "pier")
    reached = walker.reached(square)
    assert len(doors) >= 12
    return [door for door in doors if not reached.has(*door)]


def test_a_drawn_site_gets_a_town_of_its_name_and_others_keep_their_distance(settled):
    drawn, *others = settled.towns
    assert drawn == {"name": SITE["name"], "x": 256, "z": 256, "kind": "drawn", "radius": 44}
    assert others and all(np.hypot(one["x"] - 256, one["z"] - 256) >= 330 for one in others)
    assert len({(x // 256, z // 256) for x, _, z in marks(settled, drawn, "door")}) == 4


def test_water_is_at_rest_and_nothing_floats(settled):
    assert check_world(settled.path) == []


def test_every_door_is_reached_without_a_jump(settled):
    for town in settled.towns:
        window = window_of(settled, town)
        assert unreached(settled, town, Walker().add(world_shapes(settled, window), (window.x, 0, window.z))) == []


def test_no_wild_tree_stands_near_enough_to_be_cut(settled):
    is_tree = np.array([False, *(one.get("leaves") is not None for one in settled.recipe["life"]["species"].values())])
    built = np.zeros(settled.manifest.window.shape, bool)
    for one in settled.structures():
        if "town" in one and any(mark["kind"] == "door" for mark in one["markers"]):
            built[one["z"] : one["z"] + one["size"][2], one["x"] : one["x"] + one["size"][0]] = True
    assert scipy.ndimage.distance_transform_edt(~built)[is_tree[settled.read("plants")]].min() > WIDEST_CROWN


def test_small_regions_grown_in_any_order_give_the_same_bits(settled, quarter, tmp_path):
    folder, is_road = shutil.copytree(quarter, tmp_path / "world"), settled.read("drawn")[..., BUILT] == ROAD
    assert is_road[:, 256::256].any() or is_road[256].any(), "no road crosses a border"
    for area in (600, 300, 1, 1), (256, 256, 1, 1):
        grow(folder, area).close()
    with grow(folder, "all") as world:
        assert_same_world(settled, world)
        assert (world.towns, world.structures()) == (settled.towns, settled.structures())


def test_a_later_release_finishes_the_town_that_this_one_began(settled, quarter, tmp_path, monkeypatch):
    def other_town(site, square, survey, settings, biomes, key):
        assert site.name != SITE["name"]
        return build_town(site, square, survey, settings, biomes, key + 1)

    build_town, folder = town_layouts.build_town, shutil.copytree(quarter, tmp_path / "world")
    monkeypatch.setattr(town_layouts, "build_town", other_town)
    monkeypatch.setattr(land, "pieces_key", lambda: "later")
    with grow(folder, (256, 256, 1, 1)) as world:
        assert "town_layouts/0" in world.manifest.land.earlier_pieces
        assert_same_regions(world, settled, [Window(200, 200, 56, 56), Window(256, 256, 56, 56)])


def test_a_real_place_with_a_town_and_a_low_sky_passes_its_check(tmp_path):
    south, east = np.mgrid[:128, :128]
    file = write_geotiff(tmp_path / "slope.tif", (0.2 * east + 0.1 * south).astype(np.float32), 1)
    keys = {"features": [SITE | {"at": [64, 64], "radius": 12}], "voxels.height": 64, "sea_level": 14}
    with bake(file, tmp_path / "world", overrides=keys) as world:
        assert world.manifest.ground_limits and len(marks(world, world.towns[0], "door")) >= 4
        assert check_world(world.path) == []


def test_drawn_towns_that_would_overlap_are_refused(tmp_path):
    sites = [SITE | {"at": [100, 128], "radius": 20}, SITE | {"at": [160, 128], "radius": 20, "name": "Next"}]
    with pytest.raises(InputError, match=r'the towns of the site "Next" .* must lie 84 cells apart'):
        bake("island", tmp_path / "world", overrides={"size": 256, "features": sites})
