"""Schedules, as the API or a file gives them. prefect/deployments.py makes each a Prefect deployment."""

import logging
import re
import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from worldbake_flows.database import tables
from worldbake_flows.jobs import cron
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.jobs.store import JobStore, now
from worldbake_flows.kinds import JobRequest, kinds
from worldbake_flows.settings import NAME_PATTERN
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.errors import InputError, WorldbakeError
from worldbake_pipeline.base.validation import FieldError, field_errors

MAX_SCHEDULES = 200
SCHEDULE_TAG = "worldbake-schedule:"  # followed by the name; its deployment's runs inherit the tag
MIN_INTERVAL, MAX_INTERVAL = 5, 366 * 86_400
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
CRON_NAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}

logger = logging.getLogger("worldbake.schedules")


def _error_lines(key: str, error: ValidationError) -> list[str]:
    """A nested table's validation errors, with `key` put in front of each path."""
    return [FieldError((key, *fault.path), fault.cause).line() for fault in field_errors(error)]


class ScheduleRequest(BaseModel):
    """When to run a job. Give `cron` or `interval`."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [
                {
                    "cron": "0 4 * * *",
                    "timezone": "Europe/Berlin",
                    "fresh_seed": True,
                    "job": {"world": "daily", "recipe": "island", "set": {"size": 512}},
                }
            ]
        },
    )

    cron: str | None = Field(None, max_length=200, description="Five fields, or @hourly, @daily, @weekly, @monthly.")
    timezone: str = Field("UTC", description="The IANA time zone of `cron`.")
    interval: float | None = Field(
        None, ge=MIN_INTERVAL, le=MAX_INTERVAL, description="Seconds, or text such as 90s, 30m, 6h or 7d."
    )
    job: dict[str, Any] = Field(description="The body that would submit the job, and its `kind` if not bake.")
    fresh_seed: bool = Field(False, description="Draw a new seed for each run.")
    keep_revisions: int = Field(10, ge=2, le=10**9, description="After each run, prune the world to this many.")
    paused: bool = False

    @field_validator("cron")
    @classmethod
    def _cron(cls, text: str | None) -> str | None:
        if text is None:
            return None
        text = CRON_NAMES.get(text.strip().lower()) or " ".join(text.split())
        if text.count(" ") != 4:
            raise ValueError("needs five fields: minute, hour, day of the month, month and day of the week")
        return text

    @field_validator("timezone")
    @classmethod
    def _timezone(cls, name: str) -> str:
        if name != "UTC" and name not in available_timezones():
            raise ValueError("must be an IANA time zone, such as Europe/Berlin")
        return name

    @field_validator("interval", mode="before")
    @classmethod
    def _with_unit(cls, value: Any) -> Any:
        match = (
            re.fullmatch(r"\s*([0-9]+(?:\.[0-9]+)?)\s*([smhd])\s*", value.lower()) if isinstance(value, str) else None
        )
        return float(match[1]) * UNITS[match[2]] if match else value

    @field_validator("job")
    @classmethod
    def _kind_in_any_case(cls, job: dict[str, Any]) -> dict[str, Any]:
        return job | {"kind": job["kind"].strip().lower()} if isinstance(job.get("kind"), str) else job

    @model_validator(mode="after")
    def _one_timing(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError("needs either cron or interval")
        return self

    def request(self) -> JobRequest:
        body = dict(self.job)
        kind = body.pop("kind", "bake")
        if not isinstance(kind, str) or kind not in kinds():
            raise InputError(f"job.kind: must be one of {', '.join(kinds())}")
        try:
            return kinds()[kind].model_validate(body)
        except ValidationError as error:
            raise InputError("\n".join(_error_lines("job", error))) from None

    def seeded(self, request: JobRequest) -> JobRequest:
        # Within 2⁵³, so that a JavaScript client reads the seed exactly.
        return request.with_seed(secrets.randbits(53)) if self.fresh_seed else request

    def next_request(self) -> JobRequest:
        """The request of one run."""
        return self.seeded(self.request())

    def check_cron(self) -> None:
        """Not a pydantic validator: it imports Prefect, and a stored schedule must load even if its cron is bad."""
        if self.cron:
            cron.next_time(self.cron, self.timezone, now())


class Schedule(ScheduleRequest):
    name: str
    source: Literal["api", "file"]
    created: datetime = Field(default_factory=now, description="An interval counts from here.")
    error: str | None = Field(None, description="Why Prefect refused it, if it did.")

    def next_time(self) -> datetime | None:
        if self.paused:
            return None
        if self.cron:
            with suppress(InputError):
                return cron.next_time(self.cron, self.timezone, now())
            return None
        interval = timedelta(seconds=self.interval or 0)
        return self.created + ((now() - self.created) // interval + 1) * interval


class ScheduleStore:
    """The stored schedules."""

    def __init__(self, job_store: JobStore) -> None:
        self._database, self._settings = job_store.database, job_store.settings

    def all(self) -> dict[str, Schedule]:
        rows = self._database.run(tables.schedules.select().order_by("name"))
        return {name: Schedule.model_validate_json(document) for name, document in rows}

    def get(self, name: str) -> Schedule:
        if not (schedule := self.all().get(name)):
            raise NotFoundError(f"schedule: there is none called {name}")
        return schedule

    def _save(self, schedule: Schedule) -> Schedule:
        self._database.put(tables.schedules, schedule.name, document=schedule.model_dump_json())
        return schedule

    def _refuse_if_from_file(self, schedule: Schedule | None) -> None:
        if schedule and schedule.source == "file":
            raise ConflictError(
                f"schedule: {schedule.name} comes from the schedules file. Change it there, or pause it."
            )

    def put(self, name: str, request: ScheduleRequest) -> Schedule:
        request.check_cron()
        request.next_request().check(self._settings)
        with self._database.transaction():
            others = self.all()
            self._refuse_if_from_file(earlier := others.pop(name, None))
            if len(others) >= MAX_SCHEDULES:
                raise ConflictError(f"schedule: there are {MAX_SCHEDULES} already, which is the limit")
            created = earlier.created if earlier else now()
            return self._save(Schedule(**dict(request), name=name, source="api", created=created))

    def change(self, name: str, **changes: Any) -> Schedule:
        with self._database.transaction():
            return self._save(self.get(name).model_copy(update=changes))

    def delete(self, name: str) -> None:
        with self._database.transaction():
            self._refuse_if_from_file(self.get(name))
            self._database.run(tables.schedules.delete().filter_by(name=name))

    def _warn_if_invalid(self, name: str, request: JobRequest) -> None:
        """Only a warning, since a full disk or a missing upload must not keep the service from starting."""
        try:
            request.check(self._settings)
        except WorldbakeError as error:
            logger.warning("%s: %s: as things stand, its runs will fail: %s", self._settings.schedules, name, error)

    def _read_file(self) -> dict[str, ScheduleRequest]:
        path, requests = self._settings.schedules, {}
        for name, body in documents.read(path).items():
            try:
                if not re.fullmatch(NAME_PATTERN, name):
                    raise InputError("a name may hold only letters, digits, dots, dashes and underscores")
                requests[name] = ScheduleRequest.model_validate(body)
                self._warn_if_invalid(name, requests[name].next_request())
            except ValidationError as error:
                raise InputError("\n".join(f"{path}: {line}" for line in _error_lines(name, error))) from None
            except InputError as error:
                raise InputError(f"{path}: {name}: {error}") from None
            try:
                requests[name].check_cron()
            except InputError as error:
                raise InputError(f"{path}: {name}.{error}") from None
        return requests

    def load_file(self) -> None:
        """Sync the stored schedules with the file. A pause through the API lasts until the file's `paused` changes."""
        requests = self._read_file()
        with self._database.transaction():
            stored = self.all()
            for name, schedule in stored.items():
                if schedule.source == "file" and name not in requests:
                    self._database.run(tables.schedules.delete().filter_by(name=name))
            for name, request in requests.items():
                schedule, fact = Schedule(**dict(request), name=name, source="file"), f"{name} is paused in the file"
                if earlier := stored.get(name):
                    schedule.created = earlier.created
                    if self._database.fact(fact) == request.paused:
                        schedule.paused = earlier.paused
                self._database.set_fact(fact, request.paused)
                self._save(schedule)
