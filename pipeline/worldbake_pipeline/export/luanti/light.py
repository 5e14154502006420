"""Luanti's light, which a server does not compute when it loads a block.

Sunlight, 15, falls undimmed through air and clear nodes. Leaves and liquids stop it, and from there on light
loses 1 for each node that it crosses. param1 holds the day's light in its low four bits, and the night's above.

Kernels take a box as [y, z·width + x], and light with one more level, which is dark, both below and above.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.luanti.nodes import Nodes

SUN = 15
RUN = 256  # nodes that are lit together. A box is whole mapblocks, so each level is a whole number of runs.
DARK, ONE = np.uint8(0), np.uint8(1)


@kernel
def _sunlight(nodes: Array, first_shady: int, first_opaque: int, light: Array) -> None:
    """Fill `light` with direct sunlight from above."""
    shady, opaque, above = np.uint8(first_shady), np.uint8(first_opaque), np.full(nodes.shape[1], SUN, np.uint8)
    for y in range(len(nodes) - 1, -1, -1):
        level, out = nodes[y].reshape(-1), light[y + 1].reshape(-1)  # without the reshape, LLVM does not vectorise
        for place in range(level.size):
            node, falling = level[place], above[place]
            loss = np.uint8((falling != SUN) | (node >= shady))
            out[place] = above[place] = np.uint8(np.uint8(max(falling, loss) - loss) * np.uint8(node < opaque))


@kernel
def _propagate_light(nodes: Array, light: Array, width: int, first_opaque: int) -> None:
    """In place, raise each node that is not opaque to 1 less than its brightest neighbour, until none changes.

    A run is lit in a few vector steps, and again only after a change in it or beside it. The ends of neighbouring rows
    count as neighbours, which spoils only the margin.
    """
    area, solids, flat = nodes.shape[1], nodes.reshape(-1), light.reshape(-1)
    stale, lit, opaque = np.ones(flat.size // RUN, np.bool_), np.empty(RUN, np.uint8), np.uint8(first_opaque)
    east, south, up, any_changed = np.uint64(1), np.uint64(width), np.uint64(area), True
    while any_changed:
        any_changed = False
        for run in range(area // RUN, len(stale) - area // RUN):
            if not stale[run]:
                continue
            first, stale[run], change = np.uint64(run * RUN), False, DARK
            for step in range(np.uint64(RUN)):
                at = first + step
                across, along = max(flat[at - east], flat[at + east]), max(flat[at - south], flat[at + south])
                best = max(max(across, along), max(max(flat[at - up], flat[at + up]), ONE))
                offered = np.uint8(best - ONE) if solids[at - up] < opaque else DARK
                lit[step] = max(offered, flat[at])
                change = max(change, np.uint8(lit[step] - flat[at]))
            if not change:
                continue
            for step in range(np.uint64(RUN)):
                flat[first + step] = lit[step]
            any_changed = stale[run] = True
            for offset in (-area, -width, -1, 1, width, area):
                stale[(run * RUN + offset) // RUN] = stale[(run * RUN + offset + RUN - 1) // RUN] = True


@kernel
def _top_level(nodes: Array, source: int) -> int:
    """The highest level that holds a liquid's source or its flowing node, or -1."""
    first = np.uint8(source)
    for y in range(len(nodes) - 1, -1, -1):
        level, nearest = nodes[y], np.uint8(255)
        for place in range(level.size):
            nearest = min(nearest, np.uint8(level[place] - first))
        if nearest < 2:
            return y
    return -1


@kernel
def _find_nodes(nodes: Array, first: int, last: int) -> Array:
    """The indexes in a flat box of the nodes from `first` to `last`, which are rare."""
    low, span, found = np.uint8(first), np.uint8(last - first), [0][:0]
    for start in range(0, nodes.size, RUN):
        run, nearest = nodes[start : start + RUN], np.uint8(255)
        for step in range(run.size):
            nearest = min(nearest, np.uint8(run[step] - low))
        for step in range(run.size if nearest <= span else 0):
            if np.uint8(run[step] - low) <= span:
                found.append(start + step)
    return np.array(found, np.int64)


def find_nodes(box: Array, wanted: Array) -> Array:
    """The flat indexes in a box of some rare nodes: those whose entry in a table is not 0."""
    numbers, flat = np.flatnonzero(wanted), box.reshape(-1)
    cells = _find_nodes(flat, numbers[0], numbers[-1]) if len(numbers) else numbers
    return cells[wanted[flat[cells]] > 0]


def _lamps(levels: Array, nodes: Nodes) -> tuple[Array, Array]:
    """The flat indexes of a box's nodes that give light and are no liquid, and their light."""
    cells = find_nodes(levels, nodes.light)
    return cells, nodes.light[levels.reshape(-1)[cells]]


def _top_lit(levels: Array, glowing: list[tuple[int, int, int]], lamps: tuple[Array, Array]) -> int:
    """The level from which nothing in a box gives any light, or 0."""
    by_lamps = int((lamps[0] // levels.shape[1] + lamps[1]).max(initial=0))
    return max([by_lamps, *(top + light for _, light, top in glowing)])


def _glowing(levels: Array, nodes: Nodes) -> list[tuple[int, int, int]]:
    """For each liquid in a box that gives light: its source node, its light and its highest level."""
    sources = zip(range(nodes.first_liquid, nodes.first_opaque, 2), nodes.liquids[:, 2].tolist(), strict=True)
    return [(node, light, top) for node, light in sources if light and (top := _top_level(levels, node)) >= 0]


def glow_above(box: Array, nodes: Nodes) -> int:
    """How many levels over a box its liquids and lamps light up."""
    levels = box[-SUN:].reshape(-1, box[0].size)
    return max(_top_lit(levels, _glowing(levels, nodes), _lamps(levels, nodes)) - len(levels), 0)


def light_box(box: Array, nodes: Nodes, glow: Array | None = None) -> Array:
    """Uint8 [y, z, x]: param1 for a box under open sky. It is exact only 15 nodes or more inside the box's sides.

    `glow` is the light that each node gives, if any does that `nodes` does not know.
    """
    levels, width = box.reshape(len(box), -1), box.shape[2]
    day = np.empty((len(box) + 2, levels.shape[1]), np.uint8)
    day[0] = day[-1] = DARK
    _sunlight(levels, nodes.first_shady, nodes.first_opaque, day)
    _propagate_light(levels, day, width, nodes.first_opaque)
    glowing, lamps = _glowing(levels, nodes), _lamps(levels, nodes)
    if len(reached := levels[: _top_lit(levels, glowing, lamps)] if glow is None else levels):
        night = np.zeros((len(reached) + 2, levels.shape[1]), np.uint8)
        if glow is not None:
            night[1:-1] = glow.reshape(levels.shape)
        night[1:].reshape(-1)[lamps[0]] = lamps[1]
        for node, light, top in glowing:
            seeds, holds = night[1 : top + 2], levels[: top + 1] - np.uint8(node) < 2
            np.maximum(seeds, holds.view(np.uint8) * np.uint8(light), out=seeds)
        _propagate_light(reached, night, width, nodes.first_opaque)
        both = np.maximum(day[: len(night)], night, out=day[: len(night)])
        night *= 16  # into the high four bits
        both |= night
    return day[1:-1].reshape(box.shape)
