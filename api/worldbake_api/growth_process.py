"""The process that grows worlds for the API. It stays alive, with its kernels loaded and the worlds' plans made.

A thread of the API would compete with the event loop for the GIL, and take the API down if it ran out of memory.
"""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection

import filelock

from worldbake_api.tile_process import set_up_worker
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.jobs.worlds import lock_world
from worldbake_flows.processes.logs import configure_logs
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.bake.growth import Grower
from worldbake_pipeline.bake.maintenance import run_maintenance
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.base.memory import release_freed_memory
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store import files

WARM_WORLDS = 4
LOCK_WAIT_SECONDS = 10.0  # for another writer. The regions are kept, so a later request only publishes them.


class WarmGrowers:
    """The worker's state. One thread uses it."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings, self._job_store = settings, JobStore(settings)
        self._growers: dict[str, Grower] = {}  # the least recently used is first

    def _grower(self, name: str) -> Grower:
        known = name in self._growers
        self._growers[name] = self._growers.pop(name) if known else Grower(self._settings.worlds / name)
        if len(self._growers) > WARM_WORLDS:
            self._growers.pop(next(iter(self._growers))).close()
        return self._growers[name]

    def _lock(self, name: str, timeout: float) -> AbstractContextManager[object]:
        return lock_world(self._job_store, name, timeout, create=False)

    def warm_up(self, name: str) -> None:
        self._grower(name).warm()

    def grow(self, name: str, regions: list[Window]) -> None:
        """The API processes of one machine take turns, so the second finds the regions that they share baked."""
        with filelock.FileLock(self._settings.state / "growing.lock"):
            self._grower(name).grow(regions, self._settings.workers, lock=lambda: self._lock(name, LOCK_WAIT_SECONDS))

    def tidy(self, name: str) -> None:
        with suppress(ConflictError, NotFoundError), self._lock(name, 0):  # another writer does the same when it ends
            run_maintenance(self._settings.worlds / name, self._settings.keep_revisions)
        release_freed_memory()


_worker = threading.local()


def _start_thread(settings: ServiceSettings) -> None:
    _worker.settings, _worker.growers = settings, None


def _start_process(settings: ServiceSettings, lifeline: Connection) -> None:
    def exit_with_api() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        files.release_leases(settings.worlds)
        os._exit(0)  # atomic file writes make that safe

    set_up_worker()
    configure_logs(settings, process="growth")
    threading.Thread(target=exit_with_api, daemon=True).start()
    _start_thread(settings)


def _call(method: Callable[..., None], *arguments: object) -> None:
    _worker.growers = _worker.growers or WarmGrowers(_worker.settings)  # here, so that a failure reaches the request
    method(_worker.growers, *arguments)


class GrowthWorker:
    """Runs the methods of `WarmGrowers` in a process, which starts on demand. Without `process` it is a thread."""

    def __init__(self, settings: ServiceSettings, process: bool) -> None:
        self._settings, self._is_process = settings, process
        self._executor: Executor | None = None
        self._lifeline: Connection | None = None  # the process exits when this is closed

    def _start(self) -> Executor:
        if not self._is_process:
            return ThreadPoolExecutor(1, "growth", _start_thread, (self._settings,))
        context = multiprocessing.get_context("spawn")
        theirs, self._lifeline = context.Pipe(duplex=False)
        return ProcessPoolExecutor(1, context, _start_process, (self._settings, theirs))

    async def call(self, method: Callable[..., None], *arguments: object) -> None:
        for _ in range(2):  # the process may have been killed while it was idle
            self._executor = self._executor or self._start()
            try:
                return await asyncio.wrap_future(self._executor.submit(_call, method, *arguments))
            except BrokenProcessPool:
                self.close()
        raise WorldbakeError("The process that grows worlds died twice. If memory is short, lower WORLDBAKE_WORKERS.")

    def close(self) -> None:
        if self._lifeline:
            self._lifeline.close()
        if self._executor:
            self._executor.shutdown(cancel_futures=True)
        self._executor = self._lifeline = None
