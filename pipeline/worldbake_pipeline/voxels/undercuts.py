"""Cutting cliffs back: notches in the soft beds under hard ones, sea caves and arches.

A cut takes one span of blocks from a column. Where that would leave less than a roof, the column is lowered to the
cut's floor. So `height` stays the top surface, and only the overhangs are left to the voxels.

Cuts are an int32 array [cut, 5]: x and z in the world, the y of the floor's block, that of the highest block removed,
and whether the sea fills it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.focal import focal_any, focal_max
from worldbake_pipeline.grids.noise import add_octave
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.hydrology.shores import BANK_REACH
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, SEA
from worldbake_pipeline.voxels.beds import BedTable
from worldbake_pipeline.voxels.blocks import SOURCE
from worldbake_pipeline.voxels.rock import Rock
from worldbake_pipeline.voxels.runs import pack_runs
from worldbake_pipeline.voxels.scale import Scale
from worldbake_pipeline.voxels.sea_caves import SEA_CAVE_DEPTH, SeaCave

X, Z, FLOOR, CEILING, FLOODED = range(5)
NO_CUTS = np.empty((0, 5), np.int32)
THINNEST_ROOF, TALLEST_NOTCH = 2, 5  # blocks
# A notch needs ground this many blocks over the hard bed's base, within this many cells.
CLIFF_HEIGHT, CLIFF_REACH = 5, 4
# In cells: the furthest that a notch is cut back, and that the roof of a notch and of a sea cave lie from a support.
DEEPEST_NOTCH, NOTCH_SPAN, ARCH_SPAN = 7, 5, 10
UNDERCUT_REACH = CLIFF_REACH + DEEPEST_NOTCH + NOTCH_SPAN
# Notches lie where noise of these wavelengths, in cells, passes a threshold. It rises from the sea's level to the
# world's top, so a fifth of the lowest cliffs have them, and hardly any peak. More would read as contour lines.
WAVELENGTHS, LOWEST_THRESHOLD, HIGHEST_THRESHOLD = (31, 150), 0.45, 1.8
SKY = 4096
SIDES = ((0, -1), (0, 1), (-1, 0), (1, 0))


@kernel
def _cut_notches(maps: tuple[Array, ...], to_cap: Array, soft_under: Array, cut: Array) -> None:
    """Advance from the open air into the soft beds, a cell at a time. A floor never falls inward, so none is a pit.

    `maps` are the ground, the lowest that a floor may be, the highest ground nearby, the beds' starts, `_weakness`,
    and the spared columns. `cut`, [2, z, x], has the floors, which start as the ground, and gets the ceilings.
    """
    (ground, lowest, highest, starts, weakness, spared), (_, depth, width) = maps, cut.shape
    front: list[Any] = [(0, 0, 0, 0)][:0]  # z, x, and the y of the floor and of the highest air
    for z in range(1, depth - 1):
        for x in range(1, width - 1):
            if (highest[z, x] - ground[z, x] > CLIFF_HEIGHT) & (weakness[z, x] > 0):
                front.append((z, x, np.int64(ground[z, x]), SKY))
    for advance in range(DEEPEST_NOTCH):
        behind, front = front, front[:0]
        for row, column, outer_floor, outer_ceiling in behind:
            for south, east in SIDES:
                z, x = row + south, column + east
                level = max(outer_floor, lowest[z, x])
                if level >= cut[0, z, x] or advance > 1 + 14 * weakness[z, x] or spared[z, x]:
                    continue
                entry = starts[z, x] + level + 3
                ceiling = level + 2 + to_cap[entry]
                floor = max(level, ceiling - min(soft_under[entry], TALLEST_NOTCH))
                is_free = cut[1, z, x] == 0 or cut[1, z, x] == ceiling  # a column has one notch
                if (
                    is_free
                    and floor < min(cut[0, z, x], ceiling - 1, outer_ceiling)
                    and highest[z, x] > ceiling + CLIFF_HEIGHT
                ):
                    cut[0, z, x], cut[1, z, x] = floor, ceiling
                    if 0 < z < depth - 1 and 0 < x < width - 1:
                        front.append((z, x, floor, ceiling))


def _supported(ground: Array, cut: Array, counts: Array, span: int) -> Array:
    """The flat cells of the cuts in `cut`, less the roofs that are more than `span` cells from standing rock.

    Only the cells of the bool [z, x] `counts` may bear a roof.
    """
    (floors, ceilings), tops, width = cut.reshape(2, -1), ground.ravel(), ground.shape[1]
    cells = np.flatnonzero(ceilings != 0)
    roofs = cells[has_roof := ceilings[cells] + THINNEST_ROOF <= tops[cells]]
    beside = (roofs + np.array([[-1], [1], [-width], [width]])).clip(0, tops.size - 1)
    under, over, is_cut = ceilings[roofs], tops[roofs], ceilings[beside] > 0
    stands = counts.ravel()[beside] & (np.where(is_cut, floors[beside], tops[beside]) > under)
    touches = is_cut & (tops[beside] > under) & (ceilings[beside] < over)
    held = np.zeros(tops.size, np.bool_)
    held[roofs] = stands.any(axis=0)
    for _ in range(span - 1):
        held[roofs] |= (touches & held[beside]).any(axis=0)
    return np.asarray(cells[~has_roof | held[cells]])


def _rows(window: Window, cut: Array, cells: Array, flooded: bool) -> Array:
    z, x = np.divmod(cells, window.width)
    return np.column_stack([x + window.x, z + window.z, *cut[:, z, x], np.full(len(cells), flooded)]).astype(np.int32)


def _weakness(seed: int, window: Window, ground: Array, scale: Scale) -> Array:
    """Float32 [z, x]: positive where notches may form, and more so where they go deep."""
    per_block = (HIGHEST_THRESHOLD - LOWEST_THRESHOLD) / (scale.voxel_height - scale.sea_level)
    weakness: Array = ground * np.float32(-per_block)
    weakness += np.float32(per_block * scale.sea_level - LOWEST_THRESHOLD)
    for size in WAVELENGTHS:
        add_octave(weakness, window.x, window.z, 1 / size, 1.0, subkey(seed, f"notches {size}"), False, True)
    return weakness


def find_cuts(
    seed: int, window: Window, maps: Mapping[str, Array], table: BedTable, sea_caves: Sequence[SeaCave], scale: Scale
) -> Array:
    """`maps` has `height`, `water_kind`, `beds`, the bool `spared`, the y of the `ground`, and of its `shore`.

    That is the highest water on or beside each column.
    """
    ground, kind, sea_level, cuts = maps["ground"], maps["water_kind"], scale.sea_level, [NO_CUTS]
    spared, coast = maps["spared"] | (kind != DRY), np.zeros(window.shape, np.bool_)
    cut, shore = np.zeros((2, *window.shape), np.int16), maps["shore"]
    if sea_caves:
        for cave in sea_caves:
            cells, air = cave.vault(seed, window)
            part = cells.within(window)
            would_leak = np.where(kind[part] == DRY, maps["height"][part] < 0, kind[part] != SEA)
            coast[part] |= focal_any(air > 0, 1)
            air *= ~spared[part] & ~focal_any(would_leak, BANK_REACH + 1)
            cut[1][part] = np.maximum(cut[1][part], np.where(air > 0, sea_level + air, 0))
            cut[0][part] = sea_level - np.where(cut[1][part] > sea_level + 2, SEA_CAVE_DEPTH, 1)
        cuts.append(_rows(window, cut, _supported(ground, cut, kind == DRY, ARCH_SPAN), flooded=True))
        spared |= coast
        shore = np.where(focal_any(coast, BANK_REACH - 1), np.maximum(shore, sea_level), shore)  # the caves' banks
    cut[0], cut[1], highest = ground, 0, focal_max(ground, CLIFF_REACH)
    weakness = _weakness(seed, window, ground, scale)
    _cut_notches((ground, shore, highest, maps["beds"], weakness, spared), table.to_cap, table.soft_under, cut)
    cuts.append(_rows(window, cut, _supported(ground, cut, ~coast, NOTCH_SPAN), flooded=False))
    return np.concatenate(cuts)


def cuts_within(cuts: Array, window: Window) -> tuple[Array, tuple[Array, Array]]:
    """The cuts in a window, and their cells in its maps."""
    cuts = cuts[window.holds(cuts[:, X], cuts[:, Z])]
    return cuts, (cuts[:, Z] - window.z, cuts[:, X] - window.x)


def lower_ground(cuts: Array, window: Window, maps: Mapping[str, Array], scale: Scale) -> dict[str, Array]:
    """`height`, `water_surface` and `water_kind`, with the columns lowered whose cuts leave no roof."""
    (cuts, (z, x)), names = cuts_within(cuts, window), ("height", "water_surface", "water_kind")
    lowered = (maps["water_kind"][z, x] == DRY) & (cuts[:, CEILING] + THINNEST_ROOF > maps["ground"][z, x])
    if not lowered.any():
        return {name: maps[name] for name in names}
    z, x, flooded = z[lowered], x[lowered], cuts[lowered, FLOODED] > 0
    floors = (scale.datum + (cuts[lowered, FLOOR] - scale.sea_level) * scale.block_height).astype(np.float32)
    banks = np.flatnonzero(~flooded & (maps["shore"][z, x] >= cuts[lowered, FLOOR]))
    for south, east in np.argwhere(np.ones((2 * BANK_REACH + 1,) * 2)) - BANK_REACH if len(banks) else ():
        cells = (z[banks] + south).clip(0, window.depth - 1), (x[banks] + east).clip(0, window.width - 1)
        floors[banks] = np.fmax(floors[banks], maps["water_surface"][cells])  # a bank stays as high as its water
    height, surface, kind = (maps[name].copy() if name == "height" or flooded.any() else maps[name] for name in names)
    height[z, x] = np.minimum(floors, height[z, x])
    surface[z[flooded], x[flooded]], kind[z[flooded], x[flooded]] = 0, SEA
    return dict(zip(names, (height, surface, kind), strict=True))


def overhangs(cuts: Array, window: Window, ground: Array) -> Array:
    """The cuts in a window that have a roof."""
    cuts, cells = cuts_within(cuts, window)
    return np.asarray(cuts[cuts[:, CEILING] + THINNEST_ROOF <= ground[cells]])


def overhang_runs(cuts: Array, window: Window, rock: Rock, sea_level: int, water: int) -> Array:
    """The runs of roofed cuts in a window. A roof's lowest block is rock, since sand would fall in a game."""
    cuts, (z, x) = cuts_within(cuts.astype(np.int64), window)
    floors, ceilings = cuts[:, FLOOR], cuts[:, CEILING]
    roofs = rock.blocks_at(cuts[:, X], ceilings + 1, cuts[:, Z]).astype(np.int64)
    sea = pack_runs(x, z, floors + 1, sea_level, water, SOURCE)[cuts[:, FLOODED] > 0]
    return np.concatenate(
        [pack_runs(x, z, ceilings + 1, ceilings + 1, roofs, 0), pack_runs(x, z, floors + 1, ceilings, 0, 0), sea]
    )
