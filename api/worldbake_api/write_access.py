"""For routes that change something."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from worldbake_flows.jobs.store import JobStore
from worldbake_flows.jobs.worlds import LOCK_TIMEOUT_SECONDS
from worldbake_flows.jobs.worlds import lock_world as writing_in_turn


async def _job_store(request: Request) -> JobStore:
    return request.app.state.job_store


Jobs = Annotated[JobStore, Depends(_job_store)]


@contextmanager
def lock_world(request: Request, world: str) -> Iterator[Path]:
    """Hold a published world's folder as its only writer. The request ends in 409 if another one keeps it."""
    request.app.state.worlds.folder(world)
    with writing_in_turn(request.app.state.job_store, world, LOCK_TIMEOUT_SECONDS, create=False) as folder:
        yield folder
