"""One attempt at a job, inside its flow run: claim the job, send heartbeats, run it, and record the outcome."""

import logging
import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import filelock
import httpx
from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext
from prefect.exceptions import Abort, ObjectNotFound

from worldbake_flows.jobs.context import JobContext, retry_while_unavailable
from worldbake_flows.jobs.schedule_guard import guard_world
from worldbake_flows.jobs.store import JobRecord, JobStore
from worldbake_flows.prefect.parameters import to_parameters
from worldbake_flows.prefect.run_import import import_run, parse_request, request_of, schedule_name_of, skipped
from worldbake_flows.processes.logs import copy_job_logs
from worldbake_flows.settings import load_settings
from worldbake_pipeline.bake.maintenance import run_maintenance
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.history.pruning import prune

WATCH_SECONDS = 0.25
HEARTBEATS_PER_LEASE = 5

logger = logging.getLogger("worldbake.job")


def _is_retry(flow: FlowRunContext) -> bool:
    """Whether someone has scheduled the run again since it ended, as Retry in Prefect's UI does."""
    assert flow.flow_run
    states = sorted(
        get_client(sync_client=True).read_flow_run_states(flow.flow_run.id), key=lambda state: state.timestamp
    )
    transitions = [state for state in states if state.is_scheduled() or state.is_final()]
    return bool(transitions) and transitions[-1].is_scheduled()


def _get_or_create_job(job_store: JobStore, flow: FlowRunContext, kind: str, parameters: dict[str, Any]) -> JobRecord:
    """The run's job, created if it has none. Parameters that were changed in Prefect replace the job's request."""
    run = flow.flow_run
    assert run
    try:
        job = retry_while_unavailable(lambda: import_run(job_store, run, kind, parameters))
    except WorldbakeError as error:
        if not (run.auto_scheduled or schedule_name_of(run)):
            raise
        flow.client.set_flow_run_state(run.id, skipped(error), force=True)
        raise Abort(str(error)) from None
    request = request_of(job_store, run, kind, parameters)
    is_retry = job.settled and _is_retry(flow)
    with job_store.editing(job.id) as job:
        if is_retry and job.settled:
            job.reopen()
        if job.state == "queued":
            job.flow_run_id = str(run.id)
            if not any(request.matches(stored) for stored in (job.asked, job.request) if stored):
                job.world, job.request, job.asked = request.world, request.model_dump(mode="json"), None
    if job.asked and job.asked != job.request:
        flow.client.update_flow_run(run.id, parameters=to_parameters(job.request))  # to show the seed that was drawn
    return job


def _begin(job_store: JobStore, job: JobRecord, worker: str) -> JobRecord:
    """Claim the job. Behind an earlier job on its world, a deployment's run frees its worker and a subflow waits."""
    while not (begun := retry_while_unavailable(lambda: job_store.begin(job.id, worker))):
        if (state := retry_while_unavailable(lambda: job_store.get(job.id)).state) != "queued" and job.detached:
            raise WorldbakeError(f"The job is {state}.")
        if not job.detached:
            raise Abort("An earlier job has its world." if state == "queued" else f"The job is {state} already.")
        time.sleep(WATCH_SECONDS)
    return begun


def _watch(job_store: JobStore, job: JobRecord, context: JobContext, done: threading.Event) -> None:
    """Send heartbeats, and exit if the job is cancelled or reassigned. Atomic file writes make that safe."""
    last_beat = time.monotonic()
    while not done.wait(WATCH_SECONDS):
        with suppress(WorldbakeError):
            if time.monotonic() - last_beat > job_store.settings.lease_seconds / HEARTBEATS_PER_LEASE:
                with job_store.editing(job.id) as edited:
                    edited.beats += edited.is_run_by(job.worker)
                last_beat = time.monotonic()
            latest = job_store.get(job.id)
            ended_here = latest.over and latest.worker == job.worker
            if latest.cancelling or not (latest.is_run_by(job.worker) or ended_here):
                context.stopping.set()
                if job.detached:  # the process is the user's, so the job stops at its next step
                    continue
                files.release_leases(job_store.settings.worlds)
                job_store.release(job, "it was stopped", crashed=False)
                os._exit(0)


@contextmanager
def _attempt(job_store: JobStore, job: JobRecord) -> Iterator[tuple[JobRecord, JobContext]]:
    """Holds a file lock, by which a dispatcher on this machine detects a crash before the lease expires."""
    worker, done = secrets.token_hex(8), threading.Event()
    try:
        with filelock.FileLock(job_store.settings.attempt_lock(worker)):
            job = _begin(job_store, job, worker)
            context = JobContext(job_store, job, partial(guard_world, job_store, job))
            threading.Thread(target=_watch, args=(job_store, job, context, done), name="job", daemon=True).start()
            with copy_job_logs(lambda level, message: job_store.log(job.id, level, message), job.id, job.flow_run_id):
                logger.info("job running", extra={"facts": {"pid": os.getpid()}})
                yield job, context
    finally:
        done.set()
        files.remove_unless_open(job_store.settings.attempt_lock(worker))


def _prune_and_clean(context: JobContext, keep: int | None) -> None:
    try:
        with context.writing() as folder:
            if keep and (pruned := prune(folder, keep)).revisions:
                first, last = pruned.revisions[0], pruned.revisions[-1]
                logger.info("Pruned revisions %d to %d, which freed %d bytes.", first, last, pruned.bytes)
            run_maintenance(folder)
    except (WorldbakeError, OSError) as error:
        logger.warning("The new revision stands, but old ones could not be pruned: %s", error)


def _is_prefect_outage(error: BaseException | None) -> bool:
    if error is None:
        return False
    return isinstance(error, httpx.HTTPError | ObjectNotFound) or _is_prefect_outage(
        error.__cause__ or error.__context__
    )


def _error_message(error: Exception) -> str:
    if isinstance(error, WorldbakeError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Lower region_size or WORLDBAKE_WORKERS."
    logger.exception("The job failed unexpectedly.")
    return f"An unexpected error: {error!r}"


def run_as_job(kind: str, **parameters: Any) -> dict[str, Any]:
    """The body of every public flow. It returns the job's `result`."""
    flow = FlowRunContext.get()
    assert flow, "it runs inside a flow"
    job_store = retry_while_unavailable(lambda: JobStore(load_settings()))
    job = retry_while_unavailable(lambda: _get_or_create_job(job_store, flow, kind, parameters))
    with _attempt(job_store, job) as (job, context):
        try:
            request = parse_request(kind, job.request)
            result = retry_while_unavailable(lambda: request.run(context))  # finished work is reused
            if request.writes:
                _prune_and_clean(context, job.keep_revisions or job_store.settings.keep_revisions)
        except BaseException as error:
            if isinstance(error, Exception) and not _is_prefect_outage(error):
                cause = _error_message(error)
                retry_while_unavailable(lambda: job_store.finish(job, None, cause))
            else:
                with suppress(WorldbakeError):  # if this fails, the lease expires instead
                    cause = "Prefect did not answer" if isinstance(error, Exception) else "its worker was stopped"
                    job_store.release(job, cause, crashed=False)
            raise
        retry_while_unavailable(lambda: job_store.finish(job, result, None))
        return result
