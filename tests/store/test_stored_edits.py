"""Edits as each release stored them. The archives are never made again."""

import hashlib
import tarfile

import pytest

from tests.support import ROOT, read_with_h5py
from worldbake import InputError, bake, fluids, grow, open_world
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.pictures.preview import render
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.writer import open_for_writing

# The layers of a world whose first two commits are compacted, and whose last two are pending.
DIGESTS = {
    "blocks": "d5684cb9522e958b",
    "water_meta": "d4b8e6d3549d0137",
    "height": "27783221c7e5d1f5",
    "water_kind": "fbcb8f2c6074d0d4",
}


def extract(name, folder):
    with tarfile.open(ROOT / "tests" / "store" / "releases" / name) as archive:
        archive.extractall(folder, filter="data")
    return folder


def digests(read):
    return {name: hashlib.sha256(read(name).tobytes()).hexdigest()[:16] for name in DIGESTS}


def test_a_world_of_version_2_opens_whole_and_compacts(tmp_path):
    folder = extract("unfolded-version-2.tar.xz", tmp_path / "world")
    with open_world(folder) as world:
        assert (world.manifest.format_version, world.revision, digests(world.read)) == (2, 5, DIGESTS)
    assert check_world(folder) == []
    assert fluids.settle(folder).revision == 5
    assert digests(read_with_h5py(folder).get) == DIGESTS


def test_a_world_of_version_3_opens_with_its_felled_tree_and_compacts(tmp_path):
    folder = extract("uncompacted-version-3.tar.xz", tmp_path / "world")
    stored = {
        "blocks": "122675623667d1ac",
        "water_meta": "e7e19a87498bcdb0",
        "height": "8f27390999fc6b56",
        "water_kind": "a6e5028f45720c27",
    }
    with open_world(folder) as world:
        assert (world.manifest.format_version, world.revision, digests(world.read)) == (3, 4, stored)
        assert len(world.instances(0, 0, 96, 96)["x"]) == 43 and not world.read("plants")[14, 55]
    assert check_world(folder) == []
    assert fluids.settle(folder).revision == 4
    assert digests(read_with_h5py(folder).get) == stored


def test_a_partly_baked_world_of_version_4_opens_and_grows(tmp_path):
    folder = extract("partly-baked-version-4.tar.xz", tmp_path / "world")
    stored = {
        "blocks": "37850fd3a5566209",
        "water_meta": "30002f40b430c4cd",
        "height": "2655db5c0f130d46",
        "water_kind": "de6808f7c51411b7",
    }
    with open_world(folder) as world:
        assert (world.manifest.format_version, world.revision, len(world.baked)) == (4, 3, 2)
        assert digests(lambda name: world.read(name, x=256)) == stored
        assert render(world).shape == (64, 600, 3)
        palette = world.palette
    assert check_world(folder) == []
    with grow(folder, "all") as world:
        assert digests(lambda name: world.read(name, x=256)) == stored
        assert world.complete and fluids.Queries(world).block(520, 60, 30) == "stone"
        assert world.palette[: len(palette)] == palette and "stairs" in world.palette and "stairs" not in palette
        assert not world.read("block_state", x=256).any()
    fluids.edit(folder, [{"x": 520, "y": 61, "z": 30, "block": "chest[facing=west]"}])  # in a file without the layer
    with open_world(folder) as world:
        assert fluids.Queries(world).block_state(520, 61, 30) == "chest[facing=west]"
    assert check_world(folder) == []


def test_the_first_releases_edits_outlive_a_prune_and_a_rebake(tmp_path):
    folder = extract("service-c01c866.tar.xz", tmp_path) / "worlds" / "home"
    with open_for_writing(folder):
        prune(folder, 1)
    with open_world(folder) as old:
        recipe, edits = old.recipe, old.manifest.log[0]["edits"]
    with pytest.raises(InputError, match=r"(?s)has moved.*did not record"):
        bake(recipe, folder, keep_changes=True)
    with bake(recipe, folder, keep_changes=True, moved_edits="leave") as world:
        replay, block = world.manifest.replay, fluids.Queries(world).block
        assert (replay["edits"], replay["skipped"], replay["spells"], replay["spells_assumed"]) == (edits, 0, 1, 1)
        assert [block(39, 80, 31), block(31, 69, 23), block(33, 81, 25)] == ["stone", "air", "acid"]
