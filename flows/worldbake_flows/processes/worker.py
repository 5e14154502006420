"""`worldbake worker`: Prefect's process worker, with the next process started ahead, and a dispatcher beside it."""

import asyncio
import logging
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any
from uuid import UUID

import httpx
import psutil
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import PrefectException
from prefect.workers.process import ProcessJobConfiguration, ProcessWorker, ProcessWorkerResult

from worldbake_flows.jobs.store import JobStore
from worldbake_flows.prefect.run_import import job_id_of
from worldbake_flows.processes import job
from worldbake_flows.processes.dispatcher import Dispatcher
from worldbake_flows.processes.logs import configure_logs
from worldbake_flows.settings import PREFIX, ServiceSettings
from worldbake_pipeline.base.errors import WorldbakeError

TICK_SECONDS, HEARTBEAT_SECONDS, SUBMISSION_HEARTBEAT_SECONDS = 0.05, 5, 1
QUERY_SECONDS, IDLE_QUERY_SECONDS = 1.0, 10.0  # between polls for runs, while a job is queued and while none is

logger = logging.getLogger("worldbake.worker")


class _FlowProcesses:
    """The processes that run flows, and a spare one that waits for the next run.

    On Linux each is forked from a server that has done what all jobs begin with, which saves seconds a job.
    Elsewhere forking is absent or unsafe.
    """

    def __init__(self, job_store: JobStore) -> None:
        self._job_store, self.running = job_store, set[str]()
        self._context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
        self._context.set_forkserver_preload([f"{__package__}.fork_server"])
        # PYTHONSAFEPATH keeps a user's modules in the working folder from shadowing ours.
        os.environ.update({f"{PREFIX}DATA": str(job_store.settings.data), "PYTHONSAFEPATH": "1"})
        self._spare = self._start()

    def _start(self) -> tuple[BaseProcess, Connection]:
        theirs, ours = self._context.Pipe(duplex=False)
        with theirs:
            (process := self._context.Process(target=job.main, args=(theirs,))).start()
        return process, ours

    async def run(
        self, flow_run: FlowRun, configuration: ProcessJobConfiguration, task_status: Any = None
    ) -> ProcessWorkerResult:
        """Replaces `ProcessWorker.run`, which starts three interpreters, one after another, for each run."""
        process, pipe = self._spare if self._spare[0].is_alive() else self._start()
        self._spare = self._start()
        self.running.add(str(flow_run.id))
        try:
            task_status.started(process.pid)
            with suppress(OSError), pipe:  # it may have ended
                await asyncio.to_thread(pipe.send, configuration.env)
            while process.exitcode is None:
                await asyncio.sleep(TICK_SECONDS)
        finally:
            self.running.discard(str(flow_run.id))
        return ProcessWorkerResult(status_code=process.exitcode, identifier=str(process.pid))

    def stop(self) -> None:
        """Requeue the running jobs and kill their processes. Files are written atomically, so that is safe."""
        with suppress(WorldbakeError):
            for record in self._job_store.unfinished():
                if record.flow_run_id in self.running:
                    self._job_store.release(record, "the service was stopped", crashed=False)
        for process in reversed(psutil.Process().children(recursive=True)):  # each before its parent, which reaps it
            with suppress(psutil.Error):
                process.kill()
                process.wait(1)


class _Submissions:
    """Heartbeats for the jobs whose runs a worker has taken, until their flows begin and send their own."""

    def __init__(self, worker: ProcessWorker, job_store: JobStore) -> None:
        self._worker, self._job_store, self._jobs = worker, job_store, dict[UUID, str]()

    def beat(self, taken: Iterable[FlowRun] = ()) -> None:
        held = self._worker.limiter.statistics().borrowers  # run ids, from the poll until the process ends
        jobs = self._jobs | {run.id: job_id_of(run) for run in taken}
        self._jobs = {run: job_id for run, job_id in jobs.items() if run in held}
        with suppress(WorldbakeError):
            for job_id in self._jobs.values():
                self._job_store.submitting(job_id, self._worker.name)

    async def keep_beating(self) -> None:
        while True:
            await asyncio.sleep(SUBMISSION_HEARTBEAT_SECONDS)
            self.beat()


async def _work_in_pool(pool: str, dispatcher: Dispatcher, processes: _FlowProcesses, limit: int) -> None:
    """Poll for runs until the pool changes. Unlike `ProcessWorker.start`, it survives any outage of Prefect."""
    worker = ProcessWorker(pool, prefetch_seconds=0, limit=limit, heartbeat_interval_seconds=HEARTBEAT_SECONDS)
    worker.run = processes.run  # type: ignore[method-assign]
    async with worker:
        submissions = _Submissions(worker, dispatcher.job_store)
        heartbeats = asyncio.create_task(submissions.keep_beating())
        polled, synchronised, seen = 0.0, time.monotonic(), None
        while dispatcher.pool == pool or processes.running:
            counts = dispatcher.scheduled, len(processes.running)
            with suppress(httpx.HTTPError, PrefectException):  # the dispatcher logs an outage
                if time.monotonic() - synchronised > HEARTBEAT_SECONDS:
                    synchronised = time.monotonic()
                    await worker.sync_with_backend()
                pause = QUERY_SECONDS if dispatcher.queued and len(processes.running) < limit else IDLE_QUERY_SECONDS
                if counts != seen or time.monotonic() - polled > pause:
                    polled, seen = time.monotonic(), counts
                    if taken := await worker.get_and_submit_flow_runs():
                        submissions.beat(taken)  # before the tasks that submit them can run
            await asyncio.sleep(TICK_SECONDS)
        heartbeats.cancel()


async def _work(dispatcher: Dispatcher, processes: _FlowProcesses, limit: int) -> None:
    while True:
        if dispatcher.pool:  # by then, jobs that were interrupted are back at the head of the queue
            await _work_in_pool(dispatcher.pool, dispatcher, processes, limit)
        await asyncio.sleep(TICK_SECONDS)


def main(settings: ServiceSettings) -> None:
    """Work until SIGTERM or SIGINT, with the Prefect server at PREFECT_API_URL."""
    configure_logs(settings, process="worker")
    logging.getLogger("prefect").setLevel(logging.WARNING)
    dispatcher = Dispatcher(JobStore(settings))
    processes, status = _FlowProcesses(dispatcher.job_store), 1
    # Prefect's worker has a thread of its own, so that a stop never waits for a server that does not answer.
    work = _work(dispatcher, processes, settings.concurrent_jobs)
    thread = threading.Thread(target=asyncio.run, args=(work,), name="worker", daemon=True)
    thread.start()
    try:
        dispatcher.run(thread.is_alive)
    except KeyboardInterrupt:
        status = 0
    except Exception:
        logger.exception("The dispatcher has failed.")
    finally:
        processes.stop()
        os._exit(status)
