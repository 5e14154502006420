import itertools
import subprocess
import sys
import threading
from subprocess import PIPE

import numpy as np
import pytest

from tests.support import SMALL
from worldbake import bake, open_world
from worldbake_flows.jobs.worlds import lock_world
from worldbake_pipeline.store.files import put
from worldbake_pipeline.store.format.layers import MAPS, VOXELS
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.format.region_files import rewrite_region
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.history.publishing import publish
from worldbake_pipeline.store.reading.chunks import ChunkIndexes
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow

WORLD = "/v1/worlds/island"
CHUNK = f"{WORLD}/chunks/9/7/2/blocks"


@pytest.fixture
def folder(data):
    return data / "worlds" / "island"


def fill_chunk(folder, block, **more):
    """Publish a revision in which the chunk (9, 7, 2) is all one block."""
    with open_for_writing(folder):
        manifest, pair = read_manifest(folder), np.zeros((2, 32, 32, 32), np.uint8)
        pair[0] = block
        regions = [
            rewrite_region(folder, region, [([(7, 2, 9)], pair)]) if (region.x, region.z) == (256, 0) else region
            for region in manifest.regions
        ]
        return publish(folder, manifest.model_copy(update={"regions": tuple(regions), **more}))


def test_a_new_revision_changes_only_its_own_etags_and_a_pinned_url_never_changes(client, folder):
    others = (f"{WORLD}/chunks/9/1/2/blocks", f"{WORLD}/tiles/height/2/1/0.png", f"{WORLD}/tiles/relief/0/0/0.png")
    for _ in range(3):  # through the route, through the index, and from the reply cache
        client.get(CHUNK)
    before = {url: client.get(url) for url in (CHUNK, f"{CHUNK}?revision=1", *others)}
    fill_chunk(folder, 3)
    after = {url: client.get(url, headers={"If-None-Match": old.headers["etag"]}) for url, old in before.items()}
    assert [response.status_code for response in after.values()] == [200, 304, 304, 304, 304]
    assert (after[CHUNK].content, after[CHUNK].headers["worldbake-revision"]) == (b"\3" * 32768, "2")
    assert client.get(CHUNK).content == after[CHUNK].content
    assert client.get(f"{CHUNK}?revision=1").content == before[CHUNK].content


def test_the_long_poll_waits_for_a_revision_and_names_its_chunks(client, folder):
    assert client.get(f"{WORLD}/changes?since=1&wait=0.1").json()["chunks"] == []
    (writer := threading.Timer(0.3, fill_chunk, (folder, 3))).start()
    changes = client.get(f"{WORLD}/changes?since=1&wait=60").json()
    writer.join()
    assert (changes["revision"], changes["everything"], changes["chunks"]) == (2, False, [[9, 7, 2]])
    assert not any(changes["tiles"].values())
    fill_chunk(folder, 3, sea_level=47)
    assert all(client.get(f"{WORLD}/changes?since={since}").json()["everything"] for since in (0, 2, 9))


def test_the_changes_of_a_rebake_are_exactly_what_differs(client, folder, island):
    with bake("island", folder, overrides=SMALL | {"splat.snow.height": [0.5, 1]}) as new:
        changes = client.get(f"{WORLD}/changes?since=1").json()
        y, z, x = np.nonzero(np.logical_or(*(new.read(name) != island.read(name) for name in VOXELS)))
        assert sorted(changes["chunks"]) == np.unique(np.column_stack([x, y, z]) // 32, axis=0).tolist() != []
        for name, (x, z) in itertools.product(MAPS, np.ndindex(3, 2)):
            old_tile, new_tile = (world.read(name)[256 * z :, 256 * x :][:256, :256] for world in (island, new))
            assert ([x, z] in changes["tiles"][name]) == (old_tile.tobytes() != new_tile.tobytes())


def test_rolling_back_publishes_the_old_contents_as_a_new_revision(client, folder):
    original = client.get(CHUNK).content
    fill_chunk(folder, 3)
    preview = (folder / "preview.png").rename(folder / "original.png").read_bytes()
    assert client.post(f"{WORLD}/rollback", json={"revision": 1}).json()["revision"] == 3
    assert (folder / "preview.png").read_bytes() == preview
    assert client.get(CHUNK).content == original
    assert [one["revision"] for one in client.get(f"{WORLD}/revisions").json()["revisions"]] == [3, 2, 1]
    assert client.post(f"{WORLD}/rollback", json={"revision": 7}).status_code == 404


def test_pruning_keeps_every_file_that_a_kept_manifest_names_at_any_depth(client, folder):
    old, new = (put(folder, "notes/note", content) for content in (b"old", b"new"))
    second = fill_chunk(folder, 2, log=({"kind": "edit", "deep": [old.model_dump()]},))
    fill_chunk(folder, 3, log=({"kind": "edit", "deep": [{"deeper": new.model_dump()}]},))
    fill_chunk(folder, 4, log=())
    assert client.post(f"{WORLD}/prune", json={"keep": 1, "keep_days": 1}).json()["revisions"] == []
    assert client.get(f"{CHUNK}?revision=2").status_code == 200
    report = client.post(f"{WORLD}/prune", json={"keep": 2}).json()
    assert report["revisions"] == [1, 2] and report["bytes"] > 0
    assert [(folder / stored.file).exists() for stored in (old, new, second.regions[1])] == [False, True, False]
    assert client.get(f"{CHUNK}?revision=2").status_code == 404
    assert client.post(f"{WORLD}/rollback", json={"revision": 3}).status_code == 200
    with open_world(folder) as world:
        assert world.read("blocks")[224, 64, 288] == 3


def test_pruning_spares_a_revision_until_its_reader_in_another_process_has_died(client, folder):
    fill_chunk(folder, 2)
    program = """import worldbake
world = worldbake.open_world(input())
input("open\\n")
input(f"{world.chunk(9, 7, 2)[0, 0, 0]}\\n")"""
    with subprocess.Popen([sys.executable, "-uc", program], stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as reader:
        print(folder, file=reader.stdin)
        reader.stdout.readline()
        fill_chunk(folder, 3)
        assert client.post(f"{WORLD}/prune", json={"keep": 1}).json()["revisions"] == [1]
        print(file=reader.stdin)
        assert reader.stdout.readline() == "2\n"
        reader.kill()
    report = client.post(f"{WORLD}/prune", json={"keep": 1}).json()
    assert (report["revisions"], report["files"]) == ([2], 1)


def test_pruning_spares_the_revision_of_a_request_in_flight(client, folder, monkeypatch):
    fill_chunk(folder, 2)
    load = ChunkIndexes.load

    def load_after_a_prune(*arguments):
        fill_chunk(folder, 3)
        assert prune(folder, 1).revisions == [1]
        return load(*arguments)

    monkeypatch.setattr(ChunkIndexes, "load", load_after_a_prune)
    assert set(client.get(CHUNK).content) == {2}
    assert prune(folder, 1).revisions == [2]


def test_a_world_has_one_writer(client, folder, monkeypatch):
    monkeypatch.setattr("worldbake_api.edit_queue.LOCK_TIMEOUT_SECONDS", 0.1)
    with open_for_writing(folder):
        assert client.post(f"{WORLD}/rollback", json={"revision": 1}).status_code == 409
        assert client.post(f"{WORLD}/prune", json={"keep": 1}).status_code == 409
        assert client.delete(WORLD).status_code == 409
        assert client.get(CHUNK).status_code == 200


def test_a_deleted_world_is_gone_and_its_revision_numbers_are_not_used_again(client, folder):
    job = client.post("/v1/bakes", json={"world": "island", "set": {"size": 64}})
    assert client.delete(WORLD).status_code == 409
    client.delete(job.headers["location"])
    client.get(CHUNK)
    assert [client.delete(WORLD).status_code for _ in range(2)] == [204, 404]
    assert client.get(CHUNK).status_code == 404 and list(folder.parent.iterdir()) == []
    with lock_world(client.app.state.job_store, "island", 0):
        pass
    assert bake("island", folder, overrides={"size": 64}).revision == 2
    assert client.get(f"{WORLD}?revision=1").status_code == 404
    assert [one["revision"] for one in client.get(f"{WORLD}/revisions").json()["revisions"]] == [2]
