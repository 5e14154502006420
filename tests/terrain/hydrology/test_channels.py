"""One straight reach, flowing east through level ground, burnt with and without the columns of a shaped river."""

import numpy as np

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.channels.channel_forms import PLAIN
from worldbake_pipeline.terrain.hydrology.channels.channel_maps import burn_channels
from worldbake_pipeline.terrain.hydrology.graph import strahler
from worldbake_pipeline.terrain.hydrology.joined_network import join_streams
from worldbake_pipeline.terrain.hydrology.stream_burning import SAND_BED, SegmentIndex

WINDOW, MIDDLE, NODES = Window(0, 0, 60, 101), 50, np.arange(31)


def reach(**columns):
    values = {"z": MIDDLE, "surface": 0, "width": 16, "depth": 5, "discharge": 1} | columns
    table = {name: np.full(NODES.size, value, np.float32) for name, value in values.items()}
    return table | {
        "x": 2 * NODES.astype(np.float32),
        "order": np.ones(NODES.size, np.uint8),
        "lake": np.full(NODES.size, -1, np.int32),
        "edges": np.column_stack([NODES[:-1], NODES[1:]]).astype(np.int32),
    }


def section(table):
    """The ground and the alluvium from north to south."""
    maps = burn_channels(SegmentIndex(table, 1.0).near(WINDOW), WINDOW, np.full(WINDOW.shape, 4, np.float32), 1.0, 0.3)
    return np.where(np.isfinite(maps[0]), -maps[1], 4 - maps[2] + maps[3])[:, 30], maps[7, :, 30]


def test_a_bend_has_its_pool_under_a_cut_bank_and_shelves_up_to_a_bar():
    ground, alluvium = section(reach(bend=0.9, bank=2, shelf=0.1, bar=10, valley=28))  # it turns south
    assert ground.argmin() <= MIDDLE - 3 and ground[MIDDLE - 7] < 2 * ground[MIDDLE + 7]
    assert ground[MIDDLE - 12] == 4
    assert (ground[MIDDLE + 9 : MIDDLE + 14] < 0.4).all() and (alluvium[MIDDLE + 9 : MIDDLE + 14] == SAND_BED).all()
    assert not alluvium[: MIDDLE - 8].any() and ground[-1] == 4


def test_a_table_from_an_earlier_release_keeps_its_plain_channel_beside_shaped_streams():
    ground, alluvium = section(reach())
    across = np.abs(np.arange(WINDOW.depth) - MIDDLE)
    assert np.allclose(ground[across <= 8], -5 * (1 - 0.75 * (across[across <= 8] / 8) ** 2))
    assert np.allclose(ground, ground[::-1]) and not alluvium.any()
    stream = reach(z=500, **PLAIN | {"bar": 3, "valley": 9}) | {"junction": np.zeros(NODES.size, np.uint8)}
    joined, _ = join_streams(reach(), {"level": np.empty(0), "outlet": np.empty(0, int)}, [stream], 1.0)
    assert joined["bar"].tolist() == [0] * NODES.size + [3] * NODES.size
    assert np.array_equal(section(joined)[0], ground)


def test_a_small_window_finds_every_segment_that_shapes_it_and_a_far_one_none():
    for table in reach(), reach(bend=0.9, bank=0.05, shelf=0.01, bar=10, valley=28):
        index, whole = SegmentIndex(table, 1.0), WINDOW.grown(60)

        def burnt(window, index=index):
            return burn_channels(index.near(window), window, np.full(window.shape, 40, np.float32), 1.0, 0.3)

        maps = burnt(whole)
        assert all(np.array_equal(burnt(tile), maps[:, *tile.within(whole)]) for tile in whole.tiles(9))
        assert not any(len(index.near(Window(x, z, 9, 9))) for x, z in ((-70, 50), (120, 50), (30, -20), (30, 110)))


def test_banks_on_rough_ground_are_the_same_wherever_the_tiles_fall():
    """In a window of one cell, only that cell's own height decides whether it is passed over."""
    index, random = SegmentIndex(reach(bend=0.9, bank=0.5, shelf=0.1, bar=10, valley=28), 1.0), np.random.default_rng(1)
    ground = (0.4 * (np.arange(WINDOW.depth)[:, None] - MIDDLE) + random.normal(0, 2, WINDOW.shape)).astype(np.float32)
    maps = burn_channels(segments := index.near(WINDOW), WINDOW, ground, 1.0, 0.3)
    assert maps[2].any() and maps[3].any()
    for cell in Window(28, 0, 4, WINDOW.depth).tiles(1):
        alone = burn_channels(segments, cell, ground[cell.within(WINDOW)].copy(), 1.0, 0.3)
        assert np.array_equal(alone, maps[:, *cell.within(WINDOW)])


def test_a_river_that_rejoins_past_an_island_keeps_its_order():
    edges = np.array([[0, 2], [1, 2], [2, 3], [2, 4], [3, 5], [4, 5]])
    assert strahler(edges, 6).tolist() == [1, 1, 2, 2, 2, 2]
