"""The service's database: SQLite in the data folder, or PostgreSQL. Every commit is durable."""

import json
import secrets
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from worldbake_flows.database import tables
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.base.errors import StoreError, UnavailableError

BUSY_SECONDS, CONNECT_SECONDS = 30, 5
# Transactions are serialized in both. PostgreSQL's timeout keeps a paused process from blocking the others.
BEGIN = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'; "
    "SELECT pg_advisory_xact_lock(hashtext('worldbake'))",
}
_version = sql.table("worldbake_version", sql.column("version_num"))
_migrating = threading.Lock()  # Alembic keeps its state in globals


def _sqlite(path: Path) -> sql.Engine:
    url = sql.URL.create("sqlite", database=str(path))
    engine = sql.create_engine(
        url, isolation_level="AUTOCOMMIT", max_overflow=-1, connect_args={"timeout": BUSY_SECONDS}
    )
    sql.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = FULL"))
    return engine


def _postgresql(url: sql.URL) -> sql.Engine:
    limits = {"connect_timeout": CONNECT_SECONDS, "tcp_user_timeout": 1000 * BUSY_SECONDS, "keepalives_idle": 10}
    return sql.create_engine(
        url.set(drivername="postgresql+psycopg"),
        isolation_level="AUTOCOMMIT",
        pool_pre_ping=True,
        pool_size=3,
        max_overflow=-1,
        connect_args={name: value for name, value in limits.items() if name not in url.query},
    )


class Database:
    """Safe across threads and processes."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._local, self._state = threading.local(), settings.state
        settings.state.mkdir(parents=True, exist_ok=True)
        if settings.database_url:
            self._name = "WORLDBAKE_DATABASE_URL"
            self._engine = _postgresql(sql.make_url(settings.database_url.get_secret_value()))
        else:
            self._name, self._engine = str(path := settings.state / "service.db"), _sqlite(path)
            with filelock.FileLock(settings.state / "schema.lock"):  # SQLite does not wait for its own lock here
                self.run(sql.text("PRAGMA journal_mode = WAL"))
        weakref.finalize(self, self._engine.dispose)
        with self.transaction() as connection:
            versioned = sql.inspect(connection).has_table(_version.name)
            if not versioned or connection.scalar(_version.select()) != tables.VERSION:
                self._migrate(connection)
            if not self.fact("instance") and not self._import_sqlite(settings):
                self.set_fact("instance", secrets.token_hex(4))

    def _migrate(self, connection: sql.Connection) -> None:
        from alembic import command, config, util  # slow to import

        options = config.Config(attributes={"connection": connection, "state": self._state})
        options.set_main_option("script_location", f"{__package__}:migrations")
        try:
            with _migrating:
                command.upgrade(options, "head")
        except util.CommandError:
            raise StoreError(f"{self._name}: needs a newer worldbake than this one") from None

    def _import_sqlite(self, settings: ServiceSettings) -> bool:
        """Fill a new PostgreSQL database from the data folder's SQLite file, if it has one. The file is kept."""
        if not (settings.database_url and (settings.state / "service.db").exists()):
            return False
        sqlite = Database(settings.model_copy(update={"database_url": None}))
        for table in tables.metadata.sorted_tables:
            self.run(table.delete())
            if rows := sqlite.run(table.select()):
                self._local.connection.execute(table.insert(), [row._asdict() for row in rows])
                if table.autoincrement_column is not None:
                    sequence = sql.func.pg_get_serial_sequence(table.name, "number")
                    self.run(sql.select(sql.func.setval(sequence, sql.func.max(table.c.number))))
        return True

    @contextmanager
    def _connection(self) -> Iterator[sql.Connection]:
        try:
            if connection := getattr(self._local, "connection", None):
                yield connection
            else:
                with self._engine.connect() as connection:
                    yield connection
        except DBAPIError as error:
            is_down = isinstance(error, OperationalError | InterfaceError) or error.connection_invalidated
            kind = UnavailableError if is_down and self._engine.name == "postgresql" else StoreError
            raise kind(f"{self._name}: cannot be used: {str(error.orig).splitlines()[0]}") from None

    def run(self, statement: sql.Executable) -> Sequence[Any]:
        with self._connection() as connection:
            result = connection.execute(statement)
            return result.all() if result.returns_rows else []

    @contextmanager
    def transaction(self) -> Iterator[sql.Connection]:
        """An exclusive transaction. A nested one joins the outer one."""
        if outer := getattr(self._local, "connection", None):
            yield outer
            return
        with self._connection() as connection:
            self._local.connection = connection
            try:
                connection.exec_driver_sql(BEGIN[self._engine.name])
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                with suppress(sql.exc.SQLAlchemyError):
                    connection.exec_driver_sql("ROLLBACK")
                raise
            finally:
                self._local.connection = None

    def put(self, table: sql.Table, name: str, **values: Any) -> None:
        """Insert or replace the row with this name."""
        with self.transaction():
            self.run(table.delete().where(table.c.name == name))
            self.run(table.insert().values(name=name, **values))

    def fact(self, name: str) -> Any:
        """A value from the key-value table `facts`, or None."""
        rows = self.run(sql.select(tables.facts.c.value).where(tables.facts.c.name == name))
        return json.loads(rows[0].value) if rows else None

    def set_fact(self, name: str, value: Any) -> None:
        self.put(tables.facts, name, value=json.dumps(value))
