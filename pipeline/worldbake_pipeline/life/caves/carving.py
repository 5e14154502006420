"""Cutting a plan's pieces out of the real ground, and sealing their fluids.

Water is at rest by construction, wherever tunnels cross. Rock is left under every source, and beside it unless the
next column holds water too. If that water is lower, the source pours onto it, and water that lands on water spreads
no further.
"""

from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, borrowing, inlined, kernel
from worldbake_pipeline.grids.focal import focal_min
from worldbake_pipeline.grids.noise import add_octave
from worldbake_pipeline.grids.randomness import fraction, scramble, subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.caves.lattice import LAVA
from worldbake_pipeline.life.caves.passages import FORM, MOLTEN_POOL, OPENING, POOL, STREAM, VAULT, piece_bounds
from worldbake_pipeline.life.caves.spans import BOTTOM, NEXT, TAG, TOP, cut_span, merge_span, put_span
from worldbake_pipeline.voxels.scale import Scale

# Blocks of roof, which is thicker under a shore since sand falls in a game; and the cells between a cave and water.
ROOF, SANDY_ROOF, FROM_WATER = 6, 10, 3
CAVE_REACH = FROM_WATER + 3  # and one each for the roof around a pool, for its rim, and for the lining of a wall
BED, HEADROOM = 2, 4  # blocks of rock under a fluid, and the least of air over it
PILLAR_SPACING, PILLAR_RADIUS = 21, 6.5  # cells
WAVELENGTHS = 7, 23  # cells, of the noise in the walls
SIDES = ((0, -1), (0, 1), (-1, 0), (1, 0))


class Hollows(NamedTuple):
    """Caves as spans; see `spans.py`. The tag of air is its character, and that of a fluid is 1 if it is molten."""

    spans: Array
    air: Array  # the heads of the spans of air
    fluids: Array  # and of the sources
    pours: Array  # int16, for each span of air: 0 over rock, −1 over molten, or the y up to which water pours in
    roofs: Array  # int16 [z, x]: the highest y that has its full roof
    noise: Array  # float32 [2, z, x]: fine, and broad


@kernel
def _pinch(key: int, x: int, z: int) -> float:
    """From 0 to 1: how far floor and ceiling draw together toward a pillar. The weaker ones do not meet."""
    bits, play = scramble(key, x // PILLAR_SPACING, z // PILLAR_SPACING), PILLAR_SPACING - 2 * PILLAR_RADIUS
    east = x % PILLAR_SPACING - PILLAR_RADIUS - play * fraction(bits, 0)
    south = z % PILLAR_SPACING - PILLAR_RADIUS - play * fraction(bits, 1)
    near = max(1 - np.sqrt(east * east + south * south) / PILLAR_RADIUS, 0.0)
    return float(near * near * 1.35 * fraction(bits, 2))


@inlined
def _rival(spans: Array, first: int, bottom: int, top: int) -> int:
    """The fluid in a column's list that leaves no room for a bed between itself and a new one, or 0."""
    at = first
    while at and not (bottom - BED - 1 <= spans[at, TOP] and spans[at, BOTTOM] - BED - 1 <= top):
        at = spans[at, NEXT]
    return at


@borrowing
def _carve(
    pieces: Array, boxes: Array, ceilings: Array, noise: Array, place: tuple[int, ...], spans: Array, heads: Array
) -> None:
    """Add the pieces to `heads`, [2, z, x]: of air, then of fluids. `boxes` has each one's cells, within the maps.

    `ceilings` is [3, z, x]: the highest y of air with a roof, of an opening, and of a fluid. `place` holds the maps' x
    and z, the pillars' key, and the sea's level, at which no cave's own water lies: exports take that for the sea's.
    """
    (x0, z0, key, sea_level), air, fluids = place, heads[0], heads[1]
    for index in range(len(pieces)):
        x1, z1, y1, r1, h1, x2, z2, y2, r2, h2, kind, tag = pieces[index]
        form, character, run_x, run_z = int(kind), int(tag), x2 - x1, z2 - z1
        per_run, ceiling = 1 / max(run_x * run_x + run_z * run_z, 1e-9), ceilings[int(form == OPENING)]
        roughness, swell = 0.3 if character == LAVA else 1.0, min(max(r1 - 6, 0.0) / 10, 1.0)
        for z in range(boxes[index, 1], boxes[index, 3]):
            for x in range(boxes[index, 0], boxes[index, 2]):
                along = ((x + x0 - x1) * run_x + (z + z0 - z1) * run_z) * per_run
                t = min(max(along, 0.0), 1.0)
                dist2 = (x + x0 - x1 - t * run_x) ** 2 + (z + z0 - z1 - t * run_z) ** 2
                if dist2 > (1.3 * (r1 + t * (r2 - r1))) ** 2:  # the noise cannot widen it so far
                    continue
                fine = roughness * min(max(noise[0, z, x], -1.0), 1.0)
                broad = swell * min(max(noise[1, z, x], -1.0), 1.0)
                radius = (r1 + t * (r2 - r1)) * (1.04 + 0.24 * fine * (1 - 0.75 * swell) + 0.18 * broad)
                if form >= POOL:  # bays and points
                    radius *= 0.84 + 0.16 * max(min(2 * (fine + broad), 1.0), -1.0)
                if dist2 >= radius * radius or (form == STREAM and along > 1):
                    continue
                dist2, height = dist2 / (radius * radius), h1 + t * (h2 - h1)
                if form >= STREAM:
                    level = int(y1 + t * (y2 - y1) + 0.5)
                    level -= level == sea_level
                    if level > ceilings[2, z, x]:
                        continue
                    bed = max(level - int(height * (1 - dist2) * 0.99), sea_level + 1 if level > sea_level else 2)
                    rival = _rival(spans, fluids[z, x], bed, level)
                    if not rival or level + bed < spans[rival, TOP] + spans[rival, BOTTOM]:  # the lower one stays
                        put_span(spans, fluids, z, x, rival, bed, level, int(form == MOLTEN_POOL))
                    bottom, top = level + 1, level + HEADROOM + 2 * (form >= POOL)
                else:
                    # The floor keeps its slope past a piece's end, or each joint would be a step.
                    floor, pinch = y1 + along * (y2 - y1), _pinch(key, x + x0, z + z0) if form == VAULT else 0.0
                    vault = height * (np.sqrt(1 - 0.8 * dist2) - pinch + 0.1 * broad) + (0.7 + swell) * fine
                    rise = dist2 * dist2 * (1 + 3 * swell) + dist2 * 2 * broad + 0.8 * height * pinch
                    bottom, top = max(int(floor + 0.5 + rise), 2), int(floor + vault - 0.5)
                highest: Any = min(top, np.int64(ceiling[z, x]))
                if bottom <= highest:
                    merge_span(spans, air, z, x, bottom, highest, character)


@kernel
def _seal(spans: Array, air: Array, fluids: Array, cells: Array, may_pour: bool, pours: Array) -> None:
    """Take from the air the fluids of the flat `cells`, their beds and their rims, and fill in `Hollows.pours`."""
    depth, width = air.shape
    for cell in cells:
        z, x = divmod(cell, width)
        for marking in (False, True):
            fluid = fluids[z, x]
            while fluid:
                at, top = air[z, x], spans[fluid, TOP]
                while at:
                    if not marking:
                        cut_span(spans, air, z, x, at, spans[fluid, BOTTOM] - BED, top)
                    elif spans[at, BOTTOM] == top + 1:
                        pours[at] = -1 if spans[fluid, TAG] else top
                    at = spans[at, NEXT]
                fluid = spans[fluid, NEXT]
    for cell in cells:
        fluid = fluids[cell // width, cell % width]
        while fluid:
            bottom, top, runs_on = spans[fluid, BOTTOM], spans[fluid, TOP], may_pour and not spans[fluid, TAG]
            for south, east in SIDES:
                z, x = cell // width + south, cell % width + east
                at = air[z, x] if 0 <= z < depth and 0 <= x < width else 0
                while at:
                    if spans[at, BOTTOM] <= top and bottom <= spans[at, TOP]:
                        if runs_on and pours[at] > 0:
                            pours[at] = max(pours[at], min(top, spans[at, TOP]))
                        else:
                            cut_span(spans, air, z, x, at, bottom - 1, top)
                    at = spans[at, NEXT]
            fluid = spans[fluid, NEXT]


def cave_ceilings(ground: Array, guarded: Array, scale: Scale) -> Array:
    """Int16 [3, z, x]: the highest y of air with a roof, of an opening, and of a fluid.

    Caves keep their roof under the `guarded` columns and beside them.
    """
    roofs, openings, fluids = ceilings = np.empty((3, *ground.shape), np.int16)
    roofed = ground - ROOF - (ground <= scale.sea_level + 2) * np.int16(SANDY_ROOF - ROOF)
    clear = focal_min(roofed + ~guarded * np.int16(2 * scale.voxel_height), FROM_WATER)
    np.minimum(ground, clear, out=openings)
    np.subtract(focal_min(np.minimum(roofed, clear, out=roofs), 1), 1, out=fluids)
    return ceilings


def carve(pieces: Array, ceilings: Array, window: Window, seed: int, sea_level: int, may_pour: bool) -> Hollows:
    """Without `may_pour`, a rim dams each step of a stream, and no water flows."""
    noise = np.zeros((len(WAVELENGTHS), *window.shape), np.float32)
    for plane, size in zip(noise, WAVELENGTHS if len(pieces) else (), strict=False):
        add_octave(plane, window.x, window.z, 1 / size, 1.0, subkey(seed, f"cave walls {size}"), False, True)
    low, high = ((corner - window[:2]).clip(0, window[2:]).astype(np.int64) for corner in piece_bounds(pieces))
    # A cell of fluid may add itself and its air, and split the air of five columns. Unused rows cost no memory.
    rows = 1 + int(((high - low).prod(axis=1) * np.where(pieces[:, FORM] >= STREAM, 7, 1)).sum())
    spans, heads = np.empty((rows, 4), np.int32), np.zeros((2, *window.shape), np.int32)
    spans[0] = 0
    place, pours = (window.x, window.z, subkey(seed, "pillars"), sea_level), np.zeros(rows, np.int16)
    _carve(pieces, np.hstack([low, high]), ceilings, noise, place, spans, heads)
    _seal(spans, heads[0], heads[1], np.flatnonzero(heads[1] != 0), may_pour, pours)
    return Hollows(spans, heads[0], heads[1], pours, ceilings[0], noise)
