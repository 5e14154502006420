"""The flows as deployments on a work pool: one for each flow, and one more for each schedule.

Each schedule has a deployment of its own: removing one of several would drop the others' pending runs.
"""

import hashlib
import itertools
import json
import re
from contextlib import suppress
from datetime import timedelta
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
from worldbake_flows.jobs.schedules import SCHEDULE_TAG, Schedule, ScheduleStore
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.prefect.standalone import connect_to_prefect
from worldbake_flows.settings import DEPLOYED_DATA, NAME_PATTERN, ServiceSettings
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import field_errors

PAGE_SIZE = 200  # Prefect's limit for list queries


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
        facts = kind, pool, schema, schedule and schedule.model_dump(mode="json", exclude={"error"})
        version = f"{metadata.version('worldbake')}+{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]}"
        if version in existing:
            return existing[version]
        options: dict[str, Any] = {"name": pool, "tags": [self._job_store.tag]}
        if schedule:
            options = {
                "name": f"{schedule.name} ({self._job_store.tag})",
                "tags": [self._job_store.tag, SCHEDULE_TAG + schedule.name],
                "schedules": [
                    DeploymentScheduleCreate(schedule=_prefect_schedule(schedule), active=not schedule.paused)
                ],
                "parameters": schedule.request().model_dump(mode="json"),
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
                self.of_schedule[name] = self._deploy(existing, schedule.job.get("kind", "bake"), pool, schedule)
            except (ValidationError, InputError) as error:
                cause = field_errors(error)[0].cause if isinstance(error, ValidationError) else str(error)
                self._schedule_store.change(name, error=cause)
        for obsolete in {deployment.id for deployment in found} - {*self.of_flow.values(), *self.of_schedule.values()}:
            with suppress(ObjectNotFound):
                self._client.delete_deployment(obsolete)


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
