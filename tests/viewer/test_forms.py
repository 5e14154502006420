import io
import re
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.api.running import Service
from tests.viewer.visiting import ascii_grid, copy_world, edit
from worldbake import bake
from worldbake_pipeline.bake.loading.recipes import load_recipe

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def only_small_drafts(visit):
    """The form opens on 2048² cells, whose draft would cost seconds in each test."""

    def answer(route):
        keys = route.request.post_data_json["set"]
        route.fallback() if "size" in keys else route.fulfill(body=png(np.zeros((1, 1), np.uint8)))

    visit.page.route("**/drafts", answer)


def type_into(visit, label, text):
    visit.tab_to(visit.page.get_by_label(label, exact=True).first)
    visit.page.keyboard.type(text)


def press(visit, target):
    visit.tab_to(target)
    visit.page.keyboard.press("Enter")


def test_a_first_bake_goes_from_the_form_to_the_map_and_to_a_download_by_keyboard(visit, tmp_path):
    with Service(tmp_path) as service:
        page = visit.open(service)
        expect(page.get_by_text("There is no world yet")).to_be_visible()
        type_into(visit, "Preset", "arch")
        type_into(visit, "World's name", "first")
        type_into(visit, "Seed", str(2**64 - 1))
        type_into(visit, "Size", "256")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Layer")).to_be_visible()
        visit.settle()
        assert (visit.address["view"], visit.address["world"]) == ("map", "first")
        assert visit.picture().std(axis=(0, 1)).min() > 10
        (job,) = service.http.get("/v1/jobs?kind=bake").json()["jobs"]
        world = service.http.get("/v1/worlds/first").json()
        assert (job["request"]["recipe"], world["size"], world["recipe"]["seed"]) == (
            "archipelago",
            [256, 256],
            2**64 - 1,
        )

        press(visit, page.get_by_role("link", name="World", exact=True))
        expect(page.get_by_text(str(2**64 - 1), exact=True)).to_be_visible()
        type_into(visit, "Format", "geotiff")
        press(visit, page.get_by_role("button", name="Export"))
        with page.expect_download() as download:
            press(visit, page.get_by_role("link", name="Download"))
        assert any(name.endswith(".tif") for name in zipfile.ZipFile(download.value.path()).namelist())
        page.close()


def test_a_fault_is_shown_at_its_field_and_the_draft_follows_the_recipe(visit, service):
    page = visit.open(service, view="bakes")
    page.get_by_label("Size", exact=True).first.fill("256")
    page.get_by_text("Edit the recipe").click()
    page.locator("summary", has_text=re.compile("^Landscape")).click()
    land, draft = page.locator("[name='landscape.land']"), page.get_by_role("img", name="Draft")
    land.fill("2")
    expect(land).to_have_attribute("aria-invalid", "true")
    expect(land).to_have_accessible_description(re.compile("^should be less than or equal to 1"))
    pictures = set()
    for share in ("0.3", "0.7"):
        with page.expect_response(
            lambda reply, share=share: reply.url.endswith("/drafts") and share in reply.request.post_data
        ):
            land.fill(share)
        expect(draft).not_to_have_class(re.compile("stale"))
        pictures.add(draft.evaluate("canvas => canvas.toDataURL()"))
    assert len(pictures) == 2 and land.get_attribute("aria-invalid") is None


def upload(page, key, name, content):
    page.locator(f"[name='{key}'] ~ [type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})
    return page.locator(f"[name='{key}']")


def png(values):
    Image.fromarray(values).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def submit(page):
    """Bake, and return the job's request."""
    with page.expect_response("**/v1/bakes") as reply:
        page.get_by_role("button", name="Bake", exact=True).click()
    return reply.value.json()["request"]


def test_a_world_starts_from_a_file_whose_upload_the_bake_waits_for(visit, service):
    page, held = visit.open(service, view="bakes", world="island"), []
    page.get_by_label("Preset").select_option("from a file")
    page.get_by_role("button", name="Bake", exact=True).click()
    expect(page.locator("[name='landscape.file']")).to_have_accessible_description(re.compile("^Upload an elevation"))

    page.route("**/uploads/*", lambda route: held.append(route), times=1)
    with page.expect_request("**/uploads/*"):
        upload(page, "landscape.file", "my hills.asc", ascii_grid(np.indices((48, 64)).sum(axis=0)).encode())
    page.get_by_role("button", name="Bake", exact=True).click()
    expect(page.get_by_role("progressbar", name="Upload")).to_be_visible()
    expect(page.get_by_text("Waiting for the upload")).to_be_visible()
    with page.expect_response("**/v1/bakes") as reply:
        held[0].continue_()
    request = reply.value.json()["request"]
    assert (request["world"], request["set"]["landscape"]) == ("my_hills", {"file": "my_hills.asc"})
    expect(page.locator("[name=cell_size]")).to_have_attribute("placeholder", "90")
    page.get_by_label("Size", exact=True).first.fill("32")
    expect(page.get_by_role("img", name="Draft")).to_have_js_property("height", 24)
    service.http.delete(f"/v1/jobs/{reply.value.json()['id']}")


def test_a_mask_may_have_any_name_and_be_painted_again_and_its_fault_is_at_its_field(visit, service):
    page, mask = visit.open(service, view="bakes"), np.tri(32, dtype=np.uint8) * 255
    page.get_by_label("Size", exact=True).first.fill("64")
    for values, name in ((mask, "file.png"), (mask.T, "file-2.png"), (mask, "file.png")):
        expect(upload(page, "masks.land.file", "地図.png", png(values))).to_have_value(name)
    visit.refusals |= {409, 422}
    damaged = upload(page, "masks.land.file", "torn.png", png(mask)[:50])
    expect(damaged).to_have_attribute("aria-invalid", "true")
    expect(damaged).to_be_visible()
    damaged.fill("absent.png")
    expect(damaged).to_have_accessible_description(re.compile("^the service has no file called absent.png. Press"))
    upload(page, "masks.land.file", "torn.png", png(mask)[:50])
    expect(damaged).to_have_value("torn.png")
    expect(page.get_by_text("absent.png")).to_have_count(0)
    expect(damaged).to_have_attribute("aria-invalid", "true")
    page.get_by_role("button", name="Reset masks.land.file").click()
    expect(page.locator("main .fault:not(:empty)")).to_have_count(0)


def test_what_was_said_while_the_service_was_away_goes_when_it_is_back(visit, service):
    page = visit.open(service, view="bakes", world="island")
    visit.refusals.add(0)
    page.route("**/v1/**", lambda route: route.abort())
    page.get_by_role("button", name="Bake", exact=True).click()
    expect(page.get_by_label("Bake a world")).to_contain_text("The service does not answer.")
    expect(page.locator("#trouble")).to_be_visible()
    page.unroute("**/v1/**")
    expect(page.locator("body")).not_to_contain_text("does not answer")


def test_a_bake_goes_into_the_world_that_the_form_says_with_the_changes_that_it_shows(visit, service, island):
    copy_world(island, service, "home")
    page = visit.open(service, view="bakes", world="home")
    page.get_by_label("Size", exact=True).first.fill("64")
    assert submit(page)["world"] == "island-2"
    page.reload()
    page.get_by_role("button", name="Bake", exact=True).click()
    expect(page.get_by_text("It is being baked already. The map of island-2")).to_be_visible()
    assert len(service.http.get("/v1/jobs?state=queued").json()["jobs"]) == 1
    page.get_by_label("Size", exact=True).first.fill("80")
    assert submit(page)["world"] == "island-3"
    page.get_by_label("World's name").fill("my world")
    visit.refusals.add(422)
    page.keyboard.press("Enter")
    expect(page.get_by_label("World's name")).to_have_accessible_description(re.compile("^Use up to 100 letters"))
    page.get_by_label("World's name").fill("island")
    expect(page.get_by_text("This bake replaces island.")).to_be_visible()

    page.get_by_label("Preset").select_option("as in home")
    expect(page.get_by_text("This bake replaces home.")).to_be_visible()
    page.get_by_role("button", name="Random seed").click()
    page.get_by_label("Size", exact=True).first.fill("96")
    page.get_by_role("button", name="Reset seed").click()
    expect(page.get_by_label("Seed", exact=True).first).to_have_value("")
    expect(page.get_by_label("Changed keys").get_by_role("listitem")).to_have_text(["size = 96×"])

    bake("island", service.data / "worlds" / "home", overrides={"seed": 8, "size": 64}).close()  # from elsewhere
    edit(service, {"x": 9, "y": 250, "z": 9, "block": "stone"}, world="home")
    expect(page.get_by_label("Its edits")).to_be_visible()
    page.get_by_label("If the ground has moved").first.select_option("carry")
    edit(service, {"x": 9, "y": 251, "z": 9, "block": "stone"}, world="home")  # the form learns of it as it submits
    request = submit(page)
    assert (request["world"], request["recipe"]["seed"], request["set"]) == ("home", 8, {"size": "96"})
    assert request["keep_changes"] and not request["discard_changes"] and request["moved_edits"] == "carry"
    for job in service.http.get("/v1/jobs?state=queued").json()["jobs"]:
        service.http.delete(f"/v1/jobs/{job['id']}")


def test_a_log_stays_open_and_grows_from_stage_to_stage(visit, service):
    job = {"id": "1", "kind": "bake", "world": "gone", "state": "running", "request": {}, "created": "2030-01-01"}
    job |= {"started": "2030-01-01", "stages": [{"stage": "landscape", "done": 0, "total": 1}]}
    lines = [{"number": 1, "message": "first"}]
    visit.page.route("**/v1/jobs?*", lambda route: route.fulfill(json={"jobs": [job]}))
    visit.page.route("**/logs?*", lambda route: route.fulfill(json={"lines": lines}))
    jobs = visit.open(service, view="bakes").get_by_label("Jobs")
    jobs.get_by_text("Log").click()
    expect(jobs.locator("pre")).to_have_text("first")
    job |= {"state": "completed", "result": {"revision": 1, "warnings": ["the file has terraces"]}}
    lines[:] = [{"number": 2, "message": "second"}]
    expect(jobs).to_contain_text("Warning: the file has terraces")
    expect(jobs.locator("pre")).to_have_text("first second")
    expect(jobs.locator("pre")).to_be_visible()
    expect(jobs.get_by_role("link", name="Open")).to_have_count(0)  # there is no such world


def test_the_world_shows_its_bakes_warnings_and_figures_with_units_and_starts_a_spell(visit, service, tmp_path):
    (tmp_path / "polder.asc").write_text(ascii_grid(np.tile(np.repeat([0, 6, -3, 5], [12, 2, 42, 8]), (48, 1))))
    with bake(tmp_path / "polder.asc", service.data / "worlds" / "polder") as world:
        warnings = world.summary["warnings"]
    page = visit.open(service, view="map", world="polder")  # where a bake leads
    page.get_by_role("link", name=f"{len(warnings)} warning").click()
    expect(page.locator(".remarks.warning li")).to_have_text(warnings)
    figures = visit.facts("polder")
    assert warnings and figures["Highest ground"].endswith(" m") and "m² (" in figures["Land"]
    assert "Rivers' concavity" not in figures
    page.get_by_label("Sky").select_option("Sun")
    page.get_by_role("button", name="Start the spell").click()
    page.get_by_label("Weather").get_by_role("button", name="Cancel").click()
    expect(page.get_by_label("Weather")).to_contain_text("cancelled")
    (job,) = service.http.get("/v1/jobs?kind=weather").json()["jobs"]
    assert (job["world"], job["request"]["sky"], job["request"]["steps"]) == ("polder", "sun", 8)


def test_a_job_is_cancelled_and_a_schedule_managed_by_keyboard(visit, service):
    page = visit.open(service, view="bakes", world="island")
    page.on("dialog", lambda dialog: dialog.accept())
    type_into(visit, "Preset", "as in")
    page.keyboard.press("Tab")
    page.keyboard.type("again\n")
    press(visit, page.get_by_role("button", name="Cancel"))
    expect(page.get_by_label("Jobs")).to_contain_text("cancelled")
    expect(page.get_by_text("Submitted.")).to_have_count(0)
    (job,) = service.http.get("/v1/jobs?world=again").json()["jobs"]
    assert (job["state"], job["world"], job["request"]["recipe"]["seed"]) == ("cancelled", "again", 3)

    visit.refusals.add(422)
    press(visit, page.get_by_text("Schedule this recipe"))
    type_into(visit, "Schedule's name", "nightly")
    type_into(visit, "Cron", "0 4 * *\n")
    expect(page.get_by_label("Cron")).to_have_accessible_description(re.compile("^needs five fields"))
    page.keyboard.type(" *")
    expect(page.get_by_label("Cron")).to_have_accessible_description(re.compile("^Such as"))
    expect(page.get_by_label("A new seed for each run")).not_to_be_checked()  # it is "as in" a world
    page.get_by_label("Seed", exact=True).first.fill("5")
    page.get_by_label("Cron").press("Enter")
    press(visit, page.get_by_role("button", name="Pause"))
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    schedule = service.http.get("/v1/schedules/nightly").json()
    assert (schedule["cron"], schedule["paused"], schedule["job"]["world"]) == ("0 4 * * *", True, "again")
    assert (schedule["fresh_seed"], schedule["job"]["set"]) == (False, {"seed": "5"})
    press(visit, page.get_by_label("Schedules").get_by_role("button", name="Delete"))
    expect(page.get_by_label("Schedules").get_by_role("listitem")).to_have_count(0)
    assert service.http.get("/v1/schedules").json() == {"schedules": []}


def test_a_schedule_keeps_edits_and_its_world_is_not_suggested_for_a_bake(visit, service):
    page = visit.open(service, view="bakes", world="island")
    page.get_by_label("Preset").select_option("desert")
    page.get_by_text("Schedule this recipe").click()
    card, fresh = page.get_by_label("Schedules"), page.get_by_label("A new seed for each run")
    expect(fresh).to_be_checked()
    page.get_by_label("Seed", exact=True).first.fill("5")
    expect(fresh).not_to_be_checked()
    page.get_by_label("Schedule's name").fill("dunes")
    card.get_by_label("If the ground has moved").select_option("leave")
    for interval in ("7d", "8d"):  # saved again, it keeps its world
        page.get_by_label("Or an interval").fill(interval)
        page.keyboard.press("Enter")
        expect(card.get_by_role("listitem")).to_contain_text(f"bake of desert · every {interval} · keeps edits")
        expect(card).to_contain_text("Scheduled, into desert.")  # until then, the form ignores Enter
    assert service.http.get("/v1/schedules/dunes").json()["job"]["moved_edits"] == "leave"
    expect(page.get_by_label("World's name")).to_have_attribute("placeholder", "desert-2")

    unseen = {"interval": "7d", "job": {"world": "desert-2"}}  # made since the page last looked
    assert service.http.put("/v1/schedules/unseen", json=unseen).is_success
    assert submit(page)["world"] == "desert-3"
    page.get_by_label("World's name").fill("desert")
    expect(page.get_by_text("The schedule dunes also bakes desert")).to_be_visible()
    page.get_by_label("World's name").fill("island")
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_label("Or an interval").press("Enter")
    assert asked.value.message == "Let each run replace and prune island?"
    assert service.http.get("/v1/schedules/dunes").json()["job"]["world"] == "desert"
    for job in service.http.get("/v1/jobs?state=queued").json()["jobs"]:
        service.http.delete(f"/v1/jobs/{job['id']}")
    for name in ("dunes", "unseen"):
        service.http.delete(f"/v1/schedules/{name}")


def test_a_worlds_mask_can_be_removed(visit, service, tmp_path):
    (path := tmp_path / "coast.png").write_bytes(png(np.tri(32, dtype=np.uint8) * 255))
    service.http.put("/v1/uploads/coast.png", content=path.read_bytes())
    bake("island", service.data / "worlds" / "masked", overrides={"size": 64, "masks.land.file": path}).close()
    page = visit.open(service, view="bakes", world="masked")
    page.get_by_label("Preset").select_option("as in masked")
    for title in ("Edit the recipe", "Masks", "Land "):
        page.locator("summary", has_text=re.compile(f"^{title}")).click()
    page.locator("[name='masks.land.invert']").select_option("true")
    with page.expect_response(lambda reply: reply.url.endswith("/check") and '"land":null' in reply.request.post_data):
        page.get_by_role("button", name="Remove masks.land.file").click()
    expect(page.locator("canvas.draft:not(.stale)")).to_be_visible()
    request = submit(page)
    assert load_recipe(request["recipe"], request["set"]).masks.land is None
    service.http.delete(f"/v1/jobs/{service.http.get('/v1/jobs?world=masked').json()['jobs'][0]['id']}")


def test_revisions_are_viewed_rolled_back_and_pruned(visit, service, island):
    copy_world(island, service, "edited")
    first = service.http.get("/v1/worlds/edited").json()
    edit(service, {"x": 9, "y": 250, "z": 9, "block": "stone"}, world="edited")
    page = visit.open(service, view="world", world="edited")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="View").click()
    expect(page.locator("#facts")).to_contain_text("revision 1 See the current one")
    page.get_by_role("application").click()
    expect(page.get_by_role("link", name="Fly here")).to_have_attribute("href", re.compile("revision=1"))
    page.go_back()
    press(visit, page.get_by_role("button", name="Roll back"))
    expect(page.locator("#facts")).to_contain_text("revision 3")
    assert service.http.get("/v1/worlds/edited").json()["fingerprint"] == first["fingerprint"]
    type_into(visit, "Latest revisions to keep", "1\n")
    expect(page.get_by_text("Dropped 2 revisions")).to_be_visible()
    expect(page.get_by_label("Revisions", exact=True).get_by_role("listitem")).to_have_count(1)


def test_revisions_say_what_changed_and_exports_are_of_the_one_on_screen_and_no_namesakes(visit, service):
    def bake_twin(seed):
        bake("island", service.data / "worlds" / "twin", overrides={"seed": seed, "size": 64}).close()

    bake_twin(1)
    bake_twin(2)
    edit(service, {"x": 9, "y": 250, "z": 9, "block": "stone"}, world="twin")
    page = visit.open(service, view="world", world="twin", revision=1)
    rows = page.get_by_label("Revisions", exact=True).get_by_role("listitem").locator("> span")
    expect(rows).to_have_text(["1 edit", "Recipe: seed 1 → 2", "The first bake"])
    edit(service, {"x": 9, "y": 251, "z": 9, "block": "stone"}, world="twin")
    expect(rows).to_have_count(4)
    expect(page.locator("#facts")).to_contain_text("revision 1 See")
    page.get_by_role("button", name="Export revision 1").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_label("Exports")).to_contain_text("cancelled")
    assert service.http.get("/v1/jobs?kind=export&world=twin").json()["jobs"][0]["request"]["revision"] == 1

    visit.refusals.add(404)
    assert service.http.delete("/v1/worlds/twin").is_success
    expect(page.locator("#notice")).to_contain_text("There is no world called twin")
    bake_twin(3)
    visit.open(service, view="world", world="twin")
    page.get_by_role("button", name="Export", exact=True).click()
    expect(page.get_by_label("Exports").locator(".state")).to_have_text(["queued"])
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_label("Exports").locator(".state")).to_have_text(["cancelled"])


def test_markup_stays_text(visit, service, island):
    copy_world(island, service, MARKUP)
    page = visit.open(service, view="world", world=MARKUP)
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    assert page.locator("img").count() == 1  # the logo

    visit.open(service, view="bakes", world=f"<b>{MARKUP}")
    expect(page.locator("#notice")).to_contain_text(f"There is no world called <b>{MARKUP}")
    page.get_by_label("Seed", exact=True).first.fill(MARKUP)
    expect(page.locator(".fault", has_text=MARKUP)).to_be_visible()
    assert page.locator("img").count() == 1

    def with_markup(route):
        schema = route.fetch().json()
        schema["properties"]["cell_size"]["description"] = MARKUP
        route.fulfill(json=schema)

    page.route("**/recipes/schema", with_markup)
    visit.open(service, view="bakes", world="island")
    assert page.locator("small", has_text=MARKUP).count() == page.locator("img").count() == 1


def test_a_visitor_without_the_token_browses_and_is_asked_for_it_only_to_act(visit, island, tmp_path):
    visit.refusals.add(401)
    with Service(tmp_path, "--no-worker", WORLDBAKE_TOKEN="open-sesame") as service:
        copy_world(island, service, "island")
        page = visit.open(service, view="world", world="island")
        expect(page.get_by_label("Exports")).to_contain_text("Jobs need the service's token", use_inner_text=True)
        visit.switch_to("Bakes")
        expect(page.get_by_role("button", name="Enter it")).to_have_count(3)
        expect(page.locator("dialog[open], #notice:visible, main .fault:not(:empty)")).to_have_count(0)
        page.get_by_role("button", name="Bake", exact=True).click()
        page.get_by_label("Token", exact=True).fill("open-sesame")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Jobs")).to_contain_text("queued")
        expect(page.get_by_role("button", name="Enter it")).to_have_count(0)
        expect(page.locator("canvas.draft:not(.stale)")).to_be_visible()
        page.close()


def test_it_asks_for_the_token_until_it_is_right(visit, island, tmp_path):
    visit.refusals.add(401)
    with Service(tmp_path, "--no-worker", WORLDBAKE_TOKEN="open-sesame", WORLDBAKE_PRIVATE_READS="1") as service:
        copy_world(island, service, "island")
        page = visit.go(service)
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#notice")).to_contain_text("needs the service's token")
        page.get_by_role("button", name="Try again").click()
        expect(page.get_by_label("Token", exact=True)).to_be_focused()
        page.keyboard.type("wrong\n")
        expect(page.get_by_text("That token was refused")).to_be_visible()
        page.keyboard.type("open-sesame\n")
        visit.settle()
        assert visit.address["world"] == "island" and visit.picture().std(axis=(0, 1)).min() > 10
        assert not any("sesame" in url for url in visit.requests)
        page.close()
