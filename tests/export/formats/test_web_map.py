"""What MapLibre makes of the service's style and of a static tree, and the GeoJSON that goes over them."""

import io
import json
import mimetypes
import shutil
from urllib.parse import quote, urlsplit

import numpy as np
import pytest
import shapely
from fastapi.testclient import TestClient
from playwright.sync_api import sync_playwright

from tests.export.conftest import FEATURES
from tests.export.reading import node_module, picture
from tests.support import chromium
from tests.viewer.conftest import FLAGS
from worldbake import export
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.pictures.web_maps import EQUATOR, place_on_web_map

pytestmark = pytest.mark.slow

BASE = "http://127.0.0.1"  # nothing listens: the test answers each of the page's requests itself
PAGE = '<body style="margin: 0"><div id="map" style="width: 320px; height: 200px"></div>'
SHOW = """async ([style, places]) => {
  const { Map, LngLat } = await import("/maplibre-gl.mjs");
  window.map = new Map({ container: "map", style, attributionControl: false, fadeDuration: 0 });
  await new Promise((done, fail) => map.once("idle", done).on("error", ({ error }) => fail(error)));
  const metres = new LngLat(...places[0]).distanceTo(new LngLat(...places[1]));
  return [places.map((place) => map.queryTerrainElevation(place)), metres];
}"""
FLATTEN = (
    "() => new Promise((done) => map.setTerrain({ source: 'ground', exaggeration: 0 }).once('idle', () => done()))"
)


@pytest.fixture(scope="module")
def client(town, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    shutil.copytree(town.path, data / "worlds" / "town")
    with TestClient(create_app(load_settings(data=data)), base_url=f"{BASE}/v1/worlds/town") as client:
        yield client


def test_maplibre_draws_relief_at_its_true_scale(town, client, tmp_path):
    dist, heights = node_module("maplibre-gl") / "dist", town.read("height")
    program = chromium()

    def answer(route):
        if (path := urlsplit(route.request.url).path).startswith("/v1/"):
            response = client.get(route.request.url)
            return route.fulfill(status=response.status_code, body=response.content)
        body = PAGE if path == "/" else (dist / path[1:]).read_bytes()
        return route.fulfill(body=body, content_type="text/html" if path == "/" else mimetypes.types_map[".js"])

    peak = np.unravel_index(heights.argmax(), heights.shape)
    z, x = np.array([peak, (150, 250), (200, 90)]).T
    places = np.column_stack(place_on_web_map(town.size, 2.5, True).position(x, z)).tolist()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        page = browser.new_page(viewport={"width": 320, "height": 200})
        page.context.route("**/*", answer)
        page.goto(BASE)
        elevations, metres = page.evaluate(SHOW, [f"{BASE}/v1/worlds/town/style.json", places])
        raised = picture(io.BytesIO(page.screenshot(path=tmp_path / "relief.png")))
        page.evaluate(FLATTEN)
        flat = picture(io.BytesIO(page.screenshot()))
    assert np.abs(elevations - heights[z, x]).max() < 0.1 * heights.max()
    assert metres == pytest.approx(2.5 * np.hypot(x[0] - x[1], z[0] - z[1]), rel=0.005)
    assert np.mean(np.abs(raised.astype(int) - flat).max(axis=2) > 24) > 0.08, "the relief moves much of the picture"


def test_a_tree_to_scale_holds_what_the_service_sends(town, client, tmp_path):
    out = export(town, "tiles", tmp_path / "cdn", window=(256, 0, 20, 20), url="https://cdn.example", to_scale=True)
    ground, served = (
        style["sources"]["ground"]
        for style in (json.loads((out / "style.json").read_text()), client.get("style.json").json())
    )
    assert ground["tiles"] == ["https://cdn.example/tiles/terrarium/{z}/{x}/{y}.png"]
    assert (ground["minzoom"], ground["maxzoom"]) == (served["minzoom"], served["maxzoom"]) == (14, 15)
    tiles = sorted((out / "tiles" / "terrarium").rglob("*.png"))
    for path, plain in zip(tiles, ("0/0/0", "1/1/0"), strict=True):
        sent = client.get(quote(path.relative_to(out).as_posix()), params={"to_scale": True}).content
        assert path.read_bytes() == sent == client.get(f"tiles/terrarium/{plain}.png").content
    for outside in ("0/0/0", "14/0/0", "-1/0/0", "99/0/0"):
        assert client.get(f"tiles/terrarium/{outside}.png?to_scale=true").status_code == 404


@pytest.mark.parametrize(("size", "cell_size"), [((16, 16), 1), ((701, 467), 0.3), ((3601, 3601), 30), ((99, 9000), 7)])
def test_to_scale_a_cell_is_as_wide_as_it_really_is(size, cell_size):
    (west, east), (latitude, _) = place_on_web_map(size, cell_size, True).position(
        np.arange(2), np.full(2, size[1] / 2)
    )
    assert (east - west) / 360 * EQUATOR * np.cos(np.radians(latitude)) == pytest.approx(cell_size, rel=0.01)


@pytest.mark.parametrize("route", ["lakes", "lakes?coordinates=map", "lakes?coordinates=to_scale", "features"])
def test_outer_rings_run_anticlockwise(client, route):
    shapes = [shapely.geometry.shape(feature["geometry"]) for feature in client.get(route).json()["features"]]
    polygons = [part for part in shapely.get_parts(shapes) if part.geom_type == "Polygon"]
    assert polygons and all(polygon.equals_exact(shapely.orient_polygons(polygon), 0) for polygon in polygons)


def test_an_outline_that_was_turned_reads_back_as_it_was_drawn(client, tmp_path):
    response = client.get("features")
    assert response.json()["features"][2]["geometry"]["coordinates"][0][:-1] != FEATURES[2]["outline"]
    (file := tmp_path / "own.geojson").write_bytes(response.content)
    assert list(map(list, load_recipe({"features": [{"file": file}]}).features[2].outline)) == FEATURES[2]["outline"]
