# ruff: noqa: F811 (the fixture `folder` is imported)
import json
import os

import numpy as np
import pytest

from tests.fluids.scenes import box
from tests.store.scenes import HIGH, commit, compact_world, contents, current, folder, pit, random_edits  # noqa: F401
from tests.support import read_with_h5py
from worldbake import StoreError, World, fluids, open_world, run_weather
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.diff import changes_between
from worldbake_pipeline.store.history.edit_log import read_log
from worldbake_pipeline.store.history.pruning import kept_numbers, prune
from worldbake_pipeline.store.history.revisions import find_revision, roll_back
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow


def stones(*places):
    return [[box(x, HIGH, 1)] for x in places]


def logged(folder):
    return [edit["x"] for entry in read_log(folder, read_manifest(folder)) for one in entry for edit in one["edits"]]


def on_disk(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def version(folder):
    return json.loads((folder / "world.json").read_text())["format_version"]


def test_every_revision_reads_the_same_before_a_compaction_and_after_later_ones(folder):
    with open_world(folder) as world:
        requests, seen = list(random_edits(world, 1, 28)), {}
    for start in range(0, len(requests), 4):
        manifest = commit(folder, *requests[start : start + 4])
        seen[manifest.revision] = current(folder), manifest.fingerprint()
        if start % 12 == 8:
            assert version(folder) == 3, "a reader of version 1 would miss the commits"
            assert (compact_world(folder).revision, version(folder)) == (manifest.revision, 1)
            assert (current(folder), read_manifest(folder).fingerprint()) == seen[manifest.revision]
    assert check_world(folder) == []
    last = compact_world(folder)
    assert len(list((folder / "revisions").iterdir())) == 2 and len(list((folder / "regions").iterdir())) == 4
    assert kept_numbers(folder, last) == list(range(1, last.revision + 1))
    for name, values in read_with_h5py(folder).items():
        assert values.tobytes() == seen[last.revision][0][name, 1], name
    for revision, (expected, fingerprint) in seen.items():
        with World(folder, find_revision(folder, revision)) as world:
            assert contents(world) == expected and world.manifest.fingerprint() == fingerprint


def test_the_changes_between_any_two_revisions_are_exactly_what_differs(folder):
    with open_world(folder) as world:
        requests = list(random_edits(world, 2, 6))
    commit(folder, *requests[:3], *stones(9), [box(9, HIGH, 1, block="air")])
    compacted = compact_world(folder).revision
    manifests = [*(find_revision(folder, n) for n in (1, 2, compacted - 2, compacted)), commit(folder, *requests[3:])]
    layers = []
    for manifest in manifests:
        with World(folder, manifest) as world:
            layers.append({name: world.read(name) for name in ("blocks", "water_meta", "normal")})
    for old, new in ((0, 1), (1, 2), (2, 3), (1, 4), (3, 4), (4, 0)):
        changes, one, other = changes_between(folder, manifests[old], manifests[new], 1000), layers[old], layers[new]
        y, z, x = np.nonzero((one["blocks"] != other["blocks"]) | (one["water_meta"] != other["water_meta"]))
        assert sorted(changes.chunks) == np.unique(np.column_stack([x, y, z]) // 32, axis=0).tolist()
        z, x = np.nonzero((one["normal"] != other["normal"]).any(axis=2))
        assert sorted(changes.tiles["normal"]) == np.unique(np.column_stack([x, z]) // 256, axis=0).tolist()


def test_an_edit_costs_a_few_kilobytes_even_if_each_is_compacted(folder):
    fluids.edit(folder, *stones(0))
    before = on_disk(folder)
    for edits in stones(*range(1, 7)):
        fluids.edit(folder, edits)
    regions = sum(path.stat().st_size for path in (folder / "regions").iterdir())
    assert on_disk(folder) - before < 6 * 3000 + regions / 8, "a patched file may have some dead space"
    commit(folder, *stones(7))
    before = on_disk(folder)
    commit(folder, *stones(*range(8, 28)))
    assert on_disk(folder) - before < 20 * 1500


def test_a_reader_keeps_its_revision_through_compactions_and_prunes(folder):
    fluids.edit(folder, *stones(0))
    commit(folder, *stones(1))
    expected = current(folder)
    with open_world(folder) as world:
        fluids.edit(folder, *stones(2))
        with open_for_writing(folder):
            prune(folder, 1)
        assert contents(world) == expected
    with open_for_writing(folder):
        assert prune(folder, 1).revisions == [2]


def test_pruning_keeps_the_last_revisions_and_every_edit(folder):
    commit(folder, *stones(*range(6)))
    expected = current(folder)
    commit(folder, *stones(6, 7))
    compact_world(folder)
    with open_for_writing(folder):
        assert prune(folder, 1, keep_seconds=86_400).revisions == []
        assert prune(folder, 3).revisions == [1, 2, 3, 4, 5, 6]
    assert find_revision(folder, 6) is None and contents(World(folder, find_revision(folder, 7))) == expected
    assert logged(folder) == list(range(8))


def test_a_rollback_takes_its_own_log_along(folder):
    commit(folder, *stones(0, 1))
    expected = current(folder)
    commit(folder, *stones(2, 3))
    compact_world(folder)
    with open_for_writing(folder):
        roll_back(folder, find_revision(folder, 3))
    assert current(folder) == expected
    fluids.edit(folder, *stones(4))
    assert logged(folder) == [0, 1, 4]
    with open_for_writing(folder):
        roll_back(folder, find_revision(folder, 5))
    assert logged(folder) == [0, 1, 2, 3]
    with open_for_writing(folder):
        prune(folder, 1)
    assert len([path for path in (folder / "edits").iterdir() if any(path.iterdir())]) == 1


def test_weather_keeps_the_edits_that_are_pending_and_warns_of_a_long_history(folder, caplog):
    commit(folder, *stones(5), [box(20, 0, 20, (2, 128, 2), "air")])
    assert not caplog.text
    for _ in range(3):
        run_weather(folder, steps=1).close()
    assert "its earlier revisions take" in caplog.text and "worldbake prune" in caplog.text
    assert fluids.Queries(open_world(folder)).block(5, HIGH, 1) == "stone"
    assert fluids.Queries(World(folder, find_revision(folder, 2))).block(20, 0, 20) == "bedrock"
    assert check_world(folder) == []


@pytest.mark.parametrize("publish", [fluids.edit, commit])
def test_an_edit_is_published_if_and_only_if_it_says_so_wherever_the_disk_fills(folder, monkeypatch, publish):
    with open_world(folder) as world:
        x, y, z = (pit(world)[axis] for axis in "xyz")
    sync, outcomes = os.fsync, []
    while len(outcomes) < 2 or not all(outcomes[-2:]):
        left = iter(range(len(outcomes)))

        def failing(descriptor, left=left):
            if next(left, None) is None:
                raise OSError(28, "No space left on device")
            sync(descriptor)

        before, place = kept_numbers(folder, read_manifest(folder)), (x, y + 12 + len(outcomes), z)
        monkeypatch.setattr(os, "fsync", failing)
        try:
            outcomes.append(bool(publish(folder, [box(*place, block="bedrock")])))
        except StoreError as error:
            assert "No space left" in str(error)
            outcomes.append(False)
        monkeypatch.undo()
        with open_world(folder) as world:
            assert (fluids.Queries(world).block(*place) == "bedrock") == outcomes[-1]
            assert kept_numbers(folder, world.manifest) == before + [before[-1] + 1] * outcomes[-1]
    assert outcomes.count(False) >= 2
    assert len(logged(folder)) == sum(outcomes) == compact_world(folder).revision - 1


def test_a_manifest_that_a_crash_left_unpublished_never_becomes_a_revision(folder):
    (folder / "revisions/000002.json").write_bytes((folder / "world.json").read_bytes())
    fluids.edit(folder, *stones(0))
    assert 2 not in kept_numbers(folder, read_manifest(folder))


def test_deleting_the_bake_cache_lets_no_second_writer_in(folder):
    with open_for_writing(folder):
        (folder / "bake-cache").rename(folder.parent / "deleted")
        with pytest.raises(StoreError, match="another process is writing"):
            fluids.edit(folder, *stones(0))
    assert fluids.edit(folder, *stones(0)).revision == 2
