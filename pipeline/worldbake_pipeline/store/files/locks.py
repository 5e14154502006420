"""The writer's lock on a folder, and the reader lease that keeps a revision from being pruned.

On a disk, a reader lease is a shared lock on the revision's manifest, and dies with its process. Windows needs none,
since it deletes no open file. For an object store, see `writer_lease.py` and `reader_leases.py`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import filelock

from worldbake_pipeline.store.files.object_path import ObjectPath
from worldbake_pipeline.store.files.paths import BAKE_CACHE

if sys.platform != "win32":
    import fcntl


def _lock(descriptor: int, exclusive: bool) -> bool:
    """False if another lock conflicts. A file system without locks counts as free, since it cannot have a writer."""
    try:
        if sys.platform != "win32":
            fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


@contextmanager
def _lock_folder(folder: Path) -> Iterator[None]:
    """Lock the folder itself, so that deleting a file in it cannot let a second writer in.

    The lock file is for network folders, where only files can be locked, and for Windows, which deletes no open file.
    """
    with ExitStack() as locks:
        if sys.platform != "win32":
            locks.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            if not _lock(descriptor, exclusive=True) or not os.path.samestat(os.fstat(descriptor), folder.stat()):
                raise BlockingIOError
        (folder / BAKE_CACHE).mkdir(exist_ok=True)
        try:
            locks.enter_context(filelock.FileLock(folder / BAKE_CACHE / ".lock", blocking=False, thread_local=False))
        except filelock.Timeout:
            raise BlockingIOError from None
        yield


def mark_in_use(file: BinaryIO) -> None:
    """Keep `delete_unless_leased` from deleting a file while it is open."""
    _lock(file.fileno(), exclusive=False)


def exclusive_lock(folder: Path) -> AbstractContextManager[None]:
    """Entering raises BlockingIOError if another writer has the folder, and FileNotFoundError if it is missing."""
    if not isinstance(folder, ObjectPath):
        return _lock_folder(folder)
    from worldbake_pipeline.store.files.writer_lease import acquire_lease

    return acquire_lease(folder)


class ReaderLease:
    """Keeps a manifest from being pruned, until it is closed or garbage-collected."""

    _descriptor: int | None = None
    _reader: object = None

    def __init__(self, manifest: Path) -> None:
        self.taken = False
        if isinstance(manifest, ObjectPath):
            from worldbake_pipeline.store.files.reader_leases import ObjectReaderLease

            self._reader = reader = ObjectReaderLease(manifest)
            self.taken = reader.taken
            return
        with suppress(OSError):
            self._descriptor = os.open(manifest, os.O_RDONLY)
            self.taken = _lock(self._descriptor, exclusive=False) and manifest.exists()

    def close(self) -> None:
        descriptor, self._descriptor, self._reader = self._descriptor, None, None
        if descriptor is not None:
            os.close(descriptor)

    __del__ = close


def delete_unless_leased(manifest: Path) -> bool:
    """Returns whether the manifest was deleted."""
    if isinstance(manifest, ObjectPath):
        from worldbake_pipeline.store.files import reader_leases

        return reader_leases.delete_unless_leased(manifest)
    if sys.platform == "win32":
        with suppress(PermissionError):
            manifest.unlink()
    else:
        with manifest.open("r+b" if os.access(manifest, os.W_OK) else "rb") as file:  # NFS asks for write access
            if _lock(file.fileno(), exclusive=True):
                manifest.unlink()
    return not manifest.exists()
