import io
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from tests.support import SMALL
from worldbake_api.routes.drafts import MAX_DRAFTS

pytestmark = pytest.mark.slow


def test_the_page_may_load_nothing_from_elsewhere(service):
    page = service.http.get("/")
    policy = dict(rule.split(maxsplit=1) for rule in page.headers["content-security-policy"].split(";"))
    assert policy["default-src"] == "'none'" and set(policy.values()) == {"'none'", "'self'"}
    for path in re.findall(r'(?:src|href)="(.*?)"', page.text):
        assert service.http.get(path).status_code == 200
    assert service.http.get("/", headers={"If-None-Match": page.headers["etag"]}).status_code == 304


@pytest.mark.parametrize("name", ["nothing.js", "vendor", "..%2Fapp.py", "vendor/update.sh"])
def test_only_the_viewers_files_are_served(service, name):
    assert service.http.get(f"/viewer/{name}").status_code == 404


def test_a_check_gives_the_whole_recipe_or_its_faults(service):
    sound = service.http.post("/v1/recipes/check", json={"set": {"seed": str(2**64 - 1), "size": "64 × 32"}}).json()
    assert (sound["recipe"]["seed"], sound["recipe"]["size"], sound["faults"]) == (2**64 - 1, [64, 32], [])
    keys = set(service.http.get("/v1/recipes/schema").json()["properties"])
    assert set(sound["recipe"]) == keys - {"drawn_cell_size"}  # loading applies it, and it is never stored
    faulty = service.http.post("/v1/recipes/check", json={"set": {"seed": -1, "landscape.land": 2}}).json()
    assert faulty["recipe"] is None
    assert [line.split(": ")[1] for line in faulty["faults"]] == ["seed", "landscape.land"]


@pytest.mark.parametrize("options", [{"rough": True}, {}, {"land_of": "island"}])
def test_a_draft_shows_the_coast_of_the_bake(service, island, options):
    reply = service.http.post("/v1/drafts", json={"recipe": "island", "set": SMALL} | options)
    red, green, blue = np.asarray(Image.open(io.BytesIO(reply.content)).convert("RGB").resize(island.size)).T
    looks_wet = (blue.astype(int) > red.astype(int) + 40) & (blue >= green)
    assert ((island.read("water_kind") > 0) == looks_wet.T).mean() > 0.9


@pytest.mark.parametrize(
    ("keys", "cause"), [({"size": 100_000}, "over the limit"), ({"landscape.file": "../a.png"}, "name of an upload")]
)
def test_a_draft_has_the_limits_of_a_bake(service, keys, cause):
    reply = service.http.post("/v1/drafts", json={"set": keys})
    assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_only_a_few_drafts_may_wait(service):
    def draft(seed):
        return service.http.post("/v1/drafts", json={"set": SMALL | {"seed": seed}}).status_code

    with ThreadPoolExecutor(4 * MAX_DRAFTS) as pool:
        assert set(pool.map(draft, range(4 * MAX_DRAFTS))) == {200, 429}
    assert draft(0) == 200
