"""Resuming, rebaking and refusing."""

import json
import shutil

import pytest

from tests.support import EVERY_STAGE, SMALL, assert_same_world
from worldbake import InputError, StoreError, bake, open_world
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.stages import regions
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.base.bundled import default_palette
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.files import put
from worldbake_pipeline.store.format.hdf5 import read_all
from worldbake_pipeline.store.task_records import TaskRecord, save_record
from worldbake_pipeline.store.writer import open_for_writing


def rebake(folder, **changes):
    """The world, and how many tasks of each stage were done anew."""
    fresh = {}
    world = bake(
        "island", folder, overrides=SMALL | changes, progress=lambda at: fresh.update({at.stage: at.done - at.reused})
    )
    del fresh["publish"]
    return world, fresh


def steps_that_run(monkeypatch):
    """A list that gets the name of each step that is computed, and not read back."""
    ran, compute = [], StepEvaluator.compute
    monkeypatch.setattr(StepEvaluator, "compute", lambda self, step: ran.append(step.name) or compute(self, step))
    return ran


def summaries(world):
    """The hashes and overviews in each region's file."""
    files = (read_all(world.path, stored)[0] for stored in world.manifest.regions)
    return [{name: values.tobytes() for name, values in file.items() if "/" in name} for file in files]


def test_an_unchanged_recipe_does_no_work_and_makes_no_revision(island_copy):
    drawn = (island_copy.path / "preview.png").stat().st_ino
    world, fresh = rebake(island_copy.path)
    assert (world.revision, sum(fresh.values()), (world.path / "preview.png").stat().st_ino) == (1, 0, drawn)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"splat.snow.height": [0.3, 1]},
        {"splat.grass.slope": [0, 0.05]},
        {"voxels.palette": ["air", "marble", *default_palette()[:0:-1]]},
        {"voxels.palette": ["air", *default_palette()[:0:-1]], "splat.rock.slope": [0.1, 1]},
        {"weather.rain": 0.3},
        {"weather.spells": 8, "weather.steps": 8},  # a halo wider than the one that was kept
        {"weather.spells": 1},
        {"sea_level": 110},
    ],
    ids="+".join,
)
def test_a_new_look_does_not_erode_again_and_equals_a_fresh_bake(island, island_copy, tmp_path, monkeypatch, change):
    expected, _ = rebake(tmp_path / "fresh", **change)
    ran = steps_that_run(monkeypatch)
    world, fresh = rebake(island_copy.path, **change)
    assert "erode" not in ran
    assert (world.revision, fresh["landscape"], fresh["rivers"], fresh["regions"]) == (2, 0, 0, 6)
    assert_same_world(world, expected)
    assert summaries(world) == summaries(expected) != summaries(island)
    assert_same_world(island_copy, island)  # the open revision stays as it was
    assert_same_world(rebake(island_copy.path)[0], island)


def test_a_new_look_keeps_the_files_that_it_does_not_touch(island_copy):
    before = set(island_copy.manifest.regions)
    longer = rebake(island_copy.path, **{"voxels.palette": [*default_palette(), "marble"]})[0]
    assert "marble" in longer.palette and set(longer.manifest.regions) == before
    snowier = rebake(island_copy.path, **{"splat.snow.height": [0.7, 1]})[0]
    assert 0 < len(set(snowier.manifest.regions) - before) < 6


def test_a_rebake_stops_at_a_layer_that_comes_out_the_same(island_copy, monkeypatch):
    ran = steps_that_run(monkeypatch)
    rebake(island_copy.path, **{"splat.snow.height": [0.7, 1]})
    assert ran.count("splat") == 6 and 0 < ran.count("weather") < 6 and "figures" not in ran


@pytest.mark.slow
def test_a_failed_bake_leaves_the_old_world_and_resumes(island, island_copy, tmp_path, monkeypatch):
    real = regions.write_region

    def failing(plan, window, *rest):
        if window.x == 512:
            raise StoreError("the disk is full")
        return real(plan, window, *rest)

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="disk is full"):
        patch.setattr(regions, "write_region", failing)
        rebake(island_copy.path, seed=4)
    assert_same_world(open_world(island_copy.path), island)
    world, fresh = rebake(island_copy.path, seed=4)
    assert fresh["landscape"] == 0 and fresh["regions"] < 6
    assert_same_world(world, rebake(tmp_path / "fresh", seed=4)[0])


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["regions/*", "world.json", "preview.png", "cache"])
def test_baking_again_repairs(island, island_copy, damage):
    if damage == "cache":
        shutil.rmtree(island_copy.path / "bake-cache")
    else:
        next(island_copy.path.glob(damage)).write_bytes(b"junk")
    (leftover := island_copy.path / "regions" / ".0123456789abcdef.partial").write_bytes(b"half a file")
    world, _ = rebake(island_copy.path)
    assert check_world(world.path) == []
    assert_same_world(world, island)
    assert (world.path / "preview.png").read_bytes().startswith(b"\x89PNG")
    assert not leftover.exists()


def test_a_second_writer_is_refused(island_copy):
    with open_for_writing(island_copy.path), pytest.raises(StoreError, match="another process is writing"):
        rebake(island_copy.path)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="not a world's"):
        rebake(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_newer_format_is_neither_read_nor_replaced(island_copy):
    path = island_copy.path / "world.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    for use in (open_world, rebake):
        with pytest.raises(StoreError, match="version 99 needs a newer"):
            use(island_copy.path)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"size": 131_072}, r"size: .* may need .* GB, and the disk"),
        ({"size": 131_073}, r"size: should be less than or equal to 131072"),
        ({"block_height": 0.25}, r"block_height: .* does not fit"),
        ({"sea_level": 255}, r"sea_level: must be at most 252"),
    ],
)
def test_what_cannot_fit_is_refused_before_any_work(tmp_path, monkeypatch, overrides, message):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=min(usage.free, 10**11)))
    with pytest.raises(InputError, match=message):
        bake("island", tmp_path / "world", overrides=overrides)
    assert not (tmp_path / "world").exists()


def test_records_under_former_stage_names_are_deleted_with_their_files(island, island_copy):
    cache = island_copy.path / "bake-cache"
    before = set(cache.iterdir())
    for stage in ("trunks", "network", "setting", "works", "clearings"):
        stored = put(island_copy.path, f"bake-cache/{stage}", stage.encode())
        save_record(island_copy.path, f"{stage}-{'0' * 24}", TaskRecord(files={stage: stored}))
    assert_same_world(rebake(island_copy.path)[0], island)
    assert set(cache.iterdir()) == before


def test_each_stage_runs_the_module_of_its_name(tmp_path):
    for overrides in (SMALL, EVERY_STAGE):
        for name, stage in make_plan(load_recipe("island", overrides), tmp_path).stages.items():
            assert stage.run.__module__ == f"worldbake_pipeline.bake.stages.{name.rstrip('_0123456789')}"
