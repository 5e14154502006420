"""Schedules, as the API or a file gives them. prefect/deployments.py makes each a Prefect deployment."""

import hashlib
import json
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
from worldbake_flows.jobs.claims import Claim, bake_id, editing_claims
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.jobs.store import JobRecord, JobStore, now
from worldbake_flows.kinds import JobRequest, kinds
from worldbake_flows.settings import NAME_PATTERN
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.errors import InputError, WorldbakeError
from worldbake_pipeline.base.validation import FieldError, field_errors

MAX_SCHEDULES = 200
SCHEDULE_TAG = "worldbake-schedule:"  # followed by the name; its deployment's runs inherit the tag
VERSION_TAG = "worldbake-version:"  # followed by a hash of the definition that a run was planned for
MIN_INTERVAL, MAX_INTERVAL = 5, 366 * 86_400
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
CRON_NAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}

logger = logging.getLogger("worldbake.schedules")


def _file_pause_fact(name: str) -> str:
    return f"{name} is paused in the file"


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

    @property
    def kind(self) -> str:
        return self.job.get("kind", "bake")

    @property
    def world(self) -> str:
        return self.job["world"]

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
    error: str | None = Field(None, description="Why Prefect refused it, or why it has paused itself.")

    def version_tag(self) -> str:
        """Keys at their defaults are left out, so that a release that adds one changes no schedule."""
        definition = self.model_dump(mode="json", exclude={"source", "error"}, exclude_defaults=True)
        return VERSION_TAG + hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:12]

    def asks_for(self, job: JobRecord) -> bool:
        """Whether a bake of its world is one that it expects: a schedule's, or its own job submitted by hand."""
        with suppress(InputError):
            return bool(job.schedule) or (self.kind == job.kind and self.request().matches(job.request))
        return False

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
        self._job_store, self._database, self._settings = job_store, job_store.database, job_store.settings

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

    def _cancel_jobs(self, name: str, cause: str, spared: str | None = None) -> None:
        for job in self._job_store.unfinished():
            if job.schedule == name and job.id != spared and not (job.publishing or job.cancelling):
                self._job_store.log(job.id, "info", f"Cancelled, since its schedule was {cause}.")
                self._job_store.cancel(job.id)

    def _drop_claim(self, schedule: Schedule) -> None:
        with editing_claims(self._job_store, schedule.world) as claims:
            claims.pop(schedule.name, None)

    def _replace(self, earlier: Schedule | None, schedule: Schedule) -> bool:
        """Save a definition, and stop what another one began. Returns whether it needs a new claim."""
        if earlier and earlier.paused and schedule.paused:
            schedule.error = earlier.error
        self._save(schedule)
        if schedule.paused or (earlier and earlier.version_tag() != schedule.version_tag()):
            self._cancel_jobs(schedule.name, "paused" if schedule.paused else "changed")
        is_new = not earlier or (earlier.world, earlier.kind) != (schedule.world, schedule.kind)
        if earlier and is_new:
            self._drop_claim(earlier)
        return is_new

    def _remove(self, schedule: Schedule) -> None:
        self._database.run(tables.schedules.delete().filter_by(name=schedule.name))
        self._database.run(tables.facts.delete().filter_by(name=_file_pause_fact(schedule.name)))
        self._cancel_jobs(schedule.name, "deleted")
        self._drop_claim(schedule)

    def _claim_for(self, schedule: Schedule) -> Claim:
        """Whoever names a world asks for the one that is there, or is being baked. Only a bake can replace it."""
        if schedule.kind != "bake":
            return Claim(bakes=None)
        claim = Claim(jobs=[job.id for job in self._job_store.unfinished() if job.world == schedule.world])
        claim.add(bake_id(self._settings.worlds / schedule.world))
        return claim

    def _claim(self, schedule: Schedule) -> None:
        claim = self._claim_for(schedule)
        with editing_claims(self._job_store, schedule.world) as claims:
            claims[schedule.name] = claim

    def claim_if_missing(self, schedule: Schedule) -> None:
        """Claim late, as for a schedule of an earlier release. The jobs tell if someone else has baked since."""
        with editing_claims(self._job_store, schedule.world) as claims:
            if schedule.name in claims:
                return
        claim = self._claim_for(schedule)
        for job in self._job_store.search({"world": schedule.world, "kind": "bake", "state": "completed"}, 0, 1):
            if schedule.kind == "bake" and job.created > schedule.created and not schedule.asks_for(job):
                claim = Claim()
        claim.jobs = []
        with editing_claims(self._job_store, schedule.world) as claims:
            claims.setdefault(schedule.name, claim)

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
            schedule = Schedule(**dict(request), name=name, source="api", created=created)
            is_new = self._replace(earlier, schedule)
        if is_new:
            self._claim(schedule)
        return schedule

    def pause(self, name: str) -> Schedule:
        with self._database.transaction():
            self._replace(earlier := self.get(name), schedule := earlier.model_copy(update={"paused": True}))
        return schedule

    def pause_with_error(self, name: str, error: str, failing_job: str) -> None:
        with self._database.transaction():
            self._cancel_jobs(name, "paused", failing_job)
            self._save(self.get(name).model_copy(update={"paused": True, "error": error}))

    def resume(self, name: str) -> Schedule:
        """If the schedule has paused itself, this also gives it the world that its error was about."""
        with self._database.transaction():
            if not (schedule := self.get(name)).paused:
                return schedule
            with editing_claims(self._job_store, schedule.world) as claims:
                if schedule.error and (claim := claims.get(name)):
                    claim.add(claim.refused)
                    claim.refused = None
            return self._save(schedule.model_copy(update={"paused": False, "error": None}))

    def set_refusal(self, name: str, error: str | None) -> None:
        """Record why Prefect refused a schedule, or that it no longer does. A paused one keeps its error."""
        with self._database.transaction():
            if (schedule := self.all().get(name)) and not schedule.paused:
                self._save(schedule.model_copy(update={"error": error}))

    def delete(self, name: str) -> None:
        with self._database.transaction():
            self._refuse_if_from_file(schedule := self.get(name))
            self._remove(schedule)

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
        requests, new = self._read_file(), set[str]()
        with self._database.transaction():
            stored = self.all()
            for name, schedule in stored.items():
                if schedule.source == "file" and name not in requests:
                    self._remove(schedule)
                elif schedule.paused:  # an earlier release left its job queued
                    self._cancel_jobs(name, "paused")
            for name, request in requests.items():
                schedule = Schedule(**dict(request), name=name, source="file")
                if earlier := stored.get(name):
                    schedule.created = earlier.created
                    if self._database.fact(_file_pause_fact(name)) == request.paused:
                        schedule.paused = earlier.paused
                self._database.set_fact(_file_pause_fact(name), request.paused)
                if self._replace(earlier, schedule):
                    new.add(name)
        with suppress(WorldbakeError):  # the object store may be down; a schedule's first job then claims for it
            for name, schedule in self.all().items():
                self._claim(schedule) if name in new else self.claim_if_missing(schedule)
