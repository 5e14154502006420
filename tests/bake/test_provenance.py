"""A world keeps its inputs and knows what made it, so a repair gives back the same ground or changes nothing."""

import json
import shutil

import numpy as np
import PIL.Image
import pytest

from tests.fluids.scenes import box
from tests.store.scenes import current
from tests.store.test_stored_edits import extract
from worldbake import Step, StoreError, bake, fluids, open_world, repair, run_weather
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow

SMALL = {"seed": 3, "size": 64, "voxels.height": 96}


def paint(path, side=20):
    picture = np.zeros((64, 64), np.uint8)
    picture[32 - side : 32 + side, 32 - side : 32 + side] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(picture).save(path)
    return path


def lift(metres):
    def raised(window, maps):
        return {"height": maps["height"] + np.float32(metres)}

    return Step("lift", raised, reads=["height"], writes=["height"], after="erode")


def lose_regions(folder):
    shutil.rmtree(folder / "bake-cache", ignore_errors=True)
    for path in folder.glob("regions/*"):
        path.write_bytes(b"damaged")


def listing(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def prune_all(folder):
    with open_for_writing(folder):
        prune(folder, 1)


def assert_refused(folder, reason, **options):
    before = listing(folder)
    with pytest.raises(StoreError, match=f"cannot be repaired, and is unchanged: .*{reason}.*--keep-changes"):
        repair(folder, **options)
    assert listing(folder) == before


def test_a_repainted_mask_does_not_change_a_repaired_world(tmp_path):
    mask, folder = paint(tmp_path / "coast.png"), tmp_path / "world"
    bake("island", folder, overrides=SMALL | {"masks.land.file": mask}).close()
    fluids.edit(folder, [box(5, 90, 5)])
    run_weather(folder, steps=1).close()
    fluids.edit(folder, [box(6, 90, 5)])
    prune_all(folder)
    expected, provenance = current(folder), json.loads((folder / "world.json").read_text())["provenance"]
    assert tmp_path.name not in json.dumps(provenance) and provenance["versions"]["numpy"] == np.__version__
    paint(mask, 10)
    lose_regions(folder)
    repair(folder)
    assert current(folder) == expected and check_world(folder) == []

    shutil.rmtree(folder / "inputs")
    assert "inputs" in "".join(check_world(folder))
    with pytest.raises(StoreError, match=r"its ground is whole, but coast\.png is lost"):
        repair(folder)
    lose_regions(folder)
    assert_refused(folder, r"does not give the same ground at x=0, z=0 \(its copy of coast.png is lost")
    paint(mask)
    repair(folder)
    assert current(folder) == expected and check_world(folder) == []


def test_inputs_are_pruned_with_their_revisions(tmp_path):
    mask, folder, painted = tmp_path / "coast.png", tmp_path / "world", []
    for side in (20, 10):
        bake("island", folder, overrides=SMALL | {"masks.land.file": paint(mask, side)}).close()
        painted.append(mask.read_bytes())
    assert sorted(listing(folder / "inputs").values()) == sorted(painted)
    prune_all(folder)
    assert list(listing(folder / "inputs").values()) == painted[1:]


@pytest.mark.parametrize("name", ["hill.asc", "12/2135/1440.png"])
def test_an_elevation_file_is_kept_with_its_sidecars_and_its_position(tmp_path, name):
    (path := tmp_path / "given" / name).parent.mkdir(parents=True)
    heights, keys = np.hypot(*np.indices((48, 48)) - 24), {"voxels.height": 96}
    if path.suffix == ".asc":
        np.savetxt(path, heights, header="ncols 48\nnrows 48\nxllcorner 5e5\nyllcorner 5e6\ncellsize 5", comments="")
        path.with_suffix(".prj").write_text("EPSG:32632")
    else:
        PIL.Image.fromarray(np.dstack([heights * 0 + 128, heights, heights * 0]).astype(np.uint8)).save(path)
        keys["landscape.encoding"] = "terrarium"
    with bake(path, folder := tmp_path / "world", overrides=keys) as world:
        kept = [one.name for one in world.manifest.provenance.inputs["landscape.file"]]
        assert world.manifest.georeference.crs
    assert kept == [name, *["hill.prj"] * (path.suffix == ".asc")]
    expected = current(folder)
    shutil.rmtree(tmp_path / "given")
    lose_regions(folder)
    repair(folder)
    assert current(folder) == expected


def test_a_world_of_a_python_step_is_repaired_only_with_that_step(tmp_path):
    bake("island", folder := tmp_path / "world", overrides=SMALL, steps=[lift(3)]).close()
    expected = current(folder)
    lose_regions(folder)
    assert_refused(folder, "the Python step lift")
    assert_refused(folder, "the step lift has changed", steps=[lift(4)])
    repair(folder, steps=[lift(3)])
    assert current(folder) == expected


@pytest.mark.parametrize("steps", [[], [lift(3)]])
def test_a_world_with_no_provenance_is_proved_by_what_it_has(tmp_path, steps):
    bake("island", folder := tmp_path / "world", overrides=SMALL, steps=steps).close()
    (folder / "head.json").unlink()
    for path in (folder / "world.json", folder / "revisions/000001.json"):
        path.write_text(read_manifest(folder).model_dump_json(exclude={"provenance"}))
    fluids.edit(folder, [box(5, 90, 5)])
    expected = current(folder)
    lose_regions(folder)
    if steps:
        assert_refused(folder, "cannot be shown to give the same ground")
    else:
        repair(folder)
        assert current(folder) == expected


def test_a_world_of_the_first_release_is_not_replaced_by_this_ones(tmp_path):
    folder = extract("service-c01c866.tar.xz", tmp_path) / "worlds" / "home"
    (folder / "world.json").unlink()
    assert repair(folder) == ["Restored world.json at revision 5.", "Brought its maps up to date with its edits."]
    with open_world(folder) as world:
        assert fluids.Queries(world).block(39, 80, 31) == "stone"
    lose_regions(folder)
    assert_refused(folder, "kept no inputs")
