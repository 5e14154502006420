"""Build each tile of the map: translated, walled, settled and lit, with a margin that is then cropped.

Water can run down a mountain from any distance, so a margin alone is only a good guess. Each tile
reports the flow in its outermost columns (its rim), and the flow that it assumed in the columns
just outside (its ring). Where a ring differs from the neighbours' rims, the tile is made again
with its ring fixed to their flow.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.biomes import BIOME_CELLS, HostBiomes
from worldbake_pipeline.export.common.context import Export
from worldbake_pipeline.export.common.deepslate import apply_deepslate
from worldbake_pipeline.export.common.skirt import Skirt
from worldbake_pipeline.export.common.voxels import HOST_STATES, HostVoxels
from worldbake_pipeline.export.luanti import liquids
from worldbake_pipeline.export.luanti.games import SEA
from worldbake_pipeline.export.luanti.light import SUN, light_box
from worldbake_pipeline.export.luanti.mapblocks import SIDE, Serialiser
from worldbake_pipeline.export.luanti.nodes import EDGE, Nodes, set_param2
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import World
from worldbake_pipeline.terrain.hydrology import water_kinds

TILE = 384  # larger ones spend less on their margins, and take more memory
MAX_ROUNDS = 4096  # a stream may cross a border once for each node that it drops
MARGIN = 16  # light carries 15 nodes
WATER_LEVEL = 1  # the y of the top of Luanti's seas
HEADROOM = 4  # nodes of wall over the highest ground, which no player can jump
# The game's generator works on cubes of mapblocks, one of which starts at CHUNK_START on each axis. It digs caves up
# to a mapblock past a cube. Sky is written up to SKY, since it would put its mountains over our land.
CHUNK_SIZE, CHUNK_START, SKY = 5, -32, 528

# Nodes that settling has changed: y in the box, z and x in the world, the node, and its param2.
Liquids = frozenset[tuple[int, int, int, int, int]]


class LuantiTileTask(NamedTuple):
    tile: Window  # whole mapblocks
    ring: Liquids | None = None  # the flow to hold fixed on the ring; None lets the margin run freely
    flow: Liquids = frozenset()  # the tile's flow so far; starting from it stops two liquids from oscillating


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
    """The window's middle is the host's origin, and the host's z runs north.

    A wall closes the map. If it is `endless`, a skirt and stone fill up the generator's chunks around it instead.
    """

    def __init__(self, world: World, window: Window, nodes: Nodes, biomes: HostBiomes, endless: bool) -> None:
        self._world, self._window, self.nodes, self._biomes, self._endless = world, window, nodes, biomes, endless
        self._voxels = HostVoxels(world, "luanti", nodes.translate)
        self._x, self._z = (
            SIDE * ((low + high) // (2 * SIDE)) for low, high in ((window.x, window.east), (window.z, window.south))
        )
        self._lift = WATER_LEVEL - world.sea_level
        # `_floor` is the rows of a box under the world's y = 0, and `written` the cells of all the mapblocks.
        if endless:
            pitch = CHUNK_SIZE * SIDE
            self._floor = (self._lift - SIDE - CHUNK_START) % pitch + SIDE
            self.written = window.grown(SIDE).snapped(pitch, self._x + CHUNK_START, self._z - CHUNK_START)
        else:
            self._floor, self.written = (self._lift - 1) % SIDE + 1, window.grown(1).snapped(SIDE)

    def place(self, x: int, y: int, z: int) -> tuple[int, int, int]:
        """A voxel's position in the host."""
        return x - self._x, y + self._lift, self._z - 1 - z

    def _box(self, area: Window, min_top: int) -> Array:
        """The area's nodes, in whole mapblocks. It has headroom over its highest node, and over the level `min_top`."""
        inside, wall = area.clipped(self._window), area.clipped(self._window.grown(1))
        nodes, floor = self.nodes, self._floor
        skirt = Skirt(self._world, self._window, area) if self._endless and inside != area else None
        ceiling = max(self._voxels.ceiling(inside) if min(inside.shape) else 0, skirt.ceiling if skirt else 0)
        top = max(floor + ceiling - 1, min_top)
        box = np.empty((top + HEADROOM + SIDE, *area.shape), np.uint8)
        box[: floor if inside == area else None] = 0  # the world's voxels cover the rest
        if self._endless:
            box[:floor] = nodes.of("stone")
        else:
            box[(slice(floor - 1, None if wall != inside else floor), *wall.within(area))] = nodes.numbers[EDGE]
        if skirt:
            skirt.fill(box[floor:], nodes.of)
        if min(inside.shape):
            self._fill(area, inside, box[floor:])
        voxels = box if skirt else box[(slice(None), *inside.within(area))]
        while top > min_top and not voxels[top].any():
            top -= 1
        return box[: (top + HEADROOM) // SIDE * SIDE + SIDE]

    def _fill(self, area: Window, inside: Window, box: Array) -> None:
        """Write the part of an area that is `inside` the window, in a box from the world's y = 0."""
        nodes, under = self.nodes, box[: self._world.sea_level + 1]
        self._voxels.fill(inside, box, area)
        sea = np.zeros(area.shape, np.bool_)
        sea[inside.within(area)] = self._world.read("water_kind", *inside) == water_kinds.SEA
        if sea.any():
            liquids.mark_sea(under, sea, nodes.of("water"), nodes.of(SEA))
        if (nodes.deep != np.arange(HOST_STATES)).any():
            apply_deepslate(under, nodes.of("deepslate"), nodes.of("stone"), nodes.deep)

    def _add_param2(self, area: Window, box: Array, param2: Array) -> None:
        table, inside = self.nodes.param2, area.clipped(self._window)
        if not (with_param2 := np.flatnonzero(table.any(axis=0))).size:
            return
        squares = np.zeros(area.reduced(BIOME_CELLS).shape, np.uint8)
        if min(inside.shape) and (table != table[0]).any():
            squares[inside.reduced(BIOME_CELLS).within(area.reduced(BIOME_CELLS))] = self._biomes.read(inside)
        biomes = squares.repeat(BIOME_CELLS, 0).repeat(BIOME_CELLS, 1)
        set_param2(box, biomes, table, with_param2[0], with_param2[-1], param2)

    def _sky(self, tile: Window, corner: tuple[int, int, int]) -> list[tuple[int, bytes]]:
        """Mapblocks of air over a tile, from `corner` up to the end of a chunk at SKY or above."""
        air = np.zeros((SIDE,) * 3, np.uint8)
        [(first, data)] = Serialiser(list(self.nodes.numbers)).rows((air, air + SUN, air), 0, corner)
        tall = max(SKY // SIDE - corner[1], (CHUNK_START // SIDE - corner[1]) % CHUNK_SIZE)
        z, y, x = np.indices((tile.depth // SIDE, tall, tile.width // SIDE))
        return [(key, data) for key in (first - z * 2**24 + y * 2**12 + x).reshape(-1).tolist()]

    def make(self, task: LuantiTileTask) -> FinishedTile:
        tile, area = task.tile, task.tile.grown(MARGIN)
        given = np.array(sorted(task.flow.union(task.ring or ())), np.int64).reshape(-1, 5)
        box, corner = self._box(area, given[:, 0].max(initial=self._floor)), np.array([0, area.z, area.x])
        levels, ring, inside = np.zeros(box.shape, np.uint8), _ring(tile, area), np.zeros(area.shape, np.bool_)
        inside[tile.within(area)] = True
        inside[tile.grown(-1).within(area)] = task.ring is not None
        woken, nodes = given[:, :3] - corner, self.nodes
        # Remove floodable plants while the liquids settle, and restore those that stay dry.
        plants = np.flatnonzero(nodes.floodable[box] if nodes.floodable.any() else ())
        removed, box.flat[plants] = box.flat[plants], 0
        box[*woken.T], levels[*woken.T] = given[:, 3], given[:, 4]
        pinned = ring & (task.ring is not None)
        changed = liquids.settle(box, levels, nodes.first_liquid, nodes.liquids, pinned, woken)
        box.flat[plants] = np.where(box.flat[plants], box.flat[plants], removed)
        cells = np.concatenate([woken, changed])

        def flow(columns: Array) -> Liquids:
            wet = cells[columns[cells[:, 1], cells[:, 2]] & (box[*cells.T] >= nodes.first_liquid)]
            return frozenset(map(tuple, np.column_stack([wet + corner, box[*wet.T], levels[*wet.T]]).tolist()))

        self._add_param2(area, box, levels)
        x, y, z = (part // SIDE for part in self.place(tile.x, -self._floor, tile.z))
        rows = list(Serialiser(list(nodes.numbers)).rows((box, light_box(box, nodes), levels), MARGIN, (x, y, z)))
        if self._endless:
            rows += self._sky(tile, (x, y + len(box) // SIDE, z))
        return FinishedTile(rows, flow(inside), flow(ring))


def all_mapblocks(export: Export, maker: TileMaker) -> Iterator[tuple[int, bytes]]:
    """Yield every mapblock. A tile whose water turns out to depend on a neighbour's is yielded again."""
    tiles = {(tile.x // TILE, tile.z // TILE): tile for tile in maker.written.tiles(TILE)}
    flows, rings = dict[Window, Liquids](), dict[Window, Liquids]()
    tasks = [LuantiTileTask(tile) for tile in tiles.values()]
    for _ in range(MAX_ROUNDS):
        for made, task in zip(export.each(maker.make, tasks), tasks, strict=True):
            flows[task.tile], rings[task.tile] = made.flow, made.ring
            yield from made.rows
        # Tiles to redo are split in a checkerboard, and each round takes one colour. Otherwise two
        # neighbours could run at once, each on the other's old flow.
        stale: tuple[list[LuantiTileTask], list[LuantiTileTask]] = [], []
        for (column, row), tile in tiles.items():
            beside = ((column - 1, row), (column + 1, row), (column, row - 1), (column, row + 1))
            nodes = (node for place in beside if place in tiles for node in flows[tiles[place]])
            if (ring := frozenset(node for node in nodes if on_ring(tile, node[1], node[2]))) != rings[tile]:
                stale[(column + row) % 2].append(LuantiTileTask(tile, ring, flows[tile]))
        if not (tasks := stale[0] or stale[1]):
            return
    raise WorldbakeError(f"the liquids near x={tasks[0].tile.x}, z={tasks[0].tile.z} never come to rest in Luanti")
