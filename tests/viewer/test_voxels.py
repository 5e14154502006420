from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from worldbake_pipeline.store.layers import CHUNK

FLOOR = 239  # the y of a stone floor, high over any ground


def edit(service, *edits):
    reply = service.http.post("/v1/worlds/island/edits", json={"edits": edits})
    assert reply.status_code == 200, reply.text


def over_a_floor(visit, service, x, z, *edits):
    """Look straight down at a new floor, whose middle is at x and z."""
    edit(service, {"x": x - 10, "y": FLOOR, "z": z - 10, "size": [21, 1, 21], "block": "stone"}, *edits)
    return visit.open(service, view="voxels", world="island", x=x + 0.5, y=FLOOR + 12, z=z + 0.5, pitch=-90, range=2)


def use(visit, tool):
    """Use a tool on the middle of the view, by keyboard. Returns the service's answer."""
    visit.page.get_by_role("combobox", name="Tool").select_option(tool)
    visit.page.get_by_role("application").focus()
    with visit.page.expect_response("**/edits") as reply:
        visit.page.keyboard.press("Enter")
    done = reply.value.json()
    expect(visit.page.locator("#facts")).to_contain_text(f"revision {done['revision']}")
    visit.settle()
    return done


def test_a_source_changes_the_scene_and_only_its_chunks_are_fetched(visit, service):
    page = over_a_floor(visit, service, 80, 80)
    dry, seen = visit.picture(), len(visit.requests)
    done = use(visit, "Place a source of water")
    wet = visit.picture()
    assert (wet[..., 2] - wet[..., 0]).mean() > (dry[..., 2] - dry[..., 0]).mean() + 30

    queries = [dict(parse_qsl(urlsplit(url).query)) for url in visit.requests[seen:] if "/chunks" in url]
    assert [[int(query[axis]) // CHUNK for axis in "xyz"] for query in queries] == done["chunks"] == [[2, 7, 2]]
    assert queries[0]["radius"] == "0"
    assert visit.facts("Figures")["Last change"] == "1 fetched, 1 meshed"

    use(visit, "Remove a source")
    page.get_by_role("combobox", name="Tool").select_option("Look only")
    assert np.array_equal(visit.picture(), dry)


def test_digging_at_a_border_meshes_the_neighbour_too(visit, service):
    page = over_a_floor(visit, service, 5 * CHUNK, 80)
    whole = visit.picture()
    page.get_by_role("combobox", name="Tool").select_option("Dig")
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
    assert any((visit.picture(40) != lit[100:140, 100:140]).any() for _ in range(3))


def test_ores_are_flecked_and_a_flower_hides_no_face(visit, service):
    ore = {"x": 321, "y": FLOOR, "z": 77, "size": [4, 1, 7], "block": "gold_ore"}
    flowers = {"x": 316, "y": FLOOR + 1, "z": 77, "size": [4, 1, 7], "block": "red_flower"}
    over_a_floor(visit, service, 320, 80, ore, flowers)
    west, east = (visit.picture()[40:200, columns].reshape(-1, 3).T for columns in (np.s_[:90], np.s_[150:]))
    assert 0.15 < np.mean(east[0] > 2 * east[2]) < 0.6, "gold in grey stone"
    assert np.mean(west[0] > 2 * west[1]) > 0.002 and np.mean(np.ptp(west, axis=0) < 20) > 0.7, "petals over the floor"


def test_under_water_the_distance_fades_to_the_definitions_scatter(visit, service, island):
    z, x = np.unravel_index(np.argmin(island.read("height")[40:-40, 40:-40]), np.subtract(island.size[::-1], 80))
    visit.open(service, view="voxels", world="island", x=x + 40, y=island.sea_level - 1, z=z + 40, pitch=0, range=2)
    expect(visit.page.get_by_label("Figures")).to_contain_text("water")
    scatter = service.http.get("/v1/worlds/island/fluids").json()["definitions"]["water"]["underwater"]["scatter"]
    assert np.abs(visit.picture(8) - 255 * np.array(scatter)).max(axis=2).min() < 12


def test_chunks_stream_in_ahead_and_are_dropped_behind(visit, service):
    page = visit.open(service, view="voxels", world="island", x=170, y=250, z=230, yaw=-90, pitch=0, range=2)
    seen = len(visit.requests)
    page.keyboard.down("Shift")
    page.keyboard.down("w")
    expect(page.get_by_label("Figures")).to_contain_text("Dropped")
    page.keyboard.up("w")
    page.wait_for_function("() => new URLSearchParams(location.hash).get('x') > 200")
    visit.settle()
    assert any("/chunks" in url for url in visit.requests[seen:])
    assert int(visit.facts("Figures")["Chunks held"]) < 4 / 3 * np.pi * 5**3


MESH_A_CHANNEL = """async (levelsAlong) => {
  const { BOX_VOXELS, inBox } = await import("./viewer/voxels/layout.js");
  const { meshFluids } = await import("./viewer/voxels/fluids.js");
  const [blocks, levels] = [new Uint8Array(BOX_VOXELS).fill(1, 0, inBox(-1, 1, -1)), new Uint8Array(BOX_VOXELS)];
  levelsAlong.forEach((level, x) => ([blocks[inBox(x, 0, 5)], levels[inBox(x, 0, 5)]] = [2, level]));
  const [{ position, look }] = meshFluids(blocks, levels, null, 2);
  return [[...position], [...look]];
}"""


@pytest.mark.parametrize("levels", [[8, 8, 8, 8], [8, 7, 6, 5]])
def test_a_surface_follows_its_levels_and_its_texture_runs_with_the_current(visit, service, levels):
    position, look = visit.open(service, world="island").evaluate(MESH_A_CHANNEL, levels)
    (x, y, _), (_, v, flows, _) = np.reshape(position, (-1, 3)).T, np.reshape(look, (-1, 4)).T
    assert x.size == 4 * len(levels)  # a channel in stone shows nothing but its top
    assert y[x == 0] == pytest.approx(8 / 9)
    assert y[x == 3] == pytest.approx((levels[2] + levels[3]) / 18)
    assert flows.all() == flows.any() == (levels[-1] < 8)
    assert not flows.any() or v == pytest.approx(x)
