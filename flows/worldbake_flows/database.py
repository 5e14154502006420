"""The service's SQLite file. What it has accepted is there, on disk, whether or not Prefect is up."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import filelock

from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.base.errors import StoreError

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, kind TEXT, world TEXT, state TEXT, schedule TEXT,
    idempotency_key TEXT UNIQUE, settled INTEGER, document TEXT);
CREATE INDEX IF NOT EXISTS jobs_by_settled ON jobs (settled);
CREATE TABLE IF NOT EXISTS logs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT, time TEXT, level TEXT, message TEXT);
CREATE INDEX IF NOT EXISTS logs_by_job ON logs (job);
CREATE TABLE IF NOT EXISTS schedules (name TEXT PRIMARY KEY, document TEXT);
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
"""
BUSY_SECONDS = 30


class Database:
    """Safe across threads and processes on one machine."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._path, self._local = settings.state / "service.db", threading.local()
        settings.state.mkdir(parents=True, exist_ok=True)
        # SQLite does not wait for its lock while it switches a new file to WAL.
        with filelock.FileLock(settings.state / "schema.lock"), self._naming(), closing(self._connect()) as connection:
            connection.executescript(SCHEMA)
        self.run("INSERT OR IGNORE INTO facts VALUES ('instance', ?)", secrets.token_hex(4))

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, BUSY_SECONDS, isolation_level=None)
        connection.execute("PRAGMA synchronous = FULL")
        return connection

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StoreError(f"{self._path}: cannot be used: {error}") from None

    def run(self, statement: str, *values: Any) -> list[Any]:
        with self._naming():
            if not hasattr(self._local, "connection"):
                self._local.connection = self._connect()
            return self._local.connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nobody else writes meanwhile. One inside another is part of the outer one."""
        if hasattr(self._local, "connection") and self._local.connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._local.connection.rollback()

    def fact(self, name: str) -> Any:
        return next((value for (value,) in self.run("SELECT value FROM facts WHERE name = ?", name)), None)

    def set_fact(self, name: str, value: Any) -> None:
        self.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, value)
