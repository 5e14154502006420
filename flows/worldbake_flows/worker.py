"""The worker: it gives each job a Prefect flow run, runs that in a process, and resumes what was interrupted.

Prefect's own runner leaves the run of a killed process Running for ever, and reports a shutdown as a user's cancel.
"""

import logging
import shutil
import signal
import sys
import time
from contextlib import suppress
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.client.schemas.objects import State, StateType
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.settings import PREFECT_API_REQUEST_TIMEOUT, PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from worldbake_flows import children
from worldbake_flows.deployments import Deployments
from worldbake_flows.ledger import Entry, Ledger
from worldbake_flows.logs import configure_logs
from worldbake_flows.presence import is_alive, present, set_ready
from worldbake_flows.refusals import ConflictError, NotFoundError
from worldbake_flows.settings import ServiceSettings

TICK_SECONDS, PREFECT_SECONDS = 0.1, 1.0
MOST_CRASHES = 5  # a job that takes its process down each time must not be tried for ever
PREFECT_AWAY = 75  # the exit status of a job that lost touch with Prefect

logger = logging.getLogger("worldbake.worker")


class Worker:
    def __init__(self, ledger: Ledger, client: SyncPrefectClient, name: str) -> None:
        self._ledger, self._settings, self._client, self._name = ledger, ledger.settings, client, name
        self._deployments = Deployments(ledger, client)
        self._running: dict[str, children.Child] = {}
        self._spare: children.Child | None = None  # a job's process that waits for its job
        self._complaint: str | None = "starting"

    def _release(self, job_id: str, worker: str | None, cause: str, crashed: bool) -> None:
        """Deal with a job whose process is gone."""
        with self._ledger.editing(job_id) as job:
            if job.state != "running" or job.worker != worker:
                return
            job.crashes += crashed
            if job.cancelling:
                job.end("cancelled")
            elif job.crashes >= MOST_CRASHES:
                job.end("failed", f"Given up after {job.crashes} crashes. The last time, {cause}.")
            else:
                job.state = "queued"
                self._ledger.log(job.id, "warning", f"Interrupted: {cause}. It will resume.")
        logger.info("job %s", job.state, extra={"facts": {"job": job_id}})

    def _tend_processes(self, jobs: list[Entry]) -> None:
        cancelling = {job.id for job in jobs if job.cancelling}
        for job_id, child in list(self._running.items()):
            if job_id in cancelling or child.poll() is not None:
                children.stop(self._running.pop(job_id), 0)  # any moment is safe: files are whole or absent
                away = child.returncode == PREFECT_AWAY
                cause = "Prefect did not answer" if away else f"its process ended with status {child.returncode}"
                self._release(job_id, self._name, cause, crashed=not away)
        for job in jobs:
            if job.worker != self._name and not is_alive(self._settings, job.worker or ""):
                self._release(job.id, job.worker, "its worker was killed", crashed=True)

    def _create_run(self, job: Entry) -> None:
        run = {
            "flow_id": str(self._client.create_flow_from_name(job.kind)),
            "name": f"{job.world} {job.id[:8]}",
            "parameters": {"request": job.request},
            "tags": [self._deployments.tag],
            "idempotency_key": job.id,
            "state": {"type": "PENDING", "name": "Queued"},
        }
        run_id = self._client.request("POST", "/flow_runs/", json=run).json()["id"]
        with self._ledger.editing(job.id) as job:
            job.flow_run_id, job.settled = run_id, False

    def _tend_runs(self) -> None:
        """Tell Prefect of new jobs and of how others ended, and take over the cancels that were made there."""
        jobs = self._ledger.unsettled()[:200]  # a page of Prefect's
        ids = [UUID(job.flow_run_id) for job in jobs if job.flow_run_id]
        found = self._client.read_flow_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=ids))) if ids else []
        states = {str(run.id): run.state_type.value.lower() for run in found if run.state_type}
        for job in jobs:
            state = states.get(job.flow_run_id or "")
            if job.over and job.id not in self._running:
                if state and state != job.state:
                    ending = State[None](type=StateType(job.state.upper()), message=job.error)
                    self._client.set_flow_run_state(job.flow_run_id or "", ending, force=True)
                with self._ledger.editing(job.id) as edited:
                    edited.settled = True
            elif job.state == "queued" and not state:
                self._create_run(job)
            elif state in ("cancelling", "cancelled"):
                with suppress(ConflictError):
                    self._ledger.cancel(job.id)

    def _forget_old_jobs(self) -> None:
        for job in self._ledger.oldest_beyond_history():
            if job.flow_run_id:
                with suppress(ObjectNotFound):
                    self._client.delete_flow_run(UUID(job.flow_run_id))
            shutil.rmtree(self._settings.job_folder(job.id), ignore_errors=True)
            self._ledger.forget(job.id)

    def _start_jobs(self) -> None:
        busy = sum(job.id in self._running for job in self._ledger.unfinished())
        for _ in range(busy, self._settings.concurrent_jobs):
            if not self._spare or self._spare.poll() is not None:
                self._spare = children.start("worldbake_flows.job", self._settings)
            if not (job := self._ledger.claim(self._name)):
                return
            children.tell(self._spare, job.id)
            self._running[job.id], self._spare = self._spare, None
            logger.info("job running", extra={"facts": {"job": job.id, "pid": self._running[job.id].pid}})

    def _tend_prefect(self) -> None:
        complaint = None
        try:
            self._deployments.tend()
            self._tend_runs()
            self._forget_old_jobs()
            self._client.read_flows(limit=1)  # when there is nothing else to ask
        except (httpx.HTTPError, PrefectException, NotFoundError) as error:
            complaint = error.response.reason_phrase if isinstance(error, httpx.HTTPStatusError) else repr(error)
        if complaint != self._complaint:
            logger.info(f"jobs wait for Prefect: {complaint}" if complaint else "Prefect answers, and jobs can run")
        self._complaint = complaint
        set_ready(self._settings, self._name, not complaint)
        if not complaint:
            self._start_jobs()

    def run(self) -> None:
        due = 0.0
        try:
            while True:
                jobs = self._ledger.unfinished()
                self._tend_processes([job for job in jobs if job.state == "running"])
                has_news = any(not job.flow_run_id for job in jobs) and not self._complaint
                if has_news or time.monotonic() >= due:
                    self._tend_prefect()
                    due = time.monotonic() + PREFECT_SECONDS
                time.sleep(TICK_SECONDS)
        finally:
            for child in filter(None, (self._spare, *self._running.values())):
                children.stop(child, 0)
            for job_id in self._running:
                self._release(job_id, self._name, "the service was stopped", crashed=False)


def main(settings: ServiceSettings) -> None:
    """Work until SIGTERM or SIGINT, with the Prefect server at PREFECT_API_URL."""
    configure_logs(settings, process="worker")
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    # The loop is its own retry, and must get back to its processes soon.
    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0, PREFECT_API_REQUEST_TIMEOUT: 15}):
        client = get_client(sync_client=True)
        with present(settings) as name:
            Worker(Ledger(settings), client, name).run()
