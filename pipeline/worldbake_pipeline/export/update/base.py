"""The base: the map as we last wrote it, without any player's change. It is an SQLite file in the export's folder.

The table `blocks` has each chunk as the game stores it, and `columns` the hash of the land that each column was made
from, by the key of its first chunk. A column with no hash is merged at the next update. `regions` is only a
cache for `land_hashes`.
"""

import heapq
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.bundled import merge_tables
from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.common.mappings import user_documents
from worldbake_pipeline.export.update.database import transaction
from worldbake_pipeline.export.update.host import Chunks, Host, Unreadable
from worldbake_pipeline.export.update.land_hashes import land_hashes
from worldbake_pipeline.export.update.tiles import keys_of, tiles_of
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.reading.world import regions_of

BASE = "worldbake-base.sqlite"
BLOCKS = "CREATE TABLE blocks (pos INTEGER PRIMARY KEY, data BLOB)"
COLUMNS = "CREATE TABLE columns (pos INTEGER PRIMARY KEY, hash INTEGER)"
REGIONS = "CREATE TABLE regions (name TEXT PRIMARY KEY, hashes BLOB)"
SAMPLES, LEAST_LIKENESS = 64, 0.5


def damaged_base(error: Unreadable) -> StoreError:
    return StoreError(
        f"{BASE}: a chunk is damaged: {error}. Restore the file, or delete it to have it made again from the revision."
    )


def base_fields(export: Export, earlier_height: int = 0) -> SidecarFields:
    """What an update must know of an export's settings, since the files that they name may be gone by then."""
    settings, world = export.settings, export.world
    changes = reduce(merge_tables, (document for _, document in user_documents(settings.mapping)), dict[str, Any]())
    facts = {
        "endless": bool(settings.endless),
        "mapping": {"base": settings.mapping and settings.mapping.base, "changes": changes},
        "sea_level": world.sea_level,
        "height": max(world.voxel_height, earlier_height),
        "land": [export.window] if world.complete else regions_of(world).coverage.parts(export.window),
    }
    return {"base": facts}


def record_base(host: Host, known: dict[str, bytes]) -> None:
    """Add the base to a new export. `known` is as `land_hashes` takes it."""
    with ThreadPoolExecutor(1) as background:
        copying = background.submit(host.saved.copy_to_base, path := host.export.path(BASE))
        hashes, regions = land_hashes(host, known)
        copying.result()
    with transaction(path) as database:
        database.execute("PRAGMA synchronous = OFF")  # the whole folder is synced
        database.execute(COLUMNS)
        database.execute(REGIONS)
        database.executemany("INSERT INTO regions VALUES (?, ?)", regions.items())
        rows = ((host.key(column.x, column.z), value) for column, value in hashes.items())
        database.executemany("INSERT INTO columns VALUES (?, ?)", rows)


def _likeness(host: Host, played: bytes, written: bytes) -> float:
    """The share of the places where one block meets another that are still so."""
    try:
        theirs, ours = host.names(played), host.names(written)
    except Unreadable:
        return 0.0
    if theirs.shape != ours.shape or not len(edges := np.flatnonzero(ours[1:] != ours[:-1])):
        return 0.0
    return float(np.mean((theirs == ours)[[edges, edges + 1]].all(axis=0)))


def rebuild_base(host: Host, path: Path) -> None:
    """Make the base again from the revision that was exported. It fails if the map does not look like that."""

    def remake(columns: list[Window]) -> tuple[Chunks, Chunks]:
        return host.fresh(columns), host.saved.read(keys_of(host, columns))

    largest: list[tuple[int, bytes, bytes]] = []  # these hold the surface
    with transaction(path, create=True) as database:
        database.execute(BLOCKS)
        database.execute(COLUMNS)
        database.execute(REGIONS)
        for fresh, played in host.export.each(remake, tiles_of(host, host.columns())):
            pairs = {key: (data, fresh[key]) for key, data in played.items() if key in fresh}
            # An unplayed chunk is recorded byte for byte, which is how an update tells that it is one.
            best = {pair: pair[0] if host.same(*pair) else pair[1] for pair in set(pairs.values())}
            database.executemany("INSERT INTO blocks VALUES (?, ?)", ((key, best[pair]) for key, pair in pairs.items()))
            largest = heapq.nlargest(SAMPLES, [*largest, *((len(pair[1]), *pair) for pair in best)])
    if not largest or np.median([_likeness(host, *pair) for _, *pair in largest]) < LEAST_LIKENESS:
        world = host.export.world
        raise InputError(
            f"{host.saved.folder}: does not look like revision {world.revision} of {world.path}. "
            "Update it from the world that it was exported from, with the same --mapping."
        )
