"""Tiles on demand: an LRU cache in front of a pool of worker processes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from anyio import BrokenWorkerProcess, to_process
from cachetools import LRUCache
from fastapi.concurrency import run_in_threadpool

from worldbake_api.tile_process import TileRequest, draw_in_worker, set_up_worker
from worldbake_flows.jobs.errors import QueueFullError
from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.store.reading.world import World

CACHE_BYTES = 128 << 20
ENTRY_BYTES = 1024  # what a cached tile costs besides its own bytes, which at sea are fewer
MAX_PROCESSES = 4
MAX_WAITING = 256  # requests for tiles that are not drawn yet: a few seconds of work


class TileCache:
    """Requests wait on the event loop, so that many of them do not use up the threads that other routes need."""

    def __init__(self) -> None:
        self._cache = LRUCache[TileRequest, bytes](CACHE_BYTES, lambda drawn: len(drawn) + ENTRY_BYTES)
        self._workers = asyncio.Semaphore(min(max(usable_cores() - 1, 1), MAX_PROCESSES))  # a core is the event loop's
        self._thread = asyncio.Lock()  # for tiles that no worker can draw
        self._ready, self._waiting = False, 0

    async def start_workers(self) -> None:
        """Start the first worker; a thread draws the tiles meanwhile. anyio starts others on demand, and ends them."""
        with suppress(BrokenWorkerProcess, OSError):
            await to_process.run_sync(set_up_worker)
        self._ready = True

    async def _draw(self, tile: TileRequest, world: World, is_abandoned: Callable[[], Awaitable[bool]]) -> bytes | None:
        """Each wait ends with a check that the tile is still wanted, and that no other request has drawn it."""

        async def is_needless() -> bool:
            return tile in self._cache or await is_abandoned()

        if not self._ready:
            async with self._thread:
                if not self._ready:
                    return self._cache.get(tile) if await is_needless() else await run_in_threadpool(tile.draw, world)
        async with self._workers:
            if await is_needless():
                return self._cache.get(tile)
            for manifest in (None, world.manifest):  # it can be large, so it is sent only on the second attempt
                with suppress(Exception):  # a real error is raised again, and reported, in the thread
                    return await to_process.run_sync(draw_in_worker, tile, manifest)
        async with self._thread:
            return await run_in_threadpool(tile.draw, world)

    async def get(self, tile: TileRequest, world: World, is_abandoned: Callable[[], Awaitable[bool]]) -> bytes | None:
        """None if the client has left before the tile's turn, as a map's does when it pans."""
        if drawn := self._cache.get(tile):
            return drawn
        if self._waiting >= MAX_WAITING:
            raise QueueFullError(f"{MAX_WAITING} tiles are waiting to be drawn. Try again in a second.", 1)
        self._waiting += 1
        try:
            if drawn := await self._draw(tile, world, is_abandoned):
                self._cache[tile] = drawn
        finally:
            self._waiting -= 1
        return drawn
