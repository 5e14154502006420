"""Counting the violations in a tile's voxels, 32 voxels at a time. `bit_planes.py` defines the bits."""

from typing import Any

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.check.bit_planes import ALL, TOP
from worldbake_pipeline.store.format.layers import CHUNK
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY, OTHER

# The maps in a stack: the y of the ground, of the water, of the highest voxel that may be a cave, and of the highest
# that is far enough from water; `water_kind`; whether the column is altered, near an altered one, or bridged; and the
# lowest and highest y of any structure.
GROUND, WATER, HOLLOW, SEALED, KIND, ALTERED, DISTURBED, BRIDGED, BUILT_FROM, BUILT_TO = range(10)
# For overhangs: the highest y that may be cut from a dry column, that of any water beside it, and whether that is sea.
UNDERCUT, SHORE, BY_SEA = range(10, 13)
MAP_COUNT = 13
VIOLATIONS = (
    "a block is not in the palette",
    "blocks and water_meta disagree on where water is",
    "the voxel ground does not follow height",
    "the sources do not follow water_surface",
    "water lies in a dry column",
    "a column of water_kind 4 holds no fluid",
    "a source floats",
    "grass grows under water",
    "a cave leaks: it is too near the water above it",
    "a cave leaks: its pool is not sealed",
    "a tree or a plant floats",
)
DRIED, OPEN = 5, 9  # the two of `VIOLATIONS` that count columns and faces, where the others count voxels


def count_violations(planes: Array, maps: Array, west: int, north: int) -> Array:
    """For each of `VIOLATIONS`, its count and the y, z and x in the tile of its first voxel.

    `maps` is the int16 stack over the tile, which begins at the cell (west, north) of `planes`.
    """
    found, holds_fluid = _scan_words(planes, _floating_plants(planes), maps, west, north)
    if len(dried := np.argwhere((maps[KIND] == OTHER) & ~holds_fluid)):
        found[DRIED] = len(dried), maps[GROUND, *dried[0]], *dried[0]
    return found


@kernel
def _floating_plants(planes: Array) -> Array:
    """Words [cy, z, x] of the plant voxels that neither stand on terrain nor hang from it, found by flood fill."""
    _, tall, depth, width = planes.shape
    floating, waiting = np.empty((tall, depth, width), np.uint32), [(0, 0, 0, np.int64(0))][:0]
    for cy in range(tall):
        for z in range(depth):
            for x in range(width):
                floating[cy, z, x] = planes[2, cy, z, x] & ~planes[1, cy, z, x] & planes[0, cy, z, x]
            for x in range(width):
                if floating[cy, z, x]:
                    solid = np.int64(planes[2, cy, z, x] & planes[1, cy, z, x])
                    over = np.int64(planes[2, cy + 1, z, x] & planes[1, cy + 1, z, x]) if cy + 1 < tall else 0
                    on_solid = solid << 1 | solid >> 1 | (over & 1) << TOP
                    on_solid |= np.int64(planes[2, cy - 1, z, x] & planes[1, cy - 1, z, x]) >> TOP if cy else 0
                    if np.int64(floating[cy, z, x]) & on_solid:
                        waiting.append((cy, z, x, on_solid))
    while waiting:
        cy, z, x, touched = waiting.pop()
        plants = np.int64(floating[cy, z, x])
        joined, before = plants & touched, np.int64(0)
        while joined != before:
            joined, before = plants & (joined | joined << 1 | joined >> 1), joined
        floating[cy, z, x] = plants & ~joined
        for up, south, east in ((0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0), (-1, 0, 0), (1, 0, 0)):
            touched = joined >> TOP if up > 0 else (joined & 1) << TOP if up else joined
            inside = 0 <= cy + up < tall and 0 <= z + south < depth and 0 <= x + east < width
            if inside and np.int64(floating[cy + up, z + south, x + east]) & touched:
                waiting.append((cy + up, z + south, x + east, touched))
    return floating


@kernel
def _up_to(y: Any, cy: int) -> Any:
    """A mask of the word's voxels at or below `y`."""
    return (1 << min(max(y + 1 - CHUNK * cy, 0), CHUNK)) - 1


@inlined
def _leaky(planes: Array, cy: int, z: int, x: int) -> Any:
    """The voxels of air or fluid that are not sources."""
    aquatic = np.int64(planes[1, cy, z, x] & ~planes[0, cy, z, x])
    return ALL & ~(np.int64(planes[2, cy, z, x] | planes[3, cy, z, x] & ~planes[4, cy, z, x]) | aquatic)


@kernel
def _count(found: Array, wrong: Any, cy: int, z: int, x: int) -> None:
    """Add a word's voxels to a violation's row. Words come in row order, so only a lower y replaces the first."""
    for y in range(CHUNK * cy, CHUNK * (cy + 1)):
        if wrong >> (y % CHUNK) & 1:
            if not found[0] or y < found[1]:
                found[1], found[2], found[3] = y, z, x
            found[0] += 1


@kernel
def _scan_words(planes: Array, floating: Array, maps: Array, west: int, north: int) -> tuple[Array, Array]:
    """The counts except DRIED's, and bool [z, x] of the columns that hold any fluid."""
    (_, tall, rows, columns), (_, depth, width) = planes.shape, maps.shape
    found, holds_fluid = np.zeros((len(VIOLATIONS), 4), np.int64), np.zeros((depth, width), np.bool_)
    for cy in range(tall):
        for z in range(depth):
            for x in range(width):
                row, column = north + z, west + x
                low, middle = np.int64(planes[0, cy, row, column]), np.int64(planes[1, cy, row, column])
                high = np.int64(planes[2, cy, row, column])
                full, other = np.int64(planes[3, cy, row, column]), np.int64(planes[4, cy, row, column])
                ground, water = np.int64(maps[GROUND, z, x]), np.int64(maps[WATER, z, x])
                if not low | middle | high | full | other and max(ground, water) < CHUNK * cy:
                    continue
                solid, fluid, source = high & middle, ~high & low, full & ~other
                if solid & ~low & ~full & ~other == ALL and ground >= CHUNK * cy + TOP:  # all is buried rock
                    continue
                holds_fluid[z, x] |= fluid != 0
                kind, hollow, buried = maps[KIND, z, x], np.int64(maps[HOLLOW, z, x]), _up_to(ground, cy)
                on_bridge = solid & ~_up_to(water + 1, cy) if maps[BRIDGED, z, x] else 0
                built = _up_to(np.int64(maps[BUILT_TO, z, x]), cy) & ~_up_to(np.int64(maps[BUILT_FROM, z, x]) - 1, cy)
                as_baked = 0 if maps[ALTERED, z, x] else ALL & ~on_bridge & ~built
                undisturbed = 0 if maps[DISTURBED, z, x] else ALL & ~built
                holes = as_baked & ~solid & buried & (~_up_to(hollow, cy) | (cy == 0))
                near_water = 0
                if holes:
                    harmless = ~_up_to(np.int64(maps[SHORE, z, x]), cy) | (source if maps[BY_SEA, z, x] else 0)
                    holes &= ~(harmless & _up_to(np.int64(maps[UNDERCUT, z, x]), cy)) | (cy == 0)
                if holes and hollow > 0:
                    near_water = ~_up_to(np.int64(maps[SEALED, z, x]), cy) & _up_to(ground - 1, cy)
                aquatic = ~high & middle & ~low
                afloat = _up_to(water + 1, cy) & ~_up_to(water, cy) if water >= 0 else 0  # where a lily lies
                over_leak = 0
                if source:
                    over_leak = _leaky(planes, cy, row, column) << 1
                    over_leak |= _leaky(planes, cy - 1, row, column) >> TOP if cy else 0
                wrong = (  # in the order of VIOLATIONS
                    high & ~middle & ~low,
                    (fluid ^ (full | other)) | (full & other),
                    (as_baked & solid & ~buried) | (holes & ~near_water),
                    as_baked & ~buried & (source ^ _up_to(water, cy)) & ~aquatic,
                    fluid & ~buried & ~built if kind == DRY else 0,
                    0,
                    as_baked & source & over_leak,
                    as_baked & buried & solid & low if kind != DRY and kind != OTHER else 0,
                    holes & near_water,
                    0,
                    undisturbed & np.int64(floating[cy, row, column]) & ~afloat,
                )
                if wrong[0] | wrong[1] | wrong[2] | wrong[3] | wrong[4] | wrong[6] | wrong[7] | wrong[8] | wrong[10]:
                    for violation in range(len(VIOLATIONS)):
                        _count(found[violation], wrong[violation], cy, z, x)
                pool = as_baked & undisturbed & buried & source
                if pool:
                    for south, east in ((row, column - 1), (row, column + 1), (row - 1, column), (row + 1, column)):
                        inside = 0 <= south < rows and 0 <= east < columns
                        leaks = pool & _leaky(planes, cy, south, east) if inside else 0
                        if leaks:  # a stream may pour out, and the rule judges that
                            leaks &= ~np.int64(planes[4, cy, south, east])
                            _count(found[OPEN], leaks, cy, z, x)
    return found, holds_fluid
