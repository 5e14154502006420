"""Changing the worlds of the service: taking a turn as the writer, and deleting one."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from worldbake_flows.jobs import revision_numbers
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.jobs.store import Ledger
from worldbake_pipeline.base import open_files
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import TURN, ObjectPath, is_remote
from worldbake_pipeline.store.format.manifest import NAME, last_number, reserve_numbers
from worldbake_pipeline.store.writer import WorldBusy, writing

PATIENCE_SECONDS = 2.0  # of a request: enough for a small change ahead in line, but not for a bake
PAUSE_SECONDS = 0.005


def being_written(name: str) -> ConflictError:
    return ConflictError(f"world: {name} is being written. Try again when that has finished.")


def is_there(folder: Path) -> bool:
    """An object store has no empty folders."""
    return bool(files.names(folder, r"[^.].*")) if is_remote(folder) else folder.exists()


@contextmanager
def writing_in_turn(
    ledger: Ledger, name: str, patience: float, create: bool = True, while_waiting: Callable[[], None] = lambda: None
) -> Iterator[Path]:
    """Hold a world's folder as its only writer, after waiting up to `patience` seconds for another."""
    folder, start = ledger.settings.worlds / name, time.monotonic()
    with ExitStack() as stack:
        while True:
            if not (create or is_there(folder)):
                raise NotFoundError(f"world: there is none called {name}")
            try:
                stack.enter_context(writing(folder, create))
                break
            except WorldBusy:
                if (waited := time.monotonic() - start) >= patience:
                    raise being_written(name) from None
                while_waiting()
                time.sleep(PAUSE_SECONDS if waited < PATIENCE_SECONDS else 10 * PAUSE_SECONDS)
        reserve_numbers(folder, revision_numbers.last_used(ledger, name))
        yield folder


def _withdraw(ledger: Ledger, name: str) -> None:
    """The one step in which the world vanishes. Of one that is a link to a folder elsewhere, only the link goes."""
    last = last_number(folder := ledger.settings.worlds / name)
    with ledger.database.transaction():
        if job := next((job for job in ledger.unfinished() if job.world == name), None):
            raise ConflictError(f"world: job {job.id} on {name} is {job.state}. Cancel it, or wait for it.")
        revision_numbers.retire(ledger, name, last)
        if is_remote(folder):
            files.remove(folder / NAME)
        elif folder.is_symlink():
            folder.unlink()
        else:
            folder.rename(folder.with_name(f".deleted-{secrets.token_hex(8)}"))


def delete_world(ledger: Ledger, name: str, patience: float = 0, let_go: Callable[[], None] = lambda: None) -> None:
    """`let_go` closes the files that the caller keeps open."""

    def delete() -> None:
        let_go()
        with ExitStack() as turn:
            folder = turn.enter_context(writing_in_turn(ledger, name, patience, create=False))
            if open_files.IN_THE_WAY and not is_remote(folder):
                turn.close()  # its lock is an open file in the folder. So is another writer's, which stops the move.
            _withdraw(ledger, name)
            if isinstance(folder, ObjectPath):
                from worldbake_pipeline.store.files import bucket, objects

                objects.remove(*(folder / key for key, _ in bucket.descendants(folder) if key != TURN))

    try:
        open_files.once_closed(delete)
    except PermissionError:
        if not open_files.IN_THE_WAY:
            raise
        raise ConflictError(f"world: a program has a file of {name} open. Try again when it has closed it.") from None
    for leftover in files.names(ledger.settings.worlds, r"\.deleted-.*"):
        open_files.clear_away(ledger.settings.worlds / leftover)
