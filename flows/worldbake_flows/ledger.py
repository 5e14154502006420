"""Jobs and their logs. The API adds and cancels them, a worker starts them, and each one reports here itself."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from worldbake_flows.database import Database
from worldbake_flows.refusals import ConflictError, NotFoundError, QueueFullError
from worldbake_flows.settings import ServiceSettings

State = Literal["queued", "running", "completed", "failed", "cancelled"]
KEPT_JOBS = 1000


def now() -> datetime:
    return datetime.now(UTC)


class StageProgress(BaseModel):
    stage: str = Field(examples=["regions"])
    done: int = Field(examples=[3])
    total: int = Field(examples=[4])
    reused: int = Field(0, description="Of those done, the tasks whose result was stored already.")
    seconds: float = 0.0


class Job(BaseModel):
    id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    kind: str = Field(examples=["bake"])
    world: str = Field(examples=["island"])
    state: State = "queued"
    request: dict[str, Any]
    schedule: str | None = Field(None, description="The schedule that started it, if one did.")
    flow_run_id: str | None = Field(None, description="Its run in Prefect, once Prefect has heard of it.")
    created: datetime = Field(default_factory=now)
    started: datetime | None = None
    finished: datetime | None = None
    attempts: int = Field(0, description="How often it has been started.")
    cancelling: bool = False
    stages: list[StageProgress] = []
    result: dict[str, Any] | None = Field(None, examples=[{"revision": 3}])
    error: str | None = None

    @property
    def over(self) -> bool:
        return self.state not in ("queued", "running")


class Entry(Job):
    """A job, with what only the service needs to know of it."""

    idempotency_key: str | None = None
    keep_revisions: int | None = None
    worker: str | None = None
    crashes: int = 0
    publishing: bool = False  # from then on it cannot be cancelled
    settled: bool = False  # it is over, and Prefect knows how it ended

    def end(self, state: State, error: str | None = None) -> None:
        self.state, self.error, self.finished, self.cancelling = state, error, now(), False


class LogLine(BaseModel):
    number: int
    time: datetime
    level: str = Field(examples=["info"])
    message: str


class Ledger:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings, self.database = settings, Database(settings)

    def _where(self, condition: str, *values: Any) -> list[Entry]:
        rows = self.database.run(f"SELECT document FROM jobs WHERE {condition}", *values)
        return [Entry.model_validate_json(document) for (document,) in rows]

    def find(self, job_id: str) -> Entry | None:
        return next(iter(self._where("id = ?", job_id)), None)

    def get(self, job_id: str) -> Entry:
        if not (job := self.find(job_id)):
            raise NotFoundError(f"id: there is no job {job_id}")
        return job

    def search(self, filters: dict[str, str | None], offset: int, limit: int) -> list[Entry]:
        """Newest first. The filters' keys are columns, and a value of None matches all."""
        given = {column: value for column, value in filters.items() if value is not None}
        condition = " AND ".join(["1", *(f"{column} = ?" for column in given)])
        return self._where(f"{condition} ORDER BY number DESC LIMIT ? OFFSET ?", *given.values(), limit, offset)

    def unsettled(self) -> list[Entry]:
        return self._where("settled = 0 ORDER BY number")

    def unfinished(self) -> list[Entry]:
        return [job for job in self.unsettled() if not job.over]

    def counts(self) -> list[tuple[str, str, int]]:
        return self.database.run("SELECT kind, state, count(*) FROM jobs GROUP BY kind, state")

    def earlier(self, job: Entry) -> Entry | None:
        """The job that was accepted with the same idempotency key, if any."""
        for other in self._where("idempotency_key = ?", job.idempotency_key):
            if (other.kind, other.request) != (job.kind, job.request):
                raise ConflictError(f"Idempotency-Key: it belongs to job {other.id}, whose request was different")
            return other
        return None

    def add(self, job: Entry) -> Entry:
        with self.database.transaction():
            if earlier := self.earlier(job):
                return earlier
            if sum(other.state == "queued" for other in self.unfinished()) >= self.settings.max_queue:
                raise QueueFullError(
                    f"The queue is full, with {self.settings.max_queue} jobs waiting. Try again later."
                )
            values = job.id, job.kind, job.world, job.state, job.schedule, job.idempotency_key, job.model_dump_json()
            self.database.run("INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, 0, ?)", *values)
            self.log(job.id, "info", "Queued.")
        return job

    @contextmanager
    def editing(self, job_id: str) -> Iterator[Entry]:
        with self.database.transaction():
            job = self.get(job_id)
            yield job
            values = job.state, job.settled, job.model_dump_json(), job.id
            self.database.run("UPDATE jobs SET state = ?, settled = ?, document = ? WHERE id = ?", *values)

    def cancel(self, job_id: str) -> Entry:
        """End a queued job, or ask its worker to stop a running one."""
        with self.editing(job_id) as job:
            if job.state in ("completed", "failed") or (job.publishing and not job.over):
                raise ConflictError(f"id: job {job.id} has {job.state if job.over else 'begun to publish'} already")
            if job.state == "queued":
                job.end("cancelled")
                job.settled = job.flow_run_id is None
            job.cancelling = job.state == "running"
        return job

    def claim(self, worker: str) -> Entry | None:
        """Start the oldest job that Prefect knows of. A world's jobs run one at a time, in their order."""
        with self.database.transaction():
            jobs = self.unfinished()
            taken = {job.world for job in jobs if job.state == "running"}
            for waiting in jobs:
                if waiting.world not in taken and waiting.flow_run_id:
                    with self.editing(waiting.id) as job:
                        job.state, job.worker, job.stages = "running", worker, []
                        job.started, job.attempts = job.started or now(), job.attempts + 1
                    return job
                taken.add(waiting.world)
        return None

    def oldest_beyond_history(self) -> list[Entry]:
        return self._where("settled = 1 ORDER BY number DESC LIMIT 20 OFFSET ?", KEPT_JOBS)

    def forget(self, job_id: str) -> None:
        with self.database.transaction():
            self.database.run("DELETE FROM logs WHERE job = ?", job_id)
            self.database.run("DELETE FROM jobs WHERE id = ?", job_id)

    def log(self, job_id: str, level: str, message: str) -> None:
        line = job_id, now().isoformat(), level, self.settings.without_paths(message)
        self.database.run("INSERT INTO logs VALUES (NULL, ?, ?, ?, ?)", *line)

    def lines(self, job_id: str, after: int, limit: int) -> list[LogLine]:
        query = "SELECT number, time, level, message FROM logs WHERE job = ? AND number > ? ORDER BY number LIMIT ?"
        rows = self.database.run(query, job_id, after, limit)
        return [LogLine(**dict(zip(LogLine.model_fields, row, strict=True))) for row in rows]
