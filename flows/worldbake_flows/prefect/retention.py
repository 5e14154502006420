"""Deletes this service's flow runs that have no job. Each query needs its tag, so a shared server keeps all others."""

from contextlib import suppress
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound

from worldbake_flows.jobs.store import JobStore
from worldbake_flows.prefect.run_import import SKIPPED, job_id_of

KEPT_SKIPPED_RUNS = 20
BATCH = 50  # deletions at a time, so that jobs do not wait for a backlog


def _delete_runs(
    job_store: JobStore, client: SyncPrefectClient, tags: list[str], state: dict[str, Any], keep: int
) -> bool:
    """Delete all but the latest `keep`. Returns whether there may be more."""
    ours = FlowRunFilter.model_validate({"tags": {"all_": [job_store.tag, *tags]}, "state": state})
    found = client.read_flow_runs(
        flow_run_filter=ours, sort=FlowRunSort.EXPECTED_START_TIME_DESC, offset=keep, limit=BATCH
    )
    spare = [run for run in found if not job_store.find(job_id_of(run))]
    for run in spare:
        with suppress(ObjectNotFound):
            client.delete_flow_run(run.id)
    return len(found) == BATCH and bool(spare)


def delete_skipped_runs(job_store: JobStore, client: SyncPrefectClient) -> bool:
    return _delete_runs(job_store, client, [], {"name": {"any_": [SKIPPED]}}, KEPT_SKIPPED_RUNS)


def delete_planned_runs(job_store: JobStore, client: SyncPrefectClient, version_tag: str) -> bool:
    """Delete what was planned for a schedule's old version. Prefect would count it, and plan too little for the new."""
    return _delete_runs(job_store, client, [version_tag], {"type": {"any_": ["SCHEDULED"]}}, 0)
