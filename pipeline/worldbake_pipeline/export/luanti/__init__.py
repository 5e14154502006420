"""A Luanti (Minetest) world folder: lit, walled, and with its liquids at rest under Luanti's own rule.

A node is Luanti's word for a voxel, and a mapblock is 16³ of them. A box is uint8 [y, z, x] of node numbers, as
`nodes.Nodes` assigns them. Each node has two more bytes: param1 for light, and param2 for a level or a tint.
"""

import itertools
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from worldbake_pipeline.base.errors import InputError, WorldbakeError
from worldbake_pipeline.export.common.biomes import HostBiomes
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.mappings import user_documents
from worldbake_pipeline.export.common.spawn import find_spawn
from worldbake_pipeline.export.luanti.games import game_mapping
from worldbake_pipeline.export.luanti.mod import write_mod
from worldbake_pipeline.export.luanti.nodes import number_nodes
from worldbake_pipeline.export.luanti.tile_maker import (
    CHUNK_SIZE,
    WATER_LEVEL,
    Liquids,
    LuantiTileTask,
    TileMaker,
    on_ring,
)
from worldbake_pipeline.grids.window import Window

TILE = 384  # larger ones spend less on their margins, and take more memory
ROWS_AT_ONCE = 496  # each statement waits for the GIL once, and an old SQLite takes 999 values
MAX_ROUNDS = 4096  # a stream may cross a border once for each node that it drops
# The map ends some 31,000 nodes from the origin. This leaves room for the wall and for centring on a mapblock.
WIDEST = 61_800

WORLD = """\
gameid = {game}
backend = sqlite3
player_backend = sqlite3
auth_backend = sqlite3
mod_storage_backend = sqlite3
"""
MAP_META = f"""\
mg_name = {{generator}}
chunksize = {{chunk_size}}
water_level = {WATER_LEVEL}
seed = {{seed}}
{{switches}}[end_of_params]
"""
# singlenode only adds air around the map. It relights all of a chunk, so a chunk is one mapblock.
WALLED, ENDLESS = {"generator": "singlenode", "chunk_size": 1}, {"generator": "v7", "chunk_size": CHUNK_SIZE}


def _mapblocks(export: Export, maker: TileMaker) -> Iterator[tuple[int, bytes]]:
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


def _store(path: Path, rows: Iterator[tuple[int, bytes]]) -> None:
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")  # a failed export is deleted whole
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE blocks (pos INT PRIMARY KEY, data BLOB)")
            while some := list(itertools.islice(rows, ROWS_AT_ONCE)):
                statement = "INSERT OR REPLACE INTO blocks VALUES " + ",".join(["(?,?)"] * len(some))
                database.execute(statement, [value for row in some for value in row])
    except sqlite3.Error as error:
        raise OSError(f"{path.name}: {error}") from None


def write(export: Export) -> SidecarFields:
    world, window = export.world, export.window
    if max(window.shape) > WIDEST:
        raise InputError(
            f"window: {window.width} × {window.depth} cells are too wide for Luanti, whose map is at most "
            f"{WIDEST:,} nodes across. Export a window."
        )
    changes, endless = export.settings.mapping, bool(export.settings.endless)
    own = user_documents(changes)
    mapping = game_mapping(changes.base if changes else None, own)
    biomes = HostBiomes(world, mapping.biomes, own)
    maker = TileMaker(world, window, number_nodes(mapping, world, biomes.names), biomes, endless)
    with ThreadPoolExecutor(1) as background:
        start = background.submit(find_spawn, world, window)
        _store(export.path("map.sqlite"), _mapblocks(export, maker))
    spawn = dict(zip("xyz", maker.place(*start.result()), strict=True))
    write_mod(export, mapping, maker, biomes, spawn)
    switches = "".join(f"{name} = {str(on).lower()}\n" for name, on in mapping.mapgen.items())
    generator = MAP_META.format(
        seed=int(world.recipe.get("seed", 0)), switches=switches, **(ENDLESS if endless else WALLED)
    )
    export.path("world.mt").write_bytes(WORLD.format(game=mapping.game).encode())
    export.path("map_meta.txt").write_bytes(generator.encode())
    return {
        "game": mapping.game,
        "axes": "voxel (x, y, z) is the node (origin.x + x, origin.y + y, origin.z - z)",
        "origin": dict(zip("xyz", maker.place(0, 0, 0), strict=True)),
        "spawn": spawn,
    }
