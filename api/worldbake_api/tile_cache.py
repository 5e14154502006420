"""Tiles on demand: the last ones served are kept, and the others wait their turn to be drawn."""

import asyncio

from cachetools import LRUCache
from fastapi.concurrency import run_in_threadpool

from worldbake_api.tile_process import TileProcess, TileRequest
from worldbake_pipeline.base.cores import usable_cores
from worldbake_pipeline.store.reading.world import World

CACHE_BYTES = 128 << 20
MAX_PROCESSES = 4


class TileCache:
    """Requests wait on the event loop, so that a crowd of them holds none of the threads that other routes need."""

    def __init__(self) -> None:
        self._kept = LRUCache[TileRequest, bytes](CACHE_BYTES, len)
        self._processes: list[TileProcess] = []
        # The one last used comes first, so another starts only when that is busy.
        self._idle = asyncio.LifoQueue[TileProcess]()
        self._thread = asyncio.Lock()  # for tiles that no process can draw
        self._ready = False

    async def use_processes(self) -> None:
        """Until the first has started, a thread draws the tiles. A core is left for the event loop."""
        self._processes = [TileProcess() for _ in range(min(max(usable_cores() - 1, 1), MAX_PROCESSES))]
        await run_in_threadpool(self._processes[-1].start)
        for process in self._processes:
            self._idle.put_nowait(process)
        self._ready = True

    def close(self) -> None:
        self._ready = False
        for process in self._processes:
            process.stop()

    async def _from_process(self, tile: TileRequest, world: World) -> bytes | None:
        process = await self._idle.get()
        try:
            return self._kept.get(tile) or await run_in_threadpool(process.draw, tile, world.manifest)
        finally:
            self._idle.put_nowait(process)

    async def _draw(self, tile: TileRequest, world: World) -> bytes:
        """After each wait it looks again whether another request has had the same tile drawn."""
        if not self._ready:
            async with self._thread:
                if not self._ready:
                    return self._kept.get(tile) or await run_in_threadpool(tile.draw, world)
        if drawn := await self._from_process(tile, world):
            return drawn
        async with self._thread:
            return await run_in_threadpool(tile.draw, world)

    async def get(self, tile: TileRequest, world: World) -> bytes:
        if not (drawn := self._kept.get(tile)):
            drawn = self._kept[tile] = await self._draw(tile, world)
        return drawn
