"""The job store and the writer lease, for routes that change something."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from worldbake_flows.jobs.store import JobStore
from worldbake_flows.jobs.worlds import LOCK_TIMEOUT_SECONDS, lock_world


async def _job_store(request: Request) -> JobStore:
    return request.app.state.job_store


Jobs = Annotated[JobStore, Depends(_job_store)]


@contextmanager
def lock_published_world(request: Request, world: str) -> Iterator[Path]:
    """Take a published world's writer lease. The request ends in 409 if another writer keeps it."""
    request.app.state.worlds.folder(world)
    with lock_world(request.app.state.job_store, world, LOCK_TIMEOUT_SECONDS, create=False) as folder:
        yield folder
