import itertools

import numpy as np
import pytest

from worldbake import fluids
from worldbake_pipeline.base.errors import NotBakedError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.points import PointSampler
from worldbake_pipeline.store.reading.world import World, regions_of

WHOLE = Window(0, 0, 1300, 1030)
AROUND = WHOLE.grown(300)


@pytest.mark.parametrize("seed", range(12))
def test_coverage_agrees_with_a_map_of_its_cells(seed):
    random = np.random.default_rng(seed)
    regions = [tile for tile in WHOLE.tiles(256) if random.random() < 0.3 + seed / 15 or tile.x == tile.z == 256]
    coverage, cells = Coverage((region[:2] for region in regions), 256, WHOLE), np.zeros(AROUND.shape, bool)
    for region in regions:
        cells[region.within(AROUND)] = True
    assert coverage.windows == tuple(regions)
    assert (coverage.cells, coverage.complete) == (cells.sum(), cells.sum() == 1300 * 1030)
    assert np.array_equal(coverage.mask(AROUND), cells)
    x, z = (256 * random.integers(0, 6, (2, 500)) + random.integers(-2, 3, (2, 500))).clip(0, [[1299], [1029]])
    assert np.array_equal(coverage.contains(x - 1, z + 9), cells[z + 309, x + 299])
    unbaked = np.pad(~cells[WHOLE.within(AROUND)], 1)
    beside = unbaked[:-2, 1:-1] | unbaked[2:, 1:-1] | unbaked[1:-1, :-2] | unbaked[1:-1, 2:]
    baked = coverage.contains(x, z)
    assert np.array_equal(coverage.at_edge(x, z)[baked], beside[z, x][baked])
    for _ in range(30):
        window = Window(*random.integers(-100, 800, 2).tolist(), *random.integers(1, 500, 2).tolist())
        expected = cells[window.within(AROUND)]
        assert np.array_equal(coverage.mask(window), expected)
        assert coverage.covers(window) == expected.all()
    boxes = [Window(a.x, a.z, b.east - a.x, b.south - a.z) for a, b in itertools.product(regions, regions)]
    areas = [box.width * box.depth for box in boxes if min(box.shape) > 0 and coverage.covers(box)]
    largest = coverage.largest_window()
    assert coverage.covers(largest)
    assert largest.width * largest.depth == max(areas)


def test_what_is_not_baked_is_an_error_and_never_air(island):
    kept = tuple(region for region in island.manifest.regions if (region.x, region.z) != (256, 0))
    with World(island.path, island.manifest.copy_with(None, regions=kept)) as world:
        assert (island.complete, world.complete) == (True, False)
        assert [window[:2] for window in world.baked] == [(region.x, region.z) for region in kept]
        assert world.is_baked(0, 0, 256, 300)
        assert not any(world.is_baked(*window) for window in [(0, 0, 257, 1), (-1, 0, 2, 2), (0, 0, 0, 0), (256, 0)])
        assert np.array_equal(world.read("height", 0, 0, 256, 300), island.read("height", 0, 0, 256, 300))
        for read in (
            lambda: world.read("height"),
            lambda: world.read("splat", 0, 0, 10, 10, step=512),
            lambda: world.read("blocks", 250, 0, 10, 10),
            lambda: world.chunk(8, 0, 0),
            lambda: world.instances(),
            lambda: regions_of(world).read_map("height", Window(250, 0, 10, 10)),
        ):
            with pytest.raises(NotBakedError, match=r"x=256, z=0 is not baked yet.*worldbake grow WORLD --area \d+,0,"):
                read()


def test_a_point_beside_unbaked_land_takes_its_own_cell(island, partial_island):
    x, z = np.array([255.7, 300.5]), np.array([100.0, 100.5])
    heights = PointSampler(partial_island, x, z).bilinear("height")
    assert heights == pytest.approx(
        [island.read("height", 256, 100, 1, 1).item(), island.read("height", 300, 100, 2, 2).mean()]
    )
    with pytest.raises(NotBakedError, match="x=255, z=100"):
        PointSampler(partial_island, x - 0.3, z)


def test_fluid_queries_never_find_air_in_unbaked_land(island, partial_island):
    for queries in fluids.Queries(partial_island), fluids.Simulator(partial_island):
        assert queries.block(256, 30, 100) == fluids.Queries(island).block(256, 30, 100)
        for ask in queries.block, queries.surface, queries.current, queries.depth:
            with pytest.raises(NotBakedError):
                ask(255.5, 30, 100)
        assert not queries.body((254, 200, 100), (258, 201, 101)).complete
