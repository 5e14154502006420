"""Drawing features over the draft and over the map."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from worldbake import bake, open_world
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.recipe.features.landforms import Peak
from worldbake_pipeline.terrain.reshaping.extent import reach_of

pytestmark = pytest.mark.slow


class Pen:
    """The pointer over a sketch, in the cells of a map of `size`."""

    def __init__(self, page, size):
        self.page, self.size, self.sketch = page, size, page.locator("svg.sketch")
        self.features = self.sketch.locator("[data-feature]")

    def at(self, x, z):
        box, (width, depth) = self.sketch.bounding_box(), self.size
        return box["x"] + (x + 0.5) / width * box["width"], box["y"] + (z + 0.5) / depth * box["height"]

    def draw(self, kind, *points):
        count = self.features.count()
        self.page.get_by_role("group", name="Draw").get_by_role("button", name=kind).click()
        for point in points:
            self.page.mouse.click(*self.at(*point))
        if len(points) > 1:
            self.page.keyboard.press("Enter")
        expect(self.features).to_have_count(count + 1)

    def set(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)
        self.page.keyboard.press("Tab")

    @property
    def drawn(self):
        """The features that the bake form holds."""
        (form,) = self.page.evaluate("Object.values(localStorage).map(JSON.parse)")
        return dict(form["changes"])["features"]

    def drag(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=3)
        self.page.mouse.up()


@pytest.fixture
def plot(service, visit, request):
    """A small world of this test's own, with a drawn coast and a site."""
    visit.page.set_viewport_size({"width": 1120, "height": 760})
    site = {"kind": "site", "at": [100, 80], "radius": 5}
    land = {"kind": "land", "outline": [[25, 25], [215, 25], [215, 135], [25, 135]]}
    keys = {"size": [240, 160], "features": [land, site]}
    with bake("island", service.data / "worlds" / request.node.name[-20:], overrides=keys) as world:
        return world.path


def test_features_are_drawn_moved_and_deleted_and_then_drafted_and_baked(visit, service, plot):
    page = visit.open(service, view="map", world=plot.name, zoom=1)
    pen = Pen(page, (240, 160))
    page.get_by_text("Sketch", exact=True).click()
    expect(pen.features).to_have_count(2)
    pen.draw("road", (60, 60), (80, 50), (110, 50))
    corner = pen.at(0, 0)
    pen.drag((110, 50), (115, 60))
    assert pen.at(0, 0) == corner  # the map has not panned
    pen.draw("mound", (60, 100))
    expect(pen.features).to_have_count(4)
    page.keyboard.press("Delete")
    expect(pen.features).to_have_count(3)
    page.reload()
    expect(pen.features).to_have_count(3)

    page.get_by_role("link", name="See the draft, and bake").click()
    drawn = page.locator("canvas.draft:not(.stale)")
    before = drawn.evaluate("canvas => canvas.toDataURL()")
    page.get_by_label("Preset").select_option("alpine")  # it asks whether to discard the sketch, and is told no
    expect(page.get_by_label("Preset")).to_have_value(".own")
    keeps_land = page.get_by_label("Keep the land")
    expect(keeps_land).to_be_checked()
    page.get_by_label("Draw local landforms").uncheck()
    pen.draw("peak", (150, 60))
    expect(keeps_land).not_to_be_checked()
    pen.drag((150, 60), (170, 80))
    page.get_by_label("Height (m)").fill("30")
    with page.expect_response(lambda reply: "drafts" in reply.url and '"height":30' in reply.request.post_data):
        page.keyboard.press("Tab")
    assert drawn.evaluate("canvas => canvas.toDataURL()") != before

    with page.expect_response("**/v1/bakes") as submitted:
        page.get_by_role("button", name="Bake", exact=True).click()
    job = submitted.value.json()["request"]
    *_, road, peak = job["set"]["features"]
    assert job["keep_land"] is False
    assert (job["world"], road["path"], peak["at"]) == (plot.name, [[60, 60], [80, 50], [115, 60]], [170, 80])
    service.http.delete(f"/v1/jobs/{submitted.value.json()['id']}")
    with bake(job["recipe"], plot, overrides=job["set"]) as world:  # as a worker would
        heights = world.read("height")
    assert heights.max() == pytest.approx(30, rel=0.05)
    assert np.unravel_index(heights.argmax(), heights.shape) == pytest.approx((80, 170), abs=10)
    served = service.http.get(f"/v1/worlds/{plot.name}/features").json()["features"]
    assert [feature["properties"]["kind"] for feature in served] == ["land", "site", "road", "peak"]


def test_a_sketchs_faults_are_told_under_it_and_it_follows_a_resize_and_an_undo(visit, service, plot):
    page = visit.open(service, view="map", world=plot.name, zoom=1)
    pen, draft = Pen(page, (240, 160)), page.get_by_role("region", name="Draft")
    fault, drawn = draft.get_by_role("alert"), draft.locator("canvas:not(.stale)")
    page.get_by_text("Sketch", exact=True).click()
    expect(pen.features).to_have_count(2)
    visit.refusals.add(422)
    pen.draw("site", (8, 8))
    page.get_by_role("link", name="See the draft, and bake").click()
    expect(fault).to_have_text(re.compile(r"^The site at \[\d+, \d+\] lies mostly in water"))  # only a draft can tell
    page.get_by_label("Feature", exact=True).select_option("3. site")
    page.get_by_label("Radius (cells)").fill("5000")
    page.keyboard.press("Tab")
    expect(fault).to_have_text(re.compile(r"^The radius of feature 3 \(site\) should be less than"))
    expect(page.locator("[name=features]")).to_be_hidden()  # the form has not unfolded, and moved the draft

    for _ in range(2):
        page.get_by_role("button", name="Undo").click()
    expect(page.get_by_label("Changed keys")).to_be_hidden()
    expect(drawn).to_be_visible()
    expect(page.locator("main .fault:not(:empty)")).to_have_count(0)

    page.get_by_label("Size", exact=True).first.fill("180 × 120")
    expect(pen.sketch).to_have_attribute("viewBox", "-0.5 -0.5 180 120")
    site = pen.sketch.locator(".site .handle")
    expect(site).to_have_attribute("d", "M75,60h0")
    page.get_by_label("Feature", exact=True).select_option("2. site")
    pen.sketch.press("Shift+ArrowRight")
    expect(site).to_have_attribute("d", "M85,60h0")
    page.get_by_role("button", name="Reset size").click()
    expect(site).to_have_attribute("d", re.compile(r"^M113\.3\d*,80h0"))
    page.get_by_role("button", name="Undo").click()
    expect(site).to_have_attribute("d", "M100,80h0")


def open_sketch(visit, service, world, size=(240, 160)):
    page = visit.open(service, view="map", world=world.name, zoom=1)
    page.get_by_text("Sketch", exact=True).click()
    pen = Pen(page, size)
    expect(pen.sketch).to_be_visible()
    return page, pen


def test_a_points_values_stay_with_it_and_a_road_follows_its_site(visit, service, plot):
    page, pen = open_sketch(visit, service, plot)
    pen.draw("road", (50, 50), (70, 100), (102, 83))
    _, site, road = pen.drawn
    assert (site["name"], road["path"][-1], road["sites"]) == ("Site", [100, 80], [None, None, "Site"])
    page.mouse.click(*pen.at(70, 100))
    pen.set("Height here (m)", "6")
    pen.set("Width here (cells)", "7")
    pen.drag((60, 75), (45, 80))  # the middle of the first segment
    page.get_by_label("Point", exact=True).select_option(index=1)
    page.get_by_role("button", name="Remove point").click()
    page.get_by_label("Point", exact=True).select_option(index=2)
    pen.sketch.press("ArrowUp")
    page.get_by_role("button", name="Add point").click()
    road = pen.drawn[2]
    assert road["path"] == [[45, 80], [70, 99], [85, 89.5], [100, 80]]
    assert (road["heights"], road["widths"]) == ([None, 6, None, None], [None, 7, None, None])

    page.get_by_label("Feature", exact=True).select_option("2. site: Site")
    pen.set("Name", "Mill")
    pen.drag((100, 80), (120, 70))
    assert (pen.drawn[2]["path"][-1], pen.drawn[2]["sites"]) == ([120, 70], [None, None, None, "Mill"])
    loaded = load_recipe("island", {"size": [240, 160], "features": pen.drawn}).features[2]
    assert (loaded.path[-1], loaded.sites[-1], loaded.heights[1]) == ((120, 70), "Mill", 6)
    page.get_by_role("button", name="Delete").click()
    assert pen.drawn[1]["path"][-1] == [120, 70] and "sites" not in pen.drawn[1]


def test_every_kind_is_drawn_as_the_service_takes_it_and_local_on_a_baked_world(visit, service, plot):
    page, pen = open_sketch(visit, service, plot)
    pen.draw("plateau", (40, 40), (70, 40), (60, 65))
    pen.draw("valley", (90, 40), (110, 55))
    pen.draw("gorge", (40, 100), (60, 120))
    pen.draw("pass", (130, 45))
    pen.draw("peak", (190, 50))
    with open_world(plot) as world:
        assert pen.drawn[-1]["height"] > world.read("height")[50, 190]
    assert all(feature["local"] for feature in pen.drawn[2:])
    reach = reach_of(Peak(**pen.drawn[-1]), 1)
    expect(pen.sketch.locator(".peak .reach")).to_have_attribute("stroke-width", f"{2 * reach:g}")
    page.get_by_role("link", name="See the draft, and bake").click()
    expect(page.get_by_label("Keep the land")).to_be_checked()
    with page.expect_request("**/v1/bakes") as submitted:
        page.get_by_role("button", name="Bake", exact=True).click()
    assert submitted.value.post_data_json["keep_land"] is True
    service.http.delete(f"/v1/jobs/{submitted.value.response().json()['id']}")

    visit.switch_to("Map")
    page.get_by_label("Draw local landforms").uncheck()
    pen.draw("river", (150, 80), (150, 140))
    pen.draw("waterfall", (154, 100))
    pen.draw("zone", (170, 100), (200, 100), (190, 125))
    page.get_by_role("combobox", name="Land", exact=True).select_option("mesas")
    expect(pen.sketch.locator(".zone")).to_have_class(re.compile("shaping"))
    river, fall, zone = pen.drawn[-3:]
    assert "local" not in river and zone["land"] == "mesas" and fall["at"] == [150, 100]
    load_recipe("island", {"size": [240, 160], "features": pen.drawn})
    pen.drag((150, 100), (100, 120))
    expect(page.locator(".sketching + div")).to_contain_text("is not within 16 cells of a drawn river")


def test_land_that_is_not_generated_takes_only_local_kinds(visit, service):
    keys = {"size": 96, "landscape.base": [{"fbm": {}}], "voxels.bare": True}
    bake({}, folder := service.data / "worlds" / "based", overrides=keys).close()
    page, pen = open_sketch(visit, service, folder, (96, 96))
    expect(page.get_by_label("Draw local landforms")).to_be_disabled()
    tools = page.get_by_role("group", name="Draw").get_by_role("button").all_text_contents()
    assert {"Lake", "River", "Valley"} <= set(tools) and not {"Land", "Waterfall"} & set(tools)
    pen.draw("lake", (40, 40))
    assert pen.drawn[0]["local"]
