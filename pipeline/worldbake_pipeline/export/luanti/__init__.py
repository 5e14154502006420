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

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.common.biomes import HostBiomes
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.mappings import user_documents
from worldbake_pipeline.export.common.spawn import find_spawn
from worldbake_pipeline.export.luanti.games import game_mapping, with_unlisted_liquids
from worldbake_pipeline.export.luanti.mod import write_mod
from worldbake_pipeline.export.luanti.nodes import number_nodes
from worldbake_pipeline.export.luanti.tile_maker import CHUNK_SIZE, WATER_LEVEL, TileMaker, all_mapblocks

ROWS_AT_ONCE = 496  # each statement waits for the GIL once, and an old SQLite takes 999 values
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
    mapping = with_unlisted_liquids(game_mapping(changes.base if changes else None, own), world)
    biomes = HostBiomes(world, mapping.biomes, own)
    maker = TileMaker(world, window, number_nodes(mapping, world, biomes.names), biomes, endless)
    with ThreadPoolExecutor(1) as background:
        start = background.submit(find_spawn, world, window)
        _store(export.path("map.sqlite"), all_mapblocks(export, maker))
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
