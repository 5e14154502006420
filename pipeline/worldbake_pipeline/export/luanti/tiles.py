"""A tile of the map: translated, walled, settled and lit, with a margin that is then cropped.

Water can run down a mountain from any distance, so a margin alone is only a good guess. Each tile
reports the flow in its outermost columns (its rim), and the flow that it assumed in the columns
just outside (its ring). Where a ring differs from the neighbours' rims, the tile is made again
with its ring fixed to their flow.
"""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.luanti import liquids
from worldbake_pipeline.export.luanti.light import light_box
from worldbake_pipeline.export.luanti.mapblocks import SIDE, Serialiser
from worldbake_pipeline.export.luanti.nodes import EDGE, SEA, Nodes
from worldbake_pipeline.export.voxels import HostVoxels
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.hydrology import kinds
from worldbake_pipeline.store.world import World

MARGIN = 16  # light carries 15 nodes
WATER_LEVEL = 1  # the y of the top of Luanti's seas
HEADROOM = 4  # nodes of wall over the highest ground, which no player can jump

# Nodes that settling has changed: y in the box, z and x in the world, the node, and its param2.
Liquids = frozenset[tuple[int, int, int, int, int]]


class TileOrder(NamedTuple):
    tile: Window  # whole mapblocks
    ring: Liquids | None = None  # the flow to hold fixed on the ring; None lets the margin run freely
    flow: Liquids = frozenset()  # the tile's flow so far; starting from it, two liquids cannot swap places for ever


class FinishedTile(NamedTuple):
    rows: list[tuple[int, bytes]]  # for map.sqlite: each mapblock's key and data
    flow: Liquids  # all of it if the ring was pinned, and otherwise only the rim's
    ring: Liquids


def on_ring(tile: Window, z: int, x: int) -> bool:
    """Whether a column is outside a tile and shares a face with it."""
    across, along = tile.x <= x < tile.east, tile.z <= z < tile.south
    return (across and z in (tile.z - 1, tile.south)) or (along and x in (tile.x - 1, tile.east))


def _ring(tile: Window, area: Window) -> Array:
    mask = np.zeros(area.shape, np.bool_)
    mask[Window(tile.x - 1, tile.z, tile.width + 2, tile.depth).within(area)] = True
    mask[Window(tile.x, tile.z - 1, tile.width, tile.depth + 2).within(area)] = True
    mask[tile.within(area)] = False
    return mask


class TileMaker:
    """The window's middle is the host's origin, and the host's z runs north."""

    def __init__(self, world: World, window: Window, nodes: Nodes) -> None:
        self._world, self._window, self._nodes = world, window, nodes
        self._voxels = HostVoxels(world, "luanti", nodes.translate)
        self._x, self._z = (
            SIDE * ((low + high) // (2 * SIDE)) for low, high in ((window.x, window.east), (window.z, window.south))
        )
        self._lift = WATER_LEVEL - world.sea_level
        # Rows of a box under the world's y = 0. At least one, as a floor.
        self._floor = (self._lift - 1) % SIDE + 1

    def place(self, x: int, y: int, z: int) -> tuple[int, int, int]:
        """A voxel's position in the host."""
        return x - self._x, y + self._lift, self._z - 1 - z

    def _box(self, area: Window, least: int) -> Array:
        """The area's nodes, in whole mapblocks. It has headroom over its highest node, and over the level `least`."""
        inside, wall = area.clipped(self._window), area.clipped(self._window.grown(1))
        numbers, blocks, floor = self._nodes.numbers, self._nodes.blocks, self._floor
        top = max(floor + self._voxels.ceiling(inside) - 1, least)
        box = np.zeros((top + HEADROOM + SIDE, *area.shape), np.uint8)
        box[(slice(floor - 1, None if wall != inside else floor), *wall.within(area))] = numbers[EDGE]
        voxels = box[(slice(None), *inside.within(area))]
        self._voxels.fill(inside, voxels[floor:])
        while top > least and not voxels[top].any():
            top -= 1
        box = box[: (top + HEADROOM) // SIDE * SIDE + SIDE]
        sea = np.zeros(area.shape, np.bool_)
        sea[inside.within(area)] = self._world.read("water_kind", *inside) == kinds.SEA
        if sea.any():
            under = box[floor : floor + self._world.sea_level + 1]
            liquids.mark_sea(under, sea, numbers[blocks["water"]], numbers[blocks[SEA]])
        return box

    def make(self, task: TileOrder) -> FinishedTile:
        tile, area = task.tile, task.tile.grown(MARGIN)
        given = np.array(sorted(task.flow.union(task.ring or ())), np.int64).reshape(-1, 5)
        box, corner = self._box(area, given[:, 0].max(initial=self._floor)), np.array([0, area.z, area.x])
        levels, ring, inside = np.zeros(box.shape, np.uint8), _ring(tile, area), np.zeros(area.shape, np.bool_)
        inside[tile.within(area)] = True
        inside[tile.grown(-1).within(area)] = task.ring is not None
        woken = given[:, :3] - corner
        box[*woken.T], levels[*woken.T] = given[:, 3], given[:, 4]
        pinned = ring & (task.ring is not None)
        changed = liquids.settle(box, levels, self._nodes.first_liquid, self._nodes.liquids, pinned, woken)
        cells = np.concatenate([woken, changed])

        def flow(columns: Array) -> Liquids:
            wet = cells[columns[cells[:, 1], cells[:, 2]] & (box[*cells.T] > 0)]
            return frozenset(map(tuple, np.column_stack([wet + corner, box[*wet.T], levels[*wet.T]]).tolist()))

        x, y, z = (part // SIDE for part in self.place(tile.x, -self._floor, tile.z))
        rows = Serialiser(list(self._nodes.numbers)).rows((box, light_box(box, self._nodes), levels), MARGIN, (x, y, z))
        return FinishedTile(list(rows), flow(inside), flow(ring))
