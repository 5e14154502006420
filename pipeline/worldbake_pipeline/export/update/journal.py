"""The journal: each thing that an update replaces, before and after. Once it is applied, it is the update's backup.

The map is written first, and the base and the other files follow it. After a kill they catch up with as much of the map
as was written. The map itself is never touched then, since the game may have been played in between.
"""

import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.syncing import sync_folder
from worldbake_pipeline.export.common.sidecar import SIDECAR
from worldbake_pipeline.export.update.base import BASE
from worldbake_pipeline.export.update.database import transaction
from worldbake_pipeline.export.update.host import SavedMap
from worldbake_pipeline.store import files

STAGE, PENDING, JOURNAL = ".worldbake-update", "pending", "journal.sqlite"
BACKUPS, KEPT_BACKUPS = "worldbake-backups", 10
TABLES = ("map", "blocks", "columns", "files")  # the middle two are the base's. NULL is a thing that does not exist.

Value = bytes | int | None


class UpdateJournal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, table: str, rows: Iterable[tuple[int | str, Value, Value]]) -> None:
        """Each row is a key, the old value and the new."""
        changed = (row for row in rows if row[1] != row[2])
        self._database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", changed)

    def is_empty(self) -> bool:
        return not any(self._database.execute(f"SELECT 1 FROM {table}").fetchone() for table in TABLES)

    def exists_after(self, table: str) -> dict[int, bool]:
        return dict(self._database.execute(f"SELECT key, new IS NOT NULL FROM {table}"))

    def counts(self) -> dict[str, int]:
        query = "SELECT count(*), total(old IS NULL), total(new IS NULL) FROM map"
        total, added, removed = map(int, self._database.execute(query).fetchone())
        return {"changed": total - added - removed, "added": added, "removed": removed}


@contextmanager
def new_journal(folder: Path) -> Iterator[UpdateJournal]:
    folder.mkdir()
    with transaction(folder / JOURNAL, create=True) as database:
        database.execute(f"PRAGMA user_version = {secrets.randbelow(2**31 - 1) + 1}")
        for table in TABLES:
            kind = "TEXT" if table == "files" else "INTEGER"
            database.execute(f"CREATE TABLE {table} (key {kind} PRIMARY KEY, old, new)")
        yield UpdateJournal(database)


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def copy_ownership(source: Path, target: Path) -> None:
    """So that a game which runs as another user can still write what we replace."""
    status = source.stat()
    with suppress(PermissionError, AttributeError):  # only root may give a file away, and Windows has no chown
        os.chown(target, status.st_uid, status.st_gid)


def _backup_numbers(out: Path) -> list[int]:
    return sorted(int(name.partition(".")[0]) for name in files.names(out / BACKUPS, r"[1-9]\d*\.sqlite"))


def next_backup(out: Path) -> str:
    return f"{BACKUPS}/{max(_backup_numbers(out), default=0) + 1}.sqlite"


def _mark(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _replace(out: Path, name: str, content: bytes | None) -> None:
    path = out / name
    if Path(name).anchor or ".." in Path(name).parts:
        raise StoreError(f"{out}: its journal names a file outside the folder: {name}")
    if content is None:
        path.unlink(missing_ok=True)
        return
    files.replace(path, content)
    copy_ownership(out, path)


def _follow_map(saved: SavedMap, pending: Path) -> bool:
    """Bring the base and the files up to the map. Returns whether any of the journal was applied."""
    out = saved.folder
    with transaction(pending / JOURNAL) as journal:
        sidecars = journal.execute("SELECT old, new FROM files WHERE key = ?", [SIDECAR]).fetchone()
        if content_of(out / SIDECAR) not in sidecars:  # a new export has replaced the world since
            return False
        written = saved.written(pending, _mark(journal))
        reached = {written(key) for (key,) in journal.execute("SELECT key FROM map")} or {True}
        if True not in reached:
            return False
        with transaction(out / BASE) as base:
            for table in ("blocks", "columns"):
                for key, new in journal.execute(f"SELECT key, new FROM {table}"):
                    if reached == {True} or written(key):
                        base.execute(f"DELETE FROM {table} WHERE pos = ?", [key])
                        base.executemany(f"INSERT INTO {table} VALUES (?, ?)", [(key, new)] * (new is not None))
        replaced = journal.execute("SELECT key, old, new FROM files ORDER BY key = ?", [SIDECAR])
        for name, old, new in replaced if reached == {True} else ():
            if content_of(out / name) == old:
                _replace(out, name, new)
    return True


def is_pending(out: Path) -> bool:
    return (out / STAGE / PENDING / JOURNAL).exists()


def finish_pending(saved: SavedMap) -> None:
    """Finish or drop an update whose map has been written, in whole, in part or not at all."""
    out, pending = saved.folder, saved.folder / STAGE / PENDING
    if is_pending(out) and _follow_map(saved, pending):
        (out / BACKUPS).mkdir(exist_ok=True)
        copy_ownership(out, out / BACKUPS)
        (pending / JOURNAL).rename(out / next_backup(out))
        for number in _backup_numbers(out)[:-KEPT_BACKUPS]:
            (out / BACKUPS / f"{number}.sqlite").unlink()
    (pending / JOURNAL).unlink(missing_ok=True)  # first, since what is left beside it says how far the map was written
    if pending.exists():
        sync_folder(pending)
        shutil.rmtree(pending)


def apply_journal(saved: SavedMap, folder: Path) -> None:
    """Apply the journal in a folder of the stage."""
    pending = folder.rename(saved.folder / STAGE / PENDING)
    for synced in (pending, pending.parent, saved.folder):
        sync_folder(synced)
    try:
        with transaction(pending / JOURNAL) as journal:
            saved.write(journal.execute("SELECT key, new FROM map ORDER BY key"), pending, _mark(journal))
    finally:
        finish_pending(saved)
