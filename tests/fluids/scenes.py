"""Small worlds for the fluid tests."""

import numpy as np
import pytest
from scipy import ndimage

from worldbake.fluids import Simulator, make_catalogue

DEFAULT_FLUIDS = make_catalogue()
STONE, WATER, MOLTEN = map(DEFAULT_FLUIDS.palette.index, ("stone", "water", "molten"))
SKY = 224  # a chunk's floor, above any ground of the test island
METHODS = {
    "sweep": lambda simulator: finish(simulator, simulator.sweep),
    "ticks": lambda simulator: finish(simulator, simulator.tick),
    "settle": lambda simulator: simulator.settle(),
}
every_method = pytest.mark.parametrize("rest", METHODS.values(), ids=METHODS)


def floor(shape=(6, 21, 21), catalogue=DEFAULT_FLUIDS, **options):
    blocks = np.zeros(shape, np.uint8)
    blocks[0] = STONE
    return Simulator.from_arrays(blocks, np.zeros_like(blocks), catalogue, **options)


def caves(seed, fluids, shape=(36, 38, 40), sources=14, strays=40):
    """Rock with caves and overhangs, sources at random, and flow that has no supply."""
    random = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(random.normal(size=shape), (1.2, 2.5, 2.5))
    blocks, meta = ((noise > 0.2 * noise.std()) * STONE).astype(np.uint8), np.zeros(shape, np.uint8)
    cells = random.choice(np.flatnonzero(blocks == 0), sources + strays, replace=False)
    blocks.flat[cells] = random.choice(fluids, len(cells))
    meta.flat[cells] = [8] * sources + list(random.integers(1, 8, strays))
    return blocks, meta


def finish(simulator, step, most=100_000):
    """Step until nothing can change. Returns each step's number of changes."""
    counts = []
    while simulator.busy:
        counts.append(len(step()))
        assert len(counts) < most, "it does not come to rest"
    return counts


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def box(x, y, z, size=(1, 1, 1), block="stone", **more):
    return {"x": x, "y": y, "z": z, "size": size, "block": block, **more}


def dry_column(world):
    """The x, the y of the first air, and the z of the dry column that is farthest from any water."""
    dry = np.pad(world.read("water_kind") == 0, 1)
    z, x = (int(at) - 1 for at in np.unravel_index(ndimage.distance_transform_cdt(dry).argmax(), dry.shape))
    return x, int(np.flatnonzero(world.read("blocks", x, z, 1, 1)).max()) + 1, z
