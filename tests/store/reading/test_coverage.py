import itertools

import numpy as np
import pytest

from worldbake_pipeline.base.errors import NotBakedError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.coverage import Coverage
from worldbake_pipeline.store.reading.world import World, regions_of

WHOLE = Window(0, 0, 23, 18)


@pytest.mark.parametrize("seed", range(30))
def test_coverage_agrees_with_a_map_of_its_cells(seed):
    random = np.random.default_rng(seed)
    regions = [tile for tile in WHOLE.tiles(4) if random.random() < 0.4 + seed / 45 or tile.x == tile.z == 4]
    coverage, cells = Coverage((region[:2] for region in regions), 4, WHOLE), np.zeros(WHOLE.grown(9).shape, bool)
    for region in regions:
        cells[region.within(WHOLE.grown(9))] = True
    assert coverage.windows == tuple(regions)
    assert (coverage.cells, coverage.complete) == (cells.sum(), cells.sum() == 23 * 18)
    z, x = np.indices(cells.shape) - 9
    assert np.array_equal(coverage.contains(x, z), cells)
    for _ in range(30):
        window = Window(*random.integers(-3, 15, 2).tolist(), *random.integers(1, 13, 2).tolist())
        expected = cells[window.within(WHOLE.grown(9))]
        assert np.array_equal(coverage.mask(window), expected)
        assert coverage.covers(window) == expected.all()
    assert np.array_equal(coverage.mask(WHOLE.grown(9)), cells)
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
