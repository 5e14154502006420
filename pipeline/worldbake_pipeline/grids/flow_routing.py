"""D8 flow routing and flow accumulation: each cell's receiver, and the area that drains through it."""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.grids.bands import in_bands
from worldbake_pipeline.grids.heap import lowest, pop, push
from worldbake_pipeline.grids.randomness import scramble
from worldbake_pipeline.grids.sink_filling import fill


class Routing(NamedTuple):
    """Where each cell of a grid drains to. An outlet is its own receiver."""

    receivers: Array  # int32 [cells], flat: the index of the cell that each drains to
    order: Array  # int32: the flat index of every cell but the outlets, each before its receiver
    filled: Array  # float32 [z, x]: the heights, with every depression filled to the level at which it spills


@inlined
def _neighbours(width: int) -> tuple[int, int, int, int, int, int, int, int]:
    """Steps to the four side neighbours, then to the four corners."""
    return -1, 1, -width, width, -width - 1, -width + 1, width - 1, width + 1


@kernel
def _d8_receivers(
    filled: Array, outlets: Array, width: int, jitter: float, key: int, corner: int, across: int
) -> Array:
    """Int32 [cells], from flat arrays: each cell's steepest lower neighbour, or -1 on level ground.

    Outlets and border cells get themselves. Each slope is first multiplied by a random weight from 1 to 1 + `jitter`. A
    weight follows its cell's index in a larger grid, `across` cells wide, where the first cell's is `corner`. A row
    takes one direction at a time, which vectorises.
    """
    receivers, steps = np.arange(filled.size, dtype=np.int32), _neighbours(width)
    spread, inner = np.float32(jitter / 255), max(width - 2, 0)
    bits, steepest = np.zeros((2, inner), np.uint32), np.empty(inner, np.float32)
    for first in range(width + 1, filled.size - width, width):
        row, here, drains = receivers[first:], filled[first:], outlets[first:]
        first_index = corner + first // width * across + 1
        for x in range(inner if jitter else 0):
            hashed = scramble(key, first_index + x, 0)
            bits[0, x], bits[1, x] = hashed, hashed >> np.uint64(32)
        for x in range(inner):
            row[x], steepest[x] = (first + x if drains[x] else -1), (np.inf if drains[x] else 0)
        for index in range(8):
            start, word, shift = first + steps[index], bits[index // 4], np.uint32(8 * (index % 4))
            there, per_step = filled[start:], np.float32(1 if index < 4 else 0.70710678)
            for x in range(inner):
                weight = np.float32(1) + spread * np.float32(np.int32((word[x] >> shift) & 255))
                slope, best = (here[x] - there[x]) * per_step * weight, steepest[x]
                row[x] = np.int32(start + x) if slope > best else row[x]
                steepest[x] = slope if slope > best else best
    return receivers


@kernel
def _resolve_flats(receivers: Array, filled: Array, guide: Array, width: int) -> None:
    """In place, give a receiver to each cell of a flat, which `_d8_receivers` left at -1. Arrays are flat.

    Drainage grows into a level area from its exits. `guide` is the unfilled heights, and its lowest cells are taken
    first, so that streams follow the buried bed. Taking one level at a time keeps the heap small and its cells in
    cache.
    """
    count, steps = filled.size, _neighbours(width)
    by_level, exits, waiting = np.empty(count + 1, np.int64), np.zeros(count, np.bool_), 0
    for cell in range(count):
        if receivers[cell] < 0:
            signs = -1
            for step in steps:
                signs &= receivers[np.uint64(cell + step)]
            if signs < 0:  # inside the flat, not at its edge
                continue
            for step in steps:
                other = cell + step
                if receivers[other] >= 0 and filled[other] == filled[cell] and not exits[other]:
                    exits[other] = True
                    waiting = push(by_level, waiting, filled[other], other)
    heap = np.empty(count + 1, np.int64)
    while waiting:
        level, size = filled[lowest(by_level)], 0
        while waiting and filled[lowest(by_level)] == level:
            cell, waiting = pop(by_level, waiting)
            size = push(heap, size, guide[cell], cell)
        while size:
            cell, size = pop(heap, size)
            for step in steps:
                near = np.uint64(cell + step)
                if near < np.uint64(count) and receivers[near] < 0 and filled[near] == level:
                    receivers[near] = cell
                    size = push(heap, size, guide[near], cell + step)


@kernel
def downstream_order(receivers: Array) -> Array:
    """The int32 indices of the nodes that are not their own receiver, each before its receiver."""
    donors = np.zeros(receivers.size, np.int32)
    for receiver in receivers:
        donors[np.uint32(receiver)] += 1
    order, length = np.empty(receivers.size, np.int32), np.uint64(0)
    for start in range(receivers.size):
        node = np.uint32(start)
        while donors[node] == 0:  # an outlet is its own donor, and so is never taken
            order[length], donors[node] = node, -1
            length += np.uint64(1)
            node = np.uint32(receivers[node])
            donors[node] -= 1
    return order[:length]


@kernel
def accumulate(receivers: Array, order: Array, inflow: Array) -> Array:
    """Each node's own inflow plus all that drains into it: a new [nodes] array of `inflow`'s type."""
    total = inflow.copy()
    for index in range(order.size):
        node = np.uint32(order[index])
        total[np.uint32(receivers[node])] += total[node]
    return total


@kernel
def main_donors(receivers: Array, drained: Array) -> Array:
    """Int32 [nodes]: the donor that brings each node the most water, or the node itself at a source."""
    donors = np.arange(receivers.size).astype(np.int32)
    for node in range(receivers.size):
        below = receivers[node]
        if below != node and (donors[below] == below or drained[node] > drained[donors[below]]):
            donors[below] = node
    return donors


@kernel
def split_by_outlet(receivers: Array, order: Array, parts: int) -> tuple[Array, Array]:
    """`order` in up to 256 parts that drain apart, by where their outlets lie; and the bounds of those parts."""
    part, bounds = np.empty(receivers.size, np.uint8), np.zeros(parts + 1, np.int64)
    share = -(-receivers.size // parts)
    for number in range(parts):
        part[number * share : (number + 1) * share] = number
    for index in range(order.size - 1, -1, -1):
        node = np.uint32(order[index])
        part[node] = part[np.uint32(receivers[node])]
        bounds[part[node] + 1] += 1
    ends, out = np.empty(parts, np.int64), np.empty_like(order)
    for number in range(parts):
        ends[number] = bounds[number]
        bounds[number + 1] += bounds[number]
    for node in order:
        number = part[np.uint32(node)]
        out[np.uint64(ends[number])] = node
        ends[number] += 1
    return out, bounds


def find_outlets(receivers: Array) -> Array:
    """Each node's outlet, by pointer jumping. A node that leads into a cycle gets a node of that cycle."""
    outlets = receivers
    for _ in range(receivers.size.bit_length()):
        if np.array_equal(further := outlets[outlets], outlets):
            break
        outlets = further
    return outlets


def flow_path(receivers: Array, start: int, max_length: int) -> list[int]:
    """The nodes from `start` downstream, as far as its outlet or `max_length` nodes."""
    path = [start]
    while len(path) < max_length and receivers[path[-1]] != path[-1]:
        path.append(int(receivers[path[-1]]))
    return path


def border(shape: tuple[int, ...]) -> Array:
    """True on a grid's outermost cells."""
    mask = np.ones(shape, np.bool_)
    mask[1:-1, 1:-1] = False
    return mask


def components_with(mask: Array, cells: Array) -> Array:
    """The parts of a bool [z, x] mask, connected through side neighbours, that hold any of the bool `cells`."""
    labels, count = scipy.ndimage.label(mask)
    chosen = np.zeros(count + 1, np.bool_)
    chosen[labels[cells & mask]] = True
    return chosen[labels]


def joined_to_border(mask: Array) -> Array:
    return components_with(mask, border(mask.shape))


def route(
    heights: Array, outlets: Array, jitter: float = 0.0, key: int = 0, within: tuple[int, int, int] | None = None
) -> Routing:
    """Give every cell a receiver among its eight neighbours (D8), on the depression-filled surface.

    `heights` is [z, x] and `outlets` bool [z, x]. The border's cells are outlets too. With `jitter`, each slope is
    weighted at random by 1 to 1 + `jitter`, which keeps streams off the grid's directions. If the grid is a
    window of a larger one, `within` is its x and z there and that one's width, so that windows agree on the weights.
    """
    width, filled = heights.shape[1], fill(heights, outlets)
    x, z, across = within or (0, 0, width)

    def steepest(rows: slice) -> Array:
        corner = (z + rows.start) * across + x
        found = _d8_receivers(filled[rows].ravel(), outlets[rows].ravel(), width, jitter, key, corner, across)
        if rows.start:
            found += np.int32(rows.start * width) & ~(found >> 31)  # −1 stays
        return found.reshape(-1, width)

    receivers = in_bands(steepest, filled.shape, reach=1).ravel()
    _resolve_flats(receivers, filled.ravel(), heights.ravel(), width)
    return Routing(receivers, downstream_order(receivers), filled)


def drained_cells(flow: Routing) -> Array:
    """How many cells drain through each cell, itself included, as a flat float32 array."""
    return accumulate(flow.receivers, flow.order, np.ones(flow.receivers.size, np.float32))
