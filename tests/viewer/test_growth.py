"""A partly baked world in the viewer. Its north-west region and its two eastern ones are not baked."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.api.running import until
from tests.viewer.visiting import copy_world

pytestmark = pytest.mark.slow

NEAR = {"view": "voxels", "range": 2, "horizon": 0}


def baked(service, name):
    return [region[:2] for region in service.http.get(f"/v1/worlds/{name}").json()["baked"]]


def finished_picture(visit):
    """Tiles fade in after they have loaded."""
    visit.page.wait_for_function(
        "() => [...document.querySelectorAll('.leaflet-tile')].every((tile) => tile.style.opacity === '1')", polling=30
    )
    return visit.picture()


def test_the_map_shows_unbaked_land_and_grows_an_area_that_is_dragged_out(visit, service, partial_island):
    copy_world(partial_island, service, "dragged")
    page = visit.open(service, world="dragged", x=512, z=256, zoom=2)  # a pixel is a cell
    before = finished_picture(visit)
    assert before[:100, 140:].std(axis=(0, 1)).min() > 1, "the planned land has its relief"
    box = page.locator("main").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.click(x + 30, y + 60)
    expect(page.get_by_label("Cell")).to_contain_text("not baked yet")
    page.locator("summary", has_text="Grow").click()
    page.get_by_role("button", name="Choose on the map").click()
    page.mouse.move(x - 30, y + 60)
    page.mouse.down()
    page.mouse.move(x + 30, y + 90)
    page.mouse.up()
    expect(page.get_by_label("Area")).to_have_value("256, 256, 445, 211")
    expect(page.get_by_text("1 region to bake")).to_be_visible()
    page.get_by_role("button", name="Grow", exact=True).click()
    expect(page.get_by_text("Nothing is left to bake there.")).to_be_visible()
    visit.settle()
    assert baked(service, "dragged") == [[256, 0], [0, 256], [256, 256], [512, 256]]
    change = np.abs(finished_picture(visit) - before).mean(axis=2)
    assert change[140:, 140:].mean() > 10 and change[:100, :100].max() == 0
    page.get_by_label("Layer").select_option("plants")  # the backdrop lacks it, and no tile may be refused
    visit.settle()


def test_a_walker_starts_at_the_spawn(visit, service, island):
    visit.open(service, world="island")
    page = visit.open(service, **visit.address | NEAR | {"walk": 1})
    x, y, z = island.spawn
    expect(page.get_by_label("Figures")).to_contain_text(f"{x}, {y + 1}, {z}")  # the eye


def test_the_world_grows_ahead_of_the_camera(visit, service, partial_island):
    copy_world(partial_island, service, "ahead")
    page = visit.open(service, **NEAR, world="ahead", x=100, z=60, pitch=-60, grow=0)
    assert visit.facts("Figures")["Chunks held"] == "0" and len(baked(service, "ahead")) == 3
    page.get_by_label("Grow ahead").check()
    expect(page.locator("#facts")).to_contain_text(f"revision {partial_island.revision + 1}")
    expect(page.get_by_label("Figures")).not_to_contain_text("Chunks held0")
    assert baked(service, "ahead") == [[0, 0], [256, 0], [0, 256], [256, 256]]
    page.keyboard.down("KeyD")
    visit.until_address("x", "value > 140")
    page.keyboard.up("KeyD")
    until(lambda: [512, 0] in baked(service, "ahead"))
