"""A process that draws tiles: the service's handle on it, and its own side.

A thread would take turns at the GIL with the event loop, which slows both it and every other request several times.
The two sides send each other pickles through the process's standard input and output. It ends when its input does.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.tile_encoding import Format, tile_bytes
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.world import World

KEPT_WORLDS = 8
NICENESS = 4  # below the event loop, and above a job
# Files that go unused for so long are closed: an open one keeps its space when deleted, and on Windows cannot be.
IDLE_SECONDS = 1.0


class TileRequest(NamedTuple):
    folder: Path
    fingerprint: str  # of the revision
    layer: str
    window: Window
    step: int
    kind: Format

    def draw(self, world: World) -> bytes:
        return tile_bytes(world, self.layer, self.window, self.step, self.kind)


class TileProcess:
    """It starts when first asked, and again after it has died. Its calls block, and one thread at a time makes them."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def _ask(self, order: tuple[TileRequest, Manifest | None] | None) -> Any:
        try:
            process = self._process = self._process or _start()
            assert process.stdin and process.stdout
            process.stdin.write(pickle.dumps(order))
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.stop()
            return None

    def start(self) -> None:
        """Returns when it is ready."""
        self._ask(None)

    def draw(self, tile: TileRequest, manifest: Manifest) -> bytes | None:
        """None if that fails in any way. A manifest can be large, so it is sent only if the tile fails without it."""
        return self._ask((tile, None)) or self._ask((tile, manifest))

    def stop(self) -> None:
        """Any thread may call this."""
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


def _start() -> subprocess.Popen[bytes]:
    """-P keeps the working folder's modules from being imported. In a group of its own, Ctrl-C does not reach it."""
    command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.main()"]
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.BELOW_NORMAL_PRIORITY_CLASS
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, creationflags=flags)
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + NICENESS)
    return process


class _Worlds:
    """The revisions that the process has been sent. The service holds each against pruning while its tile is drawn."""

    def __init__(self) -> None:
        self._worlds = LRUCache[tuple[Path, str], World](KEPT_WORLDS)
        self._last_used: dict[World, float] = {}  # of those that have open files
        self._lock = threading.Lock()

    def draw(self, tile: TileRequest, manifest: Manifest | None) -> bytes:
        with self._lock:
            if manifest:
                self._worlds[tile.folder, tile.fingerprint] = World(tile.folder, manifest)
            world = self._worlds[tile.folder, tile.fingerprint]
            try:
                return tile.draw(world)
            finally:
                self._last_used[world] = time.monotonic()

    def keep_closing_idle_files(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 2)
            with self._lock:
                for world in [one for one, used in self._last_used.items() if time.monotonic() - used > IDLE_SECONDS]:
                    world.close()
                    del self._last_used[world]


def main() -> None:
    replies, worlds = os.fdopen(os.dup(sys.stdout.fileno()), "wb"), _Worlds()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not pass for a reply
    threading.Thread(target=worlds.keep_closing_idle_files, daemon=True).start()
    with suppress(EOFError, OSError, pickle.UnpicklingError), replies:
        while True:
            order, drawn = pickle.load(sys.stdin.buffer), None
            with suppress(Exception):  # the service then draws the tile itself, and reports the error
                drawn = order and worlds.draw(*order)
            pickle.dump(drawn, replies)
            replies.flush()
