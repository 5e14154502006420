"""For routes that change something."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from worldbake_flows.jobs.store import Ledger
from worldbake_flows.jobs.worlds import PATIENCE_SECONDS, writing_in_turn


async def _ledger(request: Request) -> Ledger:
    return request.app.state.ledger


Jobs = Annotated[Ledger, Depends(_ledger)]


@contextmanager
def changing(request: Request, world: str) -> Iterator[Path]:
    """Hold a published world's folder as its only writer. The request ends in 409 if another one keeps it."""
    request.app.state.worlds.folder(world)
    with writing_in_turn(request.app.state.ledger, world, PATIENCE_SECONDS, create=False) as folder:
        yield folder
