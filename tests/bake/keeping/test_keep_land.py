"""Baking on the land that a world has, after the generator has changed."""

import json
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from tests.support import ROOT, assert_same_regions, assert_same_world
from worldbake import InputError, StoreError, bake, grow, open_world, repair
from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.kinds.bake import BakeRequest
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.terrain.hydrology.water_kinds import RIVER

pytestmark = pytest.mark.slow

RECIPE = {"size": [512, 256], "region_size": 256, "landscape": {"resolution": 128}, "voxels": {"bare": True}}
RELEASES = ROOT / "tests" / "store" / "releases"


@pytest.fixture(scope="module")
def approved(tmp_path_factory):
    """A world that another generator made, without its bake's cache."""
    folder = tmp_path_factory.mktemp("approved")
    (recipe := folder / "recipe.json").write_text(json.dumps(RECIPE))
    subprocess.run([sys.executable, "-m", "tests.bake.upgrading", folder / "w", "land", recipe], cwd=ROOT, check=True)
    shutil.rmtree(folder / "w" / "bake-cache")
    with open_world(folder / "w") as world:
        yield world


@pytest.fixture(scope="module")
def kept(approved, tmp_path_factory):
    with bake(RECIPE, shutil.copytree(approved.path, tmp_path_factory.mktemp("kept") / "w"), keep_land=True) as world:
        yield world


@pytest.fixture
def folder(kept, tmp_path):
    return shutil.copytree(kept.path, tmp_path / "w")


def test_land_stays_through_later_bakes_until_new_land_is_asked_for(approved, kept, folder):
    assert_same_world(kept, approved)
    shutil.rmtree(folder / "bake-cache")
    with bake(RECIPE, folder, overrides={"voxels.bare": False}) as world:
        assert np.array_equal(world.read("height"), approved.read("height")) and world.read("plants").any()
    with bake(RECIPE, folder, keep_land=False) as world:
        assert np.abs(world.read("height") - approved.read("height")).max() > 3 and not world.manifest.keeps_land


def test_a_local_feature_applies_once_on_top_of_kept_land_and_can_be_taken_off(approved, folder):
    before = approved.read("height")
    z, x = np.unravel_index(before.argmax(), before.shape)
    peak = {"kind": "peak", "local": True, "at": [int(x), int(z)], "radius": 30, "height": float(before.max()) + 15}
    with bake(RECIPE, folder, overrides={"features": [peak]}, keep_land=True) as world:
        raised = world.read("height")
        assert raised.max() == pytest.approx(peak["height"], abs=2) and (raised == before).mean() > 0.5
    shutil.rmtree(folder / "bake-cache")
    with bake(RECIPE, folder, overrides={"features": [peak]}, keep_land=True) as world:
        assert np.array_equal(world.read("height"), raised)
    with bake(RECIPE, folder) as world:
        assert_same_world(world, approved)


def test_repair_bakes_a_lost_region_on_the_kept_land_and_never_replaces_that(approved, kept, folder):
    shutil.rmtree(folder / "bake-cache")
    (folder / kept.manifest.regions[0].file).unlink()
    assert repair(folder)
    with open_world(folder) as world:
        assert_same_world(world, approved)
    (folder / kept.manifest.landscape.stages["landscape"].files["grid"].file).unlink()
    with pytest.raises(StoreError, match="part of the land that it keeps"):
        repair(folder)
    with pytest.raises(StoreError, match="its land cannot be kept"):
        bake(RECIPE, folder)


def test_a_partly_baked_world_grows_on_its_kept_land(approved, tmp_path):
    (recipe := tmp_path / "recipe.json").write_text(json.dumps(RECIPE | {"area": [0, 0, 9, 9]}))
    subprocess.run([sys.executable, "-m", "tests.bake.upgrading", tmp_path / "w", "land", recipe], cwd=ROOT, check=True)
    with bake(recipe, tmp_path / "w", keep_land=True) as world:
        assert not world.complete
    with grow(tmp_path / "w", "all") as world:
        assert_same_regions(world, approved)
        assert world.manifest.keeps_land


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "^seed: is 2, and the land was made with 1"),
        ({"size": 512}, r"^size: is \[512, 512\]"),
        ({"geology.valleys": 0.7}, "^geology.valleys: is 0.7"),
        ({"rivers.meander": 0.5}, "^rivers.meander: "),
        ({"features": [{"kind": "peak", "at": [99, 99], "height": 30}]}, "^features: .* only local ones may"),
    ],
)
def test_a_recipe_that_needs_other_land_is_refused_even_in_a_plain_bake(kept, change, message):
    with pytest.raises(InputError, match=message):
        bake(RECIPE, kept.path, overrides=change)


def test_a_job_is_refused_in_its_own_words(kept, tmp_path):
    shutil.copytree(kept.path, (settings := ServiceSettings(data=tmp_path)).worlds / "w")
    with pytest.raises(ConflictError, match=r"(?s)^seed: .*\nw keeps its land.* set keep_land to false"):
        BakeRequest(world="w", recipe=RECIPE, set={"seed": 2}).check(settings)
    BakeRequest(world="w", recipe=RECIPE, set={"seed": 2}, keep_land=False).check(settings)
    with pytest.raises(ConflictError, match="has no world whose land could be kept"):
        BakeRequest(world="other", recipe=RECIPE, keep_land=True).check(settings)


def test_a_file_is_compared_by_its_contents(tmp_path):
    z, x = np.indices((64, 64), np.float32)
    np.save(file := tmp_path / "hills.npy", hills := 30 + 9 * np.sin(x / 9) * np.cos(z / 7))
    bake(file, tmp_path / "w").close()
    bake(shutil.copy(file, tmp_path / "renamed.npy"), tmp_path / "w", keep_land=True).close()
    np.save(file, hills + 1)
    with pytest.raises(InputError, match=r"^landscape\.file: hills\.npy is not the file"):
        bake(file, tmp_path / "w")


@pytest.mark.parametrize("name", ["version-1", "uncompacted-version-3.tar.xz", "partly-baked-version-4.tar.xz"])
def test_the_land_of_an_earlier_release_is_kept_from_what_it_stored(name, tmp_path):
    if name.endswith(".xz"):
        with tarfile.open(RELEASES / name) as archive:
            archive.extractall(tmp_path / "w", filter="data")
    else:
        shutil.copytree(RELEASES / name, tmp_path / "w")
    with open_world(tmp_path / "w") as old:
        window, lakes = old.baked[0], old.lakes["level"]
        height, kind = (old.read(layer, *window) for layer in ("height", "water_kind"))
        recipe = {key: old.recipe[key] for key in old.recipe.keys() - {"life", "voxels", "fluids", "splat"}}
    with bake(recipe, tmp_path / "w", keep_land=True, discard_changes=True) as world:
        first = world.read("height", *window)
        assert np.quantile(np.abs(first - height), 0.9) < 2  # the fine erosion is made anew
        assert np.array_equal(world.lakes["level"], lakes)
        now = world.read("water_kind", *window)
        assert (now == kind).mean() > 0.97 and (now[kind == RIVER] > 0).all()
    assert check_world(tmp_path / "w") == []
    shutil.rmtree(tmp_path / "w" / "bake-cache")
    with bake(recipe, tmp_path / "w", keep_land=True) as world:
        assert np.array_equal(world.read("height", *window), first)


@pytest.mark.parametrize("has_cache", [True, False])
def test_an_earlier_worlds_mound_is_not_doubled_and_with_its_cache_its_site_can_be_taken_away(tmp_path, has_cache):
    recipe, folder = {"size": 128, "landscape": {"land": 1}, "voxels": {"bare": True}}, tmp_path / "w"
    mound = {"kind": "mound", "at": [35, 35], "radius": 20, "height": 12}
    with bake(recipe | {"features": [mound]}, folder) as world:
        expected = world.read("height")
    site = {"kind": "site", "at": [95, 95], "radius": 12, "height": float(expected[95, 95]) + 6}
    bake(recipe | {"features": [mound, site] if has_cache else [mound]}, folder).close()
    for path in (folder / "world.json", *folder.glob("revisions/*.json")):  # as the last release wrote them
        path.write_text(
            json.dumps({key: part for key, part in json.loads(path.read_text()).items() if key != "landscape"})
        )
    for path in folder.glob("bake-cache/rivers-*.json"):
        path.rename(path.with_name(path.name.replace("rivers", "network")))
    if not has_cache:
        shutil.rmtree(folder / "bake-cache")
    with bake(recipe | {"features": [mound]}, folder, keep_land=True) as world:
        moved = np.abs(world.read("height") - expected)  # without the cache, by fine erosion, which has run twice
        assert moved.max() < (0.01 if has_cache else world.recipe["detail"]["limit"]) and np.median(moved) < 0.3
