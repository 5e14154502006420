import shutil
import threading
from functools import partial

import pytest

from worldbake import export
from worldbake_api import edit_queue
from worldbake_flows.jobs import worlds

WORLD = "/v1/worlds/island"


def test_a_world_is_served_however_it_got_there(client, data, island):
    shutil.copytree(island.path, data / "worlds" / "my île")
    shutil.rmtree(data / "worlds" / "my île" / "revisions")
    (data / "worlds" / "broken").mkdir()
    (data / "worlds" / "broken" / "world.json").write_text("{")
    listed = {world["name"]: world for world in client.get("/v1/worlds").json()["worlds"]}
    assert listed.keys() == {"broken", "island", "my île"} and "damaged" in listed["broken"]["error"]
    facts = client.get("/v1/worlds/my île?revision=1").json()
    assert (facts["size"], facts["chunks"], facts["max_zoom"]) == ([701, 467], [22, 8, 15], 2)
    assert client.get(f"{WORLD}/palette").json()["palette"] == list(island.palette)
    assert [layer["name"] for layer in client.get(f"{WORLD}/layers").json()["layers"]] == list(island.layers)


@pytest.mark.parametrize("name", ["none", "%2E%2E", "..%5Cworlds%5Cisland", "a%00b", "é" * 200])
def test_a_name_is_never_a_path(client, data, name):
    shutil.copy(data / "worlds/island/world.json", data)
    assert client.get(f"/v1/worlds/{name}").status_code == 404


@pytest.mark.parametrize(
    "name",
    [
        "exports/luanti/players.sqlite",
        "exports/luanti/map.sqlite",
        "exports/luanti.~1~/map.sqlite",
        "exports/.luanti.exporting/old/players.sqlite",
        "exports/notes.txt",
        "regions/backup.h5",
        "notes.txt",
    ],
)
def test_a_world_is_not_deleted_while_it_holds_a_file_that_someone_else_wrote(client, data, name):
    folder = data / "worlds" / "island"
    export(folder, "luanti", folder / "exports" / "luanti", window=(0, 0, 16, 16))
    edits = {"edits": [{"x": 1, "y": 200, "z": 1, "block": "stone"}]}
    assert client.post(f"{WORLD}/edits", json=edits, headers={"Idempotency-Key": "its receipt is ours"}).is_success
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("mine")
    refusal = client.delete(WORLD)
    assert refusal.status_code == 409 and name in refusal.json()["detail"]
    assert (folder / name).read_text() == "mine" and client.get(WORLD).is_success
    (folder / name).unlink()
    assert client.delete(WORLD).status_code == 204 and not folder.exists()


def test_deleting_a_linked_world_deletes_only_the_link(client, data, tmp_path):
    (folder := data / "worlds" / "island").rename(elsewhere := tmp_path / "elsewhere")
    folder.symlink_to(elsewhere)
    (elsewhere / "notes.txt").write_text("mine")
    assert client.delete(WORLD).status_code == 204 and not folder.exists() and (elsewhere / "notes.txt").exists()


def test_a_deletion_outwaits_the_apis_own_compaction(client, monkeypatch):
    compacting, waited = threading.Event(), threading.Event()
    monkeypatch.setattr(edit_queue, "IDLE_SECONDS", 0.01)
    monkeypatch.setattr(edit_queue, "LOCK_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(edit_queue, "run_maintenance", lambda *_: (compacting.set(), waited.wait(300)))
    monkeypatch.setattr(worlds, "lock_world", partial(worlds.lock_world, while_waiting=waited.set))
    client.post("/v1/worlds/island/edits", json={"edits": [{"x": 1, "y": 200, "z": 1, "block": "stone"}]})
    assert compacting.wait(300)
    status = client.delete("/v1/worlds/island").status_code
    waited.set()
    assert status == 204
