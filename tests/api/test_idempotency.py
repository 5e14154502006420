# ruff: noqa: F811 (the fixture `folder` is imported)
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.api.running import until
from tests.api.test_editing import CHUNK, WORLD, client, row, served  # noqa: F401
from tests.fluids.scenes import box
from tests.store.scenes import HIGH, compact_world, folder  # noqa: F401
from worldbake import fluids
from worldbake_api import edit_queue, idempotency
from worldbake_flows.database.tables import receipts
from worldbake_pipeline.base.errors import UnavailableError
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.writer import WorldBusy, open_for_writing

pytestmark = pytest.mark.slow


def send(client, key, x=0, block="stone", **more):
    body = {"edits": [box(x, HIGH, 1, block=block)], **more}
    return client.post(f"{WORLD}/edits", json=body, headers={"Idempotency-Key": key})


def is_unlocked(folder):
    """The API may answer before it has released the writer's lock."""
    with suppress(WorldBusy), open_for_writing(folder):
        return True
    return False


def test_a_repeat_gets_the_first_reply_from_any_api_and_another_body_409(folder):
    def assert_repeated(client):
        assert send(client, "a", watch="ticks").json() == first
        for other in (send(client, "a", 1, watch="ticks"), send(client, "a")):
            assert other.status_code == 409 and other.json()["detail"].startswith("Idempotency-Key:")
        assert row(client.get(CHUNK)) == []

    with served(folder, keep_revisions=2) as one, served(folder, keep_revisions=2) as two:
        first = send(one, "a", watch="ticks").json()
        assert (first["revision"], first["voxels"], len(first["frames"])) == (2, 1, 1)
        for key, block in zip("bcd", ("air", "sand", "air"), strict=True):
            send(two, key, block=block)
        assert_repeated(one)
        assert_repeated(two)
    with served(folder) as restarted:
        assert restarted.get(f"{WORLD}?revision=2").status_code == 404 and not list(folder.glob("pending/*"))
        assert_repeated(restarted)


def test_an_edit_that_got_503_is_made_once_though_its_commit_is_pruned_first(client, folder, monkeypatch):
    def lose_the_reply(*arguments, publish=edit_queue.publish_commit):
        publish(*arguments)
        raise UnavailableError("the store at 10.1.2.3 does not answer")

    monkeypatch.setattr(edit_queue, "IDLE_SECONDS", 600)
    with monkeypatch.context() as patch:
        patch.setattr(edit_queue, "publish_commit", lose_the_reply)
        assert (refusal := send(client, "a")).status_code == 503 and "10.1.2.3" not in refusal.text
    until(lambda: is_unlocked(folder))
    fluids.edit(folder, [box(0, HIGH, 1, block="air")])
    with open_for_writing(folder):
        assert 2 in prune(folder, 1).revisions
    again = send(client, "a").json()
    assert (again["revision"], again["voxels"], row(client.get(CHUNK))) == (2, 1, [])


def test_repeats_that_wait_together_are_made_once(client, folder):
    with ThreadPoolExecutor(3) as pool:
        with open_for_writing(folder):
            replies = [pool.submit(send, client, "a") for _ in range(3)]
            queues = client.app.state.editors._queues
            until(lambda: queues and len(queues["small"][0].waiting) == 3)
        assert [(reply.result().json()["revision"], reply.result().json()["voxels"]) for reply in replies] == [
            (2, 1)
        ] * 3


def test_a_repeat_gets_the_same_job_even_while_the_world_is_being_written(client, folder, monkeypatch):
    monkeypatch.setattr("worldbake_api.routes.edits.MAX_UPDATES", 1)
    monkeypatch.setattr(edit_queue, "LOCK_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(edit_queue, "IDLE_SECONDS", 600)
    assert (first := send(client, "a", block="water")).status_code == 202
    for _ in range(2):  # from the commit, and then from the file that compaction saves
        until(lambda: is_unlocked(folder))
        with open_for_writing(folder):
            again = send(client, "a", block="water")
            assert (again.status_code, again.json()) == (202, first.json())
            assert "is being written" in send(client, "b").json()["detail"]
        compact_world(folder)
    assert len(client.get("/v1/jobs").json()["jobs"]) == 1


def test_an_edit_without_effect_has_none_later_and_a_refused_one_leaves_its_key_free(client):
    assert send(client, "a", block="air").json()["voxels"] == 0
    assert [send(client, "b", block=block).status_code for block in ("lava", "stone")] == [422, 200]
    assert send(client, "a", block="air").json()["voxels"] == 0 and row(client.get(CHUNK)) == [0]


def test_keys_expire_and_go_with_their_world(client, folder, monkeypatch):
    backup = shutil.copytree(folder, folder.parents[2] / "backup")
    monkeypatch.setattr(idempotency, "KEPT_SECONDS", 0)
    for key in "abc":
        send(client, key, block="air")
    assert len(client.app.state.job_store.database.run(receipts.select())) == 1
    assert client.delete(WORLD).status_code == 204
    shutil.copytree(backup, folder)
    assert send(client, "c").json()["voxels"] == 1
