"""A walker, who finds every place that can be reached on foot and left again the same way.

walker = Walker()
walker.add(shapes, corner=(x, y, z), where=roads)    # any number of boxes, from `world_shapes` or `luanti_shapes`
reached = walker.reached(world.spawn)
assert reached.has(door_x, door_y, door_z)

Positions are the world's: x east, y up and z south. y is that of the voxel in which the feet are.
"""

import functools
from pathlib import Path

import numpy as np
import scipy

from worldbake_pipeline.store.reading.life import block_table

# What a voxel is to a walker. Doors, gates, plants and carpets are OPEN, and a slab in the upper half is FULL.
OPEN, WATER, SLAB, STAIR, FULL, BARRIER = range(6)  # a BARRIER, such as a fence or lava, cannot be stood on
# By shape, in half blocks above the voxel's bottom: its lowest and its highest tread.
LOW_TREAD, HIGH_TREAD = np.array([0, 0, 1, 1, 2, 0]), np.array([0, 0, 1, 2, 2, 0])
HEADROOM = 4  # half blocks


def _key(x, y, z):
    return (np.int64(z) << 20 | np.int64(x)) << 12 | np.int64(y)


class Reached:
    def __init__(self, x, y, z):
        self.x, self.y, self.z = x, y, z

    def has(self, x, y, z):
        return bool(((self.x == x) & (self.y == y) & (self.z == z)).any())

    def distance(self, x, z):
        """Cells to the nearest column that was reached."""
        return float(np.hypot(self.x - x, self.z - z).min())


class Walker:
    """It steps north, south, east and west, by at most `step` blocks up or down, and wades but does not swim."""

    def __init__(self, step=0.5):
        self._step, self._places = round(2 * step), []

    def add(self, shapes, corner=(0, 0, 0), where=None):
        """Add a box of shapes, [y, z, x], with only air over it. `where`, bool [z, x], limits it to some columns."""
        z, x = np.nonzero(np.ones(shapes.shape[1:], bool) if where is None else where)
        columns = np.pad(shapes[:, z, x].T, ((0, 0), (0, 2)))
        floors = np.isin(columns[:, :-2], (SLAB, STAIR, FULL)) & (columns[:, 1:-1] <= WATER) & (columns[:, 2:] == OPEN)
        column, y = np.nonzero(floors)
        blocked = np.where(columns > WATER, np.arange(columns.shape[1], dtype=np.int16), np.int16(4000))
        ceiling = np.minimum.accumulate(blocked[:, ::-1], axis=1)[:, ::-1][column, y + 1] + corner[1]
        shape, y = columns[column, y], y + corner[1]
        treads = 2 * y + LOW_TREAD[shape], 2 * y + HIGH_TREAD[shape]
        self._places.append(np.stack([x[column] + corner[0], y, z[column] + corner[2], *treads, 2 * ceiling]))
        return self

    def reached(self, start):
        """All that can be reached from the standing place that is nearest to an (x, y, z)."""
        places = np.hstack(self._places)
        keys, first = np.unique(_key(*places[:3]), return_index=True)
        x, y, z, low, high, ceiling = places[:, first]
        pairs, span = [], self._step // 2 + 1
        for east, south in ((1, 0), (0, 1)):
            for up in range(-span, span + 1):
                other = np.searchsorted(keys, wanted := _key(x + east, y + up, z + south)).clip(0, len(keys) - 1)
                is_step = np.maximum(low[other] - high, low - high[other]) <= self._step
                has_room = np.minimum(ceiling, ceiling[other]) - np.maximum(low, low[other]) >= HEADROOM
                one = np.flatnonzero((keys[other] == wanted) & is_step & has_room)
                pairs.append([one, other[one]])
        pairs = np.hstack(pairs)
        graph = scipy.sparse.coo_array((np.ones(pairs.shape[1], bool), pairs), (len(keys), len(keys)))
        parts = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
        joined = parts == parts[np.argmin((x - start[0]) ** 2 + (y + 1 - start[1]) ** 2 + (z - start[2]) ** 2)]
        return Reached(x[joined], y[joined] + 1, z[joined])


def _shape_of(name, block, properties):
    if block.kind == "fluid":
        return WATER if name == "water" else BARRIER
    if block.is_passable:
        return OPEN
    if block.shape in ("fence", "wall", "pane"):
        return BARRIER
    is_upright = "top" not in (properties.get("type"), properties.get("half"))
    return {"slab": SLAB, "stairs": STAIR, "corner_stairs": STAIR}.get(block.shape, FULL) if is_upright else FULL


def shape_table(blocks):
    """The shape of each id and state, from the blocks' definitions in the palette's order."""
    table = np.zeros((256, 256), np.uint8)
    for number, (name, block) in enumerate(blocks.items()):
        table[number, : len(block.properties)] = [_shape_of(name, block, state) for state in block.properties]
    return table


@functools.lru_cache(1)
def _shape_table(world):
    return shape_table(block_table(world.manifest).blocks)


def world_shapes(world, window):
    """The shapes, [y, z, x], of a window of a world."""
    return _shape_table(world)[world.read("blocks", *window), world.read("block_state", *window)]


def walker_on(world, where, step=0.5):
    """A walker who may use some columns of a world: bool [z, x]."""
    walker, whole = Walker(step), world.manifest.window
    for tile in whole.tiles(32):
        if (part := where[tile.within(whole)]).any():
            walker.add(world_shapes(world, tile), (tile.x, 0, tile.z), part)
    return walker


def luanti_shapes(game, low, high):
    """The shapes, [y, z, x] with z running south, of a server's own nodes between two of its (x, y, z)."""
    script, file = Path(__file__).parent / "export" / "luanti" / "shapes.lua", game.world / "shapes.bin"
    corners = ", ".join("vector.new({}, {}, {})".format(*corner) for corner in (low, high))
    game.lua(f"shapes = shapes or (function() {script.read_text()} end)() shapes({corners})")
    return np.fromfile(file, np.uint8).reshape((np.subtract(high, low) + 1)[::-1]).transpose(1, 0, 2)[:, ::-1]
