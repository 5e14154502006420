"""Tiles on demand: an LRU cache in front of a pool of worker processes."""

import asyncio
from contextlib import suppress

from anyio import BrokenWorkerProcess, to_process
from cachetools import LRUCache
from fastapi.concurrency import run_in_threadpool

from worldbake_api.tile_process import TileRequest, draw_in_worker, set_up_worker
from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.store.reading.world import World

CACHE_BYTES = 128 << 20
MAX_PROCESSES = 4


class TileCache:
    """Requests wait on the event loop, so that many of them do not use up the threads that other routes need."""

    def __init__(self) -> None:
        self._cache = LRUCache[TileRequest, bytes](CACHE_BYTES, len)
        self._workers = asyncio.Semaphore(min(max(usable_cores() - 1, 1), MAX_PROCESSES))  # a core is the event loop's
        self._thread = asyncio.Lock()  # for tiles that no worker can draw
        self._ready = False

    async def start_workers(self) -> None:
        """Start the first worker; a thread draws the tiles meanwhile. anyio starts others on demand, and ends them."""
        with suppress(BrokenWorkerProcess, OSError):
            await to_process.run_sync(set_up_worker)
        self._ready = True

    async def _draw(self, tile: TileRequest, world: World) -> bytes:
        """The cache is checked again after each wait, since another request may have drawn the same tile."""
        if not self._ready:
            async with self._thread:
                if not self._ready:
                    return self._cache.get(tile) or await run_in_threadpool(tile.draw, world)
        async with self._workers:
            for manifest in (None, world.manifest):  # it can be large, so it is sent only on the second attempt
                with suppress(Exception):  # a real error is raised again, and reported, in the thread
                    return self._cache.get(tile) or await to_process.run_sync(draw_in_worker, tile, manifest)
        async with self._thread:
            return await run_in_threadpool(tile.draw, world)

    async def get(self, tile: TileRequest, world: World) -> bytes:
        if not (drawn := self._cache.get(tile)):
            drawn = self._cache[tile] = await self._draw(tile, world)
        return drawn
