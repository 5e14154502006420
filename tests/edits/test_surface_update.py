# ruff: noqa: F811 (the fixture `folder` is imported)
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from tests.fluids.scenes import box
from tests.store.scenes import (  # noqa: F401
    HIGH,
    commit,
    contents,
    current,
    folder,
    map_ground,
    pit,
    random_edits,
    summit,
    top_terrain,
)
from worldbake import InputError, StoreError, bake, fluids, open_world, run_weather
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.pictures import preview
from worldbake_pipeline.pictures.preview import PREVIEW_SIDE, render
from worldbake_pipeline.store.format.layers import LAYERS, MAPS
from worldbake_pipeline.store.format.manifest_files import read_manifest
from worldbake_pipeline.store.format.region_files import rewrite_region
from worldbake_pipeline.store.history.compaction import compact_current
from worldbake_pipeline.store.history.publishing import publish
from worldbake_pipeline.store.history.revisions import roll_back

pytestmark = pytest.mark.slow

STRIP = {"size": [2101, 70], "voxels.bare": True}


def maps(folder):
    return {view: values for view, values in current(folder).items() if view[0] in MAPS}


def test_a_pit_lowers_the_ground_and_water_in_it_has_its_depth(folder):
    before = open_world(folder)
    (x, y, z), dug = summit(before), pit(before)
    fluids.edit(folder, [dug, box(x, y - 9, z, (1, 2, 1), "water")])
    with open_world(folder) as world:
        height, surface = (world.read(name)[z, x] for name in ("height", "water_surface"))
        assert map_ground(world)[z, x] == y - 10 == top_terrain(world)[z, x]
        assert surface - height == pytest.approx(2 * world.block_height, rel=1e-4)
        rows, columns = np.nonzero(world.read("height") != before.read("height"))
        assert max(abs(rows - z).max(), abs(columns - x).max()) == 3
        assert not np.array_equal(world.read("normal")[z, x + 3], before.read("normal")[z, x + 3])
    assert_preview_is_current(folder)
    assert check_world(folder) == []


def assert_preview_is_current(folder):
    with open_world(folder) as world:
        assert np.array_equal(np.asarray(Image.open(folder / "preview.png")), render(world, longest=PREVIEW_SIDE))


@pytest.fixture
def strip(tmp_path):
    """A world whose preview has four cells across a pixel."""
    with bake("island", tmp_path / "strip", overrides=STRIP) as world:
        return world.path, world.voxel_height - 2


def test_an_edit_draws_only_its_part_of_the_preview(strip, monkeypatch):
    (folder, top), widths, draw = strip, [], preview._draw
    before = np.asarray(Image.open(folder / "preview.png"))
    monkeypatch.setattr(preview, "_draw", lambda *given: widths.append(given[2].width) or draw(*given))
    for x in (0, 1016, 2093):
        fluids.edit(folder, [box(x, top, 20, (8, 1, 8))])
    assert len(widths) == 3 and max(widths) < 600
    assert not np.array_equal(np.asarray(Image.open(folder / "preview.png")), before)
    assert_preview_is_current(folder)


def test_the_preview_follows_a_pool_whose_fluid_is_changed_for_another(strip):
    folder, top = strip
    fluids.edit(folder, [box(200, top - 6, 20, (14, 3, 14)), box(201, top - 4, 21, (12, 1, 12), "water")])
    before = np.asarray(Image.open(folder / "preview.png"))
    fluids.edit(folder, [box(201, top - 4, 21, (12, 1, 12), "molten")])
    assert not np.array_equal(np.asarray(Image.open(folder / "preview.png")), before)
    assert_preview_is_current(folder)


@pytest.mark.parametrize("problem", ["undrawn compaction", "missing", "damaged", "another size"])
def test_the_whole_preview_is_drawn_if_the_earlier_one_is_unusable(strip, problem):
    folder, top = strip
    if problem == "undrawn compaction":
        commit(folder, [box(2000, top, 20, (8, 1, 8))])
        compact_current(folder)
    elif problem == "missing":
        (folder / "preview.png").unlink()
    elif problem == "damaged":
        (folder / "preview.png").write_bytes((folder / "preview.png").read_bytes()[:200])
    else:
        Image.new("RGB", (600, 600)).save(folder / "preview.png")
    fluids.edit(folder, [box(10, top, 20, (8, 1, 8))])
    assert_preview_is_current(folder)


@pytest.mark.parametrize("change", ["weather", "rebake", "rollback"])
def test_an_edit_draws_the_whole_preview_if_the_change_before_it_could_not(strip, change):
    folder, top = strip
    baked = read_manifest(folder)
    fluids.edit(folder, [box(2000, top, 20, (8, 1, 8))])
    picture = folder / "preview.png"
    earlier = picture.read_bytes()
    picture.unlink()
    picture.mkdir()  # so that it cannot be written
    with suppress(StoreError):
        if change == "weather":
            run_weather(folder, "rain", steps=16, amount=0.2).close()
        elif change == "rebake":
            bake("island", folder, overrides=STRIP | {"seed": 5}, discard_changes=True).close()
        else:
            roll_back(folder, baked)
    picture.rmdir()
    picture.write_bytes(earlier)
    with open_world(folder) as world:
        assert not np.array_equal(np.asarray(Image.open(picture)), render(world, longest=PREVIEW_SIDE))
        top = world.voxel_height - 2
    fluids.edit(folder, [box(10, top, 20, (8, 1, 8))])
    assert_preview_is_current(folder)


def test_digging_under_the_ground_changes_no_map(folder):
    before, (x, y, z) = maps(folder), summit(open_world(folder))
    assert fluids.edit(folder, [box(x, y - 14, z, (2, 2, 2), "air"), box(x, y - 14, z, block="water")]).spilled == 0
    assert maps(folder) == before and check_world(folder) == []


@pytest.mark.parametrize(("kind", "block", "gap"), [(1, "stone", 9), (3, "stone", 2), (3, "oak_log", 1)])
def test_a_bridge_leaves_the_water_in_the_maps_and_shows_in_the_picture(folder, kind, block, gap):
    before, baked = open_world(folder), maps(folder)
    z, x = np.argwhere(before.read("water_kind") == kind)[0].tolist()
    y = int(np.flatnonzero(before.read("water_meta", x, z, 1, 1) == 8).max())
    commit(folder, [box(x, y + gap, z, block=block)])
    assert maps(folder) == baked and check_world(folder) == []
    assert (render(open_world(folder))[z, x] != render(before)[z, x]).any()


def test_check_passes_a_bridge_over_a_bed_that_is_dug_right_through(folder):
    commit(folder, [box(0, 0, 0, (1, HIGH, 1), "air")], [box(0, HIGH, 0)])
    with open_world(folder) as world:
        assert world.read("water_kind")[0, 0] and map_ground(world)[0, 0] == 1
    assert check_world(folder) == []


def test_a_dam_is_dry_ground_until_water_runs_under_it(folder):
    before, baked = open_world(folder), current(folder)
    level, bed = before.sea_level, int(top_terrain(before)[0, 0])
    commit(folder, [box(0, bed + 1, 0, (1, HIGH - bed, 1))])
    with open_world(folder) as world:
        assert not world.read("water_kind")[0, 0] and map_ground(world)[0, 0] == HIGH
        assert world.summary["highest"] == world.read("height").max(), "or 16-bit heights would cut it off"
    assert check_world(folder) == []
    commit(folder, [box(0, level - 1, 0, (1, 2, 1), "water")])
    with open_world(folder) as world:
        assert world.read("water_kind")[0, 0] == 1 and map_ground(world)[0, 0] == level - 2
    assert check_world(folder) == []
    fluids.edit(
        folder, [box(0, level + 1, 0, (1, HIGH - level, 1), "air"), box(0, bed + 1, 0, (1, level - bed, 1), "water")]
    )
    assert current(folder) == baked


def test_a_cave_mouth_is_as_baked_once_its_roof_is_gone(island_copy):
    z, x = np.argwhere(island_copy.read("cave_mouth"))[0].tolist()
    for block in ("stone", "air"):
        commit(island_copy.path, [box(x, island_copy.voxel_height - 1, z, block=block)])
    assert open_world(island_copy.path).read("height")[z, x] == island_copy.read("height")[z, x]


def test_after_any_edits_the_maps_are_those_of_the_voxels(folder):
    before = open_world(folder)
    commit(folder, *random_edits(before, 3, 60))
    with open_world(folder) as world:
        moved, top = top_terrain(world) != top_terrain(before), top_terrain(world)
        assert moved.sum() > 100
        assert set(np.unique((map_ground(world) - top)[moved & (world.read("water_kind") % 4 == 0)])) == {0}
        heights = np.arange(world.voxel_height)[:, None, None]
        wet = ((world.read("water_meta") > 0) & (heights > top)).any(axis=0)
        in_its_bed = (before.read("water_meta") == 8) & (heights > top_terrain(before))
        wet |= (in_its_bed & (world.read("water_meta") > 0)).any(axis=0)  # under a bridge
        assert np.array_equal(wet[moved], world.read("water_kind")[moved] > 0)
    assert check_world(folder) == []


def test_check_finds_a_height_that_does_not_follow_an_edit(folder):
    x, _, z = summit(open_world(folder))
    fluids.edit(folder, [pit(open_world(folder))])
    with open_world(folder) as world:
        manifest, heights = world.manifest, world.read("height", 0, 0, 256)
    heights[z, x] += 3 * manifest.block_height
    region = rewrite_region(folder, manifest.regions[0], (), {LAYERS["height"]: heights})
    publish(folder, manifest.model_copy(update={"regions": (region, *manifest.regions[1:])}))
    found = {line.partition(":")[0] for line in check_world(folder)}
    assert {"height does not follow the edited voxels", "normal does not follow height"} <= found


@pytest.mark.parametrize(("watch", "step"), [("ticks", "tick"), ("sweeps", "sweep")])
def test_a_watched_edit_gives_what_a_simulator_does_step_by_step(folder, watch, step):
    edits = [
        box(240, HIGH - 8, 40, (32, 1, 32)),
        box(254, HIGH, 54, block="water"),
        box(262, HIGH - 7, 54, block="molten"),
    ]
    world = open_world(folder)
    simulator, voxels = (
        fluids.Simulator(world, 224, 32, 64, 64),
        [world.read(name) for name in ("blocks", "water_meta")],
    )
    simulator.edit(edits)
    expected = []
    while simulator.busy:
        expected.append(sorted(map(tuple, getattr(simulator, step)().tolist())))
    done = fluids.edit(folder, edits, watch=watch)
    assert done.at_rest and done.frames[0].step == 0 and len(done.frames) > 5
    steps = {frame.step: sorted(cell[:3] for cell in frame.cells) for frame in done.frames[1:]}
    assert steps == {number: cells for number, cells in enumerate(expected, 1) if cells}
    for frame in done.frames:
        x, y, z, voxels[0][y, z, x], voxels[1][y, z, x] = np.array(frame.cells).T
    after = open_world(folder)
    assert np.array_equal(voxels, [after.read(name) for name in ("blocks", "water_meta")])


def test_a_watched_edit_has_limits(folder):
    with pytest.raises(InputError, match="watch: the edits set more than"):
        fluids.edit(folder, [box(0, 0, 0, (64, 64, 64))], watch="ticks")
    with pytest.raises(InputError, match="watch: must be ticks or sweeps"):
        fluids.edit(folder, [], watch=True)
