"""Planning the roads between towns on a coarse grid, in stretches that can each be built without the others.

The towns of each land mass are joined by their Urquhart graph, shortest links first. A road that exists costs less than
a new one, so links share their roads and meet in junctions.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.roads.routing import HILLSIDE
from worldbake_pipeline.terrain.sketch.geometry import box_around, chainage
from worldbake_pipeline.terrain.sketch.pathfinding import least_cost_path

Cell = tuple[int, int]  # x and z
REUSE = 0.45  # the share of its cost that a cell keeps once it has a road
CLIFF, STEEP = 25.0, 0.55  # the cost of each unit of slope beyond that on which a hairpin fits
STRETCH = 180  # the usual cells between two waypoints
CLOSEST = 56  # cells: junctions that are closer than this along a road become one
LEEWAY = 16  # the most cells that a waypoint may move to find good ground


class CoarseLand(NamedTuple):
    """[z, x] on a grid of `pitch` cells."""

    heights: Array  # in units of the most that a road should rise in one of them
    costs: Array  # of a step, which is 1 on flat ground and inf at sea
    pitch: int


class RoadPlan(NamedTuple):
    waypoints: Array  # float64 [waypoints, 3]: x, z, and the cells that it may move. The stops come first.
    ends: Array  # int64 [stretches, 2]: waypoints
    points: Array  # float64 [points, 2]: the stretches' rough lines, one after another
    firsts: Array  # int64 [stretches + 1]: where each starts in `points`

    def line(self, stretch: int) -> Array:
        return self.points[self.firsts[stretch] : self.firsts[stretch + 1]]


def land_costs(heights: Array, spacing: float) -> Array:
    """The cost of a step on each cell of dry ground, whose cells are `spacing` metres apart."""
    slopes = np.hypot(*np.gradient(np.pad(heights, 1, "edge"), spacing))[1:-1, 1:-1]
    return np.asarray(1 + HILLSIDE * slopes + CLIFF * np.clip(slopes - STEEP, 0, 2))


def coarse_path(land: CoarseLand, start: Array, goal: Array) -> Array:
    """The cells, [cells, 2], of the cheapest path between two on one land mass. It searches near them first."""
    whole, ends = Window.from_shape(land.costs.shape), np.array([start, goal])
    margin = max(int(np.ptp(ends, axis=0).max()) // 2, 16)
    while True:
        box = box_around(ends, margin).clipped(whole)
        marks = np.zeros((2, *box.shape), np.bool_)
        marks[[0, 1], ends[:, 1] - box.z, ends[:, 0] - box.x] = True
        cells = least_cost_path(land.costs[box.within(whole)], marks[0], marks[1], land.heights[box.within(whole)])
        if cells.size or box == whole:
            return np.column_stack([cells % box.width + box.x, cells // box.width + box.z])
        margin *= 3


def urquhart_links(points: Array) -> Array:
    """[links, 2]: the Delaunay triangulation's edges, less the longest of each triangle."""
    # Three far corners give any points a triangulation, even two, or a row.
    corners = points.mean(axis=0) + 100 * (1 + np.ptp(points)) * np.array([(0, 1), (-1, -1), (1, -1)])
    triangles = scipy.spatial.Delaunay(points := np.vstack([points, corners])).simplices
    edges = np.sort(np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=2))
    lengths = np.linalg.norm(points[edges[..., 0]] - points[edges[..., 1]], axis=2)
    longest = set(map(tuple, edges[np.arange(len(edges)), lengths.argmax(axis=1)].tolist()))
    links = sorted(set(map(tuple, edges.reshape(-1, 2).tolist())) - longest)
    return np.array([link for link in links if link[1] < len(points) - 3], np.int64).reshape(-1, 2)


def _join(land: CoarseLand, cells: Array, masses: Array, served: Array) -> dict[Cell, set[Cell]]:
    """Each cell that has a road, with its neighbours along roads. `masses` has the land mass of each of `cells`."""
    groups = (np.flatnonzero(masses == mass) for mass in np.unique(masses))
    links = np.vstack([group[urquhart_links(cells[group].astype(float))] for group in groups])
    links = links[served[links[:, 0]] != served[links[:, 1]]]
    roads, land = defaultdict[Cell, set[Cell]](set), land._replace(costs=land.costs.copy())
    lengths = np.square(cells[links[:, 0]] - cells[links[:, 1]]).sum(axis=1)
    for start, goal in cells[links[np.argsort(lengths, kind="stable")]]:
        for (x, z), (east, south) in itertools.pairwise(coarse_path(land, start, goal).tolist()):
            crosses = (east, z) in roads.get((x, south), ()) and east != x and south != z
            for one, other in itertools.pairwise([(x, z), *[(east, z)] * crosses, (east, south)]):
                for cell, neighbour in ((one, other), (other, one)):
                    if cell not in roads:
                        land.costs[cell[::-1]] *= REUSE
                    roads[cell].add(neighbour)
    return roads


def _chains(roads: dict[Cell, set[Cell]], nodes: dict[Cell, int]) -> Iterator[list[Cell]]:
    """The cells of each road from one node to the next."""
    walked = set[tuple[Cell, Cell]]()
    for node in nodes:
        for first in sorted(roads.get(node, ())):
            if (node, first) not in walked:
                chain = [node, first]
                while chain[-1] not in nodes:
                    chain += roads[chain[-1]] - {chain[-2]}
                walked.add((chain[-1], chain[-2]))
                yield chain


def _merged(count: int, stops: int, short: Sequence[tuple[int, int]]) -> list[int]:
    """The node that stands for each, once the ends of the short chains are one. Stops stay apart."""
    kept = np.arange(count)
    for ends in short:
        low, high = sorted(kept[list(ends)])
        if high >= stops:
            kept[kept == high] = low
    return list(kept.tolist())


def _cuts(line: Array, costs: Array) -> list[int]:
    """The indices at which a line is cut into stretches: about evenly, but on the easiest ground."""
    along = chainage(line)
    even = np.searchsorted(along, np.linspace(0, along[-1], int(np.ceil(along[-1] / STRETCH)) + 1)[1:-1])
    inner = {max(at - 1, 1) + int(np.argmin(costs[max(at - 1, 1) : at + 2])) for at in even.tolist()}
    return sorted(inner | {0, len(line) - 1})


def plan_roads(land: CoarseLand, stops: Array, joined: bool = True, served: Array | None = None) -> RoadPlan:
    """`stops` is [stops, 3], as in `RoadPlan.waypoints`. Those with one number in `served` have a road already."""
    is_land, (depth, width) = np.isfinite(land.costs), land.costs.shape
    x, z = (stops[:, :2] // land.pitch).astype(int).clip(0, (width - 1, depth - 1)).T
    cells = np.column_stack(np.divmod(nearest_true(is_land)[1][z, x], width)[::-1])
    nodes: dict[Cell, int] = {(x, z): number for number, (x, z) in reversed(list(enumerate(cells.tolist())))}
    cells, masses = cells[sorted(nodes.values())], scipy.ndimage.label(is_land)[0]
    served = (np.arange(len(stops)) if served is None else served)[sorted(nodes.values())]
    roads = _join(land, cells, masses[cells[:, 1], cells[:, 0]], served) if joined else {}
    forks = sorted(cell for cell, neighbours in roads.items() if len(neighbours) != 2 and cell not in nodes)
    nodes |= {cell: number for number, cell in enumerate(forks, len(stops))}
    waypoints = [*stops.tolist(), *([*((np.array(cell) + 0.5) * land.pitch), LEEWAY] for cell in forks)]
    chains = [(nodes[chain[0]], nodes[chain[-1]], np.array(chain)) for chain in _chains(roads, nodes)]
    short = [(first, last) for first, last, chain in chains if chainage(chain)[-1] * land.pitch < CLOSEST]
    kept, ends, lines = _merged(len(waypoints), len(stops), short), list[tuple[int, int]](), list[Array]()
    for first, last, chain in chains:
        if kept[first] != kept[last]:
            line = (chain + 0.5) * land.pitch
            line[[0, -1]] = waypoints[kept[first]][:2], waypoints[kept[last]][:2]
            cuts = _cuts(line, land.costs[chain[:, 1], chain[:, 0]])
            ends += itertools.pairwise(
                [kept[first], *range(len(waypoints), len(waypoints) + len(cuts) - 2), kept[last]]
            )
            waypoints += [[*line[at], LEEWAY] for at in cuts[1:-1]]
            lines += [line[start : stop + 1] for start, stop in itertools.pairwise(cuts)]
    firsts, points = np.cumsum([0, *map(len, lines)]), np.vstack([np.empty((0, 2)), *lines])
    return RoadPlan(np.array(waypoints, float), np.array(ends, np.int64).reshape(-1, 2), points, firsts)
