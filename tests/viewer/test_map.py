import re
import shutil

import numpy as np
import pytest
import scipy
from playwright.sync_api import expect

from tests.api.running import until
from tests.viewer.visiting import copy_world
from worldbake import bake
from worldbake_pipeline.pictures.relief import DEEP_SEA, FRESH, SHALLOW_SEA
from worldbake_pipeline.store.format.layers import MAPS
from worldbake_pipeline.terrain.hydrology.water_kinds import RIVER, SEA

pytestmark = pytest.mark.slow


def test_it_opens_on_the_latest_world(visit, service, island):
    shutil.copytree(island.path, service.data / "worlds" / "later", copy_function=shutil.copyfile)
    visit.open(service)
    assert (visit.address["view"], visit.address["world"]) == ("map", "later")


def test_each_layer_has_its_own_picture_and_a_legend(visit, service):
    page, pictures = visit.open(service, world="island", zoom=0), {}
    assert page.get_by_label("Layer").locator("option").count() == 1 + len(MAPS)
    for name, colour in {"lake, river": FRESH, "shallow sea": SHALLOW_SEA, "deep sea": DEEP_SEA}.items():
        expect(page.get_by_label("Legend").get_by_text(name).locator("i")).to_have_css(
            "background-color", f"rgb{colour}"
        )
    for layer in ("relief", *MAPS):
        page.get_by_label("Layer").select_option(layer)
        visit.settle()
        assert page.get_by_label("Legend").inner_text().strip()
        pictures[layer] = page.locator("canvas.leaflet-tile").first.evaluate("tile => tile.toDataURL()")
    assert len({pictures[layer] for layer in ("relief", "height", "water_kind", "normal", "splat", "vegetation")}) == 6
    assert len({pictures[layer] for layer in ("biome", "plants", "temperature")}) == 3
    for layer, word in (
        ("biome", "rainforest"),
        ("plants", "great oak"),
        ("temperature", "30 °C"),
        ("drawn", "bridge"),
    ):
        page.get_by_label("Layer").select_option(layer)
        expect(page.get_by_label("Legend")).to_contain_text(word)


def test_a_click_gives_the_cells_own_values(visit, service, island):
    rivers, kinds = island.rivers, island.read("water_kind")
    x, z = (np.rint(rivers[axis]).astype(int) for axis in "xz")
    node = np.argmax(rivers["discharge"] * (kinds[z, x] == RIVER))
    page = visit.open(service, world="island", x=x[node] - 2, z=z[node], zoom=99)
    box = page.locator("main").bounding_box()
    page.mouse.click(box["width"] / 2 + 2 * 32, box["y"] + box["height"] / 2)  # a cell is 32 pixels at the last zoom
    expect(page.get_by_role("heading", name=f"x {x[node]}, z {z[node]}")).to_be_visible()
    facts = visit.facts("Cell")
    assert float(facts["Height"][:-2]) == pytest.approx(island.read("height")[z[node], x[node]], abs=0.051)
    assert facts["Water"] == "river" and facts["Biome"] == "river" and facts["Material"] in ("sand", "mud", "gravel")
    near = np.hypot(x - x[node], z - z[node]) <= 2
    assert np.isclose(float(facts["Discharge"].split()[0]), rivers["discharge"][near], rtol=0.01).any()

    page.get_by_label("Layer").select_option("current")
    expect(page.get_by_label("Cell")).to_contain_text(re.compile(r"Current[\d.]+ m/s (north|south|east|west)"))
    page.get_by_label("Layer").select_option("sediment")
    expect(page.get_by_label("Cell")).to_contain_text(f"Sediment{island.read('sediment')[z[node], x[node]]} cm")


def test_a_rivers_hover_gives_the_surface_under_the_pointer(visit, service):
    reaches = service.http.get("/v1/worlds/island/rivers").json()["features"]
    reach = max(reaches, key=lambda one: np.ptp(one["properties"]["along"]["surface"][1:-1] or [0]))
    (x, z), surface = reach["geometry"]["coordinates"][1], reach["properties"]["along"]["surface"][1]
    page = visit.open(service, world="island", x=x, z=z, zoom=5, overlays="rivers")
    page.wait_for_function("() => document.querySelector('.leaflet-overlay-pane canvas')")
    page.get_by_role("application").hover()
    shown = re.search(r"Surface\s+([\d.]+) m", page.get_by_role("tooltip").inner_text())
    assert float(shown[1]) == pytest.approx(surface, abs=0.051) != reach["properties"]["surface"]


def test_on_a_phone_the_cell_leaves_the_legend_clear(visit, service):
    visit.page.set_viewport_size({"width": 390, "height": 700})
    page = visit.open(service, world="island")
    page.get_by_role("application").click()
    expect(page.get_by_role("link", name="Fly here")).to_be_visible()
    legend, cell = (page.get_by_label(name).bounding_box() for name in ("Legend", "Cell"))
    assert legend["y"] + legend["height"] < cell["y"] and page.evaluate("document.body.scrollWidth") == 390
    expect(page.get_by_label("Legend")).to_contain_text("molten")


def test_failed_tiles_are_tried_again(visit, service):
    visit.refusals.add(503)
    visit.page.route("**/tiles/**", lambda route: route.fulfill(status=503, json={"detail": "Restarting."}))
    page = visit.go(service, world="island", zoom=0)
    expect(page.locator("#trouble")).to_contain_text("Restarting.")
    page.unroute("**/tiles/**")
    visit.settle()
    expect(page.locator("#trouble")).to_be_hidden()
    until(lambda: visit.picture().std(axis=(0, 1)).min() > 10, seconds=30)  # tiles fade in


def test_the_page_follows_a_world_that_is_deleted_and_baked_again(visit, service, island):
    copy_world(island, service, "brief")
    visit.page.route("**/drafts", lambda route: None)  # never answered: the form is only passed through
    page = visit.open(service, world="brief", zoom=0)
    visit.refusals.add(404)
    service.http.delete("/v1/worlds/brief")
    expect(page.locator("#notice")).to_contain_text("There is no world called brief.")
    expect(page.get_by_role("application")).to_have_count(0)
    bake("island", service.data / "worlds" / "brief", overrides={"size": 64}).close()
    expect(page.locator("#facts")).to_contain_text("64 × 64")
    expect(page.get_by_label("Open world")).to_have_value("brief")
    expect(page.get_by_label("Layer")).to_be_visible()
    expect(page.locator("#notice")).to_be_hidden()

    visit.switch_to("World")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete this world").click()
    expect(page.get_by_label("Layer")).to_be_visible()
    expect(page.locator("#notice")).to_be_hidden()
    expect(page.get_by_label("Open world")).not_to_contain_text("brief")


def test_the_url_brings_the_view_back(visit, service):
    page = visit.open(service, world="island")
    plain, first = visit.picture(), visit.address
    page.get_by_label("Rivers").check()
    page.get_by_label("Lakes").check()
    page.get_by_label("Deltas").check()
    until(lambda: (visit.picture() != plain).any(axis=2).mean() > 0.02)  # more than the spawn's dot
    page.get_by_label("Layer").select_option("height")
    page.get_by_role("application").focus()
    page.keyboard.press("+")
    page.keyboard.press("ArrowRight")
    page.wait_for_function("x => new URLSearchParams(location.hash).get('x') > x", arg=351)
    before = visit.address
    assert float(before["zoom"]) == float(first["zoom"]) + 1
    page.reload()
    visit.settle()
    assert visit.address == before
    expect(page.get_by_label("Layer")).to_have_value("height")
    expect(page.get_by_label("Deltas")).to_be_checked()
    visit.switch_to("World")
    visit.switch_to("Map")
    assert visit.address == before

    visit.open(service, world="island", x=-40, z=500, zoom=4)
    assert (visit.address["x"], visit.address["z"]) == ("-40", "500")


def test_a_close_terrain_link_opens_the_view_that_it_was_made_from(visit, service):
    with bake("island", service.data / "worlds" / "islet", overrides={"size": 128}) as islet:
        z, x = np.unravel_index(np.argmax(islet.read("height")), islet.size)
    visit.page.set_viewport_size({"width": 400, "height": 400})
    page = visit.open(service, view="terrain", world="islet", x=x, y=-20, z=z, distance=40, pitch=-50, trees=0)
    page.get_by_role("application").press("+")
    visit.until_address("distance", "value !== 40")
    visit.settle()
    address, picture = visit.address, visit.picture(120)
    page.reload()
    visit.settle()
    assert np.abs(visit.picture(120) - picture).mean() < 1 and visit.address == address


def test_a_mountain_that_the_terrain_camera_meets_is_not_cut_open(visit, service, tmp_path):
    z, x = np.indices((256, 256))
    cone = np.maximum(400 - 8 * np.hypot(x - 128, z - 190), -5)  # snow and rock, in a sea
    np.save(tmp_path / "cone.npy", cone.astype(np.float32))
    keys = {"voxels.bare": True, "landscape.spacing": 1, "landscape.blockout": False}
    bake(tmp_path / "cone.npy", service.data / "worlds" / "cone", overrides=keys).close()
    visit.page.set_viewport_size({"width": 400, "height": 400})
    visit.open(service, view="terrain", world="cone", x=128, y=0, z=0, distance=220, pitch=-2, trees=0)
    red, _, blue = visit.picture(200).transpose(2, 0, 1)
    assert np.mean(blue > red + 50) < 0.01


def test_the_terrain_has_land_and_water_where_the_world_does(visit, service, island):
    visit.page.set_viewport_size({"width": 300, "height": 480})

    def colour_over(cell):
        z, x = np.unravel_index(cell, island.size[::-1])
        visit.open(service, view="terrain", world="island", x=x, z=z, distance=60, pitch=-89)
        return visit.picture(8).mean(axis=(0, 1))

    kinds = island.read("water_kind")
    red, _, blue = colour_over(np.argmin(np.where(kinds == SEA, island.read("height"), np.inf)))
    assert blue > red + 40
    trees, trunks = island.instances(), np.zeros(kinds.shape)
    trunks[trees["z"], trees["x"]] = island.read("biome")[trees["z"], trees["x"]] == island.biomes.index("forest")
    _, green, blue = colour_over(np.argmax(scipy.ndimage.uniform_filter(trunks, 24)))
    assert green > blue
    for layer in ("height", "normal", "splat"):
        assert any(f"/tiles/{layer}/" in url for url in visit.requests)
    wooded = visit.picture()
    visit.page.get_by_label("Trees").uncheck()
    visit.settle()
    assert (np.abs(visit.picture() - wooded).max(axis=2) > 10).mean() > 0.1
