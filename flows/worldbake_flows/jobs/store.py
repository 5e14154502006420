"""The job store. The API adds and cancels jobs, a dispatcher gives them flow runs, and attempts report progress."""

import functools
import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Select, func, select

from worldbake_flows.database.connection import Database
from worldbake_flows.database.tables import jobs, logs
from worldbake_flows.jobs.errors import ConflictError, NotFoundError, QueueFullError
from worldbake_flows.settings import ServiceSettings
from worldbake_flows.webhooks.store import WebhookStore

JobState = Literal["queued", "running", "completed", "failed", "cancelled"]
KEPT_JOBS = 1000
WEBHOOK_FIELDS = {"id", "kind", "world", "state", "schedule", "finished", "result", "error"}
DOCUMENTS = select(jobs.c.document)
NEWEST_FIRST = DOCUMENTS.order_by(jobs.c.number.desc())
MAX_CRASHES = 5  # so that a job that always crashes its process is not retried for ever

logger = logging.getLogger("worldbake.job")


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
    state: JobState = "queued"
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


class JobRecord(Job):
    """A job as it is stored. Replies are typed as `Job`, which leaves these fields out. Their names are format."""

    idempotency_key: str | None = None
    keep_revisions: int | None = None
    asked: dict[str, Any] | None = None  # a schedule's request, before a fresh seed was drawn
    detached: bool = False  # it runs in a user's own process, so no worker can resume it
    dispatched: bool = False  # its run has been scheduled since the job was last queued
    worker: str | None = None  # the name of its latest attempt
    submitter: str | None = None  # while it is queued: the process that is starting its run, if that is one of ours
    beats: int = 0  # the heartbeats of those two
    crashes: int = 0
    false_starts: int = 0  # runs that ended before their flow began
    publishing: bool = False  # once set, it cannot be cancelled
    settled: bool = False  # it is over, and its flow run has the same final state

    def end(self, state: JobState, error: str | None = None) -> None:
        self.state, self.error, self.finished, self.cancelling = state, error, now(), False

    def reopen(self) -> None:
        self.state, self.error, self.finished, self.result = "queued", None, None, None
        self.crashes, self.publishing, self.settled, self.dispatched = 0, False, False, True
        self.submitter = None

    def is_run_by(self, worker: str | None) -> bool:
        return self.state == "running" and self.worker == worker


def startable_jobs(records: list[JobRecord]) -> set[str]:
    """The ids of the queued jobs that may start. A world's jobs run one at a time, in their order."""
    busy, startable = {job.world for job in records if job.state == "running"}, set()
    for job in records:
        if job.state == "queued" and job.world not in busy:
            startable.add(job.id)
            busy.add(job.world)
    return startable


class LogLine(BaseModel):
    number: int
    time: datetime
    level: str = Field(examples=["info"])
    message: str


def _to_row(job: JobRecord) -> dict[str, Any]:
    columns = job.model_dump(include={"id", "kind", "world", "state", "schedule", "idempotency_key"})
    return columns | {"settled": int(job.settled), "document": job.model_dump_json()}


class JobStore:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings, self.database = settings, Database(settings)
        self.webhooks = WebhookStore(self.database)

    @functools.cached_property
    def tag(self) -> str:
        """The tag that distinguishes this service from others on a Prefect server."""
        return f"worldbake-{self.database.fact('instance')}"

    def pool(self) -> str:
        return self.database.fact("pool") or self.tag

    def lead(self, dispatcher: str, seconds: float, workers: int) -> bool:
        """Take or renew the leader's lease for `seconds`. Returns False if another dispatcher has it."""
        with self.database.transaction():
            leader = self.database.fact("dispatcher")
            if free := not leader or leader["name"] == dispatcher or leader["until"] < time.time():
                self.database.set_fact(
                    "dispatcher", {"name": dispatcher, "until": time.time() + seconds, "workers": workers}
                )
        return free

    def ready_workers(self) -> int:
        """The number of live Prefect workers, as the leading dispatcher last counted them."""
        leader = self.database.fact("dispatcher")
        return leader["workers"] if leader and leader["until"] > time.time() else 0

    def _records(self, query: Select[Any]) -> list[JobRecord]:
        return [JobRecord.model_validate_json(document) for (document,) in self.database.run(query)]

    def find(self, job_id: str) -> JobRecord | None:
        return next(iter(self._records(DOCUMENTS.where(jobs.c.id == job_id))), None)

    def get(self, job_id: str) -> JobRecord:
        if not (job := self.find(job_id)):
            raise NotFoundError(f"id: there is no job {job_id}")
        return job

    def search(self, filters: dict[str, str | None], offset: int, limit: int) -> list[JobRecord]:
        """Newest first. The filters' keys are columns, and a value of None matches all."""
        given = {column: value for column, value in filters.items() if value is not None}
        return self._records(NEWEST_FIRST.filter_by(**given).offset(offset).limit(limit))

    def unsettled(self) -> list[JobRecord]:
        return self._records(DOCUMENTS.where(jobs.c.settled == 0).order_by(jobs.c.number))

    def unfinished(self) -> list[JobRecord]:
        return [job for job in self.unsettled() if not job.over]

    def counts(self) -> list[tuple[str, str, int]]:
        return list(self.database.run(select(jobs.c.kind, jobs.c.state, func.count()).group_by("kind", "state")))

    def earlier(self, job: JobRecord) -> JobRecord | None:
        """The job that was accepted with the same idempotency key, if any."""
        from worldbake_flows.kinds import kinds  # a circular import

        if job.idempotency_key is None:
            return None
        for other in self._records(DOCUMENTS.where(jobs.c.idempotency_key == job.idempotency_key)):
            if other.kind != job.kind or not kinds()[job.kind].model_validate(job.request).matches(other.request):
                raise ConflictError(f"Idempotency-Key: it belongs to job {other.id}, whose request was different")
            return other
        return None

    def add(self, job: JobRecord) -> JobRecord:
        with self.database.transaction():
            if earlier := self.earlier(job):
                return earlier
            if sum(other.state == "queued" for other in self.unfinished()) >= self.settings.max_queue:
                raise QueueFullError(
                    f"The queue is full, with {self.settings.max_queue} jobs waiting. Try again later."
                )
            self.database.run(jobs.insert().values(_to_row(job)))
            self.log(job.id, "info", "Queued.")
        return job

    @contextmanager
    def editing(self, job_id: str) -> Iterator[JobRecord]:
        """Load a job and save it in one transaction, with the webhook messages if it has just ended."""
        with self.database.transaction():
            was_over = (job := self.get(job_id)).over
            yield job
            self.database.run(jobs.update().where(jobs.c.id == job.id).values(_to_row(job)))
            if job.over and not was_over:
                self.webhooks.enqueue(f"job.{job.state}", job.model_dump(mode="json", include=WEBHOOK_FIELDS))

    def cancel(self, job_id: str) -> JobRecord:
        """End a queued job, or ask its worker to stop a running one."""
        with self.editing(job_id) as job:
            if job.state in ("completed", "failed") or (job.publishing and not job.over):
                raise ConflictError(f"id: job {job.id} has {job.state if job.over else 'begun to publish'} already")
            if job.state == "queued":
                job.end("cancelled")
                job.settled = job.flow_run_id is None
            job.cancelling = job.state == "running"
        return job

    def submitting(self, job_id: str, submitter: str) -> None:
        """Send a heartbeat for a queued job whose run is being started. If they stop, it is started again."""
        if (found := self.find(job_id)) and found.state == "queued":
            with self.editing(job_id) as job:
                if job.state == "queued":
                    job.submitter, job.beats = submitter, job.beats + 1

    def begin(self, job_id: str, worker: str) -> JobRecord | None:
        """Start an attempt at a job, if it is queued and no earlier job has its world."""
        with self.database.transaction():
            if job_id not in startable_jobs(self.unfinished()):
                return None
            with self.editing(job_id) as job:
                job.state, job.worker, job.stages, job.false_starts = "running", worker, [], 0
                job.submitter = None
                job.started, job.attempts = job.started or now(), job.attempts + 1
        return job

    def finish(self, attempt: JobRecord, result: dict[str, Any] | None, error: str | None) -> None:
        with self.editing(attempt.id) as job:
            if not job.is_run_by(attempt.worker):
                return
            if error is None:
                job.end("completed")
            elif job.cancelling:
                job.end("cancelled")
            else:
                job.end("failed", self.settings.without_paths(error))
            job.result = result
        logger.info("job %s", job.state, extra={"facts": {"error": job.error} if job.error else {}})

    def release(self, attempt: JobRecord, cause: str, crashed: bool) -> None:
        """Requeue the job of an interrupted attempt, or end it if it cannot resume."""
        with self.editing(attempt.id) as job:
            if not job.is_run_by(attempt.worker):
                return
            job.crashes += crashed
            if job.cancelling:
                job.end("cancelled")
            elif job.detached:
                job.end("failed", f"Interrupted: {cause}. It ran inside another flow's process, and cannot resume.")
            elif job.crashes >= MAX_CRASHES:
                job.end("failed", f"Given up after {job.crashes} crashes. The last time, {cause}.")
            else:
                job.state, job.dispatched, job.worker = "queued", False, None
                self.log(job.id, "warning", f"Interrupted: {cause}. It will resume.")
        logger.info("job %s", job.state, extra={"facts": {"job": job.id}})

    def expired_jobs(self) -> list[JobRecord]:
        return self._records(NEWEST_FIRST.where(jobs.c.settled == 1).offset(KEPT_JOBS).limit(20))

    def forget(self, job_id: str) -> None:
        with self.database.transaction():
            self.database.run(logs.delete().where(logs.c.job == job_id))
            self.database.run(jobs.delete().where(jobs.c.id == job_id))

    def log(self, job_id: str, level: str, message: str) -> None:
        line = {"job": job_id, "time": now().isoformat(), "level": level}
        with self.database.transaction():  # so that lines become visible in the order of their numbers
            self.database.run(logs.insert().values(message=self.settings.without_paths(message), **line))

    def lines(self, job_id: str, after: int, limit: int) -> list[LogLine]:
        query = logs.select().where(logs.c.job == job_id, logs.c.number > after).order_by(logs.c.number).limit(limit)
        return [LogLine(**row._asdict()) for row in self.database.run(query)]
