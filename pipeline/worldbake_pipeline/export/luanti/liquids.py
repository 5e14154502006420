"""Run Luanti's liquid rule to rest. It differs from ours, so our flowing water would move when loaded.

A node beside or under a source takes level 7, even in mid-air. Otherwise it takes the higher of the
level above plus 4, and a side neighbour's level less 1, unless that neighbour is falling; under
8 − range it is air. It is falling over air or over its own flowing liquid, but not over a source,
so a river spreads a little over the pool below a step. Two sources of a renewable liquid make a third.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.export.luanti.light import RUN

# In param2.
LEVEL, FALLING = 7, 8
DROP_BOOST = 4
# Above, the four sides, below.
AROUND = ((1, 0, 0), (0, -1, 0), (0, 0, 1), (0, 1, 0), (0, 0, -1), (-1, 0, 0))


@kernel
def mark_sea(nodes: Array, sea: Array, water: int, sea_water: int) -> None:
    """In place, turn a box's `water` into `sea_water` in the columns where the bool [z, x] `sea` is true."""
    fresh, salt = np.uint8(water), np.uint8(sea_water)
    for y in range(nodes.shape[0]):
        for z in range(nodes.shape[1]):
            row, mask = nodes[y, z], sea[z]
            for x in range(row.size):
                row[x] = salt if (row[x] == fresh) & mask[x] else row[x]


@kernel
def _room_next_to_liquid(nodes: Array, first: int, count: int, floodable: Array) -> list[tuple[int, int, int]]:
    """The air and `floodable` nodes beside or under a liquid, plus some false hits on the box's sides."""
    found, (tall, depth, width), flat = [(0, 0, 0)][:0], nodes.shape, nodes.reshape(-1)
    low, span, hits, last = np.uint8(first), np.uint8(count), np.empty(RUN, np.uint8), np.uint8(0)
    east, south, up = np.uint64(1), np.uint64(width), np.uint64(depth * width)
    for node in range(len(floodable)):
        last = np.uint8(node) if floodable[node] else last
    for start in range(depth * width, (tall - 1) * depth * width, RUN):
        hit = np.uint8(0)
        for step in range(np.uint64(RUN)):  # vectorised, which a look-up in `floodable` would not be
            at = np.uint64(start) + step
            # Bytes wrap, so one comparison tests both ends of the liquids' range.
            across = min(np.uint8(flat[at - east] - low), np.uint8(flat[at + east] - low))
            along = min(np.uint8(flat[at - south] - low), np.uint8(flat[at + south] - low))
            is_dry = (flat[at] <= last) & (np.uint8(flat[at] - low) >= span)
            hits[step] = is_dry & (min(across, along, np.uint8(flat[at + up] - low)) < span)
            hit = max(hit, hits[step])
        for place in range(start, start + RUN if hit else start):
            if hits[place - start] and (flat[place] == 0 or floodable[flat[place]]):
                found.append((place // (depth * width), place // width % depth, place % width))
    return found


@inlined
def _supply(nodes: Array, levels: Array, y: int, z: int, x: int, source: int) -> tuple[int, int]:
    """How many sources of one liquid lie beside or above a node, and the level that it is offered (−1 for none)."""
    sources, level = 0, -1
    for up, south, east in AROUND[:5]:
        node, given = nodes[y + up, z + south, x + east], int(levels[y + up, z + south, x + east])
        if node == source:
            sources, level = sources + 1, LEVEL
        elif node == source + 1 and up:
            level = max(level, min((given & LEVEL) + DROP_BOOST, LEVEL))
        elif node == source + 1 and given < FALLING:
            level = max(level, given - 1)
    return sources, level


@kernel
def settle(
    nodes: Array, levels: Array, first: int, liquids: Array, floodable: Array, pinned: Array, woken: Array
) -> Array:
    """Run a box to rest, changing `nodes` and their param2, `levels`, in place.

    The box's outer faces stay as they are, and so do the columns where the bool [z, x] `pinned` is true. `first`,
    `liquids` and `floodable` are from `Nodes`. A floodable node counts as air, and is gone if a liquid stays there.
    `woken`, [n, 3], has the (y, z, x) of each node that already flows. Returns int64 [changes, 3]: the (y, z, x) of
    each change.
    """
    tall, depth, width = nodes.shape
    cells, changed, flooded = _room_next_to_liquid(nodes, first, 2 * len(liquids), floodable), [0][:0], [0][:0]
    for index in range(len(woken)):
        cells.append((woken[index, 0], woken[index, 1], woken[index, 2]))
    while cells:
        next_cells = cells[:0]
        for y, z, x in cells:
            if not (0 < y < tall - 1 and 0 < z < depth - 1 and 0 < x < width - 1) or pinned[z, x]:
                continue
            was, node, param2 = np.int64(nodes[y, z, x]), 0, 0
            here = 0 if floodable[was] else was
            if here and not (first <= here < first + 2 * len(liquids) and (here - first) & 1):
                continue
            for kind in range(len(liquids)):
                source = first + 2 * kind
                if here and here != source + 1:
                    continue
                sources, level = _supply(nodes, levels, y, z, x, source)
                if sources > 1 and liquids[kind, 1]:
                    node = source
                elif level > LEVEL - liquids[kind, 0]:
                    below = nodes[y - 1, z, x]
                    falls = below == 0 or below == source + 1 or floodable[below]
                    node, param2 = source + 1, level | (FALLING if falls else 0)
                if node:
                    break
            if node != here or param2 != levels[y, z, x]:
                nodes[y, z, x], levels[y, z, x] = node, param2
                changed.extend((y, z, x))
                if was != here:
                    flooded.append((y * depth + z) * width + x << 8 | was)
                next_cells.append((y, z, x))  # a node that has dried may take another liquid
                for up, south, east in AROUND:
                    next_cells.append((y + up, z + south, x + east))
        cells = next_cells
    flat = nodes.reshape(-1)
    for plant in flooded:  # its place, over a byte for its node
        if not flat[plant >> 8]:
            flat[plant >> 8] = plant & 255
    return np.array(changed, np.int64).reshape(-1, 3)
