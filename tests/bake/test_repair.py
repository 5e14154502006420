# ruff: noqa: F811 (the fixture `folder` is imported)
import shutil

import pytest

from tests.fluids.scenes import box
from tests.store.scenes import HIGH, TINY, commit, compact_world, current, folder, map_ground, pit, summit  # noqa: F401
from tests.support import ROOT, worldbake
from worldbake import InputError, StoreError, WorldbakeError, bake, fluids, open_world, repair
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.edit_log import read_log
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow


@pytest.fixture
def edited(folder):
    """Two edits are compacted, and three are not."""
    with open_world(folder) as world:
        x, y, z = summit(world)
        commit(folder, [pit(world)], [box(x, y - 9, z, block="water")])
    compact_world(folder)
    commit(folder, *([box(x, HIGH, 1)] for x in (1, 2, 270)))
    return folder


def problems(folder):
    try:
        return "\n".join(check_world(folder))
    except WorldbakeError as error:
        return str(error)


def cut(*paths):
    assert paths
    for path in paths:
        path.write_bytes(path.read_bytes()[:40])


def pruned(folder):
    compact_world(folder)
    with open_for_writing(folder):
        prune(folder, 1)
    return folder


DAMAGE = {
    "manifest cut": lambda folder: cut(folder / "world.json"),
    "manifest deleted, and the cache": lambda folder: [
        (folder / "world.json").unlink(),
        shutil.rmtree(folder / "bake-cache"),
    ],
    "both copies of the manifest": lambda folder: cut(folder / "world.json", folder / "revisions/000003.json"),
    "a compacted region": lambda folder: cut(folder / read_manifest(folder).regions[0].file),
    "every region, with no history": lambda folder: cut(*pruned(folder).glob("regions/*")),
    "the network": lambda folder: cut(*folder.glob("network-*")),
    "the log": lambda folder: cut(*folder.glob("edits/*/*")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_repair_keeps_every_edit_and_a_plain_bake_drops_none(edited, damage):
    expected = current(edited)
    DAMAGE[damage](edited)
    assert "worldbake repair" in problems(edited)
    with pytest.raises(InputError, match=r"has 5 edits since its bake.*--keep-changes"):
        bake("island", edited, overrides=TINY)
    assert repair(edited)
    assert current(edited) == expected and problems(edited) == ""
    assert [len(entry) for entry in read_log(edited, read_manifest(edited))] == [1] * 5
    assert repair(edited) == []


@pytest.mark.parametrize("damage", [cut, lambda path: path.unlink()])
def test_a_lost_commit_is_given_up_only_when_asked_and_later_ones_are_kept(edited, damage):
    damage(edited / "pending/000005.jsonl.gz")
    assert "000005.jsonl.gz" in problems(edited)
    with pytest.raises(StoreError, match=r"no file has 1 of its 5 batches.*--accept-loss"):
        repair(edited)
    with pytest.raises(InputError, match="--accept-loss"):
        bake("island", edited, overrides=TINY, keep_changes=True)
    repair(edited, accept_loss=True)
    with open_world(edited) as world:
        assert [fluids.Queries(world).block(x, HIGH, 1) for x in (1, 2, 270)] == ["stone", "air", "stone"]
        assert world.revision > 6 and problems(edited) == ""


def test_with_no_manifest_left_a_bake_still_replays_the_edits(edited):
    expected = current(edited)
    cut(edited / "world.json", *edited.glob("revisions/*"))
    with pytest.raises(StoreError, match="--keep-changes"):
        repair(edited)
    with bake("island", edited, overrides=TINY, keep_changes=True) as world:
        assert world.revision == 7
    assert current(edited) == expected


def test_the_same_recipe_with_its_edits_replayed_is_the_same_world(edited):
    fluids.edit(edited, [box(30, HIGH, 30, (9, 1, 9)), box(34, HIGH + 1, 34, block="water")], ticks=20)
    expected, pending = current(pruned(edited)), read_manifest(edited).journal.cells
    with bake("island", edited, overrides=TINY, keep_changes=True) as world:
        assert (world.manifest.replay["edits"], world.manifest.replay["moved"]) == (7, 0)
        assert world.manifest.journal.cells == pending
    assert current(edited) == expected and problems(edited) == ""


def test_edits_that_the_first_release_pruned_are_not_dropped_unseen(tmp_path):
    old = shutil.copytree(ROOT / "tests/store/releases/version-1", tmp_path / "old")
    passes = next(entry["passes"] for entry in read_manifest(old).log if entry["kind"] == "edit")
    fluids.edit(old, [box(1, 30, 1, block="bedrock")])
    entries = list(read_log(old, read_manifest(old)))
    assert len(entries) == passes + 1 and entries[-2][0]["edits"] and entries[-1][0]["edits"][0]["block"] == "bedrock"
    assert entries.count(None) == passes - 1 and problems(old) == ""


def test_the_commands(edited, tmp_path):
    (edited / "world.json").write_text("")
    assert worldbake("repair", edited).stdout == "Restored world.json at revision 6.\n"
    assert worldbake("prune", edited, "--keep", 2).stdout.startswith("Dropped 4 revisions, and freed")
    with pytest.raises(InputError, match="not a world"):
        repair(tmp_path / "none")
    assert not (tmp_path / "none").exists()
