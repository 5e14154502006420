"""What a job is given while it runs."""

import math
from contextlib import AbstractContextManager
from pathlib import Path

from worldbake_flows.ledger import Entry, Ledger, StageProgress
from worldbake_flows.worlds import writing_in_turn
from worldbake_pipeline.base.errors import WorldbakeError


class JobContext:
    def __init__(self, ledger: Ledger, job: Entry) -> None:
        self._ledger, self._job = ledger, job
        self.id, self.settings = job.id, ledger.settings
        self.world = ledger.settings.worlds / job.world
        self.folder = ledger.settings.job_folder(job.id)  # for files of its own; it does not exist yet

    def writing(self) -> AbstractContextManager[Path]:
        """Hold the world as its only writer, after any other has finished."""
        return writing_in_turn(self._ledger, self._job.world, math.inf)

    def progress(self, stage: str, done: int, total: int, reused: int = 0, seconds: float = 0.0) -> None:
        latest = StageProgress(stage=stage, done=done, total=total, reused=reused, seconds=round(seconds, 3))
        with self._ledger.editing(self.id) as job:
            job.stages = list(({known.stage: known for known in job.stages} | {stage: latest}).values())

    def publishing(self) -> None:
        """Call this just before publishing. A job that is reported as cancelled has then never published."""
        with self._ledger.editing(self.id) as job:
            if job.cancelling:
                raise WorldbakeError("The job was cancelled.")
            job.publishing = True
