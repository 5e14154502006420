"""The process of one job: it runs the job's flow run, and records how that ended."""

import importlib
import logging
import os
import sys
from typing import Any
from uuid import UUID

import httpx
from prefect import flow
from prefect.client.orchestration import get_client
from prefect.exceptions import Abort, ObjectNotFound
from prefect.flow_engine import run_flow
from prefect.states import Pending
from prefect.task_runners import ThreadPoolTaskRunner

from worldbake_flows import children
from worldbake_flows.context import JobContext
from worldbake_flows.kinds import kinds
from worldbake_flows.ledger import Entry, Ledger, State
from worldbake_flows.logs import configure_logs
from worldbake_flows.settings import ServiceSettings
from worldbake_flows.worker import PREFECT_AWAY
from worldbake_pipeline.baking.upkeep import tidy
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.store.pruning import prune

NICENESS = 5  # readers come first

logger = logging.getLogger("worldbake.job")


def _worth_logging(record: logging.LogRecord) -> bool:
    return not record.getMessage().startswith(("Finished in state Completed", "View at "))


class _LedgerHandler(logging.Handler):
    """Prefect has the logs too, but the API must have them while Prefect is down."""

    def __init__(self, ledger: Ledger, job_id: str) -> None:
        super().__init__(logging.INFO)
        self._ledger, self._job_id = ledger, job_id

    def emit(self, record: logging.LogRecord) -> None:
        self._ledger.log(self._job_id, record.levelname.lower(), record.getMessage())


def _end(ledger: Ledger, job_id: str, state: State, result: dict[str, Any] | None, error: str | None) -> None:
    with ledger.editing(job_id) as job:
        if job.over:
            return
        if state == "failed" and job.cancelling:
            state, error = "cancelled", None
        job.end(state, error and ledger.settings.without_paths(error))
        job.result = result
    logger.info("job %s", state, extra={"facts": {"error": error} if error else {}})


def _tidy(context: JobContext, keep: int | None) -> None:
    try:
        with context.writing() as folder:
            if keep and (pruned := prune(folder, keep)).revisions:
                first, last = pruned.revisions[0], pruned.revisions[-1]
                logger.info("Pruned revisions %d to %d, which freed %d bytes.", first, last, pruned.bytes)
            tidy(folder)
    except (WorldbakeError, OSError) as error:
        logger.warning("The new revision stands, but old ones could not be pruned: %s", error)


def _run(ledger: Ledger, job: Entry) -> None:
    settings, context = ledger.settings, JobContext(ledger, job)
    parsed = kinds()[job.kind].model_validate(job.request)

    @flow(name=job.kind, task_runner=ThreadPoolTaskRunner(parsed.threads(settings)), persist_result=False)
    def body(request: dict[str, Any]) -> None:
        result = parsed.run(context)
        if parsed.writes:
            _tidy(context, job.keep_revisions or settings.keep_revisions)
        _end(ledger, job.id, "completed", result, None)  # at once: the work must not be done twice for Prefect's sake

    run_id, parameters = UUID(job.flow_run_id), {"request": job.request}
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(run_id, Pending(), force=True)  # an interrupted run is still Running
        client.update_flow_run(run_id, parameters=parameters)
        run_flow(body, client.read_flow_run(run_id), parameters)


def _lost_prefect(error: BaseException | None) -> bool:
    if error is None:
        return False
    return isinstance(error, httpx.HTTPError | ObjectNotFound) or _lost_prefect(error.__cause__ or error.__context__)


def main(settings: ServiceSettings) -> None:
    """It starts before there is a job, since its imports take longer than a small bake does."""
    importlib.import_module("worldbake_flows.bake")
    job_id = children.hear()
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    configure_logs(settings, process="job", job=job_id)
    ledger = Ledger(settings)
    logging.getLogger().addHandler(_LedgerHandler(ledger, job_id))
    for handler in logging.getLogger().handlers:
        handler.addFilter(_worth_logging)
    try:
        _run(ledger, ledger.get(job_id))
    except WorldbakeError as error:
        _end(ledger, job_id, "failed", None, str(error))
    except MemoryError:
        _end(ledger, job_id, "failed", None, "Out of memory. Lower region_size or WORLDBAKE_WORKERS.")
    except (Exception, Abort) as error:
        if _lost_prefect(error):
            sys.exit(PREFECT_AWAY)
        logger.exception("The job failed unexpectedly.")
        _end(ledger, job_id, "failed", None, f"An unexpected error: {error!r}")
