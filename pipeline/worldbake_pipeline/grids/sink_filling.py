"""Filling depressions by merging basins, with no priority queue.

A cell's water level is the least, over all paths to an outlet, of the path's highest point. Cells
that lead down to one pit share a basin. Then, as in Borůvka's algorithm for spanning trees, every
basin at once spills over its lowest saddle and merges with the one behind it, until only the outlets'
is left. A basin's level is the highest spill along that chain. Each loop runs through memory in order,
and few have a branch that depends on the ground.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.base.sharing import spread
from worldbake_pipeline.grids.bands import row_bands

# Indices are unsigned throughout, which spares numba's test for a negative one.
Index = np.uint32
NO_SADDLE = np.iinfo(np.int64).max


@inlined
def _sortable(bits: np.int32) -> np.int32:
    """Turn a float32's bits into an integer that sorts as the float does. Applied again, it gives the bits back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def _lowest_neighbours(heights: Array, outlets: Array, width: int) -> Array:
    """Each cell's lowest neighbour, as uint32 [cells], from flat heights and outlets.

    A pit leads to itself. An outlet or a border cell leads to cell 0. Ties go to the earlier cell.
    """
    parents, lowest = np.zeros(heights.size, Index), np.empty(width - 2, np.float32)
    for first in range(width + 1, heights.size - width, width):
        lowest[:] = np.inf
        row, drains = parents[first:], outlets[first:]
        for start in (first - width - 1, first - 1, first + width - 1):
            line = heights[start:]
            for x in range(width - 2):
                height, cell = lowest[x], row[x]
                for step in range(3):
                    cell = Index(start + x + step) if line[x + step] < height else cell
                    height = line[x + step] if line[x + step] < height else height
                lowest[x], row[x] = height, cell
        for x in range(width - 2):
            row[x] = Index(0) if drains[x] else row[x]
    return parents


@kernel
def _label_trees(parents: Array) -> int:
    """In place, replace each node's parent by the number of its tree. Returns the count. Node 0's tree is number 0."""
    moved = Index(1)
    while moved:
        moved = Index(0)
        for node in range(parents.size):
            parents[node] = parents[parents[node]]
        for back in range(parents.size):
            slot = Index(parents.size - 1 - back)
            parent = parents[parents[slot]]
            moved = Index(moved | (parent ^ parents[slot]))
            parents[slot] = parent
    numbers, count = np.empty(parents.size, Index), 0
    for node in range(parents.size):
        numbers[node] = count
        count += parents[node] == node
    for node in range(parents.size):
        parents[node] = numbers[parents[node]]
    return count


@kernel
def _saddles(ranks: Array, basins: Array, width: int) -> Array:
    """Uint32 [saddles, 3]: for each pair of neighbours in different basins, both basins and the greater height.

    `ranks` is the flat heights viewed as int32, and the result's heights are `_sortable`. A row's last cell is also
    paired with cells in the first column. That adds nothing, since the whole border is in basin 0.
    """
    steps, count = (1, width - 1, width, width + 1), 0
    for step in steps:
        others = basins[step:]
        for cell in range(others.size):
            count += basins[cell] != others[cell]
    saddles, slot = np.empty((count + 1, 3), Index), np.uint64(0)
    for step in steps:
        others, beyond = basins[step:], ranks[step:]
        for cell in range(others.size):
            here, there = basins[cell], others[cell]
            saddles[slot, 0], saddles[slot, 1] = here, there
            saddles[slot, 2] = max(_sortable(ranks[cell]), _sortable(beyond[cell]))
            slot += np.uint64(here != there)
    return saddles[:count]


@kernel
def _spill_levels(saddles: Array, basins: int) -> Array:
    """Each basin's water level, as float32 bits in int32 [basins]. Basin 0 gets −inf. Overwrites `saddles`."""
    levels = np.full(basins, _sortable(np.float32(-np.inf).view(np.int32)), np.int32)
    groups, merged, count, left = np.arange(basins).astype(Index), np.arange(basins).astype(Index), basins, len(saddles)
    while count > 1:
        lowest, slot = np.full(count, NO_SADDLE), np.uint64(0)
        for index in range(left):
            here, there, height = merged[saddles[index, 0]], merged[saddles[index, 1]], saddles[index, 2]
            saddles[slot, 0], saddles[slot, 1], saddles[slot, 2] = here, there, height
            slot += np.uint64(here != there)
        left = int(np.int64(slot))
        for index in range(left):
            here, there, key = saddles[index, 0], saddles[index, 1], np.int64(np.int32(saddles[index, 2])) << 32
            lowest[here], lowest[there] = min(lowest[here], key | there), min(lowest[there], key | here)
        merged = np.zeros(count, Index)
        for group in range(1, count):
            other = lowest[group] & 0xFFFFFFFF
            merged[group] = group if other > group and lowest[other] & 0xFFFFFFFF == group else other
        count = _label_trees(merged)
        for basin in range(basins):
            if groups[basin]:
                levels[basin] = max(levels[basin], lowest[groups[basin]] >> 32)
                groups[basin] = merged[groups[basin]]
    for basin in range(basins):
        levels[basin] = _sortable(levels[basin])
    return levels


@kernel
def _flood(heights: Array, basins: Array, levels: Array) -> None:
    for cell in range(heights.size):
        level = levels[basins[cell]]
        heights[cell] = level if level > heights[cell] else heights[cell]


def fill(heights: Array, outlets: Array) -> Array:
    """A float32 [z, x] copy of the heights, with each depression raised to the level at which it spills.

    Water leaves at the border, and wherever `outlets`, bool [z, x], is true.
    """
    filled, width = np.array(heights, np.float32, order="C"), heights.shape[1]
    if min(heights.shape) > 2:
        flat = filled.ravel()
        basins = _lowest_neighbours(flat, outlets.ravel(), width)
        count = _label_trees(basins)
        spans = [slice(rows.start * width, (rows.stop + 1) * width) for rows in row_bands(heights.shape)]
        parts = spread(lambda span: _saddles(flat.view(np.int32)[span], basins[span], width), spans)
        saddles = np.concatenate(parts) if len(parts) > 1 else parts[0]  # those found twice do no harm
        _flood(flat, basins, _spill_levels(saddles, count).view(np.float32))
    return filled
