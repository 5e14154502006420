"""The rivers' long profiles: their water surface, fixed before any ground is shaped to it.

The surface never rises downstream, neither from node to node nor in the cells that they wet.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.terrain.hydrology.stream_burning import project_point, surface_at

# The side, in cells, of a bucket in the spatial hash of nodes.
BUCKET = 16


@kernel
def monotonic_surface(edges: Array, wanted: Array, floor: Array, levels: Array) -> Array:
    """Each node's water surface: as near to `wanted` as it can be without rising downstream.

    The edges are sorted. The other arrays, and the result, are [nodes] in metres. A node in standing water keeps its
    value in `levels`, which is −inf on land. A pass downstream cuts through every rise, but not below `floor`. A pass
    upstream then raises each river to the water that it runs into. An edge out of a lake may still rise, and the caller
    must remove it.
    """
    surface = wanted.copy()
    for node in range(surface.size):  # np.where would take over a second to compile
        surface[node] = levels[node] if np.isfinite(levels[node]) else wanted[node]
    for edge in range(edges.shape[0]):
        upper, lower = edges[edge, 0], edges[edge, 1]
        if not np.isfinite(levels[lower]):
            surface[lower] = max(min(surface[lower], surface[upper]), floor[lower])
    for edge in range(edges.shape[0] - 1, -1, -1):
        upper, lower = edges[edge, 0], edges[edge, 1]
        if not np.isfinite(levels[upper]):
            surface[upper] = max(surface[upper], surface[lower])
    return surface


@kernel
def _lowest_surface(
    segments: Array, x: Array, z: Array, buckets: Array, nodes: Array, row_length: int
) -> tuple[Array, Array]:
    """`lowest_surface`, given the cells' indices (`nodes`) sorted by their square of `BUCKET` cells (`buckets`)."""
    lowest, cover = np.full(x.size, np.inf, np.float32), np.full(x.size, -1, np.int64)
    for index in range(segments.shape[0]):
        margin = max(segments[index, 3], segments[index, 8]) + 1
        west = max(int(min(segments[index, 0], segments[index, 5]) - margin) // BUCKET, 0)
        east = min(int(max(segments[index, 0], segments[index, 5]) + margin) // BUCKET, row_length - 1)
        north = max(int(min(segments[index, 1], segments[index, 6]) - margin) // BUCKET, 0)
        for row in range(north, int(max(segments[index, 1], segments[index, 6]) + margin) // BUCKET + 1):
            slot = np.searchsorted(buckets, row * row_length + west)
            while slot < buckets.size and buckets[slot] <= row * row_length + east:
                node, slot = nodes[slot], slot + 1
                if lowest[node] <= np.float32(segments[index, 7]):  # as most are, on a level reach
                    continue
                distance, radius, t = project_point(segments, index, float(x[node]), float(z[node]))
                if distance <= radius and surface_at(segments, index, t) < lowest[node]:
                    lowest[node], cover[node] = surface_at(segments, index, t), index
    return lowest, cover


def lowest_surface(segments: Array, x: Array, z: Array) -> tuple[Array, Array]:
    """For the world cells (x, z): the lowest surface of the segments over each, and that segment's index.

    They are float32 [cells] in metres and int64 [cells]. A dry cell gets inf and -1.
    """
    row_length = int(x.max(initial=0)) // BUCKET + 1
    buckets = z // BUCKET * row_length + x // BUCKET
    nodes = np.argsort(buckets, kind="stable")
    return _lowest_surface(segments, x, z, buckets[nodes], nodes, row_length)
