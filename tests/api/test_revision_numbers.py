# ruff: noqa: F811 (the fixture `folder` is imported)
import shutil

import pytest

from tests.api.test_editing import CHUNK, WORLD, client, place, row, served  # noqa: F401
from tests.store.scenes import folder  # noqa: F401
from worldbake_flows.database.tables import revisions
from worldbake_flows.jobs import revision_numbers

pytestmark = pytest.mark.slow


def recorded(client):
    return sorted(one.number for one in client.app.state.job_store.database.run(revisions.select()))


def test_only_the_latest_numbers_are_kept_and_a_forgotten_one_is_not_used_again(folder, monkeypatch):
    monkeypatch.setattr(revision_numbers, "KEPT_NUMBERS", 3)
    monkeypatch.setattr(revision_numbers, "TRIM_EVERY", 2)
    with served(folder) as client:
        place(client, 0)
        backup, fingerprint = shutil.copytree(folder, folder.parents[2] / "b"), client.get(WORLD).json()["fingerprint"]
        for x in range(1, 9):
            place(client, x)
    with served(folder) as client:
        assert row(client.get(f"{CHUNK}?revision=2")) == [0] and recorded(client) == [8, 9, 10]
        queries = "since=2", f"since=2&fingerprint={fingerprint}", "since=8"
        assert [client.get(f"{WORLD}/changes?{query}").json()["everything"] for query in queries] == [
            True,
            False,
            False,
        ]
    shutil.rmtree(folder)
    shutil.copytree(backup, folder)
    with served(folder) as client:
        assert client.get(WORLD).json()["revision"] == 11 and row(client.get(CHUNK)) == [0]


def test_a_deleted_world_leaves_only_its_last_number(client, folder):
    backup = shutil.copytree(folder, folder.parents[2] / "backup")
    place(client, 0)
    assert client.delete(WORLD).status_code == 204 and recorded(client) == []
    shutil.copytree(backup, folder)
    assert client.get(WORLD).json()["revision"] == 3
