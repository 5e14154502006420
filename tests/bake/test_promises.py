"""What every world promises, stated plainly on whole arrays that stock h5py read."""

import numpy as np
import pytest
from scipy import ndimage

from tests.support import assert_same_world, read_with_h5py
from worldbake import bake
from worldbake_pipeline.store.reading.life import block_table

pytestmark = pytest.mark.slow

CASES = {
    "island": ("island", {"seed": 11, "size": [777, 531]}),
    "tall island with the last seed": ("island", {"seed": 2**64 - 1, "size": [301, 650], "cell_size": 2.5}),
    "island with deltas": ("island", {"seed": 5, "size": [899, 773], "deltas.size": 3}),
    "mountains without a sea": ("alpine", {"seed": 8, "size": [515, 389], "landscape.relief": 110}),
}
SEA, LAKE, RIVER = 1, 2, 3


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    preset, overrides = CASES[request.param]
    world = bake(preset, tmp_path_factory.mktemp("case") / "world", overrides=overrides | {"region_size": 256})
    return world, read_with_h5py(world.path), preset, overrides


def shifted(values, south, east, fill):
    """The neighbour's value for each cell of a map, or of each level of voxels."""
    padding = [(0, 0)] * (values.ndim - 2) + [(2, 2), (2, 2)]
    padded = np.pad(values, padding, constant_values=fill)
    return padded[..., 2 + south : 2 + south + values.shape[-2], 2 + east : 2 + east + values.shape[-1]]


def top_block(world, metres):
    return world.sea_level + np.rint((metres.astype(np.float64) - world.datum) / world.block_height)


@pytest.mark.parametrize(("region_size", "workers"), [(512, 1), (1024, 3)])
def test_regions_and_workers_change_no_bit(case, tmp_path, region_size, workers):
    world, _, preset, overrides = case
    assert_same_world(
        world, bake(preset, tmp_path, overrides=overrides | {"region_size": region_size}, workers=workers)
    )


def test_no_water_stands_above_dry_ground_within_two_cells(case):
    layers = case[1]
    dry = layers["water_kind"] == 0
    assert np.array_equal(dry, np.isnan(layers["water_surface"]))
    assert (layers["water_surface"][~dry] > layers["height"][~dry]).all()
    for south, east in [(z, x) for z in range(-2, 3) for x in range(-2, 3) if abs(z) + abs(x) <= 2]:
        assert not (dry & (shifted(layers["water_surface"], south, east, np.nan) > layers["height"])).any()


def test_each_lake_has_one_level_and_the_sea_is_at_zero(case):
    world, layers = case[:2]
    labels, count = ndimage.label(layers["water_kind"] == LAKE, np.ones((3, 3)))
    assert count
    for lake in range(1, count + 1):
        (level,) = np.unique(layers["water_surface"][labels == lake])
        assert level in world.lakes["level"]
    assert (layers["water_surface"][layers["water_kind"] == SEA] == 0).all()


def test_rivers_descend_and_arrive(case):
    world, layers = case[:2]
    rivers = world.rivers
    upper, lower = rivers["edges"].T
    cells = np.rint(rivers["z"]).astype(int), np.rint(rivers["x"]).astype(int)
    assert len(upper) > 100
    assert (rivers["surface"][lower] <= rivers["surface"][upper]).all()
    assert (layers["water_surface"][cells][lower] <= layers["water_surface"][cells][upper]).all()
    edge = np.pad(np.zeros(np.subtract(layers["height"].shape, 2), bool), 1, constant_values=True)
    arrived = np.isin(layers["water_kind"], (SEA, LAKE)) | edge
    assert arrived[cells][np.setdiff1d(lower, upper)].all()
    # Voxel water passes only through sides, so that is how every river cell must reach its end.
    labels, _ = ndimage.label(layers["water_kind"] > 0)
    assert np.isin(labels[layers["water_kind"] == RIVER], labels[arrived]).all()


def of_kind(world, blocks, *kinds):
    return np.isin(list(world.manifest.block_kinds.values()), kinds)[blocks]


def test_one_more_step_of_the_fluid_rule_changes_no_voxel(case):
    world, layers = case[:2]
    blocks, level = layers["blocks"], layers["water_meta"].astype(np.int8)
    water = of_kind(world, blocks, "fluid")  # molten lies only in pools, where it must not spread either
    solid, source = (blocks != 0) & ~water, level == 8
    assert np.array_equal(water, level > 0)
    assert (water & ~source).any(), "there is flowing water for the rule to act on"
    spreads = water & (np.roll(solid, 1, axis=0) | (source & np.roll(source, 1, axis=0)))
    offered = np.where(spreads, level - 1, 0).astype(np.int8)
    best = np.maximum.reduce([shifted(offered, z, x, 0) for z, x in ((0, 1), (0, -1), (1, 0), (-1, 0))])
    after = np.where(solid | source, level, np.where(np.roll(water, -1, axis=0), 7, best))
    assert np.array_equal(after, level)


def test_voxel_water_lies_where_the_maps_say(case):
    world, layers = case[:2]
    blocks, source, wet = layers["blocks"], layers["water_meta"] == 8, layers["water_kind"] > 0
    water = blocks == world.palette.index("water")
    assert not (source[1:] & ~(source | ((blocks != 0) & ~water))[:-1]).any(), "a source floats"
    y = np.arange(len(blocks))[:, None, None]
    above = y >= top_block(world, layers["height"])
    ice = (blocks == world.palette.index("ice")) & (y == top_block(world, layers["water_surface"]))
    water, source = water & above | ice, source & above | ice  # without the caves' pools
    assert np.array_equal(water.any(axis=0), wet)
    assert np.array_equal(source.any(axis=0), wet)
    highest = len(source) - 1 - source[::-1].argmax(axis=0)
    assert np.array_equal(highest[wet], top_block(world, layers["water_surface"][wet]))
    assert not (blocks[:, wet] == world.palette.index("grass")).any()
    assert not layers["splat"][wet][:, 0].any()


def test_the_voxel_ground_follows_height(case):
    world, layers = case[:2]
    solid = block_table(world.manifest).terrain[layers["blocks"]]
    top, wanted = len(solid) - 1 - solid[::-1].argmax(axis=0), top_block(world, layers["height"])
    assert (layers["blocks"][0] == world.palette.index("bedrock")).all()
    dry = layers["water_kind"] == 0
    assert (top < wanted)[layers["cave_mouth"] > 0].all()
    top = np.where(layers["cave_mouth"], wanted, top)
    assert np.array_equal(top[dry], wanted[dry])
    assert np.isin((wanted - top)[~dry], (0, 1)).all()


def test_normals_and_splat_follow_the_ground_across_region_borders(case):
    world, layers = case[:2]
    padded = np.pad(layers["height"].astype(np.float64), 1, mode="edge")
    east, south = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    normal = np.dstack([-east, np.full(east.shape, 2 * world.cell_size), -south])
    normal /= np.linalg.norm(normal, axis=2, keepdims=True)
    assert np.abs(127.5 * (normal + 1) - layers["normal"]).max() < 0.51

    def fit(values, span, sharpness):
        half = (span[1] - span[0]) / 2
        fade = half / (1 + sharpness)
        return np.clip((half + fade - np.abs(values - span[0] - half)) / fade, 0, 1) ** sharpness

    height, slope = np.clip((16 - (layers["temperature"] / 4 - 28)) / 30, 0, 1), 1 - normal[..., 1]
    rules = [world.recipe["splat"][name] for name in ("grass", "dirt", "rock", "snow")]
    weights = np.dstack(
        [fit(height, r["height"], r["sharpness"]) * fit(slope, r["slope"], r["sharpness"]) for r in rules]
    )
    clear = (layers["water_kind"] == 0) & (weights.sum(axis=2) > 1e-3)
    clear &= (layers["sediment"] >= 20) & (
        layers["biome"] != world.biomes.index("snowfield")
    )  # neither worn nor snowed on
    assert clear.mean() > 0.3
    assert np.abs(255 * weights[clear] / weights[clear].sum(axis=1, keepdims=True) - layers["splat"][clear]).max() < 1.1
    assert (layers["splat"].sum(axis=2) == 255).all()
