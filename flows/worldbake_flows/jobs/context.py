"""What a job is given while it runs."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar

from worldbake_flows.jobs.store import Entry, Ledger, StageProgress
from worldbake_flows.jobs.worlds import writing_in_turn
from worldbake_pipeline.base.errors import UnavailableError, WorldbakeError

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 10.0
Result = TypeVar("Result")

logger = logging.getLogger("worldbake.job")


def patiently(work: Callable[[], Result]) -> Result:
    """Try again for as long as the store or the database is away."""
    pause = FIRST_PAUSE
    while True:
        try:
            return work()
        except UnavailableError as error:
            logger.warning("It will try again in %g s: %s", pause, error)
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


class JobContext:
    def __init__(self, ledger: Ledger, job: Entry) -> None:
        self._ledger, self._job = ledger, job
        self.id, self.settings = job.id, ledger.settings
        self.world = ledger.settings.worlds / job.world
        self.folder = ledger.settings.job_folder(job.id)  # for files of its own; it does not exist yet
        self.stopping = threading.Event()  # it has been cancelled, or given to another worker

    def _go_on(self) -> None:
        if self.stopping.is_set():
            raise WorldbakeError("The job was cancelled, or has been given to another worker.")

    def writing(self) -> AbstractContextManager[Path]:
        """Hold the world as its only writer, after any other has finished."""
        return writing_in_turn(self._ledger, self._job.world, math.inf, while_waiting=self._go_on)

    def progress(self, stage: str, done: int, total: int, reused: int = 0, seconds: float = 0.0) -> None:
        """The work goes on while the database is away, and only its last step in each stage waits for that."""
        self._go_on()
        latest = StageProgress(stage=stage, done=done, total=total, reused=reused, seconds=round(seconds, 3))

        def note() -> None:
            with self._ledger.editing(self.id) as job:
                if job.worker == self._job.worker:
                    job.stages = list(({known.stage: known for known in job.stages} | {stage: latest}).values())

        with suppress(UnavailableError):
            patiently(note) if done == total else note()

    def publishing(self) -> None:
        """Call this just before publishing. A job that is reported as cancelled has then never published."""

        def note() -> None:
            with self._ledger.editing(self.id) as job:
                if job.cancelling or job.worker != self._job.worker:
                    self.stopping.set()
                self._go_on()
                job.publishing = True

        patiently(note)
