"""Locking and deleting the service's worlds."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tenacity

from worldbake_flows.jobs import revision_numbers
from worldbake_flows.jobs.claims import void_claims
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.jobs.store import JobStore
from worldbake_pipeline.base import open_files
from worldbake_pipeline.store import files
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE
from worldbake_pipeline.store.history.publishing import last_number, reserve_numbers
from worldbake_pipeline.store.inventory import foreign_files
from worldbake_pipeline.store.writer import WorldBusy, open_for_writing

LOCK_TIMEOUT_SECONDS = 2.0  # for a request: long enough to wait out a small change, but not a bake
LOCK_POLL_SECONDS = 0.005


def world_busy_error(name: str) -> ConflictError:
    return ConflictError(f"world: {name} is being written. Try again when that has finished.")


@contextmanager
def lock_world(
    job_store: JobStore,
    name: str,
    timeout: float,
    create: bool = True,
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[Path]:
    """Lock a world's folder as its only writer, waiting up to `timeout` seconds for another."""
    folder = job_store.settings.worlds / name
    attempts = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(WorldBusy),
        stop=tenacity.stop_after_delay(timeout),
        wait=lambda state: LOCK_POLL_SECONDS * (1 if state.idle_for < LOCK_TIMEOUT_SECONDS else 10),
        before_sleep=lambda _: while_waiting(),
    )
    with ExitStack() as lock:
        try:
            for attempt in attempts:
                if not (create or files.folder_exists(folder)):
                    raise NotFoundError(f"world: there is none called {name}")
                with attempt:
                    lock.enter_context(open_for_writing(folder, create))
        except tenacity.RetryError:
            raise world_busy_error(name) from None
        reserve_numbers(folder, revision_numbers.last_used(job_store, name))
        yield folder


def _refuse_foreign_files(folder: Path) -> None:
    from worldbake_pipeline.export.common.uploading import BACKUPS  # slow to import
    from worldbake_pipeline.export.recipe_exports import EXPORTS, changed_exports

    if files.resolve(folder).parent != files.resolve(folder.parent):  # a link, and only that is deleted
        return
    # An export's folder, which `changed_exports` judges, or a half-written export. Backups hold people's changes.
    of_export = re.compile(rf"{EXPORTS}/([^./][^/]*/(?!{re.escape(BACKUPS)}/)|\.[^/]+\.exporting/(new/|lock$))")
    if found := [name for name in foreign_files(folder) if not of_export.match(name)] or changed_exports(folder):
        others = f" and {len(found) - 1:,} more" if len(found) > 1 else ""
        raise ConflictError(
            f"world: {folder.name} has {found[0]}{others}, which worldbake did not write. "
            "Move what you want to keep out of its folder, and delete the rest by hand."
        )


def delete_world(
    job_store: JobStore, name: str, timeout: float = 0, close_files: Callable[[], None] = lambda: None
) -> None:
    """Delete a world atomically, unless it has others' files. `close_files` closes those that the caller has open."""

    def delete() -> None:
        close_files()
        with ExitStack() as lock:
            last = last_number(folder := lock.enter_context(lock_world(job_store, name, timeout, create=False)))
            _refuse_foreign_files(folder)
            with job_store.database.transaction():
                if job := next((job for job in job_store.unfinished() if job.world == name), None):
                    raise ConflictError(f"world: job {job.id} on {name} is {job.state}. Cancel it, or wait for it.")
                revision_numbers.record_deletion(job_store, name, last)
                void_claims(job_store, name)
                files.withdraw(folder, MANIFEST_FILE, lock.close)
            files.purge(folder, lock.close)

    try:
        open_files.retry_while_open(delete)
    except PermissionError:
        if not open_files.OPEN_FILES_BLOCK:
            raise
        raise ConflictError(f"world: a program has a file of {name} open. Try again when it has closed it.") from None
