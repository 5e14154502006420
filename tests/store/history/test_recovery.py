"""Whatever is lost of a world's bookkeeping, every edit is kept, or an error says so and names a command that works."""

import functools
import itertools
import os
import random
import shutil

import pytest
from fastapi.testclient import TestClient

from tests.fluids.scenes import box
from tests.store.scenes import commit, compact_world
from tests.support import worldbake
from worldbake import StoreError, WorldbakeError, bake, fluids, open_world, repair
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.pruning import kept_numbers, prune
from worldbake_pipeline.store.history.revisions import find_revision, roll_back
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow

RECIPE, SKY, KEPT = {"seed": 3, "size": 48, "voxels.height": 96}, 94, [1, 3, 4, 5, 6]
PARTS = ("world.json", "revisions", "pending", "history", "edits", "head.json")
# A letter for each part: whole, deleted or corrupt. WORLDBAKE_TEST_ALL=1 tries every combination.
NAMED = ["dd....", "dd.d..", "cc....", "cc.cc.", "ccc...", "dddd..", "..d...", "...dd.", "dd.d.d", "cc.c.d", "ddddd."]
EVERY = ["".join(fates) for fates in itertools.product(".dc", repeat=5)]
SAMPLE = EVERY if os.environ.get("WORLDBAKE_TEST_ALL") else random.Random(1).sample(EVERY, 5)


def place(folder, *places):
    return commit(folder, *([box(x, SKY, 1)] for x in places))


def standing(folder):
    with open_world(folder) as world:
        return [x for x in range(10) if fluids.Queries(world).block(x, SKY, 1) == "stone"]


def roll_back_to(folder, revision):
    with open_for_writing(folder):
        roll_back(folder, find_revision(folder, revision))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Revision 4 rolls back an edit, so there are two logs. 5 and 6 are compacted, and 7 and 8 are pending."""
    bake("island", folder := tmp_path_factory.mktemp("recovery") / "small", overrides=RECIPE).close()
    place(folder, 1, 2)
    compact_world(folder)
    roll_back_to(folder, 2)
    place(folder, 3, 4)
    compact_world(folder)
    place(folder, 5, 6)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "worlds" / "small")


def damage(folder, fates):
    for part, fate in zip(PARTS, fates, strict=True):
        for path in [path for path in (folder / part, *(folder / part).rglob("*")) if path.is_file() and fate != "."]:
            path.unlink() if fate == "d" else path.write_bytes(path.read_bytes()[:30])


def follow_advice(folder, first):
    """Run a command, and if it fails, the one that its error names, which must work. Returns that error."""
    rebake = functools.partial(bake, "island", folder, overrides=RECIPE, keep_changes=True)
    commands = {
        "--keep-changes --accept-loss": lambda: rebake(accept_loss=True).close(),
        "--keep-changes": lambda: rebake().close(),
        "repair --accept-loss": lambda: repair(folder, accept_loss=True),
        "repair": lambda: repair(folder),
    }
    try:
        commands[first]()
    except WorldbakeError as error:
        next(run for name, run in commands.items() if f"{name}`" in str(error))()
        return str(error)
    return ""


@pytest.mark.parametrize("first", ["repair", "--keep-changes"])
@pytest.mark.parametrize("fates", [*NAMED, *(f"{fates}." for fates in SAMPLE)])
def test_every_edit_is_kept_or_its_loss_is_reported(folder, fates, first):
    damage(folder, fates)
    if fates[0] == "d":
        shutil.rmtree(folder / "bake-cache")
    with pytest.raises(WorldbakeError, match=r"5 edits|--accept-loss"):
        bake("island", folder, overrides=RECIPE)
    error = follow_advice(folder, first)
    pending, logged = fates[2] == ".", fates[4] == "."
    assert ("batches of edits" in error) == (not (pending and logged)), error
    assert set(standing(folder)) >= {*[1, 3, 4] * logged, *[5, 6] * pending} and 2 not in standing(folder)
    before = standing(folder)
    repair(folder)
    assert check_world(folder) == [] and standing(folder) == before


@pytest.mark.parametrize("lost", [["000008"], ["000007", "000008"]])
def test_a_missing_newest_commit_is_noticed(folder, lost):
    for name in lost:
        (folder / f"pending/{name}.jsonl.gz").unlink()
    for read in (open_world, check_world, lambda folder: fluids.edit(folder, [box(9, SKY, 1)])):
        with pytest.raises(StoreError, match=f"{lost[0]}.jsonl.gz: the file is missing.*--accept-loss"):
            read(folder)
    with TestClient(create_app(load_settings(data=folder.parents[1])), base_url="http://127.0.0.1") as client:
        assert "are lost" in client.get("/v1/worlds").json()["worlds"][0]["error"]
        assert client.get("/v1/worlds/small").is_server_error
    repair(folder, accept_loss=True)
    assert standing(folder) == KEPT[: -len(lost)] and read_manifest(folder).revision == 9


def test_an_earlier_manifest_in_place_of_the_current_one_hides_no_edit(folder):
    shutil.copy(folder / "revisions/000004.json", folder / "world.json")
    with pytest.raises(StoreError, match="older than the latest revision, 8"):
        open_world(folder)
    repair(folder)
    assert standing(folder) == KEPT


def test_a_lost_rollback_is_made_again_and_a_lost_rebake_is_reported(folder):
    compact_world(folder)
    roll_back_to(folder, 5)
    for name in ("world.json", "revisions/000009.json"):
        (folder / name).unlink()
    repair(folder)
    assert standing(folder) == [1, 3] and check_world(folder) == []
    with bake("island", folder, overrides=RECIPE | {"seed": 4}, keep_changes=True, moved_edits="leave") as world:
        for name in ("world.json", f"revisions/{world.revision:06}.json"):
            (folder / name).unlink()
    with pytest.raises(StoreError, match=f"no file has the recipe of revision {world.revision}"):
        repair(folder)


def test_a_rollback_publishes_no_log_with_a_gap(folder):
    compact_world(folder)
    first_log = folder / "edits" / find_revision(folder, 3).edit_log
    shutil.rmtree(first_log)
    roll_back_to(folder, 3)
    assert None not in edit_log.read_log(folder, read_manifest(folder)), "its commits still have the entries"
    (folder / "history/000002-000003.jsonl.gz").unlink()
    with pytest.raises(StoreError, match=r"revision 3: no file has 2 of its 2 batches.*--accept-loss"):
        roll_back_to(folder, 3)
    repair(folder, accept_loss=True)
    roll_back_to(folder, 3)
    assert standing(folder) == [1, 2] and check_world(folder) == []


def test_a_repair_that_loses_an_edit_publishes_a_new_revision(folder):
    before = read_manifest(folder)
    for part in ("regions", "edits", "history"):
        shutil.rmtree(folder / part)
    repair(folder, accept_loss=True)
    after = read_manifest(folder)
    assert standing(folder) == [5, 6] and check_world(folder) == []
    assert after.revision > before.revision and after.fingerprint() != before.fingerprint()
    assert [entry[0]["edits"][0]["x"] for entry in edit_log.read_log(folder, after) if entry] == [5, 6]
    shutil.rmtree(folder / "regions")
    assert any("loss was accepted earlier" in line for line in repair(folder))


def test_check_finds_a_gap_that_was_published(folder):
    manifest = compact_world(folder)
    edit_log.append(folder, manifest.edit_log, 0, [None])
    assert "No other file has 1 of its 5 batches" in "".join(check_world(folder))


def test_pruning_deletes_no_last_copy_of_an_edit(folder):
    manifest = compact_world(folder)
    (folder / "edits" / manifest.edit_log / "000001.jsonl.gz").unlink()
    with open_for_writing(folder):
        prune(folder, 1)
    assert [entry[0]["edits"][0]["x"] for entry in edit_log.read_log(folder, manifest)] == KEPT


def test_a_pruning_that_meets_damaged_history_drops_nothing(folder):
    manifest = compact_world(folder)
    (folder / "history/000007-000008.jsonl.gz").write_bytes(b"damaged")
    with open_for_writing(folder), pytest.raises(StoreError, match="worldbake repair"):
        prune(folder, 1)
    assert kept_numbers(folder, manifest) == list(range(1, 9))
    repair(folder)
    with open_for_writing(folder):
        assert prune(folder, 1).revisions


def test_a_rollback_advises_a_repair_only_for_a_file_that_it_mends(folder):
    compact_world(folder)
    (folder / find_revision(folder, 1).regions[0].file).write_bytes(b"damaged")
    (folder / read_manifest(folder).fluids.atlas.file).write_bytes(b"damaged")
    with pytest.raises(StoreError, match=r"atlas-.*worldbake repair"):
        roll_back_to(folder, 1)
    repair(folder)
    (folder / find_revision(folder, 1).regions[0].file).write_bytes(b"damaged")
    with pytest.raises(StoreError, match="roll back to another revision"):
        roll_back_to(folder, 1)


def test_pruning_without_a_flag_drops_no_revision(folder):
    assert "--keep N" in worldbake("prune", folder).stdout
    assert kept_numbers(folder, read_manifest(folder)) == list(range(1, 9))


def test_nothing_deletes_a_file_that_we_did_not_write(folder):
    names = ["regions/backup.h5", "network-notes.h5", "changes/journal-old.h5", "inputs/coast.png", "edits/cafe/1.txt"]
    names += ["bake-cache/notes.json", "bake-cache/mine.h5", "revisions/2024.json", "regions/.mine.partial"]
    for name in (names := [*names, f"edits/{find_revision(folder, 3).edit_log}/notes.txt"]):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    repair(folder)
    assert bake("island", folder, overrides=RECIPE | {"seed": 4}, discard_changes=True).revision == 9
    with open_for_writing(folder):
        prune(folder, 1)
    assert [name for name in names if not (folder / name).exists()] == []
