"""Everyday work on Windows, which refuses to replace, move or delete a file that is open."""

import os
import threading

import pytest

from tests.support import assert_same_world, worldbake
from worldbake import InputError, StoreError, bake, export, fluids, open_world
from worldbake_pipeline.bake.limits import affordable_workers
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.recipe.exports import FORMATS
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.writer import open_for_writing

TINY = {"size": 96}
STONE = [{"x": 5, "y": 100, "z": 5, "block": "stone"}]


@pytest.fixture
def folder(tmp_path):
    with bake("island", tmp_path / "héllo wörld", overrides=TINY) as world:
        return world.path


def test_a_bake_by_the_command_is_checked_and_described_through_a_legacy_pipe(folder, tmp_path):
    result = worldbake("bake", "island", "--set=size=96", "--out", tmp_path / "command")
    assert result.returncode == 0, result.stderr
    with open_world(folder) as one, open_world(tmp_path / "command") as other:
        assert_same_world(one, other)
    assert "every check passes" in worldbake("check", tmp_path / "command").stdout
    assert "96 x 96" in worldbake("info", tmp_path / "command", env=os.environ | {"PYTHONIOENCODING": "cp437"}).stdout


def test_a_publish_waits_for_a_reader_of_the_manifest(folder):
    with (folder / "world.json").open("rb") as reader:
        with pytest.raises(StoreError, match=r"world\.json: cannot be written"):
            bake("island", folder, overrides=TINY | {"seed": 2})
        threading.Timer(2, reader.close).start()
        with bake("island", folder, overrides=TINY | {"seed": 2}) as world:
            assert world.recipe["seed"] == 2


def test_a_world_is_edited_baked_again_and_pruned_under_its_readers(folder):
    with open_world(folder) as first:
        blocks, heights = first.read("blocks"), first.read("height")
        fluids.edit(folder, STONE)
        for record in folder.glob("bake-cache/*.json"):  # so that the very files that are open are written again
            record.unlink()
        with bake("island", folder, overrides=TINY, keep_changes=True) as latest, open_for_writing(folder):
            assert latest.palette[latest.read("blocks")[100, 5, 5]] == "stone"
            assert prune(folder, 1).revisions == [2]
        assert (first.read("blocks") == blocks).all() and (first.read("height") == heights).all()
    assert check_world(folder) == []


@pytest.mark.parametrize("host", FORMATS)
def test_an_export_replaces_the_last_and_leaves_nothing_beside_it(folder, tmp_path, host):
    for _ in range(2):
        out = export(folder, host, tmp_path / "exports" / "out", window=(0, 0, 64, 48))
    assert list(out.parent.iterdir()) == [out] and (out / "worldbake-export.json").exists()


def test_a_bake_that_the_memory_cannot_hold_is_refused(tmp_path):
    plan = make_plan(load_recipe("island", {"size": 131_072, "region_size": 8192}), tmp_path)
    with pytest.raises(InputError, match="this machine has"):
        affordable_workers(plan, 256)
