"""What the service refuses before it does any work."""

import difflib
import re

import pytest

from worldbake import Layer, Step
from worldbake_flows.jobs.cost import estimate_cost
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.base.validation import MAX_HINTS

pytestmark = pytest.mark.slow


def refusals(client, keys):
    """Each recipe route's error message for some keys, given as the recipe and as overrides."""
    for body in ({"set": keys}, {"recipe": keys}):
        yield "\n".join(client.post("/v1/recipes/check", json=body).json()["faults"])
        job = body | {"world": "new"}
        for response in (
            client.post("/v1/drafts", json=body),
            client.post("/v1/bakes", json=job),
            client.put("/v1/schedules/new", json={"interval": 60, "job": job}),
        ):
            assert response.status_code == 422, response.text
            yield response.json()["detail"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({".".join("a" * 450_000): 1}, "longer than the limit of 1,024 characters"),
        ({".".join("a" * 400): 1}, "16 levels of nesting"),
        ({".".join("a" * 9): {".".join("a" * 9): 1}}, "16 levels of nesting"),
        ({f"k{number}.a.a.a.a.a.a.a.a.a": 1 for number in range(2100)}, "20,000 values"),
        ({"exports": "a " * 100_000}, "exports: longer than the limit of 16,384 characters"),
        ({"landscape.base": [{}] * 1000}, "landscape.base: should have at most 32 items, not 1,000"),
        ({"size": 64, "fluids.springs": [{"at": [64, 3]}]}, "springs.0.at: [64, 3] is outside the world's 64 × 64"),
        ({"size": 64, "fluids.springs": [{"at": "Crater"}]}, "this world has no crater"),
        ({"rivers.file": "a.png"}, "rivers.file: unknown key"),
        ({"lanscape": {"file": "../a.png"}}, "lanscape: unknown key. Did you mean landscape?"),
        ({"fluids.definitions.acid": {"file": "a.toml", "flow": {"file": "b.toml"}}}, "flow.file: unknown field"),
        ({"landscape.file": "a.png"}, "there is no upload called a.png"),
        ({"fluids.definitions.acid.file": "a.toml"}, "there is no upload called a.toml"),
        ({"life.ores.tin.file": "a.toml"}, "there is no upload called a.toml"),
        ({"life": {"species": {"oak": {"File": "config/species/oak.toml"}}}}, "must be the name of an upload"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_route_that_takes_a_recipe_refuses(client, keys, words):
    for detail in refusals(client, keys):
        assert words in detail and len(detail) < 500


def test_a_flood_of_unknown_keys_gets_few_suggestions(client, monkeypatch):
    searches, search = [], difflib.get_close_matches
    monkeypatch.setattr(difflib, "get_close_matches", lambda *given: searches.append(given) or search(*given))
    faults = client.post("/v1/recipes/check", json={"set": {f"seed{n}": 1 for n in range(9000)}}).json()["faults"]
    assert faults[0] == "set: seed0: unknown key. Did you mean seed?"
    assert len(searches) <= 2 * MAX_HINTS


def test_no_route_validates_more_keys_than_the_limit(client):
    flood, tried = {f"k{number}": 1 for number in range(10_001)}, 0
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            if "application/json" in operation.get("requestBody", {}).get("content", {}):
                response, tried = client.request(method, re.sub(r"{\w+}", "island", path), json=flood), tried + 1
                assert response.json()["detail"] == "body: more than the limit of 10,000 different keys", path
    assert tried >= 11


def test_life_comes_from_uploads_which_count_each_time_that_they_are_named(client):
    assert client.put("/v1/uploads/ore.toml", content="size = 5\n#" + "." * 200_000).status_code == 201

    def check(*ores):
        return client.post("/v1/recipes/check", json={"set": {f"life.ores.{ore}.file": "ore.toml" for ore in ores}})

    ores = list(load_recipe("island").life.ores)
    assert check(ores[0]).json()["recipe"]["life"]["ores"][ores[0]]["size"] == 5
    assert "over the limit of 524,288 bytes" in check(*ores[:3]).json()["faults"][0]


def test_springs_count_towards_the_cost(make_client):
    client, springs = make_client(max_work=1e7), [{"at": [9, 9], "radius": 64}] * 256
    for detail in refusals(client, {"size": 512, "fluids.springs": springs}):
        assert "The largest parts of it come from fluids.springs and" in detail
    for keys in ({"recipe": "volcanic", "set": {"size": 512}}, {"set": {"size": 512, "fluids.springs": springs[:4]}}):
        assert client.post("/v1/recipes/check", json=keys).json()["faults"] == []


def test_life_and_steps_count_towards_the_cost():
    def total(keys, *steps):
        return sum(estimate_cost(load_recipe("island", keys), steps).values())

    near, far = (Step("a", print, writes=[Layer("a", "uint8", "")], reach=reach) for reach in (0, 256))
    assert total({}) / total({"voxels.bare": True}) == pytest.approx(1.5, abs=0.1)
    assert total({"life.caves": 0}) < total({}) < total({"life.trees": 2})
    assert total({}, near) == pytest.approx(total({}) + 2048**2)
    assert total({}, far) == pytest.approx(1.5**2 * total({}, near))


@pytest.mark.parametrize("keys", [{}, {"landscape.resolution": 256}, {"size": 4096}])
def test_refinement_counts_towards_the_cost_where_the_plan_has_it(keys, tmp_path):
    recipe = load_recipe("island", keys)
    assert (
        bool(estimate_cost(recipe)["refinement"]) == ("refinement" in make_plan(recipe, tmp_path).stages) == bool(keys)
    )


def test_the_default_limit_takes_the_most_that_the_last_release_took():
    springs = [{"at": [0, 0], "radius": 64, "stream": 4096}] * 256
    keys = {"size": 16_384, "droplets.density": 0.912, "fluids.springs": springs}
    parts = estimate_cost(load_recipe("island", keys | {"voxels.height": 256}))  # as high as that release made it
    uncounted = parts["life"] + parts["fluids.springs"] + parts["refinement"]
    assert sum(parts.values()) - uncounted == pytest.approx(1e9, rel=0.001)
    assert sum(estimate_cost(load_recipe("island", keys)).values()) < ServiceSettings.model_fields["max_work"].default


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/v1/bakes", "GET, HEAD, POST"),
        ("/v1/worlds/island", "DELETE, GET, HEAD"),
        ("/v1/schedules/a", "DELETE, GET, HEAD, PUT"),
        ("/v1/recipes/check", "POST"),
        ("/openapi.json", "GET, HEAD"),
    ],
)
def test_a_405_lists_every_method_of_the_path(client, path, allowed):
    response = client.patch(path)
    assert (response.status_code, response.headers["allow"]) == (405, allowed)


def test_a_body_is_read_as_people_type_it(client):
    response = client.post("/v1/bakes", content='{"world": "a",\n}', headers={"Content-Type": "application/json"})
    assert "no trailing comma; remove the one after the last item (at line 1, column 14)" in response.json()["detail"]
    assert client.post("/v1/spells", json={"world": "island", "sky": "Rain"}).json()["request"]["sky"] == "rain"
    schedule = client.put("/v1/schedules/a", json={"interval": 60, "job": {"kind": "Settle", "world": "island"}})
    assert schedule.json()["job"]["kind"] == "settle"
