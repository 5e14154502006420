"""`check` holds a real place to its survey, and blames nothing that the user asked for."""

import numpy as np
import pytest

from tests.elevation.samples import baked, raster
from worldbake import Step, bake, fluids, grow, open_world, run_weather
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.terrain.hydrology import network, shores

pytestmark = pytest.mark.slow

Z, X = np.indices((64, 300))
VALLEY = 500 + 6.0 * np.abs(Z - 32) - 0.2 * X


@pytest.fixture
def valley(tmp_path):
    return raster(tmp_path / "a.tif", VALLEY)


def shifted_rivers(monkeypatch, metres):
    surface = network.incised_surface
    monkeypatch.setattr(network, "incised_surface", lambda *arguments: surface(*arguments) + metres)
    monkeypatch.setattr(network, "lowest_surfaces", lambda *_: np.float32(-np.inf))


def shifted_ground(monkeypatch, metres):
    fill = shores._fill_water
    monkeypatch.setattr(shores, "_fill_water", lambda ground, *others: fill(ground + np.float32(metres), *others))


@pytest.mark.parametrize(
    ("fault", "metres", "line"),
    [
        (shifted_rivers, -60, "a bed is cut deeper than the survey could have missed: at x="),
        (shifted_rivers, 70, "a river runs above its survey: at x="),
        (shifted_ground, -15, "dry ground is cut below its survey: at x="),
        (shifted_ground, 15, "ground is raised above its survey: at x="),
    ],
)
def test_a_bake_that_moves_surveyed_ground_fails(tmp_path, monkeypatch, valley, fault, metres, line):
    fault(monkeypatch, metres)
    bake(valley, tmp_path / "world", overrides={"voxels.bare": True, "datum": 300}, workers=1)
    assert any(found.startswith(line) for found in check_world(tmp_path / "world"))


def test_growth_edits_weather_and_features_are_not_blamed(tmp_path, valley):
    site = {"kind": "site", "at": [60, 12], "radius": 9, "height": 700}
    path = bake(valley, tmp_path / "world", overrides={"features": [site], "region_size": 256}, area=(0, 0, 9, 9)).path
    assert len(open_world(path).manifest.regions) == 1 and check_world(path) == []
    fluids.edit(path, [{"x": 200, "y": 3, "z": 5, "size": [4, 200, 4], "block": "air"}])
    run_weather(path)
    world = grow(path, "all", workers=1)
    moved = world.read("height") - VALLEY
    assert world.manifest.ground_limits and moved[12, 60] > 50 and moved[6, 201] < -50
    assert check_world(path) == []


def test_ground_that_is_moved_on_purpose_has_no_limits(tmp_path, valley):
    assert baked(valley, tmp_path, ground__plains=1).manifest.ground_limits is None
    step = Step(
        "sink", lambda window, maps: {"height": maps["height"] - 4}, reads=["height"], writes=["height"], after="erode"
    )
    assert bake(valley, tmp_path / "other", steps=[step]).manifest.ground_limits is None
