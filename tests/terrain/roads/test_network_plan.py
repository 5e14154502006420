"""Which stops are joined, and how their roads are cut into stretches."""

import numpy as np
import pytest
import scipy

from worldbake_pipeline.terrain.roads.network_plan import STRETCH, CoarseLand, plan_roads, urquhart_links
from worldbake_pipeline.terrain.sketch.geometry import chainage


def parts_of(links, count):
    graph = scipy.sparse.coo_array((np.ones(len(links)), links.T), (count, count))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


@pytest.mark.parametrize(
    ("points", "links"),
    [
        ([(0, 0)], []),
        ([(0, 0), (5, 1)], [[0, 1]]),
        ([(0, 0), (9, 0), (4, 0)], [[0, 2], [1, 2]]),
        ([(0, 0), (4, 0), (4, 3), (0, 3)], [[0, 1], [0, 3], [1, 2], [2, 3]]),
    ],
)
def test_the_urquhart_graph_of_a_few_points(points, links):
    assert urquhart_links(np.array(points, float)).tolist() == links


@pytest.mark.parametrize("seed", range(5))
def test_stops_are_joined_on_their_own_land_mass_by_short_stretches_that_never_cross(seed):
    random, costs = np.random.default_rng(seed), np.ones((120, 160))
    costs += 6 * scipy.ndimage.gaussian_filter(random.random(costs.shape) < 0.3, 2, output=float)
    costs[:, 100:104] = costs[:90, 50:53] = np.inf  # a strait, and a fjord to go around
    cells = random.permutation(np.argwhere(np.isfinite(costs[::10, ::10])))[:24, ::-1] * 10 + random.integers(
        3, 9, (24, 2)
    )
    cells = cells[np.isfinite(costs[cells[:, 1], cells[:, 0]])]
    roads = plan_roads(CoarseLand(np.zeros(costs.shape), costs, 16), np.insert(cells * 16.0 + 8, 2, 32, axis=1))
    parts = parts_of(roads.ends, len(roads.waypoints))[: len(cells)]
    assert np.array_equal(parts == parts[0], (cells[:, 0] > 100) == (cells[0, 0] > 100)) and len(set(parts)) == 2
    lines = [roads.line(number) for number in range(len(roads.ends))]
    assert max(chainage(line)[-1] for line in lines) < 1.5 * STRETCH
    assert all(
        np.array_equal(line[[0, -1]], roads.waypoints[ends, :2]) for line, ends in zip(lines, roads.ends, strict=True)
    )
    inner = np.vstack([line[1:-1] for line in lines])
    assert (
        len(np.unique(inner, axis=0)) == len(inner) and np.isfinite(costs[*(inner[:, ::-1] // 16).astype(int).T]).all()
    )


def test_two_links_share_one_road_and_part_at_a_junction():
    land = CoarseLand(np.zeros((100, 100)), np.ones((100, 100)), 16)
    land.costs[30:70, 58:] = 30  # so that the way from north to south bends west, toward the third stop
    stops = np.insert(np.array([(80, 20), (80, 80), (5, 50)]) * 16.0 + 8, 2, 32, axis=1)
    roads = plan_roads(land, stops)
    assert np.bincount(roads.ends.ravel())[:3].tolist() == [1, 1, 1] and np.bincount(roads.ends.ravel()).max() == 3
    assert len(plan_roads(land, stops, joined=False).ends) == 0
