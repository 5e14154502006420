"""Weather among edits, and rebakes that keep both."""

import shutil

import numpy as np
import pytest

from tests.fluids.scenes import box
from tests.store.scenes import current, map_ground, summit
from tests.support import worldbake
from worldbake import InputError, bake, fluids, open_world, repair, run_weather
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.history import edit_log
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.history.publishing import write_manifest
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow

RECIPE = {"size": 128, "voxels.height": 96}
OTHER = RECIPE | {"seed": 4}


@pytest.fixture(scope="module")
def bakes(tmp_path_factory):
    """Two unedited worlds on different ground."""
    folder = tmp_path_factory.mktemp("bakes")
    with bake("island", folder / "a", overrides=RECIPE) as old, bake("island", folder / "b", overrides=OTHER) as new:
        yield old, new


@pytest.fixture
def folder(bakes, tmp_path):
    return shutil.copytree(bakes[0].path, tmp_path / "world")


def blocks(folder):
    with open_world(folder) as world:
        return np.array(world.palette)[world.read("blocks")]


def weather(folder, *sky, **options):
    run_weather(folder, *sky, **options).close()


def rebake(folder, overrides=RECIPE, **options):
    with bake("island", folder, overrides=overrides, keep_changes=True, **options) as world:
        return world.manifest.replay


def logged_edits(folder):
    entries = edit_log.read_log(folder, read_manifest(folder))
    return [edit for entry in entries for logged in entry for edit in logged["edits"]]


def place(mask):
    """The x and z of a true cell, away from the world's edge."""
    found = np.argwhere(mask[8:-8, 8:-8]) + 8
    return found[len(found) // 2][::-1].tolist()


def test_no_spell_changes_a_placed_block(folder):
    fluids.edit(folder, [box(4, 43, 4, (8, 4, 8), block="sand")])
    weather(folder, "sun", steps=1)
    assert (blocks(folder)[43:47, 4:12, 4:12] == "sand").all()


def test_nor_one_set_to_what_it_was_while_the_ground_above_a_tunnel_weathers(folder, tmp_path):
    weather(control := shutil.copytree(folder, tmp_path / "control"), "rain", steps=24, amount=1)
    before, after = blocks(folder), blocks(control)
    worn = np.argwhere((before == "grass") & (after != "grass")).tolist()
    (y, z, x), (top, south, east) = worn[0], worn[-1]
    fluids.edit(folder, [box(x, y, z, block="grass"), box(east, 3, south, block="air")])
    weather(folder, "rain", steps=24, amount=1)
    assert blocks(folder)[y, z, x] == "grass" and blocks(folder)[top, south, east] == after[top, south, east]
    assert check_world(folder) == []


def test_a_spell_is_the_same_while_the_log_has_a_gap_that_commits_fill(folder, tmp_path):
    fluids.edit(folder, [box(0, 3, 0, (128, 1, 128), block="sand")])
    control = shutil.copytree(folder, tmp_path / "control")
    shutil.rmtree(folder / "edits")
    for world in (folder, control):
        weather(world, "rain", steps=24, amount=1)
    assert np.array_equal(blocks(folder), blocks(control))


def test_a_felled_tree_does_not_grow_back(folder):
    before = blocks(folder)
    y, z, x = np.argwhere(np.char.endswith(before, "_log"))[0].tolist()
    around = np.s_[y : y + 16, z - 3 : z + 4, x - 3 : x + 4]
    fluids.edit(folder, [box(x - 3, y, z - 3, (7, 16, 7), block="air")])
    weather(folder, "rain", steps=24, amount=2)
    weather(folder, "sun", steps=96, amount=0.3)
    assert (blocks(folder)[around] == "air").all()


def test_the_same_recipe_gives_the_same_world_with_its_weather(bakes, folder):
    x, z = place(bakes[0].read("water_kind") == 0)
    y = int(map_ground(bakes[0])[z, x])
    weather(folder, "rain", steps=12, amount=1)
    fluids.edit(folder, [box(x, y - 2, z, (4, 3, 4), block="air"), box(x, y - 2, z, block="water")])
    weather(folder)
    weather(folder, steps=3)
    fluids.edit(folder, [box(x - 6, y, z, (3, 3, 3), block="sand")])
    weather(folder, steps=3)
    weather(folder, "sun", steps=3)
    with open_for_writing(folder):
        prune(folder, 1)
    expected, regions = current(folder), set(folder.glob("regions/*"))
    report = rebake(folder)
    assert (report["edits"], report["spells"], report["moved"], report["spells_assumed"]) == (3, 5, 0, 0)
    assert current(folder) == expected and check_world(folder) == []
    assert len(set(folder.glob("regions/*")) - regions) <= 1
    assert edit_log.describe_changes(read_manifest(folder).log) == "3 edits and 5 spells of weather"


@pytest.fixture
def hut(bakes, folder):
    """A floor and two posts, on land whose height changes unevenly. Gives the floor's corner."""
    rise = map_ground(bakes[1]) - map_ground(bakes[0])
    dry = (bakes[0].read("water_kind") == 0) & (bakes[1].read("water_kind") == 0)
    x, z = place(dry & (rise > 2) & (np.roll(rise, -4, axis=1) > rise + 1))
    y = int(map_ground(bakes[0])[z, x]) + 1
    fluids.edit(folder, [box(x, y, z, (5, 1, 1), block="bedrock")])
    fluids.edit(folder, [box(x + east, y + 1, z, (1, 2, 1), block="bedrock") for east in (0, 4)])
    return x, y, z


def test_moved_ground_is_refused_and_the_work_is_kept_for_leaving_the_builds(folder, hut):
    (x, y, z), expected, stages = hut, current(folder), {}
    with pytest.raises(InputError, match=rf"(?s)has moved: 3\..*edit 1, at {x},{y},{z}: the ground was.*--moved-edits"):
        rebake(folder, OTHER)
    assert current(folder) == expected and read_manifest(folder).revision == 3
    report = rebake(folder, OTHER, moved_edits="leave", progress=lambda at: stages.update({at.stage: at}))
    assert [name for name, at in stages.items() if at.reused < at.total] == ["publish"]
    assert (report["moved"], report["carried"]) == (3, 0) and (blocks(folder)[y, z, x : x + 5] == "bedrock").all()
    assert rebake(folder, OTHER)["moved"] == 0


def test_a_build_is_carried_whole_and_later_rebakes_and_repairs_agree(bakes, folder, hut):
    x, y, z = hut
    rise = int(np.median((map_ground(bakes[1]) - map_ground(bakes[0]))[z, x : x + 5]))
    built = np.argwhere(blocks(folder)[8:] == "bedrock")
    assert rebake(folder, OTHER, moved_edits="carry")["carried"] == 3
    assert rise and np.array_equal(np.argwhere(blocks(folder)[8:] == "bedrock"), built + np.array([rise, 0, 0]))
    assert [edit["y"] - rise for edit in logged_edits(folder)] == [y, y + 1, y + 1]
    expected = current(folder)
    assert rebake(folder, OTHER)["moved"] == 0 and current(folder) == expected
    for path in folder.glob("regions/*"):
        path.unlink()
    assert repair(folder) and current(folder) == expected


def test_a_build_is_not_carried_out_of_the_world(folder, hut):
    fluids.edit(folder, [box(hut[0], 95, hut[2])])
    with pytest.raises(InputError, match=r"edit 4.*out of the world"):
        rebake(folder, OTHER, moved_edits="carry")


def test_ground_that_moves_under_an_end_counts_though_the_centre_is_as_it_was(bakes, folder):
    same = map_ground(bakes[0]) == map_ground(bakes[1])
    x, z = place(~same & np.roll(same, -1, axis=1))
    fluids.edit(folder, [box(x, 90, z, (3, 1, 1))])
    with pytest.raises(InputError, match=r"has moved: 1\.\n.*: the ground was"):
        rebake(folder, OTHER)


def test_so_does_new_water_on_the_same_ground_but_not_water_far_below(bakes, folder):
    x, y, z = summit(bakes[0])
    fluids.edit(folder, [box(x, y, z, block="bedrock"), box(x, 95, z)])
    with pytest.raises(InputError, match=r"has moved: 1\.\n.*edit 1.*: the water was absent"):
        rebake(folder, RECIPE | {"fluids.springs": [{"fluid": "water", "at": [x, z], "radius": 2}]})


def test_an_edit_that_would_be_skipped_is_refused_once_and_stays_in_the_log(folder):
    with_marble = RECIPE | {"life.blocks.marble": {"colour": [240, 240, 240], "fallback": "stone"}}
    bake("island", folder, overrides=with_marble).close()
    fluids.edit(folder, [box(5, 90, 5, block="marble")])
    with pytest.raises(InputError, match=r"(?s)would be skipped.*marble is not in the palette"):
        rebake(folder)
    assert rebake(folder, moved_edits="leave")["skipped"] == rebake(folder)["skipped"] == 1
    assert rebake(folder, with_marble)["skipped"] == 0 and blocks(folder)[90, 5, 5] == "marble"


def test_an_edit_outside_a_smaller_world_comes_back_with_its_ground(folder):
    fluids.edit(folder, [box(120, 90, 5)])
    expected, smaller = current(folder), RECIPE | {"size": 96}
    with pytest.raises(InputError, match="x: reaches 120, and the world ends at 95"):
        rebake(folder, smaller)
    assert rebake(folder, smaller, moved_edits="carry")["skipped"] == 1
    settings = (f"--set={key}={value}" for key, value in RECIPE.items())
    printed = worldbake("bake", "island", "--out", folder, *settings, "--keep-changes", "--moved-edits=carry").stdout
    assert "Edits replayed: 1. On ground that has moved: 0." in printed and current(folder) == expected


def unlogged_weather(folder, *sky, **options):
    """A spell as the last release stored it: counted in the manifest, and not in the edit log."""
    before = read_manifest(folder)
    weather(folder, *sky, **options)
    log, after = list(before.log), read_manifest(folder)
    earlier = log.pop()["spells"] if log and log[-1]["kind"] == "weather" else 0
    log.append({"kind": "weather", "spells": earlier + 1, "sky": after.log[-1]["sky"], "job": None})
    with open_for_writing(folder):
        write_manifest(folder, after.copy_with(None, log=tuple(log), edit_log=before.edit_log))


def test_spells_that_were_not_logged_are_replayed_from_the_kept_revisions(folder):
    for x in (60, 70):
        fluids.edit(folder, [box(x, 80, 60, (4, 1, 4))])
        unlogged_weather(folder, "rain")
    weather(folder, steps=2)
    expected = current(folder)
    assert rebake(folder)["spells"] == 3 and current(folder) == expected
    assert rebake(folder)["spells"] == 3 and current(folder) == expected


def test_one_of_unknown_length_is_refused_until_the_user_accepts_the_default(folder):
    unlogged_weather(folder, "rain", steps=20)
    with pytest.raises(InputError, match=r"did not record, and which would get the defaults: 1"):
        rebake(folder)
    assert rebake(folder, moved_edits="leave")["spells_assumed"] == 1
    assert rebake(folder)["spells"] == 1


def test_the_options_are_checked_before_any_work(tmp_path):
    with pytest.raises(InputError, match="Choose one"):
        rebake(tmp_path / "world", discard_changes=True)
    with pytest.raises(InputError, match="moved_edits: must be carry or leave"):
        rebake(tmp_path / "world", moved_edits="drop")
    with pytest.raises(InputError, match="moved_edits: needs keep_changes"):
        bake("island", tmp_path / "world", moved_edits="carry")
    assert not (tmp_path / "world").exists()
