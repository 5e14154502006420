"""What the tests of updates share."""

import os
import sqlite3
from contextlib import closing

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from worldbake import export

SEEDS = range(int(os.environ.get("WORLDBAKE_UPDATE_SEEDS", "1")))
ROUNDS = min(len(SEEDS), 2)  # of building and updating, for each seed


def update(world, host, out, **options):
    """Returns the report."""
    reports = []
    export(world, host, out, **({"update": "undo" not in options} | options), report=reports.append)
    return reports[0]


def dry_pit(water):
    """A part of a [y, z, x] box, south-west of the roads, with no water in or beside it. A reset brings none back."""
    wet = sliding_window_view(water[19:70, 98:, :84].any(axis=0), (14, 14)).any(axis=(2, 3))
    z, x = np.argwhere(~wet)[0] + (100, 2)
    return np.s_[20:70, z : z + 10, x : x + 10]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


def chunks(folder):
    """Each stored mapblock or chunk of an export, by its place."""
    if (folder / "map.sqlite").exists():
        return dict(sql(folder / "map.sqlite", "SELECT pos, data FROM blocks"))
    found = {}
    for path in folder.glob("**/region/*.mca"):
        data = path.read_bytes()
        for slot in range(1024):
            if start := int.from_bytes(data[4 * slot : 4 * slot + 3]) * 4096:
                found[path.name, slot] = data[start + 4 : start + 4 + int.from_bytes(data[start : start + 4])]
    return found
