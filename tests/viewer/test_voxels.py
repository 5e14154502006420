import re
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.api.running import until
from tests.viewer.visiting import edit
from worldbake_pipeline.store.format.layers import CHUNK

pytestmark = pytest.mark.slow

FLOOR = 239  # the y of a stone floor, high over any ground
NEAR = {"view": "voxels", "world": "island", "range": 2, "horizon": 0}


def over_a_floor(visit, service, x, z, *edits, **view):
    """Look straight down at a new floor, whose middle is at x and z."""
    edit(service, {"x": x - 10, "y": FLOOR, "z": z - 10, "size": [21, 1, 21], "block": "stone"}, *edits)
    camera = {"x": x + 0.5, "y": FLOOR + 12, "z": z + 0.5, "pitch": -90}
    return visit.open(service, **NEAR | camera | view)


def choose(visit, tool):
    visit.page.get_by_role("radio", name=tool, exact=True).click()
    expect(visit.page.get_by_role("application")).to_be_focused()


def use(visit, tool):
    """Use a tool on the middle of the view. Returns the service's answer."""
    choose(visit, tool)
    with visit.page.expect_response("**/edits") as reply:
        visit.page.keyboard.press("Enter")
    done = reply.value.json()
    expect(visit.page.locator("#facts")).to_contain_text(f"revision {done['revision']}")
    visit.settle()
    return done


def test_a_source_changes_the_scene_and_only_its_chunks_are_fetched(visit, service):
    over_a_floor(visit, service, 80, 80)
    dry, seen = visit.picture(), len(visit.requests)
    done = use(visit, "Place a source of water")
    wet = visit.picture()
    assert (wet[..., 2] - wet[..., 0]).mean() > (dry[..., 2] - dry[..., 0]).mean() + 30

    queries = [dict(parse_qsl(urlsplit(url).query)) for url in visit.requests[seen:] if "/chunks" in url]
    assert [[int(query[axis]) // CHUNK for axis in "xyz"] for query in queries] == done["chunks"] == [[2, 7, 2]]
    assert queries[0]["radius"] == "0"
    assert visit.facts("Figures")["Last change"] == "1 fetched, 1 meshed (fluid only)"

    use(visit, "Remove a source")
    choose(visit, "Look only")
    assert np.array_equal(visit.picture(), dry)


def test_stairs_are_placed_as_the_player_faces_and_drawn_as_they_are_turned(visit, service):
    over_a_floor(visit, service, 240, 80, pitch=-89, y=FLOOR + 4)
    use(visit, "Place stairs")
    north, cell = visit.picture(), {"x": 240, "y": FLOOR + 1, "z": 80}
    found = service.http.get("/v1/worlds/island/fluids/surface", params=cell).json()["block_state"]
    assert found == "stairs[material=oak,facing=north,half=bottom]"
    edit(service, cell | {"block": "oak_stairs[facing=south]"})
    expect(visit.page.locator("#facts")).to_contain_text(
        f"revision {service.http.get('/v1/worlds/island').json()['revision']}"
    )
    visit.settle()

    def lean(picture):
        """The mean row of the wood. The step's top is nearer to the camera, so it looks larger."""
        return np.nonzero(picture[..., 0] > picture[..., 2] + 30)[0].mean()

    assert lean(north) + 4 < lean(visit.picture())


def test_an_edit_whose_reply_is_lost_is_sent_again_and_made_once(visit, service):
    page = over_a_floor(visit, service, 160, 200, {"x": 160, "y": FLOOR + 1, "z": 200, "block": "red_flower"})
    revision = service.http.get("/v1/worlds/island").json()["revision"]

    def lose_reply(route):
        route.fetch()
        edit(service, {"x": 160, "y": FLOOR + 1, "z": 200, "block": "snow"})  # which a second one would undo
        route.abort()

    visit.refusals.add(0)
    page.route("**/edits", lose_reply, times=1)
    choose(visit, "Place stone")
    with page.expect_response("**/edits") as reply:
        page.keyboard.press("Enter")
    assert reply.value.request.post_data_json["edits"][0]["y"] == FLOOR + 1, "in place of the flower"
    assert reply.value.json()["revision"] == revision + 1
    assert service.http.get("/v1/worlds/island").json()["revision"] == revision + 2


def test_digging_at_a_border_meshes_the_neighbour_too(visit, service):
    page = over_a_floor(visit, service, 5 * CHUNK, 80)
    whole = visit.picture()
    choose(visit, "Dig")
    page.get_by_role("application").click()
    expect(page.get_by_label("Figures")).to_contain_text("1 fetched, 2 meshed")
    visit.settle()
    assert (visit.picture() != whole).any()
    dug = service.http.get("/v1/worlds/island/fluids/surface", params={"x": 5 * CHUNK, "y": FLOOR, "z": 80})
    assert dug.json()["block"] == "air"


def test_molten_lights_the_floor_and_is_animated(visit, service):
    page = over_a_floor(visit, service, 240, 80)
    unlit = visit.picture()
    use(visit, "Place a source of molten")
    lit = visit.picture()
    beside = np.s_[20:40, 200:220]  # stone, beyond the flow's reach
    assert (lit - unlit)[beside][..., 0].mean() > 10 + (lit - unlit)[beside][..., 2].mean()
    assert np.array_equal(visit.picture(), lit)
    page.get_by_label("Animate fluids").check()
    until(lambda: (visit.picture(40) != lit[100:140, 100:140]).any())


def test_ores_are_flecked_and_a_flower_hides_no_face(visit, service):
    ore = {"x": 321, "y": FLOOR, "z": 77, "size": [4, 1, 7], "block": "gold_ore"}
    flowers = {"x": 316, "y": FLOOR + 1, "z": 77, "size": [4, 1, 7], "block": "red_flower"}
    over_a_floor(visit, service, 320, 80, ore, flowers)
    west, east = (visit.picture()[40:200, columns].reshape(-1, 3).T for columns in (np.s_[:90], np.s_[150:]))
    assert 0.15 < np.mean(east[0] > 2 * east[2]) < 0.6, "gold in grey stone"
    assert np.mean(west[0] > 2 * west[1]) > 0.002 and np.mean(np.ptp(west, axis=0) < 20) > 0.7, "petals over the floor"


def test_under_water_the_distance_fades_to_the_definitions_scatter(visit, service, island):
    z, x = np.unravel_index(np.argmin(island.read("height")[40:-40, 40:-40]), np.subtract(island.size[::-1], 80))
    visit.open(service, **NEAR, x=x + 40, y=island.sea_level - 1, z=z + 40, pitch=0)
    expect(visit.page.get_by_label("Figures")).to_contain_text("water")
    scatter = service.http.get("/v1/worlds/island/fluids").json()["definitions"]["water"]["underwater"]["scatter"]
    assert np.abs(visit.picture(8) - 255 * np.array(scatter)).max(axis=2).min() < 12


def test_chunks_stream_in_ahead_and_are_dropped_behind(visit, service):
    page = visit.open(service, **NEAR, x=170, y=250, z=230, yaw=-90, pitch=0)
    seen = len(visit.requests)
    page.get_by_role("radio", name="Look only").focus()  # the keys fly wherever the focus is
    page.keyboard.press("d")
    visit.until_address("z", "value > 230")
    expect(page.get_by_role("radio", name="Look only")).to_be_checked()
    page.keyboard.down("Shift")
    page.keyboard.down("w")
    expect(page.get_by_label("Figures")).to_contain_text("Dropped")
    page.keyboard.up("w")
    page.wait_for_function("() => new URLSearchParams(location.hash).get('x') > 200")
    visit.settle()
    assert any("/chunks" in url for url in visit.requests[seen:])
    assert int(visit.facts("Figures")["Chunks held"]) < 4 / 3 * np.pi * 5**3


# The page's clock moves only as the chunk streamer's timers end, so that a busy machine skips no step.
WATCH_FLUID = """async () => {
  const { ChunkCache } = await import("./viewer/voxels/chunk_cache.js");
  const [set, wait] = [ChunkCache.prototype.set, setTimeout];
  let clock = Math.ceil(performance.now());
  performance.now = () => clock;
  window.setTimeout = (action, delay) => {
    const due = new Error().stack.includes("streaming.js") ? clock + delay : 0;
    return wait(() => action((clock = Math.max(clock, due))), delay);
  };
  window.steps = [];
  ChunkCache.prototype.set = function (cells) {
    steps.push([performance.now(), cells.length]);
    return set.call(this, cells);
  };
}"""


def test_fluid_is_seen_to_flow_at_its_own_interval_or_once_a_second(visit, service):
    page = over_a_floor(visit, service, 400, 80, flow="all")
    page.evaluate(WATCH_FLUID)
    done = use(visit, "Place a source of water")
    times, cells = np.array(page.evaluate("steps")).T
    assert cells[0] == 1 and cells.sum() == done["voxels"]
    assert np.diff(times).tolist() == 7 * [250]  # it reaches seven cells, one in every ten ticks
    assert visit.facts("Figures")["Last change"].endswith("(fluid only)")

    page.get_by_label("Flow after an edit").select_option("Once a second")
    use(visit, "Remove a source")
    assert set(np.diff([time for time, _ in page.evaluate("steps")[8:]])) == {1000}


def test_the_palette_has_an_icon_for_all_that_can_be_placed_and_the_settings_outlive_a_tab(visit, service, island):
    page = visit.open(service, **NEAR, y=255, pitch=80)
    icons = dict(
        page.get_by_role("radio").evaluate_all("all => all.map(one => [one.ariaLabel, one.nextSibling.toDataURL()])")
    )
    blocks = [name.replace("_", " ") for name, kind in island.block_kinds.items() if kind not in ("air", "fluid")]
    assert {f"Place {name}" for name in (*blocks, "a source of water", "a source of molten")} < icons.keys()
    assert len(set(icons.values())) == len(icons)
    page.get_by_label("Lamp (L)").check()
    visit.switch_to("Map")
    page.get_by_role("application").click()
    expect(page.get_by_role("link", name="Fly here")).to_have_attribute("href", re.compile("range=2.*lamp=1"))
    visit.switch_to("Voxels")
    expect(page.get_by_label("View distance")).to_have_value("2")
    expect(page.get_by_label("Lamp (L)")).to_be_checked()


def test_a_cave_is_dark_and_so_is_its_pool_until_the_roof_is_opened(visit, service):
    room = {"x": 473, "y": FLOOR + 1, "z": 73, "size": [15, 6, 15], "block": "stone"}
    pool = {"x": 474, "y": FLOOR + 1, "z": 74, "size": [13, 5, 13], "block": "water"}
    over_a_floor(visit, service, 480, 80, room, pool, y=FLOOR + 4, pitch=-20)
    assert visit.facts("Figures")["Inside"] == "water" and visit.picture().max() < 20
    edit(service, {"x": 476, "y": FLOOR + 6, "z": 76, "size": [9, 1, 9], "block": "air"})
    expect(visit.page.get_by_label("Figures")).to_contain_text("fetched")
    visit.settle()
    assert visit.picture().mean() > 30


def test_a_walker_falls_is_stopped_by_a_wall_and_is_lifted_out_of_new_ground(visit, service):
    wall = {"x": 550, "y": FLOOR + 1, "z": 77, "size": [21, 3, 1], "block": "stone"}
    page = over_a_floor(visit, service, 560, 80, wall, y=FLOOR + 4, pitch=0)
    page.keyboard.press("f")
    visit.until_address("y", f"value === {FLOOR + 2.62}")
    page.keyboard.down("w")
    visit.until_address("z", "value === 78.3")
    page.keyboard.up("w")
    for top, key in ((FLOOR + 5, "f"), (FLOOR + 10, "Escape")):  # on foot, and then in flight
        edit(service, {"x": 555, "y": FLOOR + 1, "z": 75, "size": [9, top - FLOOR, 9], "block": "stone"})
        visit.until_address("y", f"value === {top + 2.62}")
        page.keyboard.press(key)


def test_the_land_goes_on_past_the_chunks(visit, service, island):
    z, x = np.unravel_index(np.argmax(island.read("height")), island.size[::-1])
    page = visit.open(service, **NEAR, x=x, y=255, z=z, pitch=-90)
    sky = visit.picture()
    with page.expect_request("**/tiles/height/**"):
        page.get_by_label("Horizon").check()
    visit.settle()
    assert sky.std(axis=(0, 1)).max() < 2 and visit.picture().std(axis=(0, 1)).min() > 10


def test_a_failed_fetch_is_told_and_tried_again_and_everything_is_loaded_again(visit, service):
    page = over_a_floor(visit, service, 80, 200)
    grey = visit.picture().mean(axis=(0, 1))
    visit.refusals.add(0)
    page.route("**/chunks?*", lambda route: route.abort())
    edit(service, {"x": 70, "y": FLOOR, "z": 190, "size": [21, 1, 21], "block": "snow"})
    expect(page.locator("#trouble")).to_contain_text("may be out of date")

    def with_everything(route):
        route.fulfill(json=route.fetch().json() | {"everything": True, "chunks": [], "tiles": {}})

    page.unroute("**/chunks?*")
    expect(page.locator("#trouble")).to_be_hidden()
    visit.settle()
    assert (visit.picture().mean(axis=(0, 1)) > grey + 60).all()

    following = f"**/changes?since={service.http.get('/v1/worlds/island').json()['revision'] + 1}&*"
    page.route(following, with_everything)
    with page.expect_request(following):  # the request that is waiting now was made before that route
        edit(service, {"x": 0, "y": 250, "z": 0, "block": "stone"})
    with page.expect_request("**/atlas.png?*"):
        edit(service, {"x": 70, "y": FLOOR, "z": 190, "size": [21, 1, 21], "block": "stone"})
    visit.settle()
    assert np.abs(visit.picture().mean(axis=(0, 1)) - grey).max() < 2
