"""Changing the worlds of the service: taking a turn as the writer, and deleting one."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from worldbake_flows.jobs import revision_numbers
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.jobs.store import JobStore
from worldbake_pipeline.base import open_files
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import WRITER_LEASE, ObjectPath, is_remote
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, last_number, reserve_numbers
from worldbake_pipeline.store.writer import WorldBusy, open_for_writing

LOCK_TIMEOUT_SECONDS = 2.0  # of a request: enough for a small change ahead in line, but not for a bake
LOCK_POLL_SECONDS = 0.005


def world_busy_error(name: str) -> ConflictError:
    return ConflictError(f"world: {name} is being written. Try again when that has finished.")


def is_there(folder: Path) -> bool:
    """An object store has no empty folders."""
    return bool(files.names(folder, r"[^.].*")) if is_remote(folder) else folder.exists()


@contextmanager
def lock_world(
    job_store: JobStore,
    name: str,
    patience: float,
    create: bool = True,
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[Path]:
    """Hold a world's folder as its only writer, after waiting up to `patience` seconds for another."""
    folder, start = job_store.settings.worlds / name, time.monotonic()
    with ExitStack() as stack:
        while True:
            if not (create or is_there(folder)):
                raise NotFoundError(f"world: there is none called {name}")
            try:
                stack.enter_context(open_for_writing(folder, create))
                break
            except WorldBusy:
                if (waited := time.monotonic() - start) >= patience:
                    raise world_busy_error(name) from None
                while_waiting()
                time.sleep(LOCK_POLL_SECONDS if waited < LOCK_TIMEOUT_SECONDS else 10 * LOCK_POLL_SECONDS)
        reserve_numbers(folder, revision_numbers.last_used(job_store, name))
        yield folder


def _unpublish(job_store: JobStore, name: str) -> None:
    """The one step in which the world vanishes. Of one that is a link to a folder elsewhere, only the link goes."""
    last = last_number(folder := job_store.settings.worlds / name)
    with job_store.database.transaction():
        if job := next((job for job in job_store.unfinished() if job.world == name), None):
            raise ConflictError(f"world: job {job.id} on {name} is {job.state}. Cancel it, or wait for it.")
        revision_numbers.record_deletion(job_store, name, last)
        if is_remote(folder):
            files.remove(folder / MANIFEST_FILE)
        elif folder.is_symlink():
            folder.unlink()
        else:
            folder.rename(folder.with_name(f".deleted-{secrets.token_hex(8)}"))


def delete_world(
    job_store: JobStore, name: str, patience: float = 0, close_files: Callable[[], None] = lambda: None
) -> None:
    """`let_go` closes the files that the caller keeps open."""

    def delete() -> None:
        close_files()
        with ExitStack() as turn:
            folder = turn.enter_context(lock_world(job_store, name, patience, create=False))
            if open_files.OPEN_FILES_BLOCK and not is_remote(folder):
                turn.close()  # its lock is an open file in the folder. So is another writer's, which stops the move.
            _unpublish(job_store, name)
            if isinstance(folder, ObjectPath):
                from worldbake_pipeline.store.files import bucket, objects

                objects.remove(*(folder / key for key, _ in bucket.descendants(folder) if key != WRITER_LEASE))

    try:
        open_files.retry_while_open(delete)
    except PermissionError:
        if not open_files.OPEN_FILES_BLOCK:
            raise
        raise ConflictError(f"world: a program has a file of {name} open. Try again when it has closed it.") from None
    for leftover in files.names(job_store.settings.worlds, r"\.deleted-.*"):
        open_files.remove_folder(job_store.settings.worlds / leftover)
