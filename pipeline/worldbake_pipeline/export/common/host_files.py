"""What games and editors do in an export's folder, and how a new export keeps it."""

import os
import re
import signal
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from worldbake_pipeline.store.inventory import FILE_MANAGER_LITTER

if sys.platform == "linux":
    import fcntl

# Unity and Godot keep an asset's identity and import settings in such a file beside it.
EDITOR_SUFFIXES = (".meta", ".import", ".uid")
# Godot's editor rewrites a project's settings, and fills its cache, merely by opening it.
GODOT_SETTINGS, GODOT_CACHE = "project.godot", ".godot"
# SQLite would apply these to any database of that name, and so corrupt a new one.
SQLITE_JOURNAL = re.compile(r"-(journal|wal|shm)$")
# Luanti's list of a world's mods and databases, and the lines of it that belong with the map.
LUANTI_SETTINGS, LUANTI_MAP_SETTING = "world.mt", re.compile(rb"\s*(gameid|backend)\s*=")
# What Minecraft adds to its map. Beside a new export it would hide the new land, or put old creatures in it.
MINECRAFT_LEVEL, MINECRAFT_DATA = "level.dat", ("data", "data/minecraft")
MINECRAFT_MAP = re.compile(r"(region|entities|poi|dimensions|data/minecraft/world_gen_settings\.dat)(/|$)")
# A running Luanti or Minecraft has one of these open for writing.
OPEN_IN_A_GAME = ("*.sqlite", "session.lock")


def is_editors(name: str) -> bool:
    """Whether an editor or a file manager writes this file merely by opening the folder."""
    path = PurePosixPath(name)
    by_godot = name == GODOT_SETTINGS or path.parts[0] == GODOT_CACHE
    return by_godot or path.suffix in EDITOR_SUFFIXES or path.name in FILE_MANAGER_LITTER


def is_of_map(name: str, exported: Collection[str]) -> bool:
    """Whether a file or a folder is one of an export's files, or belongs with the map that they hold."""
    is_minecrafts = MINECRAFT_LEVEL in exported and MINECRAFT_MAP.match(name)
    return bool(is_minecrafts) or SQLITE_JOURNAL.sub("", name) in exported


def merge_luanti_settings(servers: bytes, exported: bytes) -> bytes:
    """The server's world.mt, with the new export's game and map backend."""
    ours = [line for line in exported.splitlines() if LUANTI_MAP_SETTING.match(line)]
    theirs = [line for line in servers.splitlines() if not LUANTI_MAP_SETTING.match(line)]
    return b"\n".join([*ours, *theirs, b""])


def _is_open_for_writing(path: Path) -> bool:
    if sys.platform == "linux":
        # A read lease is refused while anyone, in any container, has the file open for writing.
        with suppress(OSError), path.open("rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # sent if it is opened meanwhile; the default one kills
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
            return False
    # Only Linux has leases, and only for a file's owner.
    opened = (process.info["open_files"] or () for process in psutil.process_iter(["open_files"]))
    return any(file.path == str(path) for files in opened for file in files)


def file_open_in_a_game(folder: Path) -> Path | None:
    """A file that shows that a game is running in this folder. Windows itself refuses to move such a folder."""
    candidates = (path for pattern in OPEN_IN_A_GAME for path in folder.glob(pattern) if path.is_file())
    return None if os.name == "nt" else next(filter(_is_open_for_writing, candidates), None)
