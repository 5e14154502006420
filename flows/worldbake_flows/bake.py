"""The bake as a Prefect flow, with a task for each stage and each region."""

import functools
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

import httpx
from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.futures import as_completed
from prefect.logging.handlers import APILogWorker
from prefect.server.api.server import SubprocessASGIServer
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_SERVER_API_AUTH_STRING,
    temporary_settings,
)
from prefect.task_runners import ThreadPoolTaskRunner

from worldbake_flows.cluster import on_cluster
from worldbake_pipeline.baking.runner import Listener, Progress, run_plan, run_task
from worldbake_pipeline.base.errors import InputError, WorldbakeError
from worldbake_pipeline.stages.plan import Plan, Task
from worldbake_pipeline.store.manifest import read_manifest

RETRY_DELAYS = [1.0, 5.0]
# Prefect's own 20 s is too short for a first start, which creates the database.
SERVER_START_SECONDS = 180

# Tasks find the plan here. As an argument, Prefect would walk all its regions for every task.
_baking: ContextVar[Callable[[Task], bool]] = ContextVar("baking")


def _worth_retrying(_task: Any, _run: Any, state: Any) -> bool:
    return not isinstance(state.data, InputError)


@task(
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=RETRY_DELAYS,
    retry_condition_fn=_worth_retrying,
    cache_policy=NO_CACHE,
    persist_result=False,
)
def _bake_task(part: Task) -> bool:
    reused = _baking.get()(part)
    get_run_logger().info("%s: %s (%s)", part.name, "reused" if reused else "baked", part.key)
    return reused


def _schedule(parts: Sequence[Task]) -> Iterator[bool]:
    futures = [_bake_task.with_options(name=part.stage, task_run_name=part.name).submit(part) for part in parts]
    for future in as_completed(futures):
        yield future.result()


def _summary(plan: Plan, stages: Sequence[Progress]) -> str:
    manifest = read_manifest(plan.folder)
    lines = [
        f"Revision {manifest.revision}: {manifest.size[0]} × {manifest.size[1]} cells, seed {plan.recipe.seed}.",
        "",
    ]
    lines += ["| stage | tasks | reused | seconds |", "|---|---|---|---|"]
    lines += [f"| {stage.stage} | {stage.total} | {stage.reused} | {stage.seconds:.2f} |" for stage in stages]
    lines += [
        "",
        "| figure | value |",
        "|---|---|",
        *(f"| {name} | {value} |" for name, value in manifest.summary.items()),
    ]
    return "\n".join(lines)


def bake_as_tasks(plan: Plan, listener: Listener | None, run: Callable[[Plan, Task], bool] = run_task) -> None:
    """Run a plan as tasks of the calling flow. The caller holds the folder's lock."""
    token = _baking.set(functools.partial(run, plan))
    try:
        stages = run_plan(plan, _schedule, listener)
    finally:
        _baking.reset(token)
    create_markdown_artifact(
        _summary(plan, stages), key="bake-summary", description="What was baked, and how long it took."
    )


@contextmanager
def _server() -> Iterator[None]:
    """The server at PREFECT_API_URL, or else one of our own, on loopback and behind a password."""
    if url := PREFECT_API_URL.value():
        try:
            with get_client(sync_client=True) as client:
                client.read_flows(limit=1)
        except (httpx.HTTPError, RuntimeError) as error:
            address = urlsplit(url).netloc.rpartition("@")[2]
            cause = error.response.reason_phrase if isinstance(error, httpx.HTTPStatusError) else error
            raise WorldbakeError(f"PREFECT_API_URL: the server at {address} cannot be used: {cause}") from None
        yield
        return
    password, server = f"worldbake:{secrets.token_urlsafe()}", SubprocessASGIServer()
    with temporary_settings({PREFECT_API_AUTH_STRING: password, PREFECT_SERVER_API_AUTH_STRING: password}):
        try:
            server.start(SERVER_START_SECONDS)
        except RuntimeError as error:
            raise WorldbakeError(f"the embedded Prefect server did not start: {error}") from None
        try:
            with temporary_settings({PREFECT_API_URL: server.api_url}):
                yield
        finally:
            _flush()
            server.stop()


def _flush() -> None:
    """Logs and task states are sent in the background; let them arrive before the server stops."""
    APILogWorker.drain_all()
    EventsWorker.drain_all()


def run_with_prefect(plan: Plan, workers: int, listener: Listener | None, dask: bool = False) -> None:
    with on_cluster(plan, workers) if dask else nullcontext((run_task, workers)) as (run, at_once), _server():

        @flow(name="bake", task_runner=ThreadPoolTaskRunner(at_once), persist_result=False)
        def bake(world: str, recipe: dict[str, Any]) -> None:
            """Bake one world. The parameters record what was asked for."""
            bake_as_tasks(plan, listener, run)

        bake(str(plan.folder), plan.recipe.model_dump(mode="json"))
