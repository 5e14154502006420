"""Make the mapblocks of an export, tile by tile, each with a margin that is then cropped.

Water can run down a mountain from any distance, so a margin alone is only a good guess. Each tile
reports the flow in its outermost columns (its rim), and the flow that it assumed in the columns
just outside (its ring). Where a ring differs from the neighbours' rims, the tile is made again
with its ring fixed to their flow.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.context import EarlyWork, Export
from worldbake_pipeline.export.luanti.contents import metadata_by_mapblock
from worldbake_pipeline.export.luanti.generator import SKY
from worldbake_pipeline.export.luanti.layout import MAPCHUNK, Position, chunk_start
from worldbake_pipeline.export.luanti.light import SUN
from worldbake_pipeline.export.luanti.mapblocks import SIDE, Mapblocks, serialise_box
from worldbake_pipeline.export.luanti.played.played_blocks import Extras, Mapblock, NodeMetadata, parse, serialise
from worldbake_pipeline.export.luanti.played.played_map import block_key
from worldbake_pipeline.export.luanti.terrain import MARGIN, Box, LuantiTerrain
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.patches import runs

TILE = 3 * MAPCHUNK  # larger ones spend less on their margins, but are slower for missing the cache
MAX_ROUNDS = 4096  # a stream may cross a border once for each node that it drops

# Nodes that settling has changed: y in the box, z and x in the world, the node, and its param2.
Liquids = frozenset[tuple[int, int, int, int, int]]


class LuantiTileTask(NamedTuple):
    tile: Window  # whole mapchunks
    ring: Liquids | None = None  # the flow to hold fixed on the ring; None lets the margin run freely
    flow: Liquids = frozenset()  # the tile's flow so far; starting from it stops two liquids from oscillating


class FinishedTile(NamedTuple):
    rows: Mapblocks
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


def _wide_mapblocks(terrain: LuantiTerrain, box: Box, corner: Position) -> Iterator[tuple[int, bytes]]:
    """The key and the data of the few mapblocks that have a wide node."""
    cells = box.wide[((box.wide[:, 1:3] >= MARGIN) & (box.wide[:, 1:3] + MARGIN < box.nodes.shape[1:])).all(axis=1)]
    places = np.ravel_multi_index(tuple(cells[:, :3].T // SIDE), box.nodes.shape)
    order = places.argsort()
    for own in (cells[order[run]] for run in runs(places[order])):
        y, z, x = place = (own[0, :3] // SIDE).tolist()
        nodes, light, param2 = (values[*(slice(SIDE * at, SIDE * at + SIDE) for at in place)] for values in box[:3])
        nodes = nodes.astype(np.uint16)
        nodes[*own[:, :3].T % SIDE] = own[:, 3]
        key = block_key(corner[0] + x - MARGIN // SIDE, corner[1] + y, corner[2] - z + MARGIN // SIDE)
        yield int(key), serialise(Mapblock(terrain.names, nodes, light, param2, Extras()))


def _with_metadata(data: bytes, metadata: tuple[NodeMetadata, ...]) -> bytes:
    return serialise(parse(data)._replace(extras=Extras(metadata=metadata)))


@functools.lru_cache(64)
def _plain_mapblock(names: tuple[str, ...], levels: bytes, light: int) -> Mapblocks:
    """One that has the same node all over each of its levels."""
    zeros = np.zeros((SIDE,) * 3, np.uint8)
    nodes = zeros + np.frombuffer(levels, np.uint8)[:, None, None]
    return serialise_box(names, (nodes, zeros + light, zeros), 0, (0, 0, 0))


def tile_mapblocks(terrain: LuantiTerrain, tile: Window, box: Box) -> Mapblocks:
    """The rows of a tile's whole mapchunks: those of its box, and the plain rock under it and sky over it."""
    layout, names = terrain.layout, terrain.nodes.narrow
    columns = [column for column in layout.chunk_columns(tile) if layout.is_written(column)]
    tops = np.full(tile.reduced(SIDE).shape, layout.bottom)  # [z, x], for each column of mapblocks
    for column, top in zip(columns, terrain.chunk_tops(box, tile.grown(MARGIN), columns), strict=True):
        # The game would put its mountains over our land.
        tops[column.reduced(SIDE).within(tile.reduced(SIDE))] = max(top, chunk_start(SKY)) if terrain.endless else top
    west, _, north = (part // SIDE for part in layout.place(tile.x, 0, tile.z))
    levels = np.arange(box.y, box.y + len(box.nodes), SIDE)
    wanted, corner = (levels[:, None] < tops[:, None, :]).reshape(-1), (west, box.y // SIDE, north)
    rows = serialise_box(names, box[:3], MARGIN, corner).only(wanted)
    if len(box.wide):
        rows = rows.replaced(dict(_wide_mapblocks(terrain, box, corner)))
    if stocked := metadata_by_mapblock(terrain, tile):
        bare = rows.only(np.isin(rows.keys, list(stocked))).by_key()
        rows = rows.replaced({key: _with_metadata(data, stocked[key]) for key, data in bare.items()})
    parts = [rows]
    for y in (*range(layout.bottom, box.y, SIDE), *range(box.y + len(box.nodes), tops.max(), SIDE)):
        nodes, light = (terrain.depths(y, y + SIDE).tobytes(), 0) if y < box.y else (bytes(SIDE), SUN)
        plain, (z, x) = _plain_mapblock(tuple(names), nodes, light), np.nonzero(tops > y)
        parts.append(Mapblocks(block_key(west + x, y // SIDE, north - z), plain.spans.repeat(len(z), 0), plain.data))
    return Mapblocks.joined(parts)


def _make_tile(terrain: LuantiTerrain, task: LuantiTileTask) -> FinishedTile:
    tile, area = task.tile, task.tile.grown(MARGIN)
    given = np.array(sorted(task.flow.union(task.ring or ())), np.int64).reshape(-1, 5)
    (nodes, variants), corner = terrain.solid(area, given[:, 0].max(initial=0)), np.array([0, area.z, area.x])
    levels, ring, inside = np.zeros(nodes.shape, np.uint8), _ring(tile, area), np.zeros(area.shape, np.bool_)
    inside[tile.within(area)] = True
    inside[tile.grown(-1).within(area)] = task.ring is not None
    woken, first_liquid = given[:, :3] - corner, terrain.nodes.first_liquid
    nodes[*woken.T], levels[*woken.T] = given[:, 3], given[:, 4]
    cells = np.concatenate([woken, terrain.settle(nodes, levels, ring & (task.ring is not None), woken)])

    def flow(columns: Array) -> Liquids:
        wet = cells[columns[cells[:, 1], cells[:, 2]] & (nodes[*cells.T] >= first_liquid)]
        return frozenset(map(tuple, np.column_stack([wet + corner, nodes[*wet.T], levels[*wet.T]]).tolist()))

    box = terrain.finish(area, nodes, levels, variants)
    return FinishedTile(tile_mapblocks(terrain, tile, box), flow(inside), flow(ring))


def first_round(terrain: LuantiTerrain) -> EarlyWork:
    parts = {LuantiTileTask(tile): tile.grown(MARGIN + terrain.reach) for tile in terrain.layout.tiles(TILE).values()}
    return EarlyWork(parts, functools.partial(_make_tile, terrain))


def all_mapblocks(export: Export, terrain: LuantiTerrain) -> Iterator[Mapblocks]:
    """Yield each tile's mapblocks. A tile whose water turns out to depend on a neighbour's is yielded again."""

    def make(task: LuantiTileTask) -> FinishedTile:
        return export.made.pop(task, None) or _make_tile(terrain, task)

    tiles = terrain.layout.tiles(TILE)
    flows, rings = dict[Window, Liquids](), dict[Window, Liquids]()
    tasks = [LuantiTileTask(tile) for tile in tiles.values()]
    for _ in range(MAX_ROUNDS):
        for made, task in zip(export.each(make, tasks, ahead=4), tasks, strict=True):
            flows[task.tile], rings[task.tile] = made.flow, made.ring
            yield made.rows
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
