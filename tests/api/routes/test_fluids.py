import io

import numpy as np
import pytest
from PIL import Image

from tests.fluids.scenes import SKY, box
from worldbake import fluids
from worldbake_flows.jobs.context import JobContext
from worldbake_flows.kinds import kinds

WORLD = "/v1/worlds/island"
PUDDLE = [box(240, SKY, 240, (32, 1, 32)), box(254, SKY + 1, 254, block="water")]


def test_the_catalogue_and_the_atlas(client, island):
    served = client.get(f"{WORLD}/fluids").json()
    assert served["fingerprint"] == fluids.make_catalogue().fingerprint
    assert (served["active"], served["pending"], served["placeable"]) == (True, 0, ["molten", "water"])
    assert served["definitions"]["molten"]["reactions"][0]["with"] == "water"
    assert island.palette[served["blocks"]["molten"]] == "molten"
    assert dict(name="water:falling", source="water", level=7, falling=True, placeable=False) in served["variants"]  # noqa: C408
    picture = client.get(f"{WORLD}/fluids/atlas.png")
    layers = np.asarray(Image.open(io.BytesIO(picture.content))).reshape(served["atlas"]["layers"], 32, 32, 4)
    assert np.array_equal(layers, fluids.atlas(island).layers)
    red, _, blue, _ = layers[served["atlas"]["textures"]["molten"]["still"]["layer"]].mean(axis=(0, 1))
    assert red > 2 * blue
    assert client.get(picture.url, headers={"If-None-Match": picture.headers["etag"]}).status_code == 304


def test_a_small_edit_is_published_at_once_and_other_chunks_keep_their_etags(client, island):
    chunks = [[cx, cy, cz] for cx in (6, 7, 8) for cy in (1, 7) for cz in (7, 8)]

    def etags():
        return [client.get("{}/chunks/{}/{}/{}/blocks".format(WORLD, *chunk)).headers["etag"] for chunk in chunks]

    before, response = etags(), client.post(f"{WORLD}/edits", json={"edits": PUDDLE})
    done = response.json()
    assert (response.status_code, done["at_rest"], done["job"], done["revision"]) == (
        200,
        True,
        None,
        island.revision + 1,
    )
    assert [chunk for chunk, old, new in zip(chunks, before, etags(), strict=True) if old != new] == done["chunks"]
    assert len(done["chunks"]) == 4 and client.get("/v1/jobs").json()["jobs"] == []


def test_the_queries(client, island):
    client.post(f"{WORLD}/edits", json={"edits": PUDDLE})

    def ask(name, **parameters):
        return client.get(f"{WORLD}/fluids/{name}", params=parameters).json()

    place = {"x": 256.5, "y": SKY + 1.25, "z": 254.5}
    assert ask("surface", **place)["surface"]["variant"] == "water:6"
    assert ask("surface", **place, revision=island.revision) == {"block": "air", "block_state": "air", "surface": None}
    assert ask("surface", x=-1e300, y=0, z=0) == {"block": None, "block_state": None, "surface": None}
    assert ask("current", **place) == {"current": [1, 0, 0]}
    assert ask("depth", **place)["depth"] == pytest.approx(6 / 9 - 0.25)
    body = ask("body", low=f"256,{SKY + 1},254", high=f"257,{SKY + 3},255")["body"]
    assert (body["fluids"][0]["immersion"], body["movement"]["drag"]) == (pytest.approx(1 / 3), 2)
    assert ask("body", low="0,0,0", high="9,9,nan") == {"body": None}
    ray = {"origin": f"256.5,{SKY + 5},254.5", "direction": "0,-1,0"}
    assert [ask("ray", **ray, fluids=stops)["hit"]["block"] for stops in (False, True)] == ["stone", "water"]
    assert ask("ray", origin="1,2", direction="0,1,0")["detail"].startswith("origin: expected three numbers")


def test_a_large_edit_is_handed_to_a_settlement_job(client, monkeypatch):
    monkeypatch.setattr("worldbake_api.routes.edits.MAX_UPDATES", 10)
    response = client.post(f"{WORLD}/edits", json={"edits": PUDDLE})
    done = response.json()
    assert (response.status_code, done["at_rest"]) == (202, False)
    assert client.get(response.headers["location"]).json()["state"] == "queued"
    assert client.get(f"{WORLD}/fluids").json()["pending"] == done["pending"] > 0
    job_store = client.app.state.job_store
    job = job_store.get(done["job"]["id"])
    result = kinds()[job.kind].model_validate(job.request).run(JobContext(job_store, job))
    assert result["at_rest"] and done["voxels"] + result["voxels"] == 32 * 32 + 113
    assert client.get(f"{WORLD}/fluids").json()["pending"] == 0


def test_a_tick_budget_starts_no_job_and_an_empty_edit_continues_the_pass(client):
    done = client.post(f"{WORLD}/edits", json={"edits": PUDDLE, "ticks": 20}).json()
    assert (done["at_rest"], done["ticks"], done["job"]) == (False, 20, None)
    assert client.post(f"{WORLD}/edits", json={"edits": []}).json()["at_rest"]


def test_refusals(make_client):
    client, token = make_client(token="secret-token-for-a-test"), {"Authorization": "Bearer secret-token-for-a-test"}
    assert client.post(f"{WORLD}/edits", json={"edits": PUDDLE}).status_code == 401
    refused = client.post(f"{WORLD}/edits", json={"edits": [box(1, 1, 1, block="lava")]}, headers=token)
    assert refused.status_code == 422 and "lava is not in the palette" in refused.json()["detail"]
    assert client.post("/v1/worlds/none/edits", json={"edits": []}, headers=token).status_code == 404
    assert client.post("/v1/settlements", json={"world": "none"}, headers=token).status_code == 404
    assert client.post("/v1/settlements", json={"world": "island"}, headers=token).status_code == 202
