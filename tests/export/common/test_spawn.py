import numpy as np

from tests.export.scenes import with_voxels
from worldbake_pipeline.export.common.spawn import find_spawn
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, RIVER


def test_the_spawn_is_on_a_level_dry_plot_near_trees_and_fresh_water(island):
    x, y, z = find_spawn(island, island.manifest.window)
    table, plot = block_table(island.manifest), island.read("blocks", x - 8, z - 8, 16, 16)
    ground = (table.terrain[plot] * np.arange(len(plot))[:, None, None]).max(axis=0)
    assert np.ptp(ground) <= 2 and ground[8, 8] == y - 1 and not plot[y:, 8, 8].any()
    assert not island.read("water_kind", x - 8, z - 8, 16, 16).any()
    assert (table.kinds[island.read("blocks", x - 16, z - 16, 33, 33)] == "wood").any()
    assert np.isin(island.read("water_kind", x - 32, z - 32, 65, 65), (LAKE, RIVER)).any()


def test_it_moves_away_from_a_pit_and_from_under_leaves(island_copy):
    world, whole = island_copy, island_copy.manifest.window
    x, y, z = find_spawn(world, whole)
    area = Window(x, z, 1, 1).grown(12).snapped(32)
    for heights, name in ((slice(y - 6, y), "air"), (y + 5, "oak_leaves")):
        blocks, meta = (world.read(layer, *area) for layer in ("blocks", "water_meta"))
        blocks[(heights, *Window(x, z, 1, 1).grown(10).within(area))] = world.palette.index(name)
        east, _, south = find_spawn(with_voxels(world, area, blocks, meta), whole)
        assert max(abs(east - x), abs(south - z)) > 10


def test_without_land_it_is_over_the_water(island):
    assert find_spawn(island, Window(0, 0, 8, 8))[1] == island.sea_level + 1
