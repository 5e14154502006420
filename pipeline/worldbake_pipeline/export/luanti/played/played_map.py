"""The files of a Luanti world that has been played: its map, its settings and where its players are."""

import functools
import logging
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import ValidationError

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.luanti.layout import Position
from worldbake_pipeline.export.luanti.played.merging import Survey
from worldbake_pipeline.export.update.database import read_blocks, transaction
from worldbake_pipeline.export.update.host import Chunks, Rows, SavedMap

MAP, MAP_SETTINGS, SURVEY = "map.sqlite", "map_meta.txt", "worldbake-survey.json"
BIAS = 0x800800800  # added to a key, it leaves 12 bits for each of x, y and z, none of them negative
PLAYER_SCALE = 10


def block_key(x: int | Array, y: int | Array, z: int | Array) -> Array:
    return z * 2**24 + y * 2**12 + x  # type: ignore[return-value]


def block_position(key: int) -> Position:
    x, y, z = (((key + BIAS) >> shift & 4095) - 2048 for shift in (0, 12, 24))
    return x, y, z


def _axes(key: str) -> list[str]:
    """SQL for the x, y and z of a key."""
    return [f"((({key} + {BIAS}) >> {shift}) & 4095) - 2048" for shift in (0, 12, 24)]


def read_settings(path: Path) -> dict[str, str]:
    """The top-level keys of one of Luanti's settings files."""
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    return {name: value.strip() for name, value in re.findall(r"(?m)^ *([\w.]+)[ \t]*=(.*)$", text)}


class LuantiMap(SavedMap):
    """The table `blocks` has a column `pos`, or since 5.12 the columns x, y and z."""

    noun = "mapblock"

    @functools.cached_property
    def _path(self) -> Path:
        if (backend := read_settings(self.folder / "world.mt").get("backend", "sqlite3")) != "sqlite3":
            raise InputError(
                f"{self.folder / 'world.mt'}: backend: is {backend}, and an update reads only sqlite3. "
                "Convert the map with the server's `--migrate sqlite3`, and back afterwards."
            )
        if not (self.folder / MAP).is_file():
            raise InputError(f"{self.folder / MAP}: the file is missing")
        return self.folder / MAP

    @functools.cached_property
    def _has_pos(self) -> bool:
        with transaction(self._path) as database:
            return "pos" in [name for (name,) in database.execute("SELECT name FROM pragma_table_info('blocks')")]

    def _match(self, key: str) -> str:
        return f"pos = {key}" if self._has_pos else "x = {} AND y = {} AND z = {}".format(*_axes(key))

    def files(self) -> list[Path]:
        log = self._path.with_name(f"{MAP}-wal")
        return [self._path, log] if log.exists() else [self._path]

    def read(self, keys: list[int]) -> Chunks:
        return read_blocks(self._path, keys, self._match("value"))

    def all_keys(self) -> list[int]:
        with transaction(self._path) as database:
            query = f"SELECT {'pos' if self._has_pos else 'z * 16777216 + y * 4096 + x'} FROM blocks"
            return [key for (key,) in database.execute(query)]

    def copy_to_base(self, path: Path) -> None:
        shutil.copyfile(self._path, path)

    def write(self, rows: Rows, pending: Path, mark: int) -> None:
        """One transaction, which also puts the mark in the file's header. After a kill the game rolls it back."""
        place = "(pos, data) VALUES (?1" if self._has_pos else f"(x, y, z, data) VALUES ({', '.join(_axes('?1'))}"
        delete, replace = f"DELETE FROM blocks WHERE {self._match('?1')}", f"REPLACE INTO blocks {place}, ?2)"
        with transaction(self._path) as database:
            database.execute("BEGIN EXCLUSIVE")
            for key, data in rows:
                database.execute(*((delete, [key]) if data is None else (replace, [key, data])))
            if database.total_changes:
                database.execute(f"PRAGMA user_version = {mark}")

    def written(self, pending: Path, mark: int) -> Callable[[int], bool]:
        with transaction(self._path) as database:
            is_marked = database.execute("PRAGMA user_version").fetchone()[0] == mark
        return lambda key: is_marked

    def was_endless(self) -> bool:
        return read_settings(self.folder / MAP_SETTINGS).get("mg_name") != "singlenode"

    def survey(self) -> Survey:
        """It is empty until the game has run with our mod."""
        try:
            return Survey.model_validate_json((self.folder / SURVEY).read_bytes())
        except (FileNotFoundError, ValidationError):
            return Survey()

    def players(self) -> list[Position]:
        """The node at each player's feet."""
        backend, found = (
            read_settings(self.folder / "world.mt").get("player_backend", "files"),
            list[Sequence[str | float]](),
        )
        if backend == "sqlite3" and (path := self.folder / "players.sqlite").exists():
            with transaction(path) as database:
                if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'player'").fetchone():
                    found += database.execute("SELECT posX, posY, posZ FROM player WHERE posX + posY + posZ NOT NULL")
        elif backend == "files":
            positions = (read_settings(path).get("position", "") for path in (self.folder / "players").glob("*"))
            found = [re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", position) for position in positions]
        elif backend not in ("sqlite3", "dummy"):
            logging.getLogger("worldbake").warning(
                "warning: players' positions are in %s, which an update does not read, so it may bury one", backend
            )
        nodes = ([round(float(value) / PLAYER_SCALE) for value in position] for position in found if len(position) == 3)
        return [(x, y, z) for x, y, z in nodes]
