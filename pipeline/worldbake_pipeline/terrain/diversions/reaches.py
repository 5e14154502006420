"""Choosing the reaches that give way to some sites: those of small streams that nobody drew, and that do not fork."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import find_outlets
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.diversions.courses import row_keys
from worldbake_pipeline.terrain.hydrology.channels.channel_forms import PLUNGE
from worldbake_pipeline.terrain.hydrology.stream_burning import FORM
from worldbake_pipeline.terrain.sketch.geometry import Shape, bounding_box
from worldbake_pipeline.terrain.sketch.surveying import BANKS

WIDEST = 6.0  # cells across the widest stream that is diverted
ROOM = 28  # cells around a site in which its streams may be moved
LEAD = 14.0  # cells from a site at which a stream starts to turn aside, and has come back
DRAWN = 12.0  # cells from a drawn river's path to its water
LARGEST = 1200**2  # cells in the box of a group of sites, each of whose streams is a search over it


def site_groups(sites: Sequence[Shape], whole: Window) -> list[tuple[Shape, Window]]:
    """Each group of sites that share their room, with its box."""
    rooms = shapely.get_parts(shapely.union_all(shapely.buffer(list(sites), ROOM + 4, quad_segs=4)))
    tree = shapely.STRtree(sites)
    groups = [shapely.union_all([sites[at] for at in sorted(tree.query(room, "intersects"))]) for room in rooms]
    boxes = [bounding_box(group, ROOM + 4).clipped(whole) for group in groups]
    return [(group, box) for group, box in zip(groups, boxes, strict=True) if box.width * box.depth <= LARGEST]


class StreamGraph(NamedTuple):
    """Some segments as a graph."""

    segments: Array
    nodes: Array  # [nodes, 5], as at a segment's end
    edges: Array  # [segments, 2]

    @classmethod
    def of(cls, segments: Array) -> "StreamGraph":
        ends = np.vstack([segments[:, :5], segments[:, 5:10]])
        _, first, numbers = np.unique(row_keys(ends[:, :3]), return_index=True, return_inverse=True)
        return cls(segments, ends[first], numbers.reshape(2, -1).T)

    def degrees(self, chosen: Array | slice = slice(None)) -> tuple[Array, Array]:
        """How many of the chosen edges leave each node, and how many arrive."""
        leaving, arriving = (np.bincount(ends, minlength=len(self.nodes)) for ends in self.edges[chosen].T)
        return leaving, arriving

    def receivers(self, chosen: Array | slice = slice(None)) -> Array:
        """By the chosen edges. At a fork it is the last."""
        receivers = np.arange(len(self.nodes))
        upper, lower = self.edges[chosen].T
        receivers[upper] = lower
        return receivers

    def stems(self) -> Array:
        """For each edge, the last node of its stem."""
        own, receivers = np.arange(len(self.nodes)), self.receivers()
        upper, lower = self.edges[np.argsort(self.segments[:, 3], kind="stable")].T
        donors = own.copy()
        donors[lower] = upper
        return find_outlets(np.where(donors[receivers] == own, receivers, own))[self.edges[:, 0]]


def _spread(marked: Array, edges: Array, passable: Array) -> Array:
    """The marked edges, and the `passable` ones that follow them."""
    while (more := passable & ~marked & np.isin(edges[:, 0], edges[marked, 1])).any():
        marked = marked | more
    return marked


def yielding_reaches(graph: StreamGraph, sites: Shape, drawn: Shape) -> Array:
    """Bool [segments]: those to remove."""
    segments, edges, stems = graph.segments, graph.edges, graph.stems()
    lines = shapely.linestrings(segments[:, [0, 1, 5, 6]].reshape(-1, 2, 2))
    apart = shapely.distance(sites, lines)
    touches = apart < np.maximum(segments[:, 3], segments[:, 8]) + BANKS + 1
    leaving, arriving = graph.degrees()
    stays = _spread(leaving[edges[:, 0]] > 1, edges, np.ones(len(edges), np.bool_))  # islands and deltas
    for stem in np.unique(stems[touches]).tolist():
        near = (stems == stem) & (apart < ROOM)
        width = 2 * np.median(segments[near, 3] * (segments[near, FORM] != PLUNGE))
        is_drawn = shapely.dwithin(drawn, lines[near], DRAWN).mean() > 0.9
        stays |= near & (width > WIDEST or is_drawn)
    stays = _spread(stays, edges, touches)
    removed, is_free = touches & ~stays, (apart < LEAD) & ~stays
    below, above = (_spread(removed, way, is_free & (arriving[way[:, 0]] <= 1)) for way in (edges, edges[:, ::-1]))
    return np.asarray(below | above)
