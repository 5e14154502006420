"""Schedules as Prefect deployments, and the runs that fall due as jobs.

Each schedule has a deployment of its own: removing one of several would drop the others' pending runs.
"""

import hashlib
import logging
import time
from datetime import timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.states import Cancelled, Pending
from pydantic import ValidationError

from worldbake_flows.ledger import Entry, Ledger, now
from worldbake_flows.refusals import ConflictError
from worldbake_flows.schedules import Schedule, Timetable
from worldbake_pipeline.base.errors import WorldbakeError
from worldbake_pipeline.base.faults import faults

RECHECK_SECONDS = 60  # someone may delete a deployment, or the server may lose its database

logger = logging.getLogger("worldbake.worker")


def _version(schedule: Schedule) -> str:
    return hashlib.sha256(schedule.model_dump_json(exclude={"error"}).encode()).hexdigest()[:16]


def _timing(schedule: Schedule) -> CronSchedule | IntervalSchedule:
    if schedule.cron:
        return CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    interval = timedelta(seconds=schedule.interval or 0)
    return IntervalSchedule(interval=interval, anchor_date=schedule.created, timezone="UTC")


class Deployments:
    def __init__(self, ledger: Ledger, client: SyncPrefectClient) -> None:
        self._ledger, self._timetable, self._client = ledger, Timetable(ledger), client
        # Several services may share a Prefect server, each with a data folder of its own.
        self.tag = f"worldbake-{ledger.database.fact('instance')}"
        self._names: dict[UUID, str] = {}
        self._versions: list[str] | None = None
        self._checked = 0.0

    def _deploy(self, schedule: Schedule) -> UUID:
        deployment = self._client.create_deployment(
            self._client.create_flow_from_name(schedule.job.get("kind", "bake")),
            f"{schedule.name} ({self.tag})",
            version=_version(schedule),
            schedules=[DeploymentScheduleCreate(schedule=_timing(schedule), active=not schedule.paused)],
            parameters={"request": schedule.job},
            tags=[self.tag],
            paused=schedule.paused,
            enforce_parameter_schema=False,
        )
        if not schedule.paused:  # or else its first run would wait for the scheduler's next round
            self._client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment})
        return deployment

    def _synchronise(self, schedules: dict[str, Schedule]) -> None:
        ours = DeploymentFilter(tags=DeploymentFilterTags(all_=[self.tag]))
        existing = {found.id: found.version for found in self._client.read_deployments(deployment_filter=ours)}
        by_version, names = {version: found for found, version in existing.items()}, {}
        for name, schedule in schedules.items():
            try:
                names[by_version.get(_version(schedule)) or self._deploy(schedule)] = name
            except ValidationError as error:
                self._timetable.change(name, error=faults(error)[0].cause)
        for deployment in existing.keys() - names.keys():
            self._client.delete_deployment(deployment)
        self._names = names

    def _adopt(self, run: str, schedule: Schedule) -> None:
        """The seed is drawn here and stored, so a run that resumes keeps it."""
        request = schedule.next_request()
        with self._ledger.database.transaction():
            if self._ledger.find(run):
                return
            if any(job.schedule == schedule.name and job.state == "queued" for job in self._ledger.unfinished()):
                raise ConflictError("An earlier run of this schedule is still waiting.")
            self._ledger.add(
                Entry(
                    id=run,
                    flow_run_id=run,
                    kind=request.kind,
                    world=request.world,
                    request=request.model_dump(mode="json"),
                    schedule=schedule.name,
                    keep_revisions=schedule.keep_revisions,
                )
            )

    def tend(self) -> None:
        schedules = self._timetable.all()
        versions = list(map(_version, schedules.values()))
        if versions != self._versions or time.monotonic() - self._checked > RECHECK_SECONDS:
            self._synchronise(schedules)
            self._versions, self._checked = versions, time.monotonic()
        if not self._names:
            return
        for run in self._client.get_scheduled_flow_runs_for_deployments(list(self._names), now()):
            assert run.deployment_id
            name = self._names[run.deployment_id]
            try:
                self._adopt(str(run.id), schedules[name])
            except WorldbakeError as error:
                logger.warning("run skipped: %s", error, extra={"facts": {"schedule": name}})
                self._client.set_flow_run_state(run.id, Cancelled(name="Skipped", message=str(error)), force=True)
            else:
                self._client.set_flow_run_state(run.id, Pending(name="Queued"))
