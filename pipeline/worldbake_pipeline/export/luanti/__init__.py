"""A Luanti (Minetest) world folder: lit, walled, and with its liquids at rest under Luanti's own rule.

A node is Luanti's word for a voxel, and a mapblock is 16³ of them. A box is uint8 [y, z, x] of node numbers, as
`nodes.Nodes` assigns them. Each node has two more bytes: param1 for light, and param2 for a level or a tint.
"""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.common.context import EarlyWork, Export, SidecarFields
from worldbake_pipeline.export.common.destination import sync_file
from worldbake_pipeline.export.luanti.layout import WIDEST
from worldbake_pipeline.export.luanti.live.world_folder import write_live_world
from worldbake_pipeline.export.luanti.mapblocks import Mapblocks
from worldbake_pipeline.export.luanti.terrain import LuantiTerrain
from worldbake_pipeline.export.luanti.tile_maker import TILE, all_mapblocks, first_round
from worldbake_pipeline.export.luanti.world_files import SURFACE_TILE, write_world_files
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.exports import ExportOptions
from worldbake_pipeline.store.reading.spawn import find_spawn
from worldbake_pipeline.store.reading.world import World

# A tile in one statement, without the GIL. The JSON has each key's span in the blob: its start, over 32 bits of length.
INSERT = "REPLACE INTO blocks SELECT key, substr(?1, (value >> 32) + 1, value & 0xFFFFFFFF) FROM json_each(?2)"


def _store(path: Path, tiles: Iterator[Mapblocks]) -> None:
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")  # a failed export is deleted whole
            database.execute("PRAGMA synchronous = OFF")
            database.execute("PRAGMA cache_size = -16000")  # KiB, for the index of a row of tiles
            database.execute("CREATE TABLE blocks (pos INT PRIMARY KEY, data BLOB)")
            for keys, spans, data in tiles:
                numbers = np.column_stack([keys, spans[:, 0] << 32 | spans[:, 1]]).reshape(-1).tolist()
                entries = ('"%d":%d,' * len(keys)) % tuple(numbers)  # in a third of the time that `json` takes
                database.execute(INSERT, (data, f"{{{entries[:-1]}}}"))
    except sqlite3.Error as error:
        raise OSError(f"{path.name}: {error}") from None


def early_work(world: World, window: Window, settings: ExportOptions) -> EarlyWork:
    return first_round(LuantiTerrain.of(world, window, settings))


def write(export: Export) -> SidecarFields:
    world, window = export.world, export.window
    if max(window.shape) > WIDEST:
        raise InputError(
            f"window: {window.width} × {window.depth} cells are too wide for Luanti, whose map is at most "
            f"{WIDEST:,} nodes across. Export a window."
        )
    terrain = LuantiTerrain.of(world, window, export.settings, export.origin)
    if export.settings.live:
        return write_live_world(export, terrain, export.settings.live)
    export.expect(sum(len(terrain.layout.tiles(side)) for side in (TILE, SURFACE_TILE)))
    with ThreadPoolExecutor(1) as background:
        spawn = background.submit(find_spawn, world, window)
        _store(path := export.path("map.sqlite"), all_mapblocks(export, terrain))
        syncing = background.submit(sync_file, path)
        fields = write_world_files(export, terrain, spawn.result())
    syncing.result()
    return fields
