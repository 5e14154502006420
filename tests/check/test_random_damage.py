"""`check` against its reference implementation, on worlds that are damaged at random."""

import numpy as np
import pytest

from tests.check import reference
from tests.check.tampering import tampering
from worldbake import open_world
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.check.violations import Violations
from worldbake_pipeline.check.voxel_violations import VIOLATIONS
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.sketch.drawn_layer import BRIDGE

pytestmark = pytest.mark.slow

MAP_DAMAGE = {
    "height": lambda old: [np.nan, old + 3, old - 3, old + 40, 1e4, -1e4],
    "water_surface": lambda old: [np.nan, old + 2, old - 0.01, 30],
    "water_kind": lambda old: [0, 1, 2, 3, 4, 9],
    "normal": lambda old: [old + 1, old + 2],
    "splat": lambda old: [old + 1, old[..., ::-1]],
    "cave_mouth": lambda old: [0, 1],
    "drawn": lambda old: [(BRIDGE, 0, 0), (0, 1, 0)],
    "altered": lambda old: [1],
}


def damage(file, palette, random, spots):
    """Damage maps and voxels together at each spot, so that violations overlap each other and their exemptions."""
    file["altered"] = np.zeros(file["height"].shape, np.uint8)
    layers = {name: file[name][()] for name in (*MAP_DAMAGE, "blocks", "water_meta")}
    blocks, meta, (depth, width) = layers["blocks"], layers["water_meta"], file["height"].shape
    names = ("air", "stone", "grass", "oak_leaves", "water", "water", "molten")
    numbers = [*map(palette.index, names), 250]
    # Spots favour the surface, wet voxels, and the faces of chunks and of the region.
    for _ in range(spots):
        z, x = (random.choice([random.integers(side)] * 4 + [0, side - 1]) for side in (depth, width))
        wet, top = np.flatnonzero(meta[:, z, x]), np.flatnonzero(blocks[:, z, x]).max(initial=0)
        y = random.choice([top, top + 2, top - 3, random.integers(top + 1), 0, top // 32 * 32, top | 31, *wet[:3]])
        for _ in range(3):
            box = tuple(slice(max(at - random.integers(3), 0), max(at, 0) + random.integers(1, 4)) for at in (y, z, x))
            blocks[box] = block = random.choice(numbers)
            is_fluid = block in (palette.index("water"), palette.index("molten"))
            meta[box] = random.choice([8, 8, 8, 7, 3, 0, 9] if is_fluid else [0] * 8 + [8])
        for name, choices in MAP_DAMAGE.items():
            if random.random() < 0.1:
                values = choices(layers[name][box[1:]])
                layers[name][box[1:]] = values[random.integers(len(values))]
    for name, values in layers.items():
        file[name][...] = values


def reference_lines(folder, window):
    found = Violations()
    with open_world(folder) as world:
        for tile in window.tiles(256):
            found.merge(reference.check_tile(world, tile))
    return found.lines()


@pytest.mark.parametrize(("seed", "window"), [(1, Window(256, 0, 256, 467)), (2, Window(256, 256, 445, 211))])
def test_it_reports_the_same_as_the_reference(island_copy, seed, window):
    random = np.random.default_rng(seed)
    for region in window.tiles(256):
        with tampering(island_copy, region.x, region.z) as file:
            damage(file, island_copy.palette, random, 300)
    lines = [line for line in check_world(island_copy.path, window=window) if not line.startswith("a river")]
    assert lines == reference_lines(island_copy.path, window)
    assert {line.partition(": at")[0] for line in lines} >= {*VIOLATIONS, "water is not at rest"}


def test_a_window_leaves_out_the_other_tiles_and_their_files(island_copy):
    with tampering(island_copy, 0, 0) as file:
        file["splat"][5, 7] = 0
    next(island_copy.path.glob("regions/512_256-*")).write_bytes(b"")
    assert "splat does not sum to 255: at x=7, z=5" in check_world(island_copy.path, window=Window(100, 100, 1, 1))
    assert check_world(island_copy.path, window=Window(0, 256, 10, 10)) == []
    assert "the file is damaged" in check_world(island_copy.path, window=Window(600, 300, 10, 10))[0]
    with pytest.raises(InputError, match="window"):
        check_world(island_copy.path, window=Window(5000, 0, 10, 10))
