"""Drawing features over the draft and over the map."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from worldbake import bake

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
        self.page.get_by_role("group", name="Draw").get_by_role("button", name=kind).click()
        for point in points:
            self.page.mouse.click(*self.at(*point))
        if len(points) > 1:
            self.page.keyboard.press("Enter")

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
    pen.draw("peak", (150, 60))
    pen.drag((150, 60), (170, 80))
    page.get_by_label("Height (m)").fill("30")
    with page.expect_response(lambda reply: "drafts" in reply.url and '"height":30' in reply.request.post_data):
        page.keyboard.press("Tab")
    assert drawn.evaluate("canvas => canvas.toDataURL()") != before

    with page.expect_response("**/v1/bakes") as submitted:
        page.get_by_role("button", name="Bake", exact=True).click()
    job = submitted.value.json()["request"]
    *_, road, peak = job["set"]["features"]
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
