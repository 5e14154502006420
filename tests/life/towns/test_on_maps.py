"""Towns and their roads over HTTP, in the viewer's map, and in the static tiles."""

import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.api.running import Service
from tests.viewer.conftest import browser, visit
from worldbake import export
from worldbake_pipeline.pictures.preview import render
from worldbake_pipeline.pictures.web_maps import place_on_web_map
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE, BUILT, ROAD, STRUCTURE

__all__ = ["browser", "visit"]
pytestmark = pytest.mark.slow


def test_the_map_names_each_town_in_plain_text_and_its_roads_are_those_built(settled, visit, tmp_path):
    shutil.copytree(settled.path, tmp_path / "worlds" / "settled", ignore=shutil.ignore_patterns("bake-cache"))
    with Service(tmp_path, "--no-worker") as service:
        page = visit.open(service, world="settled", zoom=1)
        expect(page.locator(".town")).to_have_count(len(settled.towns))
        assert sorted(page.locator(".town").all_text_contents()) == sorted(town["name"] for town in settled.towns)
        assert page.locator(".town span *").count() == 0
        shown = visit.picture()
        page.get_by_label("Towns").uncheck()
        expect(page.locator(".town")).to_have_count(0)
        assert (visit.picture() != shown).any() and visit.address["towns"] == "hidden"
        roads = service.http.get("/v1/worlds/settled/roads").json()["features"]
        style = service.http.get("/v1/worlds/settled/style.json").json()
        assert len(service.http.get(style["sources"]["towns"]["data"]).json()["features"]) == len(settled.towns)
    x, z = np.rint(np.vstack([road["geometry"]["coordinates"] for road in roads])).astype(int).T
    built = settled.read("drawn")[z, x, BUILT]
    assert all(road["properties"]["baked"] for road in roads) and ((built >= ROAD) & (built <= BRIDGE)).all()


def test_static_tiles_have_the_towns_in_their_window_where_the_tiles_have_them(settled, tmp_path):
    town = settled.towns[0]
    folder = export(settled, "tiles", tmp_path / "out", window=(town["x"] - 16, town["z"] - 16, 32, 32), to_scale=True)
    style, towns, roads = (
        json.loads((folder / name).read_text()) for name in ("style.json", "towns.geojson", "roads.geojson")
    )
    (shown,), place = towns["features"], place_on_web_map(settled.size, settled.cell_size, True)
    assert shown["properties"] == town and roads["features"]
    assert shown["geometry"]["coordinates"] == pytest.approx(place.position(town["x"], town["z"]), abs=1e-8)
    assert [style["sources"][layer["source"]].get("data") for layer in style["layers"][1:]] == [
        "roads.geojson",
        "towns.geojson",
    ]


def test_a_preview_shows_roofs_and_bridges(settled):
    picture, built = render(settled).astype(int), settled.read("drawn")[..., BUILT]
    over_water = picture[(built == BRIDGE) & (settled.read("water_kind") != DRY)]
    assert np.mean(over_water[:, 2] > over_water[:, 0] + 25) < 0.1, "a deck is not blue"
    roofs = picture[built == STRUCTURE]
    assert np.mean(roofs[:, 1] > roofs[:, 0] + 10) < 0.3, "nor is a town as green as its grass"
