"""Surveying draped roads: a whole network at once, which follows the ground and is level where its roads meet."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Road
from worldbake_pipeline.terrain.roads.paving import DRAPED_DEPTH
from worldbake_pipeline.terrain.sketch.geometry import resample_line
from worldbake_pipeline.terrain.sketch.surveying import BANKS, Surveyor

TILE, STATIONS_APART = 256, 1.5  # cells
# A road gets a bed if it is this many cells wide, or if cells are at most this many metres. Any other is only painted.
BEDDED_WIDTH, BEDDED_CELL = 2.0, 5.0
SMOOTHINGS = 16
CLEARANCE = 2.05  # blocks from the water to a deck
RAMP = 0.12  # the grade, over that of the ground, at which it climbs to a bridge


def _ground_and_water(surveyor: Surveyor, stations: Array, half_widths: Array) -> Array:
    """[3, stations]: the ground or the water's surface; the highest water that a deck must clear, or −inf; and the
    cells to the nearest water.
    """
    out, tiles, reaches = np.empty((3, len(stations))), (stations // TILE).astype(int), (half_widths + 2.5).astype(int)
    order = np.lexsort(tiles.T)
    for chosen in np.split(order, np.flatnonzero(np.diff(tiles[order], axis=0).any(axis=1)) + 1):
        low, high = stations[chosen].min(axis=0).astype(int), stations[chosen].max(axis=0).astype(int)
        window = Window(*low.tolist(), *(high - low + 2).tolist()).grown(int(reaches[chosen].max()) + BANKS + 1)
        ground, surface = surveyor.sample(window := window.clipped(surveyor.earthworks.whole))
        water, places = np.nan_to_num(surface, nan=-np.inf), stations[chosen, ::-1] - (window.z, window.x)
        out[0, chosen] = scipy.ndimage.map_coordinates(np.fmax(ground, surface), places.T, order=1, mode="nearest")
        for reach in np.unique(reaches[chosen]).tolist():
            cells = tuple(np.rint(places[same := reaches[chosen] == reach]).astype(np.intp).T)
            out[1, chosen[same]] = scipy.ndimage.maximum_filter(water, 2 * reach + 1)[cells]
        out[2, chosen] = scipy.spatial.KDTree(np.argwhere(np.isfinite(surface))).query(places)[0]
    return out


def _links(stations: Array, roads: Array) -> Any:
    """A sparse matrix of the cells between stations that follow each other on a road, or where two roads meet."""
    count = len(stations)
    _, nearest = scipy.spatial.KDTree(stations).query(stations, 6, distance_upper_bound=STATIONS_APART * 1.01)
    one, other = np.repeat(np.arange(count), 6)[nearest.ravel() < count], nearest[nearest < count]
    along = np.flatnonzero(roads[:-1] == roads[1:])
    pairs = np.column_stack([np.append(one, along), np.append(other, along + 1)])
    one, other = np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0).T
    lengths = np.maximum(np.hypot(*(stations[one] - stations[other]).T), 1e-3)
    return scipy.sparse.csr_array((lengths, (one, other)), (count, count))


def _with_ramps(links: Any, lifts: Array, fall: float) -> Array:
    """The least lifts that are at least these, and fall by at most `fall` metres to a cell."""
    count, lifted = len(lifts), np.flatnonzero(lifts > 0)
    # Dijkstra's search from one more node, which is nearer to a station the higher that is lifted.
    top = lifts.max() + 1
    start = scipy.sparse.csr_array((top - lifts[lifted], (np.zeros_like(lifted), lifted)), (1, count))
    graph = scipy.sparse.block_array([[links * fall, None], [start, scipy.sparse.csr_array((1, 1))]], format="csr")
    graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    return np.maximum(top - scipy.sparse.csgraph.dijkstra(graph, indices=count, limit=top)[:count], 0)


def drape(roads: Sequence[Road], surveyor: Surveyor) -> list[Array]:
    """Each road's stations, as in `Earthwork.survey`. It bridges water where that takes no great embankment."""
    whole = surveyor.earthworks.whole
    lines = [resample_line(np.array(road.path), STATIONS_APART) for road in roads]
    lines = [line.clip(0, (whole.width - 1, whole.depth - 1)).round(2) for line in lines]
    bedded = [n for n, road in enumerate(roads) if road.widest >= BEDDED_WIDTH or surveyor.cell_size <= BEDDED_CELL]
    if not bedded:
        return lines
    stations, counts = np.vstack([lines[number] for number in bedded]), [len(lines[number]) for number in bedded]
    half_widths = np.repeat([roads[number].widest / 2 for number in bedded], counts)
    ground, water, ashore = _ground_and_water(surveyor, stations, half_widths)
    links, heights = _links(stations, np.repeat(bedded, counts)), ground
    neighbours = links.sign()
    weights = neighbours.sum(axis=1)
    for _ in range(SMOOTHINGS):
        heights = neighbours @ heights / weights
    heights = ground + (heights - ground).clip(-DRAPED_DEPTH / 2, DRAPED_DEPTH / 2)
    decks = water + CLEARANCE * surveyor.block
    crosses = ashore <= np.hypot(half_widths, STATIONS_APART)  # a wet cell lies on one of its two segments
    can_bridge = crosses & (decks - ground <= DRAPED_DEPTH) & (decks < surveyor.height_range[1])
    heights += _with_ramps(links, np.where(can_bridge, decks - heights, 0).clip(0), RAMP * surveyor.cell_size)
    surveys = np.column_stack([stations, heights.round(3), heights >= decks - 0.04 * surveyor.block])
    for number, survey in zip(bedded, np.split(surveys, np.cumsum(counts)[:-1]), strict=True):
        lines[number] = survey
    return lines
