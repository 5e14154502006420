# ruff: noqa: F811 (the fixture `folder` is imported)
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient

from tests.api.killed_edits import kill_edits
from tests.api.running import until
from tests.fluids.scenes import box
from tests.store.scenes import HIGH, TINY, commit, current, folder, pit, summit  # noqa: F401
from tests.support import read_with_h5py
from worldbake import StoreError, bake, fluids, open_world, repair
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.reading.chunks import ChunkIndexes
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow

WORLD = "/v1/worlds/small"
CHUNK = f"{WORLD}/chunks/0/3/0/blocks"


def served(folder, **settings):
    return TestClient(create_app(load_settings(data=folder.parents[1], **settings)), base_url="http://127.0.0.1")


@pytest.fixture
def client(folder):
    with served(folder) as client:
        yield client


def place(client, x, z=1, **more):
    return client.post(f"{WORLD}/edits", json={"edits": [box(x, HIGH, z, **more)]})


def row(response):
    return np.frombuffer(response.content, np.uint8).reshape(32, 32, 32)[HIGH % 32, 1].nonzero()[0].tolist()


def is_compacted(folder):
    return not read_manifest(folder).uncompacted


def deleted_and_open(folder):
    links = (os.path.realpath(path) for path in Path("/proc/self/fd").iterdir())
    return [link for link in links if link.startswith(str(folder)) and link.endswith("(deleted)")]


def test_edits_that_wait_together_share_a_commit_and_a_bad_one_fails_alone(client, folder):
    with ThreadPoolExecutor(17) as pool:
        with open_for_writing(folder):
            replies = [pool.submit(place, client, x, block="lava" if x == 5 else "stone") for x in range(17)]
            queues = client.app.state.editors._queues
            until(lambda: queues and len(queues["small"][0].waiting) == 17)
        replies = [reply.result() for reply in replies]
    assert [reply.status_code for reply in replies] == [200] * 5 + [422] + [200] * 11
    assert {(reply.json()["revision"], reply.json()["voxels"]) for reply in replies if reply.is_success} == {(2, 1)}
    assert row(client.get(CHUNK)) == [x for x in range(17) if x != 5]
    assert (
        client.get(WORLD).json()["changes"] == client.get(f"{WORLD}/revisions").json()["revisions"][0]["changes"] == 16
    )
    assert "has 16 edits" in client.post("/v1/bakes", json={"world": "small"}).json()["detail"]
    assert client.post("/v1/bakes", json={"world": "small", "set": TINY, "keep_changes": True}).status_code == 202


def test_other_writers_alternate_with_the_queue(client, folder):
    for x in range(0, 6, 2):
        place(client, x)
        assert row(client.get(CHUNK)) == list(range(x + 1))
        fluids.edit(folder, [box(x + 1, HIGH, 1)])
        assert row(client.get(CHUNK)) == list(range(x + 2))
    assert client.post(f"{WORLD}/rollback", json={"revision": 4}).json()["changes"] == 3
    assert place(client, 9).json()["revision"] == 9 and row(client.get(CHUNK)) == [0, 1, 2, 9]


def test_a_pinned_url_is_the_same_across_compactions_and_readers_never_fail(client, folder, monkeypatch):
    monkeypatch.setattr("worldbake_pipeline.store.history.compaction.MAX_COMMITS", 3)
    urls = (CHUNK, WORLD, f"{WORLD}/tiles/height/0/0/0.bin")
    stop, seen = threading.Event(), {}

    def keep_reading():
        while not stop.is_set():
            revision = client.get(WORLD).json()["revision"]
            assert row(client.get(CHUNK, params={"revision": revision})) == list(range(revision - 1))
            assert not client.get(f"{WORLD}/changes?since={max(revision - 1, 1)}").json()["everything"]

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(keep_reading)
        try:
            for x in range(11):
                pinned = [f"{url}?revision={place(client, x).json()['revision']}" for url in urls[:1]]
                pinned += [f"{url}?revision={x + 2}" for url in urls[1:]]
                seen |= {url: client.get(url).content for url in pinned}
        finally:
            stop.set()
        reader.result()
    assert read_manifest(folder).base.revision == 10
    assert all(client.get(url).content == content for url, content in seen.items())
    assert [one["revision"] for one in client.get(f"{WORLD}/revisions").json()["revisions"]] == list(range(12, 0, -1))


def test_an_idle_world_is_compacted_and_pruned_and_no_deleted_file_stays_open(folder, monkeypatch):
    monkeypatch.setattr("worldbake_api.edit_queue.IDLE_SECONDS", 0.05)
    with served(folder, keep_revisions=2) as client:
        for x in range(4):
            place(client, x)
            assert row(client.get(CHUNK)) and client.get(f"{WORLD}/point?x=1&z=1").is_success
            until(lambda: not client.app.state.editors._queues)
        assert is_compacted(folder) and not deleted_and_open(folder)
        assert [one["revision"] for one in client.get(f"{WORLD}/revisions").json()["revisions"]] == [5, 4]
        assert [client.get(f"{CHUNK}?revision={number}").status_code for number in (3, 4)] == [404, 200]


def test_stopping_compacts_and_so_does_starting_after_a_crash(folder, monkeypatch):
    with served(folder) as client:
        place(client, 0)
        assert not is_compacted(folder)
    assert read_with_h5py(folder, ["blocks"])["blocks"][HIGH, 1, 0]
    commit(folder, [box(1, HIGH, 1)])
    monkeypatch.setattr("worldbake_api.edit_queue.IDLE_SECONDS", 0.05)
    with served(folder):
        until(lambda: is_compacted(folder), 30)


def test_a_failure_after_the_commit_does_not_fail_the_edit(folder, monkeypatch, caplog):
    def fail(*_):
        raise StoreError("the disk is full")

    monkeypatch.setattr("worldbake_pipeline.store.history.compaction.MAX_COMMITS", 1)
    monkeypatch.setattr("worldbake_pipeline.bake.maintenance.prune", fail)
    with served(folder, keep_revisions=2) as client:
        assert [place(client, x).status_code for x in range(2)] == [200, 200]
        monkeypatch.setattr("worldbake_pipeline.store.history.compaction.rewrite_region", fail)
        assert [place(client, x).status_code for x in range(2, 4)] == [200, 200]
        assert row(client.get(CHUNK)) == [0, 1, 2, 3]
    assert "pruning failed" in caplog.text and "could not be compacted" in caplog.text


def test_tiles_and_points_follow_a_pit_at_once(client, folder):
    x, y, z = summit(world := open_world(folder))
    tile, point = f"{WORLD}/tiles/height/1/{x // 256}/0.bin", f"{WORLD}/point?x={x}&z={z}"
    before = client.get(point).json()["height"], client.get(tile).content
    client.post(f"{WORLD}/edits", json={"edits": [pit(world), box(x, y - 9, z, block="water")]})
    after = client.get(point).json()
    assert before[0] - after["height"] == pytest.approx(10 * world.block_height, abs=world.block_height / 2)
    assert after["water"]["depth"] == pytest.approx(world.block_height, rel=1e-4)
    assert np.frombuffer(client.get(tile).content, "<f4").reshape(256, 256)[z, x % 256] == after["height"]
    assert [x // 256, 0] in client.get(f"{WORLD}/changes?since=1").json()["tiles"]["height"]


def test_the_answer_and_the_feed_give_the_frames_of_a_watched_edit(client):
    edits = [box(20, HIGH, 20, (21, 1, 21)), box(30, HIGH + 1, 30, block="water")]
    frames = client.post(f"{WORLD}/edits", json={"edits": edits, "watch": "ticks"}).json()["frames"]
    assert [(frame["step"], len(frame["cells"])) for frame in frames] == [
        (0, 442),
        *((10 * n, 4 * n) for n in range(1, 8)),
    ]
    assert place(client, 0).json()["frames"] == []
    for _ in range(2):  # pending, and then compacted
        watched = client.get(f"{WORLD}/changes?since=1&frames=true").json()["watched"]
        assert watched == [{"revision": 2, "watch": "ticks", "frames": frames}]
        client.post(f"{WORLD}/prune", json={"keep": 9})
    assert client.get(f"{WORLD}/changes?since=2&frames=true").json()["watched"] == []


@pytest.mark.parametrize("mend", [repair, lambda folder: bake("island", folder, overrides=TINY)])
def test_a_file_that_is_zeroed_while_it_is_served_is_never_sent(client, folder, mend):
    def urls(n):
        tiles = (f"tiles/{layer}/1/0/0.bin" for layer in (("height", "splat"), ("normal", "sediment"))[n])
        return [f"{WORLD}/{part}" for part in (f"chunks/{n}/0/0/blocks", f"chunks?x={n}&y=0&z=0&radius=1", *tiles)]

    assert all(client.get(url).is_success for url in urls(0))
    expected, path = open_world(folder).chunk(1, 0, 0).tobytes(), next(folder.glob("regions/0_0-*"))
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    for url in (*urls(1)[:2], f"{WORLD}/point?x=3&z=3"):
        refusal = client.get(url)
        assert refusal.status_code == 500 and path.name in refusal.json()["detail"]
    mend(folder)
    assert all(client.get(url).is_success for url in urls(1)) and client.get(urls(1)[0]).content == expected


@pytest.mark.parametrize("editor", ["service", "command line", "command line, while the service is down"])
def test_a_world_restored_from_a_backup_never_gives_a_number_a_second_meaning(folder, editor):
    with ExitStack() as running:
        client = running.enter_context(served(folder))
        place(client, 0)
        backup = shutil.copytree(folder, folder.parents[2] / "backup")
        pinned = {n: (place(client, n), client.get(f"{CHUNK}?revision={n}").content)[1] for n in (3, 4)}
        if "down" in editor:
            running.close()
        shutil.rmtree(folder)
        shutil.copytree(backup, folder)
        for x in (20, 21):
            place(client, x) if editor == "service" else fluids.edit(folder, [box(x, HIGH, 1)])
        if "down" in editor:
            client = running.enter_context(served(folder))
        changes = client.get(f"{WORLD}/changes?since=4").json()
        assert changes["everything"] and changes["revision"] > 4 and row(client.get(CHUNK)) == [0, 20, 21]
        for number, content in pinned.items():
            reply = client.get(f"{CHUNK}?revision={number}")
            assert reply.status_code == 404 or reply.content == content
        assert row(client.get(f"{CHUNK}?revision=2")) == [0]


def test_a_host_that_sends_its_fingerprint_is_told_when_the_service_has_forgotten_too(client):
    mine = client.get(WORLD).json()["fingerprint"]
    assert not client.get(f"{WORLD}/changes?since=1&fingerprint={mine}").json()["everything"]
    changes = client.get(f"{WORLD}/changes?since=1&fingerprint=0123456789abcdef&wait=60").json()
    assert changes["everything"] and changes["fingerprint"] == mine


@pytest.mark.parametrize("request_", ["read", "edit"])
def test_a_request_that_a_delete_overtakes_gets_404(client, folder, monkeypatch, request_):
    load = ChunkIndexes.load

    def overtaken(*arguments):
        shutil.rmtree(folder, ignore_errors=True)
        return load(*arguments)

    monkeypatch.setattr(ChunkIndexes, "load", overtaken)
    assert (client.get(CHUNK) if request_ == "read" else place(client, 0)).status_code == 404
    assert not folder.exists()


def test_an_edit_that_waits_behind_a_delete_gets_404_and_leaves_no_folder(client, folder):
    with ThreadPoolExecutor(1) as pool:
        with open_for_writing(folder):
            reply = pool.submit(place, client, 0)
            until(lambda: client.app.state.editors._queues)
            folder.rename(folder.with_name(".deleted"))
        assert reply.result().status_code == 404 and not folder.exists()


def test_every_acknowledged_edit_outlives_a_kill(folder):
    report = kill_edits(folder, kills=2, seed=1)
    assert report["acknowledged"] > 0 and report["lost"] == 0 and report["problems"] == []
