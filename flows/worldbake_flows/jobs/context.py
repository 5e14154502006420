"""A running job's context: its world, progress reports, cancellation and retries."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import tenacity

from worldbake_flows.jobs.store import JobRecord, JobStore, StageProgress
from worldbake_flows.jobs.worlds import lock_world
from worldbake_pipeline.base.errors import UnavailableError, WorldbakeError

logger = logging.getLogger("worldbake.job")


def _log_retry(state: tenacity.RetryCallState) -> None:
    assert state.outcome
    logger.warning("It will try again in %g s: %s", state.upcoming_sleep, state.outcome.exception())


# Calls a function, and retries without limit while the object store or the database is unavailable.
retry_while_unavailable = tenacity.Retrying(
    retry=tenacity.retry_if_exception_type(UnavailableError),
    wait=tenacity.wait_exponential(multiplier=0.5, max=10),
    before_sleep=_log_retry,
)


class JobContext:
    def __init__(
        self,
        job_store: JobStore,
        job: JobRecord,
        guard: Callable[[Path], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """`guard` is entered whenever the job has its world's lock."""
        self._job_store, self._job, self._guard = job_store, job, guard
        self.id, self.settings = job.id, job_store.settings
        self.world = job_store.settings.worlds / job.world
        self.folder = job_store.settings.job_folder(job.id)  # for the job's own files; not created yet
        self.stopping = threading.Event()  # set when the job is cancelled or reassigned

    def _raise_if_stopping(self) -> None:
        if self.stopping.is_set():
            raise WorldbakeError("The job was cancelled, or has been given to another worker.")

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Take the world's writer lock, waiting as long as that takes."""
        with (
            lock_world(self._job_store, self._job.world, math.inf, while_waiting=self._raise_if_stopping) as folder,
            self._guard(folder),
        ):
            yield folder

    def progress(self, stage: str, done: int, total: int, reused: int = 0, seconds: float = 0.0) -> None:
        """Record progress. While the database is down, only a stage's last report waits for it; others are dropped."""
        self._raise_if_stopping()
        latest = StageProgress(stage=stage, done=done, total=total, reused=reused, seconds=round(seconds, 3))

        def save() -> None:
            with self._job_store.editing(self.id) as job:
                if job.worker == self._job.worker:
                    job.stages = list(({known.stage: known for known in job.stages} | {stage: latest}).values())

        with suppress(UnavailableError):
            retry_while_unavailable(save) if done == total else save()

    def publishing(self) -> None:
        """Call this just before publishing. It ends cancellation, so a cancelled job has never published."""

        def save() -> None:
            with self._job_store.editing(self.id) as job:
                if job.cancelling or job.worker != self._job.worker:
                    self.stopping.set()
                self._raise_if_stopping()
                job.publishing = True

        retry_while_unavailable(save)
