"""Checking, describing, rebaking and repairing a partly baked world."""

import shutil

import pytest

from tests.check.tampering import tampering
from tests.fluids.scenes import box
from tests.support import SMALL, assert_same_regions, worldbake
from worldbake import bake, fluids, grow, open_world, repair
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.inventory import foreign_files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def refined(tmp_path_factory):
    """A folder with a world that keeps streams, as `whole`, and as a `part` that has been edited and has grown."""
    folder = tmp_path_factory.mktemp("refined")
    keys = {"size": [600, 128], "region_size": 256, "landscape.resolution": 128, "voxels.height": 96}
    bake("island", folder / "whole", overrides=keys).close()
    bake("island", folder / "part", overrides=keys, area=(300, 0, 1, 1)).close()
    fluids.edit(folder / "part", [box(300, 95, 40)])
    grow(folder / "part", (599, 0, 1, 1)).close()
    return folder


def test_info_says_what_is_baked(island, partial_island):
    kinds = [island.read("water_kind", *region) for region in partial_island.baked]
    land = sum((kind != 1).sum() for kind in kinds) / sum(kind.size for kind in kinds)
    rows = dict(line.split(maxsplit=1) for line in worldbake("info", partial_island.path).stdout.splitlines())
    assert rows["baked"] == f"3 regions, 53% of the world, within 0,0,512,467; {land:.0%} land"


def test_every_file_is_the_worlds_own(partial_folder):
    assert foreign_files(partial_folder) == []
    (partial_folder / "land" / "notes.txt").touch()
    assert foreign_files(partial_folder) == ["land/notes.txt"]


def test_check_looks_at_the_cells_beside_unbaked_land(partial_folder):
    assert check_world(partial_folder) == []
    with open_world(partial_folder) as world, tampering(world, 256, 100) as file:
        file["height"][100, 0] += 9
    assert "the voxel ground does not follow height: at x=256," in "".join(check_world(partial_folder))


def test_the_same_bake_again_publishes_nothing(tmp_path):
    keys = {"size": [300, 40], "region_size": 256, "voxels.bare": True}
    assert [bake("island", tmp_path, overrides=keys, area=(0, 0, 1, 1)).revision for _ in range(2)] == [1, 1]


def test_a_rebake_draws_the_backdrop_again_and_bakes_no_more_than_there_was(partial_island, partial_folder):
    with bake("island", partial_folder, overrides=SMALL | {"splat.snow.height": [0.2, 1]}) as world:
        assert world.baked == partial_island.baked
        assert world.manifest.backdrop.sha256 != partial_island.manifest.backdrop.sha256


@pytest.mark.parametrize("lost", ["land/*", "regions/256_0-*"])
def test_a_repaired_world_has_its_edits_and_still_grows(refined, tmp_path, lost):
    folder = shutil.copytree(refined / "part", tmp_path / "world", ignore=shutil.ignore_patterns("bake-cache"))
    for path in folder.glob(lost):
        path.write_bytes(b"lost")
    assert lost[:-1] in "".join(check_world(folder))
    repair(folder)
    assert check_world(folder) == []
    with grow(folder, "all") as world:
        assert_same_regions(open_world(refined / "part"), world)
        assert_same_regions(open_world(refined / "whole"), world, [(0, 0, 256, 128)])


@pytest.mark.parametrize("mend", ["repair", "rebake"])
def test_edits_are_kept_in_land_that_no_manifest_lists_any_more(partial_folder, tmp_path, mend):
    fluids.edit(partial_folder, [box(10, 200, 300)])
    grow(partial_folder, (0, 0, 1, 1)).close()
    fluids.edit(partial_folder, [box(10, 200, 10)])
    before = open_world(shutil.copytree(partial_folder, tmp_path / "before"))
    for path in [partial_folder / "world.json", *sorted((partial_folder / "revisions").glob("*.json"))[1:]]:
        path.unlink()
    repair(partial_folder) if mend == "repair" else bake("island", partial_folder, overrides=SMALL, keep_changes=True)
    with open_world(partial_folder) as world:
        assert world.baked == before.baked
        assert_same_regions(before, world)
