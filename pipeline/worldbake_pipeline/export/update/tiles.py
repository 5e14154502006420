"""Update a tile of columns. Only those near something that was played need the merge: the rest are exported anew."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.update.database import read_blocks
from worldbake_pipeline.export.update.host import HALO, SIDE, ChunkChanges, Chunks, Host
from worldbake_pipeline.grids.window import Window, enclosing


class TileUpdate(NamedTuple):
    changes: ChunkChanges
    played: Chunks  # as they were
    base: Chunks


def tiles_of(host: Host, columns: list[Window]) -> list[list[Window]]:
    tiles: dict[tuple[int, int], list[Window]] = {}
    # The lattice starts at the first column, so that a small change is one tile and reads one halo.
    west, north = min((column.x for column in columns), default=0), min((column.z for column in columns), default=0)
    for column in columns:
        tiles.setdefault(((column.z - north) // host.tile, (column.x - west) // host.tile), []).append(column)
    return [tiles[place] for place in sorted(tiles)]


def keys_of(host: Host, columns: list[Window]) -> list[int]:
    return [key for column in columns for key in host.keys(column).reshape(-1).tolist()]


def _touched(host: Host, area: Window, keys: Array, played: Chunks, base: Chunks) -> Array:
    """Bool [z, x], for each stack of chunks: whether the game has saved any of it, or somebody is there."""
    saved = [key for key, _ in played.items() ^ base.items()]
    touched = np.asarray(np.isin(keys, saved).any(axis=0))
    for x, z in host.occupants(area):
        touched[(z - area.z) // SIDE, (x - area.x) // SIDE] = True
    return touched


def update_tile(host: Host, columns: list[Window], due: set[Window], base_file: Path, reset: bool) -> TileUpdate:
    """A column that is not `due` is there for a reset, which can alter it only from as far as light reaches."""
    area = enclosing(columns).grown(HALO if due.intersection(columns) else SIDE)
    keys = host.keys(area)
    played, base = host.saved.read(wanted := keys.reshape(-1).tolist()), read_blocks(base_file, wanted)
    touched, grid = _touched(host, area, keys, played, base), area.reduced(SIDE)

    def is_touched(column: Window) -> bool:
        return bool(touched[column.grown(HALO if column in due else SIDE).reduced(SIDE).within(grid)].any())

    changes = ChunkChanges()
    if merged := list(filter(is_touched, columns)):
        if (around := enclosing(merged).grown(HALO)).clipped(area) != around:
            played, base = host.saved.read(wanted := keys_of(host, [around])), read_blocks(base_file, wanted)
        changes = host.merge(merged, played, base, reset)
    if unplayed := [column for column in columns if column in due and column not in merged]:
        fresh = host.fresh(unplayed)
        for key in keys_of(host, unplayed):
            if (old := base.get(key)) != (new := fresh.get(key)) and not (old and new and host.same(old, new)):
                changes.map[key] = changes.base[key] = new
    return TileUpdate(changes, played, base)
