# ruff: noqa: F811 (the fixture `folder` is imported)
import csv

import numpy as np
import pytest
from scipy import ndimage

from tests.fluids.scenes import box
from tests.store.scenes import commit, current, folder, map_ground  # noqa: F401
from worldbake import export, fluids, open_world, run_weather
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.edits.editor import Editor
from worldbake_pipeline.edits.passes import lock_world
from worldbake_pipeline.edits.plant_update import PlantUpdater
from worldbake_pipeline.edits.stale_maps import mend_stale_maps
from worldbake_pipeline.edits.surface_update import SurfaceUpdater
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import render
from worldbake_pipeline.store.format.layers import LAYERS
from worldbake_pipeline.store.format.region_files import rewrite_region
from worldbake_pipeline.store.history.publishing import publish
from worldbake_pipeline.store.history.revisions import roll_back
from worldbake_pipeline.store.reading.life import block_table, world_species

pytestmark = pytest.mark.slow


def plants_of(world, wanted):
    """The x, the foot's y and the z of each plant whose species is wanted, densest wood first."""
    z, x = np.nonzero(np.array([False, *map(wanted, world_species(world.manifest))])[world.read("plants")])
    order = np.argsort(~world.read("vegetation")[z, x, 1], kind="stable")
    return np.column_stack([x, map_ground(world)[z, x] + 1, z])[order].tolist()


def trees(world):
    return plants_of(world, lambda plant: plant.has_leaves and plant.height[0] > 5)


def listed(world):
    found = world.instances()
    return {(x, z): y for x, y, z in zip(*(found[axis].tolist() for axis in "xyz"), strict=True)}


def undoing(before, after):
    """The edits that give `after` the voxels of `before`."""
    blocks, levels, states = (before.read(name) for name in ("blocks", "water_meta", "block_state"))
    text = block_table(before.manifest).palette.text
    return [
        box(x, y, z, block=text(blocks[y, z, x], states[y, z, x])) | {"level": int(levels[y, z, x]) or None}
        for y, z, x in np.argwhere((blocks != after.read("blocks")) | (states != after.read("block_state"))).tolist()
    ]


def clear_cut(world, reach=12):
    """The edits that take all plants from a square in the densest wood, and the square."""
    is_open = np.array([True, *(not plant.has_leaves for plant in world_species(world.manifest))])[world.read("plants")]
    widest_gap = ndimage.maximum_filter(ndimage.distance_transform_edt(is_open), 15, mode="constant", cval=99)
    z, x = divmod(int(widest_gap.argmin()), world.size[0])
    area = Window(x, z, 1, 1).grown(reach).clipped(world.manifest.window)
    ground, tall = map_ground(world) + 1, world.voxel_height
    cells = [(x, z) for z in range(area.z, area.south) for x in range(area.x, area.east)]
    dry = world.read("water_kind") == 0
    return [box(x, int(ground[z, x]), z, (1, tall - int(ground[z, x]), 1), "air") for x, z in cells if dry[z, x]], area


def test_every_baked_plant_stands_and_none_is_a_building(folder):
    world = open_world(folder)
    editor, cells = Editor(folder, world.manifest), np.arange(131 * 256)
    assert editor._plants.update_columns({}, cells, cells, cells).keys() == {"life_as_baked"}
    assert editor.surface.rescan(cells) == {}


@pytest.mark.parametrize("stump", [0, 1, 2])
def test_a_felled_tree_is_gone_and_comes_back_with_its_log(folder, stump):
    before, baked = open_world(folder), current(folder)
    x, y, z = trees(before)[0]
    commit(folder, [box(x, y + stump, z, block="air")])
    world = open_world(folder)
    assert np.argwhere(world.read("plants") != before.read("plants")).tolist() == [[z, x]]
    assert listed(before).keys() - listed(world).keys() == {(x, z)}
    assert np.array_equal(world.read("height"), before.read("height")), "its crown is no building"
    assert not np.array_equal(render(world), render(before))
    assert check_world(folder) == []
    fluids.edit(folder, undoing(before, world))
    assert current(folder) == baked


def test_a_tree_that_loses_a_leaf_stands(folder):
    before = open_world(folder)
    leaves = np.argwhere(block_table(before.manifest).kinds[before.read("blocks")] == "leaves")
    y, z, x = leaves[-1].tolist()
    fluids.edit(folder, [box(x, y, z, block="air")])
    assert listed(open_world(folder)) == listed(before)


def test_a_cleared_wood_leaves_the_maps_and_exports_until_it_is_rolled_back(folder, tmp_path):
    before, baked = open_world(folder), current(folder)
    edits, area = clear_cut(before)
    fluids.edit(folder, edits)
    world, middle = open_world(folder), area.grown(-5)
    assert not world.read("plants", *area).any() and len(before.instances(*area)["x"]) > 5
    assert not world.read("vegetation", *middle)[..., 1].any() and before.read("vegetation", *middle)[..., 1].any()
    pixels = middle.reduced(8).within(world.manifest.window.reduced(8))
    assert (render(world, longest=40)[pixels] != render(before, longest=40)[pixels]).any(), "woods are a tint there"
    export(world, "unity", tmp_path / "unity", window=tuple(area))
    with (tmp_path / "unity" / "instances.csv").open() as file:
        assert list(csv.DictReader(file)) == []
    assert check_world(folder) == []
    fluids.edit(folder, undoing(before, world))
    assert current(folder) == baked
    fluids.edit(folder, edits)
    roll_back(folder, before.manifest)
    assert current(folder) == baked


def test_weather_does_not_bring_a_cleared_wood_back(folder):
    edits, area = clear_cut(open_world(folder))
    fluids.edit(folder, edits)
    with run_weather(folder, "sun", steps=12) as world:
        assert not world.read("plants", *area).any() and not world.read("vegetation", *area.grown(-5))[..., 1].any()
    assert check_world(folder) == []


def test_a_post_where_a_tree_stood_is_no_tree(folder):
    before = open_world(folder)
    felling, area = clear_cut(before)
    x, y, z = next(tree for tree in trees(before) if area.grown(-4).holds(tree[0], tree[2]))
    log = before.palette[before.read("blocks", x, z, 1, 1)[y, 0, 0]]
    fluids.edit(folder, felling)
    fluids.edit(folder, [box(x, y, z, (1, 20, 1), log)])
    world = open_world(folder)
    assert (x, z) not in listed(world) and map_ground(world)[z, x] == y + 19


def test_a_tree_under_a_roof_stays_on_its_ground_and_is_hidden_from_above(folder):
    before = open_world(folder)
    x, y, z = trees(before)[0]
    fluids.edit(folder, [box(x - 3, y + 30, z - 3, (7, 1, 7), "snow")])
    world = open_world(folder)
    assert map_ground(world)[z, x] == y + 30 and listed(world) == listed(before)
    assert render(world)[z, x].min() > 200 and not world.read("vegetation")[z, x].any()
    assert check_world(folder) == []


@pytest.mark.parametrize("block", ["air", "stone", "water", "oak_log", "fern"])
def test_a_tuft_that_is_dug_or_replaced_leaves_plants(folder, block):
    before = open_world(folder)
    x, y, z = plants_of(before, lambda plant: plant.block == "tall_grass")[-1]
    fluids.edit(folder, [box(x, y, z, block=block)])
    world = open_world(folder)
    assert not world.read("plants")[z, x] and check_world(folder) == []
    fluids.edit(folder, undoing(before, world))
    assert np.array_equal(open_world(folder).read("plants"), before.read("plants"))


@pytest.mark.parametrize("block", ["birch_log", "jungle_leaves", "boulder"])
def test_a_hut_in_a_wood_is_in_height_and_on_the_map_and_the_trees_are_not(folder, block):
    before, baked = open_world(folder), current(folder)
    x, y, z = trees(before)[0]
    hut = Window(x + 1, z + 1, 5, 5)
    cells, roof = (
        hut.within(before.manifest.window),
        int(map_ground(before)[hut.within(before.manifest.window)].max()) + 3,
    )
    fluids.edit(folder, [box(hut.x, y, hut.z, (5, roof - y + 1, 5), block)])
    world, expected = open_world(folder), map_ground(before)
    is_new = before.read("blocks", *hut)[y : roof + 1] != before.palette.index(block)  # a trunk in it is still a tree
    expected[cells] = np.where(is_new.any(axis=0), roof - is_new[::-1].argmax(axis=0), expected[cells])
    assert (expected[cells] == roof).sum() > 20
    assert np.array_equal(map_ground(world), expected) and check_world(folder) == []
    assert (render(world)[cells] != render(before)[cells]).any()
    fluids.edit(folder, [box(hut.x, roof + 25, hut.z, (5, 1, 5))])
    fluids.edit(folder, [box(hut.x, roof + 25, hut.z, (5, 1, 5), "air")])
    assert np.array_equal(map_ground(open_world(folder)), expected), "the hut is found again under the canopy"
    fluids.edit(folder, undoing(before, open_world(folder)))
    assert current(folder) == baked


def test_a_roof_of_leaves_has_no_holes_where_a_crown_was(folder):
    before, (edits, area) = open_world(folder), clear_cut(open_world(folder))
    roof = area.grown(-4)
    blocks = before.read("blocks", *roof)
    commonest = np.bincount(blocks[block_table(before.manifest).kinds[blocks] == "leaves"]).argmax()
    leaves = blocks == commonest
    y, cells = int(leaves.sum(axis=(1, 2)).argmax()), roof.within(before.manifest.window)
    assert leaves[y].sum() > 10
    commit(folder, edits, [box(roof.x, y, roof.z, (roof.width, 1, roof.depth), before.palette[commonest])])
    expected = np.where(before.read("water_kind", *roof), map_ground(before)[cells], y)  # over water it is a bridge
    assert np.array_equal(map_ground(open_world(folder))[cells], expected)
    with lock_world(folder):
        assert not mend_stale_maps(folder)


def test_a_tuft_that_a_flow_washes_away_leaves_plants(folder):
    before = open_world(folder)
    x, y, z = plants_of(before, lambda plant: plant.block == "tall_grass")[-1]
    fluids.edit(folder, [box(x, y + 2, z, block="water")])
    world = open_world(folder)
    assert world.read("water_meta", x, z, 1, 1)[y, 0, 0] and not world.read("plants")[z, x]
    assert check_world(folder) == []


def test_check_finds_a_felled_tree_that_is_still_listed(folder):
    before = open_world(folder)
    x, y, z = next(tree for tree in trees(before) if tree[0] < 256)
    fluids.edit(folder, [box(x, y, z, block="air")])
    manifest = open_world(folder).manifest
    region = rewrite_region(folder, manifest.regions[0], (), {LAYERS["plants"]: before.read("plants", 0, 0, 256)})
    publish(folder, manifest.model_copy(update={"regions": (region, *manifest.regions[1:])}))
    assert check_world(folder) == [f"plants lists a plant that the voxels lack: at x={x}, z={z}"]


def test_maps_that_edits_left_stale_pass_the_check_and_can_be_mended(folder, monkeypatch):
    before = open_world(folder)
    x, y, z = trees(before)[0]
    edits = [box(x, y, z, block="air"), box(x + 1, y + 30, z, (3, 1, 3), "oak_log")]
    fluids.edit(folder, edits)
    wanted, update = current(folder), SurfaceUpdater.update
    roll_back(folder, before.manifest)
    with monkeypatch.context() as patch:  # as an earlier release edited
        patch.setattr(PlantUpdater, "update", lambda *_: {})
        patch.setattr(SurfaceUpdater, "update", lambda *given: {"altered": update(*given)["altered"]})
        fluids.edit(folder, edits)
    assert current(folder) != wanted and check_world(folder) == []
    with lock_world(folder):
        assert mend_stale_maps(folder) and not mend_stale_maps(folder)
    assert current(folder) == wanted and check_world(folder) == []
