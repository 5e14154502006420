"""The fluid rule. Each stepping method asks `propose` what would change, and decides when to apply it.

Sources and solids stay. Any other cell is falling, at level 7, under the same fluid; otherwise it
takes the highest level among the side neighbours that spread, less the fluid's loss. A cell spreads
only where it rests on a solid or on another fluid, or is a source on a source. So gravity comes
first, a fall merges into the lake that it lands on, and flow that loses its supply retracts. What
lies beyond the world, or is not baked, gives no fluid and takes none. A cell that needs an unloaded one waits.
A small plant counts as air, and stays until a fluid takes its cell.

A cell's key packs its position, so that a neighbour's key is the cell's plus a fixed offset.
The kernels read voxels through four arrays of a `Volume`:

- `pool`, [slots, 3, y, z, x]: the chunks that are in memory.
- `table`, int32 [page, z, x, y] in chunks: each chunk's slot plus 1, or 0 if it is not in the pool.
  A chunk's place is its index in the flattened table.
- `pages`, int32 [z, x] in tiles of 256² cells: each tile's page plus 1, or 0 if it is not baked.
- `box`: the west, north, east and south of what is baked, and the volume's height, in cells.

In a kernel, `[0][:0]` is an empty list that numba knows to hold integers.
"""

from typing import Any, NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array, inlined, kernel
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE, FALLING, NO_BLOCK, SOURCE, block_of, level_of, state_of

# Values of `Rules.kinds` for blocks that are not fluids. Small plants are AIR.
SOLID, AIR = -1, -2
# The columns of `Rules.flows`.
BLOCK, LOSS, MIN_LEVEL, RENEWAL, REACTS, INTERVAL = range(6)
# A fluid cell's condition, for reactions.
STILL, RUNNING, DROPPING = range(3)
NO_REACTION = 32767
# The state outside the world. No palette has this block id.
OUTSIDE = state_of(NO_BLOCK, 0)

UP, EAST, SOUTH = 1, 1 << 16, 1 << 36
SIDES = np.array([-EAST, EAST, -SOUTH, SOUTH])
FACES = np.array([*SIDES, UP, -UP])
# The cells that flow depends on: the cell, its sides, above, below, and under each side.
NEAR = np.array([0, *FACES, *(SIDES - UP)])
# ABOVE and BELOW index `NEAR`. The cell under a side is UNDER places after that side.
ABOVE, BELOW, UNDER = 5, 6, 6
# The cells that a reaction depends on: the cell and its faces, then the cell above each, which shows if it is falling.
TOUCHING = np.array([*NEAR[:7], *(NEAR[:7] + UP)])


class Rules(NamedTuple):
    """The fluids' definitions as int64 tables. Fluids are numbered in name order."""

    kinds: Array  # by block: SOLID, AIR or its fluid's number
    flows: Array  # [fluids, 6]: the columns BLOCK to INTERVAL
    # [3·fluids, 3·fluids], by 3·fluid + condition of two touching cells: the rank of their reaction, or NO_REACTION.
    # The lowest rank wins.
    ranks: Array
    outcomes: Array  # [ranks, 2]: the fluid whose cell the reaction replaces, and the resulting block
    wakes: Array  # the offsets from a changed cell's key to the cells whose next state may depend on it
    plants_may_dam: bool  # whether the world was settled when small plants counted as solid


def pack_keys(x: Array | int, y: Array | int, z: Array | int) -> Array:
    """The int64 keys of cells: y in the low 16 bits, x in the next 20, and z above them."""
    return np.asarray(z, np.int64) * SOUTH + np.asarray(x, np.int64) * EAST + y


def unpack_keys(keys: Array) -> tuple[Array, Array, Array]:
    """x, y and z. A coordinate below 0 wraps to a value far beyond the world, or for z stays negative."""
    return (keys >> 16) & 0xFFFFF, keys & 0xFFFF, keys >> 36


def first_occurrences(keys: Array) -> Array:
    """A mask of the keys that differ from the previous one."""
    found = np.empty(len(keys), np.bool_)
    found[:1], found[1:] = True, keys[1:] != keys[:-1]
    return found


def distinct(*keys: Array) -> Array:
    """The keys of all the arrays, sorted and without repeats. It is several times as fast as np.unique."""
    ordered = np.concatenate(keys, axis=None)
    ordered.sort()
    return ordered[first_occurrences(ordered)]


@inlined
def chunk_place(page: int, x: int, y: int, z: int, levels: int) -> int:
    """The place of the chunk that holds a cell. `levels` is the volume's height in chunks."""
    return ((page * 8 + (z >> 5 & 7)) * 8 + (x >> 5 & 7)) * levels + (y >> 5)


@kernel
def _gather(table: Array, pages: Array, pool: Array, box: Array, key: int, offsets: Array, out: Array) -> None:
    """Fill `out` with the states of the cells at `key + offsets`.

    A cell whose chunk is not in the pool gets the negative number −1 − place. Reading a whole neighbourhood in one call
    is what makes it fast, since numba counts references to the arrays at each call.
    """
    west, north, east, south, top = box[0], box[1], box[2], box[3], box[4]
    for index in range(len(offsets)):
        cell = key + offsets[index]
        x, y, z = (cell >> 16) & 0xFFFFF, cell & 0xFFFF, cell >> 36
        state, page = OUTSIDE, -1
        if (west <= x) & (x < east) & (north <= z) & (z < south) & (y < top):
            page = pages[(z >> 8) - (north >> 8), (x >> 8) - (west >> 8)] - 1
        if page >= 0:
            slot = table[page, z >> 5 & 7, x >> 5 & 7, y >> 5] - 1
            if slot < 0:
                state = -1 - chunk_place(page, x, y, z, table.shape[3])
            else:
                state = state_of(np.int64(pool[slot, 0, y & 31, z & 31, x & 31]), 0)
                state += min(pool[slot, 1, y & 31, z & 31, x & 31], SOURCE) if state else 0
        out[index] = state


@inlined
def _flow(near: Array, on_solid: bool, block: int, loss: int, least: int, renewal: int) -> int:
    """The state that one fluid gives a cell that is empty or its own. `near` holds the states at `NEAR`."""
    source, best, sources = state_of(block, SOURCE), 0, 0
    for side in range(1, 5):
        if block_of(near[side]) == block:
            under = near[side + UNDER]
            sources += near[side] == source
            if (block_of(under) != 0 and block_of(under) != block) or (near[side] == source and under == source):
                best = max(best, (level_of(near[side])) - loss)
    falls, supported = block_of(near[ABOVE]) == block, on_solid | (near[BELOW] == source)
    level = SOURCE if supported and 0 < renewal <= sources else FALLING if falls else best if best >= least else 0
    return state_of(block, level) if level else 0


@kernel
def _contacts(
    table: Array, pages: Array, pool: Array, box: Array, kinds: Array, ranks: Array, key: int, out: Array
) -> int:
    """Fill `out[1:7]` with the rank of the reaction across each face of a fluid cell, and return the lowest.

    If a chunk that it needs is not in the pool, it returns `_gather`'s negative number for that chunk.
    """
    best, own = NO_REACTION, 0
    _gather(table, pages, pool, box, key, TOUCHING, out)
    for index in range(7):
        state, above = out[index], out[index + 7] if level_of(out[index]) == FALLING else 0
        if min(state, above) < 0:
            return min(state, above)
        fluid, rank = kinds[block_of(state)], NO_REACTION
        if fluid >= 0:
            side = 3 * fluid + (
                STILL if level_of(state) == SOURCE else DROPPING if block_of(above) == block_of(state) else RUNNING
            )
            own = own if index else side
            rank = ranks[own, side]
        out[index], best = rank, min(best, rank)
    return best


@kernel
def propose(
    table: Array,
    pages: Array,
    pool: Array,
    box: Array,
    kinds: Array,
    flows: Array,
    ranks: Array,
    outcomes: Array,
    keys: Array,
) -> Array:
    """What the rule would do to the cells of `keys`, as int64 [rows, 4]. It changes nothing.

    There is a row of (key, fluid, state, new state) for each fluid that would change a cell, in name order. A cell that
    waits for a chunk has the fluid −1, and the chunk's place as both states. A reaction happens only once neither side
    has a better one, which makes the outcome the same in any order. Until then its cell proposes the state that it has.
    """
    rows, near = [0][:0], np.empty(len(NEAR), np.int64)
    own, theirs = np.empty(len(TOUCHING), np.int64), np.empty(len(TOUCHING), np.int64)
    for key in keys:
        _gather(table, pages, pool, box, key, NEAR, near)
        here, missing = near[0], 0
        kind = kinds[block_of(here)] if here >= 0 else SOLID
        if kind >= 0 and flows[kind, REACTS]:
            best = _contacts(table, pages, pool, box, kinds, ranks, key, own)
            missing = min(best, 0)
            if 0 <= best < NO_REACTION and outcomes[best, 0] == kind:
                new = here
                for face in range(1, 7):
                    if own[face] == best:
                        other = _contacts(table, pages, pool, box, kinds, ranks, key + NEAR[face], theirs)
                        new, missing = state_of(outcomes[best, 1], 0) if other == best else new, min(missing, other)
                if not missing:
                    rows.extend((key, kind, here, new))
                    continue
        missing, flowing = min(missing, here), kind != SOLID and level_of(here) != SOURCE
        for index in range(1, len(NEAR) if flowing else 0):
            # What is under a dry side does not matter.
            if near[index] < 0 and (index <= BELOW or level_of(near[index - UNDER])):
                missing = near[index]
        # A tall plant is washed away whole, so all of it must be loaded.
        above, state = key + UP, near[ABOVE] if kind == AIR and here else 0
        while state > 0 and kinds[block_of(state)] == AIR:
            _gather(table, pages, pool, box, above, NEAR, own)
            above, state, missing = above + UP, own[ABOVE], min(missing, own[ABOVE])
        if missing:
            rows.extend((key, -1, -1 - missing, -1 - missing))
        elif flowing:
            on_solid = kinds[block_of(near[BELOW])] == SOLID
            for index in range(1 + UNDER, len(NEAR)):
                if level_of(near[index - UNDER]) and kinds[block_of(near[index])] == AIR:
                    near[index] = 0  # a plant holds up no fluid
            for fluid in range(max(kind, 0), kind + 1 if kind >= 0 else len(flows)):
                block, loss, least = flows[fluid, BLOCK], flows[fluid, LOSS], flows[fluid, MIN_LEVEL]
                new = _flow(near, on_solid, block, loss, least, flows[fluid, RENEWAL])
                if new != here and (new or kind >= 0):
                    rows.extend((key, fluid, here, new))
    return np.array(rows, np.int64).reshape(-1, 4)


@inlined
def _row_can_flow(
    blocks: Array, meta: Array, others: Array, their_meta: Array, into_air: bool, plants: tuple[Any, Any]
) -> bool:
    """Whether any fluid in a row has another fluid, or a cell that it may enter, in the same place of a second row."""
    can_flow = False
    for x in range(min(blocks.size, others.size)):
        is_open = (others[x] == 0) | ((plants[0] <= others[x]) & (others[x] <= plants[1]))
        can_flow |= (meta[x] != 0) & ((into_air & is_open) | ((their_meta[x] != 0) & (others[x] != blocks[x])))
    return can_flow


@inlined
def _row_at_rest(blocks: Array, meta: Array, y: int, z: int, plants: tuple[Any, Any]) -> bool:
    """Whether `restless_candidates` can skip the row (y, z). This is faster, because these loops vectorise.

    `plants` is the lowest and the highest id of a small plant. Looking each block up would not vectorise.
    """
    row, levels, bits = blocks[y, z], meta[y, z], np.uint8(0)
    for x in range(levels.size):
        bits |= levels[x]
    if bits != SOURCE:
        return bits == 0
    can_flow = _row_can_flow(row[1:], levels[1:], row, levels, True, plants)
    can_flow |= _row_can_flow(row, levels, row[1:], levels[1:], True, plants)
    for level, line in ((y, z - 1), (y, z + 1), (y - 1, z), (y + 1, z)):
        if 0 <= level < blocks.shape[0] and 0 <= line < blocks.shape[1]:
            can_flow |= _row_can_flow(row, levels, blocks[level, line], meta[level, line], level <= y, plants)
    return not can_flow


@kernel
def restless_candidates(blocks: Array, meta: Array, kinds: Array, x0: int, z0: int) -> Array:
    """The keys of all cells of a [y, z, x] box that could be restless, some of them twice.

    They are flowing cells, air and plants beside or under a fluid, and fluids that touch another.
    The box's first cell is (x0, 0, z0).
    """
    tall, depth, width = blocks.shape
    found, lowest, highest = [0][:0], NO_BLOCK, 0
    for block in range(1, len(kinds)):
        if kinds[block] == AIR:
            lowest, highest = min(lowest, block), block
    plants = BLOCK_TYPE(lowest), BLOCK_TYPE(highest)
    for y in range(tall):
        for z in range(depth):
            for x in range(0 if _row_at_rest(blocks, meta, y, z, plants) else width):
                if not meta[y, z, x]:
                    continue
                key = (z0 + z) * SOUTH + (x0 + x) * EAST + y
                if meta[y, z, x] != SOURCE:
                    found.append(key)
                for up, south, east in ((0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0), (-1, 0, 0), (1, 0, 0)):
                    there = y + up, z + south, x + east
                    if not (0 <= there[0] < tall and 0 <= there[1] < depth and 0 <= there[2] < width):
                        continue
                    if (kinds[blocks[there]] == AIR and up < 1) or (meta[there] and blocks[there] != blocks[y, z, x]):
                        found.append(key + south * SOUTH + east * EAST + up)
    return np.array(found, np.int64)


@kernel
def exposed_air(ground: Array, water: Array, x0: int, z0: int) -> Array:
    """The keys of the air cells beside water in newly built columns. No other cell can be the first to change.

    `ground` and `water` are those of `Columns`, and their first cell is (x0, z0).
    """
    found = [0][:0]
    depth, width = ground.shape
    for z in range(depth):
        north, line, south = water[max(z - 1, 0)], water[z], water[min(z + 1, depth - 1)]
        line_ground, has_exposed = ground[z], False
        for x in range(width - 2):  # most rows have none, and this test vectorises
            highest = max(north[x + 1], south[x + 1], line[x], line[x + 2])
            has_exposed |= highest > max(line_ground[x + 1], line[x + 1])
        for x in range(0, width, 1 if has_exposed else max(width - 1, 1)):  # else the two untested ends
            beside = max(north[x], south[x], line[max(x - 1, 0)], line[min(x + 1, width - 1)])
            for y in range(int(max(ground[z, x], line[x])) + 1, beside + 1):
                found.append((z0 + z) * SOUTH + (x0 + x) * EAST + y)
    return np.array(found, np.int64)
