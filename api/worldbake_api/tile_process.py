"""The code that runs in a tile worker, which is a process of `anyio.to_process`.

A thread would compete with the event loop for the GIL, which slows both it and every other request several times.
"""

import functools
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from cachetools import LRUCache

from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.tile_encoding import Format, tile_bytes
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.world import World

CACHED_WORLDS = 8
NICENESS = 4  # a priority below the event loop's, and above a job's
# Idle files are closed after this long: an open file keeps its space when deleted, and Windows cannot delete it.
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


class _WorldCache:
    """The revisions that this worker has been sent. The server holds a reader lease while a tile is drawn."""

    def __init__(self) -> None:
        self._worlds = LRUCache[tuple[Path, str], World](CACHED_WORLDS)
        self._last_used: dict[World, float] = {}  # of those that have open files
        self._lock = threading.Lock()
        threading.Thread(target=self._close_idle_files, daemon=True).start()

    def draw(self, tile: TileRequest, manifest: Manifest | None) -> bytes:
        with self._lock:
            if manifest:
                self._worlds[tile.folder, tile.fingerprint] = World(tile.folder, manifest)
            world = self._worlds[tile.folder, tile.fingerprint]
            try:
                return tile.draw(world)
            finally:
                self._last_used[world] = time.monotonic()

    def _close_idle_files(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 2)
            with self._lock:
                for world in [one for one, used in self._last_used.items() if time.monotonic() - used > IDLE_SECONDS]:
                    world.close()
                    del self._last_used[world]


_world_cache = functools.cache(_WorldCache)


@functools.cache
def set_up_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends its workers
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(NICENESS)


def draw_in_worker(tile: TileRequest, manifest: Manifest | None) -> bytes:
    """Draw a tile. Without a manifest, this raises KeyError unless the worker has been sent that revision before."""
    set_up_worker()
    return _world_cache().draw(tile, manifest)
