"""Properties of plants, caves and ores, tested on a whole world's voxels."""

import numpy as np
import pytest
from scipy import ndimage

from tests.support import SMALL
from worldbake import bake
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.life.tree_shapes import LEAF, WOOD, shapes_of
from worldbake_pipeline.recipe.life import built_in_life
from worldbake_pipeline.recipe.life_definitions import WATER_FORMS
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.voxels.columns import column_tops
from worldbake_pipeline.voxels.scale import world_scale


def dilate(mask, axes=(0, 1, 2)):
    """Grow a mask by one voxel along each of `axes`."""
    out = mask.copy()
    for axis in axes:
        grown, given = np.moveaxis(out, axis, 0), np.moveaxis(mask, axis, 0)
        grown[1:] |= given[:-1]
        grown[:-1] |= given[1:]
    return out


class Voxels:
    def __init__(self, world):
        self.world, self.table, self.blocks = world, block_table(world.manifest), world.read("blocks")[:128]
        assert not self.blocks[-1].any()
        self.ground, self.water = column_tops(
            world_scale(world.manifest), world.read("height"), world.read("water_surface")
        )
        self.y = np.arange(len(self.blocks))[:, None, None]
        self.under, self.terrain = self.y <= self.ground, self.table.terrain[self.blocks]

    def of(self, *kinds):
        return np.isin(self.table.kinds, kinds)[self.blocks]

    def named(self, name):
        return self.blocks == self.world.palette.index(name)


@pytest.fixture(scope="module")
def voxels(island):
    return Voxels(island)


def test_each_kind_of_tree_has_varied_shapes():
    trees = {name: plant for name, plant in built_in_life().species.items() if plant.leaves and plant.form != "bush"}
    assert len({plant.form for plant in trees.values()}) >= 6
    for name, plant in trees.items():
        shapes = shapes_of(plant)
        assert len({shape.tobytes() for shape in shapes}) == len(shapes), name
        assert all(3 <= (shape[:, 3] == WOOD).sum() < (shape[:, 3] == LEAF).sum() for shape in shapes), name
        assert (shapes[0][:, 1].max() + 1, shapes[-1][:, 1].max() + 1) == pytest.approx(plant.height, abs=2), name


@pytest.mark.slow
def test_every_leaf_is_within_six_of_a_log_that_leads_to_the_ground(voxels):
    wood, leaves = voxels.of("wood"), voxels.of("leaves")
    labels, _ = ndimage.label(wood)
    assert np.isin(labels[wood], labels[1:][voxels.terrain[:-1]]).all()
    assert leaves.sum() > 100_000
    for _ in range(6):
        wood |= dilate(wood) & leaves
    assert wood[leaves].all()


def test_no_land_plant_stands_in_water_or_on_air(voxels):
    plant = voxels.of("plant") & ~np.any([*map(voxels.named, ("apple", "cocoa", "lily_pad", "coral_fan"))], axis=0)
    of_land = np.array([False, *(one.form not in WATER_FORMS for one in built_in_life().species.values())])
    assert not of_land[voxels.world.read("plants")][voxels.water >= 0].any()
    hangs = voxels.named("glow_vine") | voxels.named("stalactite")
    assert (voxels.terrain[:-1] | (voxels.blocks[:-1] == voxels.blocks[1:]))[(plant & ~hangs)[1:]].all()
    assert hangs.any() and (voxels.terrain[1:] | (voxels.blocks[:-1] == voxels.blocks[1:]))[hangs[:-1]].all()
    y, z, x = np.nonzero(voxels.named("reeds")[1:] & voxels.terrain[:-1])
    beside = [voxels.named("water")[y, z + south, x + east] for south, east in ((0, 1), (0, -1), (1, 0), (-1, 0))]
    assert len(y) > 20 and np.any(beside, axis=0).all()


def test_instances_are_the_trees_of_the_voxels_in_any_window(voxels, island):
    found, life = island.instances(), built_in_life()
    feet = voxels.blocks[voxels.ground[found["z"], found["x"]] + 1, found["z"], found["x"]]
    assert len(feet) > 1000
    assert [island.palette[block] for block in feet] == [
        life.species[island.species[n]].block for n in found["species"]
    ]
    assert np.array_equal(found["y"], island.read("height")[found["z"], found["x"]])
    assert 0.5 <= found["scale"].min() < 0.8 < 1.2 < found["scale"].max() <= 1.5
    assert 0 <= found["rotation"].min() < 0.1 < 6.2 < found["rotation"].max() < 2 * np.pi
    part, inside = island.instances(200, 100, 100, 200), (found["x"] // 100 == 2) & (abs(found["z"] - 199.5) < 100)
    assert inside.any() and all(np.array_equal(part[name], column[inside]) for name, column in found.items())


def test_woods_have_clearings_and_a_tree_line(island):
    found, forest = island.instances(), island.read("biome") == island.biomes.index("forest")
    tall = np.array([built_in_life().species[name].height[1] > 6 for name in island.species])[found["species"]]
    warmth = island.read("temperature") / 4 - 28
    assert warmth.min() < -5 and warmth[found["z"][tall], found["x"][tall]].min() >= 0
    wooded = island.read("vegetation")[..., 1][forest]
    assert (wooded > 200).mean() > 0.3 and (wooded < 30).mean() > 0.1


def test_caves_take_their_share_and_reach_the_open_air(voxels):
    land, air = voxels.under & (voxels.world.read("water_kind") != 1), voxels.of("air")
    assert 0.02 < (land & ~voxels.terrain).sum() / land.sum() < 0.1
    labels, _ = ndimage.label(air)
    assert (labels == labels[-1, 0, 0])[air & voxels.under].mean() > 0.5
    assert np.array_equal(np.take_along_axis(air, voxels.ground[None], 0)[0], voxels.world.read("cave_mouth"))


def test_a_walker_gets_from_the_surface_to_the_deepest_level(voxels):
    """Steps of one block up or down, with two of headroom and a third for the jump."""
    free = voxels.of("air", "plant")
    stands = voxels.terrain[:-3] & free[1:-2] & free[2:-1]
    steps = np.zeros((3, 3, 3), bool)
    steps[:] = ndimage.generate_binary_structure(2, 1)
    labels, _ = ndimage.label(stands & free[3:], steps)
    surface = np.bincount(labels[stands & (voxels.y[:-3] == voxels.ground)], minlength=2)[1:].argmax() + 1
    cave_floors = stands & (voxels.y[:-3] < voxels.ground - 6)
    assert (labels[cave_floors] == surface).mean() > 0.4 and (labels[:12] == surface).any()


def test_pools_are_sealed_and_caves_keep_clear_of_other_water(voxels):
    fluid, air = voxels.of("fluid"), voxels.of("air")
    molten, pools = voxels.named("molten"), (voxels.world.read("water_meta")[: len(air)] == 8) & voxels.under
    assert (pools & ~molten).any() and molten.any() and np.nonzero(molten)[0].max() < 14
    assert not (dilate(pools, (1, 2)) & air).any() and not (pools[1:] & air[:-1]).any()
    near_water = fluid & ~voxels.under
    for axis in (0, 1, 2) * 2:
        near_water = dilate(near_water, [axis])
    below_shore = voxels.y <= ndimage.maximum_filter(voxels.water, 5)
    is_sea_cave = pools & (voxels.y >= voxels.world.sea_level - 1) & (voxels.y <= voxels.world.sea_level)
    assert not (near_water & below_shore & voxels.under & ~voxels.terrain & ~is_sea_cave).any()


def test_each_ore_lies_in_its_band_and_shows_in_cave_walls(voxels):
    walls = dilate(voxels.of("air") & voxels.under)
    for name in ("coal", "iron", "copper", "tin", "gold", "diamond", "mese", "redstone", "lapis"):
        ore = built_in_life().ores[name]
        found, (top, bottom) = voxels.named(ore.block), (round(46 - depth * 45) for depth in ore.depth)
        levels = np.flatnonzero(found.any(axis=(1, 2)))
        assert levels[0] >= bottom and (levels[-1] <= top or ore.depth[0] < 0) and (found & walls).any(), name
        band = slice(bottom + 2, min(top - 1, 26))
        if band.stop > band.start:
            assert found[band].sum() / voxels.terrain[band].sum() == pytest.approx(ore.share, rel=0.45), name


def test_a_bare_world_has_the_same_surface_and_nothing_else(island, island_copy):
    bare = Voxels(bake("island", island_copy.path, overrides=SMALL | {"voxels.bare": True}))
    assert np.array_equal(bare.terrain, bare.under) and not bare.of("ore", "wood", "leaves", "plant").any()
    assert all(bare.world.read(name).tobytes() == island.read(name).tobytes() for name in ("height", "biome", "splat"))
    assert not len(bare.world.instances()["x"])


@pytest.mark.slow
def test_molten_springs_take_no_rivers_water_and_run_clear_of_plants(tmp_path):
    world = bake("volcanic", tmp_path, overrides={"seed": 613, "size": 1024})
    kind, blocks = world.read("water_kind"), world.read("blocks")
    assert (blocks == world.palette.index("water")).any(axis=0)[kind == 3].all()
    trees = world.instances()
    assert (kind == 4).sum() > 500 and len(trees["x"]) > 1000
    assert not ndimage.maximum_filter(kind == 4, 17)[trees["z"], trees["x"]].any()
    assert check_world(tmp_path) == []
