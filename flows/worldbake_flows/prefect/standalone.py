"""`worldbake bake --runner prefect` or `dask`: a bake as a flow run of its own, with no service and no job."""

import secrets
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

import httpx
from prefect import flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import TERMINAL_STATES
from prefect.runtime import flow_run
from prefect.server.api.server import SubprocessASGIServer
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_BLOCKS_REGISTER_ON_START,
    PREFECT_API_URL,
    PREFECT_SERVER_API_AUTH_STRING,
    temporary_settings,
)

from worldbake_flows.prefect.client import connect_to_prefect, flush
from worldbake_flows.prefect.parameters import to_parameters
from worldbake_flows.prefect.tasks import bake_as_tasks, open_executor
from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.runner import ProgressListener
from worldbake_pipeline.base.errors import WorldbakeError

# Prefect's own 20 s is too short for a first start, which creates the database.
SERVER_START_SECONDS = 180
RECORDING_SECONDS = 20  # the longest wait for the embedded server to record a finished bake


@contextmanager
def _children_ignore_ctrl_c() -> Iterator[None]:
    """Block SIGINT, which a terminal sends to the whole group, in the processes started meanwhile. POSIX only."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _server() -> Iterator[None]:
    """The server at PREFECT_API_URL, or else one of our own, on loopback and behind a password."""
    if PREFECT_API_URL.value():
        with connect_to_prefect():
            pass
        yield
        return
    password, server = f"worldbake:{secrets.token_urlsafe()}", SubprocessASGIServer()
    with temporary_settings(
        {
            PREFECT_API_AUTH_STRING: password,
            PREFECT_SERVER_API_AUTH_STRING: password,
            PREFECT_API_BLOCKS_REGISTER_ON_START: False,  # a bake uses no blocks
        }
    ):
        try:
            with _children_ignore_ctrl_c():  # it must outlive the bake, to record the outcome
                server.start(SERVER_START_SECONDS)
        except RuntimeError as error:
            raise WorldbakeError(f"the embedded Prefect server did not start: {error}") from None
        try:
            with temporary_settings({PREFECT_API_URL: server.api_url}):
                yield
        finally:
            flush()
            server.stop()


def _wait_until_recorded(run: UUID, tasks: int) -> None:
    """The server writes a task's states some time after they arrive, and loses the rest if it is slow to stop."""
    flush()
    deadline, of_run = time.monotonic() + RECORDING_SECONDS, FlowRunFilter.model_validate({"id": {"any_": [run]}})
    ended = TaskRunFilter.model_validate({"state": {"type": {"any_": list(TERMINAL_STATES)}}})
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:  # a lost server must not hide the outcome
        while time.monotonic() < deadline:
            if client.read_task_runs(flow_run_filter=of_run, task_run_filter=ended, offset=tasks - 1, limit=1):
                return
            time.sleep(0.1)


def run_with_prefect(plan: Plan, workers: int, listener: ProgressListener | None, dask: bool = False) -> None:
    is_embedded, begun, runs = not PREFECT_API_URL.value(), set[Task](), list[UUID]()
    with open_executor(plan, workers, dask) as executor, _server():

        def run_and_count(batch: Sequence[Task]) -> list[bool]:
            begun.add(batch[0])
            return executor.run(batch)

        @flow(name="bake", persist_result=False)
        def bake(world: str, recipe: dict[str, Any]) -> None:
            """Bake one world. The parameters record what was asked for."""
            runs.append(UUID(flow_run.id))
            bake_as_tasks(plan, executor._replace(run=run_and_count), listener)

        try:
            bake(str(plan.folder), to_parameters(plan.recipe.model_dump(mode="json")))
        finally:
            if is_embedded and begun:
                _wait_until_recorded(runs[0], len(begun))
