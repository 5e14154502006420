"""Each kind of local landform on a designer's own heightmap: a valley that falls south, between two ranges."""

import shutil

import numpy as np
import pytest
import scipy

import worldbake
from tests.support import assert_same_world
from worldbake_pipeline.bake.draft import draft_maps
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.stages import earthworks
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.flow_routing import flow_path
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.writer import open_for_writing
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, LAKE, RIVER, SEA

SIZE = 384


@pytest.fixture(scope="module")
def natural(tmp_path_factory):
    folder, (z, x) = tmp_path_factory.mktemp("reshaping"), np.mgrid[:SIZE, :SIZE]
    across = np.abs(x - 192)
    ground = 20 + 0.04 * (SIZE - z) + 0.06 * across + 30 * np.exp(-(((across - 135) / 30) ** 2))
    np.save(folder / "land.npy", (ground + 0.02 * across * fractal(1, Window(0, 0, SIZE, SIZE), 50, 3)).astype("f4"))
    recipe = {"landscape": {"file": str(folder / "land.npy")}, "cell_size": 1.0, "region_size": 256}
    recipe |= {"voxels": {"bare": True}, "rivers": {"width": 40, "catchment": 4000}}
    with worldbake.bake(recipe, folder / "world") as world:
        yield recipe, world


@pytest.fixture
def reshaped(natural, tmp_path):
    """Rebakes a copy of the world with some local landforms, and checks it."""
    recipe, world = natural
    shutil.copytree(world.path, tmp_path / "world")

    def bake(*features, **keys):
        features = [feature | {"local": True} for feature in features]
        with worldbake.bake(recipe | {"features": features} | keys, tmp_path / "world") as after:
            assert check_world(after.path) == []
        return worldbake.open_world(tmp_path / "world")

    return bake


def course_from(world, x, z):
    """The nodes from the one nearest a place down to where that river ends."""
    rivers = world.rivers
    receivers = np.arange(rivers["x"].size)
    receivers[rivers["edges"][:, 0]] = rivers["edges"][:, 1]
    return flow_path(receivers, int(np.hypot(rivers["x"] - x, rivers["z"] - z).argmin()), receivers.size)


def trunk_at(world, z):
    rivers = world.rivers
    return float(rivers["x"][(rivers["discharge"] * (np.abs(rivers["z"] - z) < 1)).argmax()])


def deepest_hollow(world):
    height = world.read("height")
    return (fill(height, world.read("water_kind") != DRY) - height).max()


def test_a_peak_on_a_river_reaches_its_height_and_the_river_goes_round(natural, reshaped):
    world = reshaped({"kind": "peak", "at": [192, 190], "height": 70, "radius": 70})
    height, course = world.read("height"), course_from(world, 192, 60)
    top = np.unravel_index(height[150:230, 150:230].argmax(), (80, 80))
    assert height[150:230, 150:230].max() == pytest.approx(70, abs=3) and np.hypot(top[0] - 40, top[1] - 42) < 10
    assert world.rivers["z"][course[-1]] == SIZE - 1
    assert np.hypot(world.rivers["x"][course] - 192, world.rivers["z"][course] - 190).min() > 25
    assert deepest_hollow(world) < deepest_hollow(natural[1]) + 1
    # It is no cone: spurs and gullies take turns around it.
    turns = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    ring = scipy.ndimage.map_coordinates(height, [190 + 25 * np.sin(turns), 192 + 25 * np.cos(turns)], order=1)
    assert len(scipy.signal.find_peaks(ring, prominence=1)[0]) >= 4


def test_a_ridge_rises_and_falls_to_the_heights_of_its_points(natural, reshaped):
    path, heights = [[57, 100], [57, 190], [57, 280]], [90, 50, 75]
    height = reshaped({"kind": "ridge", "path": path, "heights": heights, "widths": [100, 80, 90]}).read("height")
    assert natural[1].read("height")[190, 57] > 60
    assert [height[z - 1 : z + 2, x - 6 : x + 7].max() for x, z in path] == pytest.approx(heights, abs=4)


def test_a_plateau_is_level_and_a_pass_crosses_a_range(natural, reshaped):
    outline = [[110, 60], [160, 50], [165, 110], [115, 120]]
    world = reshaped(
        {"kind": "plateau", "outline": outline, "height": 62}, {"kind": "pass", "at": [327, 250], "height": 47}
    )
    height = world.read("height")
    assert np.abs(height[70:105, 122:152] - 62).max() < 2.5
    low = scipy.ndimage.label(height[220:280, 280:375] < 49)[0]
    assert set(low[:, 0]) & set(low[:, -1]) - {0} and natural[1].read("height")[220:280, 327].min() > 55


@pytest.mark.parametrize(("kind", "width", "least_slope"), [("valley", 70, 0.3), ("gorge", 24, 1.5)])
def test_a_trough_is_cut_to_its_depth_and_drains(natural, reshaped, kind, width, least_slope):
    world = reshaped({"kind": kind, "path": [[327, 60], [327, 200], [200, 300]], "width": width, "depth": 18})
    before, after = (one.read("height")[150, 327 - width : 327 + width] for one in (natural[1], world))
    assert after[width] < before[[width // 2, width, 3 * width // 2]].max() - 15
    assert np.abs(np.diff(after)).max() > least_slope and deepest_hollow(world) < deepest_hollow(natural[1]) + 1


def test_a_lake_on_a_river_takes_it_in_and_lets_it_out(natural, reshaped):
    world = reshaped({"kind": "lake", "at": [192, 220], "radius": 30})
    lakes, rivers, is_lake = world.lakes, world.rivers, world.read("water_kind") == LAKE
    assert lakes["level"].size == natural[1].lakes["level"].size + 1
    assert is_lake[220, 192] and np.count_nonzero(is_lake[170:270, 142:242]) == pytest.approx(np.pi * 30**2, rel=0.35)
    assert world.manifest.surveys["0"]["level"] == pytest.approx(lakes["level"][-1], abs=0.001)
    assert rivers["lake"][course_from(world, 192, 100)[-1]] == lakes["level"].size - 1
    outflow = course_from(world, rivers["x"][lakes["outlet"][-1]], rivers["z"][lakes["outlet"][-1]])
    assert rivers["z"][outflow[-1]] == SIZE - 1


def test_a_river_between_two_places_on_a_river_replaces_that_reach(natural, reshaped):
    before = natural[1]
    path = [[trunk_at(before, 140), 140], [235, 180], [235, 230], [trunk_at(before, 280), 280]]
    world = reshaped({"kind": "river", "path": path})
    course, rivers = course_from(world, 192, 60), world.rivers
    assert rivers["x"][course].max() > 228 and rivers["z"][course[-1]] == SIZE - 1
    bed = np.zeros((SIZE, SIZE), bool)
    bed[175:245, 175:210] = before.read("water_kind")[175:245, 175:210] == RIVER
    healed = bed & (world.read("water_kind") == DRY)
    assert healed.sum() > 0.6 * bed.sum()  # a tributary may cross it
    assert np.median((world.read("height") - before.read("water_surface"))[healed]) > 0


def test_a_new_river_keeps_its_heights_and_widths_and_finds_water(reshaped):
    path, heights, widths = [[270, 80], [262, 140], [250, 200]], [38, 34, 31], [3, 6, 10]
    world = reshaped({"kind": "river", "path": path, "heights": heights, "widths": widths})
    rivers, course = world.rivers, np.array(course_from(world, 270, 80))
    nodes = [course[np.hypot(rivers["x"][course] - x, rivers["z"][course] - z).argmin()] for x, z in path]
    assert rivers["surface"][nodes] == pytest.approx(heights, abs=0.6)
    assert rivers["width"][nodes] == pytest.approx(widths, abs=0.6)
    assert rivers["z"][course[-1]] == SIZE - 1 and "outflow" in world.manifest.surveys["0"]


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"kind": "river", "path": [[192, 300], [230, 220], [192, 140]]}, "runs against the river"),
        ({"kind": "river", "path": [[150, 370], [150, 200], [192, 60]]}, "would run uphill"),
        ({"kind": "lake", "at": [192, 300], "radius": 25, "level": 45}, "so its level must be from 2"),
        ({"kind": "lake", "at": [100, 100], "radius": 20, "level": 10}, "finds no lower water|sinks to"),
        ({"kind": "lake", "at": [100, 100], "radius": 1}, "too narrow"),
        ({"kind": "peak", "at": [100, 100], "height": 400, "radius": 300}, "raise voxels.height"),
        ({"kind": "pass", "at": [150, 100], "height": 80}, "over the ground"),
        ({"kind": "peak", "at": [900, 100], "height": 80}, "outside the map"),
    ],
)
def test_what_is_impossible_is_refused_with_its_cause(reshaped, feature, message):
    with pytest.raises(InputError, match=f"features: the {feature['kind']} at .*({message})"):
        reshaped(feature)


def test_it_needs_no_river_and_may_lie_at_sea_or_on_an_uneven_edge(tmp_path):
    x = np.arange(301) + np.zeros((263, 1))
    np.save(tmp_path / "coast.npy", (0.1 * (x - 120)).astype("f4"))
    features = [
        {"kind": "peak", "at": [50, 130], "height": 20, "radius": 45},
        {"kind": "ridge", "path": [[300, 262], [260, 190]], "height": 50, "width": 70},
        {"kind": "lake", "at": [165, 75], "radius": 15},
        {"kind": "river", "path": [[240, 130], [170, 140], [100, 135]]},
    ]
    recipe = {"landscape": {"file": str(tmp_path / "coast.npy"), "sea": True}, "cell_size": 1.0}
    recipe |= {"rivers": {"catchment": 1e6}, "voxels": {"bare": True}}
    with worldbake.bake(recipe | {"features": [one | {"local": True} for one in features]}, tmp_path / "w") as world:
        assert check_world(world.path) == []
        height, kind, rivers = world.read("height"), world.read("water_kind"), world.rivers
        assert height[130, 50] == pytest.approx(20, abs=3) and height[190:, 260:].max() == pytest.approx(50, abs=3)
        for start in (course_from(world, 240, 130)[-1], course_from(world, 145, 75)[-1]):
            assert kind[round(rivers["z"][start]), round(rivers["x"][start])] == SEA


def test_an_oversized_one_is_refused_on_loading():
    peak = {"kind": "peak", "at": [4000, 4000], "height": 100, "radius": 3000, "local": True}
    with pytest.raises(InputError, match="the limit for a local one is 4,096²"):
        load_recipe("island", {"size": 8192, "features": [peak]})


def test_a_site_is_surveyed_again_only_if_the_land_under_it_changes(natural, tmp_path, monkeypatch):
    surveys, survey = [], earthworks._survey
    monkeypatch.setattr(earthworks, "_survey", lambda *arguments: surveys.append(1) or survey(*arguments))

    def site_height(*landforms):
        features = [{"kind": "site", "at": [20, 20], "radius": 8}, *(one | {"local": True} for one in landforms)]
        with worldbake.bake(natural[0] | {"features": features}, tmp_path) as world:
            return world.manifest.surveys["0"]["height"], len(surveys)

    height, _ = site_height()
    assert site_height({"kind": "peak", "at": [360, 360], "height": 70, "radius": 20}) == (height, 1)
    assert site_height({"kind": "peak", "at": [20, 20], "height": 90, "radius": 50})[0] > height + 10


def test_removing_it_brings_the_land_back(natural, reshaped):
    reshaped({"kind": "lake", "at": [192, 220], "radius": 30})
    assert_same_world(reshaped(), natural[1])


REFINED = {"size": 512, "region_size": 256, "landscape.resolution": 128, "landscape.land": 1.0, "voxels.bare": True}
REFINED |= {"features": [{"kind": "peak", "at": [256, 256], "height": 70, "radius": 80, "local": True}]}


def test_drafts_growth_and_kept_land_all_have_it(tmp_path):
    with worldbake.bake("island", tmp_path / "whole", overrides=REFINED) as whole:
        assert whole.read("height", 239, 239, 35, 35).max() == pytest.approx(70, rel=0.05)  # as a shaping peak must
        worldbake.bake("island", tmp_path / "grown", overrides=REFINED, area=(0, 0, 200, 200)).close()
        assert check_world(tmp_path / "grown") == []
        with worldbake.grow(tmp_path / "grown", (0, 0, 512, 512)) as grown:
            assert_same_world(whole, grown)
        plan = make_plan(load_recipe("island", REFINED), whole.path)
        with open_for_writing(plan.folder):
            assert draft_maps(plan)["height"][62:67, 62:67].max() == pytest.approx(70, abs=6)
        worldbake.bake("island", tmp_path / "grown", overrides=REFINED | {"features": []}, keep_land=True).close()
        with worldbake.bake("island", tmp_path / "grown", overrides=REFINED, keep_land=True) as kept:
            assert_same_world(whole, kept)
