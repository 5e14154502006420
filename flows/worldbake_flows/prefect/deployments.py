"""The flows as deployments on a work pool: one for each flow, and one more for each schedule.

Each schedule has a deployment of its own: removing one of several would drop the others' pending runs.
"""

import hashlib
import itertools
import json
import logging
import re
import time
from contextlib import suppress
from datetime import timedelta
from functools import partial
from importlib import metadata
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker
from pydantic import ValidationError

from worldbake_flows.flows import FLOWS
from worldbake_flows.jobs.schedules import SCHEDULE_TAG, VERSION_TAG, Schedule, ScheduleStore
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.prefect.client import connect_to_prefect
from worldbake_flows.prefect.parameters import to_parameters
from worldbake_flows.prefect.refusals import on_refusal
from worldbake_flows.prefect.retention import delete_planned_runs
from worldbake_flows.settings import DEPLOYED_DATA, NAME_PATTERN, ServiceSettings
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import field_errors

PAGE_SIZE = 200  # Prefect's limit for list queries
SCHEDULER_LAG_SECONDS = 30  # how long after a change Prefect's scheduler may still put in runs of the old version

logger = logging.getLogger("worldbake.schedules")


def _prefect_schedule(schedule: Schedule) -> CronSchedule | IntervalSchedule:
    if schedule.cron:
        return CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    interval = timedelta(seconds=schedule.interval or 0)
    return IntervalSchedule(interval=interval, anchor_date=schedule.created, timezone="UTC")


class Deployments:
    """One service's deployments. Several services may share a Prefect server, each with a pool of its own."""

    def __init__(self, job_store: JobStore, client: SyncPrefectClient) -> None:
        self._job_store, self._client, self._schedule_store = job_store, client, ScheduleStore(job_store)
        self.of_flow: dict[str, UUID] = {}
        self.of_schedule: dict[str, UUID] = {}
        self._retired: dict[str, float] = {}  # the version tags of replaced schedules, and when to delete their runs

    def wanted(self) -> tuple[str, dict[str, Schedule]]:
        return self._job_store.pool(), self._schedule_store.all()

    def make_pool(self, pool: str) -> None:
        try:
            self._client.read_work_pool(pool)
        except ObjectNotFound:
            template = ProcessWorker.get_default_base_job_template()
            with suppress(ObjectAlreadyExists):
                self._client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))

    def _deploy(self, existing: dict[str | None, UUID], kind: str, pool: str, schedule: Schedule | None) -> UUID:
        """Create or update a deployment. An up-to-date one is left alone, so an operator's changes to it survive."""
        flow, settings = FLOWS[kind], self._job_store.settings
        schema = flow.parameters.model_dump_for_openapi()
        # A stock worker runs each flow in an empty folder, and so must be told where the data is, if any is on disk.
        variables = {} if settings.store and settings.database_url else {"env": {DEPLOYED_DATA: str(settings.data)}}
        facts = kind, pool, schema, schedule and schedule.version_tag()
        version = f"{metadata.version('worldbake')}+{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]}"
        if version in existing:
            return existing[version]
        options: dict[str, Any] = {"name": pool, "tags": [self._job_store.tag]}
        if schedule:
            options = {
                "name": f"{schedule.name} ({self._job_store.tag})",
                "tags": [self._job_store.tag, SCHEDULE_TAG + schedule.name, schedule.version_tag()],
                "schedules": [
                    DeploymentScheduleCreate(schedule=_prefect_schedule(schedule), active=not schedule.paused)
                ],
                "parameters": to_parameters(schedule.request().model_dump(mode="json")),
                "paused": schedule.paused,
            }
        deployment = self._client.create_deployment(
            self._client.create_flow(flow),
            version=version,
            description=flow.description,
            entrypoint=f"worldbake.flows.{kind}",  # Prefect stores this, so that module must keep its name
            work_pool_name=pool,
            parameter_openapi_schema=schema,
            enforce_parameter_schema=not schedule,
            job_variables=variables,
            **options,
        )
        if schedule and not schedule.paused:  # or else its first run would wait for the scheduler's next round
            self._client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment})
        return deployment

    def _refused(self, schedule: Schedule, cause: str) -> None:
        if (error := f"Prefect refused it: {cause}") != schedule.error:
            logger.warning("schedule %s: %s", schedule.name, error)
            self._schedule_store.set_refusal(schedule.name, error)

    def delete_retired_runs(self) -> None:
        for tag, due in list(self._retired.items()):
            if due < time.monotonic() and not delete_planned_runs(self._job_store, self._client, tag):
                del self._retired[tag]

    def synchronise(self, pool: str, schedules: dict[str, Schedule]) -> None:
        self.make_pool(pool)
        ours = DeploymentFilter(tags=DeploymentFilterTags(all_=[self._job_store.tag]))
        pages = (
            self._client.read_deployments(deployment_filter=ours, offset=start)
            for start in itertools.count(0, PAGE_SIZE)
        )
        found = [deployment for page in itertools.takewhile(bool, pages) for deployment in page]
        existing = {deployment.version: deployment.id for deployment in found if deployment.work_pool_name == pool}
        self.of_flow, self.of_schedule = {kind: self._deploy(existing, kind, pool, None) for kind in FLOWS}, {}
        for name, schedule in schedules.items():
            try:
                with on_refusal(partial(self._refused, schedule)):
                    self.of_schedule[name] = self._deploy(existing, schedule.kind, pool, schedule)
            except (ValidationError, InputError) as error:
                cause = field_errors(error)[0].cause if isinstance(error, ValidationError) else str(error)
                self._refused(schedule, cause)
            if schedule.error and name in self.of_schedule:
                self._schedule_store.set_refusal(name, None)
        for obsolete in {deployment.id for deployment in found} - {*self.of_flow.values(), *self.of_schedule.values()}:
            with suppress(ObjectNotFound), on_refusal(logger.warning):
                self._client.delete_deployment(obsolete)
        versions = {tag for deployment in found for tag in deployment.tags if tag.startswith(VERSION_TAG)}
        self._retired |= dict.fromkeys(versions, time.monotonic() + SCHEDULER_LAG_SECONDS)
        for schedule in schedules.values():
            self._retired.pop(schedule.version_tag(), None)


def deploy(settings: ServiceSettings, pool: str | None) -> list[str]:
    """Switch the service to a work pool, and register the flows on it. Returns the deployments' names."""
    if pool is not None and not re.fullmatch(NAME_PATTERN, pool):
        raise InputError("--pool: a name may hold only letters, digits, dots, dashes and underscores")
    job_store = JobStore(settings)
    with connect_to_prefect() as client:
        deployments = Deployments(job_store, client)
        deployments.make_pool(pool := pool or job_store.pool())
        job_store.database.set_fact("pool", pool)
        deployments.synchronise(*deployments.wanted())
    return [f"{kind}/{pool}" for kind in deployments.of_flow]
