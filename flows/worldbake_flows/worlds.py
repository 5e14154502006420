"""Changing the worlds in the data folder: taking a turn as the writer, and deleting one."""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from worldbake_flows.ledger import Ledger
from worldbake_flows.refusals import ConflictError
from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.store.folder import writing
from worldbake_pipeline.store.revisions import last_number, reserve_numbers

PAUSE_SECONDS = 0.05


@contextmanager
def writing_in_turn(ledger: Ledger, name: str, patience: float) -> Iterator[Path]:
    """Hold a world's folder as its only writer, after waiting up to `patience` seconds for another."""
    folder, deadline = ledger.settings.worlds / name, time.monotonic() + patience
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(writing(folder))
                break
            except StoreError as error:
                if not isinstance(error.__context__, filelock.Timeout):
                    raise
                if time.monotonic() >= deadline:
                    raise ConflictError(f"world: {name} is being written. Try again when that has finished.") from None
                time.sleep(PAUSE_SECONDS)
        # Caches keep a pinned URL for ever, so a world never takes the numbers of a deleted one of its name.
        reserve_numbers(folder, ledger.database.fact(f"last revision of {name}") or 0)
        yield folder


def delete_world(ledger: Ledger, name: str) -> None:
    """The world vanishes in one step. Of one that is a link to a folder elsewhere, only the link goes."""
    worlds = ledger.settings.worlds
    with writing_in_turn(ledger, name, 0) as folder, ledger.database.transaction():
        if job := next((job for job in ledger.unfinished() if job.world == name), None):
            raise ConflictError(f"world: job {job.id} on {name} is {job.state}. Cancel it, or wait for it.")
        ledger.database.set_fact(f"last revision of {name}", last_number(folder))
        if folder.is_symlink():
            folder.unlink()
        else:
            folder.rename(worlds / f".deleted-{secrets.token_hex(8)}")
    for leftover in worlds.glob(".deleted-*"):
        shutil.rmtree(leftover, ignore_errors=True)
