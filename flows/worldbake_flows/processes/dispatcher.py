"""The dispatcher keeps jobs and their flow runs in sync. Prefect's workers execute the runs.

A job's run is Scheduled once no earlier job has its world, and waits as Queued until then. Prefect leaves the run of a
killed worker Running for ever, so a job whose heartbeats stop is scheduled again here. Any number of processes may
have a dispatcher, but only the leader talks to Prefect.
"""

import logging
import secrets
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from uuid import UUID

import filelock
import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.client.schemas.objects import FlowRun, State, StateType
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.settings import PREFECT_API_REQUEST_TIMEOUT, PREFECT_CLIENT_MAX_RETRIES, temporary_settings
from prefect.states import Failed, Pending, Scheduled

from worldbake_flows.jobs.errors import ConflictError
from worldbake_flows.jobs.schedules import ScheduleStore
from worldbake_flows.jobs.store import MAX_CRASHES, JobRecord, JobStore, now, startable_jobs
from worldbake_flows.prefect.deployments import PAGE_SIZE, Deployments
from worldbake_flows.prefect.parameters import to_parameters
from worldbake_flows.prefect.refusals import on_refusal
from worldbake_flows.prefect.retention import delete_skipped_runs
from worldbake_flows.prefect.run_import import RUN_KEY, import_run, job_id_of, schedule_name_of, skipped
from worldbake_flows.processes.logs import configure_logs
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.base.errors import InputError, UnavailableError, WorldbakeError
from worldbake_pipeline.store import files

TICK_SECONDS, ROUND_SECONDS = 0.1, 1.0
LEAD_SECONDS, RENEW_SECONDS = 10.0, 2.5
RECHECK_SECONDS = 60  # someone may delete a deployment, or the server may lose its database
GRACE = timedelta(seconds=5)  # for a flow to report its own final state
SUBMITTER_SECONDS = 5.0  # how long one of our processes may be silent while it starts a run
START_LEASES = 4  # for a stock worker, which sends no such heartbeats: lease periods until the flow must have begun
MISSED_HEARTBEATS = 3
QUEUED = "Queued"

logger = logging.getLogger("worldbake.worker")


class Dispatcher:
    def __init__(self, job_store: JobStore) -> None:
        self.job_store, self._settings, self._name = job_store, job_store.settings, secrets.token_hex(6)
        # The main loop retries, so the client does not.
        with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0, PREFECT_API_REQUEST_TIMEOUT: 15}):
            self._client = get_client(sync_client=True)
        self._deployments = Deployments(job_store, self._client)
        self._deployed: tuple[object, float] = None, 0.0  # the pool and schedules that Prefect was last given, and when
        # By job id and "beats" or "state": the latest value, and when it was first seen.
        self._observed: dict[tuple[str, str], tuple[object, float]] = {}
        self._renewed, self._workers = 0.0, 0  # when it last renewed the leader's lease (0: not leading); live workers
        self._last_error = "starting"
        self._has_skipped = False  # whether there may be more skipped runs than are kept
        self.pool: str | None = None  # set once the pool exists in Prefect
        self.scheduled = 0  # counts the runs that became ready for a worker
        self.queued = False  # whether any job is queued, for a worker whose dispatcher does not lead

    def _unchanged_for(self, job: JobRecord, what: str, value: object) -> float:
        """Seconds since the value last changed, on this process's clock, so that no two clocks need agree."""
        if self._observed.get((job.id, what), (None,))[0] != value:
            self._observed[job.id, what] = value, time.monotonic()
        return time.monotonic() - self._observed[job.id, what][1]

    def _is_dead(self, job: JobRecord) -> bool:
        """A job on this machine is dead once its lock is free, and any other once its lease has run out."""
        silent = self._unchanged_for(job, "beats", (job.worker, job.beats)) > self._settings.lease_seconds
        if not (path := self._settings.attempt_lock(job.worker or "")).exists():
            return silent
        try:
            with filelock.FileLock(path, blocking=False):
                return True
        except filelock.Timeout:
            return False

    def _submitter_is_dead(self, job: JobRecord) -> bool:
        return self._unchanged_for(job, "beats", (job.submitter, job.beats)) > SUBMITTER_SECONDS and bool(job.submitter)

    def _release_dead_jobs(self, jobs: list[JobRecord]) -> None:
        known = {job.id for job in jobs}
        self._observed = {key: value for key, value in self._observed.items() if key[0] in known}
        for job in jobs:
            if job.state == "running" and self._is_dead(job):
                self.job_store.release(job, "its process was killed, or went silent", crashed=True)
                files.remove_unless_open(self._settings.attempt_lock(job.worker or ""))
            elif job.state == "queued" and job.dispatched and self._submitter_is_dead(job):
                self._false_start(job, "The worker that took it was killed, or went silent.")

    def _force_state(self, run: FlowRun, state: State[None]) -> None:
        with suppress(ObjectNotFound):
            self._client.set_flow_run_state(run.id, state, force=True)

    def _import(self, run: FlowRun, kind: str) -> None:
        try:
            import_run(self.job_store, run, kind, run.parameters)
            self.scheduled += 1
        except UnavailableError:
            raise
        except WorldbakeError as error:
            if isinstance(error, InputError) and not schedule_name_of(run):
                return self._force_state(run, Failed(message=str(error)))
            logger.warning("run skipped: %s", error, extra={"facts": {"run": run.name}})
            self._force_state(run, skipped(error))
            self._has_skipped = True

    def _import_due_runs(self, taken_too: bool) -> None:
        """Make a job of each run that is due, or skip the run, without waiting for a worker to be free.

        A worker may take a run first, and be killed before its flow imports it. `taken_too` finds those.
        """
        kinds = {deployment: kind for kind, deployment in self._deployments.of_flow.items()}
        schedules = ScheduleStore(self.job_store).all()
        for name in self._deployments.of_schedule.keys() & schedules.keys():
            kinds[self._deployments.of_schedule[name]] = schedules[name].kind
        due = self._client.get_scheduled_flow_runs_for_deployments(list(kinds), now())
        runs = [FlowRun.model_validate(dict(run)) for run in due]
        if taken_too:
            taken = {"deployment_id": {"any_": list(kinds)}, "state": {"type": {"any_": [StateType.PENDING]}}}
            runs += self._client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(taken))
        for run in runs:
            if run.deployment_id and not self.job_store.find(job_id_of(run)):
                with on_refusal(logger.warning):
                    self._import(run, kinds[run.deployment_id])

    def _create_run(self, job: JobRecord, first: bool) -> None:
        run = self._client.create_flow_run_from_deployment(
            self._deployments.of_schedule.get(job.schedule or "") or self._deployments.of_flow[job.kind],
            parameters=to_parameters(job.request),
            name=f"{job.world} {job.id[:8]}",
            idempotency_key=RUN_KEY + job.id,
            state=Scheduled(scheduled_time=job.created) if first else Pending(name=QUEUED),
        )
        with self.job_store.editing(job.id) as edited:
            edited.flow_run_id, edited.dispatched, edited.settled = str(run.id), first, False
        self.scheduled += first

    def _false_start(self, job: JobRecord, cause: str) -> None:
        """A run that never began its job is scheduled again, and after too many the job fails."""
        with self.job_store.editing(job.id) as edited:
            unchanged = (edited.attempts, edited.false_starts) == (job.attempts, job.false_starts)
            if edited.state == "queued" and unchanged:
                edited.false_starts, edited.dispatched, edited.submitter = edited.false_starts + 1, False, None
                self.job_store.log(job.id, "warning", f"Not started: {cause}")
                if edited.false_starts >= MAX_CRASHES:
                    edited.end("failed", self._settings.without_paths(f"It could not be started. {cause}"))

    def _refused(self, job: JobRecord, cause: str) -> None:
        logger.warning("Prefect refused a request about its run: %s", cause, extra={"facts": {"job": job.id}})
        self._false_start(job, f"Prefect refused its run: {cause}")
        with self.job_store.editing(job.id) as edited:
            edited.settled = edited.over

    def _schedule(self, job: JobRecord, run: FlowRun) -> None:
        with self.job_store.editing(job.id) as edited:  # saved first: a worker may take and return it at once
            edited.dispatched, edited.submitter = edited.state == "queued", self._name
        if edited.dispatched:
            self._force_state(run, Scheduled(scheduled_time=job.created))  # workers take the earliest first
            with self.job_store.editing(job.id) as edited:
                if edited.submitter == self._name:
                    edited.submitter = None
            self.scheduled += 1

    def _sync_queued(self, job: JobRecord, run: FlowRun, first: bool) -> None:
        assert run.state
        parked, stuck = run.state.name == QUEUED, self._unchanged_for(job, "state", run.state.id)
        if not first:
            if not parked:
                with self.job_store.editing(job.id) as edited:
                    edited.dispatched = False
                self._force_state(run, Pending(name=QUEUED))
        elif parked or not job.dispatched:
            self._schedule(job, run)
        elif run.state.is_final():
            self._false_start(job, run.state.message or "")
        elif not run.state.is_scheduled() and stuck > START_LEASES * self._settings.lease_seconds:
            self._false_start(job, "A worker took it, and never began.")

    def _sync_finished(self, job: JobRecord, run: FlowRun | None) -> None:
        """Give a finished job's run the same final state."""
        final = StateType(job.state.upper())
        if run and run.state_type != final:
            if job.state != "cancelled" and job.finished and now() - job.finished < GRACE:
                return
            self._force_state(run, State[None](type=final, message=job.error))
        with self.job_store.editing(job.id) as edited:
            edited.settled = edited.over

    def _sync_run(self, job: JobRecord, run: FlowRun | None, first: bool) -> None:
        if job.over:
            self._sync_finished(job, run)
        elif run and run.state_type in (StateType.CANCELLING, StateType.CANCELLED) and not job.publishing:
            with suppress(ConflictError):
                self.job_store.cancel(job.id)
        elif job.state == "queued" and not job.detached:
            if run and run.deployment_id and run.work_queue_id:
                return self._sync_queued(job, run, first)
            if run:  # no worker would ever take it, as when its deployment was deleted
                self._client.delete_flow_run(run.id)
            self._create_run(job, first)

    def _sync_runs(self) -> None:
        jobs = self.job_store.unsettled()[:PAGE_SIZE]
        ids, first = [UUID(job.flow_run_id) for job in jobs if job.flow_run_id], startable_jobs(jobs)
        found = self._client.read_flow_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=ids))) if ids else []
        runs = {str(run.id): run for run in found}
        for job in jobs:
            with on_refusal(partial(self._refused, job)):
                self._sync_run(job, runs.get(job.flow_run_id or ""), job.id in first)

    def _delete_expired_jobs(self) -> None:
        for job in self.job_store.expired_jobs():
            if job.flow_run_id and not job.detached:
                with suppress(ObjectNotFound), on_refusal(logger.warning):
                    self._client.delete_flow_run(UUID(job.flow_run_id))
            files.remove_unless_open(self._settings.download(job.id))
            shutil.rmtree(self._settings.job_folder(job.id), ignore_errors=True)
            self.job_store.forget(job.id)

    def _count_workers(self, pool: str) -> int:
        return sum(
            now() - worker.last_heartbeat_time
            < timedelta(seconds=MISSED_HEARTBEATS * (worker.heartbeat_interval_seconds or 30))
            for worker in self._client.read_workers_for_work_pool(pool)
            if worker.last_heartbeat_time
        )

    def _round(self) -> None:
        pool, schedules = wanted = self._deployments.wanted()
        if time.monotonic() - self._renewed > RENEW_SECONDS or not self._workers:
            self._client.read_flows(limit=1)  # raises if Prefect is unreachable, so that another one leads
            self._workers = self._count_workers(pool) if self._deployed[0] else 0
            leads = self.job_store.lead(self._name, LEAD_SECONDS, self._workers)
            self._renewed = time.monotonic() if leads else 0.0
        if self._renewed:
            if recheck := wanted != self._deployed[0] or time.monotonic() - self._deployed[1] > RECHECK_SECONDS:
                self._deployments.synchronise(pool, schedules)
                self._deployed = wanted, time.monotonic()
            self._import_due_runs(taken_too=recheck)
            self._sync_runs()
            self._delete_expired_jobs()
            with on_refusal(logger.warning):
                self._deployments.delete_retired_runs()
                if recheck or self._has_skipped:
                    self._has_skipped = delete_skipped_runs(self.job_store, self._client)
        self.pool = pool

    def _report(self, error: Exception | None) -> None:
        message = repr(error) if error else ""
        if isinstance(error, httpx.HTTPStatusError):
            message = f"{error.request.url.path}: {error.response.reason_phrase}"
        if message != self._last_error:
            logger.info(f"jobs wait: {message}" if message else "Prefect answers, and jobs can run")
        self._last_error = message

    def _step_down(self) -> None:
        with suppress(WorldbakeError):
            if self._renewed:
                self.job_store.lead(self._name, 0, 0)
        self._renewed, self._deployed = 0.0, (None, 0.0)

    def run(self, keep_running: Callable[[], bool] = lambda: True) -> None:
        """Loop while `keep_running()` is true. SIGTERM raises KeyboardInterrupt, as Ctrl-C does."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        due, seen = 0.0, None
        try:
            while keep_running():
                try:
                    self._release_dead_jobs(jobs := self.job_store.unfinished())
                    states = [(job.id, job.state) for job in jobs]
                    self.queued = any(job.state == "queued" for job in jobs)
                    if time.monotonic() >= due or (states != seen and not self._last_error):
                        seen, due = states, time.monotonic() + ROUND_SECONDS
                        self._round()
                        self._report(None)
                except (httpx.HTTPError, PrefectException, WorldbakeError) as error:
                    if isinstance(error, WorldbakeError):  # no job could store a heartbeat meanwhile
                        self._observed.clear()
                    self._report(error)
                    self._step_down()
                time.sleep(TICK_SECONDS)
        finally:
            self._step_down()


def main(settings: ServiceSettings) -> None:
    """Run a dispatcher alone, for an API whose workers are Prefect's stock ones."""
    configure_logs(settings, process="dispatcher")
    with suppress(KeyboardInterrupt):
        Dispatcher(JobStore(settings)).run()
