import functools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from worldbake import (
    DiamondSquare,
    FbmNoise,
    HeightMap,
    HydraulicErosion,
    InputError,
    SplatMapper,
    ThermalErosion,
    TiledHeightMap,
    VoronoiTerracing,
    sample_biome_at,
    sample_splat_weights_at,
)


class Ramp:
    """A generator that inherits nothing."""

    def generate(self, ground):
        with ground.edit() as heights:
            heights[:] = np.arange(ground.width) * ground.scale + np.arange(ground.depth)[:, None] / 4


GENERATORS = {
    "value": FbmNoise(1, frequency=3),
    "ridged and warped": FbmNoise(1, frequency=3, noise="gradient", ridged=True, warp=0.6),
    "diamond-square": DiamondSquare(1),
    "terraces": VoronoiTerracing(1, points=300),
    "function": lambda x, z: np.abs(x % 90 - 45) / 90 + np.abs(z % 70 - 35) / 70,
}
EROSION = [ThermalErosion(iterations=3, talus=0.4), HydraulicErosion(seed=2), ThermalErosion(iterations=5, talus=0.5)]


@pytest.mark.parametrize("erosion", [(), EROSION], ids=["bare", "eroded"])
@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.parametrize(("size", "first"), [(50, -1), (64, 2**33)])
def test_tiles_equal_one_large_window_bit_for_bit(name, erosion, size, first):
    world = TiledHeightMap(GENERATORS[name], erosion, tile_size=size, relief=60)
    places = range(first, first + 3)
    stitched = np.block([[world.tile(x, -z).data for x in places] for z in reversed(places)])
    whole = world.read(first * size, -(first + 2) * size, 3 * size, 3 * size)
    assert_array_equal(stitched, whole)
    assert whole.std() > 0.5
    bare = TiledHeightMap(GENERATORS[name], relief=60).read(first * size, -(first + 2) * size, 3 * size, 3 * size)
    assert np.array_equal(whole, bare) == (not erosion)


def test_the_droplets_patches_leave_no_lines_on_a_slope():
    bumps = TiledHeightMap(FbmNoise(frequency=16, octaves=3), relief=2)

    def slope(x, z):
        return 500 + z / 2 + bumps.read(int(x[0, 0]), int(z[0, 0]), *x.shape[::-1])

    rain = HydraulicErosion(drops=170_000, capacity=5, inertia=0.2)
    change = TiledHeightMap(slope, rain).read(0, 0, 384, 384) - TiledHeightMap(slope).read(0, 0, 384, 384)
    by_row_of_patch = change.mean(axis=1).reshape(-1, 64).mean(axis=0)
    assert np.abs(by_row_of_patch - np.roll(by_row_of_patch, 1)).max() < 0.3 * np.diff(change, axis=0).std()


def test_queries_normals_and_splat_agree_across_the_edges():
    world, mapper = TiledHeightMap(FbmNoise(frequency=9), tile_size=16, scale=2, relief=40), SplatMapper(None, (0, 40))
    whole = HeightMap(world.read(-32, -32, 64, 64), scale=2)
    x, z = np.random.default_rng(1).uniform(-40, 40, (2, 500))
    x[:3], z[:3] = (0, -32, -1e-20), (32, -0.5, 31.999)
    assert_allclose(world.height_at(x, z), whole.height_at(x + 64, z + 64), atol=1e-4)
    assert_allclose(world.normal_at(x, z), whole.normal_at(x + 64, z + 64), atol=1e-4)
    assert_allclose(mapper.weights_at(world, x, z), mapper.weights_at(whole, x + 64, z + 64), atol=1e-3)
    tile = world.tile(-1, 0)
    assert world.height_at(-2, 4) == tile.data[2, -1]
    assert_array_equal(tile.vertices, whole.data[32:49, 16:33])
    assert_array_equal(tile.normals(), whole.normals()[32:48, 16:32])
    assert_array_equal(tile.splat(mapper), mapper.generate(whole)[32:48, 16:32])


def test_streaming_holds_a_square_and_evicted_tiles_return_the_same():
    world = TiledHeightMap(DiamondSquare(), EROSION, tile_size=32, scale=0.5, relief=60)
    assert world.tile_of(-0.1, 16) == (-1, 1)
    made = world.ensure_radius(0, 0, 1)
    assert len(made) == 9 and (made[0].x, made[0].z) == (0, 0)
    assert sorted((tile.x, tile.z) for tile in world.ensure_radius(1, 0, 1)) == [(2, -1), (2, 0), (2, 1)]
    assert world.evict_outside(2, 1, 1) == [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 0), (0, 1), (1, -1), (2, -1)]
    assert world.loaded == [(1, 0), (1, 1), (2, 0), (2, 1)]
    assert world.tile(0, 0) is not made[0]
    assert_array_equal(world.tile(0, 0).data, made[0].data)


def test_memory_follows_the_tiles_held_and_not_the_distance_walked():
    world = TiledHeightMap(FbmNoise(), ThermalErosion(iterations=40), tile_size=64, max_tiles=9)
    world.tile(0, 0)
    tracemalloc.start()
    for step in range(100):
        world.ensure_radius(step, -step, 1)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert world.loaded == [(x, z) for x in (98, 99, 100) for z in (-100, -99, -98)]
    assert held < 2 * 9 * 64 * 64 * 4
    with pytest.raises(InputError, match="max_tiles"):
        world.ensure_radius(0, 0, 2)


def test_threads_share_a_world():
    world = TiledHeightMap(FbmNoise(frequency=9), tile_size=8, max_tiles=3)
    with ThreadPoolExecutor(4) as pool:
        heights = list(pool.map(lambda x: world.height_at(x, 0), list(range(100)) * 3))
    assert_array_equal(heights, np.tile(world.read(0, 0, 100, 1)[0], 3))
    assert len(world.loaded) == 3


def test_any_object_with_generate_fills_each_tile():
    world, alone = TiledHeightMap(Ramp(), tile_size=16, scale=2.0, relief=3), HeightMap.zeros(16, scale=2.0)
    Ramp().generate(alone)
    assert_array_equal(world.read(-16, -32, 48, 32), np.tile(alone.data * 3, (2, 3)))
    assert_array_equal(world.tile(-5, 2**30).data, alone.data * 3)
    assert world.height_at(-29.0, 0.0) == 9.0


def test_a_subclass_keeps_its_own_generate():
    class Ramped(FbmNoise):
        generate = Ramp.generate

    assert TiledHeightMap(Ramped(), tile_size=16).height_at(21, 0) == 5


def test_each_tile_is_generated_once_from_a_seed_of_its_own():
    seeds = []
    world = TiledHeightMap(lambda seed: seeds.append(seed) or DiamondSquare(seed), tile_size=17, seed=5)
    world.read(-17, 34, 1, 1)
    alone = HeightMap.zeros(17)
    DiamondSquare(seeds[0]).generate(alone)
    assert_array_equal(world.tile(-1, 2).data, alone.data)
    world.ensure_radius(0, 0, 2)
    assert len(seeds) == len(set(seeds)) == 7 * 7


@pytest.mark.parametrize(
    "factory",
    [lambda n: FbmNoise(n), lambda seed, octaves=6: FbmNoise(seed, octaves=octaves), functools.partial(FbmNoise)],
)
def test_seeded_tiles_follow_the_seed_and_not_the_order_of_asking(factory):
    world, other = (TiledHeightMap(factory, EROSION, tile_size=50, relief=60, seed=seed) for seed in (1, 2))
    stitched = np.block([[world.tile(x, z).data for x in (-1, 0)] for z in (-1, 0)])
    again = TiledHeightMap(lambda seed: FbmNoise(seed), EROSION, tile_size=50, relief=60, seed=1)
    assert_array_equal(stitched, again.read(-50, -50, 100, 100))
    assert_array_equal(world.tile(-1, -1).vertices, stitched[:51, :51])
    assert not np.array_equal(other.tile(0, 0).data, world.tile(0, 0).data)


def test_whatever_takes_x_and_z_is_a_function_of_them():
    class Both(Ramp):
        def __call__(self, x, z):
            return x + z

    for function in (np.add, np.vectorize(lambda x, z: x + z), lambda x, z=0: x + z, lambda *at: sum(at), Both()):
        assert TiledHeightMap(function, tile_size=4).height_at(30, 9) == 39


def test_a_wrong_generator_is_named():
    class Returning:
        def generate(self, ground):
            return np.ones(ground.data.shape)

    for generator, message in (
        (lambda seed: seed, "the result of <lambda>: a function of a seed must return an object with generate"),
        (lambda seed: Ramp, "must return an object with generate"),
        (Returning(), "Returning.generate: returned heights and left its map flat"),
        (lambda: Ramp(), "generator: must be"),
        (Ramp, "generator: must be"),
    ):
        with pytest.raises(InputError, match=message):
            TiledHeightMap(generator, tile_size=4).tile(0, 0)
    with pytest.raises(InputError, match="seed: must be a whole number"):
        TiledHeightMap(Ramp(), seed=-1)


def test_the_least_recently_used_tile_is_dropped():
    world = TiledHeightMap(np.add, tile_size=4, max_tiles=2)
    for x in (0, 1, 0, 2):
        world.tile(x, 0)
    assert world.loaded == [(0, 0), (2, 0)]


def test_the_free_functions_sample_bounded_and_unbounded_maps():
    mapper, world = SplatMapper(), TiledHeightMap(lambda x, z: x / 100, tile_size=16)
    for ground in (world, HeightMap(world.read(0, 0, 101, 8))):
        assert_allclose(sample_splat_weights_at(ground, mapper, [5, 95], 3), [[1, 0, 0, 0], [0, 0, 0, 1]], atol=1e-6)
        assert sample_biome_at(ground, mapper, [[5, 60, 95]], 3).tolist() == [[0, 1, 3]]
        assert sample_biome_at(ground, mapper, 60.0, 3.0) == 1
    with pytest.raises(InputError, match="mapper: must be a SplatMapper"):
        sample_biome_at(mapper, world, 0, 0)


def test_a_single_point_equals_the_same_point_of_an_array():
    world, places = TiledHeightMap(FbmNoise(frequency=40), tile_size=8), [-8.5, -8.0, -0.25, 0.0, 7.75, 8.0]
    assert_array_equal([world.height_at(at, -at) for at in places], world.height_at(places, np.negative(places)))
    assert_array_equal([world.normal_at(at, at) for at in places], world.normal_at(places, places))
