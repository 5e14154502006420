"""Worlds and exports in a real S3-compatible store."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests.api.running import until
from tests.servers import BUCKET
from tests.support import EVERY_STAGE, SMALL, assert_same_world, worldbake
from worldbake import InputError, StoreError, WorldbakeError, bake, export, fluids, open_world, repair, run_weather
from worldbake_flows.dask import executor
from worldbake_flows.dask.shared_inputs import shared_inputs, with_inputs
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.runner import run_locally, run_plan, run_task
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.export.common.sidecar import files_in
from worldbake_pipeline.export.recipe_exports import changed_exports
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files import bucket, object_cache, objects
from worldbake_pipeline.store.files.locks import exclusive_lock
from worldbake_pipeline.store.files.paths import parse_location
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.writer import WorldBusy, open_for_writing

pytestmark = pytest.mark.slow

TINY = {"size": 64, "voxels.bare": True}
STONE = [{"x": 5, "y": 100, "z": 5, "block": "stone"}]
# An edit that stops its own process just before it sends the request that holds some text and goes to some name.
PAUSED_EDIT = """
import os, signal, sys
from worldbake import fluids
from worldbake_pipeline.store.files import bucket

url, name, text = sys.argv[1:]
swap, stops = bucket.compare_and_swap, [signal.SIGSTOP]

def late(path, content, tag):
    if path.name == name and text.encode() in content and stops:
        signal.raise_signal(stops.pop())
    return swap(path, content, tag)

bucket.compare_and_swap = late
fluids.edit(url, [{"x": 9, "y": 100, "z": 9, "block": "sand"}])
"""


def block(world, x, z):
    return world.palette[world.read("blocks", x, z, 1, 1)[100, 0, 0]]


def contents(url):
    return {name: bucket.get(parse_location(url) / name).content for name, _ in bucket.descendants(parse_location(url))}


def facts(folder):
    """A manifest without the hashes of its files, since equal values now and then compress differently."""
    return re.sub(rb'[0-9a-f]{16}\.h5"|"sha256": "\w+"', b"", files.read(folder / "world.json"))


def test_a_bake_to_a_url_is_the_local_one_and_makes_no_folder(url, island, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    settings = (f"--set={key}={value}" for key, value in SMALL.items())
    result = worldbake("bake", *settings, "--out", url, cwd=tmp_path / "here")
    assert result.returncode == 0 and f"{url}/preview.png" in result.stdout, result.stderr
    assert not list((tmp_path / "here").iterdir())
    assert facts(parse_location(url)) == facts(island.path)

    monkeypatch.setenv("WORLDBAKE_COPIES", str(tmp_path / "another machine"))
    with open_world(url) as world:
        assert_same_world(world, island)
    reused = {}
    bake("island", url, overrides=SMALL, progress=lambda at: reused.update({at.stage: at.reused})).close()
    assert reused["regions"] == 6 and "every check passes" in worldbake("check", url).stdout


def test_a_file_that_a_worker_has_verified_is_read_in_parts(url, island, tmp_path):
    for stored in island.manifest.regions:
        bucket.put(parse_location(url) / stored.file, island.path / stored.file)
        files.mark_verified(parse_location(url), stored)
    with type(island)(parse_location(url), island.manifest) as world:
        assert world.read("height", step=4).tobytes() == island.read("height", step=4).tobytes()
    assert not (tmp_path / "copies").exists()


def test_a_dask_worker_gets_the_recipes_files_through_the_store(url, tmp_path):
    (hill := tmp_path / "N44W072.hgt").write_bytes((np.indices((40, 40)).sum(axis=0) * 9 + 9).astype(">i2").tobytes())
    local, plan = bake(hill, tmp_path / "local"), make_plan(load_recipe(hill), parse_location(url))
    with open_for_writing(plan.folder), shared_inputs(plan) as inputs:
        hill.unlink()
        run_locally(with_inputs(plan, inputs), 1, None)
    assert_same_world(open_world(url), local)
    (kept,) = (local.path / "inputs").iterdir()
    assert [name for name in contents(url) if "inputs" in name] == [f"inputs/{kept.name}"], "the workers' copy is gone"


def test_every_stage_gives_the_same_bits_on_a_dask_cluster_that_shares_only_the_store(url, tmp_path, monkeypatch):
    plan, own = make_plan(load_recipe("island", EVERY_STAGE), parse_location(url)), set()
    monkeypatch.setattr(executor, "run_task", lambda plan, task: own.add(task.stage) or run_task(plan, task))
    with open_for_writing(plan.folder), executor.dask_executor(plan, 1) as task_executor:
        monkeypatch.setenv("WORLDBAKE_COPIES", str(tmp_path / "the coordinator's"))
        run_plan(
            plan,
            lambda tasks: (reused for batch in task_executor.batches(tasks) for reused in task_executor.run(batch)),
            None,
        )
    assert plan.stages.keys() - own == {"refinement_8", "refinement", "regions"} and {"rivers", "earthworks"} < own
    with open_world(url) as world, bake("island", tmp_path / "local", overrides=EVERY_STAGE) as local:
        assert facts(parse_location(url)) == facts(local.path)
        assert_same_world(world, local)


def test_edits_weather_and_pruning_do_what_they_do_in_a_folder(url, tmp_path):
    for out in (url, tmp_path / "local"):
        with bake("island", out, overrides=TINY) as first:
            fluids.edit(out, STONE)
            run_weather(out, "rain", steps=1).close()
            with open_for_writing(parse_location(out)):
                assert prune(parse_location(out), 1).revisions == [2], "a reader has leased the first"
            assert block(first, 5, 5) == "air"
        with open_for_writing(parse_location(out)):
            assert prune(parse_location(out), 1).revisions == [1]
        with pytest.raises(InputError, match="discard"):
            bake("island", out, overrides=TINY)
        bake("island", out, overrides=TINY | {"seed": 2}, keep_changes=True, moved_edits="leave").close()
    assert_same_world(world := open_world(url), open_world(tmp_path / "local"))
    assert (world.revision, block(world, 5, 5)) == (4, "stone")


def test_a_damaged_copy_is_fetched_again_and_a_damaged_object_is_repaired(url):
    with bake("island", url, overrides=TINY) as world:
        heights, region = world.read("height").tobytes(), world.path / world.manifest.regions[0].file
    object_cache.path_of(region).write_bytes(b"cut short")
    assert open_world(url).read("height").tobytes() == heights
    bucket.put(region, b"overwritten")
    assert "damaged" in "".join(check_world(parse_location(url)))
    assert repair(url) and check_world(parse_location(url)) == []


@pytest.mark.parametrize("backend", ["folder", "bucket"])
def test_both_backends_add_list_fetch_and_delete_alike(url, tmp_path, backend):
    root = parse_location(url) if backend == "bucket" else tmp_path / "root"
    files.prepare_folder(root, create=True)

    def add(content):
        (source := tmp_path / content / "a.txt").parent.mkdir()
        source.write_text(content)
        return files.add_in_own_folder(root / "a" / "a.txt", source)

    assert [add("first"), add("second")] == [True, False]
    assert [(name, stamp[2]) for name, stamp in files.walk(root)] == [("a/a.txt", 5)]
    assert files.fetch(root / "a" / "a.txt", tmp_path / "copy").read_text() == "first"
    assert files.folder_exists(root / "a") and not files.folder_exists(root / "a\n")
    with ExitStack() as lock:
        lock.enter_context(exclusive_lock(root / "a"))
        files.send(root / "a" / "more" / "b.txt", b"more")
        files.withdraw(root / "a", "a.txt", lock.close)
        assert not files.exists(root / "a" / "a.txt")
        files.purge(root / "a", lock.close)
    assert list(files.walk(root)) == []


def test_the_oldest_copies_are_evicted(url, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLDBAKE_COPIES_BYTES", "2500")
    for number in range(5):
        files.replace(path := parse_location(url) / f"{number}.h5", bytes(1000))
        os.utime(object_cache.path_of(path), (number, number))
    assert [object_cache.path_of(parse_location(url) / f"{number}.h5").exists() for number in range(5)] == [
        False
    ] * 3 + [True] * 2
    assert files.read(parse_location(url) / "0.h5") == bytes(1000)


def test_a_world_has_one_writer_for_longer_than_a_lease(url, monkeypatch):
    monkeypatch.setenv("WORLDBAKE_LEASE_SECONDS", "2")
    with open_for_writing(parse_location(url)):
        time.sleep(2.2)
        assert "another process is writing" in worldbake("bake", "--set=size=32", "--out", url).stderr
        with pytest.raises(WorldBusy), open_for_writing(parse_location(url)):
            pass
    assert contents(url) == {}


@pytest.mark.parametrize(
    ("name", "text", "decided"), [(".turn", '"name":"world.json"', False), ("world.json", "revision", True)]
)
def test_a_writer_that_is_paused_until_it_loses_its_lease_publishes_nothing(url, name, text, decided):
    """The writer is paused just before its write is recorded in the lease, or just before that write is applied."""
    bake("island", url, overrides=TINY).close()
    command, lease = [sys.executable, "-c", PAUSED_EDIT, url, name, text], {"WORLDBAKE_LEASE_SECONDS": "1"}
    with subprocess.Popen(command, env=os.environ | lease, stderr=subprocess.PIPE, text=True) as writer:
        try:
            assert os.WIFSTOPPED(os.waitpid(writer.pid, os.WUNTRACED)[1]), writer.stderr.read()
            until(lambda: json.loads(files.read(parse_location(url) / ".turn"))["until"] < time.time())
            with open_for_writing(parse_location(url)):  # the next writer has the lease, and has published nothing yet
                assert open_world(url).revision == 1 + decided
            fluids.edit(url, STONE)
            before = {key: value for key, value in contents(url).items() if "readers" not in key}
        finally:
            writer.send_signal(signal.SIGCONT)
        assert "has lost its lease" in writer.communicate()[1]
    assert {key: value for key, value in contents(url).items() if "readers" not in key} == before
    with open_world(url) as world:
        assert (block(world, 5, 5), block(world, 9, 9)) == ("stone", "sand" if decided else "air")
    assert check_world(parse_location(url)) == []


def test_an_export_sends_only_what_differs_and_mends_one_that_was_cut_short(url, tmp_path, monkeypatch):
    folder, sent, send = bake("island", tmp_path / "world", overrides=TINY).path, [], objects.send

    def assert_mirrors(world):
        local = files_in(export(world, "tiles", tmp_path / "local"))
        assert str(export(world, "tiles", url)) == url
        assert contents(url) == {name: path.read_bytes() for name, path in local.items()}

    def cut_short(path, content):
        if path.name == "index.json":
            raise StoreError("cut short")
        send(path, content)

    assert_mirrors(folder)
    unedited = shutil.copytree(folder, tmp_path / "first" / "world")
    fluids.edit(folder, [{"x": 5, "y": 0, "z": 5, "block": "sand"}, *STONE])
    monkeypatch.setattr(objects, "send", cut_short)
    with pytest.raises(StoreError, match="cut short"):
        export(folder, "tiles", url)
    monkeypatch.setattr(objects, "send", lambda path, content: sent.append(path.key) or send(path, content))
    assert_mirrors(unedited)
    assert any(key.endswith("chunks/blocks/0/0/0.zz") for key in sent) and len(sent) < len(contents(url)) / 2

    bucket.put(parse_location(url) / "notes.txt", b"mine")
    with pytest.raises(InputError, match=r"notes\.txt was added"):
        export(folder, "tiles", url)
    with pytest.raises(InputError, match="no export made"):
        export(folder, "hdf5", f"{url}/chunks")
    with pytest.raises(InputError, match="not a world's"):
        bake("island", url, overrides=TINY)


def test_an_export_keeps_added_objects_and_backs_up_changed_ones(url, island):
    world, window = parse_location(url), (0, 0, 32, 32)
    out = export(island, "luanti", world / "exports" / "luanti", window=window)
    fresh = contents(out)
    bucket.put(out / "map.sqlite", b"a castle")
    with pytest.raises(InputError, match=r"map\.sqlite was added or changed"):
        export(island, "luanti", out, window=window)
    added = {"auth.sqlite": b"accounts", "worldmods/shop/empty.txt": b""}
    for name, content in added.items():
        bucket.put(out / name, content)
    assert changed_exports(world) == [f"exports/luanti/{name}" for name in sorted([*added, "map.sqlite"])]
    for _ in range(2):
        export(island, "luanti", out, window=window, discard_changes=True)
        assert contents(out) == fresh | added | {".replaced/1/map.sqlite": b"a castle"}


def test_a_consoles_folder_markers_block_nothing(url, store, island):
    keys = "{AWS_ACCESS_KEY_ID}:{AWS_SECRET_ACCESS_KEY}".format(**store.environment)
    for folder in ("out/", "out/empty/", "world/"):  # our own client cannot write such a key
        address = f"{store.environment['AWS_ENDPOINT_URL']}/{url.removeprefix('s3://')}/{folder}"
        put = ["curl", "-fsS", "--noproxy", "*", "-X", "PUT", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", keys]
        subprocess.run([*put, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", address], check=True)
    for _ in range(2):
        export(island, "geotiff", f"{url}/out", window=(0, 0, 32, 32))
    bake("island", f"{url}/world", overrides=TINY).close()


def test_errors_in_a_url_the_bucket_or_the_keys_are_named(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for out in ("gs://bucket/a", Path("https://bucket/a"), "s3://", f"s3://{BUCKET}/../a", "s3://key:secret@bucket/a"):
        with pytest.raises(InputError, match="s3://BUCKET/PREFIX"):
            bake("island", out, overrides=TINY)
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match=f"{url}: not a world"):
        open_world(url)
    with pytest.raises(WorldbakeError, match="no bucket called absent"):
        open_world("s3://absent/a")
    result = worldbake("info", url, env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert result.returncode == 1 and "Check the AWS_* variables" in result.stderr
