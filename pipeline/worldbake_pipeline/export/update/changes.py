"""Tell what players did from the game's own drift."""

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.export.update.palette import FLOW, GROUND, MADE, ORE, PLANT, SOURCE, UNKNOWN, StatePalette

BUILT, DUG, UNREAD = 1, 2, 3
TALLEST_PLANT = 4  # reeds and cactus grow to this


@inlined
def _meets_other_liquid(base: Array, kinds: Array, families: Array, y: int, z: int, x: int) -> bool:
    own = families[base[y, z, x]]
    for state in base[max(y - 1, 0) : y + 2, max(z - 1, 0) : z + 2, max(x - 1, 0) : x + 2].flat:
        if (kinds[state] == FLOW or kinds[state] == SOURCE) and families[state] != own:
            return True
    return False


@inlined
def _change(base: Array, now: int, kinds: Array, families: Array, wild: Array, y: int, z: int, x: int) -> int:
    was, kind = kinds[base[y, z, x]], kinds[now]
    wet = was == FLOW or was == SOURCE
    if kind == UNKNOWN:
        return UNREAD
    if kind <= SOURCE and was >= MADE:
        return DUG
    if kind < PLANT or (kind == SOURCE and wet):  # liquids ran or renewed, leaves decayed, or a tree was felled
        return 0
    if kind == PLANT:
        for below in range(max(y - TALLEST_PLANT, 0), y):
            if families[base[below, z, x]] == families[now]:
                return 0
        return 0 if wild[now] or was == PLANT else BUILT
    if kind >= GROUND and wet and _meets_other_liquid(base, kinds, families, y, z, x):  # lava cooled
        return 0
    if was >= GROUND and (kind == ORE or (kind == GROUND and was == ORE)):
        return 0
    buried = y + 1 < len(base) and kinds[base[y + 1, z, x]] >= SOURCE
    return 0 if was >= GROUND and wild[now] and buried else BUILT


@kernel
def _changes(base: Array, played: Array, kinds: Array, families: Array, wild: Array, out: Array) -> None:
    for y in range(base.shape[0]):
        for z in range(base.shape[1]):
            for x in range(base.shape[2]):
                was, now = base[y, z, x], played[y, z, x]
                if was != now and families[was] != families[now]:
                    out[y, z, x] = _change(base, now, kinds, families, wild, y, z, x)


def find_changes(base: Array, played: Array, palette: StatePalette) -> Array:
    """Uint8 [y, z, x]: `BUILT`, `DUG` or `UNREAD` where a played box differs from its base by more than drift."""
    changes = np.zeros(base.shape, np.uint8)
    _changes(base, played, palette.kinds, palette.families, palette.wild, changes)
    return changes


def cells_of(mask: Array) -> Array:
    """Int64 [n, 3]: the (y, z, x) of a box's nonzero cells."""
    return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape))


@kernel
def look_up(table: Array, box: Array) -> Array:
    """`table[box]` for a contiguous box, without numpy's 64-bit copy of it."""
    ids, out = box.reshape(-1), np.empty(box.size, table.dtype)
    for place in range(ids.size):
        out[place] = table[ids[place]]
    return out.reshape(box.shape)


@kernel
def surround(cells: Array, radius: int, out: Array) -> None:
    """Set a bool box within `radius` of each of the `cells`, [n, 3], along every axis."""
    for index in range(len(cells)):
        y, z, x = cells[index]
        for level in range(max(y - radius, 0), min(y + radius + 1, out.shape[0])):
            for row in range(max(z - radius, 0), min(z + radius + 1, out.shape[1])):
                for column in range(max(x - radius, 0), min(x + radius + 1, out.shape[2])):
                    out[level, row, column] = True
