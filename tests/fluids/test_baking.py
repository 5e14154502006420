import json

import numpy as np
import pytest
from scipy import ndimage

from tests.fluids.reference import dense_step
from tests.fluids.scenes import SKY, box, finish, same
from worldbake import InputError, bake, fluids, open_world
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.fluid_colours import paint_fluids
from worldbake_pipeline.voxels.columns import checked_tops

pytestmark = pytest.mark.slow

# Bare, since plants are cleared from a fluid's path. The volcanic preset's test has them.
BASE = {"seed": 3, "size": [420, 330], "region_size": 256, "voxels": {"bare": True}}


@pytest.fixture(scope="module")
def rebake(tmp_path_factory):
    """Bakes into one folder, which reuses the terrain. Each result stays readable as a revision."""
    folder = tmp_path_factory.mktemp("fluids")
    return lambda section, **keys: bake(BASE | keys | {"fluids": section}, folder, discard_changes=True)


def voxels(world):
    return world.read("blocks")[:160], world.read("water_meta")[:160]


def assert_identical(first, second):
    for layer in first.layers:
        assert np.array_equal(first.read(layer), second.read(layer), equal_nan=True), layer


def on_borders(*names):
    """Springs beside the borders of regions of 256."""
    places = [[255, z] for z in range(60, 300, 24)] + [[x, 256] for x in range(100, 400, 60)]
    return [{"fluid": names[number % len(names)], "at": at, "radius": 1} for number, at in enumerate(places)]


def test_flow_from_far_outside_a_regions_margin_is_carried_into_it(rebake, monkeypatch):
    def with_towers_of_water(window, *arguments):
        (ground, water), (z, x) = checked_tops(window, *arguments), np.indices(window.shape)
        towers = ((x + window.x) % 32 == 16) & ((z + window.z) % 32 == 16) & (water < 0)
        return ground, np.where(towers, ground + np.int16(2), water)

    for module in ("bake.steps.voxels", "voxels.columns"):
        monkeypatch.setattr(f"worldbake_pipeline.{module}.checked_tops", with_towers_of_water)
    own = {"sea_level": 47}  # so that no other test's regions are reused
    whole, split = rebake({}, region_size=512, **own), rebake({}, **own)
    [record] = (split.path / "bake-cache").glob("settle-*.json")
    assert json.loads(record.read_text())["facts"]["changes"] > 0, "the settle stage had nothing to carry"
    assert same(voxels(split), voxels(whole))
    assert same(dense_step(*voxels(split), split.palette.index("water")), voxels(split))


def test_springs_of_water_cross_borders_to_their_one_state_of_rest(rebake):
    section = {"springs": on_borders("water")}
    raw = voxels(rebake(section | {"active": False}))
    whole, split = rebake(section, region_size=512), rebake(section)
    assert_identical(whole, split)
    flowing = (voxels(split)[1] > 0) & (voxels(split)[1] < 8)
    assert (flowing[:, :, 255] & flowing[:, :, 256]).any()
    simulator = fluids.Simulator.from_arrays(*raw, fluids.catalogue(split))
    finish(simulator, lambda: simulator.sweep(10**6))
    assert same(voxels(split), simulator.read())
    assert same(dense_step(*voxels(split), split.palette.index("water")), voxels(split))


@pytest.mark.parametrize("renewal", [None, 2])
def test_several_fluids_or_renewal_follow_ticks_over_the_whole_world(rebake, renewal):
    section = {"definitions": {"water": {"flow": {"renewal": renewal}}}}
    section["springs"] = on_borders("water") if renewal else on_borders("molten", "water")
    static = rebake(section | {"active": False})
    split = rebake(section)
    assert check_world(split.path) == []
    assert_identical(split, rebake(section, region_size=512))
    simulator = fluids.Simulator.from_arrays(*voxels(static), fluids.catalogue(split))
    finish(simulator, lambda: simulator.tick(10**6))
    assert same(voxels(split), simulator.read())
    new_sources = np.count_nonzero((voxels(split)[1] == 8) & (voxels(static)[1] != 8))
    assert split.summary["renewed_sources"] == new_sources and bool(new_sources) == bool(renewal)
    assert split.summary["spilled_columns"] == np.count_nonzero(split.read("water_kind") == 4) > 0


def test_a_static_world_stays_static(rebake):
    world = rebake({"active": False})
    assert set(np.unique(voxels(world)[1])) == {0, 8}
    assert fluids.settle(world).revision == world.revision
    done = fluids.edit(world, [box(9, SKY, 9, block="water"), box(20, SKY, 9, block="water", level=3)])
    assert (done.voxels, done.at_rest) == (2, True)
    simulator = fluids.Simulator(open_world(world.path))
    simulator.set(30, SKY, 9, "molten")
    assert not simulator.active and not len(simulator.sweep()) and not simulator.settle()
    assert simulator.save().voxels == 1
    assert fluids.settle(world).chunks == ()
    reopened = open_world(world.path)
    assert np.count_nonzero(reopened.read("water_meta")[SKY - 1 :]) == 3
    assert not reopened.manifest.fluids.active and check_world(world.path) == []


@pytest.mark.parametrize(("at", "reason"), [([420, 1], "outside the world"), ("crater", "has no crater")])
def test_a_misplaced_spring_is_named(rebake, at, reason):
    with pytest.raises(InputError, match=f"fluids.springs.0.at: .*{reason}"):
        rebake({"springs": [{"at": at}]})


def test_the_volcanic_preset(tmp_path):
    def volcanic(**keys):
        return bake("volcanic", tmp_path, overrides={"size": 512, "region_size": 256} | keys)

    static, world = volcanic(**{"fluids.active": False}), volcanic()
    assert check_world(tmp_path) == []
    assert_identical(world, volcanic(region_size=512))
    (before, _), (after, levels) = voxels(static), voxels(world)
    molten, stone, water = map(world.palette.index, ("molten", "stone", "water"))
    x, z = world.summary["crater"]
    assert molten in after[:, z, x]
    assert ((before == 0) & (after == stone)).any(), "flow has met water"
    assert not (ndimage.binary_dilation(after == molten) & (after == water)).any()
    in_the_open = np.arange(len(after))[:, None, None] > world.sea_level + world.read("height").round()  # not in caves
    wetted, kind = ((after == molten) & in_the_open).any(axis=0), world.read("water_kind")
    assert (kind[wetted] > 0).all() and np.count_nonzero(kind == 4) > 500
    assert np.count_nonzero((after == molten) & (levels < 8)) > 100

    for step in (1, 4):
        kinds = world.read("water_kind", 0, 0, 512, 512, step=step)
        picture = paint_fluids(world, np.zeros((512 // step, 512 // step, 3)), kinds, Window(0, 0, 512, 512), step)
        red, green, blue = picture[z // step, x // step]
        assert red > green > blue and not picture[world.read("water_kind", step=step) != 4].any()


def test_a_stream_runs_downhill_for_its_length_or_to_water(rebake):
    plain = rebake({"active": False})
    height, dry = plain.read("height"), plain.read("water_kind") == 0
    z, x = map(int, np.unravel_index(height.argmax(), height.shape))
    for length in (12, 4096):
        world = rebake({"active": False, "springs": [{"fluid": "molten", "at": [x, z], "stream": length}]})
        stream = (voxels(world)[0] == world.palette.index("molten")).any(axis=0)
        assert stream[z, x] and ndimage.label(stream, np.ones((3, 3)))[1] == 1
        assert not (stream & ~dry).any()
        assert stream.sum() == 13 if length == 12 else (ndimage.binary_dilation(stream, np.ones((3, 3))) & ~dry).any()
