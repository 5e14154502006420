"""Opening a world's folder for writing: taking the writer's lock, and cleaning up after a crash."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from worldbake_pipeline.base.errors import InputError, StoreError
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.locks import exclusive_lock
from worldbake_pipeline.store.files.paths import BAKE_CACHE, WRITER_LEASE
from worldbake_pipeline.store.format.manifest import MANIFEST_FILE, REVISIONS
from worldbake_pipeline.store.format.manifest_files import refuse_newer
from worldbake_pipeline.store.history.publishing import discard_unpublished
from worldbake_pipeline.store.inventory import FILE_MANAGER_LITTER, NETWORKS, OWN_FILES


class WorldBusy(StoreError):
    """Another writer has the world."""


@contextmanager
def writer_lock(folder: Path) -> Iterator[None]:
    """Take the writer's lock on an existing folder. It dies with the process, or in an object store expires."""
    with ExitStack() as lock:
        try:
            lock.enter_context(exclusive_lock(folder))
        except BlockingIOError:
            raise WorldBusy(f"{folder}: another process is writing this world. Wait for it to finish.") from None
        except OSError as error:
            raise StoreError(f"{folder}: cannot be written: {error.strerror}") from None
        yield


def clear_leftovers(folder: Path) -> None:
    """Delete what a crash left unfinished. Needs the writer's lock."""
    files.remove_temporaries(folder, {kind.folder or "." for kind in OWN_FILES})
    discard_unpublished(folder)


def _is_world_listing(found: set[str]) -> bool:
    has_network = any(re.fullmatch(NETWORKS.name, name) for name in found)
    return BAKE_CACHE in found or has_network or ("regions" in found and bool(found & {MANIFEST_FILE, REVISIONS}))


def is_world_folder(folder: Path) -> bool:
    """Whether a folder holds a world, even one that is unpublished or damaged."""
    found = set(files.names(folder, ".*") if files.folder_exists(folder) else ())
    return MANIFEST_FILE in found or _is_world_listing(found)


@contextmanager
def open_for_writing(folder: Path, create: bool = True) -> Iterator[None]:
    """Lock a world's folder as its only writer, and clean up after any crash. `create` makes a missing folder."""
    files.prepare_folder(folder, create)
    found = set(files.names(folder, ".*")) - FILE_MANAGER_LITTER - {WRITER_LEASE}
    if found and not _is_world_listing(found):
        raise InputError(f"{folder}: holds files that are not a world's. Choose an empty or a new folder.")
    refuse_newer(folder)
    with writer_lock(folder):
        clear_leftovers(folder)
        yield
