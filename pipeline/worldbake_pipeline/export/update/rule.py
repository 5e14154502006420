"""The merge rule, on boxes. It serves both a saved world and a running game.

A player's change keeps a margin around it. One that is near the surface or over it also holds the old ground under it,
and the new ground slopes to meet that. The next base is this land without the changes, and not the merged box, so a
later merge finds the same changes: none is forgotten, and no margin grows.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.export.update.blending import BLEND, GroundLevels, blend_offsets, find_surface, shift_ground
from worldbake_pipeline.export.update.changes import BUILT, DUG, cells_of, find_changes, surround
from worldbake_pipeline.export.update.palette import (
    AIR,
    BARRIER,
    FLOW,
    LEAVES,
    MADE,
    PLANT,
    SOURCE,
    UNKNOWN,
    StatePalette,
)
from worldbake_pipeline.export.update.trees import CROWN, INSIDE, OUTSIDE, rooted
from worldbake_pipeline.grids.focal import focal_any

MARGIN = 3  # blocks around a change that stay as they are
YARD = 8  # blocks around a build in which creatures are its own, and a reset restores nothing
REACH = YARD + MARGIN + BLEND + 2 * CROWN + 1  # the result is exact this far inside a box's sides
OUTFLOWS = ((0, -1, 0), (0, 0, 1), (0, 1, 0), (0, 0, -1), (-1, 0, 0))


class Merged(NamedTuple):
    merged: Array  # what the game should hold
    base: Array  # for the next merge
    # The rest are bool [y, z, x].
    built: Array  # with the anchors
    dug: Array  # and not restored
    kept: Array  # those, what is unreadable, and their margin
    conflicts: Array  # where the new land differs, and gave way


@kernel
def _guess_base(base: Array, played: Array, kinds: Array, air: int) -> Array:
    """Where we never wrote, take all but man-made blocks for the game's own land."""
    guessed = base.copy().reshape(-1)
    for place, state in enumerate(played.reshape(-1)):
        if guessed[place] == UNKNOWN:
            guessed[place] = air if kinds[state] == MADE else state
    return guessed.reshape(base.shape)


def _around(cells: Array, radius: int, shape: tuple[int, ...]) -> Array:
    mask = np.zeros(shape, np.bool_)
    surround(cells, radius, mask)
    return mask


def _footprint(cells: Array, grounded: Array) -> Array:
    """Bool [z, x]: the columns within `MARGIN` of some cells. It stops at the old edge's wall or void."""
    columns = np.zeros(grounded.shape, np.bool_)
    columns[cells[:, 1], cells[:, 2]] = True
    for _ in range(MARGIN):
        columns = focal_any(columns & grounded, 1)
    return columns & grounded


def _shape_land(
    base: Array, new: Array, old: GroundLevels, surface: GroundLevels, held: Array, palette: StatePalette
) -> Array:
    """The new land with the base's ground and trees in the `held` columns, and a slope around them."""
    land, kinds, air = new.copy(), palette.kinds, palette.air
    offsets = blend_offsets(old, surface, held)
    new_trees, old_trees = rooted(new, kinds, held | (offsets != 0)), rooted(base, kinds, held)
    land[new_trees == INSIDE] = air
    shift_ground(land, surface.ground, offsets, kinds, air, palette.rock)
    land[:, held] = np.where(old_trees[:, held] == OUTSIDE, air, base[:, held])
    for trees, box in (((new_trees == OUTSIDE) & held, new), (old_trees == INSIDE, base)):
        cells = np.flatnonzero(trees)
        cells = cells[kinds[land.flat[cells]] <= PLANT]
        land.flat[cells] = box.flat[cells]
    return land


@kernel
def _combine(boxes: tuple[Array, ...], kept: Array, restored: Array, kinds: Array, blocks: Array, out: Array) -> None:
    """Fill `out`, and put the base back in the kept cells of the land. `boxes` are the base, played, new and land.

    Drift stays wherever the land does. Plants and liquids that the game added need their whole column to stay.
    """
    base, played, new, land = boxes
    tall, depth, width = base.shape
    changed = np.zeros((depth, width), np.bool_)
    for y in range(tall):
        for z in range(depth):
            for x in range(width):
                was, now = base[y, z, x], played[y, z, x]
                if kinds[now] == BARRIER and new[y, z, x] != UNKNOWN:  # no build keeps a wall
                    kept[y, z, x] = False
                    land[y, z, x] = new[y, z, x]
                elif kept[y, z, x] or new[y, z, x] == UNKNOWN:
                    land[y, z, x] = was
                elif blocks[land[y, z, x]] != blocks[was] and max(kinds[was], kinds[land[y, z, x]]) > FLOW:
                    changed[z, x] = True
    for y in range(tall):
        for z in range(depth):
            for x in range(width):
                was, now, wanted = base[y, z, x], played[y, z, x], land[y, z, x]
                out[y, z, x] = now
                if wanted == now or kept[y, z, x] or new[y, z, x] == UNKNOWN:
                    continue
                loose = kinds[now] <= SOURCE and blocks[now] != blocks[was]
                regrows = restored[y, z, x] and (kinds[was] == PLANT or kinds[was] > SOURCE)
                uprooted = changed[z, x] and kinds[now] != AIR
                if blocks[wanted] != blocks[was] or kinds[now] == BARRIER or (loose and (regrows or uprooted)):
                    out[y, z, x] = wanted


@inlined
def _spills(box: Array, kinds: Array, cell: tuple[int, int, int], into: tuple[int, int, int]) -> bool:
    liquid, beside = kinds[box[cell]], kinds[box[into]]
    return bool((liquid == SOURCE or liquid == FLOW) and (beside == AIR or FLOW <= beside <= PLANT))


@kernel
def _leaks(merged: Array, played: Array, new: Array, kept: Array, kinds: Array) -> Array:
    """The flat indexes of the cells to fill, so that no source spills anew and no liquid enters what is kept."""
    tall, depth, width = merged.shape
    dams = [0][:0]
    for y in range(1, tall):
        for z in range(1, depth - 1):
            for x in range(1, width - 1):
                cell = y, z, x
                if kinds[merged[cell]] != SOURCE and kinds[merged[cell]] != FLOW:
                    continue
                for up, south, east in OUTFLOWS:
                    into = y + up, z + south, x + east
                    if not _spills(merged, kinds, cell, into) or _spills(played, kinds, cell, into):
                        continue
                    if kept[into]:
                        dams.append((y * depth + z) * width + x)
                    elif kinds[merged[cell]] == SOURCE and new[into] and not _spills(new, kinds, cell, into):
                        dams.append((into[0] * depth + into[1]) * width + into[2])
    return np.array(dams, np.int64)


def _conflicts(base: Array, new: Array, stays: Array, palette: StatePalette) -> Array:
    conflicts, cells = np.zeros(base.shape, np.bool_), np.flatnonzero(stays & (base != new))
    was, wanted = base.flat[cells], new.flat[cells]
    kind = np.maximum(palette.kinds[was], palette.kinds[wanted])
    matters = (kind >= SOURCE) & (kind != LEAVES) & (was != UNKNOWN) & (wanted != UNKNOWN)
    conflicts.flat[cells] = matters & (palette.families[was] != palette.families[wanted])
    return conflicts


def merge(
    base: Array,
    played: Array,
    new: Array,
    palette: StatePalette,
    anchors: Array | None = None,
    reset: bool = False,
    creatures: Array | None = None,
    settled: Array | None = None,
) -> Merged:
    """Merge three contiguous boxes of one shape.

    `UNKNOWN` is a cell that we never wrote in `base`, an unreadable one in `played`, and one to leave alone in `new`.
    The bool boxes `anchors` and `creatures` mark what the blocks do not show: an anchor, such as a chest's contents or
    a player, counts as built, and a creature does so near a build. The bool [z, x] columns `settled` stay whole.
    With `reset`, what is dug or felled is restored, except near a build.
    """
    if not base.shape == played.shape == new.shape:
        raise ValueError(f"boxes of {base.shape}, {played.shape} and {new.shape} cannot be merged")
    shape, kinds, recorded = base.shape, palette.kinds, base
    base = _guess_base(recorded, played, kinds, palette.air)
    changes = find_changes(base, played, palette)
    if anchors is not None:
        changes[anchors] = BUILT
    changes[new == UNKNOWN] = 0
    yards = _around(cells_of(changes == BUILT), YARD, shape)
    if creatures is not None:
        changes[creatures & yards] = BUILT
    if reset:
        changes[(changes == DUG) & ~yards] = 0

    cells, held, land = cells_of(changes), np.zeros(shape[1:], np.bool_), new.copy()
    kept, restored = np.zeros(shape, np.bool_), np.zeros(shape, np.bool_)
    if len(cells) or reset or settled is not None:
        old, surface = find_surface(base, palette), find_surface(new, palette)
        (y, z, x), grounded = cells.T, old.ground >= 0
        kept = _around(cells[grounded[z, x]], MARGIN, shape) & _footprint(cells, grounded)
        surround(cells[~grounded[z, x]], MARGIN, kept)
        held = _footprint(cells[y >= np.minimum(old.ground, surface.ground)[z, x] - MARGIN], grounded)
        if settled is not None:
            held |= settled & grounded
            kept |= settled & grounded
        if held.any():
            land = _shape_land(base, new, old, surface, held, palette)
        if reset:
            trees = rooted(base, kinds, np.take_along_axis(yards, old.ground.clip(0)[None], 0)[0])
            restored = (trees == OUTSIDE) | (~yards & (trees != INSIDE))

    merged = np.empty_like(base)
    _combine((base, played, new, land), kept, restored, kinds, palette.blocks, merged)
    dams = _leaks(merged, played, new, kept, kinds)
    merged.flat[dams] = land.flat[dams] = palette.rock
    land[(recorded == UNKNOWN) & (kept | (new == UNKNOWN))] = UNKNOWN
    return Merged(merged, land, changes == BUILT, changes == DUG, kept, _conflicts(recorded, new, kept | held, palette))
