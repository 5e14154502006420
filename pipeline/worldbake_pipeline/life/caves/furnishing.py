"""Carved caves as voxel runs, with what their characters put on the floors, walls and ceilings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, borrowing, inlined
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.caves.carving import SIDES, Hollows
from worldbake_pipeline.life.caves.lattice import CHARACTERS
from worldbake_pipeline.life.caves.spans import BOTTOM, NEXT, TAG, TOP
from worldbake_pipeline.voxels.blocks import FALLING, SOURCE
from worldbake_pipeline.voxels.runs import HIGHEST, VoxelRuns, pack_run, unpack_runs


class Decoration(NamedTuple):
    """What a character adds. A share is of the columns, and that of spikes is for those in a clump."""

    lining: str = "air"  # the block of its floors, walls and ceilings
    spike: str = "air"  # the block that stands on its floors and hangs from its ceilings
    lower_tip: str = "air"
    upper_tip: str = "air"
    undergrowth: str = "air"
    lined: float = 0  # the noise under which it is lined: 0 is half of it, and 9 is all
    spiked: float = 0
    vines: float = 0
    lichen: float = 0.002
    overgrown: float = 0


FURNITURE = {
    "plain": Decoration(undergrowth="mushroom", overgrown=0.002),
    "rift": Decoration(lichen=0.004),
    "lava": Decoration("basalt", "basalt", lined=9, spiked=0.03, lichen=0),
    "crystal": Decoration(spike="crystal", spiked=0.1, lichen=0),
    "dripstone": Decoration("dripstone", "dripstone", "stalagmite", "stalactite", lined=0.1, spiked=0.3),
    "lush": Decoration("cave_moss", undergrowth="fern", lined=0.7, vines=0.04, lichen=0.012, overgrown=0.16),
}
LINING, SPIKE, LOWER_TIP, UPPER_TIP, UNDERGROWTH, LINED, SPIKED, VINES, LICHEN, OVERGROWN = range(10)
LOFTY = 13  # blocks: so tall a cave is lit by some vines and lichen, whatever its character
LOFTY_VINES, LOFTY_LICHEN = 0.007, 0.012
# The lists of runs, in the order in which they are painted. A lining may overlap air, which is painted over it.
LININGS, VOIDS, GROWTH = range(3)
RUNS_PER_SPAN = 6


@inlined
def _put(out: Array, counts: Array, part: int, x: int, z: int, bottom: int, top: int, block: int, level: int) -> None:
    """Add a run to one of the lists, unless it is empty."""
    out[part, counts[part]] = pack_run(x, z, bottom, top, block, level)
    counts[part] += bottom <= top


@inlined
def _is_wall(spans: Array, first: int, y: int) -> bool:
    """Whether no span in a column's list holds the height `y`."""
    at = first
    while at and not spans[at, BOTTOM] <= y <= spans[at, TOP]:
        at = spans[at, NEXT]
    return not at


@borrowing
def _furnish(
    hollows: tuple[Array, ...], ground: Array, furniture: Array, ids: Array, place: Array, results: tuple[Array, ...]
) -> None:
    """Fill `results`: the rows of runs, their counts, and a map that gets 1 where a cave breaks the surface.

    `ids` has the blocks of water, molten rock, vines and lichen. `place` holds the maps' x and z, a key, and the level
    of water that has left a source.
    """
    spans, air, fluids, pours, roofs, noise = hollows
    bottom: Any
    top: Any
    pour: Any
    (depth, width), (out, counts, mouths) = air.shape, results
    for z in range(depth):
        for x in range(width):
            following = air[z, x]
            if not following | fluids[z, x]:
                continue
            while following:
                at, following = following, spans[following, NEXT]
                bottom, top, pour = np.int64(spans[at, BOTTOM]), np.int64(spans[at, TOP]), np.int64(pours[at])
                _put(out, counts, VOIDS, x, z, bottom, top, 0, 0)
                if pour >= bottom:
                    _put(out, counts, VOIDS, x, z, bottom, pour - 1, ids[0], FALLING)
                    _put(out, counts, VOIDS, x, z, pour, pour, ids[0], place[3])
                mouths[z, x] |= top >= max(bottom, ground[z, x])
                if top < bottom or bottom > roofs[z, x]:
                    continue
                tag, is_roofed, room = spans[at, TAG], top <= roofs[z, x], min(top - max(bottom, pour + 1) + 1, 40)
                bits, patch = scramble(place[2] + bottom, x + place[0], z + place[1]), noise[0, z, x] + noise[1, z, x]
                draw, size, other = fraction(bits, 0), fraction(bits, 1), fraction(bits, 2)
                lining = int(furniture[tag, LINING])
                is_bare = (lining > 0) & (patch >= furniture[tag, LINED])
                if lining and not is_bare:
                    _put(out, counts, LININGS, x, z, max(bottom - 2, 1), bottom - 1, lining, 0)
                    _put(out, counts, LININGS, x, z, top + 1, top + 2 * is_roofed, lining, 0)
                    for south, east in SIDES:
                        row, column = min(max(z + south, 0), depth - 1), min(max(x + east, 0), width - 1)
                        if _is_wall(spans, air[row, column], (bottom + top) // 2):
                            _put(out, counts, LININGS, column, row, bottom, min(top, roofs[row, column]), lining, 0)
                if room < 4:
                    continue
                # Spikes grow in clumps, tallest in the middle. Each starts in the rock, so a low one shows as a spot.
                clump = min(max(-1.6 * noise[0, z, x] - 0.5 * noise[1, z, x], 0.2), 1.5)
                if draw < furniture[tag, SPIKED] * clump * clump:
                    spike, longest = int(furniture[tag, SPIKE]), clump * room / 4
                    down, up = int((0.3 + 0.7 * size) * longest), int(0.8 * other * other * longest)
                    upper_tip, lower_tip = int(furniture[tag, UPPER_TIP]), int(furniture[tag, LOWER_TIP])
                    if is_roofed:
                        _put(out, counts, VOIDS, x, z, top + 1 - down, top + 1, spike, 0)
                        _put(out, counts, GROWTH, x, z, top - down, top - down - (not upper_tip), upper_tip, 0)
                    if not pour and other > 0.4:
                        _put(out, counts, VOIDS, x, z, bottom - 1, bottom - 1 + up, spike, 0)
                        _put(out, counts, GROWTH, x, z, bottom + up, bottom + up - (not lower_tip), lower_tip, 0)
                    continue
                is_lofty = room >= LOFTY
                if is_roofed and ids[2] and 1 - draw < max(furniture[tag, VINES], LOFTY_VINES * is_lofty):
                    _put(out, counts, GROWTH, x, z, top - int(size * (room - 3) * 0.55), top, ids[2], 0)
                plant = int(furniture[tag, UNDERGROWTH]) if 1 - other < furniture[tag, OVERGROWN] and not is_bare else 0
                plant = ids[3] if other < max(furniture[tag, LICHEN], LOFTY_LICHEN * is_lofty) else plant
                if plant and not pour:
                    _put(out, counts, GROWTH, x, z, bottom, bottom, plant, 0)
            at = fluids[z, x]
            while at:
                _put(out, counts, VOIDS, x, z, spans[at, BOTTOM], spans[at, TOP], ids[spans[at, TAG]], SOURCE)
                at = spans[at, NEXT]


def furnish(
    hollows: Hollows, ground: Array, window: Window, seed: int, block_ids: Mapping[str, int], poured_level: int
) -> tuple[list[Array], VoxelRuns, Array]:
    """The runs of the caves' rock, air and fluids; those of their plants; and the layer `cave_mouth`."""
    rows = [[block_ids[part] if isinstance(part, str) else part for part in FURNITURE[name]] for name in CHARACTERS]
    ids = np.array([block_ids[name] for name in ("water", "molten", "glow_vine", "glow_lichen")])
    out, mouths = np.empty((3, RUNS_PER_SPAN * hollows.spans[0, 0] + 1), np.int64), np.zeros(window.shape, np.uint8)
    place = np.array([window.x, window.z, subkey(seed, "cave furniture") >> 1, poured_level])
    counts = np.zeros(len(out), np.int64)
    _furnish(tuple(hollows), ground, np.array(rows, np.float64), ids, place, (out, counts, mouths))
    linings, voids, growth = (runs[:count] for runs, count in zip(out, counts, strict=True))
    return [linings, voids], VoxelRuns(window, growth.copy()), mouths


def clear_of(plants: VoxelRuns, buildings: VoxelRuns) -> VoxelRuns:
    """The plants, less those that a building may cut, or part from their floor or ceiling."""
    if not len(plants.runs) or not len(buildings.runs):
        return plants
    (x, z, bottom, top), window = unpack_runs(buildings), plants.window
    lowest, highest = np.full(window.shape, HIGHEST, np.int16), np.full(window.shape, -2, np.int16)
    inside = window.holds(x, z)
    cells = z[inside] - window.z, x[inside] - window.x
    np.minimum.at(lowest, cells, bottom[inside].astype(np.int16))
    np.maximum.at(highest, cells, top[inside].astype(np.int16))
    x, z, bottom, top = unpack_runs(plants)
    cells = z - window.z, x - window.x
    return plants._replace(runs=plants.runs[(top + 1 < lowest[cells]) | (bottom - 1 > highest[cells])])
