"""Changing the worlds in the data folder: taking a turn as the writer, and deleting one."""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from worldbake_flows import revision_numbers
from worldbake_flows.ledger import Ledger
from worldbake_flows.refusals import ConflictError, NotFoundError
from worldbake_pipeline.store.folder import WorldBusy, writing
from worldbake_pipeline.store.manifest import last_number, reserve_numbers

PATIENCE_SECONDS = 2.0  # of a request: enough for a small change ahead in line, but not for a bake
PAUSE_SECONDS = 0.005


def being_written(name: str) -> ConflictError:
    return ConflictError(f"world: {name} is being written. Try again when that has finished.")


@contextmanager
def writing_in_turn(ledger: Ledger, name: str, patience: float, create: bool = True) -> Iterator[Path]:
    """Hold a world's folder as its only writer, after waiting up to `patience` seconds for another."""
    folder, start = ledger.settings.worlds / name, time.monotonic()
    with ExitStack() as stack:
        while True:
            if not (create or folder.exists()):
                raise NotFoundError(f"world: there is none called {name}")
            try:
                stack.enter_context(writing(folder, create))
                break
            except WorldBusy:
                if (waited := time.monotonic() - start) >= patience:
                    raise being_written(name) from None
                time.sleep(PAUSE_SECONDS if waited < PATIENCE_SECONDS else 10 * PAUSE_SECONDS)
        reserve_numbers(folder, revision_numbers.last_used(ledger, name))
        yield folder


def delete_world(ledger: Ledger, name: str, patience: float = 0) -> None:
    """The world vanishes in one step. Of one that is a link to a folder elsewhere, only the link goes."""
    worlds = ledger.settings.worlds
    with writing_in_turn(ledger, name, patience, create=False) as folder, ledger.database.transaction():
        if job := next((job for job in ledger.unfinished() if job.world == name), None):
            raise ConflictError(f"world: job {job.id} on {name} is {job.state}. Cancel it, or wait for it.")
        revision_numbers.retire(ledger, name, last_number(folder))
        if folder.is_symlink():
            folder.unlink()
        else:
            folder.rename(worlds / f".deleted-{secrets.token_hex(8)}")
    for leftover in worlds.glob(".deleted-*"):
        shutil.rmtree(leftover, ignore_errors=True)
