"""Growing worlds within a request. Regions wait in one queue, where all who need a region share its one bake."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import TTLCache
from fastapi.concurrency import run_in_threadpool

from worldbake_api.growth_process import GrowthWorker, WarmGrowers
from worldbake_api.snapshots import OpenWorlds, Snapshot
from worldbake_flows.jobs.errors import ConflictError, DiskFullError, QueueFullError
from worldbake_flows.jobs.growth_limits import (
    bytes_per_cell,
    check_disk,
    count_cells,
    unbaked_cells,
    unbaked_regions,
    world_bytes,
)
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.base.errors import InputError, WorldbakeError
from worldbake_pipeline.grids.window import Window

QUEUED_REQUESTS = 4  # the queue holds as many cells as this many of the largest requests
MAX_WAITING = 1024  # requests
IDLE_SECONDS, MAINTENANCE_SECONDS = 3.0, 120.0  # grown worlds are tidied after such a pause, or else this often
MEASURE_SECONDS = 60.0  # how long a world's size on disk is estimated, before its files are listed again
HOUR = 3600

logger = logging.getLogger("worldbake.api")


class Grown(NamedTuple):
    snapshot: Snapshot  # a revision in which the area is baked
    regions: list[Window]  # those that were not baked when the request arrived


@dataclass
class _DiskUse:
    measured: int  # bytes
    per_cell: float  # the most bytes that a new cell takes
    cells_since: int = 0

    @classmethod
    def of(cls, snapshot: Snapshot) -> "_DiskUse":
        return cls(world_bytes(snapshot.folder), bytes_per_cell(snapshot.manifest))

    def may_have_passed(self, limit: float, cells: int) -> bool:
        """Whether the growth since the measurement could decide if `cells` more fit under a limit."""
        return self.measured <= limit - self.per_cell * cells < self.measured + self.per_cell * self.cells_since


class HourlyAllowance:
    """A token bucket of cells, which holds an hour's worth."""

    def __init__(self, cells: int) -> None:
        self._cells, self._full_at = cells, -math.inf

    def take(self, cells: int, now: float) -> None:
        full_at = max(self._full_at, now) + HOUR * cells / self._cells
        if (wait := full_at - now - HOUR) > 1e-6:
            raise QueueFullError(
                f"area: the service has grown the {self._cells:,} cells an hour that WORLDBAKE_MAX_GROW_RATE allows. "
                f"Try again in {math.ceil(wait):,} s.",
                retry_seconds=math.ceil(wait),
            )
        self._full_at = full_at


class GrowthQueue:
    """It lives on the event loop. One growth runs at a time, and takes the regions of one world that wait together."""

    def __init__(self, settings: ServiceSettings, worlds: OpenWorlds, worker: GrowthWorker) -> None:
        self._settings, self._worlds, self._worker = settings, worlds, worker
        self._max_cells = min(settings.max_grow_cells, settings.max_grow_rate)
        # By world and region, in order of arrival. Each resolves to None, or to the error that stopped its growth.
        self._queued: dict[tuple[str, Window], asyncio.Future[Exception | None]] = {}
        self._allowance = HourlyAllowance(settings.max_grow_rate)
        self._disk_use: TTLCache[str, _DiskUse] = TTLCache(1024, MEASURE_SECONDS)
        self._admitting, self._arrival = asyncio.Lock(), asyncio.Event()
        self._tidying: str | None = None
        self.waiting = 0  # requests

    def is_growing(self, name: str) -> bool:
        """Any thread may ask."""
        return any(world == name for world, _ in list(self._queued))

    def may_hold_lock(self, name: str) -> bool:
        return name == self._tidying or self.is_growing(name)

    async def _current(self, name: str) -> Snapshot:
        return self._worlds.ready(name, None) or await run_in_threadpool(self._worlds.open, name)

    async def _check_disk(self, snapshot: Snapshot, cells: int) -> None:
        name = snapshot.name
        cells += count_cells(region for world, region in self._queued if world == name)
        use = self._disk_use.get(name)
        if not use or use.may_have_passed(self._settings.max_world_bytes, cells):
            use = self._disk_use[name] = await run_in_threadpool(_DiskUse.of, snapshot)
        try:
            check_disk(self._settings, name, use.measured, use.per_cell * cells)
        except DiskFullError:
            self._disk_use.pop(name, None)  # it may be pruned before the next request
            raise

    async def _enqueue(self, snapshot: Snapshot, regions: list[Window]) -> set[asyncio.Future[Exception | None]]:
        """Only the regions that nobody has asked for yet count toward the limits."""
        keys = [(snapshot.name, region) for region in regions]
        async with self._admitting:
            results = {self._queued[key] for key in keys if key in self._queued}
            if new := [key for key in keys if key not in self._queued]:
                cells = count_cells(region for _, region in new)
                if cells + count_cells(region for _, region in self._queued) > QUEUED_REQUESTS * self._max_cells:
                    raise QueueFullError(f"area: {len(self._queued):,} regions are waiting already. Try again soon.")
                await self._check_disk(snapshot, cells)
                self._allowance.take(cells, time.monotonic())
                self._queued |= {key: asyncio.get_running_loop().create_future() for key in new}
                self._arrival.set()
            return results | {self._queued[key] for key in new}

    async def grow(self, name: str, area: Window) -> Grown:
        """Return once an area is baked and published. The land grows even if the caller stops waiting."""
        snapshot = await self._current(name)
        if not (cells := unbaked_cells(snapshot.regions.coverage, area)):
            return Grown(snapshot, [])
        if cells > self._max_cells:
            raise InputError(
                f"area: its unbaked regions have {cells:,} cells, over the limit of {self._max_cells:,} for a request. "
                "Ask for less, or submit a job with POST /v1/growths."
            )
        if self.waiting >= MAX_WAITING:
            raise QueueFullError(f"area: {MAX_WAITING:,} requests are waiting for land already. Try again soon.")
        regions = unbaked_regions(snapshot.regions.coverage, area)
        self.waiting += 1
        try:
            results, _ = await asyncio.wait(await self._enqueue(snapshot, regions))
        finally:
            self.waiting -= 1
        if error := next(filter(None, (result.result() for result in results)), None):
            raise error
        snapshot = await self._current(name)
        if unbaked_cells(snapshot.regions.coverage, area):
            raise ConflictError(f"world: {name} was replaced or rolled back while it grew. Try again.")
        return Grown(snapshot, regions)

    def _next_batch(self) -> tuple[str, list[Window]]:
        """The world that has waited longest, and up to a request's worth of its regions."""
        name, _ = next(iter(self._queued))
        regions = [region for world, region in self._queued if world == name]
        while count_cells(regions) > self._max_cells:
            regions.pop()
        return name, regions

    async def _grow_batch(self, name: str, regions: list[Window]) -> None:
        failure = None
        try:
            await self._worker.call(WarmGrowers.grow, name, regions)
        except Exception as error:
            failure = error
        if use := self._disk_use.get(name):
            use.cells_since += count_cells(regions)
        for region in regions:
            self._queued.pop((name, region)).set_result(failure)

    async def _tidy(self, name: str) -> None:
        self._tidying = name
        try:
            await self._worker.call(WarmGrowers.tidy, name)
        except Exception as error:
            known = isinstance(error, WorldbakeError)
            logger.warning("%s has grown, but could not be tidied: %s", name, error, exc_info=not known)
        self._tidying = None

    async def run(self) -> None:
        """Serve the queue. Until the first request, it watches for a partly baked world to prepare the worker for."""
        untidy, is_warm = dict[str, float](), False  # by world, since when
        while True:
            self._arrival.clear()
            if not self._queued:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._arrival.wait(), IDLE_SECONDS)
            if busy := bool(self._queued):
                name, regions = self._next_batch()
                await self._grow_batch(name, regions)
                untidy.setdefault(name, time.monotonic())
                is_warm = True
            elif not is_warm and (partly_baked := self._worlds.partly_baked()):
                is_warm = True
                with suppress(Exception):  # a request will meet the same error, and report it
                    await self._worker.call(WarmGrowers.warm_up, partly_baked)
            for name, since in list(untidy.items()):
                if not busy or time.monotonic() - since > MAINTENANCE_SECONDS:
                    del untidy[name]
                    await self._tidy(name)
