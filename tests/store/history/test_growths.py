import json

import pytest

from tests.fluids.scenes import box
from tests.store.scenes import commit, compact_world
from tests.support import assert_same_regions
from worldbake import bake, fluids, grow, open_world
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.edits.passes import lock_world
from worldbake_pipeline.store.format.manifest import named_files
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history import growths
from worldbake_pipeline.store.history.diff import changes_between
from worldbake_pipeline.store.history.pruning import kept_numbers, prune
from worldbake_pipeline.store.history.revisions import open_revision, roll_back

pytestmark = pytest.mark.slow


def version(folder):
    return json.loads((folder / "world.json").read_text())["format_version"]


def test_only_a_partly_baked_world_has_the_newer_version(partial_folder):
    assert version(partial_folder) == 4
    commit(partial_folder, [box(300, 200, 40)])
    assert (version(partial_folder), read_manifest(partial_folder).revision) == (3, 3)
    compact_world(partial_folder)
    assert version(partial_folder) == 4
    grow(partial_folder, "all").close()
    assert version(partial_folder) == 1


def test_revisions_between_growths_are_dropped_unless_read_or_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(growths, "KEPT_GROWTHS", 2)
    keys = {"size": [2048, 16], "region_size": 256, "voxels.bare": True}
    bake("island", tmp_path, overrides=keys, area=(0, 0, 1, 1)).close()

    def kept_after_growing(*regions):
        for region in regions:
            grow(tmp_path, (256 * region, 0, 1, 1)).close()
        return kept_numbers(tmp_path, read_manifest(tmp_path))

    with grow(tmp_path, (256, 0, 1, 1)):
        assert kept_after_growing(2, 3, 4) == [1, 2, 4, 5]
    fluids.edit(tmp_path, [box(5, 200, 5)])
    assert kept_after_growing(5, 6) == [1, 5, 6, 7, 8]
    assert open_revision(tmp_path, 4) is None
    assert len(open_revision(tmp_path, 5).baked) == 5
    named = {
        stored.file for number in (1, 5, 6, 7, 8) for stored in named_files(open_revision(tmp_path, number).manifest)
    }
    assert {f"land/{path.name}" for path in (tmp_path / "land").iterdir()} <= named
    assert check_world(tmp_path) == []


def test_a_change_lists_the_tiles_that_have_grown(partial_island):
    first = open_revision(partial_island.path, 1).manifest
    changes = changes_between(partial_island.path, first, partial_island.manifest, 1000)
    assert (changes.chunks, changes.tiles["height"], changes.tiles["biome"]) == ([], [[0, 1]], [[0, 1]])
    assert changes_between(partial_island.path, partial_island.manifest, first, 1000) is None


def test_a_restored_and_pruned_world_grows_the_same_land_again(island, partial_folder):
    grow(partial_folder, "all").close()
    with lock_world(partial_folder):
        with open_revision(partial_folder, 1) as first:
            roll_back(partial_folder, first.manifest)
        for path in (partial_folder / "bake-cache").glob("*-*"):
            path.unlink()
        prune(partial_folder, 1)
    assert len(open_world(partial_folder).baked) == len(list((partial_folder / "regions").iterdir())) == 2
    assert (version(partial_folder), check_world(partial_folder)) == (4, [])
    with grow(partial_folder, "all") as world:
        assert_same_regions(island, world)
    with lock_world(partial_folder):
        prune(partial_folder, 1)
    kept = {path.name.partition("-")[0] for path in (partial_folder / "land").iterdir()}
    assert kept == {"landscape", "history", "shores", "facts"}, "a whole world needs only its landscape"
