"""What the API does with jobs, uploads and schedules by itself. test_service.py runs them."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import rasterio

from worldbake_flows.jobs.cron import next_time
from worldbake_flows.jobs.store import Job
from worldbake_pipeline.base.bundled import CONFIG
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.publishing import publish

BAKE = {"world": "new", "set": {"size": 64}}
HGT = (np.indices((64, 64)).sum(axis=0) + 100).astype(">i2").tobytes()


def test_a_job_is_queued_durably_listed_and_cancelled(make_client):
    response = make_client().post("/v1/bakes", json=BAKE)
    job, client = response.json(), make_client()
    assert (response.status_code, job["state"]) == (202, "queued")
    assert client.get(response.headers["location"]).json() == job == client.get(f"/v1/jobs/{job['id']}").json()
    assert client.get("/v1/bakes?world=new&state=queued").json()["jobs"] == [job]
    assert [client.get(f"/v1/jobs?kind={kind}").json()["jobs"] for kind in ("bake", "export")] == [[job], []]
    assert client.get("/v1/bakes?world=other").json()["jobs"] == []
    assert client.delete(response.headers["location"]).json()["state"] == "cancelled"
    assert '"state":"cancelled"' in client.get(f"/v1/bakes/{job['id']}/events").text
    assert client.get("/v1/bakes/none").status_code == 404


def test_no_reply_has_the_private_fields_of_a_job(client):
    job = client.post("/v1/bakes", json=BAKE).json()
    url, store = f"/v1/jobs/{job['id']}", client.app.state.job_store
    client.put("/v1/schedules/daily", json={"interval": "1d", "job": BAKE})
    with store.editing(job["id"]) as record:
        record.schedule = "daily"
    jobs = [job, client.get(url).json(), *client.get("/v1/jobs").json()["jobs"], client.delete(url).json()]
    jobs.append(client.get("/v1/schedules/daily").json()["last_job"])
    jobs.append(json.loads(client.get(f"{url}/events").text.removeprefix("data:")))
    assert [set(one) for one in jobs] == [set(Job.model_fields)] * 6


def test_an_idempotency_key_gives_one_job_and_refuses_another_request(client):
    def submit(body):
        return client.post("/v1/bakes", json=body, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(6) as pool:
        assert len({response.json()["id"] for response in pool.map(submit, [BAKE] * 6)}) == 1
    assert submit(BAKE | {"world": "other"}).status_code == 409
    assert len(client.get("/v1/jobs").json()["jobs"]) == 1


def test_the_queue_is_bounded(make_client):
    client = make_client(max_queue=2)
    first, _, third = (client.post("/v1/bakes", json=BAKE) for _ in range(3))
    assert (third.status_code, "retry-after" in third.headers) == (429, True)
    client.delete(first.headers["location"])
    assert client.post("/v1/bakes", json=BAKE).status_code == 202


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"world": "../up"}, "world"),
        ({"world": "a\n"}, "world"),
        ({"set": {"seeed": 1}}, "set: seeed: unknown key. Did you mean seed?"),
        ({"sett": {}}, "sett: unknown key"),
        ({"set": {"size": 131072}}, "limit of 268,435,456 cells"),
        ({"set": {"size": 16384, "droplets.density": 8}}, "its work is"),
    ],
)
def test_a_bad_request_is_refused_before_it_is_queued(client, body, words):
    response = client.post("/v1/bakes", json=BAKE | body)
    assert response.status_code == 422 and words in response.json()["detail"]
    assert client.get("/v1/jobs").json()["jobs"] == []


def test_a_recipe_names_uploads_and_never_paths(client, tmp_path, data, monkeypatch):
    (tmp_path / "N44W072.hgt").write_bytes(HGT)
    (tmp_path / "recipe.toml").write_text("size = 64")
    monkeypatch.chdir(tmp_path)
    for name in (str(tmp_path / "N44W072.hgt"), "N44W072.hgt", "../../N44W072.hgt", "file:///N44W072.hgt", 7, [7], {}):
        for keys in ({"landscape": {"file": name}}, {"landscape.file": name}, {" LANDSCAPE.File ": name}):
            for part in ("recipe", "set"):
                response = client.post("/v1/bakes", json={"world": "a", part: keys})
                assert response.status_code == 422 and "upload" in response.json()["detail"], (keys, response.text)
    nested = {"world": "a", "set": {"landscape.base": [{"mask": {"file": "/c"}}]}}
    assert "upload" in client.post("/v1/bakes", json=nested).json()["detail"]
    for source in ("recipe.toml", str(tmp_path / "N44W072.hgt")):
        assert "no preset" in client.post("/v1/bakes", json={"world": "a", "recipe": source}).json()["detail"]

    assert [client.put("/v1/uploads/N44W072.hgt", content=HGT).status_code for _ in range(2)] == [201, 200]
    assert client.put("/v1/uploads/N44W072.hgt", content=HGT[::-1]).status_code == 409
    assert client.get("/v1/uploads").json()["uploads"] == [{"name": "N44W072.hgt", "bytes": len(HGT)}]
    job = client.post("/v1/bakes", json={"world": "a", "recipe": {}, "set": {"Landscape.File": "N44W072.hgt"}})
    assert job.status_code == 202 and str(data) not in job.text
    assert client.delete("/v1/uploads/N44W072.hgt").status_code == 409
    client.delete(job.headers["location"])
    assert client.delete("/v1/uploads/N44W072.hgt").status_code == 204
    assert client.get("/v1/uploads/N44W072.hgt").status_code == 404


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_an_upload_cannot_name_another_file(client, tmp_path):
    def tiff(**tags):
        with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 32, 32, 1, dtype="float32") as dataset:
            dataset.update_tags(ns="OVERVIEWS", **tags)
        return (tmp_path / "a.tif").read_bytes()

    vrt = b'<VRTDataset rasterXSize="32" rasterYSize="32"><VRTRasterBand band="1"/></VRTDataset>'
    refused = {"a.vrt": vrt, "a.tif": vrt, "a.asc": vrt, "a.tif.ovr": tiff(), "b.tif": tiff(OVERVIEW_FILE="other.tif")}
    refused |= {"a.toml": b'[lava.texture]\nFILE = "other.png"', "empty.raw": b"", ".hidden.raw": b"11"}
    for name, content in refused.items():
        assert client.put(f"/v1/uploads/{name}", content=content).status_code == 422, name
    assert client.put("/v1/uploads/a.tif", content=tiff()).status_code == 201
    assert len(client.get("/v1/uploads").json()["uploads"]) == 1


def test_a_changed_world_is_rebaked_only_with_discard_changes(client, data):
    folder, body = data / "worlds" / "island", BAKE | {"world": "island"}
    publish(folder, read_manifest(folder).model_copy(update={"log": ({"kind": "edit"},)}))
    refusal = client.post("/v1/bakes", json=body)
    assert refusal.status_code == 409 and "discard_changes" in refusal.json()["detail"]
    assert client.put("/v1/schedules/a", json={"interval": 60, "job": body}).status_code == 409
    body["discard_changes"] = True
    assert client.post("/v1/bakes", json=body).status_code == 202
    assert client.put("/v1/schedules/a", json={"interval": 60, "job": body}).status_code == 200


def test_a_schedule_reports_its_next_run_and_can_be_paused(make_client):
    client = make_client()
    made = client.put("/v1/schedules/a", json={"cron": "30 4 * * *", "timezone": "Asia/Tokyo", "job": BAKE}).json()
    due = datetime.fromisoformat(made["next_run"]).astimezone(UTC)
    assert (due.hour, due.minute) == (19, 30) and timedelta(0) < due - datetime.now(UTC) <= timedelta(days=1)
    assert client.put("/v1/schedules/b", json={"interval": "1.5h", "job": BAKE}).json()["interval"] == 5400
    assert client.post("/v1/schedules/a/pause").json()["next_run"] is None
    assert [one["paused"] for one in make_client().get("/v1/schedules").json()["schedules"]] == [True, False]
    assert client.post("/v1/schedules/a/resume").json()["next_run"] == made["next_run"]
    assert [client.delete("/v1/schedules/a").status_code for _ in range(2)] == [204, 404]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "either cron or interval"),
        ({"cron": "* * * * *", "interval": 60}, "either cron or interval"),
        ({"cron": "61 * * * *"}, "cron: bad minute"),
        ({"cron": "0 0 30 2 *"}, "cron"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "@daily", "timezone": "Mars/Olympus"}, "timezone"),
        ({"interval": 1}, "interval"),
        ({"interval": 60, "job": {"world": "a", "kind": "roast"}}, "job.kind"),
        ({"interval": 60, "job": {}}, "job.world"),
        ({"interval": 60, "job": {"world": "a", "set": {"landscape.file": "/a.tif"}}}, "upload"),
    ],
)
def test_a_bad_schedule_is_refused(client, body, words):
    response = client.put("/v1/schedules/a", json={"job": BAKE} | body)
    assert response.status_code == 422 and words in response.json()["detail"]


def test_schedules_come_from_a_file_and_keep_their_pause(make_client, tmp_path):
    examples = (CONFIG / "schedules.toml").read_text().partition("\n\n")[2].replace("\n# ", "\n").removeprefix("# ")
    path = tmp_path / "schedules.toml"
    path.write_text(examples)
    client = make_client(schedules=path)
    names = [one["name"] for one in client.get("/v1/schedules").json()["schedules"]]
    assert names == ["arena-reset", "nightly", "wilderness"]
    assert client.delete("/v1/schedules/nightly").status_code == 409
    client.post("/v1/schedules/nightly/pause")
    path.write_text(examples.partition("[arena-reset]")[0])
    listed = make_client(schedules=path).get("/v1/schedules").json()["schedules"]
    assert [(one["name"], one["paused"]) for one in listed] == [("nightly", True)]
    path.write_text(examples.replace("0 4 * * *", "0 25 * * *"))
    with pytest.raises(InputError, match=r"schedules\.toml: nightly\.cron: bad hour"):
        make_client(schedules=path)


def test_cron_is_read_as_prefect_reads_it(client):
    def put(cron):
        return client.put("/v1/schedules/a", json={"cron": cron, "job": BAKE})

    assert [put(cron).status_code for cron in ("0 0 * * 5L", "0 0 LW * *")] == [422, 422]
    due = datetime.fromisoformat(put("0 5-5 * * *").json()["next_run"])  # which is every hour
    assert due - datetime.now(UTC) <= timedelta(hours=1)
    before = datetime(2027, 3, 28, tzinfo=UTC)  # 2:30 is skipped in Berlin that night, and Prefect runs it at 3:30
    assert next_time("30 2 * * *", "Europe/Berlin", before) == before + timedelta(minutes=90)


@pytest.mark.parametrize("key", ["$ref", "__prefect_kind"])
def test_a_table_that_prefect_would_take_for_a_command_is_refused(client, key):
    response = client.post(
        "/v1/exports", json={"world": "island", "format": "luanti", "mapping": {"blocks": {key: "a"}}}
    )
    assert response.status_code == 422 and f"key called {key}" in response.text
