import shutil

import numpy as np
import pytest
import scipy
from playwright.sync_api import expect

from worldbake_pipeline.hydrology.kinds import RIVER, SEA
from worldbake_pipeline.store.layers import MAPS


def test_it_opens_on_the_latest_world(visit, service, island):
    shutil.copytree(island.path, service.data / "worlds" / "later", copy_function=shutil.copyfile)
    visit.open(service)
    assert (visit.address["view"], visit.address["world"]) == ("map", "later")


def test_each_layer_has_its_own_picture_and_a_legend(visit, service):
    page, pictures = visit.open(service, world="island"), {}
    assert page.get_by_label("Layer").locator("option").count() == 1 + len(MAPS)
    for layer in ("relief", *MAPS):
        page.get_by_label("Layer").select_option(layer)
        visit.settle()
        assert page.get_by_label("Legend").inner_text().strip()
        pictures[layer] = page.locator("canvas.leaflet-tile").first.evaluate("tile => tile.toDataURL()")
    assert len({pictures[layer] for layer in ("relief", "height", "water_kind", "normal", "splat", "vegetation")}) == 6
    assert len({pictures[layer] for layer in ("biome", "plants", "temperature")}) == 3
    for layer, word in (("biome", "rainforest"), ("plants", "great oak"), ("temperature", "30 °C")):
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
    assert facts["Water"] == "river" and facts["Biome"] == "river"
    near = np.hypot(x - x[node], z - z[node]) <= 2
    assert np.isclose(float(facts["Discharge"].split()[0]), rivers["discharge"][near], rtol=0.01).any()


def test_the_url_brings_the_view_back(visit, service):
    page = visit.open(service, world="island")
    plain, first = visit.picture(), visit.address
    page.get_by_label("Rivers").check()
    page.get_by_label("Lakes").check()
    page.get_by_label("Deltas").check()
    page.wait_for_function("() => document.querySelector('.leaflet-overlay-pane canvas')")
    assert (visit.picture() != plain).any()
    page.get_by_label("Layer").select_option("height")
    page.get_by_role("application").focus()
    page.keyboard.press("+")
    page.keyboard.press("ArrowRight")
    page.wait_for_function("x => new URLSearchParams(location.hash).get('x') > x", arg=float(first["x"]))
    before = visit.address
    assert float(before["zoom"]) == float(first["zoom"]) + 1
    page.reload()
    visit.settle()
    assert visit.address == before
    expect(page.get_by_label("Layer")).to_have_value("height")
    expect(page.get_by_label("Deltas")).to_be_checked()


def test_the_terrain_has_land_and_water_where_the_world_does(visit, service, island):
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
