"""Drawn roads, stretches between waypoints, and their bridges."""

import itertools
import json
import os

import numpy as np
import pytest
import scipy

from tests.support import ROOT, require
from tests.terrain.roads.building import BuiltRoads, surveyor_of
from tests.terrain.sketch.drawing import unwalked
from worldbake import InputError, bake
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.recipe.features.built import Road
from worldbake_pipeline.terrain.roads.drawn import lay_drawn_road
from worldbake_pipeline.terrain.roads.network_plan import CoarseLand, RoadPlan, land_costs, plan_roads
from worldbake_pipeline.terrain.roads.stretches import (
    BY_STAIRS,
    JUNCTION,
    build_stretch,
    fix_waypoint,
    follow_waypoints,
)
from worldbake_pipeline.terrain.roads.ways import COUNTRY, PIER, SPAN, Way, drawn_way
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, ROAD
from worldbake_pipeline.terrain.sketch.geometry import chainage, resample_line
from worldbake_pipeline.voxels.bridges import STAIRS, TREADS, bridges_of
from worldbake_pipeline.voxels.roads import treads

SEEDS = range(int(os.environ.get("WORLDBAKE_TEST_SEEDS", 3)))
Z, X = np.indices((200, 200))


def hills(seed, height, cells):
    noise = scipy.ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(X.shape), cells)
    return height * noise / noise.std()


def drawn(surveyor, path, **keys):
    road = Road(kind="road", path=path, **keys)
    return BuiltRoads(surveyor, [drawn_way(road, lay_drawn_road(road, surveyor, None, {}))])


def between_waypoints(surveyor, plan):
    places, ways = np.array([fix_waypoint(surveyor, one, JUNCTION) for one in plan.waypoints]), []
    lines = [follow_waypoints(plan.line(n), plan.waypoints[ends], places[ends]) for n, ends in enumerate(plan.ends)]
    for n, ends in enumerate(plan.ends):
        near, room = [lines[n], *lines[:n], *lines[n + 1 :]], surveyor.earthworks.whole
        stations = build_stretch(surveyor, room, near, places[ends], np.full(2, JUNCTION), [])
        assert np.allclose(stations[[0, -1], :3], places[ends])
        ways.append(Way(stations, 2.0, "gravel", COUNTRY, ""))
    return BuiltRoads(surveyor, ways)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_routed_road_climbs_a_mountainside_by_switchbacks_and_slabs(seed):
    ground = 20 + 0.5 * Z + hills(seed, 2.5, 9)
    roads = drawn(surveyor_of(ground), [[100, 15], [100, 185]], routed=True, grade=0.12)
    stations = roads.ways[0].stations
    assert np.abs(np.diff(stations[:, 2]) / np.diff(chainage(stations))).max() <= 0.12
    assert np.mean(np.abs(stations[:, 2] - ground[*np.rint(stations[:, 1::-1]).astype(int).T]) <= 4) >= 0.95
    assert roads.share_within(4) >= 0.95 and roads.unwalked() == []
    assert roads.where("slab").any(axis=0)[roads.built == ROAD].mean() < 0.3, "the rest is gravel"


@pytest.mark.parametrize("seed", SEEDS)
def test_stretches_that_are_built_apart_meet_and_can_be_walked_over_cliffs_and_a_torrent(seed):
    ground = 40 + 0.22 * Z + hills(seed, 6, 14)
    ground += 9 * scipy.special.expit(1.5 * (Z + hills(seed + 100, 14, 16) - 120))
    course = np.abs(X - 70 - 14 * np.sin(Z / 19 + seed))
    levels = np.minimum.accumulate(np.where(course < 1, ground, np.inf).min(axis=1)[::-1])[::-1, None] // 2 * 2 - 1
    ground = np.where(course < 2, levels - 1, np.minimum(ground, levels + 0.9 * course))
    surveyor = surveyor_of(ground, np.where(course < 2, levels, np.nan))
    planned = np.array([(120, 90, 16), (20, 30, 16), (40, 180, 16), (180, 180, 16)], float)
    ends = np.array([(0, 1), (0, 2), (0, 3)])
    roads = between_waypoints(surveyor, RoadPlan(planned, ends, planned[ends.ravel(), :2], np.arange(0, 8, 2)))
    assert roads.unwalked() == [] and roads.share_within(4) >= 0.95 and (roads.built == BRIDGE).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_roads_that_are_planned_on_a_mountain_never_cross_and_can_be_walked(seed):
    ground = (0.8 * (Z - 30) + hills(seed, 14, 13) + 20).clip(8, 175)
    surveyor, coarse = surveyor_of(ground), ground[8::16, 8::16]
    stops = np.array([(40, 20, 16), (160, 60, 16), (60, 110, 16), (130, 175, 16)], float)
    plan = plan_roads(CoarseLand(coarse / (0.16 * 16), land_costs(coarse, 16), 16), stops)
    roads = between_waypoints(surveyor, plan)
    for one, other in itertools.combinations((way.stations for way in roads.ways), 2):
        touching = scipy.spatial.distance.cdist(one[:, :2], other[:, :2]) < 2
        assert np.abs(one[:, None, 2] - other[:, 2])[touching].max(initial=0) < 1, "one passes over the other"
    assert roads.unwalked() == []


@pytest.mark.parametrize("east", [0, 25, 60])
def test_a_road_that_is_too_steep_for_slabs_climbs_by_stairs_that_face_uphill(east):
    line = resample_line(np.array([(50.0, 50), (50 + east, 110)]), 2)
    stations = np.column_stack([line, 20 + BY_STAIRS * chainage(line), np.zeros(len(line))])
    roads = BuiltRoads(surveyor_of(20 + 0.8 * (Z - 50).clip(0)), [Way(stations, 2.0, "gravel", COUNTRY, "")])
    tread = treads(roads.ground, roads.built)
    assert roads.unwalked() == [] and np.array_equal(roads.where("stairs").any(axis=0), tread >= STAIRS)
    facings = {TREADS[number] for number in tread[tread >= STAIRS]}
    assert facings and facings <= {"stairs[facing=south]", "stairs[facing=east]"}


@pytest.mark.parametrize("slant", [0, 17, 35, 50, 70])
def test_a_wide_river_gets_piers_railings_lamps_and_room_for_a_boat(slant):
    apart, drop = np.abs(X - 100), 101 + slant // 3 < Z
    surface = np.where(apart <= 14, 20.0 - drop, np.nan)  # with a small fall at the bridge's side
    roads = drawn(
        surveyor_of(np.where(apart <= 14, 15, 21), surface), [[30, 100 - slant], [170, 100 + slant]], grade=0.2
    )
    (bridge,), wet = bridges_of(roads.ways[0]), roads.water >= 0
    in_water = ~roads.where("water")[16:20].all(axis=0) & wet
    assert in_water.any() == bool(len(bridge.piers)) == (slant > 0), "where the fall runs along it, it is one span"
    assert (in_water <= (roads.built == BRIDGE)).all()
    assert not in_water[np.abs(Z - 101.5 - slant // 3) < 2].any(), "no pier disturbs the fall"
    afloat = wet & ~in_water & roads.where("air")[21:24].all(axis=0)
    channels = scipy.ndimage.label(scipy.ndimage.binary_erosion(afloat, np.ones((3, 3)), border_value=1))[0]
    assert channels[0, 100] == channels[-1, 100] != 0
    railings = (roads.where("fence") | roads.where("wall")).any(axis=0)
    assert scipy.ndimage.label(railings)[1] == 2 and roads.where("lantern").sum() >= 4
    assert roads.unwalked() == []


def test_a_dry_gorge_gets_a_viaduct_and_no_embankment():
    ground = np.where(np.abs(X - 100 + hills(1, 2, 20)) < 9, 20, 45)
    roads = drawn(surveyor_of(ground), [[40, 90], [160, 110]], routed=True)
    stations = roads.ways[0].stations
    assert np.abs(stations[:, 2] - 45).max() < 4 and {SPAN, PIER} <= set(stations[:, 3])
    assert np.median(roads.heights[(roads.built == BRIDGE) & (ground == 20)]) < 25 and roads.unwalked() == []


@pytest.mark.parametrize("routed", [False, True])
def test_a_road_has_its_drawn_heights_and_widths(routed):
    path, ground = [[20, 100], [80, 100], [130, 100], [180, 100]], 30 + hills(2, 0.5, 20)
    keys = {"heights": [None, 33, 27, None], "widths": [2, 10, None, 4]}
    roads = drawn(surveyor_of(ground), path, routed=routed, grade=0.2, **keys)
    assert [roads.heights[100, x] for x in (80, 130)] == pytest.approx([33, 27], abs=0.2)
    assert (roads.built == ROAD).sum(axis=0)[[24, 50, 80, 130, 176]] == pytest.approx([2.5, 6, 10, 7, 4.2], abs=1.2)
    assert routed or roads.heights[100, 95] == pytest.approx(31.2, abs=0.1), "an even grade between the two"
    assert roads.unwalked() == []
    with pytest.raises(InputError, match=r"cannot lie at 27 m at \[130, 100\]"):
        drawn(surveyor_of(ground), path, heights=[None, 40, 27, None])


def test_a_routed_road_shares_the_line_of_an_earlier_one_through_a_defile():
    ground = 20 + 0.08 * X + 1.5 * (np.abs(Z - 100) - 3 - 0.8 * (np.abs(X - 100) - 40).clip(0)).clip(0, 60)
    surveyor, laid = surveyor_of(ground), {}
    for z in 85, 115:
        road = Road(kind="road", path=[[10, z], [190, z]], routed=True)
        laid[drawn_way(road, lay_drawn_road(road, surveyor, None, laid))] = road
    roads = BuiltRoads(surveyor, list(laid))
    assert (roads.built[:, 70:130] == ROAD).sum(axis=0).max() <= 5, "one road, of four cells"
    assert roads.unwalked() == [] and roads.share_within(4) >= 0.95


@pytest.mark.slow
def test_a_road_that_a_site_holds_down_at_a_stream_can_be_walked(tmp_path):
    require((case := ROOT.parent / "shared" / "cases" / "sketches" / "ford.json").exists(), "needs ../shared")
    with bake(json.loads(case.read_text()), tmp_path / "world") as world:
        assert not any(unwalked(world)) and (world.read("drawn")[..., 0] > ROAD).any()
    assert check_world(tmp_path / "world") == []
